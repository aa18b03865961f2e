# tests/LAYER/test_NAME.c becomes the cmocka program LAYER_NAME, which ctest runs.
# tests/LAYER/drive_NAME.c becomes the program drive_NAME, which pytest runs against its servers.

pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

set(threaded_layers base net store cache dataset loader checkpoint array cluster sites server)
add_custom_target(threaded_tests)

# In those layers, these give TSan nothing to see. One that starts a thread after all fails.
set(unthreaded
    array_table base_buffer base_cpu_meter base_crc32c base_hash base_options base_settings
    base_units cache_disk cache_evict cache_history cache_policies cache_urgency checkpoint_readers
    checkpoint_rules cluster_changes_log cluster_hint_rules cluster_simulation dataset_order
    loader_pacer net_aws net_aws_keys net_hedge net_reply net_retry net_sigv4
    server_config_transforms server_decoder_watch server_logins server_offload_verdict
    sites_keeping store_hdfs_shun store_placement store_s3_document store_url
)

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

  if(program STREQUAL "server_jobs" AND FOREFEED_SANITIZE MATCHES "thread")
    # For these three files, TSan's build would need five more layers.
    target_sources(
      ${program} PRIVATE ../src/server/chronicle.c ../src/server/figures.c ../src/server/jobs.c
    )
    target_link_libraries(${program} fore_format test_support)
  else()
    target_link_libraries(${program} fore_${layer} test_support)
  endif()

  if(stem MATCHES "^test_")
    add_test(NAME ${program} COMMAND ${program})
    set_tests_properties(
      ${program} PROPERTIES TIMEOUT 300 ENVIRONMENT AWS_EC2_METADATA_DISABLED=true
    )

    if(program IN_LIST unthreaded)
      target_link_options(${program} PRIVATE LINKER:--wrap=pthread_create)
    elseif(layer IN_LIST threaded_layers)
      set_tests_properties(${program} PROPERTIES LABELS threaded)
      add_dependencies(threaded_tests ${program})
    endif()
  endif()
endforeach()

foreach(program cache_history cache_recorder)
  target_compile_definitions(${program} PRIVATE GOLDEN="${CMAKE_CURRENT_SOURCE_DIR}/golden")
endforeach()
