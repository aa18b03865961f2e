/* Starts the kernels of gpu_kernels.cu. */

#ifndef FORE_TRANSFORM_GPU_KERNELS_H
#define FORE_TRANSFORM_GPU_KERNELS_H

#include <forefeed/image.h>

#include "device/cuda.h"
#include "transform/gpu_work.h"

extern const struct fore_cuda_source fore_picture_kernels;

/* They last as long as the process, and any thread may use them. */
struct fore_gpu_kernels {
    struct fore_cuda *cuda;
    void *convert;
    void *resize;
    void *normalise;
};

/* The first call for a GPU compiles them. */
FORE_MUST_USE enum fore_status fore_gpu_kernels_find(int ordinal, struct fore_gpu_kernels *kernels,
                                                     struct fore_error *error);

/* Queues the way from each picture's planes to its output. The list is in GPU memory. */
FORE_MUST_USE enum fore_status fore_gpu_render(const struct fore_gpu_kernels *kernels, void *stream,
                                               const struct fore_gpu_picture *pictures,
                                               size_t count, struct fore_error *error);

/* Queues the way from whole uint8 pictures of the options' size to their float type. */
FORE_MUST_USE enum fore_status fore_gpu_normalise(const struct fore_gpu_kernels *kernels,
                                                  void *stream,
                                                  const struct fore_image_options *options,
                                                  const uint8_t *pixels, size_t pixel_bytes,
                                                  void *output, struct fore_error *error);

#endif
