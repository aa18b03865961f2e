/* Records go by key, so they stay behind when a folder is renamed at the origin. Its signpost goes
 * along, and the copy that it leads to is then no longer the old name's to replace or remove. */

#include "lifecycle/signposts.h"

#include <stdlib.h>

#include "base/parallel.h"
#include "format/checkpoint_manifest.h"
#include "format/manifest.h"
#include "lifecycle/inventory.h"
#include "store/url.h"

static const char *const head_names[] = {FORE_MANIFEST_NAME, FORE_CHECKPOINT_MANIFEST_NAME};

static enum fore_status hold_head(struct fore_pass *pass, const struct fore_item *signpost,
                                  const char *to, const char *name, struct fore_error *error)
{
    const struct fore_item *own = fore_inventory_find_beside(pass, signpost->key, name);
    char *url = fore_url_join(to, name);
    char *key = url != NULL ? fore_url_relative(pass->mount->cold_store, url) : NULL;
    struct fore_item *head = key != NULL ? fore_inventory_find(pass, key) : NULL;
    char *message = fore_string_format("readers find its copy by %s", signpost->key);
    bool has_memory = url != NULL && message != NULL;

    /* No reader follows a signpost that has a manifest beside it. */
    if (has_memory && head != NULL && head != own && head->moved != NULL &&
        (own == NULL || !own->is_present)) {
        pthread_mutex_lock(&pass->shared.lock);
        head->hold = fore_region_text(&pass->memory, message);
        has_memory = head->hold != NULL;
        pthread_mutex_unlock(&pass->shared.lock);
    }

    free(url);
    free(key);
    free(message);
    return has_memory ? FORE_OK : fore_fail_memory(error);
}

static enum fore_status honour(void *context, size_t number, struct fore_error *error)
{
    struct fore_pass *pass = context;
    const struct fore_item *item = &fore_pass_items(pass)[number];

    if (strcmp(item->key + fore_key_folder_length(item->key), FORE_SIGNPOST_NAME) != 0)
        return FORE_OK;

    char *to = NULL;
    enum fore_status status =
        fore_signpost_read(pass->stores, fore_url_join(pass->root, item->key), &to, error);

    for (size_t i = 0; status == FORE_OK && i < FORE_COUNT_OF(head_names); i++)
        status = hold_head(pass, item, to, head_names[i], error);
    free(to);

    if (status != FORE_OK && status != FORE_NOT_FOUND && status != FORE_CORRUPT)
        return fore_error_wrap(error, status, "%s", item->key);
    return fore_tenure_confirm(pass->tenure, error);
}

enum fore_status fore_signposts_honour(struct fore_pass *pass, struct fore_error *error)
{
    size_t count = pass->cold != NULL ? fore_pass_item_count(pass) : 0;

    return fore_parallel_for(count, FORE_PARALLEL_THREADS_MAX, honour, pass, error);
}
