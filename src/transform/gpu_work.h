/* The arguments of the kernels in gpu_kernels.cu. Both the host's compiler and NVRTC read this, so
 * it uses only the language's own types. Its pointers are into GPU memory. */

#ifndef FORE_TRANSFORM_GPU_WORK_H
#define FORE_TRANSFORM_GPU_WORK_H

#define FORE_GPU_BLOCK_THREADS 256

/* What one block of fore_normalise takes. */
#define FORE_GPU_BLOCK_PIXELS 4096

struct fore_gpu_point {
    int x;
    int y;
};

/* As struct fore_filter. A window is two numbers: its first pixel and its count. */
struct fore_gpu_filter {
    const unsigned *windows;
    const short *weights;
    unsigned outputs;
    unsigned taps;
    int fraction_bits;
};

struct fore_gpu_picture {
    /* The whole picture, as it is stored. A grey one has no chroma. */
    const unsigned char *luma;
    const unsigned char *chroma[2];
    unsigned luma_pitch;
    unsigned chroma_pitch;
    struct fore_gpu_point chroma_size;
    struct fore_gpu_point halvings; /* of the chroma's resolution: 0 or 1 */

    /* The upright region that the output needs: where its first pixel is stored, and where a step
     * to the right and a step down lead. */
    struct fore_gpu_point corner;
    struct fore_gpu_point step_right;
    struct fore_gpu_point step_down;
    unsigned width;
    unsigned height;
    unsigned *pixels; /* red in the lowest byte */

    struct fore_gpu_filter across;
    struct fore_gpu_filter down;
    int down_first;
    unsigned char *output;
};

/* For fore_convert and fore_resize. */
struct fore_gpu_pictures {
    const struct fore_gpu_picture *pictures;
    unsigned blocks_each;
};

/* For fore_normalise. Planes take turns among the three channels. */
struct fore_gpu_planes {
    const unsigned char *pixels;
    void *output;
    unsigned plane_pixels;
    unsigned blocks_each;
    int is_half;
    float gains[3];
    float biases[3];
};

#endif
