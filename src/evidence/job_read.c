/* Reads ranks side by side, a batch at a time. The job takes them in the order in which they were
 * asked for, so its words do not depend on the threads' timing. */

#include <stdlib.h>

#include "base/cpu.h"
#include "base/parallel.h"
#include "evidence/job_state.h"
#include "evidence/order.h"

#define BATCH_RANKS 128

struct batch {
    struct fore_job *job;
    unsigned threads;
    size_t count;
    uint32_t ranks[BATCH_RANKS];
    struct fore_job_builder builders[BATCH_RANKS];
};

static enum fore_status read_files(void *context, size_t number, struct fore_error *error)
{
    struct batch *batch = context;
    struct fore_job_builder *builder = &batch->builders[number];
    const struct fore_buffer *list = &fore_job_ranks(batch->job)[batch->ranks[number]].files;
    const struct fore_job_file *files = FORE_ITEMS(*list, struct fore_job_file);
    size_t count = FORE_ITEM_COUNT(*list, struct fore_job_file);
    enum fore_status status = FORE_OK;

    for (size_t i = 0; i < count && status == FORE_OK; i++)
        status = fore_evidence_reader_run(files[i].reader, &files[i].file, builder, error);

    if (count > 1 && files[0].reader->settle != NULL && builder->ranks.length > 0)
        files[0].reader->settle(builder,
                                &FORE_ITEMS(builder->ranks, struct fore_built_rank)->operations);
    return status;
}

static enum fore_status put_in_order(void *context, size_t number, struct fore_error *error)
{
    struct batch *batch = context;
    struct fore_buffer *taken = &fore_job_ranks(batch->job)[batch->ranks[number]].taken;

    if (!fore_operations_sort(taken))
        return fore_fail_memory(error);

    fore_operations_drop_repeats(taken);

    /* A growing buffer has up to twice the room that it needs. */
    uint8_t *fitted = taken->data != NULL ? realloc(taken->data, taken->length + 1) : NULL;

    if (fitted != NULL)
        *taken = (struct fore_buffer){fitted, taken->length, taken->length + 1, false};

    return fore_operations_number(taken, false) ? FORE_OK : fore_fail_memory(error);
}

static bool join(struct fore_buffer *members, uint32_t rank)
{
    size_t count = FORE_ITEM_COUNT(*members, uint32_t);
    size_t low = 0;

    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;

        if (FORE_ITEMS(*members, uint32_t)[middle] == rank)
            return true;
        if (FORE_ITEMS(*members, uint32_t)[middle] < rank)
            low = middle + 1;
        else
            high = middle;
    }

    if (fore_buffer_extend(members, sizeof rank) == NULL)
        return false;

    uint32_t *place = FORE_ITEMS(*members, uint32_t) + low;

    memmove(place + 1, place, (count - low) * sizeof rank);
    *place = rank;
    return true;
}

static enum fore_status show(struct fore_job *job, uint32_t number, struct fore_error *error)
{
    struct fore_job_rank *rank = &fore_job_ranks(job)[number];

    for (size_t i = 0; i < FORE_ITEM_COUNT(rank->taken, struct fore_operation); i++) {
        const struct fore_operation *operation = &FORE_ITEMS(rank->taken, struct fore_operation)[i];

        if (!fore_operation_communicates(operation) ||
            fore_job_group(job, operation->group)->is_declared)
            continue;

        struct fore_group *group = fore_item_at(&job->groups, operation->group, sizeof *group);

        if (group == NULL || !join(&group->members, number))
            return fore_fail_memory(error);
    }

    rank->shown.operations = rank->taken;
    rank->shown.is_read = true;
    rank->taken = (struct fore_buffer){0};
    return FORE_OK;
}

static enum fore_status read_batch(struct batch *batch, struct fore_error *error)
{
    enum fore_status status =
        fore_parallel_for(batch->count, batch->threads, read_files, batch, error);

    for (size_t i = 0; i < batch->count && status == FORE_OK; i++)
        status = fore_job_take(batch->job, &batch->builders[i], error);

    if (status == FORE_OK)
        status = fore_parallel_for(batch->count, batch->threads, put_in_order, batch, error);

    for (size_t i = 0; i < batch->count; i++) {
        if (status == FORE_OK)
            status = show(batch->job, batch->ranks[i], error);

        fore_job_ranks(batch->job)[batch->ranks[i]].is_wanted = false;
        fore_job_builder_fini(&batch->builders[i]);
    }

    batch->count = 0;
    return status;
}

enum fore_status fore_job_read(struct fore_job *job, const uint32_t *ranks, size_t count,
                               struct fore_error *error)
{
    struct fore_buffer wanted = {0};
    struct batch *batch = NULL;
    enum fore_status status = FORE_OK;

    /* They may be a group's members, which reading moves. */
    for (size_t i = 0; i < count; i++) {
        if (fore_job_rank(job, ranks[i])->has_files && !fore_job_rank(job, ranks[i])->is_read)
            fore_buffer_append(&wanted, &ranks[i], sizeof ranks[i]);
    }

    count = FORE_ITEM_COUNT(wanted, uint32_t);
    if (wanted.failed || (count > 0 && (batch = calloc(1, sizeof *batch)) == NULL))
        status = fore_fail_memory(error);

    if (batch != NULL) {
        batch->job = job;
        batch->threads = count > 1 ? fore_cpu_count() : 1;
    }

    for (size_t i = 0; i < count && status == FORE_OK; i++) {
        uint32_t number = FORE_ITEMS(wanted, uint32_t)[i];
        struct fore_job_rank *rank = &fore_job_ranks(job)[number];

        if (!rank->is_wanted && !rank->shown.is_read) {
            rank->is_wanted = true;
            batch->ranks[batch->count++] = number;
        }

        if (batch->count == BATCH_RANKS || i + 1 == count)
            status = read_batch(batch, error);
    }

    fore_buffer_fini(&wanted);
    free(batch);
    return status;
}

static enum fore_status read_many(struct fore_job *job, bool opens_files, struct fore_error *error)
{
    struct fore_buffer ranks = {0};

    for (uint32_t rank = 0; rank < fore_job_world_size(job); rank++) {
        if (opens_files || fore_job_ranks(job)[rank].files.length == 0)
            fore_buffer_append(&ranks, &rank, sizeof rank);
    }

    enum fore_status status = ranks.failed ? fore_fail_memory(error)
                                           : fore_job_read(job, FORE_ITEMS(ranks, uint32_t),
                                                           FORE_ITEM_COUNT(ranks, uint32_t), error);

    fore_buffer_fini(&ranks);
    return status;
}

enum fore_status fore_job_read_all(struct fore_job *job, struct fore_error *error)
{
    return read_many(job, true, error);
}

enum fore_status fore_job_read_taken(struct fore_job *job, struct fore_error *error)
{
    return read_many(job, false, error);
}
