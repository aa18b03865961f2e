/* Bookings, and what they hold. One that cannot be read holds nothing, and its site writes it anew.
 */

#include "checkpoint/booking.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"
#include "checkpoint/bulk.h"
#include "checkpoint/catalog.h"
#include "format/sealed.h"
#include "store/blocking.h"

#define FORMAT_NAME "forefeed-booking"
#define BOOKING_BYTES_MAX FORE_MIB

static bool contains(const struct fore_buffer *counts, uint64_t wanted)
{
    for (size_t i = 0; i < FORE_ITEM_COUNT(*counts, uint64_t); i++) {
        if (FORE_ITEMS(*counts, uint64_t)[i] == wanted)
            return true;
    }
    return false;
}

bool fore_cadence_has(const struct fore_cadence *cadence, uint64_t step)
{
    return (cadence->every > 0 && step % cadence->every == 0) || contains(&cadence->steps, step);
}

void fore_booking_fini(struct fore_booking *booking)
{
    fore_buffer_fini(&booking->cadence.steps);
    fore_buffer_fini(&booking->arrived);
}

bool fore_booking_has_arrived(const struct fore_booking *booking, struct fore_save_id id)
{
    return contains(&booking->arrived, id.started_ns);
}

static bool is_booked(const struct fore_booking *booking, const struct fore_commit *commits,
                      size_t count, size_t number)
{
    return commits[number].condition == FORE_COMMIT_SOUND &&
           fore_cadence_has(&booking->cadence, commits[number].id.step) &&
           fore_rules_is_offered(commits, count, number);
}

bool fore_booking_holds(const struct fore_booking *booking, const struct fore_commit *commits,
                        size_t count, size_t number, uint64_t now_ns)
{
    const struct fore_commit *commit = &commits[number];
    uint64_t newer = 0;

    if (now_ns - fore_min(now_ns, commit->committed_ns) >= booking->hold_ns ||
        !is_booked(booking, commits, count, number) ||
        fore_booking_has_arrived(booking, commit->id))
        return false;

    for (size_t later = number + 1; later < count; later++)
        newer += is_booked(booking, commits, count, later);
    return newer < booking->keep;
}

static char *url_of(const struct fore_series *series, const char *holder)
{
    struct fore_name name;

    snprintf(name.text, sizeof name.text, FORE_BOOKING_PREFIX "%016" PRIx64,
             fore_hash(holder, strlen(holder)));
    return fore_catalog_url(series->url, name.text);
}

enum fore_status fore_booking_put(const struct fore_series *series, const char *holder,
                                  const struct fore_booking *booking, struct fore_error *error)
{
    char *url = url_of(series, holder);
    struct fore_buffer text = {0};
    struct fore_name site;

    snprintf(site.text, sizeof site.text, "%016" PRIx64, booking->site);
    fore_sealed_write(&text, FORMAT_NAME,
                      json_pack("{s:I, s:o, s:I, s:I, s:o, s:I, s:s}", "every",
                                (json_int_t)booking->cadence.every, "steps",
                                fore_json_of_counts(&booking->cadence.steps), "keep",
                                (json_int_t)booking->keep, "hold_ns", (json_int_t)booking->hold_ns,
                                "arrived", fore_json_of_counts(&booking->arrived), "until_ns",
                                (json_int_t)booking->until_ns, "site", site.text));

    enum fore_status status =
        url != NULL && !text.failed
            ? fore_store_put(series->stores, url, fore_buffer_view(&text), false, error)
            : fore_fail_memory(error);

    fore_buffer_fini(&text);
    free(url);
    return status;
}

enum fore_status fore_booking_remove(const struct fore_series *series, const char *holder,
                                     struct fore_error *error)
{
    char *url = url_of(series, holder);
    enum fore_status status =
        url != NULL ? fore_store_remove(series->stores, url, error) : fore_fail_memory(error);

    free(url);
    return status;
}

static bool parse(struct fore_view text, struct fore_booking *booking)
{
    json_t *document;
    struct fore_error ignored;
    bool sound =
        fore_sealed_parse(text, FORMAT_NAME, &document, &ignored) == FORE_OK &&
        fore_json_count(json_object_get(document, "every"), &booking->cadence.every) &&
        fore_json_count_list(json_object_get(document, "steps"), &booking->cadence.steps) &&
        fore_json_count(json_object_get(document, "keep"), &booking->keep) &&
        fore_json_count(json_object_get(document, "hold_ns"), &booking->hold_ns) &&
        fore_json_count_list(json_object_get(document, "arrived"), &booking->arrived) &&
        fore_json_count(json_object_get(document, "until_ns"), &booking->until_ns);
    const char *site = json_string_value(json_object_get(document, "site"));

    if (site != NULL)
        fore_checksum_parse(site, &booking->site);

    json_decref(document);
    return sound;
}

/* `removals` may be NULL. */
static enum fore_status read_all(const struct fore_series *series, struct fore_buffer *bookings,
                                 struct fore_bulk *removals, struct fore_error *error)
{
    const struct fore_name *names = FORE_ITEMS(series->catalog.bookings, struct fore_name);
    struct fore_bulk reads = {.operation = FORE_GET, .limit_bytes = BOOKING_BYTES_MAX};

    for (size_t i = 0; i < FORE_ITEM_COUNT(series->catalog.bookings, struct fore_name); i++)
        fore_bulk_add(&reads, fore_catalog_url(series->url, names[i].text), i);

    enum fore_status status = fore_bulk_run(&reads, series->stores, error);

    for (size_t i = 0; status == FORE_OK && i < fore_bulk_count(&reads); i++) {
        const struct fore_bulk_item *item = fore_bulk_item(&reads, i);
        struct fore_booking booking = {0};
        bool sound = parse(fore_buffer_view(&item->content), &booking);
        bool is_void = booking.until_ns <= fore_wall_ns();

        if (sound && !is_void)
            fore_buffer_append(bookings, &booking, sizeof booking);
        if (sound && is_void && removals != NULL)
            fore_bulk_add(removals, strdup(item->url), 0);

        if (!sound || is_void || bookings->failed)
            fore_booking_fini(&booking);
    }

    fore_bulk_fini(&reads);
    return bookings->failed ? fore_fail_memory(error) : status;
}

enum fore_status fore_bookings_read(const struct fore_series *series, struct fore_buffer *bookings,
                                    struct fore_error *error)
{
    return read_all(series, bookings, NULL, error);
}

void fore_bookings_fini(struct fore_buffer *bookings)
{
    for (size_t i = 0; i < FORE_ITEM_COUNT(*bookings, struct fore_booking); i++)
        fore_booking_fini(&FORE_ITEMS(*bookings, struct fore_booking)[i]);
    fore_buffer_fini(bookings);
}

enum fore_status fore_bookings_honour(const struct fore_series *series, bool *retired,
                                      struct fore_error *error)
{
    const struct fore_commit *commits = fore_catalog_commits(&series->catalog);
    size_t count = fore_catalog_count(&series->catalog);
    struct fore_buffer bookings = {0};
    struct fore_bulk removals = {.operation = FORE_REMOVE};
    enum fore_status status = read_all(series, &bookings, &removals, error);

    for (size_t i = 0; i < FORE_ITEM_COUNT(bookings, struct fore_booking); i++) {
        const struct fore_booking *booking = &FORE_ITEMS(bookings, struct fore_booking)[i];

        for (size_t number = 0; number < count; number++)
            retired[number] = retired[number] &&
                              !fore_booking_holds(booking, commits, count, number, fore_wall_ns());
    }

    if (status == FORE_OK)
        status = fore_bulk_run(&removals, series->stores, error);

    fore_bulk_fini(&removals);
    fore_bookings_fini(&bookings);
    return status;
}
