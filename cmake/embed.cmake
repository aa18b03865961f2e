# Source that the library carries as text, to be compiled on the user's machine.

# The files in order, without their includes of each other.
function(forefeed_join_sources result)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  set(joined "")

  foreach(file ${ARGN})
    file(READ ${file} text)
    string(REGEX REPLACE "#include (\"[^\"]*\"|<forefeed/[^>]*>)" "" text "${text}")
    string(APPEND joined "${text}")
  endforeach()

  set(${result} "${joined}" PARENT_SCOPE)
endfunction()

# The text as the items of a C array.
function(forefeed_byte_list result text)
  string(HEX "${text}" bytes)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
  set(${result} "${bytes}" PARENT_SCOPE)
endfunction()

# Gives a layer `const struct fore_cuda_source SYMBOL`, made of these files.
function(forefeed_cuda_source layer symbol)
  forefeed_join_sources(text ${ARGN})
  forefeed_byte_list(bytes "${text}")
  list(GET ARGN -1 name)

  file(CONFIGURE OUTPUT ${symbol}.c CONTENT [[
#include "device/cuda.h"
static const unsigned char text[] = {@bytes@ 0};
const struct fore_cuda_source @symbol@ = {"@name@", (const char *)text};
]] @ONLY)

  target_sources(fore_${layer} PRIVATE ${CMAKE_BINARY_DIR}/${symbol}.c)
  target_link_libraries(fore_${layer} PUBLIC fore_device)
endfunction()
