cmake_minimum_required(VERSION 3.22)
project(forefeed VERSION 0.1.0 LANGUAGES C)

option(FOREFEED_TESTS "Build the C tests" OFF)
option(FOREFEED_PYTHON "Build the Python extension" OFF)
option(FOREFEED_WERROR "Treat warnings as errors" OFF)
option(FOREFEED_STATIC_EXPAT "Link Expat in: auditwheel leaves it out, and slim images lack it" OFF)
set(FOREFEED_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

include(cmake/compiler.cmake)
include(cmake/layers.cmake)
include(cmake/embed.cmake)

file(GLOB features CONFIGURE_DEPENDS cmake/features/*.cmake)

foreach(feature ${features})
  include(${feature})
endforeach()

file(GLOB command_sources CONFIGURE_DEPENDS src/cli/*.c)
add_executable(forefeed_command ${command_sources})
get_property(layers GLOBAL PROPERTY forefeed_layers)
target_link_libraries(forefeed_command ${layers})
target_compile_options(forefeed_command PRIVATE ${quick_compile_options})
set_target_properties(forefeed_command PROPERTIES OUTPUT_NAME forefeed)

if(FOREFEED_PYTHON OR SKBUILD)
  include(cmake/python.cmake)
endif()

if(NOT SKBUILD)
  include(cmake/library.cmake)
endif()

if(FOREFEED_TESTS)
  enable_testing()
  add_subdirectory(tests)

  # bench/run builds these for itself. Here they meet the same warnings and lint as the rest.
  file(GLOB_RECURSE bench_sources CONFIGURE_DEPENDS bench/*.c)

  foreach(source ${bench_sources})
    get_filename_component(stem ${source} NAME_WE)
    add_library(bench_${stem} OBJECT ${source})
    target_link_libraries(bench_${stem} fore_base PkgConfig::JPEG)
    target_compile_options(bench_${stem} PRIVATE -U_GNU_SOURCE)
  endforeach()
endif()
