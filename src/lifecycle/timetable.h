/* A time for each of many names, which are known by their hashes. Times only ever rise, so tables
 * can be merged in any order. No I/O. */

#ifndef FORE_LIFECYCLE_TIMETABLE_H
#define FORE_LIFECYCLE_TIMETABLE_H

#include <jansson.h>

#include "base/buffer.h"

/* Past this, the older half is dropped, and the floor rises to their times. */
#define FORE_TIMETABLE_NAMES_MAX 500000

/* All zeros is empty. */
struct fore_timetable {
    struct fore_timetable_entry *entries;
    size_t capacity;
    size_t count;
    uint64_t floor_ns; /* a name that is missing may have had any time up to this */

    /* The time that it covers. */
    uint64_t since_ns;
    uint64_t until_ns;
};

void fore_timetable_fini(struct fore_timetable *table);

uint64_t fore_timetable_name(const char *text);

/* 0 for a name that is missing. */
uint64_t fore_timetable_get(const struct fore_timetable *table, uint64_t name);

/* Rounds up to a second. Without memory it raises the floor instead. */
void fore_timetable_raise(struct fore_timetable *table, uint64_t name, uint64_t time_ns);

/* Takes the other's names and floor. */
void fore_timetable_merge(struct fore_timetable *table, const struct fore_timetable *other);

/* Adds a stretch to the time that it covers. They must come in the order of their starts. After a
 * gap of more than a day, in which reads may have gone unseen, that time starts again. */
void fore_timetable_cover(struct fore_timetable *table, uint64_t since_ns, uint64_t until_ns);

/* The members of its document. NULL without memory. */
json_t *fore_timetable_write(const struct fore_timetable *table);

/* Adds the document's names and floor, and gives the time that it covers. False if it is wrong. */
bool fore_timetable_read(struct fore_timetable *table, const json_t *document, uint64_t *since_ns,
                         uint64_t *until_ns);

#endif
