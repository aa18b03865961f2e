/* Lists the origin and then its records, and finds out how old each object is. */

#include "lifecycle/inventory.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/parallel.h"
#include "base/random.h"
#include "format/manifest.h"
#include "lifecycle/timetable_files.h"
#include "store/blocking.h"
#include "store/url.h"
#include "store/version.h"

#define HELD_FOR_LINK "a symbolic link leads to it or through it"

struct lister {
    struct fore_pass *pass;
    struct fore_view folder;
    bool is_of_records;
};

static enum fore_status add_item(void *context, const char *name,
                                 const struct fore_object_info *info, struct fore_error *error)
{
    const struct lister *lister = context;
    struct fore_pass *pass = lister->pass;
    struct fore_error ignored;
    char key[FORE_KEY_BYTES_MAX + 2];

    snprintf(key, sizeof key, "%.*s%s", FORE_VIEW_ARGUMENTS(lister->folder), name);

    char *pairing = strstr(key, "/" FORE_PAIRING_NAME);

    if (pairing != NULL) {
        pairing[1] = 0;
        return fore_texts_add(&pass->foreign, key, error);
    }

    /* What no node could serve is no part of the mount. */
    if (fore_location_check((struct fore_location){pass->mount, key}, &ignored) != FORE_OK)
        return FORE_OK;
    if (fore_pass_item_count(pass) == FORE_PASS_OBJECTS_MAX)
        return fore_fail(error, FORE_UNSUPPORTED,
                         "its rules cover more than %d objects; give them narrower prefixes",
                         FORE_PASS_OBJECTS_MAX);

    struct fore_item item = {.key = fore_region_text(&pass->memory, key),
                             .is_present = !lister->is_of_records,
                             .info = *info,
                             .span_length = strlen(key)};

    if (lister->is_of_records)
        item.moved = fore_region_take(&pass->memory, sizeof *item.moved);
    if (item.key == NULL || (lister->is_of_records && item.moved == NULL))
        return fore_fail_memory(error);

    fore_buffer_append(&pass->items, &item, sizeof item);
    return pass->items.failed ? fore_fail_memory(error) : FORE_OK;
}

static enum fore_status list(struct fore_pass *pass, const char *prefix, bool is_of_records,
                             struct fore_error *error)
{
    struct lister lister = {pass, fore_view_of_text(prefix), is_of_records};
    char *root = is_of_records ? fore_moved_url(pass->root, NULL) : strdup(pass->root);
    char *folder = root != NULL ? fore_folder_url(root, prefix) : NULL;
    enum fore_status status = folder != NULL
                                  ? fore_store_list(pass->stores, folder, add_item, &lister, error)
                                  : fore_fail_memory(error);

    free(folder);
    free(root);
    return status;
}

/* A dataset in a folder above the prefix may have its shards under it. */
static enum fore_status add_manifests_above(struct fore_pass *pass, const char *prefix,
                                            bool is_of_records, struct fore_error *error)
{
    enum fore_status status = FORE_OK;

    for (const char *end = prefix; status == FORE_OK && *end != 0; end = strchr(end, '/') + 1) {
        struct lister lister = {
            pass, {(const uint8_t *)prefix, (size_t)(end - prefix)}, is_of_records};
        char key[FORE_KEY_BYTES_MAX + sizeof FORE_MANIFEST_NAME];
        struct fore_object_info info;

        snprintf(key, sizeof key, "%.*s" FORE_MANIFEST_NAME, FORE_VIEW_ARGUMENTS(lister.folder));

        char *url =
            is_of_records ? fore_moved_url(pass->root, key) : fore_url_join(pass->root, key);

        status = url != NULL ? fore_store_stat(pass->stores, url, &info, error)
                             : fore_fail_memory(error);
        if (status == FORE_OK)
            status = add_item(&lister, FORE_MANIFEST_NAME, &info, error);
        else if (status == FORE_NOT_FOUND)
            status = FORE_OK;
        else
            fore_error_prefix(error, "%s", key);
        free(url);
    }
    return status;
}

static bool is_listed_with_another(const struct fore_chapter *chapter, size_t number)
{
    const struct fore_rule *rules = fore_chapter_rules(chapter);

    for (size_t i = 0; i < fore_chapter_count(chapter); i++) {
        if (fore_rule_covers(&rules[i], fore_view_of_text(rules[number].prefix)) &&
            (i < number || strcmp(rules[i].prefix, rules[number].prefix) != 0))
            return true;
    }
    return false;
}

static int compare_items(const void *first, const void *second)
{
    return strcmp(((const struct fore_item *)first)->key, ((const struct fore_item *)second)->key);
}

/* Leaves one item for each key. */
static void sort(struct fore_pass *pass)
{
    struct fore_item *items = fore_pass_items(pass);
    size_t count = fore_pass_item_count(pass);
    size_t kept = 0;

    if (count > 0)
        qsort(items, count, sizeof *items, compare_items);

    for (size_t i = 0; i < count; i++) {
        if (kept == 0 || strcmp(items[kept - 1].key, items[i].key) != 0) {
            items[kept++] = items[i];
        } else if (items[i].is_present) {
            items[kept - 1].is_present = true;
            items[kept - 1].info = items[i].info;
        } else {
            items[kept - 1].moved = items[i].moved;
        }
    }
    pass->items.length = kept * sizeof *items;
}

static void hold_foreign(struct fore_pass *pass)
{
    for (size_t i = 0; i < pass->foreign.count; i++) {
        const char *folder = pass->foreign.items[i];

        for (size_t number = 0; number < fore_pass_item_count(pass); number++) {
            struct fore_item *item = &fore_pass_items(pass)[number];

            if (strncmp(item->key, folder, strlen(folder)) == 0)
                item->hold = "it lies in a cold store, or in another mount that has one";
        }
    }
}

static enum fore_status read_record(void *context, size_t number, struct fore_error *error)
{
    struct fore_pass *pass = context;
    struct fore_item *item = &fore_pass_items(pass)[number];

    if (item->moved == NULL)
        return FORE_OK;

    enum fore_status status =
        fore_moved_read(pass->stores, pass->root, item->key, item->moved, error);

    if (status == FORE_OK && !item->is_present) {
        item->info = item->moved->original;
        item->written_ns = item->moved->written_ns;
    }
    if (status != FORE_NOT_FOUND && status != FORE_CORRUPT && status != FORE_UNSUPPORTED)
        return status == FORE_OK ? fore_tenure_confirm(pass->tenure, error) : status;

    fore_moved_fini(item->moved);
    item->moved = NULL;
    item->hold = "the record of its move cannot be read";
    return FORE_OK;
}

char *fore_inventory_key_of(const struct fore_pass *pass, const char *url)
{
    if (!fore_url_is_path(url) || !fore_url_is_path(pass->mount->url))
        return fore_mount_key_of(pass->mount, url);

    char *root = realpath(pass->mount->url, NULL);
    char *path = realpath(url, NULL);
    char *key = root != NULL && path != NULL ? fore_url_relative(root, path)
                                             : fore_mount_key_of(pass->mount, url);

    free(root);
    free(path);
    return key;
}

/* Tools that unpack or copy files keep their old times, so a file's age counts from the last change
 * to its inode. And a name that passes through a link may stand for a file under no rule. */
static enum fore_status examine_file(struct fore_pass *pass, struct fore_item *item,
                                     struct fore_error *error)
{
    char *path = fore_url_join(pass->mount->url, item->key);
    struct stat status;

    if (path == NULL)
        return fore_fail_memory(error);

    char *key = fore_inventory_key_of(pass, path);
    struct fore_item *target = key != NULL ? fore_inventory_find(pass, key) : NULL;

    if (target != item)
        item->hold = HELD_FOR_LINK;
    if (target != item && target != NULL)
        target->hold = HELD_FOR_LINK;

    if (stat(path, &status) == 0) {
        item->changed_ns = fore_inode_changed_ns(&status);
        item->has_other_names = status.st_nlink > 1;
        item->written_ns = fore_max(item->written_ns, item->changed_ns);
    } else {
        item->hold = "it is no longer there";
    }

    free(key);
    free(path);
    return fore_tenure_confirm(pass->tenure, error);
}

uint64_t fore_inventory_name_version(const char *key, const struct fore_object_info *info)
{
    uint64_t name = fore_seed_derive(fore_timetable_name(key), fore_timetable_name(info->version));

    return fore_seed_derive(name, info->modified_ns) >> 1;
}

static enum fore_status date_items(struct fore_pass *pass, struct fore_error *error)
{
    struct fore_timetable written = {0};
    char *folder = fore_url_join(pass->root, FORE_RECLASSED_FOLDER);
    enum fore_status status = folder != NULL
                                  ? fore_timetable_load(pass->stores, folder, &written, error)
                                  : fore_fail_memory(error);

    for (size_t i = 0; status == FORE_OK && i < fore_pass_item_count(pass); i++) {
        struct fore_item *item = &fore_pass_items(pass)[i];

        if (!item->is_present)
            continue;

        item->written_ns =
            fore_timetable_get(&written, fore_inventory_name_version(item->key, &item->info));
        if (item->written_ns == 0)
            item->written_ns = item->info.modified_ns;

        if (item->written_ns == 0 || item->info.version[0] == 0)
            item->hold = "its store gives it no time or no version";
        if (fore_url_is_path(pass->root))
            status = examine_file(pass, item, error);
    }

    fore_timetable_fini(&written);
    free(folder);
    return status;
}

enum fore_status fore_inventory_take(struct fore_pass *pass, struct fore_error *error)
{
    const struct fore_chapter *chapter = pass->spec->chapter;
    enum fore_status status = FORE_OK;

    for (size_t i = 0; status == FORE_OK && i < fore_chapter_count(chapter); i++) {
        const char *prefix = fore_chapter_rules(chapter)[i].prefix;

        if (is_listed_with_another(chapter, i))
            continue;

        status = list(pass, prefix, false, error);
        if (status == FORE_OK)
            status = add_manifests_above(pass, prefix, false, error);

        if (status == FORE_OK && pass->cold != NULL)
            status = list(pass, prefix, true, error);
        if (status == FORE_OK && pass->cold != NULL)
            status = add_manifests_above(pass, prefix, true, error);
    }

    if (status != FORE_OK)
        return fore_error_wrap(error, status, "listing it");

    sort(pass);
    hold_foreign(pass);
    status = fore_parallel_for(fore_pass_item_count(pass), FORE_PARALLEL_THREADS_MAX, read_record,
                               pass, error);
    return status == FORE_OK ? date_items(pass, error) : status;
}

void fore_inventory_fini(struct fore_pass *pass)
{
    for (size_t i = 0; i < fore_pass_item_count(pass); i++) {
        if (fore_pass_items(pass)[i].moved != NULL)
            fore_moved_fini(fore_pass_items(pass)[i].moved);
    }
    fore_buffer_fini(&pass->items);
    fore_texts_fini(&pass->foreign);
}

struct fore_item *fore_inventory_find(const struct fore_pass *pass, const char *key)
{
    struct fore_item wanted = {.key = key};
    size_t count = fore_pass_item_count(pass);

    return count > 0 ? bsearch(&wanted, pass->items.data, count, sizeof wanted, compare_items)
                     : NULL;
}

struct fore_item *fore_inventory_find_beside(const struct fore_pass *pass, const char *key,
                                             const char *name)
{
    char beside[FORE_KEY_BYTES_MAX + 2];

    snprintf(beside, sizeof beside, "%.*s%s", (int)fore_key_folder_length(key), key, name);
    return fore_inventory_find(pass, beside);
}
