/* Reads files that are not on a local disk, as gathers of the shared scheduler. An array that the
 * cache folder can hold comes in whole blocks, and so ends up on the local disk. Of a larger one,
 * most of each block would be thrown away unread, so only the rows are asked for. */

#include "array/order.h"
#include "array/storage.h"
#include "base/clock.h"
#include "base/parallel.h"
#include "cache/gather.h"

#define RUN_BYTES_MAX (4 * FORE_BLOCK_BYTES)
#define GAP_BYTES_MAX (256 * FORE_KIB)
#define RUNS_A_THREAD_MAX 64

struct errand {
    struct fore_array *array;
    const struct fore_segment *pieces;
    const struct fore_storage_share *shares;
    size_t share_count;
    uint64_t gap_bytes;
    size_t runs_a_thread;

    struct {
        pthread_mutex_t lock;
        size_t share;
        size_t done; /* of that share's pieces */
    } next;
};

struct run {
    const struct fore_array_file *file;
    struct fore_gather *gather;
};

enum fore_status fore_remote_prepare(struct fore_array *array, struct fore_error *error)
{
    uint64_t remote_bytes = 0;

    for (size_t i = 0; i < array->files.count; i++) {
        struct fore_array_file *file = &array->files.items[i];
        struct fore_object_spec spec = {file->url,
                                        file->info.size_bytes,
                                        file->info.version[0] != 0 ? file->info.version : NULL,
                                        {0, file->info.size_bytes}};
        enum fore_status status =
            file->is_local ? FORE_OK
                           : fore_cache_add_object(array->cache, &spec, &file->object, error);

        if (status != FORE_OK)
            return fore_array_file_blame(file, status, error);

        remote_bytes += file->is_local ? 0 : file->length;
        array->lacks_versions |= !file->is_local && spec.version == NULL;
    }

    array->reads_blocks = !array->lacks_versions &&
                          remote_bytes <= fore_cache_fill(array->cache).folder_capacity_bytes;
    return FORE_OK;
}

uint64_t fore_remote_piece_bytes(uint64_t offset)
{
    return FORE_BLOCK_BYTES - offset % FORE_BLOCK_BYTES;
}

/* False once all pieces are taken. */
static bool take_run(struct errand *errand, struct run *run, struct fore_gather_spec *spec)
{
    bool reads_blocks = errand->array->reads_blocks;

    pthread_mutex_lock(&errand->next.lock);
    bool is_taken = errand->next.share < errand->share_count;

    if (is_taken) {
        const struct fore_storage_share *share = &errand->shares[errand->next.share];
        const struct fore_segment *first = errand->pieces + share->first + errand->next.done;
        uint64_t reach = reads_blocks ? fore_remote_piece_bytes(first->offset) : RUN_BYTES_MAX;
        size_t count = fore_segments_merge(first, share->count - errand->next.done,
                                           errand->gap_bytes, first->offset + reach);

        run->file = share->file;
        *spec = (struct fore_gather_spec){share->file->object, first, count, .shared = reads_blocks,
                                          .sparse = true};

        errand->next.done = (errand->next.done + count) % share->count;
        errand->next.share += errand->next.done == 0;
    }

    pthread_mutex_unlock(&errand->next.lock);
    return is_taken;
}

static enum fore_status declare_run(struct errand *errand, struct run *run,
                                    struct fore_error *error)
{
    struct fore_gather_spec spec;

    run->gather = NULL;
    if (!take_run(errand, run, &spec))
        return FORE_OK;

    const struct fore_segment *last = &spec.segments[spec.segment_count - 1];

    fore_array_count(errand->array, FORE_ARRAY_READS, 1);
    fore_array_count(errand->array, FORE_ARRAY_READ_BYTES,
                     last->offset + last->length - spec.segments[0].offset);

    enum fore_status status = fore_gather_declare(&spec, &run->gather, error);

    fore_cache_submit(errand->array->cache);
    return status;
}

/* Keeps several runs under way, and replaces each as it ends. */
static enum fore_status run_errand(void *context, size_t number, struct fore_error *error)
{
    struct errand *errand = context;
    struct run runs[RUNS_A_THREAD_MAX] = {0};
    size_t count = errand->runs_a_thread;
    enum fore_status status = FORE_OK;

    (void)number;

    for (size_t i = 0; status == FORE_OK && i < count; i++)
        status = declare_run(errand, &runs[i], error);

    for (size_t i = 0; status == FORE_OK && runs[i].gather != NULL; i = (i + 1) % count) {
        status = fore_gather_await(runs[i].gather, FORE_CACHE_VERIFIES, error);
        status = fore_array_file_blame(runs[i].file, status, error);

        fore_gather_release(runs[i].gather);
        runs[i].gather = NULL;

        if (status == FORE_OK)
            status = fore_check_interrupt(error);
        if (status == FORE_OK)
            status = declare_run(errand, &runs[i], error);
    }

    for (size_t i = 0; i < count; i++)
        fore_gather_release(runs[i].gather);
    return status;
}

enum fore_status fore_remote_read(struct fore_array *array, struct fore_workspace *workspace,
                                  const struct fore_storage_share *shares, size_t share_count,
                                  struct fore_error *error)
{
    const struct fore_storage_share *last = &shares[share_count - 1];
    uint64_t room_bytes = array->budget.remote_bytes / 2;

    /* What is under way takes memory: a block, or a buffer for the widest gap. */
    uint64_t flying =
        array->reads_blocks ? room_bytes / FORE_BLOCK_BYTES : 2 * array->settings.connections;
    size_t threads =
        fore_clamp(fore_min(flying, last->first + last->count), 1, FORE_PARALLEL_THREADS_MAX);

    struct errand errand = {
        .array = array,
        .pieces = workspace->pieces,
        .shares = shares,
        .share_count = share_count,
        .gap_bytes =
            array->reads_blocks ? FORE_BLOCK_BYTES : fore_min(room_bytes / flying, GAP_BYTES_MAX),
        .runs_a_thread = fore_clamp(flying / FORE_PARALLEL_THREADS_MAX, 1, RUNS_A_THREAD_MAX),
        .next = {.lock = PTHREAD_MUTEX_INITIALIZER},
    };

    return fore_parallel_for(threads, threads, run_errand, &errand, error);
}
