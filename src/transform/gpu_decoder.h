/* Turns parcels into planar uint8 pictures in GPU memory. nvJPEG gives each one's planes, and our
 * kernels do the rest, so only the rounding of the inverse DCT differs from the host's result. */

#ifndef FORE_TRANSFORM_GPU_DECODER_H
#define FORE_TRANSFORM_GPU_DECODER_H

#include "transform/gpu_kernels.h"
#include "transform/parcel.h"

/* One thread at a time may use it. */
struct fore_gpu_decoder;

struct fore_gpu_order {
    const struct fore_parcel *parcel;
    uint8_t *output;
};

struct fore_gpu_decoder_options {
    struct fore_gpu_kernels kernels;
    void *stream; /* borrowed */
    bool allow_engines;
    uint64_t workspace_bytes; /* pictures go in groups that fit, or one by one */
};

FORE_MUST_USE enum fore_status fore_gpu_decoder_open(const struct fore_gpu_decoder_options *options,
                                                     struct fore_gpu_decoder **decoder,
                                                     struct fore_error *error);

/* Takes NULL. */
void fore_gpu_decoder_close(struct fore_gpu_decoder *decoder);

/* Returns once the outputs are written. FORE_UNSUPPORTED if nvJPEG refuses any of the pictures. */
FORE_MUST_USE enum fore_status fore_gpu_decode(struct fore_gpu_decoder *decoder,
                                               const struct fore_gpu_order *orders, size_t count,
                                               struct fore_error *error);

#endif
