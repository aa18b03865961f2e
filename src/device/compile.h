/* Compiles CUDA source with NVRTC. It needs no GPU. */

#ifndef FORE_DEVICE_COMPILE_H
#define FORE_DEVICE_COMPILE_H

#include "base/buffer.h"
#include "device/cuda.h"

/* Appends machine code for the architecture, or PTX for the driver to finish if the GPU is newer
 * than NVRTC. */
FORE_MUST_USE enum fore_status fore_cuda_compile(const struct fore_cuda_source *source,
                                                 unsigned architecture, struct fore_buffer *image,
                                                 struct fore_error *error);

#endif
