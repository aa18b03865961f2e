/* The memory with which one thread brings rows from storage. It is taken at first use. */

#ifndef FORE_ARRAY_WORKSPACE_H
#define FORE_ARRAY_WORKSPACE_H

#include <pthread.h>

#include "array/budget.h"
#include "array/launch.h"
#include "cache/scatter.h"

struct fore_array;

struct fore_workspace {
    struct fore_workspace_size size;
    bool is_for_gpu; /* kernels can reach `misses` and `landings` */
    pthread_mutex_t lock;

    void *memory;
    size_t memory_bytes;
    size_t pinned_bytes;

    /* Each has room for the size's misses. */
    struct fore_miss *misses;
    struct fore_miss *spare;

    /* Each has room for the size's lines. */
    uint8_t *landings;
    struct fore_segment *wanted;
    struct fore_miss *offers;

    /* Each has room for `piece_capacity`. */
    size_t piece_capacity;
    struct fore_segment *pieces;
    struct fore_scatter_read *reads;

    struct fore_scatter *scatter;
};

void fore_workspace_init(struct fore_workspace *workspace, struct fore_workspace_size size,
                         bool is_for_gpu);
void fore_workspace_fini(struct fore_array *array, struct fore_workspace *workspace);

/* Waits until no other thread is using it. Each success needs a leave. */
FORE_MUST_USE enum fore_status fore_workspace_enter(struct fore_array *array,
                                                    struct fore_workspace *workspace,
                                                    struct fore_error *error);
void fore_workspace_leave(struct fore_workspace *workspace);

static inline bool fore_workspace_has(const struct fore_workspace *workspace, const void *address)
{
    return (uintptr_t)address - (uintptr_t)workspace->memory < workspace->memory_bytes;
}

#endif
