/* Gives a unit a colder storage class. Its heads keep theirs, so that it can still be listed, and
 * later passes can tell what belongs to it. */

#include "lifecycle/actions.h"
#include "lifecycle/inventory.h"
#include "lifecycle/runs.h"
#include "lifecycle/steps.h"
#include "store/guarded.h"
#include "store/tree.h"

static enum fore_status change_class(const struct fore_step *step, struct fore_error *error)
{
    struct fore_pass *pass = step->pass;
    const struct fore_item *item = step->item;
    struct fore_object_info changed;

    if (!item->is_present || item->info.storage_class >= step->storage_class)
        return FORE_OK;

    enum fore_status status = fore_store_change_class(pass->stores, step->url, &item->info,
                                                      step->storage_class, &changed, error);

    if (status == FORE_OK) {
        pthread_mutex_lock(&pass->shared.lock);
        fore_timetable_raise(&pass->shared.reclassed,
                             fore_inventory_name_version(item->key, &changed), item->written_ns);
        pthread_mutex_unlock(&pass->shared.lock);
    }
    return status;
}

enum fore_status fore_unit_change_class(struct fore_pass *pass, const struct fore_unit *unit,
                                        enum fore_storage_class storage_class, const char **waits,
                                        struct fore_error *error)
{
    struct fore_step step = {.pass = pass, .unit = unit, .storage_class = storage_class};
    enum fore_status status = fore_runs_find_claim(unit, waits, error);

    if (status != FORE_OK || *waits != NULL)
        return status;

    if (unit->count > 1)
        status = fore_steps_take(&step, fore_step_confirm, 0, unit->count, error);
    return status == FORE_OK
               ? fore_steps_take(&step, change_class, unit->head_count, unit->count, error)
               : status;
}

const char *fore_unit_obstacle(const struct fore_unit *unit, const struct fore_rule *rule)
{
    for (size_t i = 0; i < unit->count && rule->action != FORE_ACTION_EXPIRE; i++) {
        const struct fore_item *item = unit->items[i];
        bool is_reclassed =
            rule->action == FORE_ACTION_CLASS && item->info.storage_class < rule->storage_class;

        if (rule->action == FORE_ACTION_CLASS && item->names_versions)
            return "its manifest names its shards by their ETags, which a new class may change; "
                   "index it with checksums";
        if (!item->is_present)
            continue;

        if ((is_reclassed || rule->action == FORE_ACTION_MOVE) &&
            fore_storage_class_is_archive(item->info.storage_class))
            return "it is archived, and so cannot be copied";
        if (is_reclassed && item->info.size_bytes > FORE_COPY_BYTES_MAX)
            return "only objects of up to 5 GiB can be given another class";
    }

    /* Its save may have ended since the listing. */
    if (unit->hold == NULL && unit->kind == FORE_UNIT_CHECKPOINT && unit->head_count == 0 &&
        rule->action != FORE_ACTION_EXPIRE)
        return "it has no manifest";
    return unit->hold;
}
