#include "reference/compare.h"

#include <fmt/format.h>

#include <algorithm>

#include "ir/edit.h"
#include "ir/text/text.h"

namespace shapefuzz::reference {
namespace {

using Kind = Mismatch::Kind;

std::string type_name(bool is_tensor, DType dtype) {
  return is_tensor ? fmt::format("a tensor of {}", name_of(dtype)) : "a Python " + print_type({}, Type::scalar(dtype));
}

std::string allowed_text(DType dtype, Element element) {
  const auto text = [&](auto set) {
    const std::string lo = print_number(set.lo, dtype);
    const std::string hi = print_number(set.hi, dtype);
    return set.is_point() || lo == hi ? hi : lo + " to " + hi;
  };
  return is_float(dtype) ? text(element.real()) : text(element.integer());
}

bool is_bounded(DType dtype, Element element) {
  return is_float(dtype) ? !element.real().is_anything() : element.integer() != info(dtype).range;
}

class Comparison {
 public:
  Comparison(const Graph& graph, const Expectation& expected, std::span<const Observation> actual)
      : graph_(&graph), ids_(graph.observed()), expected_(expected.observed), actual_(actual) {}

  std::optional<Mismatch> run(Coverage& coverage) const {
    const size_t outputs = graph_->body.outputs.size();
    if (actual_.size() != ids_.size()) {
      const auto returned = std::ssize(actual_) - static_cast<int64_t>(ids_.size() - outputs);
      return Mismatch{.kind = Kind::count,
                      .message = fmt::format("{} values came back, not {}", returned, outputs),
                      .expected = {}};
    }
    const std::vector<bool> written = written_storages(*graph_);
    Coverage uncounted;
    for (size_t i = 0; i < ids_.size(); ++i) {
      const bool computed = i < first_input_ || written[index_of((*graph_)[ids_[i]].storage)];
      if (auto found = check_contents(i, computed ? coverage : uncounted)) return found;
    }
    for (size_t i = 0; i < outputs; ++i)
      for (size_t j = i + 1; j < ids_.size(); ++j)
        if (auto found = is_gradient(j) ? std::nullopt : check_aliasing(i, j)) return found;
    return std::nullopt;
  }

 private:
  bool is_gradient(size_t i) const { return i >= graph_->body.outputs.size() && i < first_input_; }

  std::string name(size_t i) const {
    const std::string& own = (*graph_)[ids_[i]].name;
    if (is_gradient(i)) return "the gradient of " + own;
    return i < graph_->body.outputs.size() ? fmt::format("output {} ({})", i, own) : fmt::format("input {}", own);
  }

  Mismatch mismatch(Kind kind, size_t i, std::string_view what) const {
    return {.kind = kind, .index = i, .message = fmt::format("{} {}", name(i), what), .expected = expected_[i]};
  }

  std::optional<Mismatch> check_contents(size_t i, Coverage& coverage) const {
    const Tensor& expected = expected_[i];
    const bool is_tensor = (*graph_)[ids_[i]].type.is_tensor;
    const auto* tensor = std::get_if<HostTensor>(&actual_[i].value);
    const DType dtype = tensor != nullptr ? tensor->dtype : std::get<Number>(actual_[i].value).dtype();
    if (is_tensor != (tensor != nullptr) || dtype != expected.dtype)
      return mismatch(
          Kind::type, i,
          fmt::format("is {}, not {}", type_name(tensor != nullptr, dtype), type_name(is_tensor, expected.dtype)));
    if (tensor == nullptr) return check_elements(i, {std::get<Number>(actual_[i].value)}, coverage);
    if (tensor->shape() != expected.shape())
      return mismatch(
          Kind::shape, i,
          fmt::format("has shape [{}], not [{}]", fmt::join(tensor->shape(), ", "), fmt::join(expected.shape(), ", ")));
    return check_elements(i, tensor->elements(), coverage);
  }

  std::optional<Mismatch> check_elements(size_t i, const std::vector<Number>& actual, Coverage& coverage) const {
    const DType dtype = expected_[i].dtype;
    const Elements allowed = expected_[i].elements();
    int64_t first = 0;
    int64_t bad = 0;
    for (int64_t k = 0; k < std::ssize(allowed); ++k) {
      const bool fits = is_float(dtype) ? allowed[k].real().contains(actual[k].real())
                                        : allowed[k].integer().contains(actual[k].integer());
      if (!fits && bad++ == 0) first = k;
      coverage += {1, is_bounded(dtype, allowed[k]) ? 1 : 0, is_tight(dtype, allowed[k]) ? 1 : 0};
    }
    if (bad == 0) return std::nullopt;
    Mismatch found = mismatch(
        Kind::value, i,
        fmt::format("at [{}] is {}, but must be {}; {} of {} elements differ",
                    fmt::join(coordinates(first, expected_[i].shape()), ", "), print_number(actual[first], dtype),
                    allowed_text(dtype, allowed[first]), bad, allowed.size()));
    found.position = first;
    found.actual = actual[first];
    return found;
  }

  std::optional<Mismatch> check_aliasing(size_t i, size_t j) const {
    const auto has_memory = [&](size_t k) {
      return (*graph_)[ids_[k]].type.is_tensor && expected_[k].layout.count() > 0;
    };
    if (!has_memory(i) || !has_memory(j)) return std::nullopt;
    const Storage& a = *expected_[i].storage;
    const Storage& b = *expected_[j].storage;
    const bool should = &a == &b;
    const bool unpromised = !should && a.kin && a.kin == b.kin;
    if (unpromised || should == (actual_[i].storage == actual_[j].storage)) return std::nullopt;
    Mismatch found =
        mismatch(Kind::aliasing, i, fmt::format("must {}share memory with {}", should ? "" : "not ", name(j)));
    found.partner = j;
    found.should_alias = should;
    return found;
  }

  const Graph* graph_;
  std::vector<ValueId> ids_;
  size_t first_input_ = ids_.size() - graph_->inputs_and_state().size();
  std::span<const Tensor> expected_;
  std::span<const Observation> actual_;
};

}  // namespace

std::vector<Observation> observe(std::span<const Datum> values) {
  std::vector<Observation> observations;
  std::map<const Bytes*, int> storages;
  for (const Datum& datum : values) {
    const auto* tensor = std::get_if<HostTensor>(&datum);
    observations.push_back(
        {datum, tensor == nullptr ? -1 : storages.try_emplace(tensor->storage.get(), storages.size()).first->second});
  }
  return observations;
}

std::vector<Observation> with_arguments(std::vector<Observation> outputs, std::span<const Datum> arguments,
                                        const Expectation& expected) {
  for (const Datum& argument : arguments) outputs.push_back({argument});
  const std::vector<Tensor>& all = expected.observed;
  for (size_t i = 0; i < outputs.size(); ++i)
    outputs[i].storage =
        static_cast<int>(i < all.size() ? std::ranges::find(all, all[i].storage, &Tensor::storage) - all.begin() : i);
  return outputs;
}

std::string_view name_of(Kind kind) {
  return std::array{"output count", "type", "shape", "values", "aliasing"}[static_cast<size_t>(kind)];
}

Coverage& Coverage::operator+=(const Coverage& other) {
  elements += other.elements;
  bounded += other.bounded;
  tight += other.tight;
  return *this;
}

std::optional<Mismatch> compare(const Graph& graph, const Expectation& expected, std::span<const Observation> actual,
                                Coverage& coverage) {
  return Comparison(graph, expected, actual).run(coverage);
}

std::vector<Observation> sample(const Graph& graph, const Expectation& expected) {
  const std::vector<ValueId> ids = graph.observed();
  std::vector<Observation> observations;
  for (const Tensor& tensor : expected.observed) {
    const HostTensor host = sample(tensor);
    const auto owner = std::ranges::find(expected.observed, tensor.storage, &Tensor::storage);
    const bool is_tensor = graph[ids[observations.size()]].type.is_tensor;
    observations.push_back(
        {is_tensor ? Datum(host) : host.load(0), static_cast<int>(owner - expected.observed.begin())});
  }
  return observations;
}

}  // namespace shapefuzz::reference
