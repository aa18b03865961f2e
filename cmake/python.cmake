# The Python extension, on the stable ABI: one build serves Python 3.11 and later.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

file(GLOB native_sources CONFIGURE_DEPENDS python/native/*.c)
add_library(_native MODULE ${native_sources})
target_compile_definitions(_native PRIVATE Py_LIMITED_API=0x030B0000)
target_link_libraries(_native PRIVATE fore_loader fore_sites fore_array Python::Module)
target_link_options(_native PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(_native PROPERTIES PREFIX "" SUFFIX ".abi3.so")

if(SKBUILD)
  install(TARGETS _native DESTINATION forefeed)
  install(TARGETS forefeed_command DESTINATION forefeed/bin)
  install(FILES python/_forefeed_command.py DESTINATION .)
  return()
endif()

# For work on the code: an importable package in the build folder, whose Python files are links.
set(package ${CMAKE_BINARY_DIR}/python/forefeed)
file(GLOB python_sources CONFIGURE_DEPENDS python/forefeed/*.py)
file(MAKE_DIRECTORY ${package}/bin)
file(CREATE_LINK ${CMAKE_BINARY_DIR}/forefeed ${package}/bin/forefeed SYMBOLIC)

foreach(source ${python_sources})
  get_filename_component(name ${source} NAME)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()

file(CREATE_LINK ${CMAKE_SOURCE_DIR}/python/forefeed/checkpoints ${package}/checkpoints SYMBOLIC)
file(CREATE_LINK ${CMAKE_SOURCE_DIR}/python/forefeed/learning ${package}/learning SYMBOLIC)
file(CREATE_LINK ${CMAKE_SOURCE_DIR}/python/forefeed/recording ${package}/recording SYMBOLIC)
file(
  CREATE_LINK ${CMAKE_SOURCE_DIR}/python/_forefeed_command.py ${package}/../_forefeed_command.py
  SYMBOLIC
)

set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
add_custom_target(python_package DEPENDS _native forefeed_command)
