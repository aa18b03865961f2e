/* Surveys a site that is only a store. The shelf is read before the origin, so whatever the origin
 * has outdated by then is known. */

#include "sites/shelf.h"

#include <stdlib.h>

#include "base/hash.h"
#include "checkpoint/beacon.h"
#include "checkpoint/bulk.h"
#include "checkpoint/catalog.h"

/* Whoever booked a step has begun to copy it by this long after its commit, or is not running. */
#define START_PATIENCE_NS (20 * FORE_SECOND_NS)

struct look {
    struct fore_series *origin;
    struct fore_series *shelf;
    struct fore_buffer bookings;
    const struct fore_booking *booking; /* the site's, or NULL */
};

static enum fore_status find_life(const struct fore_series *shelf, struct fore_save_id id,
                                  bool *is_alive, struct fore_error *error)
{
    const struct fore_mark *marks = FORE_ITEMS(shelf->catalog.marks, struct fore_mark);
    struct fore_bulk leases = {.operation = FORE_GET, .limit_bytes = FORE_RECORD_BYTES_MAX};
    uint64_t until_ns;

    for (size_t i = 0; i < FORE_ITEM_COUNT(shelf->catalog.marks, struct fore_mark); i++) {
        if (marks[i].kind == FORE_MARK_LEASE && fore_save_id_equal(marks[i].id, id))
            fore_bulk_add(&leases, fore_catalog_url(shelf->url, marks[i].name.text), i);
    }

    enum fore_status status = fore_bulk_run(&leases, shelf->stores, error);

    /* One that has just gone may mean that the copy is whole now. */
    for (size_t i = 0; status == FORE_OK && i < fore_bulk_count(&leases); i++) {
        const struct fore_bulk_item *lease = fore_bulk_item(&leases, i);

        *is_alive |=
            lease->missing || (fore_deadline_parse(fore_buffer_view(&lease->content), &until_ns) &&
                               until_ns > fore_wall_ns());
    }

    fore_bulk_fini(&leases);
    return status;
}

static enum fore_status describe_copy(const struct look *look, struct fore_offer *offer,
                                      struct fore_error *error)
{
    struct fore_copy_record record = {0};
    enum fore_status status = fore_copy_record_get(look->shelf, offer->id, &record, error);

    if (status == FORE_OK && !fore_shelf_offer(look->shelf, &record, offer))
        status = fore_fail_memory(error);

    fore_choice_fini(&record.choice);
    return status == FORE_NOT_FOUND || status == FORE_CORRUPT ? FORE_OK : status;
}

static enum fore_status add_offer(const struct look *look, const struct fore_commit *commit,
                                  struct fore_survey *survey, struct fore_error *error)
{
    struct fore_offer offer = {
        .id = commit->id,
        .sequence = commit->sequence,
        .is_scheduled =
            look->booking != NULL && fore_cadence_has(&look->booking->cadence, commit->id.step),
        .is_at_origin = fore_catalog_find(&look->origin->catalog, commit->id) != NULL,
    };
    bool is_coming = offer.is_scheduled &&
                     commit->committed_ns + START_PATIENCE_NS > fore_wall_ns() &&
                     !fore_booking_has_arrived(look->booking, commit->id);
    bool is_listed = fore_catalog_find(&look->shelf->catalog, commit->id) != NULL;
    enum fore_status status = is_listed ? describe_copy(look, &offer, error)
                                        : find_life(look->shelf, commit->id, &is_coming, error);

    if (!is_listed && is_coming)
        offer.state = FORE_OFFER_COMING;

    if (status == FORE_OK && (offer.is_at_origin || offer.state == FORE_OFFER_WHOLE)) {
        fore_buffer_append(&survey->offers, &offer, sizeof offer);
        if (!survey->offers.failed)
            return FORE_OK;
        status = fore_fail_memory(error);
    }

    fore_offer_fini(&offer);
    return status;
}

static enum fore_status add_offers(const struct look *look, struct fore_survey *survey,
                                   struct fore_error *error)
{
    const struct fore_commit *commits = fore_catalog_commits(&look->origin->catalog);
    size_t count = fore_catalog_count(&look->origin->catalog);
    enum fore_status status = FORE_OK;

    for (size_t i = 0; status == FORE_OK && i < count; i++) {
        status = fore_commit_check_readable(&commits[i], error);
        if (status == FORE_OK && fore_rules_is_offered(commits, count, i))
            status = add_offer(look, &commits[i], survey, error);
    }

    for (size_t i = 0; status == FORE_OK && i < fore_catalog_count(&look->shelf->catalog); i++) {
        const struct fore_commit *copy = &fore_catalog_commits(&look->shelf->catalog)[i];

        if (copy->condition == FORE_COMMIT_SOUND &&
            fore_catalog_find(&look->origin->catalog, copy->id) == NULL &&
            !fore_rules_is_stale(commits, count, copy))
            status = add_offer(look, copy, survey, error);
    }

    fore_survey_sort(survey);
    return status;
}

static enum fore_status take_look(struct look *look, const char *site, struct fore_error *error)
{
    enum fore_status status = fore_catalog_read(look->shelf, false, error);

    if (status == FORE_OK)
        status = fore_catalog_read(look->origin, false, error);
    if (status == FORE_OK)
        status = fore_bookings_read(look->origin, &look->bookings, error);

    for (size_t i = 0; i < FORE_ITEM_COUNT(look->bookings, struct fore_booking); i++) {
        const struct fore_booking *booking = &FORE_ITEMS(look->bookings, struct fore_booking)[i];

        if (booking->site == fore_hash(site, strlen(site)))
            look->booking = booking;
    }
    return status;
}

enum fore_status fore_site_survey_store(struct fore_series *origin,
                                        const struct fore_site_settings *site,
                                        struct fore_survey *survey, struct fore_error *error)
{
    struct fore_settings *settings = malloc(sizeof *settings);
    struct fore_stores *own_stores = NULL;
    struct look look = {.origin = origin};
    enum fore_status status = FORE_OK;

    if (settings == NULL)
        return fore_fail_memory(error);

    *settings = origin->settings;
    fore_site_adapt_settings(site, settings);

    if (site->profile != NULL)
        status = fore_stores_open(settings, &origin->counters, &own_stores, error);

    if (status == FORE_OK) {
        look.shelf = fore_shelf_open(settings, own_stores != NULL ? own_stores : origin->stores,
                                     site->url, origin->url);
        status = look.shelf != NULL ? take_look(&look, site->url, error) : fore_fail_memory(error);
    }

    survey->has_schedule = look.booking != NULL;
    if (status == FORE_OK)
        status = add_offers(&look, survey, error);

    fore_bookings_fini(&look.bookings);
    fore_series_close(look.shelf);
    fore_stores_close(own_stores);
    free(settings);
    return status;
}
