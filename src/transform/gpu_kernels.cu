/* From a JPEG's planes to a normalised array, on the GPU. Each kernel gives the bits that the host
 * would. They are also C, so that a test can run them with no GPU. */

#include "transform/gpu_work.h"

#ifdef __CUDACC__
#define KERNEL extern "C" __global__
#define ON_GPU static __device__ __forceinline__

ON_GPU unsigned short half_of(float value)
{
    unsigned short half;

    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(value));
    return half;
}
#endif

/* JFIF's matrix, with 16 bits of fraction. */
#define COLOUR_BITS 16
#define RED_FROM_CR 91881
#define GREEN_FROM_CB (-22554)
#define GREEN_FROM_CR (-46802)
#define BLUE_FROM_CB 116130
#define NEUTRAL_CHROMA 128

struct colour {
    int red;
    int green;
    int blue;
};

ON_GPU int within(int value, int most)
{
    return value < 0 ? 0 : value > most ? most : value;
}

ON_GPU int rounded(int sum, int fraction_bits)
{
    return (sum + (1 << (fraction_bits - 1))) >> fraction_bits;
}

/* The chroma sample that is second nearest to a pixel. */
ON_GPU int farther_sample(int place, int size)
{
    return within(place / 2 + (place % 2 == 0 ? -1 : 1), size - 1);
}

/* libjpeg's upsampling: three parts of the nearer sample and one of the farther, in each halved
 * direction. Neighbouring pixels round in opposite ways. */
ON_GPU int chroma_at(const struct fore_gpu_picture *picture, const unsigned char *plane, int x,
                     int y)
{
    const unsigned char *near_row =
        plane + (unsigned)(y >> picture->halvings.y) * picture->chroma_pitch;
    int near_x = x >> picture->halvings.x;
    int far_x = farther_sample(x, picture->chroma_size.x);

    if (!picture->halvings.y)
        return picture->halvings.x ? (3 * near_row[near_x] + near_row[far_x] + 1 + x % 2) >> 2
                                   : near_row[x];

    const unsigned char *far_row =
        plane + (unsigned)farther_sample(y, picture->chroma_size.y) * picture->chroma_pitch;
    int near_column = 3 * near_row[near_x] + far_row[near_x];

    if (!picture->halvings.x)
        return (near_column + 1 + y % 2) >> 2;

    return (3 * near_column + 3 * near_row[far_x] + far_row[far_x] + 8 - x % 2) >> 4;
}

ON_GPU unsigned pixel_at(const struct fore_gpu_picture *picture, int x, int y)
{
    int luma = picture->luma[(unsigned)y * picture->luma_pitch + (unsigned)x];
    int cb = 0;
    int cr = 0;

    if (picture->chroma[0]) {
        cb = chroma_at(picture, picture->chroma[0], x, y) - NEUTRAL_CHROMA;
        cr = chroma_at(picture, picture->chroma[1], x, y) - NEUTRAL_CHROMA;
    }

    int red = within(luma + rounded(RED_FROM_CR * cr, COLOUR_BITS), 255);
    int green = within(luma + rounded(GREEN_FROM_CB * cb + GREEN_FROM_CR * cr, COLOUR_BITS), 255);
    int blue = within(luma + rounded(BLUE_FROM_CB * cb, COLOUR_BITS), 255);

    return (unsigned)(red | green << 8 | blue << 16);
}

/* Writes each picture's region, upright and in RGB. */
KERNEL void fore_convert(struct fore_gpu_pictures work)
{
    const struct fore_gpu_picture picture = work.pictures[blockIdx.x / work.blocks_each];
    unsigned first = blockIdx.x % work.blocks_each * FORE_GPU_BLOCK_THREADS + threadIdx.x;
    unsigned stride = work.blocks_each * FORE_GPU_BLOCK_THREADS;

    for (unsigned at = first; at < picture.width * picture.height; at += stride) {
        int column = (int)(at % picture.width);
        int row = (int)(at / picture.width);
        int x = picture.corner.x + column * picture.step_right.x + row * picture.step_down.x;
        int y = picture.corner.y + column * picture.step_right.y + row * picture.step_down.y;

        picture.pixels[at] = pixel_at(&picture, x, y);
    }
}

/* What one output takes from one direction of the region. */
struct window {
    const short *weights;
    unsigned start;
    unsigned stride;
    unsigned count;
    int fraction_bits;
};

ON_GPU struct window window_of(struct fore_gpu_filter filter, unsigned output, unsigned stride)
{
    struct window window = {filter.weights + output * filter.taps,
                            filter.windows[2 * output] * stride, stride,
                            filter.windows[2 * output + 1], filter.fraction_bits};

    return window;
}

ON_GPU struct colour as_bytes(struct colour sum, int fraction_bits)
{
    struct colour colour = {within(rounded(sum.red, fraction_bits), 255),
                            within(rounded(sum.green, fraction_bits), 255),
                            within(rounded(sum.blue, fraction_bits), 255)};

    return colour;
}

ON_GPU struct colour blend_line(const unsigned *pixels, struct window window)
{
    struct colour sum = {0, 0, 0};

    for (unsigned tap = 0; tap < window.count; tap++) {
        int pixel = (int)pixels[window.start + tap * window.stride];
        int weight = window.weights[tap];

        sum.red += (pixel & 255) * weight;
        sum.green += (pixel >> 8 & 255) * weight;
        sum.blue += (pixel >> 16) * weight;
    }
    return as_bytes(sum, window.fraction_bits);
}

/* Both of the host's passes at once, with the same rounding between them. */
ON_GPU struct colour blend(const unsigned *pixels, struct window first, struct window second)
{
    struct colour sum = {0, 0, 0};

    for (unsigned tap = 0; tap < second.count; tap++) {
        struct colour line = blend_line(pixels + second.start + tap * second.stride, first);
        int weight = second.weights[tap];

        sum.red += line.red * weight;
        sum.green += line.green * weight;
        sum.blue += line.blue * weight;
    }
    return as_bytes(sum, second.fraction_bits);
}

/* Resizes each picture's region to its planar output. */
KERNEL void fore_resize(struct fore_gpu_pictures work)
{
    const struct fore_gpu_picture picture = work.pictures[blockIdx.x / work.blocks_each];
    unsigned first = blockIdx.x % work.blocks_each * FORE_GPU_BLOCK_THREADS + threadIdx.x;
    unsigned stride = work.blocks_each * FORE_GPU_BLOCK_THREADS;
    unsigned plane_pixels = picture.across.outputs * picture.down.outputs;

    for (unsigned at = first; at < plane_pixels; at += stride) {
        struct window across = window_of(picture.across, at % picture.across.outputs, 1);
        struct window down = window_of(picture.down, at / picture.across.outputs, picture.width);
        struct colour colour = picture.down_first ? blend(picture.pixels, down, across)
                                                  : blend(picture.pixels, across, down);

        picture.output[at] = (unsigned char)colour.red;
        picture.output[plane_pixels + at] = (unsigned char)colour.green;
        picture.output[2 * plane_pixels + at] = (unsigned char)colour.blue;
    }
}

/* An array that is indexed by a variable would be copied out of the parameters, by every thread. */
#define OF_CHANNEL(values, channel) \
    ((channel) == 0 ? (values)[0] : (channel) == 1 ? (values)[1] : (values)[2])

KERNEL void fore_normalise(struct fore_gpu_planes work)
{
    unsigned plane = blockIdx.x / work.blocks_each;
    unsigned first = blockIdx.x % work.blocks_each * FORE_GPU_BLOCK_PIXELS + threadIdx.x;
    unsigned long long start = (unsigned long long)plane * work.plane_pixels;
    float gain = OF_CHANNEL(work.gains, plane % 3);
    float bias = OF_CHANNEL(work.biases, plane % 3);
    unsigned char pixels[FORE_GPU_BLOCK_PIXELS / FORE_GPU_BLOCK_THREADS];

    /* With all the loads ahead of the first store, their waits overlap. */
    for (unsigned i = 0; i < sizeof pixels; i++) {
        unsigned at = first + i * FORE_GPU_BLOCK_THREADS;

        pixels[i] = at < work.plane_pixels ? work.pixels[start + at] : 0;
    }

    for (unsigned i = 0; i < sizeof pixels; i++) {
        unsigned at = first + i * FORE_GPU_BLOCK_THREADS;
        float value = (float)pixels[i] * gain + bias;

        if (at < work.plane_pixels && work.is_half)
            ((unsigned short *)work.output)[start + at] = half_of(value);
        else if (at < work.plane_pixels)
            ((float *)work.output)[start + at] = value;
    }
}
