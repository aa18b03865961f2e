/* Removes what has expired, and copies that stand for nothing. The heads go first, so no reader
 * opens a part. What a kill leaves is as old as the whole was, and so is due in the next pass. */

#include <stdlib.h>

#include "lifecycle/actions.h"
#include "lifecycle/runs.h"
#include "lifecycle/steps.h"
#include "lifecycle/units.h"
#include "store/blocking.h"
#include "store/tree.h"
#include "store/url.h"

/* An object that has been written over its moved self may still be on its way back from there. */
#define OUTDATED_COPY_LIFE_NS (FORE_SECOND_NS * 24 * 3600)

/* The copy goes first, or it would take the original's place. */
static enum fore_status remove_both(const struct fore_step *step, struct fore_error *error)
{
    enum fore_status status =
        step->item->is_head ? fore_step_remove_signpost(step, error) : FORE_OK;

    if (status == FORE_OK)
        status = fore_step_remove_copy(step, error);
    return status == FORE_OK ? fore_step_remove_original(step, error) : status;
}

static bool is_the_checkpoints(const struct fore_unit *unit, const struct fore_item *item)
{
    return fore_name_is_ours(item->key + strlen(unit->name));
}

static enum fore_status remove_swept_copy(const struct fore_step *step, struct fore_error *error)
{
    return is_the_checkpoints(step->unit, step->item) ? fore_step_remove_copy(step, error)
                                                      : FORE_OK;
}

static enum fore_status remove_tombstone(const struct fore_step *step, struct fore_error *error)
{
    struct fore_pass *pass = step->pass;
    char *folder = fore_folder_url(pass->root, step->unit->name);
    char *url = folder != NULL ? fore_url_join(folder, FORE_TOMBSTONE_NAME) : NULL;
    enum fore_status status =
        url != NULL ? fore_store_remove(pass->stores, url, error) : fore_fail_memory(error);

    if (status == FORE_OK && fore_store_has_folders(folder))
        status = fore_store_sweep(pass->stores, folder, error);

    free(folder);
    free(url);
    return status;
}

/* The tombstone goes last, since it is how the rest is known to be a swept checkpoint's. */
static enum fore_status remove_swept_copies(const struct fore_step *step, struct fore_error *error)
{
    enum fore_status status = fore_steps_take(step, remove_swept_copy, 0, step->unit->count, error);

    return status == FORE_OK && step->pass->cold != NULL ? remove_tombstone(step, error) : status;
}

enum fore_status fore_unit_expire(struct fore_pass *pass, const struct fore_unit *unit,
                                  const char **waits, struct fore_error *error)
{
    struct fore_step step = {.pass = pass, .unit = unit};
    enum fore_status status = fore_tenure_confirm(pass->tenure, error);

    if (status == FORE_OK && unit->count > 1 && unit->kind != FORE_UNIT_RETIRED)
        status = fore_steps_take(&step, fore_step_confirm, 0, unit->count, error);

    if (status == FORE_OK && unit->series != NULL) {
        status = fore_runs_retire(unit, waits, error);
        return status == FORE_OK && *waits == NULL ? remove_swept_copies(&step, error) : status;
    }

    if (status == FORE_OK)
        status = fore_steps_take(&step, remove_both, 0, unit->head_count, error);
    if (status == FORE_OK)
        status = fore_steps_take(&step, remove_both, unit->head_count, unit->count, error);
    return status;
}

static bool is_outdated(const struct fore_pass *pass, const struct fore_item *item)
{
    return item->is_present && item->moved != NULL && !fore_item_is_recorded(item) &&
           item->written_ns + OUTDATED_COPY_LIFE_NS <= fore_pass_now_ns(pass);
}

bool fore_unit_is_untidy(const struct fore_pass *pass, const struct fore_unit *unit)
{
    bool is_untidy = false;

    for (size_t i = 0; i < unit->count; i++) {
        /* Direct readers then take all of it from the cold store. */
        if (unit->items[i]->is_head && !unit->items[i]->is_present)
            return false;

        is_untidy |= is_outdated(pass, unit->items[i]);
    }
    return is_untidy;
}

static enum fore_status remove_outdated_copy(const struct fore_step *step, struct fore_error *error)
{
    if (!is_outdated(step->pass, step->item))
        return FORE_OK;

    enum fore_status status = fore_step_confirm(step, error);

    if (status == FORE_OK && step->item->is_head)
        status = fore_step_remove_signpost(step, error);
    return status == FORE_OK ? fore_step_remove_copy(step, error) : status;
}

enum fore_status fore_unit_tidy(struct fore_pass *pass, const struct fore_unit *unit,
                                struct fore_error *error)
{
    struct fore_step step = {.pass = pass, .unit = unit};

    return unit->kind == FORE_UNIT_SWEPT
               ? remove_swept_copies(&step, error)
               : fore_steps_take(&step, remove_outdated_copy, 0, unit->count, error);
}
