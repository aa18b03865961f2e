/* A workspace is one mapping, with the part that kernels reach at its start. */

#include "array/workspace.h"

#include "array/state.h"
#include "base/clock.h"
#include "base/pages.h"

#define PAGE_BYTES 4096

/* For the long segments of a scan, however few lines fit. */
#define PIECES_MIN 256

/* Cores for each thread that drives a queue of the disk's. */
#define CORES_A_QUEUE 4

void fore_workspace_init(struct fore_workspace *workspace, struct fore_workspace_size size,
                         bool is_for_gpu)
{
    *workspace = (struct fore_workspace){
        .size = size,
        .is_for_gpu = is_for_gpu,
        .lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP,
        .piece_capacity = fore_max(size.line_count, PIECES_MIN),
    };
}

void fore_workspace_fini(struct fore_array *array, struct fore_workspace *workspace)
{
    if (workspace->pinned_bytes > 0)
        fore_cuda_unpin(array->cuda, workspace->memory);

    fore_scatter_close(workspace->scatter);
    fore_pages_unmap(workspace->memory, workspace->memory_bytes);

    workspace->pinned_bytes = 0;
    workspace->scatter = NULL;
    workspace->memory = NULL;
}

static enum fore_status furnish(struct fore_array *array, struct fore_workspace *workspace,
                                struct fore_error *error)
{
    const struct fore_workspace_size *size = &workspace->size;
    size_t landing_bytes = size->line_count * array->budget.stride_bytes;
    size_t miss_bytes = size->miss_count * sizeof(struct fore_miss);
    size_t reached_bytes = fore_round_up(landing_bytes + miss_bytes, PAGE_BYTES);

    workspace->memory_bytes =
        reached_bytes + miss_bytes +
        size->line_count * (sizeof *workspace->wanted + sizeof *workspace->offers) +
        workspace->piece_capacity * (sizeof *workspace->pieces + sizeof *workspace->reads);

    uint8_t *memory = workspace->memory = fore_pages_map(workspace->memory_bytes);

    if (memory == NULL)
        return fore_fail_memory(error);

    workspace->landings = memory;
    workspace->misses = (struct fore_miss *)(memory + landing_bytes);
    workspace->spare = (struct fore_miss *)(memory + reached_bytes);
    workspace->offers = workspace->spare + size->miss_count;
    workspace->wanted = (struct fore_segment *)(workspace->offers + size->line_count);
    workspace->pieces = workspace->wanted + size->line_count;
    workspace->reads = (struct fore_scatter_read *)(workspace->pieces + workspace->piece_capacity);

    struct fore_scatter_options options = {
        .buffer_bytes = size->disk_buffer_bytes,
        .threads = array->threads / CORES_A_QUEUE,
        .may_use_io_uring = array->settings.io_uring != 0,
    };
    enum fore_status status = fore_scatter_open(&options, &workspace->scatter, error);

    if (status == FORE_OK && workspace->is_for_gpu) {
        status = fore_cuda_pin(array->cuda, memory, reached_bytes, error);
        workspace->pinned_bytes = status == FORE_OK ? reached_bytes : 0;
    }
    return status;
}

static enum fore_status take_lock(pthread_mutex_t *lock, struct fore_error *error)
{
    int result = pthread_mutex_trylock(lock);

    while (result != 0) {
        struct timespec deadline = fore_timespec(fore_wall_ns() + FORE_INTERRUPT_PERIOD_NS);
        enum fore_status status = fore_check_interrupt(error);

        if (status != FORE_OK)
            return status;
        if ((result = pthread_mutex_timedlock(lock, &deadline)) == EDEADLK)
            return fore_fail(error, FORE_INVALID,
                             "a signal handler cannot use the array that it has interrupted");
    }
    return FORE_OK;
}

enum fore_status fore_workspace_enter(struct fore_array *array, struct fore_workspace *workspace,
                                      struct fore_error *error)
{
    enum fore_status status = take_lock(&workspace->lock, error);

    if (status != FORE_OK || workspace->memory != NULL)
        return status;

    if ((status = furnish(array, workspace, error)) != FORE_OK) {
        fore_workspace_fini(array, workspace);
        fore_workspace_leave(workspace);
    }
    return status;
}

void fore_workspace_leave(struct fore_workspace *workspace)
{
    pthread_mutex_unlock(&workspace->lock);
}
