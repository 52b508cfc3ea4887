shapefuzz_library(corpus PUBLIC shapefuzz::minimizer PRIVATE nlohmann_json::nlohmann_json)
