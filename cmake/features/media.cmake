# The FFmpeg module. The library never links FFmpeg: it carries the module's source, to build on
# first use. Where FFmpeg is found, and this is no wheel, the module is also built here.

file(GLOB module_sources CONFIGURE_DEPENDS modules/ffmpeg/*.c)
set(module_headers src/transform/ffmpeg.h modules/ffmpeg/module.h)
forefeed_join_sources(module_text ${module_headers} ${module_sources})

string(SHA256 module_digest "${module_text}")
forefeed_byte_list(module_bytes "#define FORE_FFMPEG_DIGEST \"${module_digest}\"\n${module_text}")

file(CONFIGURE OUTPUT module_source.c CONTENT [[
#include "transform/module.h"
const char fore_module_digest[] = "@module_digest@";
const unsigned char fore_module_source[] = {@module_bytes@ 0};
]] @ONLY)

target_sources(fore_transform PRIVATE ${CMAKE_BINARY_DIR}/module_source.c)
target_link_libraries(fore_transform PUBLIC ${CMAKE_DL_LIBS})

if(SKBUILD)
  return()
endif()

pkg_check_modules(FFMPEG QUIET IMPORTED_TARGET libavformat>=59 libavcodec libswresample libavutil)

if(NOT FFMPEG_FOUND)
  return()
endif()

add_library(forefeed_ffmpeg MODULE ${module_sources})
target_include_directories(forefeed_ffmpeg PRIVATE src)
target_link_libraries(forefeed_ffmpeg PRIVATE PkgConfig::FFMPEG m)
set_target_properties(
  forefeed_ffmpeg PROPERTIES PREFIX "" OUTPUT_NAME forefeed-ffmpeg INSTALL_RPATH_USE_LINK_PATH ON
)
set_source_files_properties(
  modules/ffmpeg/module.c PROPERTIES COMPILE_DEFINITIONS FORE_FFMPEG_DIGEST="${module_digest}"
)
add_dependencies(fore_transform forefeed_ffmpeg)

# It is looked for beside the program or library that wants it.
foreach(folder tests python/forefeed)
  file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/${folder})
  file(CREATE_LINK ${CMAKE_BINARY_DIR}/forefeed-ffmpeg.so
       ${CMAKE_BINARY_DIR}/${folder}/forefeed-ffmpeg.so SYMBOLIC)
endforeach()

include(GNUInstallDirs)
install(TARGETS forefeed_ffmpeg DESTINATION ${CMAKE_INSTALL_LIBDIR})
