/* Finds members that call different collectives under one number. The fewer are at fault; in a tie,
 * those that have gone on to a later step; and otherwise all are named. */

#include <stdlib.h>

#include "base/numbers.h"
#include "doctor/culprits.h"

struct call {
    uint32_t rank;
    uint32_t name;
    uint64_t bytes; /* 0 where they may differ */
    const struct fore_operation *operation;
};

static const struct fore_operation *find_call(const struct fore_job *job, uint32_t rank,
                                              const struct fore_channel *channel)
{
    const struct fore_buffer *operations = &fore_job_rank(job, rank)->operations;

    for (size_t i = FORE_ITEM_COUNT(*operations, struct fore_operation); i-- > 0;) {
        const struct fore_operation *operation = &FORE_ITEMS(*operations, struct fore_operation)[i];

        if (operation->kind == FORE_OPERATION_COLLECTIVE && operation->group == channel->group &&
            operation->sequence <= channel->first_wait)
            return operation->sequence == channel->first_wait ? operation : NULL;
    }
    return NULL;
}

static int compare_calls(const void *first, const void *second)
{
    const struct call *a = first;
    const struct call *b = second;

    return a->name != b->name ? fore_compare(a->name, b->name) : fore_compare(a->bytes, b->bytes);
}

/* Sizes count only if every member gives one. */
static void list_calls(const struct fore_job *job, const struct fore_channel *channel,
                       struct fore_buffer *calls)
{
    bool are_sized = true;

    for (size_t i = 0; i < fore_trail_count(channel); i++) {
        const struct fore_trail *trail = &fore_trails(channel)[i];
        struct call call = {.rank = trail->rank};

        if (trail->came >= channel->first_wait)
            call.operation = find_call(job, trail->rank, channel);
        if (call.operation == NULL || call.operation->name == FORE_NO_WORD)
            continue;

        call.name = call.operation->name;
        call.bytes = call.operation->bytes;
        are_sized &= call.bytes > 0 && fore_collective_has_one_size(fore_job_word(job, call.name));
        fore_buffer_append(calls, &call, sizeof call);
    }

    for (size_t i = 0; !are_sized && i < FORE_ITEM_COUNT(*calls, struct call); i++)
        FORE_ITEMS(*calls, struct call)[i].bytes = 0;
}

/* Of sorted calls, one of the kind that most ranks made, or else of that with the earliest step. */
static const struct call *find_usual(const struct call *calls, size_t count, bool *is_tied)
{
    const struct call *usual = calls;
    size_t most = 0;

    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && compare_calls(&calls[first], &calls[end]) == 0)
            end++;

        int64_t step = calls[first].operation->step;

        if (end - first > most || (end - first == most && step < usual->operation->step)) {
            usual = &calls[first];
            most = end - first;
            *is_tied = false;
        } else if (end - first == most && step == usual->operation->step) {
            *is_tied = true;
        }
    }
    return usual;
}

bool fore_inquest_find_mismatch(struct fore_inquest *inquest, const struct fore_channel *channel,
                                struct fore_buffer *scratch)
{
    fore_buffer_clear(scratch);
    if (!channel->has_messages)
        list_calls(inquest->standstill->job, channel, scratch);

    struct call *calls = FORE_ITEMS(*scratch, struct call);
    size_t count = FORE_ITEM_COUNT(*scratch, struct call);
    bool is_tied = false;

    if (count < 2)
        return false;

    qsort(calls, count, sizeof *calls, compare_calls);
    if (compare_calls(&calls[0], &calls[count - 1]) == 0)
        return false;

    const struct call *usual = find_usual(calls, count, &is_tied);

    for (size_t i = 0; i < count; i++) {
        bool is_usual = compare_calls(&calls[i], usual) == 0;
        const struct call *other = is_usual ? &calls[usual == calls ? count - 1 : 0] : usual;

        if (!is_usual || is_tied)
            fore_inquest_charge(inquest, calls[i].rank,
                                (struct fore_charge){FORE_CAUSE_MISMATCH, channel, other->operation,
                                                     calls[i].operation});
    }
    return true;
}
