# The language, warnings and sanitizers that all of the project's C is built with.

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# ar writes the index itself, and ranlib would take as long again.
set(CMAKE_C_ARCHIVE_CREATE "<CMAKE_AR> qcs <TARGET> <LINK_FLAGS> <OBJECTS>")
set(CMAKE_C_ARCHIVE_FINISH "")

# Assertions guard our own invariants, and stay on in every build.
set(CMAKE_C_FLAGS_RELEASE "-O3")
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O3 -g")

add_compile_definitions(_GNU_SOURCE FORE_VERSION="${PROJECT_VERSION}")
add_compile_options(
  -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
  -Wformat-security -Wundef
  # A fused multiply-add rounds differently, and batches must not depend on the processor.
  -ffp-contract=off
)

if(FOREFEED_WERROR)
  add_compile_options(-Werror)
endif()

if(FOREFEED_SANITIZE)
  # Their reports need only lines, and more takes the compiler longer.
  add_compile_options(
    -fsanitize=${FOREFEED_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -O1 -g1
  )
  add_link_options(-fsanitize=${FOREFEED_SANITIZE})

  # Optimising most layers takes longer than it saves the tests. The warnings that only an optimiser
  # gives come from the wheel's build.
  if(FOREFEED_SANITIZE MATCHES "address" AND NOT FOREFEED_FUZZ)
    set(quick_compile_options -O0)
  endif()

  # Each test is a program, and gold links one in a third of the time.
  include(CheckLinkerFlag)
  check_linker_flag(C -fuse-ld=gold has_gold)

  if(has_gold AND NOT FOREFEED_FUZZ)
    add_link_options(-fuse-ld=gold)
  endif()
endif()
