shapefuzz_library(corpus PUBLIC shapefuzz::minimizer shapefuzz::fuzz PRIVATE nlohmann_json::nlohmann_json)
