find_package(LLVM 19.1 REQUIRED CONFIG HINTS /usr/lib/llvm-19)
find_library(DNNL_LIBRARY dnnl REQUIRED)

# oneDNN uses libgomp, and a second OpenMP runtime would fight it for the cores. Plain -lgomp can resolve to libomp.
shapefuzz_library(compiler PUBLIC shapefuzz::ir PRIVATE LLVM ${DNNL_LIBRARY} -l:libgomp.so.1)
target_include_directories(shapefuzz_compiler SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
