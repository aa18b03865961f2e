/* Checkpoints and their catalogs. */

#include "lifecycle/runs.h"

#include <stdlib.h>

#include "checkpoint/booking.h"
#include "checkpoint/catalog.h"
#include "checkpoint/retention.h"
#include "format/checkpoint_manifest.h"
#include "lifecycle/inventory.h"
#include "store/url.h"

#define CLAIMED_BY_SITE "a site has booked it"

size_t fore_attempt_folder_length(const char *key)
{
    struct fore_save_id id;

    for (const char *part = key, *slash; (slash = strchr(part, '/')) != NULL; part = slash + 1) {
        if (fore_save_name_parse(part, &id) == slash)
            return (size_t)(slash + 1 - key);
    }
    return 0;
}

static bool ends_with(struct fore_view text, const char *ending)
{
    size_t length = strlen(ending);

    return text.length >= length && memcmp(text.data + text.length - length, ending, length) == 0;
}

bool fore_is_in_catalog(const struct fore_mount *mount, const char *key)
{
    struct fore_view folder = {(const uint8_t *)key, fore_key_folder_length(key)};
    const char *name = key + folder.length;
    struct fore_save_id id;
    uint64_t sequence;
    bool folder_fits = folder.length > 0
                           ? ends_with(folder, FORE_CATALOG_FOLDER "/")
                           : ends_with(fore_view_of_text(mount->url), FORE_CATALOG_FOLDER);

    return folder_fits &&
           (fore_commit_name_parse(name, &sequence) || fore_save_name_parse(name, &id) != NULL ||
            strncmp(name, FORE_BOOKING_PREFIX, strlen(FORE_BOOKING_PREFIX)) == 0);
}

static enum fore_status open_run(struct fore_pass *pass, const char *url, const char *key,
                                 struct fore_series **series, struct fore_error *error)
{
    for (size_t i = FORE_ITEM_COUNT(pass->runs, struct fore_series *); i-- > 0;) {
        *series = FORE_ITEMS(pass->runs, struct fore_series *)[i];
        if (strcmp((*series)->url, url) == 0)
            return FORE_OK;
    }

    *series = fore_series_borrow(&pass->settings, pass->stores, url);
    if (*series != NULL)
        fore_buffer_append(&pass->runs, series, sizeof(struct fore_series *));
    if (*series == NULL || pass->runs.failed) {
        fore_series_close(*series);
        return fore_fail_memory(error);
    }

    if (pass->spec->found_run != NULL)
        pass->spec->found_run(pass->spec->context, (struct fore_location){pass->mount, key});

    enum fore_status status = fore_catalog_read(*series, false, error);

    if (status == FORE_OK)
        status = fore_catalog_inspect(*series, SIZE_MAX, error);

    /* A catalog of a later version stays unknown. */
    if (status == FORE_OK || status == FORE_UNSUPPORTED)
        return fore_tenure_confirm(pass->tenure, error);
    return fore_error_wrap(error, status, "%s", key);
}

static bool has_any_mark(const struct fore_catalog *catalog, struct fore_save_id id)
{
    return fore_catalog_has_begun(catalog, id) ||
           fore_catalog_has_mark(catalog, id, FORE_MARK_LEASE);
}

static uint64_t count_newer(const struct fore_catalog *catalog, const struct fore_commit *commit)
{
    const struct fore_commit *commits = fore_catalog_commits(catalog);
    size_t count = fore_catalog_count(catalog);
    uint64_t newer = 0;

    for (size_t i = (size_t)(commit - commits) + 1; i < count; i++)
        newer +=
            commits[i].condition == FORE_COMMIT_SOUND && fore_rules_is_offered(commits, count, i);
    return newer;
}

static void classify(const struct fore_pass *pass, struct fore_unit *unit,
                     struct fore_series *series)
{
    const struct fore_catalog *catalog = &series->catalog;
    const struct fore_commit *commit = fore_catalog_find(catalog, unit->id);

    unit->kind = FORE_UNIT_CHECKPOINT;

    if (!catalog->known) {
        unit->hold = "its catalog is of a later version";
    } else if (fore_catalog_has_mark(catalog, unit->id, FORE_MARK_COPY)) {
        unit->hold = "it is a site's copy";
    } else if (commit != NULL) {
        unit->series = series;
        unit->newer_count = count_newer(catalog, commit);
    } else if (fore_catalog_has_mark(catalog, unit->id, FORE_MARK_RETIRED)) {
        unit->series = series;
        unit->kind = FORE_UNIT_RETIRED;
    } else if (has_any_mark(catalog, unit->id)) {
        unit->hold = "its save has not finished";
    } else if (fore_inventory_find_beside(pass, unit->name, FORE_TOMBSTONE_NAME) != NULL) {
        unit->kind = FORE_UNIT_SWEPT;
    }
}

enum fore_status fore_runs_place(struct fore_pass *pass, struct fore_unit *unit,
                                 struct fore_error *error)
{
    char *key = strndup(unit->name, strlen(unit->name) - 1);
    char *folder = key != NULL ? fore_url_join(pass->root, key) : NULL;
    char *url = folder != NULL ? fore_url_parent(folder) : NULL;
    struct fore_series *series;
    enum fore_status status = url != NULL ? FORE_OK : fore_fail_memory(error);

    if (status == FORE_OK) {
        fore_save_name_parse(key + fore_key_folder_length(key), &unit->id);
        key[fore_key_folder_length(key)] = 0;
        status = open_run(pass, url, key, &series, error);
    }
    if (status == FORE_OK)
        classify(pass, unit, series);

    free(key);
    free(folder);
    free(url);
    return status;
}

void fore_runs_close(struct fore_pass *pass)
{
    for (size_t i = 0; i < FORE_ITEM_COUNT(pass->runs, struct fore_series *); i++)
        fore_series_close(FORE_ITEMS(pass->runs, struct fore_series *)[i]);
    fore_buffer_fini(&pass->runs);
}

static enum fore_status find_booking(const struct fore_series *series,
                                     const struct fore_commit *commit, const char **claim,
                                     struct fore_error *error)
{
    const struct fore_commit *commits = fore_catalog_commits(&series->catalog);
    struct fore_buffer bookings = {0};
    enum fore_status status = fore_bookings_read(series, &bookings, error);

    for (size_t i = 0; i < FORE_ITEM_COUNT(bookings, struct fore_booking); i++) {
        if (fore_booking_holds(&FORE_ITEMS(bookings, struct fore_booking)[i], commits,
                               fore_catalog_count(&series->catalog), (size_t)(commit - commits),
                               fore_wall_ns()))
            *claim = CLAIMED_BY_SITE;
    }

    fore_bookings_fini(&bookings);
    return status;
}

enum fore_status fore_runs_find_claim(const struct fore_unit *unit, const char **claim,
                                      struct fore_error *error)
{
    struct fore_series *series = unit->series;
    bool is_leased = false;

    *claim = NULL;
    if (series == NULL)
        return FORE_OK;

    enum fore_status status = fore_catalog_read(series, false, error);
    const struct fore_commit *commit = fore_catalog_find(&series->catalog, unit->id);

    if (status == FORE_OK)
        status = fore_series_find_lease(series, unit->id, &is_leased, error);

    if (is_leased)
        *claim = "a reader has a lease on it";
    else if (commit == NULL)
        *claim = "its run has retired it";
    else if (status == FORE_OK)
        status = find_booking(series, commit, claim, error);
    return status;
}

static bool has_save_under_way(const struct fore_catalog *catalog)
{
    const struct fore_mark *marks = FORE_ITEMS(catalog->marks, struct fore_mark);
    uint64_t horizon_ns =
        fore_rules_horizon_ns(fore_catalog_commits(catalog), fore_catalog_count(catalog));

    for (size_t i = 0; i < FORE_ITEM_COUNT(catalog->marks, struct fore_mark); i++) {
        if (marks[i].kind == FORE_MARK_BEGUN && marks[i].id.started_ns > horizon_ns)
            return true;
    }
    return false;
}

static enum fore_status retire(struct fore_series *series, const struct fore_commit *commit,
                               const char **claim, struct fore_error *error)
{
    size_t count = fore_catalog_count(&series->catalog);
    size_t number = (size_t)(commit - fore_catalog_commits(&series->catalog));
    size_t retired_count;

    /* The last record carries the sequence on. */
    if (number == count - 1 && (count > 1 || has_save_under_way(&series->catalog))) {
        *claim = "it is the last of its run, which has others or is being saved to";
        return FORE_OK;
    }

    bool *retired = calloc(count, sizeof *retired);
    if (retired == NULL)
        return fore_fail_memory(error);

    retired[number] = true;

    enum fore_status status = fore_series_retire_chosen(series, retired, &retired_count, error);

    if (retired_count == 0)
        *claim = CLAIMED_BY_SITE;
    free(retired);
    return status;
}

enum fore_status fore_runs_retire(const struct fore_unit *unit, const char **claim,
                                  struct fore_error *error)
{
    struct fore_series *series = unit->series;
    enum fore_status status = fore_catalog_read(series, false, error);
    const struct fore_commit *commit = fore_catalog_find(&series->catalog, unit->id);
    bool is_held = false;

    *claim = NULL;

    if (status == FORE_OK && commit != NULL)
        status = retire(series, commit, claim, error);
    if (status == FORE_OK && *claim == NULL)
        status = fore_series_erase(series, unit->id, &is_held, error);

    if (is_held)
        *claim = "it is retired, and its files stay for a reader's lease or the grace period";
    return status;
}
