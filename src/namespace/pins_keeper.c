/* The thread that keeps the pins: it looks at their origins again, renews their leases, and has
 * what is missing fetched. It works in turns of a few seconds, so that no pin holds up another. */

#include <stdlib.h>

#include "base/clock.h"
#include "base/observer.h"
#include "base/region.h"
#include "namespace/pins_state.h"

#define TURN_NS (2 * FORE_SECOND_NS)
#define BOOK_PAUSE_NS FORE_SECOND_NS

/* A pin is looked at as often as its mount's freshness asks, within these bounds. One that takes
 * long, or a request for each of many parts, is looked at less often. */
#define SURVEY_PAUSE_MIN_NS FORE_SECOND_NS
#define SURVEY_PAUSE_MAX_NS (300 * FORE_SECOND_NS)
#define SURVEY_TIME_SHARE 20
#define PAUSE_PER_PART_NS (100 * FORE_MILLISECOND_NS)
#define RETRY_PAUSE_NS (10 * FORE_SECOND_NS)

#define FETCH_PAUSE_MIN_NS FORE_SECOND_NS
#define FETCH_PAUSE_MAX_NS (300 * FORE_SECOND_NS)

/* What a pin names, in memory that outlasts a change of the mounts. */
struct places {
    struct fore_region memory;
    struct fore_location *locations;
    size_t count;
    uint64_t fresh_for_ns;
};

struct turn {
    struct fore_pins *pins;
    uint64_t releases;
    uint64_t end_ns;
};

static enum fore_status note_find(void *context, struct fore_find *find, struct fore_error *error)
{
    struct fore_survey *survey = context;

    survey->objects++;

    if (find->object == NULL) {
        survey->local_bytes += find->size_bytes;
        fore_find_free(find);
        return FORE_OK;
    }

    if (find->version[0] == 0) {
        fore_find_free(find);
        return fore_fail(error, FORE_UNSUPPORTED,
                         "its origin names no version of it, so no copy can be kept");
    }

    *(survey->finds != NULL ? &survey->last->next : &survey->finds) = find;
    survey->last = find;

    return survey->objects <= FORE_PINNED_OBJECTS_MAX
               ? FORE_OK
               : fore_fail(error, FORE_UNSUPPORTED, "pins may hold at most %d objects",
                           FORE_PINNED_OBJECTS_MAX);
}

enum fore_status fore_survey_take(struct fore_namespace *space,
                                  const struct fore_location *locations, size_t count,
                                  struct fore_survey *survey, struct fore_error *error)
{
    return fore_walk_locations(space, locations, count, note_find, survey, error);
}

/* NULL without memory, or if there is none of that name. */
static const struct fore_mount *copy_mount(const struct fore_pins *pins, const char *name,
                                           struct places *places)
{
    if (places->count > 0 && strcmp(places->locations[places->count - 1].mount->name, name) == 0)
        return places->locations[places->count - 1].mount;

    for (size_t i = 0; i < pins->mount_count; i++) {
        if (strcmp(pins->mounts[i].name, name) == 0) {
            places->fresh_for_ns = fore_min(places->fresh_for_ns, pins->mounts[i].fresh_for_ns);
            return fore_mounts_copy(&places->memory, &pins->mounts[i], 1);
        }
    }
    return NULL;
}

static enum fore_status add_place(const struct fore_pins *pins, const json_t *place,
                                  struct places *places, struct fore_error *error)
{
    const char *name;
    char *key;

    if (!fore_place_parse(place, &name, &key))
        return fore_fail(error, FORE_CORRUPT, "its entry cannot be read");

    struct fore_location location = {copy_mount(pins, name, places),
                                     fore_region_text(&places->memory, key)};

    free(key);
    if (location.key == NULL)
        return fore_fail_memory(error);
    if (location.mount == NULL)
        return fore_fail(error, FORE_NOT_FOUND, "this node has no mount %s", name);

    places->locations[places->count++] = location;
    return FORE_OK;
}

static enum fore_status find_places(const struct fore_pins *pins, const json_t *entry,
                                    struct places *places, struct fore_error *error)
{
    const json_t *parts = json_object_get(entry, "parts");
    size_t count = fore_max(json_array_size(parts), 1);

    places->locations = fore_region_take(&places->memory, count * sizeof *places->locations);

    enum fore_status status = places->locations != NULL ? FORE_OK : fore_fail_memory(error);

    for (size_t i = 0; status == FORE_OK && i < count; i++)
        status = add_place(pins, parts != NULL ? json_array_get(parts, i) : entry, places, error);
    return status;
}

/* NULL if it was removed while the lock was not held. */
static struct fore_pin *pin_of(const struct fore_pins *pins, const json_t *entry)
{
    struct fore_pin *pin = pins->first;

    while (pin != NULL && pin->entry != entry)
        pin = pin->next;
    return pin;
}

/* What an origin that fails was last seen to have stays pinned. */
static void conclude_survey(struct fore_pins *pins, struct fore_pin *pin,
                            struct fore_survey *survey, enum fore_status status,
                            const struct fore_error *error)
{
    struct fore_buffer holdings = {0};

    pin->survey_trouble = status != FORE_OK ? *error : (struct fore_error){""};

    if (status == FORE_OK || status == FORE_NOT_FOUND) {
        fore_holdings_take(pins, survey, &holdings);
        if (holdings.failed)
            fore_error_format(&pin->survey_trouble, "out of memory");
        else
            fore_pin_adopt(pins, pin, survey, &holdings);
    }

    fore_holdings_release(pins, &holdings);
    if (pins->round_due_ns != 0)
        fore_pin_publish(pins, pin);
}

static void survey_pin(struct fore_pins *pins, struct fore_pin *pin)
{
    json_t *entry = json_incref(pin->entry);
    struct places places = {.fresh_for_ns = SURVEY_PAUSE_MAX_NS};
    struct fore_survey survey = {0};
    struct fore_error error;
    uint64_t started_ns = fore_now_ns();
    enum fore_status status = find_places(pins, entry, &places, &error);

    /* Whoever wants it looked at again meanwhile lowers this. */
    pin->survey_due_ns = UINT64_MAX;

    if (status == FORE_OK) {
        pthread_mutex_unlock(&pins->lock);
        status = fore_survey_take(pins->space, places.locations, places.count, &survey, &error);
        pthread_mutex_lock(&pins->lock);
    }

    uint64_t now_ns = fore_now_ns();
    uint64_t pause_ns = fore_max(places.fresh_for_ns, SURVEY_PAUSE_MIN_NS);

    if (status != FORE_OK && status != FORE_NOT_FOUND)
        pause_ns = fore_min(pause_ns, RETRY_PAUSE_NS);
    else
        pause_ns = fore_max(pause_ns, fore_max(SURVEY_TIME_SHARE * (now_ns - started_ns),
                                               places.count * PAUSE_PER_PART_NS));

    if (!pins->closing && (pin = pin_of(pins, entry)) != NULL) {
        pin->survey_due_ns = fore_min(pin->survey_due_ns, now_ns + pause_ns);
        conclude_survey(pins, pin, &survey, status, &error);
    }

    fore_find_free(survey.finds);
    fore_region_fini(&places.memory);
    json_decref(entry);
}

/* A block of an object that has been let go must not be pinned again. */
static bool claim(void *context, struct fore_object *object, uint64_t offset)
{
    const struct turn *turn = context;
    struct fore_pins *pins = turn->pins;

    pthread_mutex_lock(&pins->lock);
    bool is_current = pins->releases == turn->releases;

    if (is_current)
        fore_pins_lease_block(object, offset);
    pthread_mutex_unlock(&pins->lock);

    return is_current && !pins->closing && fore_now_ns() < turn->end_ns;
}

/* Without a pause, a tier that keeps nothing would have the origin read for ever. */
static void conclude_fetch(struct fore_pins *pins, struct fore_pin *pin, uint64_t missing_bytes,
                           enum fore_status status, const struct fore_error *error)
{
    if (status != FORE_OK)
        pin->fetch_trouble = *error;

    fore_pins_lease(pins);

    if (pin->tally.missing_bytes < missing_bytes) {
        pin->fetch_pause_ns = 0;
        if (status == FORE_OK)
            pin->fetch_trouble.message[0] = 0;
    } else {
        if (status == FORE_OK && pin->fetch_pause_ns > 0)
            fore_error_format(&pin->fetch_trouble, FORE_PIN_NOT_TAKEN);
        pin->fetch_pause_ns =
            fore_clamp(2 * pin->fetch_pause_ns, FETCH_PAUSE_MIN_NS, FETCH_PAUSE_MAX_NS);
    }

    pin->fetch_due_ns = fore_now_ns() + pin->fetch_pause_ns;
    fore_pin_publish(pins, pin);
}

static void fetch_pin(struct fore_pins *pins, struct fore_pin *pin)
{
    json_t *entry = json_incref(pin->entry);
    uint64_t missing_bytes = pin->tally.missing_bytes;
    struct fore_find *finds = fore_pin_list_missing(pins, pin);
    struct turn turn = {pins, pins->releases, fore_now_ns() + TURN_NS};
    struct fore_error error;

    pthread_mutex_unlock(&pins->lock);
    enum fore_status status = fore_warmer_fetch(pins->warmer, finds, claim, &turn, &error);
    pthread_mutex_lock(&pins->lock);

    if (pins->releases != turn.releases)
        pins->round_due_ns = 0;
    else if (!pins->closing && (pin = pin_of(pins, entry)) != NULL)
        conclude_fetch(pins, pin, missing_bytes, status, &error);

    json_decref(entry);
}

static uint64_t survey_due_ns(const struct fore_pin *pin)
{
    return pin->survey_due_ns;
}

static uint64_t fetch_due_ns(const struct fore_pin *pin)
{
    return pin->tally.missing_bytes > 0 ? pin->fetch_due_ns : UINT64_MAX;
}

/* The pin that has been due for longest, or NULL. */
static struct fore_pin *most_due(const struct fore_pins *pins,
                                 uint64_t (*due_ns)(const struct fore_pin *))
{
    struct fore_pin *chosen = pins->first;

    for (struct fore_pin *pin = pins->first; pin != NULL; pin = pin->next) {
        if (due_ns(pin) < due_ns(chosen))
            chosen = pin;
    }
    return chosen != NULL && due_ns(chosen) <= fore_now_ns() && !pins->closing ? chosen : NULL;
}

/* False if there was nothing to fetch. */
static bool take_turn(struct fore_pins *pins)
{
    uint64_t end_ns = fore_now_ns() + TURN_NS;
    struct fore_pin *pin;

    while (fore_now_ns() < end_ns && (pin = most_due(pins, survey_due_ns)) != NULL)
        survey_pin(pins, pin);

    if (fore_now_ns() >= pins->round_due_ns)
        fore_pins_lease(pins);

    pin = most_due(pins, fetch_due_ns);
    if (pin != NULL)
        fetch_pin(pins, pin);
    return pin != NULL;
}

void *fore_pins_keep(void *argument)
{
    struct fore_pins *pins = argument;
    struct fore_helper_observer helper;
    struct fore_error error;

    fore_helper_observer_set(&helper, pins->observer, &pins->closing);
    pthread_mutex_lock(&pins->lock);

    for (bool was_readable = true; !pins->closing;) {
        bool is_readable = fore_pins_read_book(pins, &error) == FORE_OK;

        if (was_readable && !is_readable)
            fore_warn("%s", error.message);
        was_readable = is_readable;

        if (!take_turn(pins) && most_due(pins, survey_due_ns) == NULL && !pins->closing)
            fore_wait_until(&pins->changed, &pins->lock,
                            fore_min(pins->round_due_ns, fore_now_ns() + BOOK_PAUSE_NS));
    }

    pthread_mutex_unlock(&pins->lock);
    return NULL;
}
