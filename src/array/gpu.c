/* Drives the kernels in kernels.cu. */

#include "array/gpu.h"

#include <stdlib.h>

#include "array/misses.h"
#include "array/storage.h"
#include "base/pages.h"

#define LAUNCH_ROWS_MAX (UINT64_C(1) << 30)
#define UPLOADED_INDICES_MAX (UINT64_C(1) << 20)

/* A warp takes fewer rows than it has lanes if they are large, or too few to fill the GPU. */
#define WARP_BYTES (16 * FORE_KIB)
#define WARPS_A_PROCESSOR 32

extern const struct fore_cuda_source fore_array_kernels;

enum kernel {
    GATHER,
    DELIVER,
    HOLD,
    FORGET,
    KERNEL_COUNT
};

static const char *const kernel_names[] = {"fore_gather", "fore_deliver", "fore_hold",
                                           "fore_forget"};

/* What the host reads or writes, and kernels reach. */
struct mailbox {
    struct fore_tally tally;
    long long changed_lines[FORE_CHANGES_KEPT];
};

struct fore_gpu {
    void *kernels[KERNEL_COUNT];
    void *stream;
    bool is_host_pinned;
    fore_word *host_tags;

    struct mailbox *mailbox;
    bool is_mailbox_pinned;
    pthread_mutex_t following; /* guards the changed lines */

    /* These go with the callers' workspace. */
    struct fore_tally *tally;
    long long *indices;
    size_t index_capacity;
    uint64_t launches;
    unsigned clocks[FORE_SEATS]; /* as the GPU has them */
};

struct delivery {
    struct fore_array *array;
    struct fore_launch launch;
    void *stream;
};

static enum fore_status take_zeros(struct fore_array *array, size_t size_bytes, size_t zero_bytes,
                                   void **memory, struct fore_error *error)
{
    enum fore_status status = fore_cuda_allocate(array->cuda, size_bytes, memory, error);

    if (status != FORE_OK)
        return status;
    return fore_cuda_fill(array->cuda, array->gpu->stream, *memory, 0, zero_bytes / 4, error);
}

static enum fore_status take_memory(struct fore_array *array, uint64_t room_bytes,
                                    struct fore_error *error)
{
    struct fore_gpu *gpu = array->gpu;
    uint64_t stride_bytes = array->budget.stride_bytes;
    size_t tag_bytes = fore_max(array->host.set_count, 1) * FORE_WAYS * sizeof *gpu->host_tags;
    uint64_t set_count =
        fore_array_sets_within(&array->budget, room_bytes - fore_min(room_bytes, tag_bytes));

    enum fore_status status =
        take_zeros(array, fore_table_bytes(set_count, stride_bytes),
                   fore_table_head_bytes(set_count), &array->front_memory, error);
    if (status != FORE_OK)
        return fore_error_wrap(error, status, "gpu_cache_size");

    array->front = fore_table_lay_out(array->front_memory, set_count, stride_bytes);
    status = take_zeros(array, tag_bytes, tag_bytes, (void **)&gpu->host_tags, error);

    if (status == FORE_OK)
        status = fore_cuda_allocate(array->cuda, sizeof *gpu->tally, (void **)&gpu->tally, error);
    return status == FORE_OK ? fore_cuda_wait(array->cuda, gpu->stream, error) : status;
}

static enum fore_status pin_memory(struct fore_array *array, struct fore_error *error)
{
    struct fore_gpu *gpu = array->gpu;

    if ((gpu->mailbox = fore_pages_map(sizeof *gpu->mailbox)) == NULL)
        return fore_fail_memory(error);

    enum fore_status status = fore_cuda_pin(array->cuda, gpu->mailbox, sizeof *gpu->mailbox, error);

    gpu->is_mailbox_pinned = status == FORE_OK;
    if (status != FORE_OK)
        return status;

    status =
        fore_cuda_pin(array->cuda, array->host_memory.memory, array->host_memory.size_bytes, error);
    gpu->is_host_pinned = status == FORE_OK;
    return status == FORE_OK ? FORE_OK : fore_error_wrap(error, status, "cache_size");
}

enum fore_status fore_gpu_init(struct fore_array *array, uint64_t room_bytes,
                               struct fore_error *error)
{
    struct fore_gpu *gpu = array->gpu = calloc(1, sizeof *gpu);

    if (gpu == NULL)
        return fore_fail_memory(error);

    pthread_mutex_init(&gpu->following, NULL);
    enum fore_status status = fore_cuda_stream_open(array->cuda, &gpu->stream, error);

    for (size_t i = 0; status == FORE_OK && i < KERNEL_COUNT; i++)
        status = fore_cuda_kernel(array->cuda, &fore_array_kernels, kernel_names[i],
                                  &gpu->kernels[i], error);

    if (status == FORE_OK)
        status = take_memory(array, room_bytes, error);
    return status == FORE_OK ? pin_memory(array, error) : status;
}

void fore_gpu_fini(struct fore_array *array)
{
    struct fore_gpu *gpu = array->gpu;

    if (gpu == NULL)
        return;

    if (gpu->is_host_pinned)
        fore_cuda_unpin(array->cuda, array->host_memory.memory);
    if (gpu->is_mailbox_pinned)
        fore_cuda_unpin(array->cuda, gpu->mailbox);

    fore_pages_unmap(gpu->mailbox, sizeof *gpu->mailbox);
    fore_cuda_free(array->cuda, gpu->indices);
    fore_cuda_free(array->cuda, gpu->tally);
    fore_cuda_free(array->cuda, gpu->host_tags);
    fore_cuda_free(array->cuda, array->front_memory);
    fore_cuda_stream_close(array->cuda, gpu->stream);

    pthread_mutex_destroy(&gpu->following);
    free(gpu);
}

static struct fore_launch describe(const struct fore_array *array, uint64_t seen)
{
    return (struct fore_launch){
        .gpu = array->front,
        .host = array->host,
        .host_tags = array->gpu->host_tags,
        .seen = seen,
        .row_count = array->info.shape[0],
        .row_bytes = array->info.row_bytes,
        .line_shift = array->budget.line_shift,
        .rows_a_warp = FORE_WARP_LANES,
    };
}

static enum fore_status start(struct fore_array *array, enum kernel kernel, void *stream,
                              struct fore_launch launch, struct fore_error *error)
{
    if (launch.rows != NULL) {
        uint64_t warps = WARPS_A_PROCESSOR * fore_cuda_traits(array->cuda).processors;
        uint64_t sizes = launch.row_bytes | (uintptr_t)launch.rows | FORE_CHUNK_BYTES;

        launch.unit_bytes = sizes & (~sizes + 1);
        launch.rows_a_warp =
            fore_clamp(fore_min(fore_divide_up(launch.count, warps), WARP_BYTES / launch.row_bytes),
                       1, FORE_WARP_LANES);
    }

    uint64_t blocks = fore_divide_up(fore_divide_up(launch.count, launch.rows_a_warp),
                                     FORE_BLOCK_THREADS / FORE_WARP_LANES);

    return fore_cuda_launch(array->cuda, stream, array->gpu->kernels[kernel], (unsigned)blocks,
                            FORE_BLOCK_THREADS, &launch, error);
}

/* Waits even after a failure, since what was queued uses our memory. */
static enum fore_status finish(struct fore_array *array, void *stream, enum fore_status status,
                               struct fore_error *error)
{
    struct fore_error later;
    enum fore_status waited =
        fore_cuda_wait(array->cuda, stream, status == FORE_OK ? error : &later);

    return status == FORE_OK ? waited : status;
}

static enum fore_status run(struct fore_array *array, enum kernel kernel, void *stream,
                            struct fore_launch launch, struct fore_error *error)
{
    return finish(array, stream, start(array, kernel, stream, launch, error), error);
}

/* Needs the lock. */
static enum fore_status forget(struct fore_array *array, uint64_t first, uint64_t count,
                               struct fore_error *error)
{
    long long *lines = array->gpu->mailbox->changed_lines;
    struct fore_launch launch = describe(array, count);

    for (uint64_t number = first; number < count && fore_changes_reach(&array->changes, first);
         number++)
        lines[number - first] = (long long)fore_changes_line(&array->changes, number);

    launch.indices = fore_changes_reach(&array->changes, first) ? lines : NULL;
    launch.count = launch.indices != NULL ? count - first : array->front.set_count;

    return run(array, FORGET, array->gpu->stream, launch, error);
}

enum fore_status fore_gpu_follow(struct fore_array *array, uint64_t *seen, struct fore_error *error)
{
    enum fore_status status = FORE_OK;

    *seen = fore_array_follow_on_host(array);

    if (array->gpu == NULL) {
        fore_changes_follow(&array->changes, &array->front, &array->front_followed);
        return FORE_OK;
    }

    pthread_mutex_lock(&array->gpu->following);

    if (array->front_followed < *seen && array->front.set_count > 0)
        status = forget(array, array->front_followed, *seen, error);
    if (status == FORE_OK)
        array->front_followed = fore_max(array->front_followed, *seen);

    pthread_mutex_unlock(&array->gpu->following);
    return status;
}

static enum fore_status share_clocks(struct fore_array *array, void *stream,
                                     struct fore_error *error)
{
    unsigned *clocks = array->gpu->clocks;
    bool have_moved = false;

    for (size_t seat = 0; seat < FORE_SEATS; seat++) {
        unsigned clock = fore_load_half(&array->host.clocks[seat]);

        have_moved |= clock != clocks[seat];
        clocks[seat] = clock;
    }

    if (!have_moved)
        return FORE_OK;
    return fore_cuda_copy(array->cuda, stream, array->front.clocks, clocks,
                          FORE_SEATS * sizeof *clocks, error);
}

static enum fore_status upload(struct fore_array *array, struct fore_gather_job *job,
                               struct fore_error *error)
{
    struct fore_gpu *gpu = array->gpu;

    if (job->count > gpu->index_capacity) {
        size_t capacity = fore_min(4 * job->count, UPLOADED_INDICES_MAX);

        fore_cuda_free(array->cuda, gpu->indices);
        gpu->index_capacity = 0;

        enum fore_status status = fore_cuda_allocate(array->cuda, capacity * sizeof *gpu->indices,
                                                     (void **)&gpu->indices, error);
        if (status != FORE_OK)
            return status;
        gpu->index_capacity = capacity;
    }

    const int64_t *on_host = job->indices;

    job->indices = (const int64_t *)gpu->indices;
    job->indices_on_gpu = true;
    return fore_cuda_copy(array->cuda, job->target.stream, gpu->indices, on_host,
                          job->count * sizeof *on_host, error);
}

static enum fore_status deliver(void *context, struct fore_miss *misses, size_t count,
                                struct fore_error *error)
{
    struct delivery *delivery = context;

    delivery->launch.misses = misses;
    delivery->launch.count = count;
    return run(delivery->array, DELIVER, delivery->stream, delivery->launch, error);
}

static enum fore_status copy_hits(struct delivery *delivery, struct fore_error *error)
{
    struct fore_array *array = delivery->array;
    struct fore_gpu *gpu = array->gpu;
    enum fore_status status = share_clocks(array, delivery->stream, error);

    if (status == FORE_OK)
        status = fore_cuda_fill(array->cuda, delivery->stream, gpu->tally, 0,
                                sizeof *gpu->tally / sizeof(uint32_t), error);
    if (status == FORE_OK)
        status = start(array, GATHER, delivery->stream, delivery->launch, error);
    if (status == FORE_OK)
        status = fore_cuda_copy(array->cuda, delivery->stream, &gpu->mailbox->tally, gpu->tally,
                                sizeof *gpu->tally, error);

    return finish(array, delivery->stream, status, error);
}

/* Leaves the rows unfinished, and says so, if there are more misses than the workspace lists. */
static enum fore_status gather_slice(struct fore_array *array, struct fore_gather_job job,
                                     bool *is_done, struct fore_error *error)
{
    struct fore_workspace *workspace = &array->for_callers;
    const struct fore_tally *tally = &array->gpu->mailbox->tally;
    uint64_t seen = 0;
    int64_t index = 0;

    enum fore_status status = fore_gpu_follow(array, &seen, error);
    if (status == FORE_OK && !job.indices_on_gpu)
        status = upload(array, &job, error);

    struct delivery delivery = {array, describe(array, seen), job.target.stream};

    delivery.launch.count = job.count;
    delivery.launch.indices = (const long long *)job.indices;
    delivery.launch.rows = job.target.rows;
    delivery.launch.salt = ++array->gpu->launches << 32;
    delivery.launch.misses = workspace->misses;
    delivery.launch.miss_capacity = workspace->size.miss_count;
    delivery.launch.landings = workspace->landings;
    delivery.launch.tally = array->gpu->tally;

    if (status == FORE_OK)
        status = copy_hits(&delivery, error);
    if (status == FORE_OK && tally->bad_number != 0 &&
        (status = fore_gpu_fetch_index(array, job, ~tally->bad_number, &index, error)) == FORE_OK)
        status = fore_array_refuse_index(array, index, error);

    *is_done = tally->misses <= workspace->size.miss_count;
    if (status != FORE_OK || !*is_done)
        return status;

    struct fore_misses_spec spec = {workspace, tally->misses, seen, deliver, &delivery};

    fore_array_count(array, FORE_ARRAY_GPU_HITS, job.count - tally->host_hits - tally->misses);
    fore_array_count(array, FORE_ARRAY_HOST_HITS, tally->host_hits);
    fore_array_count(array, FORE_ARRAY_MISSES, tally->misses);
    return fore_misses_resolve(array, &spec, error);
}

/* Tries for one launch, and falls back on slices that could miss in full. */
enum fore_status fore_gpu_gather(struct fore_array *array, struct fore_gather_job job,
                                 struct fore_error *error)
{
    uint64_t most = job.indices_on_gpu ? LAUNCH_ROWS_MAX : UPLOADED_INDICES_MAX;
    enum fore_status status = FORE_OK;

    while (status == FORE_OK && job.count > 0) {
        struct fore_gather_job slice = job;
        bool is_done = false;

        slice.count = fore_min(job.count, most);
        status = gather_slice(array, slice, &is_done, error);

        if (!is_done) {
            most = fore_min(most, array->for_callers.size.miss_count);
            continue;
        }

        job.indices += slice.count;
        job.count -= slice.count;
        job.target.rows = (uint8_t *)job.target.rows + slice.count * array->info.row_bytes;
    }
    return status;
}

enum fore_status fore_gpu_read(struct fore_array *array, struct fore_segment segment, void *stream,
                               struct fore_error *error)
{
    struct fore_workspace *workspace = &array->for_callers;
    uint64_t room_bytes = workspace->size.line_count * array->budget.stride_bytes;
    enum fore_status status = FORE_OK;

    for (uint64_t done = 0; status == FORE_OK && done < segment.length; done += room_bytes) {
        struct fore_segment part = {segment.offset + done,
                                    fore_min(room_bytes, segment.length - done),
                                    workspace->landings};

        status = fore_storage_read(array, workspace, &part, 1, error);
        if (status == FORE_OK)
            status = fore_cuda_copy(array->cuda, stream, (uint8_t *)segment.data + done, part.data,
                                    part.length, error);

        status = finish(array, stream, status, error);
    }
    return status;
}

enum fore_status fore_gpu_fetch_index(struct fore_array *array, struct fore_gather_job job,
                                      size_t position, int64_t *index, struct fore_error *error)
{
    enum fore_status status = fore_cuda_copy(array->cuda, job.target.stream, index,
                                             job.indices + position, sizeof *index, error);

    return finish(array, job.target.stream, status, error);
}

enum fore_status fore_gpu_copy(struct fore_array *array, void *target, const void *source,
                               size_t size_bytes, struct fore_error *error)
{
    void *stream = array->gpu->stream;
    enum fore_status status =
        fore_cuda_copy(array->cuda, stream, target, source, size_bytes, error);

    return finish(array, stream, status, error);
}

enum fore_status fore_gpu_hold(struct fore_array *array, size_t first, size_t end,
                               struct fore_error *error)
{
    struct fore_launch launch = describe(array, 0);

    if (first == end || array->front.set_count == 0)
        return FORE_OK;

    launch.misses = array->for_windows.misses + first;
    launch.count = end - first;
    return run(array, HOLD, array->gpu->stream, launch, error);
}
