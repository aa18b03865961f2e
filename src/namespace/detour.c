/* Finds, lists and removes moved objects. */

#include "namespace/detour.h"

#include <stdlib.h>

#include "base/parallel.h"
#include "store/blocking.h"
#include "store/guarded.h"

struct entry {
    const char *name;
    struct fore_object_info info;
};

struct describing {
    struct fore_stores *stores;
    const char *root;
    struct fore_buffer entries;
};

enum fore_status fore_detour_find(struct fore_namespace *space, const struct fore_target *target,
                                  struct fore_moved *moved, struct fore_error *error)
{
    struct fore_error cause;

    if (target->cold_store == NULL)
        return FORE_NOT_FOUND;

    enum fore_status status =
        fore_moved_read(space->stores, target->root, target->key, moved, &cause);

    if (status != FORE_OK && status != FORE_NOT_FOUND)
        *error = cause;
    return status;
}

/* With `covering_url`, only if another version is there. */
static enum fore_status remove_moved(struct fore_namespace *space, struct fore_location location,
                                     const char *covering_url, struct fore_error *error)
{
    if (location.mount->cold_store[0] == 0)
        return FORE_OK;

    char *root = fore_mount_root(location.mount);
    char *cold = fore_confined_root(location.mount->cold_store);
    struct fore_moved moved = {0};
    struct fore_object_info info;
    enum fore_status status =
        root != NULL && cold != NULL
            ? fore_moved_read(space->stores, root, location.key, &moved, error)
            : fore_fail_memory(error);

    if (status == FORE_OK && covering_url != NULL)
        status = fore_store_stat(space->stores, covering_url, &info, error);
    if (status == FORE_OK &&
        (covering_url == NULL || !fore_object_is_as_examined(&info, &moved.original)))
        status = fore_moved_remove(space->stores, (struct fore_roots){root, cold}, location.key,
                                   &moved, error);

    fore_moved_fini(&moved);
    free(root);
    free(cold);
    return status == FORE_NOT_FOUND ? FORE_OK : status;
}

enum fore_status fore_detour_remove_outdated(struct fore_namespace *space,
                                             struct fore_location location, const char *url,
                                             struct fore_error *error)
{
    return remove_moved(space, location, url, error);
}

enum fore_status fore_detour_remove(struct fore_namespace *space, struct fore_location location,
                                    struct fore_error *error)
{
    return remove_moved(space, location, NULL, error);
}

static enum fore_status browse_records(struct fore_stores *stores, const char *root,
                                       const struct fore_browsing *browsing, struct fore_page *page,
                                       bool *more, struct fore_error *error)
{
    char *folder = root != NULL ? fore_moved_url(root, NULL) : NULL;
    enum fore_status status = folder != NULL
                                  ? fore_store_browse(stores, folder, browsing, page, more, error)
                                  : fore_fail_memory(error);

    free(folder);
    return status;
}

enum fore_status fore_detour_look_in(struct fore_namespace *space, struct fore_location folder,
                                     bool *found, struct fore_error *error)
{
    struct fore_browsing browsing = {folder.key, folder.key, true, 1};
    struct fore_page page = {0};
    bool more;

    *found = false;
    if (folder.mount->cold_store[0] == 0)
        return FORE_OK;

    char *root = fore_mount_root(folder.mount);
    enum fore_status status = browse_records(space->stores, root, &browsing, &page, &more, error);

    *found = page.entries.length > 0;
    fore_page_fini(&page);
    free(root);
    return status;
}

static enum fore_status describe(void *context, size_t number, struct fore_error *error)
{
    struct describing *describing = context;
    struct entry *entry = FORE_ITEMS(describing->entries, struct entry) + number;
    struct fore_moved moved = {0};

    if (entry->name[strlen(entry->name) - 1] == '/')
        return FORE_OK;

    enum fore_status status =
        fore_moved_read(describing->stores, describing->root, entry->name, &moved, error);

    entry->info = moved.original;
    fore_moved_fini(&moved);

    /* Reading the object says what is wrong with its record. */
    if (status == FORE_CORRUPT || status == FORE_UNSUPPORTED)
        entry->info = (struct fore_object_info){0};
    else if (status == FORE_NOT_FOUND)
        entry->name = NULL;
    else
        return status;
    return FORE_OK;
}

/* Adds the objects that a page of records stands for, and moves `after` to its last name. */
static enum fore_status add_objects(struct describing *describing, const struct fore_page *records,
                                    struct fore_page *page, size_t *room, struct fore_buffer *after,
                                    struct fore_error *error)
{
    struct entry entry;
    size_t place = 0;

    fore_buffer_clear(&describing->entries);

    while ((entry.name = fore_page_next(records, &place, &entry.info)) != NULL) {
        fore_buffer_append(&describing->entries, &entry, sizeof entry);
        fore_buffer_clear(after);
        fore_buffer_print(after, "%s", entry.name);
    }

    size_t count = FORE_ITEM_COUNT(describing->entries, struct entry);
    enum fore_status status =
        describing->entries.failed || after->failed
            ? fore_fail_memory(error)
            : fore_parallel_for(count, FORE_PARALLEL_THREADS_MAX, describe, describing, error);

    for (size_t i = 0; status == FORE_OK && i < count; i++) {
        entry = FORE_ITEMS(describing->entries, struct entry)[i];

        if (entry.name != NULL) {
            fore_page_add(page, entry.name, &entry.info);
            --*room;
        }
    }
    return status;
}

enum fore_status fore_detour_browse(struct fore_namespace *space, const struct fore_mount *mount,
                                    const struct fore_browsing *browsing, struct fore_page *page,
                                    bool *more, struct fore_error *error)
{
    *more = false;
    if (mount->cold_store[0] == 0)
        return FORE_OK;

    char *root = fore_mount_root(mount);
    struct describing describing = {.stores = space->stores, .root = root};
    struct fore_browsing rest = *browsing;
    struct fore_page records = {0};
    struct fore_buffer after = {0};
    enum fore_status status;

    /* A record that is removed meanwhile leaves room for another. */
    do {
        status = browse_records(space->stores, root, &rest, &records, more, error);
        if (status == FORE_OK)
            status = add_objects(&describing, &records, page, &rest.limit, &after, error);
        rest.after = fore_buffer_text(&after);
    } while (status == FORE_OK && *more && rest.limit > 0);

    fore_buffer_fini(&describing.entries);
    fore_buffer_fini(&after);
    fore_page_fini(&records);
    free(root);
    return status == FORE_OK && page->entries.failed ? fore_fail_memory(error) : status;
}
