/* Decodes JPEGs to planes in GPU memory, with NVIDIA's nvJPEG, which is loaded on first use. */

#ifndef FORE_DEVICE_NVJPEG_H
#define FORE_DEVICE_NVJPEG_H

#include "device/cuda.h"

/* One thread at a time may use it. */
struct fore_nvjpeg;

struct fore_nvjpeg_plane {
    uint8_t *data;
    uint32_t pitch_bytes;
    uint32_t width;
    uint32_t height;
};

/* Its planes are written as they are stored: neither upsampled nor converted. */
struct fore_nvjpeg_picture {
    struct fore_view encoded;
    struct fore_nvjpeg_plane planes[3];
    unsigned plane_count;
};

/* Loads the library, or says what to install. */
FORE_MUST_USE enum fore_status fore_nvjpeg_require(struct fore_error *error);

/* Takes the GPU's JPEG engines where it has any and they are allowed, and else its processors. */
FORE_MUST_USE enum fore_status fore_nvjpeg_open(struct fore_cuda *cuda, bool allow_engines,
                                                struct fore_nvjpeg **nvjpeg,
                                                struct fore_error *error);

/* Takes NULL. */
void fore_nvjpeg_close(struct fore_nvjpeg *nvjpeg);

/* Queues the work, which borrows the encoded bytes until the stream has done it.
 * FORE_UNSUPPORTED if the library refuses any of the pictures. It does not say which. */
FORE_MUST_USE enum fore_status fore_nvjpeg_decode(struct fore_nvjpeg *nvjpeg, void *stream,
                                                  const struct fore_nvjpeg_picture *pictures,
                                                  size_t count, struct fore_error *error);

#endif
