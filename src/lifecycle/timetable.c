/* An open-addressed table that is at most half full. */

#include "lifecycle/timetable.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/numbers.h"
#include "format/sealed.h"

#define FIRST_CAPACITY 64
#define GAP_MAX_NS (FORE_SECOND_NS * 24 * 3600)

struct fore_timetable_entry {
    uint64_t name;
    uint64_t seconds; /* 0 where it is free */
};

void fore_timetable_fini(struct fore_timetable *table)
{
    free(table->entries);
    *table = (struct fore_timetable){0};
}

/* JSON's numbers are signed. */
uint64_t fore_timetable_name(const char *text)
{
    return fore_hash(text, strlen(text)) >> 1;
}

static struct fore_timetable_entry *find(const struct fore_timetable *table, uint64_t name)
{
    size_t place = name % table->capacity;

    while (table->entries[place].seconds != 0 && table->entries[place].name != name)
        place = (place + 1) % table->capacity;
    return &table->entries[place];
}

uint64_t fore_timetable_get(const struct fore_timetable *table, uint64_t name)
{
    return table->capacity > 0 ? find(table, name)->seconds * FORE_SECOND_NS : 0;
}

/* Keeps what is later than the given second. False without memory. */
static bool rebuild(struct fore_timetable *table, size_t capacity, uint64_t dropped_seconds)
{
    struct fore_timetable old = *table;
    struct fore_timetable_entry *entries = calloc(capacity, sizeof *entries);

    if (entries == NULL)
        return false;

    table->entries = entries;
    table->capacity = capacity;
    table->count = 0;
    table->floor_ns = fore_max(table->floor_ns, dropped_seconds * FORE_SECOND_NS);

    for (size_t i = 0; i < old.capacity; i++) {
        if (old.entries[i].seconds > dropped_seconds) {
            *find(table, old.entries[i].name) = old.entries[i];
            table->count++;
        }
    }

    free(old.entries);
    return true;
}

static uint64_t median_seconds(const struct fore_timetable *table)
{
    uint64_t low = 0;
    uint64_t high = UINT64_MAX / FORE_SECOND_NS;

    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        size_t later = 0;

        for (size_t i = 0; i < table->capacity; i++)
            later += table->entries[i].seconds > middle;

        if (later > table->count / 2)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool make_room(struct fore_timetable *table)
{
    if (table->count >= FORE_TIMETABLE_NAMES_MAX)
        return rebuild(table, table->capacity, median_seconds(table));

    return 2 * table->count < table->capacity ||
           rebuild(table, fore_max(2 * table->capacity, FIRST_CAPACITY), 0);
}

void fore_timetable_raise(struct fore_timetable *table, uint64_t name, uint64_t time_ns)
{
    uint64_t seconds = fore_divide_up(time_ns, FORE_SECOND_NS);

    if (time_ns <= fore_timetable_get(table, name))
        return;

    if (!make_room(table)) {
        table->floor_ns = fore_max(table->floor_ns, time_ns);
        return;
    }

    struct fore_timetable_entry *entry = find(table, name);

    table->count += entry->seconds == 0;
    *entry = (struct fore_timetable_entry){name, seconds};
}

void fore_timetable_merge(struct fore_timetable *table, const struct fore_timetable *other)
{
    table->floor_ns = fore_max(table->floor_ns, other->floor_ns);

    for (size_t i = 0; i < other->capacity; i++)
        fore_timetable_raise(table, other->entries[i].name,
                             other->entries[i].seconds * FORE_SECOND_NS);
}

void fore_timetable_cover(struct fore_timetable *table, uint64_t since_ns, uint64_t until_ns)
{
    if (table->until_ns == 0 || since_ns > table->until_ns + GAP_MAX_NS)
        table->since_ns = since_ns;

    table->until_ns = fore_max(table->until_ns, until_ns);
}

json_t *fore_timetable_write(const struct fore_timetable *table)
{
    struct fore_buffer numbers = {0};

    for (size_t i = 0; i < table->capacity; i++) {
        if (table->entries[i].seconds != 0)
            fore_buffer_append(&numbers, &table->entries[i], sizeof *table->entries);
    }

    json_t *members =
        json_pack("{s:I, s:I, s:I, s:o}", "since_ns", (json_int_t)table->since_ns, "until_ns",
                  (json_int_t)table->until_ns, "floor_ns", (json_int_t)table->floor_ns, "times",
                  numbers.failed ? NULL : fore_json_of_counts(&numbers));

    fore_buffer_fini(&numbers);
    return members;
}

bool fore_timetable_read(struct fore_timetable *table, const json_t *document, uint64_t *since_ns,
                         uint64_t *until_ns)
{
    const json_t *times = json_object_get(document, "times");
    uint64_t floor_ns = 0;
    uint64_t name;
    uint64_t seconds;
    bool is_sound = json_is_array(times) &&
                    fore_json_count(json_object_get(document, "since_ns"), since_ns) &&
                    fore_json_count(json_object_get(document, "until_ns"), until_ns) &&
                    fore_json_count(json_object_get(document, "floor_ns"), &floor_ns);

    table->floor_ns = fore_max(table->floor_ns, floor_ns);

    for (size_t i = 0; is_sound && i < json_array_size(times); i += 2) {
        is_sound = fore_json_count(json_array_get(times, i), &name) &&
                   fore_json_count(json_array_get(times, i + 1), &seconds) &&
                   seconds < INT64_MAX / FORE_SECOND_NS;
        if (is_sound)
            fore_timetable_raise(table, name, seconds * FORE_SECOND_NS);
    }
    return is_sound;
}
