/* Divides the work on pictures among a GPU's blocks of threads. */

#include "transform/gpu_kernels.h"

#include "transform/kernels.h"

/* Enough to fill the largest GPU several times, so that pictures of unlike sizes even out. */
#define WANTED_BLOCKS 8192
#define BLOCKS_EACH_MAX 256

enum fore_status fore_gpu_kernels_find(int ordinal, struct fore_gpu_kernels *kernels,
                                       struct fore_error *error)
{
    const struct fore_cuda_source *source = &fore_picture_kernels;
    enum fore_status status = fore_cuda_open(ordinal, &kernels->cuda, error);

    if (status == FORE_OK)
        status = fore_cuda_kernel(kernels->cuda, source, "fore_convert", &kernels->convert, error);
    if (status == FORE_OK)
        status = fore_cuda_kernel(kernels->cuda, source, "fore_resize", &kernels->resize, error);
    if (status == FORE_OK)
        status =
            fore_cuda_kernel(kernels->cuda, source, "fore_normalise", &kernels->normalise, error);
    return status;
}

enum fore_status fore_gpu_render(const struct fore_gpu_kernels *kernels, void *stream,
                                 const struct fore_gpu_picture *pictures, size_t count,
                                 struct fore_error *error)
{
    uint64_t blocks_each = fore_min(fore_divide_up(WANTED_BLOCKS, count), BLOCKS_EACH_MAX);
    struct fore_gpu_pictures work = {pictures, (unsigned)blocks_each};
    unsigned blocks = (unsigned)(count * blocks_each);
    enum fore_status status = fore_cuda_launch(kernels->cuda, stream, kernels->convert, blocks,
                                               FORE_GPU_BLOCK_THREADS, &work, error);

    if (status != FORE_OK)
        return status;

    return fore_cuda_launch(kernels->cuda, stream, kernels->resize, blocks, FORE_GPU_BLOCK_THREADS,
                            &work, error);
}

enum fore_status fore_gpu_normalise(const struct fore_gpu_kernels *kernels, void *stream,
                                    const struct fore_image_options *options, const uint8_t *pixels,
                                    size_t pixel_bytes, void *output, struct fore_error *error)
{
    unsigned plane_pixels = options->height * options->width;
    struct fore_gpu_planes work = {
        .pixels = pixels,
        .output = output,
        .plane_pixels = plane_pixels,
        .blocks_each = (unsigned)fore_divide_up(plane_pixels, FORE_GPU_BLOCK_PIXELS),
        .is_half = options->type == FORE_FLOAT16,
    };

    for (size_t channel = 0; channel < FORE_CHANNELS; channel++) {
        struct fore_levels levels = fore_levels_of(options, channel);

        work.gains[channel] = levels.gain;
        work.biases[channel] = levels.bias;
    }

    uint64_t blocks = pixel_bytes / plane_pixels * work.blocks_each;

    if (blocks > INT32_MAX)
        return fore_fail(error, FORE_INVALID, "the batch has too many pictures for a GPU");

    return fore_cuda_launch(kernels->cuda, stream, kernels->normalise, (unsigned)blocks,
                            FORE_GPU_BLOCK_THREADS, &work, error);
}
