# The shared library, and what `cmake --install` puts in place: it, the headers, the command and a
# pkg-config file.

include(GNUInstallDirs)

# What only the command needs, such as the HTTP server's TLS library, stays out of a trainer.
get_property(layers GLOBAL PROPERTY forefeed_layers)
list(FILTER layers EXCLUDE REGEX "^fore_(advice|evidence|doctor|namespace|cluster|lifecycle|server|mount)$")
add_library(forefeed SHARED)

foreach(layer ${layers})
  target_sources(forefeed PRIVATE $<TARGET_OBJECTS:${layer}>)
endforeach()

target_link_libraries(forefeed PRIVATE fore_loader)
target_include_directories(forefeed INTERFACE include)
target_link_options(forefeed PRIVATE LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/forefeed.map)
set_target_properties(forefeed PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)

add_executable(read_batches examples/read_batches.c)
target_link_libraries(read_batches forefeed)

add_executable(make_pictures examples/make_pictures.c)
target_link_libraries(make_pictures PkgConfig::JPEG)

# Relative to the file itself, so that it is right under any --prefix.
file(RELATIVE_PATH prefix_from_pc_file /${CMAKE_INSTALL_LIBDIR}/pkgconfig /)
configure_file(cmake/forefeed.pc.in forefeed.pc @ONLY)

install(TARGETS forefeed forefeed_command)
install(DIRECTORY include/forefeed TYPE INCLUDE)
install(FILES ${CMAKE_BINARY_DIR}/forefeed.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
