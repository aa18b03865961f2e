# With FOREFEED_FUZZ, tests/fuzz/fuzz_NAME.c becomes the libFuzzer program fuzz_NAME. With the
# tests, all of them are linked into one program that replays their corpus. See docs/fuzzing.md.

option(FOREFEED_FUZZ "Build the fuzzers; needs clang" OFF)

file(GLOB fuzz_sources CONFIGURE_DEPENDS tests/fuzz/fuzz_*.c)
list(TRANSFORM fuzz_sources REPLACE "^.*/fuzz_([^/]*)\\.c$" "\\1" OUTPUT_VARIABLE fuzz_names)

add_library(fuzz_support INTERFACE)
target_include_directories(fuzz_support INTERFACE tests)
target_compile_definitions(fuzz_support INTERFACE GOLDEN="${PROJECT_SOURCE_DIR}/tests/golden")
target_link_libraries(fuzz_support INTERFACE fore_loader fore_checkpoint fore_server fore_doctor)

if(FOREFEED_FUZZ)
  foreach(name ${fuzz_names})
    add_executable(fuzz_${name} tests/fuzz/fuzz_${name}.c)
    target_link_libraries(fuzz_${name} fuzz_support)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  endforeach()
elseif(FOREFEED_TESTS AND NOT FOREFEED_SANITIZE MATCHES "thread")
  enable_testing()
  add_executable(replay_corpus tests/fuzz/replay.c ${fuzz_sources})
  target_link_libraries(replay_corpus fuzz_support)

  set(fuzz_table "")

  foreach(name ${fuzz_names})
    string(APPEND fuzz_table "TARGET(${name})\n")
    set_source_files_properties(
      tests/fuzz/fuzz_${name}.c PROPERTIES COMPILE_DEFINITIONS LLVMFuzzerTestOneInput=fuzz_${name}
    )

    add_test(
      NAME fuzz_${name}
      COMMAND replay_corpus ${name} ${PROJECT_SOURCE_DIR}/tests/fuzz/corpus/${name}
    )
    set_tests_properties(
      fuzz_${name} PROPERTIES TIMEOUT 300 ENVIRONMENT AWS_EC2_METADATA_DISABLED=true
    )
  endforeach()

  file(CONFIGURE OUTPUT generated/fuzz_targets.inc CONTENT "${fuzz_table}")
  target_include_directories(replay_corpus PRIVATE ${CMAKE_BINARY_DIR}/generated)
endif()
