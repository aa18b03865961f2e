/* Moves a unit: every copy, then every record, then the signposts, the heads, and last the other
 * originals. A direct reader finds the whole at the origin until the head goes, and the whole in
 * the cold store from then on. At no time does a key lack both its original and its record. */

#include <stdlib.h>

#include "lifecycle/actions.h"
#include "lifecycle/cold_store.h"
#include "lifecycle/runs.h"
#include "lifecycle/steps.h"
#include "lifecycle/units.h"
#include "store/guarded.h"
#include "store/url.h"

static enum fore_status confirm_copy(const struct fore_step *step, struct fore_error *error)
{
    char *url = fore_url_join(step->pass->cold, step->item->key);
    enum fore_status status =
        url != NULL
            ? fore_store_confirm(step->pass->stores, url, &step->item->moved->copy, NULL, error)
            : fore_fail_memory(error);

    free(url);
    return status;
}

static enum fore_status copy(const struct fore_step *step, struct fore_error *error)
{
    struct fore_pass *pass = step->pass;
    struct fore_item *item = step->item;

    if (!item->is_present)
        return FORE_OK;

    enum fore_status status =
        fore_item_is_recorded(item) ? confirm_copy(step, error) : FORE_NOT_FOUND;

    if (status != FORE_NOT_FOUND && status != FORE_CHANGED)
        return status;

    status = item->moved != NULL ? fore_step_confirm(step, error) : FORE_OK;
    if (status == FORE_OK)
        status = fore_step_remove_copy(step, error);
    if (status != FORE_OK)
        return status;

    pthread_mutex_lock(&pass->shared.lock);
    struct fore_moved *moved = fore_region_take(&pass->memory, sizeof *moved);
    pthread_mutex_unlock(&pass->shared.lock);

    if (moved == NULL)
        return fore_fail_memory(error);

    *moved = (struct fore_moved){.written_ns = item->written_ns};
    item->moved = moved;
    item->is_copied = true;
    return fore_cold_store_copy(pass, item, moved, error);
}

static enum fore_status record(const struct fore_step *step, struct fore_error *error)
{
    struct fore_item *item = step->item;

    if (!item->is_copied)
        return FORE_OK;

    item->moved->moved_ns = fore_pass_now_ns(step->pass);
    return fore_moved_write(step->pass->stores,
                            (struct fore_roots){step->pass->root, step->pass->mount->cold_store},
                            item->key, item->moved, error);
}

static enum fore_status withdraw(const struct fore_step *step, struct fore_error *error)
{
    return step->item->is_copied ? fore_step_remove_copy(step, error) : FORE_OK;
}

static enum fore_status put_signpost(const struct fore_step *step, struct fore_error *error)
{
    const struct fore_item *head = step->item;
    char *folder = fore_url_parent(step->url);
    char *copied = fore_url_join(step->pass->mount->cold_store, head->key);
    char *to = copied != NULL ? fore_url_parent(copied) : NULL;
    enum fore_status status = folder != NULL && to != NULL ? FORE_OK : fore_fail_memory(error);

    if (status == FORE_OK && head->is_present)
        status = fore_signpost_write(step->pass->stores, folder, to,
                                     !head->names_versions && !head->names_places, error);

    free(folder);
    free(copied);
    free(to);
    return status;
}

/* The originals are looked at after their records are written, so an object that is deleted through
 * a node meanwhile either loses its record there, or is missed here. */
static enum fore_status prepare(const struct fore_step *step, struct fore_error *error)
{
    size_t count = step->unit->count;
    enum fore_status status = fore_steps_take(step, copy, 0, count, error);
    struct fore_error cause;

    if (status == FORE_OK)
        status = fore_steps_take(step, record, 0, count, error);
    if (status == FORE_OK)
        status = fore_steps_take(step, fore_step_confirm, 0, count, error);

    if ((status == FORE_CHANGED || status == FORE_NOT_FOUND) &&
        fore_steps_take(step, withdraw, 0, count, &cause) != FORE_OK)
        fore_error_append(error, "; its copy could not be removed: %s", cause.message);
    return status;
}

static bool is_in_grace(const struct fore_pass *pass, const struct fore_unit *unit)
{
    for (size_t i = 0; i < unit->head_count && pass->settings.grace_ns > 0; i++) {
        const struct fore_item *head = unit->items[i];

        if (head->is_present ||
            fore_pass_now_ns(pass) < head->moved->moved_ns + pass->settings.grace_ns)
            return true;
    }
    return false;
}

enum fore_status fore_unit_move(struct fore_pass *pass, const struct fore_unit *unit,
                                const char **waits, struct fore_error *error)
{
    struct fore_step step = {.pass = pass, .unit = unit};
    bool has_grace = is_in_grace(pass, unit);
    enum fore_status status = fore_runs_find_claim(unit, waits, error);

    if (status != FORE_OK || *waits != NULL)
        return status;

    status = prepare(&step, error);
    if (status == FORE_OK)
        status = fore_steps_take(&step, put_signpost, 0, unit->head_count, error);
    if (status == FORE_OK)
        status = fore_steps_take(&step, fore_step_remove_original, 0, unit->head_count, error);

    /* A reader takes its lease before it reads the head. */
    if (status == FORE_OK && has_grace)
        *waits = "it has been copied, and its originals stay for the grace period";
    else if (status == FORE_OK)
        status = fore_runs_find_claim(unit, waits, error);

    if (status != FORE_OK || *waits != NULL)
        return status;
    return fore_steps_take(&step, fore_step_remove_original, unit->head_count, unit->count, error);
}
