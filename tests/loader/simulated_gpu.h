/* Stands in for src/device at link time, so that the way to a GPU runs under the sanitizers. The
 * real kernels run on the host, and libjpeg gives the planes that nvJPEG would. Work is put off
 * until somebody waits for it, so a wait that is missing shows as wrong bytes. */

#ifndef TESTS_LOADER_SIMULATED_GPU_H
#define TESTS_LOADER_SIMULATED_GPU_H

#include "transform/pictures.h"

#include <pthread.h>
#include <stdatomic.h>

#include "device/nvjpeg.h"
#include "transform/kernels.h"

#define KERNEL static
#define ON_GPU static inline

static struct {
    unsigned x;
} blockIdx, threadIdx;

static unsigned short half_of(float value)
{
    uint16_t half;

    fore_kernels_plain.to_float16(&(uint8_t){1}, 1, (struct fore_levels){value, -0.0F}, &half);
    return half;
}

#include "transform/gpu_kernels.cu"

struct task {
    void (*run)(const struct task *task);
    void *target;
    const void *source;
    size_t size_bytes;

    const char *kernel;
    unsigned blocks;
    struct fore_gpu_pictures pictures;
    struct fore_gpu_planes planes;
    struct fore_nvjpeg_picture jpeg;
};

struct simulated_stream {
    struct fore_buffer tasks;
    size_t done;
};

struct simulated_event {
    struct simulated_stream *stream;
    size_t end;
};

struct fore_cuda {
    pthread_mutex_t lock;
    struct simulated_stream default_stream;

    atomic_int blocks; /* of memory, on either side */
    atomic_bool is_full;
    atomic_size_t refused_length; /* nvJPEG refuses a JPEG of this many bytes */
    atomic_uint groups;
};

static struct fore_cuda gpu = {.lock = PTHREAD_MUTEX_INITIALIZER};

static struct simulated_stream *stream_or_default(void *stream)
{
    return stream != NULL ? stream : &gpu.default_stream;
}

static enum fore_status queue(void *stream, struct task task, struct fore_error *error)
{
    struct fore_buffer *tasks = &stream_or_default(stream)->tasks;

    pthread_mutex_lock(&gpu.lock);
    fore_buffer_append(tasks, &task, sizeof task);
    bool has_failed = tasks->failed;
    pthread_mutex_unlock(&gpu.lock);

    return has_failed ? fore_fail_memory(error) : FORE_OK;
}

static void run_copy(const struct task *task)
{
    memcpy(task->target, task->source, task->size_bytes);
}

/* The kernels on pictures take any number of blocks, and two keep the test quick. */
static void run_kernel(const struct task *task)
{
    bool normalises = strcmp(task->kernel, "fore_normalise") == 0;
    bool converts = strcmp(task->kernel, "fore_convert") == 0;
    struct fore_gpu_pictures pictures = {task->pictures.pictures, 2};
    unsigned blocks = normalises ? task->blocks : task->blocks / task->pictures.blocks_each * 2;

    for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++) {
        for (threadIdx.x = 0; threadIdx.x < FORE_GPU_BLOCK_THREADS; threadIdx.x++) {
            if (normalises)
                fore_normalise(task->planes);
            else if (converts)
                fore_convert(pictures);
            else
                fore_resize(pictures);
        }
    }
}

static void run_jpeg(const struct task *task)
{
    struct jpeg_decompress_struct reader;
    struct jpeg_error_mgr errors;

    reader.err = jpeg_std_error(&errors);
    jpeg_create_decompress(&reader);
    jpeg_mem_src(&reader, task->jpeg.encoded.data, task->jpeg.encoded.length);
    jpeg_read_header(&reader, TRUE);
    reader.raw_data_out = TRUE;
    jpeg_start_decompress(&reader);

    for (size_t unit = 0; unit < reader.total_iMCU_rows; unit++) {
        JSAMPROW rows[3][2 * DCTSIZE];

        for (unsigned i = 0; i < task->jpeg.plane_count; i++) {
            const struct fore_nvjpeg_plane *plane = &task->jpeg.planes[i];
            size_t count = (size_t)reader.comp_info[i].v_samp_factor * DCTSIZE;

            for (size_t row = 0; row < count; row++)
                rows[i][row] = plane->data + (unit * count + row) * plane->pitch_bytes;
        }
        jpeg_read_raw_data(&reader, (JSAMPARRAY[]){rows[0], rows[1], rows[2]}, 2 * DCTSIZE);
    }
    jpeg_destroy_decompress(&reader);
}

enum fore_status fore_cuda_open(int ordinal, struct fore_cuda **cuda, struct fore_error *error)
{
    *cuda = &gpu;
    return ordinal == 0 ? FORE_OK : fore_fail(error, FORE_INVALID, "there is no such GPU");
}

enum fore_status fore_cuda_allocate_pinned(struct fore_cuda *cuda, size_t size_bytes, void **memory,
                                           struct fore_error *error)
{
    if ((*memory = malloc(size_bytes)) == NULL)
        return fore_fail_memory(error);

    cuda->blocks++;
    return FORE_OK;
}

void fore_cuda_free_pinned(struct fore_cuda *cuda, void *memory)
{
    cuda->blocks -= memory != NULL;
    free(memory);
}

enum fore_status fore_cuda_allocate(struct fore_cuda *cuda, size_t size_bytes, void **memory,
                                    struct fore_error *error)
{
    *memory = NULL;
    return cuda->is_full ? fore_fail(error, FORE_NO_MEMORY, "the GPU is full")
                         : fore_cuda_allocate_pinned(cuda, size_bytes, memory, error);
}

void fore_cuda_free(struct fore_cuda *cuda, void *memory)
{
    fore_cuda_free_pinned(cuda, memory);
}

void fore_cuda_ignore_captures(struct fore_cuda *cuda)
{
    (void)cuda;
}

enum fore_status fore_cuda_stream_open(struct fore_cuda *cuda, void **stream,
                                       struct fore_error *error)
{
    (void)cuda;
    *stream = calloc(1, sizeof(struct simulated_stream));
    return *stream != NULL ? FORE_OK : fore_fail_memory(error);
}

void fore_cuda_stream_close(struct fore_cuda *cuda, void *stream)
{
    (void)cuda;
    if (stream != NULL)
        fore_buffer_fini(&stream_or_default(stream)->tasks);
    free(stream);
}

enum fore_status fore_cuda_event_open(struct fore_cuda *cuda, void **event,
                                      struct fore_error *error)
{
    (void)cuda;
    *event = calloc(1, sizeof(struct simulated_event));
    return *event != NULL ? FORE_OK : fore_fail_memory(error);
}

void fore_cuda_event_close(struct fore_cuda *cuda, void *event)
{
    (void)cuda;
    free(event);
}

enum fore_status fore_cuda_event_record(struct fore_cuda *cuda, void *event, void *stream,
                                        struct fore_error *error)
{
    struct simulated_stream *marked = stream_or_default(stream);

    (void)error;
    pthread_mutex_lock(&cuda->lock);
    *(struct simulated_event *)event =
        (struct simulated_event){marked, FORE_ITEM_COUNT(marked->tasks, struct task)};
    pthread_mutex_unlock(&cuda->lock);
    return FORE_OK;
}

enum fore_status fore_cuda_event_wait(struct fore_cuda *cuda, void *event, struct fore_error *error)
{
    const struct simulated_event *mark = event;

    (void)error;
    pthread_mutex_lock(&cuda->lock);

    while (mark->stream != NULL && mark->stream->done < mark->end) {
        const struct task *task =
            &FORE_ITEMS(mark->stream->tasks, struct task)[mark->stream->done++];

        task->run(task);
    }

    pthread_mutex_unlock(&cuda->lock);
    return FORE_OK;
}

enum fore_status fore_cuda_copy(struct fore_cuda *cuda, void *stream, void *target,
                                const void *source, size_t size_bytes, struct fore_error *error)
{
    (void)cuda;
    return queue(stream, (struct task){run_copy, target, source, .size_bytes = size_bytes}, error);
}

enum fore_status fore_cuda_kernel(struct fore_cuda *cuda, const struct fore_cuda_source *source,
                                  const char *name, void **kernel, struct fore_error *error)
{
    (void)cuda;
    *kernel = (void *)name;
    return strstr(source->text, name) != NULL ? FORE_OK : fore_fail(error, FORE_IO, "%s", name);
}

enum fore_status fore_cuda_launch(struct fore_cuda *cuda, void *stream, void *kernel,
                                  unsigned blocks, unsigned threads, void *argument,
                                  struct fore_error *error)
{
    struct task task = {run_kernel, .kernel = kernel, .blocks = blocks};

    (void)cuda;
    (void)threads;

    if (strcmp(kernel, "fore_normalise") == 0)
        task.planes = *(struct fore_gpu_planes *)argument;
    else
        task.pictures = *(struct fore_gpu_pictures *)argument;
    return queue(stream, task, error);
}

enum fore_status fore_nvjpeg_require(struct fore_error *error)
{
    (void)error;
    return FORE_OK;
}

enum fore_status fore_nvjpeg_open(struct fore_cuda *cuda, bool allow_engines,
                                  struct fore_nvjpeg **nvjpeg, struct fore_error *error)
{
    (void)allow_engines;
    return fore_cuda_allocate_pinned(cuda, 1, (void **)nvjpeg, error);
}

void fore_nvjpeg_close(struct fore_nvjpeg *nvjpeg)
{
    fore_cuda_free_pinned(&gpu, nvjpeg);
}

enum fore_status fore_nvjpeg_decode(struct fore_nvjpeg *nvjpeg, void *stream,
                                    const struct fore_nvjpeg_picture *pictures, size_t count,
                                    struct fore_error *error)
{
    enum fore_status status = FORE_OK;

    (void)nvjpeg;
    gpu.groups++;

    for (size_t i = 0; status == FORE_OK && i < count; i++)
        status = pictures[i].encoded.length == gpu.refused_length
                     ? fore_fail(error, FORE_UNSUPPORTED, "a JPEG is damaged")
                     : queue(stream, (struct task){run_jpeg, .jpeg = pictures[i]}, error);
    return status;
}

#endif
