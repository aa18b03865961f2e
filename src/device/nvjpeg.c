/* nvJPEG's batched decoder. The few declarations that it takes are the same from CUDA 12 on. */

#include "device/nvjpeg.h"

#include <stdlib.h>

#include "base/buffer.h"
#include "base/numbers.h"
#include "device/library.h"

#define COMPONENTS_MAX 4

/* The library makes more room when a larger picture comes. */
#define POOLED_SIDE 1024

enum {
    RESULT_NO_MEMORY = 5,
    BACKEND_PROCESSORS = 2,
    BACKEND_ENGINES = 3,
    OUTPUT_AS_STORED = 0,
    FULL_CHROMA = 0,
};

struct destination {
    uint8_t *planes[COMPONENTS_MAX];
    size_t pitches[COMPONENTS_MAX];
};

struct fore_nvjpeg {
    struct fore_cuda *cuda;
    void *handle;
    void *state;
    size_t prepared_count; /* the size of batch that the state expects, or 0 */
    bool wants_pool;

    /* The arguments of one call. */
    struct fore_buffer starts;
    struct fore_buffer lengths;
    struct fore_buffer destinations;
};

static struct {
    int (*create)(int backend, void *device_allocator, void *pinned_allocator, unsigned flags,
                  void **handle);
    int (*destroy)(void *handle);
    int (*create_state)(void *handle, void **state);
    int (*destroy_state)(void *state);
    int (*describe)(void *handle, const uint8_t *data, size_t length, int *components,
                    int *subsampling, int *widths, int *heights);
    int (*prepare)(void *handle, void *state, int count, int threads, int format);
    int (*set_aside)(void *handle, void *state, int count, int width, int height, int subsampling,
                     int format);
    int (*decode)(void *handle, void *state, const uint8_t *const *starts, const size_t *lengths,
                  struct destination *destinations, void *stream);
} calls;

static const struct fore_symbol symbols[] = {
    {"nvjpegCreateEx", &calls.create},
    {"nvjpegDestroy", &calls.destroy},
    {"nvjpegJpegStateCreate", &calls.create_state},
    {"nvjpegJpegStateDestroy", &calls.destroy_state},
    {"nvjpegGetImageInfo", &calls.describe},
    {"nvjpegDecodeBatchedInitialize", &calls.prepare},
    {"nvjpegDecodeBatchedPreAllocate", &calls.set_aside},
    {"nvjpegDecodeBatched", &calls.decode},
};

static struct fore_library library = {
    .title = "NVIDIA's JPEG decoder",
    .remedy = "install torchvision for CUDA, or nvidia-nvjpeg (nvidia-nvjpeg-cu12 for CUDA 12)",
    .files = (const char *const[]){"libnvjpeg.so.13", "libnvjpeg.so.12", "libnvjpeg.so", NULL},
    .renamed = "libnvjpeg.",
    .symbols = symbols,
    .symbol_count = FORE_COUNT_OF(symbols),
};

static enum fore_status check(int result, struct fore_error *error)
{
    static const char *const causes[] = {
        [1] = "it could not start, perhaps because it is newer than the driver",
        [2] = "an argument is invalid",
        [3] = "a JPEG is damaged",
        [4] = "a JPEG is of a kind that it does not take",
        [5] = "out of memory",
        [6] = "the GPU failed",
        [7] = "it has no code for this GPU",
        [8] = "an internal error",
        [9] = "this GPU does not take the work",
        [10] = "a JPEG is incomplete",
    };

    if (result == 0)
        return FORE_OK;

    return fore_fail(error, result == RESULT_NO_MEMORY ? FORE_NO_MEMORY : FORE_UNSUPPORTED,
                     "%s (nvJPEG error %d)",
                     (size_t)result < FORE_COUNT_OF(causes) ? causes[result] : "unknown", result);
}

enum fore_status fore_nvjpeg_require(struct fore_error *error)
{
    return fore_library_load(&library, error);
}

static int start(struct fore_nvjpeg *nvjpeg, int backend)
{
    void *handle = NULL;
    void *state = NULL;
    int result = calls.create(backend, NULL, NULL, 0, &handle);

    if (result != 0)
        return result;

    if ((result = calls.create_state(handle, &state)) != 0) {
        calls.destroy(handle);
        return result;
    }

    nvjpeg->handle = handle;
    nvjpeg->state = state;
    nvjpeg->wants_pool = backend == BACKEND_ENGINES;
    return 0;
}

enum fore_status fore_nvjpeg_open(struct fore_cuda *cuda, bool allow_engines,
                                  struct fore_nvjpeg **nvjpeg, struct fore_error *error)
{
    struct fore_nvjpeg *opened = calloc(1, sizeof *opened);
    enum fore_status status = opened != NULL ? fore_nvjpeg_require(error) : fore_fail_memory(error);

    if (status == FORE_OK && (status = fore_cuda_enter(cuda, error)) == FORE_OK) {
        if (!allow_engines || start(opened, BACKEND_ENGINES) != 0)
            status = check(start(opened, BACKEND_PROCESSORS), error);
        fore_cuda_leave();
    }

    if (status != FORE_OK) {
        free(opened);
        return fore_error_wrap(error, status, "starting nvJPEG");
    }

    opened->cuda = cuda;
    *nvjpeg = opened;
    return FORE_OK;
}

void fore_nvjpeg_close(struct fore_nvjpeg *nvjpeg)
{
    struct fore_error ignored;

    if (nvjpeg == NULL)
        return;

    if (fore_cuda_enter(nvjpeg->cuda, &ignored) == FORE_OK) {
        calls.destroy_state(nvjpeg->state);
        calls.destroy(nvjpeg->handle);
        fore_cuda_leave();
    }

    fore_buffer_fini(&nvjpeg->starts);
    fore_buffer_fini(&nvjpeg->lengths);
    fore_buffer_fini(&nvjpeg->destinations);
    free(nvjpeg);
}

/* The library parses headers in its own way, and writes as much as it finds there. */
static bool sees_the_same_planes(const struct fore_nvjpeg *nvjpeg,
                                 const struct fore_nvjpeg_picture *picture)
{
    int widths[COMPONENTS_MAX] = {0};
    int heights[COMPONENTS_MAX] = {0};
    int count = 0;
    int subsampling;
    bool is_same = calls.describe(nvjpeg->handle, picture->encoded.data, picture->encoded.length,
                                  &count, &subsampling, widths, heights) == 0 &&
                   count == (int)picture->plane_count;

    for (unsigned i = 0; is_same && i < picture->plane_count; i++)
        is_same = widths[i] == (int)picture->planes[i].width &&
                  heights[i] == (int)picture->planes[i].height;
    return is_same;
}

static enum fore_status list_arguments(struct fore_nvjpeg *nvjpeg,
                                       const struct fore_nvjpeg_picture *pictures, size_t count,
                                       struct fore_error *error)
{
    fore_buffer_clear(&nvjpeg->starts);
    fore_buffer_clear(&nvjpeg->lengths);
    fore_buffer_clear(&nvjpeg->destinations);

    for (const struct fore_nvjpeg_picture *each = pictures; each < pictures + count; each++) {
        struct destination destination = {0};

        if (!sees_the_same_planes(nvjpeg, each))
            return fore_fail(error, FORE_UNSUPPORTED, "nvJPEG misreads the header of a JPEG");

        for (unsigned i = 0; i < each->plane_count; i++) {
            destination.planes[i] = each->planes[i].data;
            destination.pitches[i] = each->planes[i].pitch_bytes;
        }

        fore_buffer_append(&nvjpeg->starts, &each->encoded.data, sizeof(void *));
        fore_buffer_append(&nvjpeg->lengths, &each->encoded.length, sizeof(size_t));
        fore_buffer_append(&nvjpeg->destinations, &destination, sizeof destination);
    }

    return nvjpeg->starts.failed || nvjpeg->lengths.failed || nvjpeg->destinations.failed
               ? fore_fail_memory(error)
               : FORE_OK;
}

/* Without a pool of memory, the engines take three times as long over pictures of unlike sizes, and
 * slow the process's other work on the GPU by a third. */
static int prepare(struct fore_nvjpeg *nvjpeg, size_t count)
{
    int result = calls.prepare(nvjpeg->handle, nvjpeg->state, (int)count, 1, OUTPUT_AS_STORED);

    if (result != 0 || !nvjpeg->wants_pool)
        return result;

    result = calls.set_aside(nvjpeg->handle, nvjpeg->state, (int)count, POOLED_SIDE, POOLED_SIDE,
                             FULL_CHROMA, OUTPUT_AS_STORED);
    nvjpeg->wants_pool = result != 0;
    return result;
}

static int decode_listed(struct fore_nvjpeg *nvjpeg, void *stream, size_t count)
{
    int result = nvjpeg->prepared_count != count ? prepare(nvjpeg, count) : 0;

    if (result == 0)
        result =
            calls.decode(nvjpeg->handle, nvjpeg->state, FORE_ITEMS(nvjpeg->starts, const uint8_t *),
                         FORE_ITEMS(nvjpeg->lengths, size_t),
                         FORE_ITEMS(nvjpeg->destinations, struct destination), stream);

    /* Preparing also clears what a failure left behind. */
    nvjpeg->prepared_count = result == 0 ? count : 0;
    return result;
}

enum fore_status fore_nvjpeg_decode(struct fore_nvjpeg *nvjpeg, void *stream,
                                    const struct fore_nvjpeg_picture *pictures, size_t count,
                                    struct fore_error *error)
{
    enum fore_status status = fore_cuda_enter(nvjpeg->cuda, error);

    if (status != FORE_OK)
        return status;

    if ((status = list_arguments(nvjpeg, pictures, count, error)) == FORE_OK)
        status = check(decode_listed(nvjpeg, stream, count), error);

    fore_cuda_leave();
    return status;
}
