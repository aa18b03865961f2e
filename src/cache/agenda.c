/* Moves are paid for afterwards: the next waits until the cap has covered the last. */

#include "cache/agenda.h"

#include <math.h>

#include "base/clock.h"

/* After finding nothing to do. */
#define DRAIN_PAUSE_NS (100 * FORE_MILLISECOND_NS)
#define REVIEW_PAUSE_NS (500 * FORE_MILLISECOND_NS)

/* What a pause may save up. Small blocks could not reach the cap if each had to be waited for. */
#define CREDIT_NS 2e6

/* Many errands by heat come to nothing, and a stream of those must not hold up a drain. */
#define HOT_TRIES 64

static struct fore_errand_queue *queue_of(struct fore_agenda *agenda, enum fore_errand_kind kind)
{
    if (kind == FORE_ERRAND_PINNED)
        return &agenda->pinned;
    if (kind == FORE_ERRAND_DECLARED)
        return &agenda->declared;
    if (kind == FORE_ERRAND_HOT)
        return &agenda->hot;
    return kind == FORE_ERRAND_SINK ? &agenda->sinking : NULL;
}

bool fore_errand_queue_add(struct fore_errand_queue *queue, struct fore_block_name name)
{
    size_t end = queue->first + queue->count;

    if (queue->count > 0 &&
        fore_digest_equal(queue->names[(end - 1) % FORE_AGENDA_ERRANDS].key, name.key))
        return true;
    if (queue->count == FORE_AGENDA_ERRANDS)
        return false;

    queue->names[end % FORE_AGENDA_ERRANDS] = name;
    queue->count++;
    return true;
}

struct fore_block_name fore_errand_queue_take(struct fore_errand_queue *queue)
{
    struct fore_block_name name = queue->names[queue->first];

    queue->first = (queue->first + 1) % FORE_AGENDA_ERRANDS;
    queue->count--;
    return name;
}

bool fore_agenda_add(struct fore_agenda *agenda, struct fore_errand errand)
{
    return fore_errand_queue_add(queue_of(agenda, errand.kind), errand.name);
}

size_t fore_agenda_count(const struct fore_agenda *agenda)
{
    return agenda->pinned.count + agenda->declared.count + agenda->hot.count +
           agenda->sinking.count;
}

static void settle(struct fore_agenda *agenda, uint64_t now_ns)
{
    if (now_ns <= agenda->settled_ns)
        return;

    uint64_t quiet_from_ns =
        fore_clamp(agenda->read_ns + FORE_QUIET_NS, agenda->settled_ns, now_ns);
    double busy_ns = (double)(quiet_from_ns - agenda->settled_ns);
    double quiet_ns = (double)(now_ns - quiet_from_ns);

    agenda->debt_ns = fmax(agenda->debt_ns - busy_ns - quiet_ns, -CREDIT_NS);
    agenda->busy_debt_ns =
        fmax(agenda->busy_debt_ns - busy_ns / FORE_BUSY_SHARE - quiet_ns, -CREDIT_NS);
    agenda->settled_ns = now_ns;
}

void fore_agenda_note_read(struct fore_agenda *agenda, uint64_t now_ns)
{
    settle(agenda, now_ns);
    agenda->read_ns = now_ns;
}

void fore_agenda_scale_debts(struct fore_agenda *agenda, double factor, uint64_t now_ns)
{
    settle(agenda, now_ns);
    agenda->debt_ns = fmax(agenda->debt_ns, 0) * factor;
    agenda->busy_debt_ns = fmax(agenda->busy_debt_ns, 0) * factor;
}

static uint64_t ready_at_ns(struct fore_agenda *agenda, enum fore_errand_kind kind, uint64_t now_ns,
                            bool in_hours)
{
    const struct fore_errand_queue *queue = queue_of(agenda, kind);
    double wait_ns = fmax(agenda->debt_ns, 0);

    if (queue != NULL && queue->count == 0)
        return UINT64_MAX;
    if (!in_hours && kind != FORE_ERRAND_REVIEW && !fore_errand_is_pressing(kind))
        return UINT64_MAX;
    if (kind == FORE_ERRAND_DRAIN && agenda->hot_tries > 0 && agenda->hot.count > 0)
        return UINT64_MAX;

    if (agenda->busy_debt_ns > 0) {
        double busy_ns = (double)(fore_max(agenda->read_ns + FORE_QUIET_NS, now_ns) - now_ns);

        wait_ns = fmax(
            wait_ns, fmin(agenda->busy_debt_ns * FORE_BUSY_SHARE, agenda->busy_debt_ns + busy_ns));
    }

    uint64_t ready_ns = now_ns + (uint64_t)wait_ns;

    if (queue != NULL)
        return ready_ns;
    return fore_max(ready_ns,
                    kind == FORE_ERRAND_DRAIN ? agenda->drain_at_ns : agenda->review_at_ns);
}

bool fore_agenda_next(struct fore_agenda *agenda, uint64_t now_ns, bool in_hours,
                      struct fore_errand *errand, uint64_t *again_at_ns)
{
    settle(agenda, now_ns);
    *again_at_ns = UINT64_MAX;

    for (enum fore_errand_kind kind = 0; kind < FORE_ERRAND_KINDS; kind++) {
        const struct fore_errand_queue *queue = queue_of(agenda, kind);

        *again_at_ns = fore_min(*again_at_ns, ready_at_ns(agenda, kind, now_ns, in_hours));

        if (*again_at_ns <= now_ns) {
            *errand = (struct fore_errand){.kind = kind};
            if (queue != NULL)
                errand->name = queue->names[queue->first];
            return true;
        }
    }
    return false;
}

enum fore_move_outcome fore_errand_run(struct fore_errand errand, const struct fore_moving *moving,
                                       bool in_hours)
{
    switch (errand.kind) {
    case FORE_ERRAND_DRAIN:
        return fore_moves_drain(moving);
    case FORE_ERRAND_SINK:
        return fore_moves_sink(moving, errand.name);
    case FORE_ERRAND_REVIEW:
        return fore_moves_review(moving, in_hours);
    default:
        return fore_moves_raise(moving, errand.name);
    }
}

void fore_agenda_finish(struct fore_agenda *agenda, struct fore_errand errand,
                        enum fore_move_outcome outcome, uint64_t cost_ns, uint64_t now_ns)
{
    struct fore_errand_queue *queue = queue_of(agenda, errand.kind);

    agenda->debt_ns += (double)cost_ns;
    agenda->busy_debt_ns +=
        (double)cost_ns * (fore_errand_is_pressing(errand.kind)
                               ? (double)FORE_PRESSING_BUSY_SHARE / FORE_BUSY_SHARE
                               : 1);

    if (queue != NULL && outcome != FORE_MOVE_MADE_ROOM)
        fore_errand_queue_take(queue);

    if (errand.kind == FORE_ERRAND_DRAIN && outcome != FORE_MOVE_NONE)
        agenda->hot_tries = HOT_TRIES;
    if (errand.kind == FORE_ERRAND_HOT && agenda->hot_tries > 0)
        agenda->hot_tries = outcome == FORE_MOVE_NONE ? agenda->hot_tries - 1 : 0;

    if (errand.kind == FORE_ERRAND_DRAIN && outcome == FORE_MOVE_NONE)
        agenda->drain_at_ns = now_ns + DRAIN_PAUSE_NS;
    if (errand.kind == FORE_ERRAND_REVIEW && outcome == FORE_MOVE_NONE)
        agenda->review_at_ns = now_ns + REVIEW_PAUSE_NS;
}

bool fore_migration_is_in_hours(const struct fore_migration_settings *migration, uint32_t minute)
{
    if (migration->from_minute < migration->until_minute)
        return minute >= migration->from_minute && minute < migration->until_minute;
    return minute >= migration->from_minute || minute < migration->until_minute;
}
