/* Divides an array's memory among its cache and its buffers. Pure. */

#ifndef FORE_ARRAY_BUDGET_H
#define FORE_ARRAY_BUDGET_H

#include <forefeed/array/table.h>

#include "base/numbers.h"

#define FORE_ARRAY_SERVERS 2

/* What one thread needs in order to bring lines from storage. */
struct fore_workspace_size {
    uint64_t line_count; /* for two passes */
    uint64_t miss_count;
    uint64_t disk_buffer_bytes;
};

struct fore_array_needs {
    uint64_t row_count;
    uint64_t row_bytes;
    uint64_t cache_bytes;
    bool is_on_gpu;
    bool is_remote;
};

struct fore_array_budget {
    /* Small rows are cached in lines of 2 to this power, since a tag each would outweigh them. */
    unsigned line_shift;
    uint64_t line_bytes;
    uint64_t line_count;
    uint64_t stride_bytes;

    /* False for rows that are empty or larger than a workspace. They go straight to the caller. */
    bool has_lines;

    struct fore_workspace_size workspace; /* one for callers, and one for windows */
    struct fore_workspace_size server;
    uint64_t ring_slots; /* 0 if lines are too large for a view */
    uint64_t remote_bytes;
    uint64_t set_count;
};

struct fore_array_budget fore_array_budget_divide(const struct fore_array_needs *needs);

/* As many sets as fit, but no more than the whole array fills. */
uint64_t fore_array_sets_within(const struct fore_array_budget *budget, uint64_t room_bytes);

/* A table takes one stretch of memory, with its lines last. All zeros is an empty one. */
uint64_t fore_table_head_bytes(uint64_t set_count);
uint64_t fore_table_bytes(uint64_t set_count, uint64_t stride_bytes);
struct fore_table fore_table_lay_out(void *memory, uint64_t set_count, uint64_t stride_bytes);

#endif
