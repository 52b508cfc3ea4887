shapefuzz_library(driver PUBLIC shapefuzz::minimizer shapefuzz::fuzz shapefuzz::reports PRIVATE Threads::Threads)
