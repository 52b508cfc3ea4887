shapefuzz_library(reports PUBLIC shapefuzz::corpus)
