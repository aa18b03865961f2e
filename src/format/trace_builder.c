/* Gathers accesses into a trace. Objects are found through an open table that is never half full.
 */

#include "format/trace_builder.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/observer.h"
#include "base/units.h"

#define LEAST_SLOT_COUNT 1024

void fore_trace_builder_fini(struct fore_trace_builder *builder)
{
    free(builder->slots);
    builder->slots = NULL;
}

static uint32_t *slot_of(const struct fore_trace_builder *builder,
                         const struct fore_trace_object *wanted)
{
    const struct fore_trace_object *objects =
        FORE_ITEMS(builder->trace->objects, struct fore_trace_object);

    /* The keys of a log are taken as they stand, and need not be well mixed. */
    for (size_t place = fore_hash(wanted, sizeof *wanted);; place++) {
        uint32_t *slot = &builder->slots[place & (builder->slot_count - 1)];

        if (*slot == 0 || memcmp(&objects[*slot - 1], wanted, sizeof *wanted) == 0)
            return slot;
    }
}

static bool grow_table(struct fore_trace_builder *builder, size_t object_count)
{
    free(builder->slots);
    builder->slot_count = fore_max(2 * builder->slot_count, LEAST_SLOT_COUNT);
    builder->slots = calloc(builder->slot_count, sizeof *builder->slots);

    for (uint32_t i = 0; builder->slots != NULL && i < object_count; i++)
        *slot_of(builder, &FORE_ITEMS(builder->trace->objects, struct fore_trace_object)[i]) =
            i + 1;
    return builder->slots != NULL;
}

static enum fore_status number_object(struct fore_trace_builder *builder,
                                      const struct fore_trace_object *object, uint32_t *number,
                                      struct fore_error *error)
{
    const struct fore_trace_options *options = builder->options;
    struct fore_trace *trace = builder->trace;
    size_t count = FORE_ITEM_COUNT(trace->objects, struct fore_trace_object);

    if (2 * count >= builder->slot_count && !grow_table(builder, count))
        return fore_fail_memory(error);

    uint32_t *slot = slot_of(builder, object);

    if (*slot == 0) {
        trace->blocks += fore_divide_up(object->size_bytes, options->block_bytes);
        trace->distinct_bytes += object->size_bytes;

        if (trace->blocks > options->blocks_max)
            return fore_fail(error, FORE_UNSUPPORTED,
                             "with this object of %s, the trace passes the limit of %" PRIu32
                             " different blocks; keep a sample of the keys",
                             fore_size_format(object->size_bytes).text, options->blocks_max);

        fore_buffer_append(&trace->objects, object, sizeof *object);
        *slot = (uint32_t)count + 1;
    }

    *number = *slot - 1;
    return trace->objects.failed ? fore_fail_memory(error) : FORE_OK;
}

/* The first is no plan. Neighbours mostly share the last. */
static uint32_t number_plan(struct fore_buffer *plans, const struct fore_logged_plan *plan)
{
    if (plans->length == 0)
        fore_buffer_append_zeros(plans, sizeof *plan);
    if (plan->id == 0 || plans->failed)
        return 0;

    size_t count = FORE_ITEM_COUNT(*plans, struct fore_logged_plan);
    const struct fore_logged_plan *last = &FORE_ITEMS(*plans, struct fore_logged_plan)[count - 1];

    if (last->id == plan->id && last->tick == plan->tick &&
        last->ticks_per_second == plan->ticks_per_second)
        return (uint32_t)count - 1;

    fore_buffer_append(plans, plan, sizeof *plan);
    return (uint32_t)count;
}

enum fore_status fore_trace_builder_add(struct fore_trace_builder *builder,
                                        const struct fore_logged_access *access,
                                        struct fore_error *error)
{
    const struct fore_trace_options *options = builder->options;
    struct fore_trace *trace = builder->trace;
    struct fore_trace_object object = {access->key, access->size_bytes};
    uint32_t number = 0;

    if (FORE_ITEM_COUNT(trace->rows, struct fore_trace_row) == options->rows_max)
        return fore_fail(error, FORE_UNSUPPORTED,
                         "the trace passes the limit of %" PRIu32 " rows; keep a part of it",
                         options->rows_max);

    enum fore_status status =
        access->event != FORE_EVENT_END ? number_object(builder, &object, &number, error) : FORE_OK;

    if (status != FORE_OK)
        return status;

    uint64_t blocks = fore_max(fore_divide_up(access->read_bytes, options->block_bytes), 1);
    struct fore_trace_row row = {
        .time_ns = access->time_ns,
        .next_tick = access->next_tick,
        .read_bytes = access->read_bytes & (UINT64_MAX >> 2),
        .event = access->event & 3,
        .object = number,
        .plan = number_plan(&trace->plans, &access->plan),
    };

    trace->block_events += blocks;
    trace->reads += access->event == FORE_EVENT_READ ? blocks : 0;
    trace->read_bytes += access->event == FORE_EVENT_READ ? access->read_bytes : 0;
    trace->declared_rows += access->next_tick != FORE_LOGGED_NEVER;
    trace->lost_accesses += access->lost;

    if (trace->block_events > options->block_events_max)
        return fore_fail(error, FORE_UNSUPPORTED,
                         "the trace passes the limit of %" PRIu64
                         " accesses to blocks; keep a part of it",
                         options->block_events_max);

    fore_buffer_append(&trace->rows, &row, sizeof row);
    return trace->rows.failed || trace->plans.failed ? fore_fail_memory(error) : FORE_OK;
}

static void reverse_if_backwards(struct fore_trace_row *rows, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        if (rows[i].time_ns > rows[i - 1].time_ns)
            return;
    }

    if (rows[0].time_ns == rows[count - 1].time_ns)
        return;

    for (size_t low = 0, high = count - 1; low < high; low++, high--) {
        struct fore_trace_row kept = rows[low];

        rows[low] = rows[high];
        rows[high] = kept;
    }
}

/* The second run is no longer than the first, and the scratch space holds it. */
static void merge(struct fore_trace_row *rows, size_t first_count, size_t second_count,
                  struct fore_trace_row *scratch)
{
    memcpy(scratch, rows + first_count, second_count * sizeof *rows);

    while (second_count > 0) {
        struct fore_trace_row *last = &rows[first_count + second_count - 1];

        if (first_count > 0 && rows[first_count - 1].time_ns > scratch[second_count - 1].time_ns)
            *last = rows[--first_count];
        else
            *last = scratch[--second_count];
    }
}

/* qsort need not be stable, and would not gain from rows that are mostly in order. */
static enum fore_status sort(struct fore_trace_row *rows, size_t count, struct fore_error *error)
{
    struct fore_trace_row *scratch = malloc((count / 2 + 1) * sizeof *scratch);
    enum fore_status status = scratch != NULL ? FORE_OK : fore_fail_memory(error);

    for (size_t run = 1; status == FORE_OK && run < count; run *= 2) {
        for (size_t middle = run; middle < count; middle += 2 * run) {
            if (rows[middle - 1].time_ns > rows[middle].time_ns)
                merge(rows + middle - run, run, fore_min(run, count - middle), scratch);
        }
        status = fore_check_interrupt(error);
    }

    free(scratch);
    return status;
}

enum fore_status fore_trace_builder_finish(struct fore_trace_builder *builder,
                                           struct fore_error *error)
{
    struct fore_trace *trace = builder->trace;
    struct fore_trace_row *rows = FORE_ITEMS(trace->rows, struct fore_trace_row);
    size_t count = FORE_ITEM_COUNT(trace->rows, struct fore_trace_row);

    if (trace->reads == 0)
        return fore_fail(error, FORE_CORRUPT, "it has no row that reads anything");

    reverse_if_backwards(rows, count);

    enum fore_status status = sort(rows, count, error);

    trace->duration_ns = rows[count - 1].time_ns - rows[0].time_ns;
    return status;
}
