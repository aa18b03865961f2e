/* Retiring and sweeping. A checkpoint leaves the catalog before its leases are looked at, and an
 * attempt's marks go after its files, so a kill at any point leaves work that a later sweep finds.
 */

#include "checkpoint/retention.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "checkpoint/beacon.h"
#include "checkpoint/booking.h"
#include "checkpoint/bulk.h"
#include "checkpoint/catalog.h"
#include "format/checkpoint_manifest.h"
#include "store/blocking.h"
#include "store/moved.h"
#include "store/page.h"
#include "store/url.h"

/* So many of the newest may turn out to be gone, and the right number still be kept. */
#define INSPECTED_BEYOND_KEEP 32

#define S3_PREFIX "s3://"

static enum fore_status put_mark(const struct fore_series *series, struct fore_name name,
                                 uint64_t until_ns, struct fore_error *error)
{
    char *folder = fore_url_join(series->url, FORE_CATALOG_FOLDER);
    struct fore_buffer text = {0};

    fore_deadline_write(&text, until_ns);

    enum fore_status status = folder != NULL
                                  ? fore_put_named(series->stores, folder, name.text, &text, error)
                                  : fore_fail_memory(error);

    fore_buffer_fini(&text);
    free(folder);
    return status;
}

enum fore_status fore_series_mark_begun(const struct fore_series *series, struct fore_save_id id,
                                        struct fore_error *error)
{
    return put_mark(series, fore_save_name(id, FORE_BEGUN_SUFFIX), 0, error);
}

static size_t choose_retired(const struct fore_series *series, bool *retired)
{
    size_t count = fore_catalog_count(&series->catalog);
    size_t chosen = 0;

    fore_rules_retire(fore_catalog_commits(&series->catalog), count, series->retention, retired);

    for (size_t i = 0; i < count; i++)
        chosen += retired[i];
    return chosen;
}

enum fore_status fore_series_retire_chosen(struct fore_series *series, bool *retired,
                                           size_t *retired_count, struct fore_error *error)
{
    const struct fore_commit *commits = fore_catalog_commits(&series->catalog);
    size_t count = fore_catalog_count(&series->catalog);
    struct fore_bulk removals = {.operation = FORE_REMOVE};
    enum fore_status status = fore_bookings_honour(series, retired, error);

    *retired_count = 0;

    for (size_t i = 0; status == FORE_OK && i < count; i++) {
        if (!retired[i])
            continue;

        ++*retired_count;
        status = put_mark(series, fore_save_name(commits[i].id, FORE_RETIRED_SUFFIX),
                          fore_wall_ns() + series->settings.grace_ns, error);

        /* A full disk has no room for the mark. Without it, the files go at once. */
        if (status == FORE_IO && series->settings.grace_ns == 0)
            status = FORE_OK;
        else if (status == FORE_IO)
            fore_error_append(error, "; with a grace of 0s, nothing has to be written");

        fore_bulk_add(&removals,
                      fore_catalog_url(series->url, fore_commit_name(commits[i].sequence).text), i);
    }

    if (status == FORE_OK)
        status = fore_bulk_run(&removals, series->stores, error);
    if (status == FORE_OK && *retired_count > 0)
        status = fore_catalog_read(series, false, error);

    fore_bulk_fini(&removals);
    return status;
}

enum fore_status fore_series_retire(struct fore_series *series, size_t *retired_count,
                                    struct fore_error *error)
{
    bool *retired = calloc(fore_catalog_count(&series->catalog) + 1, sizeof *retired);
    enum fore_status status = FORE_OK;

    *retired_count = 0;
    if (retired == NULL)
        return fore_fail_memory(error);

    if (choose_retired(series, retired) > 0) {
        status =
            fore_catalog_inspect(series, series->retention.keep + INSPECTED_BEYOND_KEEP, error);
        choose_retired(series, retired);

        if (status == FORE_OK)
            status = fore_series_retire_chosen(series, retired, retired_count, error);
    }

    free(retired);
    return status;
}

struct erasure {
    const char *folder;
    bool is_copy;
    bool has_signpost;
    struct fore_bulk removals;
};

/* We make no links, so what lies behind one is somebody else's. */
static bool is_behind_link(const char *folder, const char *name)
{
    char path[PATH_MAX];
    struct stat status;

    snprintf(path, sizeof path, "%s/%.*s", folder, (int)strcspn(name, "/"), name);
    return fore_url_is_path(folder) && strchr(name, '/') != NULL && lstat(path, &status) == 0 &&
           S_ISLNK(status.st_mode);
}

static enum fore_status note_file(void *context, const char *name,
                                  const struct fore_object_info *info, struct fore_error *error)
{
    struct erasure *erasure = context;

    (void)info;
    (void)error;

    bool is_ours = erasure->is_copy ? fore_name_is_a_copys(name) : fore_name_is_ours(name);
    bool is_signpost = strcmp(name, FORE_SIGNPOST_NAME) == 0;

    erasure->has_signpost |= is_signpost;
    if ((is_ours || is_signpost) && !is_behind_link(erasure->folder, name))
        fore_bulk_add(&erasure->removals, fore_url_join(erasure->folder, name), 0);
    return FORE_OK;
}

/* The marks are those of one attempt. */
static enum fore_status erase_files(struct fore_series *series, const struct fore_mark *marks,
                                    size_t count, struct fore_error *error)
{
    char *folder = fore_series_folder(series, marks->id);
    struct erasure erasure = {folder, .removals = {.operation = FORE_REMOVE}};

    for (size_t i = 0; i < count; i++)
        erasure.is_copy |= marks[i].kind == FORE_MARK_COPY;

    enum fore_status status =
        folder != NULL ? fore_store_list(series->stores, folder, note_file, &erasure, error)
                       : fore_fail_memory(error);

    /* Lifecycle rules remove a moved one's copy only on this word. A full disk has no room for it.
     */
    if (status == FORE_OK && erasure.has_signpost &&
        (status = fore_put_named(series->stores, folder, FORE_TOMBSTONE_NAME,
                                 &(struct fore_buffer){0}, error)) == FORE_IO)
        status = FORE_OK;

    if (status == FORE_OK)
        status = fore_bulk_run(&erasure.removals, series->stores, error);

    /* Many policies allow objects to be deleted, but not unfinished uploads to be listed. */
    if (status == FORE_OK &&
        (status = fore_store_sweep(series->stores, folder, error)) == FORE_DENIED)
        status = FORE_OK;

    fore_bulk_fini(&erasure.removals);
    free(folder);
    return status;
}

static int compare_marks(const void *left, const void *right)
{
    return strcmp(((const struct fore_mark *)left)->name.text,
                  ((const struct fore_mark *)right)->name.text);
}

enum fate {
    STAYING,
    RETIRED,
    ABANDONED
};

static enum fate find_fate(const struct fore_catalog *catalog, const struct fore_mark *marks,
                           size_t count, uint64_t horizon_ns)
{
    bool begun = false;

    if (fore_catalog_find(catalog, marks->id) != NULL)
        return STAYING;

    for (size_t i = 0; i < count; i++) {
        if (marks[i].kind == FORE_MARK_RETIRED)
            return RETIRED;
        begun |= marks[i].kind == FORE_MARK_BEGUN;
    }

    /* A record that cannot be read may be this attempt's. */
    for (size_t i = 0; i < fore_catalog_count(catalog); i++) {
        if (fore_catalog_commits(catalog)[i].condition == FORE_COMMIT_UNREADABLE)
            return STAYING;
    }
    return begun && marks->id.started_ns < horizon_ns ? ABANDONED : STAYING;
}

/* Adds the marks that can go. `*held` says whether a lease or a grace period still runs. */
static enum fore_status weigh_marks(struct fore_series *series, const struct fore_mark *marks,
                                    size_t count, bool doomed, struct fore_bulk *removals,
                                    bool *held, struct fore_error *error)
{
    struct fore_bulk reads = {.operation = FORE_GET, .limit_bytes = FORE_RECORD_BYTES_MAX};

    for (size_t i = 0; i < count; i++) {
        if (marks[i].kind == FORE_MARK_LEASE || (doomed && marks[i].kind == FORE_MARK_RETIRED))
            fore_bulk_add(&reads, fore_catalog_url(series->url, marks[i].name.text), i);
    }

    enum fore_status status = fore_bulk_run(&reads, series->stores, error);

    for (size_t i = 0; status == FORE_OK && i < fore_bulk_count(&reads); i++) {
        const struct fore_bulk_item *item = fore_bulk_item(&reads, i);
        uint64_t until_ns;

        if (fore_deadline_parse(fore_buffer_view(&item->content), &until_ns) &&
            until_ns > fore_wall_ns())
            *held = true;
        else if (marks[item->tag].kind == FORE_MARK_LEASE)
            fore_bulk_add(removals, strdup(item->url), 0);
    }

    for (size_t i = 0; doomed && !*held && i < count; i++) {
        if (marks[i].kind != FORE_MARK_LEASE)
            fore_bulk_add(removals, fore_catalog_url(series->url, marks[i].name.text), 0);
    }

    fore_bulk_fini(&reads);
    return status;
}

/* The marks are those of one attempt. */
static enum fore_status sweep_attempt(struct fore_series *series, const struct fore_mark *marks,
                                      size_t count, bool doomed, struct fore_sweep_report *report,
                                      struct fore_error *error)
{
    struct fore_bulk removals = {.operation = FORE_REMOVE};
    bool held = false;
    enum fore_status status = weigh_marks(series, marks, count, doomed, &removals, &held, error);

    if (status == FORE_OK && doomed && !held)
        status = erase_files(series, marks, count, error);
    if (status == FORE_OK)
        status = fore_bulk_run(&removals, series->stores, error);

    report->deleted += doomed && !held;
    report->waiting += doomed && held;
    fore_bulk_fini(&removals);
    return status;
}

/* Returns their count. Those of one attempt are then side by side. */
static size_t sort_marks(struct fore_catalog *catalog, struct fore_mark **marks)
{
    size_t count = FORE_ITEM_COUNT(catalog->marks, struct fore_mark);

    *marks = FORE_ITEMS(catalog->marks, struct fore_mark);
    if (count > 0)
        qsort(*marks, count, sizeof **marks, compare_marks);
    return count;
}

static size_t count_of_first_attempt(const struct fore_mark *marks, size_t count)
{
    size_t own = 1;

    while (own < count && fore_save_id_equal(marks[own].id, marks->id))
        own++;
    return own;
}

static bool has_abandoned(struct fore_catalog *catalog, uint64_t horizon_ns)
{
    struct fore_mark *marks;

    for (size_t left = sort_marks(catalog, &marks), own; left > 0; marks += own, left -= own) {
        own = count_of_first_attempt(marks, left);
        if (find_fate(catalog, marks, own, horizon_ns) == ABANDONED)
            return true;
    }
    return false;
}

enum fore_status fore_series_sweep(struct fore_series *series, struct fore_sweep_report *report,
                                   struct fore_error *error)
{
    struct fore_catalog *catalog = &series->catalog;
    uint64_t horizon_ns =
        fore_rules_horizon_ns(fore_catalog_commits(catalog), fore_catalog_count(catalog));
    struct fore_mark *marks;

    *report = (struct fore_sweep_report){0};

    /* A listing can miss a record that is made meanwhile, and yet show a later one. The next
     * listing has all from before this horizon. */
    enum fore_status status =
        has_abandoned(catalog, horizon_ns) ? fore_catalog_read(series, false, error) : FORE_OK;
    size_t left = sort_marks(catalog, &marks);

    while (status == FORE_OK && left > 0) {
        size_t own = count_of_first_attempt(marks, left);
        bool doomed = find_fate(catalog, marks, own, horizon_ns) != STAYING;

        status = sweep_attempt(series, marks, own, doomed, report, error);
        marks += own;
        left -= own;
    }
    return status;
}

/* Returns how many the attempt has. */
static size_t find_marks(struct fore_catalog *catalog, struct fore_save_id id,
                         struct fore_mark **marks)
{
    size_t left = sort_marks(catalog, marks);

    for (; left > 0 && !fore_save_id_equal((*marks)->id, id); left--)
        ++*marks;
    return left > 0 ? count_of_first_attempt(*marks, left) : 0;
}

enum fore_status fore_series_find_lease(struct fore_series *series, struct fore_save_id id,
                                        bool *held, struct fore_error *error)
{
    struct fore_bulk unwanted = {.operation = FORE_REMOVE};
    struct fore_mark *marks;
    size_t count = find_marks(&series->catalog, id, &marks);

    *held = false;

    enum fore_status status = weigh_marks(series, marks, count, false, &unwanted, held, error);

    fore_bulk_fini(&unwanted);
    return status;
}

enum fore_status fore_series_erase(struct fore_series *series, struct fore_save_id id, bool *held,
                                   struct fore_error *error)
{
    struct fore_sweep_report report = {0};
    struct fore_mark *marks;
    size_t count = find_marks(&series->catalog, id, &marks);
    enum fore_status status =
        count > 0 ? sweep_attempt(series, marks, count, true, &report, error) : FORE_OK;

    *held = report.waiting > 0;
    return status;
}

static enum fore_status list_strays(const struct fore_series *series, struct fore_texts *strays,
                                    struct fore_error *error)
{
    char *url = fore_url_join(series->url, FORE_CATALOG_FOLDER);
    struct fore_page page = {.leftovers = true};
    struct fore_request request = {
        .operation = FORE_LIST, .url = url, .page = &page, .impatient = true};
    enum fore_status status = url != NULL ? FORE_OK : fore_fail_memory(error);

    for (bool more = true; status == FORE_OK && more; more = page.cursor.length > 0) {
        struct fore_object_info info;
        const char *name;
        size_t place = 0;

        status = fore_store_run(series->stores, &request, 1, NULL, error);

        while (status == FORE_OK && (name = fore_page_next(&page, &place, &info)) != NULL) {
            if (name[0] != 0 && strchr(name, '/') == NULL)
                status = fore_texts_add(strays, name, error);
        }
    }

    fore_page_fini(&page);
    free(url);
    return status;
}

void fore_series_make_way(struct fore_series *series, struct fore_texts *strays)
{
    struct fore_sweep_report report;
    struct fore_error ignored;

    /* S3 keeps nothing of a write that is cut short. */
    if (strncmp(series->url, S3_PREFIX, strlen(S3_PREFIX)) == 0 ||
        list_strays(series, strays, &ignored) != FORE_OK)
        return;

    /* The sweep after the commit reports what goes wrong here. */
    if (fore_url_is_path(series->url) && fore_catalog_read(series, true, &ignored) == FORE_OK &&
        fore_series_sweep(series, &report, &ignored) != FORE_OK)
        return;
}

enum fore_status fore_series_discard_strays(const struct fore_series *series,
                                            const struct fore_texts *strays,
                                            struct fore_error *error)
{
    struct fore_bulk discards = {.operation = FORE_DISCARD};

    for (size_t i = 0; i < strays->count; i++)
        fore_bulk_add(&discards, fore_catalog_url(series->url, strays->items[i]), i);

    enum fore_status status = fore_bulk_run(&discards, series->stores, error);

    fore_bulk_fini(&discards);
    return status;
}
