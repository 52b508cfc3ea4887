// `shapefuzz ops`: what each part of the product can do with each op, read from the op records.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/console.h"
#include "compiler/lower/lower.h"
#include "ir/gradient/gradient.h"
#include "ir/text/text.h"

namespace shapefuzz::cli {
namespace {

std::vector<std::string_view> dtype_names(DTypeSet set) {
  std::vector<std::string_view> names;
  for (const DType dtype : all_dtypes)
    if (set.contains(dtype)) names.push_back(name_of(dtype));
  return names;
}

std::string dtypes_text(DTypeSet set) {
  for (const auto& [named, name] : {std::pair(dtypes::all, "all"),
                                    {dtypes::numbers, "numbers"},
                                    {dtypes::floats, "floats"},
                                    {dtypes::integral, "bool, integers"},
                                    {dtypes::integers, "integers"}})
    if (dtype_names(named) == dtype_names(set)) return name;
  return fmt::to_string(fmt::join(dtype_names(set), ", "));
}

std::string_view support(bool own, const OpRecord& op) {
  if (own) return "yes";
  return op.composite ? "expansion" : "no";
}

std::string table_row(const OpRecord& op) {
  std::vector<std::string> params;
  for (const Param& param : op.params)
    params.push_back(std::string(param.name) + (param.fallback ? "=" + print_operand({}, *param.fallback) : ""));
  std::vector<std::string_view> forms;
  if (op.has_in_place) forms.emplace_back("in place");
  if (op.has_out) forms.emplace_back("out");
  return fmt::format("| `{}({})` | {} | {} | {} | {} | {} | {} |", op.name, fmt::join(params, ", "),
                     dtypes_text(op.dtypes), fmt::join(forms, ", "), support(reference::has_evaluator(op), op),
                     support(has_gradient_rule(op), op), support(compiler::has_lowering(op), op),
                     fuzz::has_recipe(op) ? "yes" : "no");
}

nlohmann::ordered_json record_json(const OpRecord& op) {
  nlohmann::ordered_json params = nlohmann::ordered_json::array();
  for (const Param& param : op.params) {
    params.push_back({{"name", param.name}, {"kind", name_of(param.kind)}});
    if (param.fallback) params.back()["default"] = print_operand({}, *param.fallback);
  }
  return {{"name", op.name},
          {"params", params},
          {"dtypes", dtype_names(op.dtypes)},
          {"in_place", op.has_in_place},
          {"out", op.has_out},
          {"function", op.torch.function},
          {"method", op.torch.method ? op.torch.method_name : ""}};
}

}  // namespace

int ops(const Context& context) {
  if (!context.json)
    print_line("| op | computes in | forms | reference | gradient | cpu | generated |\n|---|---|---|---|---|---|---|");
  for (const OpRecord& op : all_ops()) {
    if (op.infer == nullptr || op.name == "onnx") continue;
    if (context.json)
      print_json(record_json(op));
    else
      print_line(table_row(op));
  }
  return exit_status::success;
}

}  // namespace shapefuzz::cli
