# The array's kernels, and the headers that a user's kernels include, which the wheel carries too.

forefeed_cuda_source(
  array fore_array_kernels include/forefeed/array/threads.h include/forefeed/array/table.h
  src/array/launch.h src/array/kernels.cu
)

if(SKBUILD)
  install(FILES include/forefeed/array.cuh DESTINATION forefeed/include/forefeed)
  install(DIRECTORY include/forefeed/array DESTINATION forefeed/include/forefeed)
elseif(FOREFEED_PYTHON)
  file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/python/forefeed)
  file(CREATE_LINK ${CMAKE_SOURCE_DIR}/include ${CMAKE_BINARY_DIR}/python/forefeed/include SYMBOLIC)
endif()
