/* What the array's own files share. */

#ifndef FORE_ARRAY_STATE_H
#define FORE_ARRAY_STATE_H

#include "array/budget.h"
#include "array/changes.h"
#include "array/workspace.h"
#include "base/observer.h"
#include "device/cuda.h"
#include "store/url.h"

/* A counter whose name ends in _seconds counts nanoseconds. docs/arrays.md explains each. */
#define FORE_ARRAY_COUNTERS(COUNTER)          \
    COUNTER(ROWS, rows)                       \
    COUNTER(GPU_HITS, gpu_hits)               \
    COUNTER(HOST_HITS, host_hits)             \
    COUNTER(MISSES, misses)                   \
    COUNTER(FETCHED_ROWS, fetched_rows)       \
    COUNTER(READS, reads)                     \
    COUNTER(READ_BYTES, read_bytes)           \
    COUNTER(WRITTEN_BYTES, written_bytes)     \
    COUNTER(KERNEL_REQUESTS, kernel_requests) \
    COUNTER(WAIT_NS, wait_seconds)

enum fore_array_counter {
#define FORE_ARRAY_COUNTER_NUMBER(constant, name) FORE_ARRAY_##constant,
    FORE_ARRAY_COUNTERS(FORE_ARRAY_COUNTER_NUMBER) FORE_ARRAY_COUNTER_COUNT
};

/* What comes before the host's table, in the memory that processes share. */
struct fore_host_head {
    fore_word followed;
    _Atomic uint64_t seats; /* a bit for each that a window has, or had when it was killed */
};

struct fore_array {
    struct fore_settings settings;
    struct fore_array_info info;
    struct fore_url_text shown;
    struct fore_array_files files;
    struct fore_array_budget budget;
    unsigned threads;
    uint64_t merge_gap_bytes;
    bool is_writable;
    atomic_int flush_failure; /* an errno, which the kernel reports only once */

    struct fore_counters store_counters;
    _Atomic uint64_t counters[FORE_ARRAY_COUNTER_COUNT];

    /* For files that are not local. */
    struct fore_cache *cache;
    bool reads_blocks;
    bool lacks_versions; /* so nothing would tell cached bytes from newer ones */

    struct fore_digest identity;
    struct fore_commons_hall hall;
    struct fore_changes changes;

    struct fore_commons host_memory;
    struct fore_host_head *host_head;
    struct fore_table host;
    _Atomic uint64_t own_seats;

    /* In GPU memory. For an array on the CPU it is in the host's, and mostly has no sets. */
    struct fore_table front;
    void *front_memory;
    fore_word front_followed;

    struct fore_cuda *cuda; /* NULL on the CPU, and so is `gpu` */
    struct fore_gpu *gpu;

    struct fore_workspace for_callers;
    struct fore_workspace for_windows;

    pthread_mutex_t service_lock;
    struct fore_service *_Atomic service;
};

static inline void fore_array_count(struct fore_array *array, enum fore_array_counter counter,
                                    uint64_t amount)
{
    atomic_fetch_add_explicit(&array->counters[counter], amount, memory_order_relaxed);
}

/* Where a row begins in its line. */
static inline uint64_t fore_array_offset_in_line(const struct fore_array *array, uint64_t row)
{
    return (row & ((UINT64_C(1) << array->budget.line_shift) - 1)) * array->info.row_bytes;
}

/* Has the processor start on what finding or placing a line in a table of the host's will read. */
static inline void fore_table_prefetch(const struct fore_table *table, uint64_t line)
{
    uint64_t set = fore_table_set(table, line);

    __builtin_prefetch(&table->tags[set]);
    __builtin_prefetch(&table->tags[set + FORE_WAYS / 2]);
    __builtin_prefetch(&table->heats[set]);
    __builtin_prefetch(&table->holds[set]);
    __builtin_prefetch(&table->stamps[set / FORE_WAYS]);
}

/* Brings the host's table up to date with the array's changes, and returns their count. */
static inline uint64_t fore_array_follow_on_host(struct fore_array *array)
{
    return fore_changes_follow(&array->changes, &array->host, &array->host_head->followed);
}

enum fore_status fore_array_refuse_index(const struct fore_array *array, int64_t index,
                                         struct fore_error *error);

/* FORE_OUT_OF_RANGE unless all of those rows exist. */
FORE_MUST_USE enum fore_status fore_array_check_range(const struct fore_array *array,
                                                      uint64_t first_row, uint64_t row_count,
                                                      struct fore_error *error);

#endif
