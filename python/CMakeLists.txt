find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_native NB_SUPPRESS_WARNINGS native.cpp)
target_link_libraries(_native PRIVATE shapefuzz::driver)
add_dependencies(_native shapefuzz)

# The package can be imported straight from the build folder, with its `python` on the path.
set(package ${CMAKE_CURRENT_BINARY_DIR}/shapefuzz)
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/shapefuzz/__init__.py ${package}/__init__.py SYMBOLIC)
foreach(program shapefuzz shapefuzz-cpu-worker)
  file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${program} ${package}/${program} SYMBOLIC)
endforeach()

if(SKBUILD)
  # The module and the command each look for the worker beside themselves, and the module's repros run the command.
  set_target_properties(shapefuzz-cpu-worker PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS _native shapefuzz shapefuzz-cpu-worker DESTINATION shapefuzz)
  install(TARGETS shapefuzz shapefuzz-cpu-worker DESTINATION ${SKBUILD_SCRIPTS_DIR})
endif()
