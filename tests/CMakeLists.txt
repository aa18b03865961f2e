# tests/LAYER/test_NAME.c becomes the cmocka program LAYER_NAME, which ctest runs.
# tests/LAYER/drive_NAME.c becomes the program drive_NAME, which pytest runs against its servers.

pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

set(threaded_layers base net store cache dataset loader checkpoint array cluster sites server)
add_custom_target(threaded_tests)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC fore_base PkgConfig::CMOCKA)

file(GLOB programs CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.c */drive_*.c)

foreach(source ${programs})
  get_filename_component(layer ${source} DIRECTORY)
  get_filename_component(stem ${source} NAME_WE)
  string(REGEX REPLACE "^test_" "${layer}_" program ${stem})

  add_executable(${program} ${source})
  target_link_libraries(${program} fore_${layer} test_support)

  if(stem MATCHES "^test_")
    add_test(NAME ${program} COMMAND ${program})
    set_tests_properties(
      ${program} PROPERTIES TIMEOUT 300 ENVIRONMENT AWS_EC2_METADATA_DISABLED=true
    )

    if(layer IN_LIST threaded_layers)
      set_tests_properties(${program} PROPERTIES LABELS threaded)
      add_dependencies(threaded_tests ${program})
    endif()
  endif()
endforeach()

foreach(program cache_history cache_recorder)
  target_compile_definitions(${program} PRIVATE GOLDEN="${CMAKE_CURRENT_SOURCE_DIR}/golden")
endforeach()
