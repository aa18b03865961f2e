/* A merged document is written before its sources are removed, so no time is ever missing. */

#include "lifecycle/timetable_files.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/random.h"
#include "base/texts.h"
#include "cache/folder.h"
#include "lifecycle/rulebook.h"
#include "store/blocking.h"
#include "store/document.h"
#include "store/moved.h"
#include "store/url.h"

#define FORMAT_NAME "forefeed-times"
#define NAME_START "times-"
#define DOCUMENT_BYTES_MAX (64 * FORE_MIB)
#define UNMERGED_MAX 16
#define LISTINGS_MAX 20

struct stretch {
    uint64_t since_ns;
    uint64_t until_ns;
};

struct loading {
    struct fore_stores *stores;
    const char *folder;
    struct fore_timetable *table;

    struct fore_texts names; /* of those that have been read */
    struct fore_buffer stretches;
    bool has_missed_one;
};

enum fore_status fore_timetable_store(struct fore_stores *stores, const char *folder,
                                      const struct fore_timetable *table, struct fore_error *error)
{
    char name[sizeof NAME_START + 2 * sizeof(uint64_t)];

    snprintf(name, sizeof name, NAME_START "%016" PRIx64,
             fore_seed_derive(fore_wall_ns(), fore_now_ns() ^ (uint64_t)gettid()));
    return fore_document_put(stores, fore_url_join(folder, name), FORMAT_NAME,
                             fore_timetable_write(table), true, error);
}

static enum fore_status take_document(void *context, const char *name,
                                      const struct fore_object_info *info, struct fore_error *error)
{
    struct loading *loading = context;
    struct stretch stretch;
    json_t *document;

    if (strncmp(name, NAME_START, strlen(NAME_START)) != 0 ||
        fore_texts_find(&loading->names, name) < loading->names.count)
        return FORE_OK;

    enum fore_status status =
        fore_document_get(loading->stores, fore_url_join(loading->folder, name), FORMAT_NAME,
                          DOCUMENT_BYTES_MAX, &document, error);

    if (status == FORE_NOT_FOUND) {
        loading->has_missed_one = true;
        return FORE_OK;
    }
    if (status != FORE_OK && status != FORE_CORRUPT)
        return fore_error_wrap(error, status, "%s", name);

    if (fore_timetable_read(loading->table, document, &stretch.since_ns, &stretch.until_ns))
        fore_buffer_append(&loading->stretches, &stretch, sizeof stretch);
    else
        loading->table->floor_ns = fore_max(loading->table->floor_ns, info->modified_ns);

    json_decref(document);
    return fore_texts_add(&loading->names, name, error);
}

static int compare_starts(const void *first, const void *second)
{
    return fore_compare(((const struct stretch *)first)->since_ns,
                        ((const struct stretch *)second)->since_ns);
}

/* One listing may miss both a merged document and its sources. The next has the former. */
static enum fore_status load(struct loading *loading, struct fore_error *error)
{
    enum fore_status status = FORE_OK;

    fore_timetable_fini(loading->table);

    for (size_t listings = 0; status == FORE_OK && (listings < 2 || loading->has_missed_one);
         listings++) {
        loading->has_missed_one = false;
        status = listings < LISTINGS_MAX ? fore_store_list(loading->stores, loading->folder,
                                                           take_document, loading, error)
                                         : fore_fail(error, FORE_UNAVAILABLE, "it keeps changing");
    }

    struct stretch *stretches = FORE_ITEMS(loading->stretches, struct stretch);
    size_t count = FORE_ITEM_COUNT(loading->stretches, struct stretch);

    if (count > 0)
        qsort(stretches, count, sizeof *stretches, compare_starts);
    for (size_t i = 0; i < count; i++)
        fore_timetable_cover(loading->table, stretches[i].since_ns, stretches[i].until_ns);

    if (loading->stretches.failed)
        status = fore_fail_memory(error);

    fore_buffer_fini(&loading->stretches);
    return status == FORE_OK
               ? FORE_OK
               : fore_error_wrap(error, status, "%s", fore_url_show(loading->folder).text);
}

enum fore_status fore_timetable_load(struct fore_stores *stores, const char *folder,
                                     struct fore_timetable *table, struct fore_error *error)
{
    struct loading loading = {.stores = stores, .folder = folder, .table = table};
    enum fore_status status = load(&loading, error);

    fore_texts_fini(&loading.names);
    return status;
}

enum fore_status fore_timetable_compact(struct fore_stores *stores, const char *folder,
                                        struct fore_error *error)
{
    struct fore_timetable table = {0};
    struct loading loading = {.stores = stores, .folder = folder, .table = &table};
    enum fore_status status = load(&loading, error);
    size_t count = loading.names.count > UNMERGED_MAX ? loading.names.count : 0;

    if (status == FORE_OK && count > 0)
        status = fore_timetable_store(stores, folder, &table, error);

    for (size_t i = 0; status == FORE_OK && i < count; i++) {
        char *url = fore_url_join(folder, loading.names.items[i]);

        status = url != NULL ? fore_store_remove(stores, url, error) : fore_fail_memory(error);
        free(url);
    }

    fore_texts_fini(&loading.names);
    fore_timetable_fini(&table);
    return status;
}

enum fore_status fore_reads_folder_find(const struct fore_settings *settings,
                                        const struct fore_mount *mount, char **folder,
                                        struct fore_error *error)
{
    char *base = NULL;
    enum fore_status status = FORE_OK;

    *folder = NULL;

    if (fore_mount_shares_reads(mount)) {
        base = fore_mount_root(mount);
        *folder = base != NULL ? fore_url_join(base, FORE_LIFECYCLE_FOLDER "/reads") : NULL;
    } else if ((status = fore_buffer_folder_find(settings, &base, error)) == FORE_OK) {
        *folder = fore_string_format("%s/.reads/%016" PRIx64, base,
                                     fore_hash(mount->url, strlen(mount->url)));
    }

    free(base);
    return status == FORE_OK && *folder == NULL ? fore_fail_memory(error) : status;
}
