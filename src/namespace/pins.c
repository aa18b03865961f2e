/* The list of pins: the users' as the book has them, and those of each rule. */

#include "namespace/pins.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/observer.h"
#include "namespace/pins_state.h"

static size_t length_without_slash(const char *key)
{
    size_t length = strlen(key);

    return length - (length > 0 && key[length - 1] == '/');
}

bool fore_pin_keys_match(const char *a, const char *b)
{
    size_t length = length_without_slash(a);

    return length == length_without_slash(b) && memcmp(a, b, length) == 0;
}

static bool are_at_one_place(const json_t *a, const json_t *b)
{
    return fore_pin_keys_match(fore_entry_text(a, "key"), fore_entry_text(b, "key")) &&
           strcmp(fore_entry_text(a, "mount"), fore_entry_text(b, "mount")) == 0;
}

size_t fore_entries_find(const json_t *entries, const json_t *place)
{
    size_t i = 0;

    while (i < json_array_size(entries) && !are_at_one_place(json_array_get(entries, i), place))
        i++;
    return i;
}

struct fore_pin *fore_pins_find(const struct fore_pins *pins, const json_t *entry)
{
    struct fore_pin *pin = pins->first;

    while (pin != NULL && !json_equal(pin->entry, entry))
        pin = pin->next;
    return pin;
}

static enum fore_status append_pin(struct fore_pins *pins, json_t *entry, struct fore_error *error)
{
    struct fore_pin **link = &pins->first;
    const char *mount_name;
    char *key;

    if (!fore_place_parse(entry, &mount_name, &key))
        return fore_fail(error, FORE_CORRUPT, "the list of pins has an entry without a place");

    struct fore_pin *pin = calloc(1, sizeof *pin);

    if (pin != NULL) {
        pin->entry = json_incref(entry);
        pin->report.is_of_rule = json_object_get(entry, "rule") != NULL;
        snprintf(pin->report.mount, sizeof pin->report.mount, "%s", mount_name);
        snprintf(pin->report.key, sizeof pin->report.key, "%s", key);
        snprintf(pin->report.owner, sizeof pin->report.owner, "%s",
                 fore_entry_text(entry, "owner"));
    }
    free(key);

    while (*link != NULL)
        link = &(*link)->next;

    pthread_mutex_lock(&pins->reports_lock);
    *link = pin;
    pthread_mutex_unlock(&pins->reports_lock);

    pthread_cond_signal(&pins->changed);
    return pin != NULL ? FORE_OK : fore_fail_memory(error);
}

static void drop_pin(struct fore_pins *pins, struct fore_pin **link)
{
    struct fore_pin *pin = *link;

    fore_holdings_release(pins, &pin->holdings);

    pthread_mutex_lock(&pins->reports_lock);
    *link = pin->next;
    pins->reported_bytes = pins->charged_bytes;
    pthread_mutex_unlock(&pins->reports_lock);

    pthread_cond_signal(&pins->changed);
    json_decref(pin->entry);
    free(pin);
}

static bool belongs_to(const struct fore_pin *pin, const char *rule)
{
    return rule == NULL
               ? !pin->report.is_of_rule
               : pin->report.is_of_rule && strcmp(fore_entry_text(pin->entry, "owner"), rule) == 0;
}

/* Makes these the pins of a rule, or of the users for NULL. */
static enum fore_status set_entries(struct fore_pins *pins, const char *rule, const json_t *entries,
                                    struct fore_error *error)
{
    enum fore_status status = FORE_OK;

    for (struct fore_pin **link = &pins->first, *pin; (pin = *link) != NULL;) {
        if (belongs_to(pin, rule) &&
            !json_equal(json_array_get(entries, fore_entries_find(entries, pin->entry)),
                        pin->entry))
            drop_pin(pins, link);
        else
            link = &pin->next;
    }

    for (size_t i = 0; status == FORE_OK && i < json_array_size(entries); i++) {
        json_t *entry = json_array_get(entries, i);

        if (fore_pins_find(pins, entry) == NULL)
            status = append_pin(pins, entry, error);
    }
    return status;
}

enum fore_status fore_pins_read_book(struct fore_pins *pins, struct fore_error *error)
{
    json_t *entries;
    enum fore_status status = pins->book.read(pins->book.context, &pins->revision, &entries, error);

    if (status == FORE_OK && entries != NULL) {
        json_decref(pins->entries);
        pins->entries = entries;
        pins->book_trouble.message[0] = 0;
        status = set_entries(pins, NULL, entries, error);
    }

    if (status != FORE_OK)
        pins->book_trouble = *error;

    *error = pins->book_trouble;
    return error->message[0] == 0 ? FORE_OK : FORE_CORRUPT;
}

json_t *fore_entries_make(const struct fore_location *locations, size_t count, json_t *members)
{
    json_t *places = json_array();

    for (size_t i = 0; places != NULL && i < count; i++) {
        json_t *place = fore_place_describe(locations[i]);

        if (json_array_append_new(places, place) != 0 || json_object_update(place, members) != 0) {
            json_decref(places);
            places = NULL;
        }
    }

    json_decref(members);
    return places;
}

enum fore_status fore_pins_replace(struct fore_pins *pins, const char *rule,
                                   const struct fore_location *locations, size_t count,
                                   struct fore_error *error)
{
    if (count > FORE_PINS_MAX)
        return fore_fail(error, FORE_INVALID, "a rule may have %d pins", FORE_PINS_MAX);

    json_t *entries =
        fore_entries_make(locations, count, json_pack("{s:s, s:b}", "owner", rule, "rule", true));

    if (entries == NULL)
        return fore_fail_memory(error);

    pthread_mutex_lock(&pins->lock);
    enum fore_status status = set_entries(pins, rule, entries, error);
    pthread_mutex_unlock(&pins->lock);

    json_decref(entries);
    return status;
}

enum fore_status fore_pins_refresh(struct fore_pins *pins, struct fore_error *error)
{
    pthread_mutex_lock(&pins->lock);
    enum fore_status status = fore_pins_read_book(pins, error);
    pthread_mutex_unlock(&pins->lock);

    return status;
}

void fore_pins_list(struct fore_pins *pins, struct fore_buffer *reports)
{
    pthread_mutex_lock(&pins->reports_lock);
    for (const struct fore_pin *pin = pins->first; pin != NULL; pin = pin->next)
        fore_buffer_append(reports, &pin->report, sizeof pin->report);
    pthread_mutex_unlock(&pins->reports_lock);
}

struct fore_pin_totals fore_pins_total(struct fore_pins *pins)
{
    struct fore_pin_totals totals = {.limit_bytes = fore_pins_limit_bytes(pins)};

    pthread_mutex_lock(&pins->reports_lock);
    totals.bytes = pins->reported_bytes;

    for (const struct fore_pin *pin = pins->first; pin != NULL; pin = pin->next) {
        totals.count++;
        totals.troubled += pin->report.state == FORE_PIN_TROUBLED;
    }

    pthread_mutex_unlock(&pins->reports_lock);
    return totals;
}

enum fore_status fore_pins_set_mounts(struct fore_pins *pins, const struct fore_mount *mounts,
                                      size_t count, struct fore_error *error)
{
    struct fore_region memory = {0};
    const struct fore_mount *copies = fore_mounts_copy(&memory, mounts, count);
    enum fore_status status = FORE_OK;

    if (copies == NULL) {
        fore_region_fini(&memory);
        return fore_fail_memory(error);
    }

    pthread_mutex_lock(&pins->lock);
    fore_region_fini(&pins->mount_memory);
    pins->mount_memory = memory;
    pins->mounts = copies;
    pins->mount_count = count;

    for (struct fore_pin *pin = pins->first; pin != NULL; pin = pin->next)
        pin->survey_due_ns = 0;

    if (!pins->has_keeper)
        status = fore_thread_start(&pins->keeper, "fore-pins", fore_pins_keep, pins, error);

    pins->has_keeper = status == FORE_OK;
    pthread_cond_signal(&pins->changed);
    pthread_mutex_unlock(&pins->lock);
    return status;
}

void fore_pins_use_book(struct fore_pins *pins, struct fore_pin_book book)
{
    pins->book = book;
}

enum fore_status fore_pins_open(struct fore_namespace *space, struct fore_warmer *warmer,
                                struct fore_pins **pins, struct fore_error *error)
{
    struct fore_pins *opened = calloc(1, sizeof *opened);

    if (opened == NULL)
        return fore_fail_memory(error);

    opened->space = space;
    opened->warmer = warmer;
    opened->observer = fore_observer_set(NULL);
    fore_observer_set(opened->observer);

    opened->book = fore_pin_book_in_buffer(space);
    opened->own_book = opened->book.context;
    opened->entries = json_array();

    pthread_mutex_init(&opened->lock, NULL);
    pthread_mutex_init(&opened->reports_lock, NULL);
    pthread_cond_init(&opened->changed, NULL);

    if (opened->own_book == NULL || opened->entries == NULL) {
        fore_pins_close(opened);
        return fore_fail_memory(error);
    }

    *pins = opened;
    return FORE_OK;
}

void fore_pins_stop(struct fore_pins *pins)
{
    if (pins == NULL || pins->closing)
        return;

    pthread_mutex_lock(&pins->lock);
    pins->closing = true;
    pthread_cond_signal(&pins->changed);
    pthread_mutex_unlock(&pins->lock);

    if (pins->has_keeper)
        pthread_join(pins->keeper, NULL);
}

void fore_pins_close(struct fore_pins *pins)
{
    if (pins == NULL)
        return;

    fore_pins_stop(pins);
    while (pins->first != NULL)
        drop_pin(pins, &pins->first);

    pthread_cond_destroy(&pins->changed);
    pthread_mutex_destroy(&pins->reports_lock);
    pthread_mutex_destroy(&pins->lock);
    fore_region_fini(&pins->mount_memory);
    json_decref(pins->entries);
    free(pins->own_book);
    free(pins);
}
