/* The steps that actions share. Each keeps its item true to what the stores hold. */

#include "lifecycle/steps.h"

#include <stdlib.h>

#include "base/parallel.h"
#include "store/blocking.h"
#include "store/guarded.h"
#include "store/url.h"

struct walk {
    const struct fore_step *common;
    fore_step_function *function;
    size_t first;
};

static enum fore_status take_one(void *context, size_t number, struct fore_error *error)
{
    const struct walk *walk = context;
    struct fore_step step = *walk->common;

    step.item = step.unit->items[walk->first + number];

    char *url = fore_url_join(step.pass->root, step.item->key);
    enum fore_status status =
        url != NULL ? fore_tenure_confirm(step.pass->tenure, error) : fore_fail_memory(error);

    step.url = url;
    if (status == FORE_OK)
        status = walk->function(&step, error);
    if (status != FORE_OK && step.unit->count > 1)
        fore_error_prefix(error, "%s", step.item->key);

    free(url);
    return status;
}

enum fore_status fore_steps_take(const struct fore_step *common, fore_step_function *function,
                                 size_t first, size_t end, struct fore_error *error)
{
    struct walk walk = {common, function, first};

    if (end - first <= 1)
        return end > first ? take_one(&walk, 0, error) : FORE_OK;
    return fore_parallel_for(end - first, FORE_PASS_THREADS, take_one, &walk, error);
}

/* Removing one name of a file changes the inode of its others. */
static enum fore_status confirm_inode(const struct fore_step *step, struct fore_error *error)
{
    const struct fore_item *item = step->item;
    struct stat status;

    if (item->changed_ns != 0 && !item->has_other_names && stat(step->url, &status) == 0 &&
        fore_inode_changed_ns(&status) != item->changed_ns)
        return fore_fail(error, FORE_CHANGED, "it has been changed since it was examined");
    return FORE_OK;
}

enum fore_status fore_step_confirm(const struct fore_step *step, struct fore_error *error)
{
    if (!step->item->is_present)
        return FORE_OK;

    enum fore_status status =
        fore_store_confirm(step->pass->stores, step->url, &step->item->info, NULL, error);

    return status == FORE_OK ? confirm_inode(step, error) : status;
}

enum fore_status fore_step_remove_original(const struct fore_step *step, struct fore_error *error)
{
    if (!step->item->is_present)
        return FORE_OK;

    enum fore_status status = confirm_inode(step, error);

    if (status == FORE_OK)
        status = fore_store_remove_version(step->pass->stores, step->url, &step->item->info, error);

    step->item->is_present = status != FORE_OK;
    return status;
}

enum fore_status fore_step_remove_copy(const struct fore_step *step, struct fore_error *error)
{
    struct fore_item *item = step->item;

    if (item->moved == NULL)
        return FORE_OK;

    enum fore_status status = fore_moved_remove(step->pass->stores, fore_pass_roots(step->pass),
                                                item->key, item->moved, error);

    if (status == FORE_OK) {
        fore_moved_fini(item->moved);
        item->moved = NULL;
    }
    return status;
}

enum fore_status fore_step_remove_signpost(const struct fore_step *step, struct fore_error *error)
{
    if (step->pass->cold == NULL)
        return FORE_OK;

    char *url = fore_string_format("%.*s" FORE_SIGNPOST_NAME,
                                   (int)fore_key_folder_length(step->url), step->url);
    enum fore_status status =
        url != NULL ? fore_store_remove(step->pass->stores, url, error) : fore_fail_memory(error);

    free(url);
    return status;
}
