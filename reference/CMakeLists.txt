shapefuzz_library(reference PUBLIC shapefuzz::ir)
