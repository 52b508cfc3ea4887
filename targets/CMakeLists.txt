shapefuzz_library(targets PUBLIC shapefuzz::reference shapefuzz::compiler PRIVATE nlohmann_json::nlohmann_json Threads::Threads)

# The worker script travels inside the program, so that the Python under test needs nothing installed.
set(script ${CMAKE_CURRENT_SOURCE_DIR}/workers/torch_worker.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${script})
file(READ ${script} script_text)
file(CONFIGURE OUTPUT torch_worker.inc CONTENT [[R"python(@script_text@)python"]] @ONLY)
target_include_directories(shapefuzz_targets PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

# A program of its own, so that `shapefuzz` starts without loading LLVM.
add_executable(shapefuzz-cpu-worker workers/cpu/main.cpp)
target_link_libraries(shapefuzz-cpu-worker PRIVATE shapefuzz::targets shapefuzz::compiler)
