#include "targets/capture/binding.h"

#include <algorithm>
#include <map>

#include "ir/infer.h"

namespace shapefuzz::targets::capture {
namespace {

using Kind = Param::Kind;
using Passing = Argument::Passing;

/// The name under which a trace shows the function of `op`: `special_erfcx` for `torch.special.erfcx`. Empty for a
/// pattern that does more than pass the operands on.
std::string traced_name(const OpRecord& op) {
  std::string_view text = op.torch.function;
  const size_t open = text.find('(');
  if (open != std::string_view::npos && text.find_first_of(".\"'", open) != std::string_view::npos) return {};
  text = text.substr(0, open);
  for (const std::string_view prefix : {"{0}.", "torch.", "nn.functional.", "ops.aten."})
    if (text.starts_with(prefix)) text.remove_prefix(prefix.size());
  std::string name(text);
  std::ranges::replace(name, '.', '_');
  return name;
}

std::multimap<std::string, const OpRecord*, std::less<>> index_records() {
  // `x[mask]` and `x[mask] = v` have records of their own, which know more than those of indexing at large.
  std::multimap<std::string, const OpRecord*, std::less<>> records{{"index", &op_named("mask_select")},
                                                                   {"index_put", &op_named("mask_put")}};
  const auto is_plain = [](const OpRecord& op) { return op.infer != nullptr && op.regions == 0; };
  for (const OpRecord& op : all_ops())
    if (is_plain(op)) records.emplace(op.name, &op);
  for (const OpRecord& op : all_ops()) {
    if (!is_plain(op) || op.family == Family::control) continue;
    for (const std::string& name : {traced_name(op), std::string(op.torch.method ? op.torch.method_name : "")})
      if (!name.empty() && name != op.name) records.emplace(name, &op);
  }
  return records;
}

/// PyTorch takes a number for a list of one and the reverse, and nothing for the default.
Operand conformed(const Operand& given, const Param& param) {
  const auto* list = std::get_if<OperandList>(&given);
  if (param.fallback && (given.is<None>() || (list != nullptr && list->empty()))) return *param.fallback;
  const bool wants_one = param.kind == Kind::constant || param.kind == Kind::size || param.kind == Kind::tensor;
  if (wants_one && list != nullptr && list->size() == 1) return list->front();
  if (param.kind == Kind::numbers && list == nullptr) return OperandList{given};
  return given;
}

struct Match {
  OperandList operands;
  std::optional<DType> cast{};  ///< A `dtype` that the record has no parameter for.
};

/// By name where the names agree. They need not for required parameters, which the rest then fill in order.
Match match(const OpRecord& op, const Reading& reading) {
  std::vector<const Argument*> given(op.params.size());
  std::vector<const Argument*> rest;
  Match found;
  for (const Argument& argument : reading) {
    if (const auto param = std::ranges::find(op.params, argument.name, &Param::name); param != op.params.end())
      given[param - op.params.begin()] = &argument;
    else if (argument.name == "dtype" && argument.value.is<DType>())
      found.cast = argument.value.as<DType>();
    else if (argument.passing != Passing::omitted)
      rest.push_back(&argument);
  }
  auto next = rest.begin();
  for (size_t i = 0; i < given.size(); ++i) {
    const Param& param = op.params[i];
    if (given[i] == nullptr && !param.fallback && next != rest.end()) given[i] = *next++;
    if (given[i] == nullptr && !param.fallback) invalid("{} needs `{}`", op.name, param.name);
    found.operands.push_back(given[i] != nullptr ? conformed(given[i]->value, param) : *param.fallback);
  }
  if (next != rest.end()) invalid("{} has no parameter `{}`", op.name, (*next)->name);
  return found;
}

Term first_tensor(Builder& builder, const OperandList& operands) {
  if (operands.empty() || !operands[0].is<ValueId>()) invalid("the first operand must be a tensor");
  return builder.term(operands[0].as<ValueId>());
}

}  // namespace

std::vector<const OpRecord*> candidates(std::string_view name) {
  static const auto records = index_records();
  for (const std::string_view suffix : {"_", "_with_indices"})
    if (name.ends_with(suffix)) name.remove_suffix(suffix.size());
  std::vector<const OpRecord*> found;
  for (auto [entry, end] = records.equal_range(name); entry != end; ++entry) found.push_back(entry->second);
  return found;
}

std::vector<Term> bind(Builder& builder, const TorchCall& call, const OpRecord& op, const Reading& reading) {
  auto [operands, cast] = match(op, reading);
  const bool in_place = call.name.ends_with('_');
  const std::vector<ValueId> destinations = in_place ? std::vector{first_tensor(builder, operands).id()} : call.out;
  if (cast) operands[0] = first_tensor(builder, operands).to(*cast);
  for (size_t i = 0; i < operands.size() && !call.results.empty(); ++i) {
    // What a factory gives by default depends on PyTorch's settings, and the poolings say by their names what they
    // give.
    if (op.params[i].name == "dtype" && op.family == Family::creation) operands[i] = call.results.front();
    if (op.params[i].name == "return_indices") operands[i] = call.results.size() > 1;
  }

  Node node{.op = &op, .operands = std::move(operands), .spelling = call.spelling};
  const bool stores = in_place ? op.has_in_place : op.has_out;
  if (stores) {
    node.in_place = in_place;
    node.out = call.out;
  }
  std::vector<Term> results = builder.add(std::move(node));
  if (stores || destinations.empty()) return results;
  if (results.size() != destinations.size()) invalid("{} has {} results", op.name, results.size());
  for (size_t i = 0; i < results.size(); ++i) builder.all("copy_", {destinations[i], results[i]});
  return {};
}

Node opaque_node(const TorchCall& call, std::string name) {
  Node node{.op = &op_named("opaque"), .opaque = OpaqueCall{.name = std::move(name), .keywords = {}}};
  const auto add_keyword = [&](const std::string& keyword, const Operand& value) {
    node.opaque->keywords.push_back(keyword);
    node.operands.push_back(value);
  };
  for (const Argument& argument : call.readings.front()) {
    if (argument.passing == Passing::position) node.operands.push_back(argument.value);
    if (argument.passing == Passing::keyword) add_keyword(argument.name, argument.value);
  }
  if (!call.out.empty()) add_keyword("out", call.out.size() == 1 ? Operand(call.out[0]) : Operand::list(call.out));
  return node;
}

}  // namespace shapefuzz::targets::capture
