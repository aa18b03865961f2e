/* Each unit is decided on just before it is worked on, with recent word of its reads. */

#include "lifecycle/dispatch.h"

#include <stdlib.h>

#include "base/observer.h"
#include "base/parallel.h"
#include "lifecycle/actions.h"
#include "lifecycle/timetable_files.h"
#include "lifecycle/units.h"

#define READS_FRESH_NS (60 * FORE_SECOND_NS)

/* After so many, the store is taken to be down. */
#define OUTAGES_MAX 8

static struct fore_unit *unit_at(const struct fore_pass *pass, size_t number)
{
    return FORE_ITEMS(pass->units, struct fore_unit) + number;
}

/* Needs the lock. */
static enum fore_status refresh_reads(struct fore_pass *pass, struct fore_error *error)
{
    uint64_t loaded_ns = pass->shared.reads_loaded_ns;
    char *folder;

    if ((pass->spec->demote == NULL && !fore_mount_shares_reads(pass->mount)) ||
        (loaded_ns != 0 && fore_now_ns() - loaded_ns < READS_FRESH_NS))
        return FORE_OK;

    enum fore_status status = fore_reads_folder_find(&pass->settings, pass->mount, &folder, error);

    if (status == FORE_OK)
        status = fore_timetable_load(pass->stores, folder, &pass->shared.reads, error);

    pass->shared.reads_loaded_ns = status == FORE_OK ? fore_now_ns() : 0;
    free(folder);
    return status;
}

static enum fore_status decide(struct fore_pass *pass, const struct fore_unit *unit,
                               struct fore_decision *decision, uint64_t *used_ns,
                               struct fore_error *error)
{
    const struct fore_chapter *chapter = pass->spec->chapter;
    const struct fore_timetable *reads = &pass->shared.reads;
    struct fore_facts facts = fore_unit_facts(unit);

    pthread_mutex_lock(&pass->shared.lock);
    enum fore_status status = refresh_reads(pass, error);
    struct fore_outlook outlook = {
        fore_pass_now_ns(pass), fore_max(reads->since_ns, reads->floor_ns),
        reads->until_ns + pass->spec->ahead_ns, fore_mount_shares_reads(pass->mount)};

    for (size_t i = 0; i < unit->count; i++)
        facts.read_ns = fore_max(
            facts.read_ns, fore_timetable_get(reads, fore_timetable_name(unit->items[i]->key)));
    pthread_mutex_unlock(&pass->shared.lock);

    *decision = fore_rules_decide(fore_chapter_rules(chapter), fore_chapter_count(chapter), &facts,
                                  &outlook);
    *used_ns = fore_max(facts.written_ns, facts.read_ns);
    return status;
}

static struct fore_deed begin_deed(const struct fore_pass *pass, const struct fore_unit *unit,
                                   const struct fore_rule *rule, uint64_t idle_ns)
{
    struct fore_deed deed = {.mount = pass->mount->name,
                             .name = unit->name,
                             .kind = unit->kind == FORE_UNIT_OBJECT    ? "object"
                                     : unit->kind == FORE_UNIT_DATASET ? "dataset"
                                                                       : "checkpoint",
                             .action = rule->action,
                             .objects = unit->count,
                             .idle_ns = idle_ns};

    for (size_t i = 0; i < unit->count; i++)
        deed.bytes += unit->items[i]->info.size_bytes;

    if (rule->action == FORE_ACTION_CLASS)
        deed.target = fore_storage_class_names[rule->storage_class];
    if (rule->action == FORE_ACTION_MOVE)
        deed.target = pass->mount->cold_store;
    return deed;
}

/* Returns what ends the pass. */
static enum fore_status report(struct fore_pass *pass, struct fore_deed deed,
                               enum fore_status status, struct fore_error *error)
{
    if (status == FORE_INTERRUPTED)
        return status;

    if (status != FORE_OK) {
        deed.outcome = status == FORE_CHANGED || status == FORE_NOT_FOUND ? FORE_DEED_SKIPPED
                                                                          : FORE_DEED_FAILED;
        deed.message = error->message;
    }

    pthread_mutex_lock(&pass->shared.lock);
    pass->spec->report(pass->spec->context, &deed);
    pass->shared.outages += status == FORE_UNAVAILABLE;
    bool is_down = status == FORE_UNAVAILABLE && pass->shared.outages >= OUTAGES_MAX;
    pthread_mutex_unlock(&pass->shared.lock);

    return is_down ? status : fore_tenure_confirm(pass->tenure, error);
}

static enum fore_status act(struct fore_pass *pass, const struct fore_unit *unit,
                            const struct fore_rule *rule, const char **waits,
                            struct fore_error *error)
{
    switch (rule->action) {
    case FORE_ACTION_CLASS:
        return fore_unit_change_class(pass, unit, rule->storage_class, waits, error);
    case FORE_ACTION_MOVE:
        return fore_unit_move(pass, unit, waits, error);
    case FORE_ACTION_EXPIRE:
        return fore_unit_expire(pass, unit, waits, error);
    default:
        return fore_unit_tidy(pass, unit, error);
    }
}

static enum fore_status follow(struct fore_pass *pass, const struct fore_unit *unit,
                               const struct fore_rule *rule, uint64_t idle_ns,
                               struct fore_error *error)
{
    struct fore_deed deed = begin_deed(pass, unit, rule, idle_ns);
    enum fore_status status = FORE_OK;

    deed.message = fore_unit_obstacle(unit, rule);

    if (deed.message != NULL) {
        deed.outcome = FORE_DEED_SKIPPED;
    } else if (!rule->applies || pass->spec->is_dry) {
        deed.outcome = rule->applies ? FORE_DEED_DUE : FORE_DEED_PROPOSED;
    } else if (pass->tenure != NULL) {
        status = act(pass, unit, rule, &deed.message, error);
        deed.outcome = deed.message != NULL ? FORE_DEED_WAITING : FORE_DEED_DONE;
    } else {
        return FORE_OK;
    }
    return report(pass, deed, status, error);
}

static enum fore_status demote(struct fore_pass *pass, const struct fore_unit *unit,
                               uint64_t used_ns, struct fore_error *error)
{
    static const struct fore_rule rule = {.action = FORE_ACTION_DEMOTE};
    uint64_t now_ns = fore_pass_now_ns(pass);
    struct fore_deed deed = begin_deed(pass, unit, &rule, now_ns - fore_min(used_ns, now_ns));
    enum fore_status status = FORE_OK;

    deed.bytes = 0;
    pthread_mutex_lock(&pass->shared.lock);

    for (size_t i = 0; status == FORE_OK && i < unit->count; i++)
        status = pass->spec->demote(pass->spec->context,
                                    (struct fore_location){pass->mount, unit->items[i]->key},
                                    used_ns, &deed.bytes, error);

    pthread_mutex_unlock(&pass->shared.lock);
    return status != FORE_OK || deed.bytes > 0 ? report(pass, deed, status, error)
                                               : fore_tenure_confirm(pass->tenure, error);
}

static enum fore_status work_on(struct fore_pass *pass, const struct fore_unit *unit,
                                struct fore_error *error)
{
    static const struct fore_rule sweeping = {.action = FORE_ACTION_EXPIRE, .applies = true};
    static const struct fore_rule tidying = {.action = FORE_ACTION_TIDY, .applies = true};
    const struct fore_chapter *chapter = pass->spec->chapter;
    bool may_expire = fore_chapter_applies(chapter, FORE_ACTION_EXPIRE, unit->span);
    bool may_tidy = may_expire || fore_chapter_applies(chapter, FORE_ACTION_MOVE, unit->span);
    struct fore_decision decision;
    uint64_t used_ns;

    if (unit->kind == FORE_UNIT_RETIRED)
        return may_expire ? follow(pass, unit, &sweeping, 0, error) : FORE_OK;
    if (unit->kind == FORE_UNIT_SWEPT)
        return may_tidy ? follow(pass, unit, &tidying, 0, error) : FORE_OK;

    enum fore_status status = decide(pass, unit, &decision, &used_ns, error);

    if (status == FORE_OK && decision.demotes && pass->spec->demote != NULL)
        status = demote(pass, unit, used_ns, error);
    if (status == FORE_OK && decision.proposed != NULL)
        status = follow(pass, unit, decision.proposed, decision.idle_ns, error);

    if (status == FORE_OK && decision.applied != NULL)
        return follow(pass, unit, decision.applied, decision.idle_ns, error);
    if (status == FORE_OK && may_tidy && fore_unit_is_untidy(pass, unit))
        return follow(pass, unit, &tidying, decision.idle_ns, error);
    return status == FORE_OK ? fore_check_interrupt(error) : status;
}

static enum fore_status work_on_object(void *pass, size_t number, struct fore_error *error)
{
    const struct fore_unit *unit = unit_at(pass, number);

    return unit->kind == FORE_UNIT_OBJECT ? work_on(pass, unit, error) : FORE_OK;
}

enum fore_status fore_dispatch(struct fore_pass *pass, struct fore_error *error)
{
    size_t count = FORE_ITEM_COUNT(pass->units, struct fore_unit);
    enum fore_status status = FORE_OK;

    for (size_t i = 0; status == FORE_OK && i < count; i++) {
        if (unit_at(pass, i)->kind != FORE_UNIT_OBJECT)
            status = work_on(pass, unit_at(pass, i), error);
    }

    return status == FORE_OK
               ? fore_parallel_for(count, FORE_PASS_THREADS, work_on_object, pass, error)
               : status;
}
