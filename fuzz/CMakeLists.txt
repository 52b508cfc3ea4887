shapefuzz_library(fuzz PUBLIC shapefuzz::targets)
