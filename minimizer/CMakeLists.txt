shapefuzz_library(minimizer PUBLIC shapefuzz::targets)
