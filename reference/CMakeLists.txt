shapefuzz_library(reference PUBLIC shapefuzz::ir)
set_source_files_properties(dot_products.cpp PROPERTIES COMPILE_OPTIONS -O3)  # Useless unless it vectorizes.
