// How the commands show a finding.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "driver/campaign.h"

namespace shapefuzz::cli {

std::string finding_text(const driver::FiledFinding& filed);
nlohmann::ordered_json finding_json(const driver::FiledFinding& filed);

}  // namespace shapefuzz::cli
