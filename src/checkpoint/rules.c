/* The rules. A new attempt is dated after every commit that it knows of, whatever its clock says,
 * so starts rise with the sequence, and "a later start has committed" never ceases to hold. */

#include "checkpoint/rules.h"

enum fore_verdict fore_rules_judge(const struct fore_commit *commits, size_t count,
                                   const struct fore_ticket *ticket, bool resumed,
                                   const struct fore_commit **rival)
{
    bool base_known = ticket->base != FORE_SEQUENCE_UNKNOWN;
    const struct fore_commit *newest = NULL;

    *rival = NULL;

    for (const struct fore_commit *commit = commits; commit < commits + count; commit++) {
        bool unforeseen = !base_known || commit->sequence > ticket->base;

        if (fore_save_id_equal(commit->id, ticket->id))
            return FORE_COMMITTED;

        /* Its job has died, so a commit that it did not see means that the run went on. */
        if (commit->id.started_ns > ticket->id.started_ns || (resumed && base_known && unforeseen))
            *rival = commit;

        /* An old upload that ended behind a new job's back must not fail that job's saves. */
        if (commit->condition == FORE_COMMIT_SOUND)
            newest = unforeseen && !(commit->resumed && base_known) ? commit : NULL;
    }

    if (*rival != NULL)
        return FORE_SUPERSEDED;

    if (newest != NULL && newest->id.step > ticket->id.step && !ticket->rewind) {
        *rival = newest;
        return FORE_BEHIND;
    }
    return FORE_MAY_COMMIT;
}

uint64_t fore_rules_horizon_ns(const struct fore_commit *commits, size_t count)
{
    uint64_t horizon_ns = 0;

    for (size_t i = 0; i < count; i++)
        horizon_ns = fore_max(horizon_ns, commits[i].id.started_ns);
    return horizon_ns;
}

bool fore_rules_is_offered(const struct fore_commit *commits, size_t count, size_t number)
{
    if (commits[number].condition == FORE_COMMIT_UNREADABLE)
        return true;

    for (size_t later = number + 1; later < count; later++) {
        if (commits[later].condition == FORE_COMMIT_SOUND &&
            commits[later].id.step == commits[number].id.step)
            return false;
    }
    return commits[number].condition != FORE_COMMIT_VANISHED;
}

static const struct fore_commit *last_readable(const struct fore_commit *commits, size_t count)
{
    while (count > 0 && commits[count - 1].condition == FORE_COMMIT_UNREADABLE)
        count--;
    return count > 0 ? &commits[count - 1] : NULL;
}

struct fore_past fore_rules_extend_past(const struct fore_commit *commits, size_t count,
                                        struct fore_save_id id)
{
    const struct fore_commit *last = last_readable(commits, count);
    struct fore_past past = last != NULL ? last->past : (struct fore_past){0};

    if (past.lineage == 0)
        past.lineage = id.started_ns;
    if (last == NULL || id.step > last->id.step)
        return past;

    while (past.turn_count > 0 && past.turns[past.turn_count - 1].step >= id.step)
        past.turn_count--;

    /* The oldest two become one that outdates all that either did. */
    if (past.turn_count == FORE_TURNS_MAX) {
        past.turns[1].step = past.turns[0].step;
        memmove(past.turns, past.turns + 1, --past.turn_count * sizeof *past.turns);
    }

    past.turns[past.turn_count++] =
        (struct fore_turn_back){commits[count - 1].sequence + 1, id.step};
    return past;
}

bool fore_rules_is_stale(const struct fore_commit *commits, size_t count,
                         const struct fore_commit *copy)
{
    const struct fore_commit *last = last_readable(commits, count);

    for (size_t i = count; i-- > 0;) {
        if (commits[i].condition == FORE_COMMIT_SOUND && commits[i].id.step == copy->id.step)
            return !fore_save_id_equal(commits[i].id, copy->id);
    }

    if (last == NULL || commits[count - 1].sequence <= copy->sequence ||
        (copy->past.lineage != 0 && copy->past.lineage != last->past.lineage))
        return true;

    for (size_t i = 0; i < last->past.turn_count; i++) {
        if (last->past.turns[i].sequence > copy->sequence &&
            last->past.turns[i].step <= copy->id.step)
            return true;
    }
    return false;
}

void fore_rules_retire(const struct fore_commit *commits, size_t count,
                       struct fore_retention retention, bool *retired)
{
    uint64_t newer = 0;

    for (size_t number = count; number-- > 0;) {
        const struct fore_commit *commit = &commits[number];
        bool offered = fore_rules_is_offered(commits, count, number);
        bool recent = retention.keep == 0 || newer < retention.keep;
        bool milestone = retention.keep_every > 0 && commit->id.step % retention.keep_every == 0;

        /* The last record carries the sequence on, and an unreadable one is for a person. */
        bool stays = number == count - 1 || commit->condition == FORE_COMMIT_UNREADABLE;

        retired[number] = !stays && !(offered && (recent || milestone));
        newer += offered && commit->condition == FORE_COMMIT_SOUND;
    }
}
