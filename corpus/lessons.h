// What a campaign has learned about its target, as `campaign.json` keeps it.
#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>

#include "fuzz/steering.h"

namespace shapefuzz::corpus {

/// How often something was tried, and how often that went badly.
struct Tally {
  int64_t tried = 0;
  int64_t bad = 0;
};

/// The trigger of a finding, and how well it has foretold that verdict.
struct Watch {
  fuzz::Trigger trigger;
  std::string verdict;
  Tally tally{};
};

struct Snapshot {
  uint64_t first_case = 0;  ///< It holds from here up to the next one.
  std::vector<fuzz::Trigger> avoided{};
};

struct Lessons {
  std::map<std::string, std::map<std::string, Tally>> support{};  ///< By op and dtype. Bad is refused.
  std::map<std::string, Watch> watches{};                         ///< By the file of the reduced case.
  std::vector<Snapshot> snapshots{};
};

void to_json(nlohmann::json& json, const Lessons& lessons);
void from_json(const nlohmann::json& json, Lessons& lessons);

}  // namespace shapefuzz::corpus
