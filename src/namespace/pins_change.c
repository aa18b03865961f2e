/* Adds and removes users' pins. A change is written to the book first, and then read back, so the
 * list never has what a crash would lose. */

#include <stdlib.h>

#include "base/clock.h"
#include "base/units.h"
#include "namespace/pins_state.h"

#define WRITE_ATTEMPTS 8

/* Of a pin that is about to be added. */
struct candidate {
    struct fore_survey survey;
    struct fore_buffer holdings;
};

static enum fore_status edit(json_t *entries, json_t *change, bool adds, struct fore_error *error)
{
    size_t place = fore_entries_find(entries, change);
    bool is_known = place < json_array_size(entries);

    if (!adds && !is_known)
        return fore_fail(error, FORE_NOT_FOUND,
                         "no user has a pin of s3://%s/%s itself; forefeed pin --list shows the "
                         "pins, and each is removed whole",
                         fore_entry_text(change, "mount"), fore_entry_text(change, "key"));

    if (adds && !is_known && place >= FORE_PINS_MAX)
        return fore_fail(error, FORE_UNSUPPORTED, "there may be %d pins; pin their folder instead",
                         FORE_PINS_MAX);

    int result = !adds      ? json_array_remove(entries, place)
                 : is_known ? json_array_set(entries, place, change)
                            : json_array_append(entries, change);

    return result == 0 ? FORE_OK : fore_fail_memory(error);
}

static enum fore_status try_changes(struct fore_pins *pins, const json_t *changes, bool adds,
                                    struct fore_error *error)
{
    enum fore_status status = fore_pins_read_book(pins, error);
    json_t *entries = json_copy(pins->entries);

    if (status == FORE_OK && entries == NULL)
        status = fore_fail_memory(error);

    for (size_t i = 0; status == FORE_OK && i < json_array_size(changes); i++) {
        json_t *change = json_array_get(changes, i);

        if (fore_entries_find(changes, change) == i)
            status = edit(entries, change, adds, error);
    }

    if (status == FORE_OK) {
        status = pins->book.write(pins->book.context, entries, pins->revision, error);
        if (status != FORE_OK)
            fore_error_prefix(error, "storing the list of pins");
    }

    json_decref(entries);
    return status;
}

static enum fore_status store_changes(struct fore_pins *pins, const json_t *changes, bool adds,
                                      struct fore_error *error)
{
    enum fore_status status = FORE_CHANGED;

    for (size_t i = 0; status == FORE_CHANGED && i < WRITE_ATTEMPTS; i++)
        status = try_changes(pins, changes, adds, error);

    return status == FORE_OK ? fore_pins_read_book(pins, error) : status;
}

static enum fore_status examine(struct fore_pins *pins, const char *owner,
                                const struct fore_pin_request *request, struct fore_survey *survey,
                                json_t *entries, struct fore_error *error)
{
    json_t *entry = fore_place_describe(request->location);

    if (json_array_append_new(entries, entry) != 0 ||
        json_object_set_new(entry, "owner", json_string(owner)) != 0)
        return fore_fail_memory(error);

    if (request->part_count == 0)
        return fore_survey_take(pins->space, &request->location, 1, survey, error);

    if (json_object_set_new(entry, "parts",
                            fore_entries_make(request->parts, request->part_count, json_object())))
        return fore_fail_memory(error);
    return fore_survey_take(pins->space, request->parts, request->part_count, survey, error);
}

static enum fore_status book_room(struct fore_pins *pins, struct candidate *candidates,
                                  size_t count, struct fore_error *error)
{
    uint64_t limit_bytes = fore_pins_limit_bytes(pins);
    uint64_t before_bytes = pins->charged_bytes;

    for (size_t i = 0; i < count; i++) {
        fore_holdings_take(pins, &candidates[i].survey, &candidates[i].holdings);
        if (candidates[i].holdings.failed)
            return fore_fail_memory(error);
    }

    if (pins->holding_count > FORE_PINNED_OBJECTS_MAX)
        return fore_fail(error, FORE_UNSUPPORTED, "pins may hold at most %d objects together",
                         FORE_PINNED_OBJECTS_MAX);

    if (pins->charged_bytes > fore_max(limit_bytes, before_bytes))
        return fore_fail(error, FORE_UNSUPPORTED,
                         "it does not fit: it needs %s, pins already take %s, and all of them may "
                         "take %d%% of the hot tier, or %s",
                         fore_size_format(pins->charged_bytes - before_bytes).text,
                         fore_size_format(before_bytes).text, FORE_PINS_FILL_PERCENT,
                         fore_size_format(limit_bytes).text);
    return FORE_OK;
}

static enum fore_status admit(struct fore_pins *pins, const json_t *entries,
                              struct candidate *candidates, struct fore_error *error)
{
    pthread_mutex_lock(&pins->lock);

    enum fore_status status = book_room(pins, candidates, json_array_size(entries), error);

    if (status == FORE_OK)
        status = store_changes(pins, entries, true, error);

    for (size_t i = 0; i < json_array_size(entries); i++) {
        struct fore_pin *pin =
            status == FORE_OK ? fore_pins_find(pins, json_array_get(entries, i)) : NULL;

        if (pin != NULL) {
            fore_pin_adopt(pins, pin, &candidates[i].survey, &candidates[i].holdings);
            pin->survey_trouble = pin->fetch_trouble = (struct fore_error){""};
            pin->fetch_due_ns = pin->fetch_pause_ns = 0;
            pin->survey_due_ns = fore_now_ns() + FORE_SECOND_NS;
        }
        fore_holdings_release(pins, &candidates[i].holdings);
    }

    if (status == FORE_OK)
        fore_pins_lease(pins);

    pthread_cond_signal(&pins->changed);
    pthread_mutex_unlock(&pins->lock);
    return status;
}

enum fore_status fore_pins_add(struct fore_pins *pins, const char *owner,
                               const struct fore_pin_request *requests, size_t count,
                               struct fore_error *error)
{
    if (count == 0 || count > FORE_PINS_MAX)
        return fore_fail(error, FORE_INVALID, "there may be 1 to %d pins", FORE_PINS_MAX);
    if (fore_pins_limit_bytes(pins) == 0)
        return fore_fail(error, FORE_UNSUPPORTED,
                         "this node has no cache folder, and a pin is kept in one");

    struct candidate *candidates = calloc(count, sizeof *candidates);
    json_t *entries = json_array();
    enum fore_status status = candidates != NULL ? FORE_OK : fore_fail_memory(error);

    for (size_t i = 0; status == FORE_OK && i < count; i++)
        status = examine(pins, owner, &requests[i], &candidates[i].survey, entries, error);
    if (status == FORE_OK)
        status = admit(pins, entries, candidates, error);

    for (size_t i = 0; candidates != NULL && i < count; i++)
        fore_find_free(candidates[i].survey.finds);

    free(candidates);
    json_decref(entries);
    return status;
}

enum fore_status fore_pins_remove(struct fore_pins *pins, const struct fore_location *locations,
                                  size_t count, struct fore_error *error)
{
    json_t *places = fore_entries_make(locations, count, json_object());

    if (places == NULL)
        return fore_fail_memory(error);

    pthread_mutex_lock(&pins->lock);
    enum fore_status status = store_changes(pins, places, false, error);
    pthread_mutex_unlock(&pins->lock);

    json_decref(places);
    return status;
}
