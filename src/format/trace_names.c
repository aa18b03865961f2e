/* The names that a trace's header gives to its columns. */

#include "format/trace_names.h"

#include <stdio.h>
#include <strings.h>

#include "base/clock.h"
#include "base/units.h"
#include "format/numeral.h"

#define NAME_BYTES 48
#define NAMES_MAX 20
#define MICRO_SIGN_END 0xb5

enum measure {
    NOTHING,
    TIME,
    SIZE
};

/* The most usual name comes first. */
static const struct {
    enum measure measure;
    const char *names[NAMES_MAX];
} roles[FORE_TRACE_ROLE_COUNT] = {
    [FORE_TRACE_TIME] = {TIME,
                         {"time", "timestamp", "datetime", "accesstime", "eventtime", "requesttime",
                          "requestdatetime", "unixtime", "clocktime", "accessedat", "ts", "when",
                          "epoch", "seconds", "t"}},
    [FORE_TRACE_KEY] = {NOTHING,
                        {"key", "objectkey", "object", "objectid", "objid", "objectname", "path",
                         "filepath", "url", "uri", "file", "filename", "block", "blockid", "name",
                         "id"}},
    [FORE_TRACE_SIZE] = {SIZE,
                         {"size", "objectsize", "objsize", "filesize", "blocksize", "length",
                          "contentlength", "len"}},
    [FORE_TRACE_DATE] = {TIME, {"date", "day"}},
    [FORE_TRACE_NEXT_USE] = {TIME, {"next_use", "nextusetime", "nextaccess", "nextread"}},
    [FORE_TRACE_OFFSET] = {SIZE, {"offset"}},
    [FORE_TRACE_EVENT] = {NOTHING, {"event", "eventname", "operation", "op", "method"}},
    [FORE_TRACE_BYTES] = {NOTHING,
                          {"bytes", "readbytes", "bytesread", "bytessent", "nbytes", "numbytes"}},
    [FORE_TRACE_TICK_RATE] = {NOTHING, {"ticks_per_second"}},
    [FORE_TRACE_NEXT_TICK] = {NOTHING, {"next_tick"}},
    [FORE_TRACE_PLAN] = {NOTHING, {"plan"}},
    [FORE_TRACE_TICK] = {NOTHING, {"tick"}},
    [FORE_TRACE_LOST] = {NOTHING, {"lost"}},
    [FORE_TRACE_VERSION] = {NOTHING, {"version"}},
};

const char *fore_trace_role_name(enum fore_trace_role role)
{
    return roles[role].names[0];
}

uint64_t fore_trace_size_unit(struct fore_view name)
{
    struct fore_short_text one;
    struct fore_error ignored;
    uint64_t bytes;

    if (name.length == 0 || name.length > sizeof "bytes" || name.data[0] < 'A')
        return 0;

    snprintf(one.text, sizeof one.text, "1%.*s", FORE_VIEW_ARGUMENTS(name));

    if (strcasecmp(one.text, "1bytes") == 0 || strcasecmp(one.text, "1byte") == 0)
        return 1;
    return fore_size_parse(one.text, &bytes, &ignored) == FORE_OK ? bytes : 0;
}

uint64_t fore_trace_time_unit(const char *name)
{
    static const struct {
        uint64_t unit_ns;
        const char *names[4];
    } units[] = {
        {FORE_SECOND_NS, {"s", "sec", "secs", "seconds"}},
        {FORE_MILLISECOND_NS, {"ms", "msec", "millis", "milliseconds"}},
        {FORE_MICROSECOND_NS, {"us", "usec", "micros", "microseconds"}},
        {1, {"ns", "nsec", "nanos", "nanoseconds"}},
        {FORE_DAY_NS, {"d", "day", "days", "serial"}},
    };

    for (size_t i = 0; i < FORE_COUNT_OF(units); i++) {
        for (size_t j = 0; j < FORE_COUNT_OF(units[i].names); j++) {
            if (strcasecmp(name, units[i].names[j]) == 0)
                return units[i].unit_ns;
        }
    }
    return 0;
}

/* Small letters and digits. One that is too long is left empty. */
static void simplify(struct fore_view cell, char name[NAME_BYTES])
{
    size_t length = 0;

    for (size_t i = 0; i < cell.length && length < NAME_BYTES; i++) {
        uint8_t letter = cell.data[i] == MICRO_SIGN_END ? 'u' : cell.data[i] | ' ';

        if ((letter >= 'a' && letter <= 'z') || fore_is_digit(cell.data[i]))
            name[length++] = (char)letter;
    }
    name[length < NAME_BYTES ? length : 0] = 0;
}

static bool matches(const char *name, const char *usual, enum measure measure, uint64_t *unit)
{
    for (; *usual != 0; usual++) {
        if (*usual != '_' && *name++ != *usual)
            return false;
    }

    *unit = 0;
    if (*name == 0 || (measure == TIME && strcmp(name, "utc") == 0))
        return true;

    name += strncmp(name, "in", 2) == 0 ? 2 : 0;

    if (measure == TIME)
        *unit = fore_trace_time_unit(name);
    else if (measure == SIZE)
        *unit = fore_trace_size_unit(fore_view_of_text(name));
    return *unit != 0;
}

struct fore_trace_columns fore_trace_columns_blank(size_t count)
{
    struct fore_trace_columns columns = {.count = count};

    for (size_t role = 0; role < FORE_TRACE_ROLE_COUNT; role++)
        columns.of[role].place = FORE_NO_COLUMN;
    return columns;
}

/* A role that is missing is taken by a column that can stand in for it. */
static void fill_gaps(struct fore_trace_columns *columns)
{
    const struct fore_trace_column none = {.place = FORE_NO_COLUMN};
    struct fore_trace_column *of = columns->of;

    if (!fore_trace_has(columns, FORE_TRACE_TIME)) {
        of[FORE_TRACE_TIME] = of[FORE_TRACE_DATE];
        of[FORE_TRACE_DATE] = none;
    }

    /* With an offset, what is cached is the range that was read. */
    if (fore_trace_has(columns, FORE_TRACE_BYTES) &&
        (!fore_trace_has(columns, FORE_TRACE_SIZE) || fore_trace_has(columns, FORE_TRACE_OFFSET))) {
        of[FORE_TRACE_SIZE] = of[FORE_TRACE_BYTES];
        of[FORE_TRACE_BYTES] = none;
    }

    if (!fore_trace_has(columns, FORE_TRACE_KEY) && fore_trace_has(columns, FORE_TRACE_TIME) &&
        fore_trace_has(columns, FORE_TRACE_SIZE) && columns->count == 3)
        of[FORE_TRACE_KEY].place =
            0 + 1 + 2 - of[FORE_TRACE_TIME].place - of[FORE_TRACE_SIZE].place;

    if (!fore_trace_has(columns, FORE_TRACE_TICK_RATE)) {
        for (size_t role = FORE_TRACE_TICK_RATE; role < FORE_TRACE_ROLE_COUNT; role++)
            of[role] = none;
    }
}

struct fore_trace_columns fore_trace_columns_named(const struct fore_row *header)
{
    struct fore_trace_columns columns = fore_trace_columns_blank(header->count);
    size_t ranks[FORE_TRACE_ROLE_COUNT] = {0};

    for (size_t place = 0; place < header->count; place++) {
        char name[NAME_BYTES];
        uint64_t unit = 0;

        simplify(fore_row_value(header, place), name);

        for (size_t role = 0; role < FORE_TRACE_ROLE_COUNT; role++) {
            const char *const *usual = roles[role].names;
            bool is_taken = fore_trace_has(&columns, (enum fore_trace_role)role);
            size_t rank = 0;

            while (usual[rank] != NULL && !matches(name, usual[rank], roles[role].measure, &unit))
                rank++;

            if (usual[rank] == NULL || (is_taken && rank > ranks[role]))
                continue;

            if (is_taken && rank == ranks[role])
                columns.of[role].is_double |= unit == columns.of[role].unit;
            else
                columns.of[role] = (struct fore_trace_column){place, unit, false};
            ranks[role] = rank;
        }
    }

    fill_gaps(&columns);
    return columns;
}
