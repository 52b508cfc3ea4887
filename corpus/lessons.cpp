#include "corpus/lessons.h"

#include <nlohmann/json.hpp>

namespace shapefuzz::fuzz {

void to_json(nlohmann::json& json, const Step& step) {
  json = {{"op", step.op}, {"form", step.form}, {"dtypes", nlohmann::json::array()}};
  for (const DType dtype : all_dtypes)
    if (step.dtypes.contains(dtype)) json["dtypes"].push_back(name_of(dtype));
}

void from_json(const nlohmann::json& json, Step& step) {
  step = {.op = json.at("op"), .dtypes = {}, .form = json.at("form")};
  for (const auto& name : json.at("dtypes"))
    if (const std::optional<DType> dtype = dtype_named(name.get<std::string>())) step.dtypes.add(*dtype);
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Conditions, empty, non_finite, strided)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Trigger, steps, conditions, backward, autocast)

}  // namespace shapefuzz::fuzz

namespace shapefuzz::corpus {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Tally, tried, bad)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Watch, trigger, verdict, tally)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Snapshot, first_case, avoided)

void to_json(nlohmann::json& json, const Lessons& lessons) {
  json = {{"support", lessons.support}, {"watches", lessons.watches}, {"snapshots", lessons.snapshots}};
}

void from_json(const nlohmann::json& json, Lessons& lessons) {
  lessons = {json.at("support"), json.at("watches"), json.at("snapshots")};
}

}  // namespace shapefuzz::corpus
