#include "targets/capture/capture.h"

#include "ir/error.h"
#include "ir/files.h"
#include "ir/text/safetensors.h"
#include "ir/torch/source.h"
#include "targets/capture/translation.h"

namespace shapefuzz::targets::capture {
namespace {

/// Runs that have one program, which the IR describes as well with symbols as it does with the first one's literals.
class Group {
 public:
  explicit Group(const Json& call) : calls_{&call}, runs_{&call}, translation_(runs_) {}

  bool add_call(const Json& call) {
    if (!add(call, true)) return false;
    calls_.push_back(&call);
    return true;
  }

  /// A probe only makes sizes symbolic, which is not worth a size that the reference cannot work out.
  void add_probe(const Json& probe) { add(probe, false); }

  const Runs& calls() const { return calls_; }
  const Translation& translation() const { return translation_; }

 private:
  bool add(const Json& run, bool allows_opaque_sizes) {
    if (run.at("program") != runs_.front()->at("program")) return false;
    Runs runs = runs_;
    runs.push_back(&run);
    try {
      Translation wider(runs);
      if (wider.opaque_nodes() > translation_.opaque_nodes()) return false;
      if (!allows_opaque_sizes && wider.opaque_sizes() > translation_.opaque_sizes()) return false;
      translation_ = std::move(wider);
    } catch (const InvalidProgram&) {
      return false;
    }
    runs_ = std::move(runs);
    return true;
  }

  Runs calls_;
  Runs runs_;
  Translation translation_;
};

class DataReader {
 public:
  explicit DataReader(std::filesystem::path file) : file_(std::move(file)) {}

  Piece with_data(const Group& group) {
    Piece piece = group.translation().piece();
    const auto read = [&](const Json& run, ValueId id, Storages& storages) {
      const Json& entry = run.at("seen").at(group.translation().source_of(id));
      // A compiled run has rounded such a tensor differently, and the graph takes it as exact.
      if (entry.value("computed", false)) piece.loss = "a call reads what an earlier one computed";
      return datum(entry, piece.test.graph[id].type.dtype, storages);
    };
    for (const ValueId id : piece.test.graph.state) {
      Storages own;
      piece.test.state.push_back(read(*group.calls().front(), id, own));
    }
    for (const Json* run : group.calls()) {
      Storages shared;
      Call& call = piece.test.calls.emplace_back();
      for (const ValueId id : piece.test.graph.body.inputs) call.push_back(read(*run, id, shared));
      if (const std::string loss = run->at("loss"); !loss.empty()) piece.loss = loss;
    }
    return piece;
  }

 private:
  using Storages = std::map<std::string, std::shared_ptr<Bytes>>;

  Datum datum(const Json& entry, DType dtype, Storages& storages) const {
    if (entry.contains("number")) {
      const Operand number = literal(entry.at("number"));
      if (number.is<std::string>()) invalid("an integer does not fit in 64 bits");
      return number.is<double>() ? Number(number.as<double>()) : Number(number.as<Expr>().evaluate({}));
    }
    std::shared_ptr<Bytes>& storage = storages[entry.at("key")];
    if (!storage) storage = load_safetensor(file_, entry.at("key"), dtype, {entry.at("count").get<int64_t>()}).storage;
    return HostTensor{dtype, {entry.at("shape"), entry.at("strides"), entry.at("offset")}, storage};
  }

  std::filesystem::path file_;
};

}  // namespace

std::vector<Piece> read_pieces(const std::filesystem::path& folder) {
  const Json trace = Json::parse(read_file(folder / "trace.json"));
  Options options = trace.at("options");
  std::erase_if(options, [](const auto& option) { return !torch::is_option(option.first); });
  std::vector<Group> groups;
  for (const Json& call : trace.at("calls"))
    if (groups.empty() || !groups.back().add_call(call)) groups.emplace_back(call);

  DataReader reader(folder / "trace.safetensors");
  std::vector<Piece> pieces;
  for (Group& group : groups) {
    for (const Json& probe : trace.at("probes")) group.add_probe(probe);
    pieces.emplace_back(reader.with_data(group)).test.options = options;
  }
  return pieces;
}

}  // namespace shapefuzz::targets::capture
