/* Finds ranks that wait for each other. Each is absent from an operation, and the fault is with the
 * one that has passed its operation over. */

#include <stdlib.h>

#include "base/numbers.h"
#include "doctor/culprits.h"

/* With so many earlier calls, the records hold a whole round of the job. */
#define HABIT_CALLS_MIN 2

/* From the surest down. */
enum test {
    IS_IN_LATER_STEP,
    BREAKS_HABIT,
    IS_AMONG_FEWEST,
};

/* The member waits elsewhere: it has not come, or is held up by an earlier collective. */
static bool awaits(const struct fore_standstill *standstill, uint32_t rank,
                   const struct fore_trail *member)
{
    const struct fore_stance *stance = &standstill->stances[rank];
    const struct fore_stance *other = &standstill->stances[member->rank];
    bool is_numbered = !stance->front_channel->has_messages || standstill->are_messages_paired;
    int64_t number = is_numbered ? stance->front->sequence : 0;

    if (other->front == NULL || other->front_channel == stance->front_channel)
        return false;

    return member->came < number ||
           (member->waits_in <= number && !other->front_channel->has_messages);
}

/* Counts the members that the rank waits for, and gives the first. */
static size_t count_awaited(const struct fore_standstill *standstill, uint32_t rank, size_t most,
                            uint32_t *first)
{
    const struct fore_channel *channel = standstill->stances[rank].front_channel;
    size_t count = 0;

    *first = FORE_NO_RANK;

    for (size_t i = 0; i < fore_trail_count(channel) && count < most; i++) {
        if (awaits(standstill, rank, &fore_trails(channel)[i]) && count++ == 0)
            *first = fore_trails(channel)[i].rank;
    }
    return count;
}

static uint32_t number_for(struct fore_words *words, const uint32_t *key, size_t bytes,
                           bool *is_new)
{
    size_t count = fore_words_count(words);
    uint32_t word = fore_words_add(words, (struct fore_view){(const uint8_t *)key, bytes});

    *is_new = word == count;
    return word;
}

/* Whether, since it last used the group, one of its usual calls has followed another as never
 * before.
 */
static bool breaks_habit(const struct fore_rank *records, uint32_t group)
{
    const struct fore_operation *operations =
        FORE_ITEMS(records->operations, struct fore_operation);
    struct fore_words seen = {0};
    uint32_t pair[2] = {0};
    size_t uses = 0;
    bool was_new = true;
    bool has_broken = false;

    for (size_t i = 0; i < FORE_ITEM_COUNT(records->operations, struct fore_operation); i++) {
        uint32_t call[] = {operations[i].group, operations[i].name, operations[i].peer};
        bool is_new;
        bool is_new_pair;

        if (!fore_operation_communicates(&operations[i]))
            continue;

        pair[0] = pair[1];
        pair[1] = number_for(&seen, call, sizeof call, &is_new);
        number_for(&seen, pair, sizeof pair, &is_new_pair);

        has_broken = call[0] != group && (has_broken || (is_new_pair && !is_new && !was_new));
        uses += call[0] == group;
        was_new = is_new;
    }

    fore_words_fini(&seen);
    return has_broken && uses >= HABIT_CALLS_MIN;
}

static void charge_awaited(struct fore_inquest *inquest, uint32_t rank, enum test test)
{
    const struct fore_standstill *standstill = inquest->standstill;
    const struct fore_channel *channel = standstill->stances[rank].front_channel;
    const struct fore_operation *theirs = standstill->stances[rank].front;

    for (size_t i = 0; i < fore_trail_count(channel); i++) {
        uint32_t member = fore_trails(channel)[i].rank;
        const struct fore_operation *own = standstill->stances[member].front;

        if (!awaits(standstill, rank, &fore_trails(channel)[i]))
            continue;

        if (test == IS_AMONG_FEWEST ||
            (test == IS_IN_LATER_STEP && theirs->step >= 0 && own->step > theirs->step) ||
            (test == BREAKS_HABIT &&
             breaks_habit(fore_job_rank(standstill->job, member), channel->group)))
            fore_inquest_charge(inquest, member,
                                (struct fore_charge){FORE_CAUSE_CYCLE, channel, theirs, own});
    }
}

static void charge_cycle(struct fore_inquest *inquest, uint32_t start, const uint32_t *awaited)
{
    size_t fewest = SIZE_MAX;

    for (int test = IS_IN_LATER_STEP; test <= IS_AMONG_FEWEST && inquest->culprit_count == 0;
         test++) {
        uint32_t rank = start;

        do {
            uint32_t next;
            size_t count = count_awaited(inquest->standstill, rank, SIZE_MAX, &next);

            fewest = fore_min(fewest, count);
            if (test != IS_AMONG_FEWEST || count == fewest)
                charge_awaited(inquest, rank, (enum test)test);

            rank = awaited[rank];
        } while (rank != start);
    }
}

bool fore_inquest_find_cycle(struct fore_inquest *inquest)
{
    const struct fore_standstill *standstill = inquest->standstill;
    uint32_t *awaited = calloc(standstill->world_size + 1, sizeof *awaited);
    uint32_t *walks = calloc(standstill->world_size + 1, sizeof *walks); /* the first to meet it */
    bool has_memory = awaited != NULL && walks != NULL;

    for (uint32_t start = 0; has_memory && start < standstill->world_size; start++) {
        uint32_t rank = standstill->stances[start].front != NULL ? start : FORE_NO_RANK;

        for (; rank != FORE_NO_RANK && walks[rank] == 0; rank = awaited[rank]) {
            walks[rank] = start + 1;
            count_awaited(standstill, rank, 1, &awaited[rank]);
        }

        if (rank != FORE_NO_RANK && walks[rank] == start + 1) {
            charge_cycle(inquest, rank, awaited);
            break;
        }
    }

    free(awaited);
    free(walks);
    return has_memory;
}
