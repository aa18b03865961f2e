# The kernels that resize and normalise pictures on a GPU.

forefeed_cuda_source(
  transform fore_picture_kernels src/transform/gpu_work.h src/transform/gpu_kernels.cu
)
