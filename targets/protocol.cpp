#include "targets/protocol.h"

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

#include "ir/error.h"
#include "ir/limits.h"

namespace shapefuzz::targets {
namespace {

using nlohmann::json;

constexpr std::array status_names{"ok", "error", "unsupported", "usage", "died", "turn", "building"};
constexpr size_t max_payload_bytes = size_t{1} << 32;

class Writer {
 public:
  /// An argument goes with its whole storage, once for all that share it.
  json argument(const Datum& datum) {
    const auto* tensor = std::get_if<HostTensor>(&datum);
    if (tensor == nullptr) return packed(datum);
    json& shared = storages_[tensor->storage.get()];
    if (shared.is_null()) shared = {{"data", append(*tensor->storage)}, {"storage", storage_count_++}};
    json entry{{"dtype", name_of(tensor->dtype)},
               {"shape", tensor->shape()},
               {"strides", tensor->layout.strides},
               {"offset", tensor->layout.offset}};
    entry.update(shared);
    return entry;
  }

  json arguments(const std::vector<Datum>& data) {
    json list = json::array();
    storages_.clear();  // Calls never share memory with each other.
    for (const Datum& datum : data) list.push_back(argument(datum));
    return list;
  }

  json packed(const Datum& datum) {
    if (const auto* tensor = std::get_if<HostTensor>(&datum))
      return {{"dtype", name_of(tensor->dtype)}, {"shape", tensor->shape()}, {"data", append(tensor->packed())}};
    const auto& number = std::get<Number>(datum);
    return {{"dtype", name_of(number.dtype())},
            {"data", append(*HostTensor::from(number.dtype(), {}, {number}).storage)}};
  }

  std::string finish(json header) {
    header["bytes"] = payload_.size();
    return header.dump(-1, ' ', false, json::error_handler_t::replace) + '\n' + payload_;
  }

  json append(std::span<const std::byte> bytes) {
    payload_.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    return {payload_.size() - bytes.size(), payload_.size()};
  }

 private:
  std::string payload_;
  std::map<const Bytes*, json> storages_;
  int storage_count_ = 0;
};

class Reader {
 public:
  explicit Reader(std::string_view payload) : payload_(payload) {}

  Datum datum(const json& entry) {
    const std::optional<DType> dtype = dtype_named(entry.at("dtype").get<std::string>());
    if (!dtype) fail<ProtocolError>("unknown dtype {}", entry.at("dtype").dump());
    HostTensor tensor{*dtype, Layout::row_major(entry.value("shape", Shape())),
                      storage(entry.at("data"), entry.value("storage", -1))};
    tensor.layout.strides = entry.value("strides", tensor.layout.strides);
    tensor.layout.offset = entry.value("offset", int64_t{0});
    const auto in_bounds = [](int64_t step) { return step >= 0 && step <= limits::tensor_elements; };
    if (tensor.layout.strides.size() != tensor.shape().size() ||
        !std::ranges::all_of(tensor.layout.strides, in_bounds) || !in_bounds(tensor.layout.offset) ||
        (tensor.layout.count() > 0 && tensor.layout.extent() * info(*dtype).bytes > std::ssize(*tensor.storage)))
      fail<ProtocolError>("{} does not fit in its data", entry.dump());
    if (entry.contains("shape")) return tensor;
    return tensor.load(0);
  }

  std::vector<Datum> data(const json& list) {
    std::vector<Datum> all;
    for (const json& entry : list) all.push_back(datum(entry));
    return all;
  }

 private:
  std::shared_ptr<Bytes> storage(const json& span, int id) {
    const auto [begin, end] = span.get<std::pair<size_t, size_t>>();
    if (begin > end || end > payload_.size()) fail<ProtocolError>("data {} lies outside the message", span.dump());
    std::shared_ptr<Bytes>& bytes = storages_[{begin, end, id}];
    const auto* start = reinterpret_cast<const std::byte*>(payload_.data());
    if (!bytes) bytes = std::make_shared<Bytes>(start + begin, start + end);
    return bytes;
  }

  std::string_view payload_;
  std::map<std::tuple<size_t, size_t, int>, std::shared_ptr<Bytes>> storages_;
};

}  // namespace

std::string encode(const Greeting& greeting) {
  return Writer().finish({{"protocol", protocol_version}, {"version", greeting.version}});
}

std::string encode(const Request& request) {
  Writer writer;
  json header{{"options", request.options}, {"baseline", request.baseline}};
  if (request.omit_state) header["omit_state"] = true;
  if (!request.file.empty())
    header.update({{"file", request.file}, {"trace", request.trace}, {"probe", request.probe}, {"edit", request.edit}});
  if (!request.batch.empty()) {
    for (const Request& each : request.batch)
      header["batch"].push_back({{"source", each.source}, {"options", each.options}});
  } else if (request.source.empty()) {
    if (request.model.empty())
      header.update({{"graph", request.graph}, {"state", writer.arguments(request.state)}});
    else
      header["model"] = writer.append(std::as_bytes(std::span(request.model)));
    header["calls"] = json::array();
    for (const Call& call : request.calls) header["calls"].push_back(writer.arguments(call));
  } else {
    header["source"] = request.source;
  }
  return writer.finish(std::move(header));
}

std::string encode(const Reply& reply) {
  Writer writer;
  json header{{"status", status_names.at(static_cast<size_t>(reply.status))}};
  if (reply.status != Reply::Status::ok) header.update({{"type", reply.type}, {"message", reply.message}});
  for (const reference::Observation& value : reply.values)
    header["values"].emplace_back(writer.packed(value.value))["storage"] = value.storage;
  return writer.finish(std::move(header));
}

bool Decoder::fill() {
  std::array<char, 1 << 16> chunk;  // NOLINT(cppcoreguidelines-pro-type-member-init): `read_` fills it
  const size_t length = read_(chunk);
  buffer_.append(chunk.data(), length);
  return length > 0;
}

template <class Decode>
auto Decoder::next(Decode decode) {
  using Result = std::optional<decltype(decode(json(), std::declval<Reader&>()))>;
  size_t line_end = 0;
  for (size_t searched = 0; (line_end = buffer_.find('\n', searched)) == std::string::npos;) {
    if (buffer_.size() > limits::text_bytes) throw ProtocolError("a header line never ends");
    searched = buffer_.size();
    if (!fill()) return Result();
  }
  const std::string line = buffer_.substr(0, line_end);
  try {
    const json header = json::parse(line);
    const size_t length = header.value("bytes", size_t{0});
    if (length > max_payload_bytes) fail<ProtocolError>("{} bytes is past the limit of a message", length);
    while (buffer_.size() < line_end + 1 + length)
      if (!fill()) return Result();
    Reader reader(std::string_view(buffer_).substr(line_end + 1, length));
    Result result = decode(header, reader);
    buffer_.erase(0, line_end + 1 + length);
    return result;
  } catch (const json::exception& error) {
    fail<ProtocolError>("{} in `{:.80}`", error.what(), line);
  } catch (const InvalidProgram& error) {
    throw ProtocolError(error.what());
  }
}

std::optional<Greeting> Decoder::greeting() {
  return next([](const json& header, Reader&) {
    if (header.value("status", "") == "usage") throw UsageError(header.at("message").get<std::string>());
    if (header.at("protocol") != protocol_version)
      fail<ProtocolError>("it speaks protocol {}, not {}", header.at("protocol").dump(), protocol_version);
    return Greeting{header.value("version", "")};
  });
}

std::optional<Request> Decoder::request() {
  return next([](const json& header, Reader& reader) {
    Request request{.graph = header.at("graph"),
                    .options = header.at("options"),
                    .baseline = header.at("baseline"),
                    .state = reader.data(header.at("state"))};
    for (const json& call : header.at("calls")) request.calls.push_back(reader.data(call));
    return request;
  });
}

std::optional<Reply> Decoder::reply() {
  return next([](const json& header, Reader& reader) {
    const auto* status = std::ranges::find(status_names, header.at("status").get<std::string>());
    if (status == status_names.end()) fail<ProtocolError>("unknown status {}", header.at("status").dump());
    Reply reply{.status = static_cast<Reply::Status>(status - status_names.begin()),
                .compiled = header.value("compiled", true),
                .last = header.value("last", false),
                .type = header.value("type", "error"),
                .message = header.value("message", ""),
                .where = header.value("where", ""),
                .traceback = header.value("traceback", ""),
                .line = header.value("line", 0),
                .labels = header.value("labels", std::vector<std::string>()),
                .random = header.value("random", false),
                .exit = header.value("exit", 0),
                .turn = header.value("case", size_t{0})};
    if (header.contains("values"))
      for (const json& value : header.at("values"))
        reply.values.push_back({reader.datum(value), value.value("storage", -1)});
    return reply;
  });
}

}  // namespace shapefuzz::targets
