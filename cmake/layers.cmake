# One static library for each folder of src/, linked only to the layers below it.

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)

pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl>=7.80)
pkg_check_modules(CRYPTO REQUIRED IMPORTED_TARGET libcrypto)
pkg_check_modules(EXPAT REQUIRED IMPORTED_TARGET expat)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(JPEG REQUIRED IMPORTED_TARGET libjpeg)
pkg_check_modules(URING REQUIRED IMPORTED_TARGET liburing>=2.2)
pkg_check_modules(XXHASH REQUIRED libxxhash)

if(FOREFEED_STATIC_EXPAT)
  find_library(expat_archive libexpat.a HINTS ${EXPAT_LIBDIR} REQUIRED)
  set_target_properties(PkgConfig::EXPAT PROPERTIES INTERFACE_LINK_LIBRARIES ${expat_archive})
  add_link_options(LINKER:--wrap=arc4random_buf,--undefined=__wrap_arc4random_buf)
endif()

# These loop over bytes and pixels, and are optimised in every build.
set(computing_layers base model transform)

function(forefeed_layer name)
  file(GLOB sources CONFIGURE_DEPENDS src/${name}/*.c)
  file(GLOB avx2_sources src/${name}/*_avx2.c)
  file(GLOB avx512_sources src/${name}/*_avx512.c)

  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    set_source_files_properties(${avx2_sources} PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma;-mf16c")
    set_source_files_properties(${avx512_sources} PROPERTIES COMPILE_OPTIONS "-mavx512f")
  else()
    list(FILTER sources EXCLUDE REGEX "_avx(2|512)\\.c$")
  endif()

  add_library(fore_${name} STATIC ${sources})
  target_link_libraries(fore_${name} PUBLIC ${ARGN})
  set_property(GLOBAL APPEND PROPERTY forefeed_layers fore_${name})

  if(NOT name IN_LIST computing_layers)
    target_compile_options(fore_${name} PRIVATE ${quick_compile_options})
  endif()
endfunction()

forefeed_layer(base Threads::Threads m)
target_include_directories(fore_base PUBLIC include src PRIVATE ${XXHASH_INCLUDE_DIRS})

forefeed_layer(format fore_base PkgConfig::JANSSON PkgConfig::EXPAT)
forefeed_layer(model fore_base)
forefeed_layer(device fore_base ${CMAKE_DL_LIBS})
forefeed_layer(net fore_format PkgConfig::CURL PkgConfig::CRYPTO)
forefeed_layer(transform fore_format PkgConfig::JPEG)
forefeed_layer(store fore_net)
forefeed_layer(cache fore_store fore_model PkgConfig::URING)
forefeed_layer(dataset fore_cache)
forefeed_layer(namespace fore_cache)
forefeed_layer(advice fore_cache)
forefeed_layer(cluster fore_namespace)
forefeed_layer(evidence fore_net)
forefeed_layer(doctor fore_evidence fore_model)
forefeed_layer(loader fore_dataset fore_transform fore_model)
forefeed_layer(checkpoint fore_cache)
forefeed_layer(array fore_cache fore_device)
forefeed_layer(sites fore_checkpoint)
forefeed_layer(lifecycle fore_checkpoint fore_namespace)
