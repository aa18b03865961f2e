/* Opens a run, and names its attempts. */

#include "checkpoint/series.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/observer.h"
#include "base/random.h"
#include "cache/outbox.h"
#include "checkpoint/catalog.h"
#include "store/url.h"

/* Two jobs whose clocks are both behind the newest commit still get names of their own. */
#define START_SPREAD_NS FORE_SECOND_NS

static enum fore_status find_outbox(struct fore_series *series, const char *given,
                                    struct fore_error *error)
{
    struct fore_settings *settings = &series->settings;

    if (given != NULL && snprintf(settings->buffer_dir, PATH_MAX, "%s", given) >= PATH_MAX)
        return fore_fail(error, FORE_INVALID, "buffer_dir is too long");

    bool chosen = settings->buffer_dir[0] != 0;

    if (fore_store_check_writable(series->url, error) != FORE_OK ||
        (!chosen && fore_url_is_local(series->url, settings)))
        return FORE_OK;

    enum fore_status status =
        fore_outbox_find(settings, series->stores, series->url, &series->outbox, error);

    if (status == FORE_INVALID)
        return status;
    if (status != FORE_OK)
        fore_warn("cannot use the buffer folder, so an upload that is cut short is lost: %s",
                  error->message);
    return FORE_OK;
}

enum fore_status fore_series_open(const struct fore_series_options *options,
                                  struct fore_series **series, struct fore_error *error)
{
    struct fore_series *opened = calloc(1, sizeof *opened);

    *series = NULL;
    if (opened == NULL)
        return fore_fail_memory(error);

    enum fore_status status = fore_settings_load(&opened->settings, error);

    opened->retention = options->retention;
    if (options->grace_ns != FORE_SIZE_DEFAULT)
        opened->settings.grace_ns = options->grace_ns;

    if (status == FORE_OK)
        status = fore_settings_set_nodes(&opened->settings, options->nodes, error);
    if (status == FORE_OK)
        status = fore_url_normalize(options->url, &opened->url, error);
    if (status == FORE_OK)
        status = fore_stores_open(&opened->settings, &opened->counters, &opened->stores, error);
    if (status == FORE_OK && options->buffered)
        status = find_outbox(opened, options->buffer_dir, error);

    if (status == FORE_OK)
        *series = opened;
    else
        fore_series_close(opened);
    return status;
}

struct fore_series *fore_series_borrow(const struct fore_settings *settings,
                                       struct fore_stores *stores, const char *url)
{
    struct fore_series *series = calloc(1, sizeof *series);

    if (series == NULL || (series->url = strdup(url)) == NULL) {
        free(series);
        return NULL;
    }

    series->settings = *settings;
    series->stores = stores;
    series->borrows_stores = true;
    return series;
}

void fore_series_close(struct fore_series *series)
{
    if (series == NULL)
        return;

    if (!series->borrows_stores)
        fore_stores_close(series->stores);

    fore_catalog_fini(&series->catalog);
    free(series->outbox);
    free(series->url);
    free(series);
}

char *fore_series_folder(const struct fore_series *series, struct fore_save_id id)
{
    return fore_url_join(series->url, fore_save_name(id, "").text);
}

static const struct fore_commit *find_newest_above(const struct fore_catalog *catalog,
                                                   uint64_t step)
{
    const struct fore_commit *commits = fore_catalog_commits(catalog);

    for (size_t i = fore_catalog_count(catalog); i-- > 0;) {
        if (commits[i].condition == FORE_COMMIT_SOUND)
            return commits[i].id.step > step ? &commits[i] : NULL;
    }
    return NULL;
}

static enum fore_status check_step(struct fore_series *series, uint64_t step,
                                   struct fore_error *error)
{
    if (find_newest_above(&series->catalog, step) == NULL)
        return FORE_OK;

    /* Somebody may have rewound the run, or deleted its last folders. */
    enum fore_status status = fore_catalog_read(series, false, error);

    if (status == FORE_OK)
        status = fore_catalog_inspect(series, SIZE_MAX, error);

    const struct fore_commit *newest = find_newest_above(&series->catalog, step);

    return status == FORE_OK && newest != NULL ? fore_catalog_refuse(FORE_BEHIND, newest, error)
                                               : status;
}

enum fore_status fore_series_issue_ticket(struct fore_series *series, uint64_t step, bool rewind,
                                          struct fore_ticket *ticket, struct fore_error *error)
{
    const struct fore_catalog *catalog = &series->catalog;
    enum fore_status status = fore_store_check_writable(series->url, error);

    /* If this fails, so will the save, in the background and with more patience. */
    if (status == FORE_OK && !catalog->known &&
        fore_catalog_read(series, true, error) == FORE_INTERRUPTED)
        return FORE_INTERRUPTED;

    if (status == FORE_OK && !rewind)
        status = check_step(series, step, error);
    if (status != FORE_OK)
        return status;

    uint64_t now_ns = fore_wall_ns();
    uint64_t after_ns =
        fore_max(series->latest_start_ns,
                 fore_rules_horizon_ns(fore_catalog_commits(catalog), fore_catalog_count(catalog)));
    uint64_t spread_ns = fore_seed_derive(now_ns, (uint64_t)getpid()) % START_SPREAD_NS;

    series->latest_start_ns = now_ns > after_ns ? now_ns : after_ns + 1 + spread_ns;

    *ticket = (struct fore_ticket){
        .id = {step, series->latest_start_ns},
        .base = catalog->known ? fore_catalog_sequence(catalog) : FORE_SEQUENCE_UNKNOWN,
        .rewind = rewind,
        .announces = series->announces || catalog->bookings.length > 0,
    };
    return FORE_OK;
}
