/* The ways to read an array, and gathers on the CPU. Threads copy the hits, a group at a time so
 * that the processor's cache misses overlap, and list the rest for storage. */

#include "array/gather.h"

#include <stdlib.h>

#include "array/gpu.h"
#include "array/misses.h"
#include "array/order.h"
#include "array/storage.h"
#include "base/clock.h"
#include "base/parallel.h"

#define GROUP_ROWS 32
#define CACHE_LINE_BYTES 64

/* Past this, the processor has noticed the pattern by itself. */
#define WARMED_BYTES_MAX 512

/* Less work than this is not worth another thread. Finding a row counts as so many bytes. */
#define TURN_BYTES FORE_MIB
#define LOOKUP_BYTES 256

struct slice {
    struct fore_array *array;
    const int64_t *indices;
    size_t count;
    uint8_t *rows;
    size_t turn_rows;
    atomic_size_t miss_count;
};

struct group {
    size_t first;
    size_t count;
    uint64_t rows[GROUP_ROWS];
    struct fore_place places[GROUP_ROWS];
};

static enum fore_status take_rows(const struct slice *slice, struct group *group,
                                  struct fore_error *error)
{
    for (size_t i = 0; i < group->count; i++) {
        int64_t index = slice->indices[group->first + i];

        group->places[i].tag = 0;
        if (!fore_row_of_index(index, slice->array->info.shape[0], &group->rows[i]))
            return fore_array_refuse_index(slice->array, index, error);
    }
    return FORE_OK;
}

static void find_rows(const struct fore_array *array, struct group *group)
{
    const struct fore_table *table = &array->host;
    uint64_t warmed_bytes = fore_min(array->info.row_bytes, WARMED_BYTES_MAX);
    uint64_t sets[GROUP_ROWS];

    for (size_t i = 0; i < group->count; i++) {
        sets[i] = fore_table_set(table, group->rows[i] >> array->budget.line_shift);

        __builtin_prefetch(&table->tags[sets[i]]);
        __builtin_prefetch(&table->tags[sets[i] + FORE_WAYS / 2]);
        __builtin_prefetch(&table->heats[sets[i]]);
    }

    for (size_t i = 0; i < group->count; i++) {
        struct fore_place place =
            fore_table_find_in(table, sets[i], group->rows[i] >> array->budget.line_shift);
        const uint8_t *row =
            fore_table_line(table, place) + fore_array_offset_in_line(array, group->rows[i]);

        for (uint64_t at = 0; place.tag != 0 && at < warmed_bytes; at += CACHE_LINE_BYTES)
            __builtin_prefetch(row + at);

        group->places[i] = place;
    }
}

static void copy_rows(struct slice *slice, const struct group *group)
{
    struct fore_array *array = slice->array;
    uint64_t row_bytes = array->info.row_bytes;
    struct fore_miss misses[GROUP_ROWS];
    size_t miss_count = 0;

    for (size_t i = 0; i < group->count; i++) {
        struct fore_place place = group->places[i];
        size_t position = group->first + i;

        if (place.tag != 0 &&
            fore_table_read(&array->host, place, fore_array_offset_in_line(array, group->rows[i]),
                            slice->rows + position * row_bytes, row_bytes))
            fore_table_warm(&array->host, place);
        else
            misses[miss_count++] = (struct fore_miss){group->rows[i], (unsigned)position, 0};
    }

    if (miss_count > 0)
        memcpy(array->for_callers.misses + atomic_fetch_add(&slice->miss_count, miss_count), misses,
               miss_count * sizeof *misses);
}

static enum fore_status copy_hits(void *context, size_t number, struct fore_error *error)
{
    struct slice *slice = context;
    size_t end = fore_min((number + 1) * slice->turn_rows, slice->count);
    struct group group = {0};

    for (group.first = number * slice->turn_rows; group.first < end; group.first += GROUP_ROWS) {
        group.count = fore_min(GROUP_ROWS, end - group.first);

        enum fore_status status = take_rows(slice, &group, error);

        if (status != FORE_OK)
            return status;
        if (slice->array->host.set_count > 0)
            find_rows(slice->array, &group);

        copy_rows(slice, &group);
    }
    return FORE_OK;
}

static enum fore_status copy_landed(void *context, struct fore_miss *misses, size_t count,
                                    struct fore_error *error)
{
    const struct slice *slice = context;
    const struct fore_array *array = slice->array;
    uint64_t row_bytes = array->info.row_bytes;

    (void)error;

    for (const struct fore_miss *miss = misses; miss < misses + count; miss++)
        memcpy(slice->rows + miss->position * row_bytes,
               fore_miss_line(array, &array->for_callers, miss) +
                   fore_array_offset_in_line(array, miss->row),
               row_bytes);
    return FORE_OK;
}

static enum fore_status gather_slice(struct slice *slice, struct fore_error *error)
{
    struct fore_array *array = slice->array;
    uint64_t seen = fore_array_follow_on_host(array);
    size_t turns = fore_divide_up(slice->count, slice->turn_rows);

    enum fore_status status = fore_parallel_for(turns, array->threads, copy_hits, slice, error);
    struct fore_misses_spec spec = {&array->for_callers, slice->miss_count, seen, copy_landed,
                                    slice};

    if (status != FORE_OK)
        return status;

    fore_array_count(array, FORE_ARRAY_HOST_HITS, slice->count - spec.count);
    fore_array_count(array, FORE_ARRAY_MISSES, spec.count);
    return fore_misses_resolve(array, &spec, error);
}

static enum fore_status gather_on_cpu(struct fore_array *array, struct fore_gather_job job,
                                      struct fore_error *error)
{
    uint64_t row_bytes = array->info.row_bytes;
    size_t capacity = array->for_callers.size.miss_count;
    enum fore_status status = FORE_OK;

    for (size_t first = 0; status == FORE_OK && first < job.count; first += capacity) {
        struct slice slice = {
            .array = array,
            .indices = job.indices + first,
            .count = fore_min(capacity, job.count - first),
            .rows = (uint8_t *)job.target.rows + first * row_bytes,
            .turn_rows = fore_divide_up(TURN_BYTES, row_bytes + LOOKUP_BYTES),
        };

        status = gather_slice(&slice, error);
    }
    return status;
}

/* Needs the callers' workspace. */
static enum fore_status read_directly(struct fore_array *array, uint64_t first_row,
                                      uint64_t row_count, struct fore_array_target target,
                                      struct fore_error *error)
{
    uint64_t row_bytes = array->info.row_bytes;
    struct fore_segment segment = {first_row * row_bytes, row_count * row_bytes, target.rows};

    fore_array_count(array, FORE_ARRAY_MISSES, row_count);
    fore_array_count(array, FORE_ARRAY_FETCHED_ROWS, row_count);

    if (array->gpu != NULL)
        return fore_gpu_read(array, segment, target.stream, error);
    return fore_storage_read(array, &array->for_callers, &segment, 1, error);
}

static enum fore_status gather_directly(struct fore_array *array, struct fore_gather_job job,
                                        struct fore_error *error)
{
    enum fore_status status = FORE_OK;

    for (size_t i = 0; status == FORE_OK && i < job.count; i++) {
        struct fore_array_target target = {(uint8_t *)job.target.rows + i * array->info.row_bytes,
                                           job.target.stream};
        int64_t index = job.indices_on_gpu ? 0 : job.indices[i];
        uint64_t row;

        if (job.indices_on_gpu)
            status = fore_gpu_fetch_index(array, job, i, &index, error);

        if (status == FORE_OK)
            status = fore_row_of_index(index, array->info.shape[0], &row)
                         ? read_directly(array, row, 1, target, error)
                         : fore_array_refuse_index(array, index, error);
    }
    return status;
}

enum fore_status fore_array_run_gather(struct fore_array *array, struct fore_gather_job job,
                                       struct fore_error *error)
{
    if (job.indices_on_gpu && array->gpu == NULL)
        return fore_fail(error, FORE_INVALID, "an array on the CPU takes indices on the host");

    enum fore_status status = fore_changes_patrol(&array->changes, error);

    if (status == FORE_OK)
        status = fore_workspace_enter(array, &array->for_callers, error);
    if (status != FORE_OK)
        return status;

    if (!array->budget.has_lines)
        status = gather_directly(array, job, error);
    else if (array->gpu != NULL)
        status = fore_gpu_gather(array, job, error);
    else
        status = gather_on_cpu(array, job, error);

    fore_workspace_leave(&array->for_callers);
    fore_array_count(array, FORE_ARRAY_ROWS, status == FORE_OK ? job.count : 0);
    return status;
}

enum fore_status fore_array_gather(struct fore_array *array, const int64_t *indices, size_t count,
                                   bool indices_on_gpu, struct fore_array_target target,
                                   struct fore_error *error)
{
    uint64_t start_ns = fore_now_ns();
    struct fore_gather_job job = {indices, count, indices_on_gpu, target};
    enum fore_status status = fore_array_run_gather(array, job, error);

    fore_array_count(array, FORE_ARRAY_WAIT_NS, fore_now_ns() - start_ns);
    return status;
}

enum fore_status fore_array_read(struct fore_array *array, uint64_t first_row, uint64_t row_count,
                                 struct fore_array_target target, struct fore_error *error)
{
    uint64_t start_ns = fore_now_ns();
    enum fore_status status = fore_array_check_range(array, first_row, row_count, error);

    if (status == FORE_OK)
        status = fore_workspace_enter(array, &array->for_callers, error);
    if (status != FORE_OK)
        return status;

    status = read_directly(array, first_row, row_count, target, error);
    fore_workspace_leave(&array->for_callers);

    fore_array_count(array, FORE_ARRAY_ROWS, status == FORE_OK ? row_count : 0);
    fore_array_count(array, FORE_ARRAY_WAIT_NS, fore_now_ns() - start_ns);
    return status;
}
