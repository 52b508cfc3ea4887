shapefuzz_library(corpus PUBLIC shapefuzz::targets PRIVATE nlohmann_json::nlohmann_json)
