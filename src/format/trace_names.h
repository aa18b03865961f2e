/* The names that a trace's header gives to its columns. Case, spaces and punctuation do not count,
 * and a name may end in a unit, as in "Time (ms)" or "size_kib". */

#ifndef FORE_FORMAT_TRACE_NAMES_H
#define FORE_FORMAT_TRACE_NAMES_H

#include "format/row.h"

#define FORE_NO_COLUMN SIZE_MAX

enum fore_trace_role {
    FORE_TRACE_TIME,
    FORE_TRACE_KEY,
    FORE_TRACE_SIZE,
    FORE_TRACE_DATE, /* where the time has only the hour */
    FORE_TRACE_NEXT_USE,
    FORE_TRACE_OFFSET,
    FORE_TRACE_EVENT,
    FORE_TRACE_BYTES,

    /* Only in the access log. */
    FORE_TRACE_TICK_RATE,
    FORE_TRACE_NEXT_TICK,
    FORE_TRACE_PLAN,
    FORE_TRACE_TICK,
    FORE_TRACE_LOST,
    FORE_TRACE_VERSION,
    FORE_TRACE_ROLE_COUNT
};

struct fore_trace_column {
    size_t place;   /* or FORE_NO_COLUMN */
    uint64_t unit;  /* nanoseconds or bytes, or 0 if the name has none */
    bool is_double; /* another column has the same name */
};

struct fore_trace_columns {
    struct fore_trace_column of[FORE_TRACE_ROLE_COUNT];
    size_t count; /* of all, used or not */
};

/* With none of them in use. */
struct fore_trace_columns fore_trace_columns_blank(size_t count);

/* Where several columns could have a role, the one with the most usual name has it. */
struct fore_trace_columns fore_trace_columns_named(const struct fore_row *header);

/* Its most usual name. */
const char *fore_trace_role_name(enum fore_trace_role role);

/* The bytes in a unit such as "MiB" or "bytes", or 0. */
uint64_t fore_trace_size_unit(struct fore_view name);

/* The nanoseconds in s, ms, us, ns or days, or 0. */
uint64_t fore_trace_time_unit(const char *name);

static inline bool fore_trace_has(const struct fore_trace_columns *columns,
                                  enum fore_trace_role role)
{
    return columns->of[role].place != FORE_NO_COLUMN;
}

#endif
