/* What one row of a trace says. */

#include "format/trace_row.h"

#include <endian.h>
#include <inttypes.h>

#include "format/numeral.h"
#include "format/text.h"

#define WORD_BYTES 64

static bool is_absent(struct fore_view cell)
{
    static const char *const words[] = {"-",  "never", "none", "null", "nan", "nat",
                                        "na", "n/a",   "#n/a", "inf",  "-1",  NULL};

    return cell.length == 0 || (!fore_is_digit(cell.data[0]) && fore_text_is_among(cell, words));
}

/* What is known to be no read gives FORE_EVENT_COUNT. False if it is not known at all. */
static bool parse_event(struct fore_view cell, enum fore_event *event)
{
    static const char *const reads[] = {"r", "get", "getobject", "rest.get.object", "pread", NULL};
    static const char *const others[] = {"write", "put",  "post",  "delete", "head", "list",
                                         "copy",  "open", "close", "stat",   "set",  "rest."};
    char word[WORD_BYTES] = "";

    for (*event = 0; *event < FORE_EVENT_COUNT; ++*event) {
        if (fore_text_is_among(cell, (const char *[]){fore_event_name(*event), NULL}))
            return true;
    }

    if (fore_text_is_among(cell, reads)) {
        *event = FORE_EVENT_READ;
        return true;
    }

    memcpy(word, cell.data, fore_min(cell.length, sizeof word - 1));

    for (size_t i = 0; i < FORE_COUNT_OF(others); i++) {
        if (strcasestr(word, others[i]) == word)
            return true;
    }
    return fore_text_is_among(cell, (const char *[]){"w", NULL});
}

static enum fore_status check_width(const struct fore_trace_columns *columns,
                                    const struct fore_row *row, struct fore_error *error)
{
    for (size_t place = columns->count; place < row->count; place++) {
        if (fore_row_value(row, place).length > 0)
            return fore_fail(error, FORE_CORRUPT,
                             "it has %zu cells, but the trace has %zu columns; a cell that holds "
                             "the separator needs quotes",
                             row->count, columns->count);
    }
    return FORE_OK;
}

/* Leaves the numeral alone if the cell is empty. */
static enum fore_status read_logged(const struct fore_trace_cells *cells,
                                    const struct fore_row *row, enum fore_trace_role role,
                                    struct fore_numeral *numeral, struct fore_error *error)
{
    struct fore_view cell = fore_trace_cell(&cells->layout.columns, row, role);

    if (cell.length == 0 || (fore_numeral_parse(cell, numeral) && numeral->rest.length == 0))
        return FORE_OK;
    return fore_trace_cells_refuse(cells, row, role, "is not a number", error);
}

static enum fore_status read_plan(const struct fore_trace_cells *cells, const struct fore_row *row,
                                  struct fore_logged_access *access, struct fore_error *error)
{
    struct fore_numeral found[FORE_TRACE_ROLE_COUNT] = {
        [FORE_TRACE_NEXT_TICK] = {.whole = FORE_LOGGED_NEVER},
        [FORE_TRACE_VERSION] = {.whole = 1},
    };

    for (enum fore_trace_role role = FORE_TRACE_TICK_RATE; role < FORE_TRACE_ROLE_COUNT; role++) {
        if (read_logged(cells, row, role, &found[role], error) != FORE_OK)
            return FORE_CORRUPT;
    }

    if (found[FORE_TRACE_VERSION].whole != 1)
        return fore_fail(error, FORE_UNSUPPORTED,
                         "the access log has version %" PRIu64 ", which needs a newer Forefeed",
                         found[FORE_TRACE_VERSION].whole);

    struct fore_numeral rate = found[FORE_TRACE_TICK_RATE];

    access->next_tick = found[FORE_TRACE_NEXT_TICK].whole;
    access->plan =
        (struct fore_logged_plan){found[FORE_TRACE_PLAN].whole, found[FORE_TRACE_TICK].whole,
                                  (double)rate.whole + rate.billionths / 1e9};
    access->lost = fore_min(found[FORE_TRACE_LOST].whole, UINT32_MAX);
    return FORE_OK;
}

static enum fore_status read_next_use(struct fore_trace_cells *cells, const struct fore_row *row,
                                      struct fore_logged_access *access, struct fore_error *error)
{
    struct fore_view cell = fore_trace_cell(&cells->layout.columns, row, FORE_TRACE_NEXT_USE);

    if (is_absent(cell) || fore_view_equal(cell, fore_view_of_text("0")))
        return FORE_OK;

    enum fore_status status =
        fore_trace_cells_time(cells, row, FORE_TRACE_NEXT_USE, &access->next_tick, error);

    if (status == FORE_OK && access->next_tick < access->time_ns)
        return fore_trace_cells_refuse(cells, row, FORE_TRACE_NEXT_USE,
                                       "lies before the row's time; it is a time, not a delay",
                                       error);

    access->plan = (struct fore_logged_plan){.id = FORE_LOGGED_DUE};
    return status;
}

static enum fore_status read_object(struct fore_trace_cells *cells, const struct fore_row *row,
                                    struct fore_logged_access *access, struct fore_error *error)
{
    const struct fore_trace_columns *columns = &cells->layout.columns;
    struct fore_view key = fore_trace_cell(columns, row, FORE_TRACE_KEY);
    uint64_t offset = 0;

    if (key.length == 0)
        return fore_trace_cells_refuse(cells, row, FORE_TRACE_KEY, "", error);

    /* A web server's log has that for an answer with no body. */
    if (fore_view_equal(fore_trace_cell(columns, row, FORE_TRACE_SIZE), fore_view_of_text("-")))
        return FORE_OK;

    enum fore_status status =
        fore_trace_cells_size(cells, row, FORE_TRACE_SIZE, &access->size_bytes, error);

    access->read_bytes = access->size_bytes;

    if (status == FORE_OK && access->event == FORE_EVENT_READ &&
        !is_absent(fore_trace_cell(columns, row, FORE_TRACE_BYTES)))
        status = fore_trace_cells_size(cells, row, FORE_TRACE_BYTES, &access->read_bytes, error);
    if (status == FORE_OK && !is_absent(fore_trace_cell(columns, row, FORE_TRACE_OFFSET)))
        status = fore_trace_cells_size(cells, row, FORE_TRACE_OFFSET, &offset, error);
    if (status == FORE_OK && access->read_bytes > access->size_bytes)
        return fore_trace_cells_refuse(cells, row, FORE_TRACE_BYTES, "are more than the size",
                                       error);

    /* The log's keys are kept, so that a replay draws the victims that the cache drew. */
    if (!fore_trace_has(columns, FORE_TRACE_TICK_RATE) ||
        key.length != FORE_DIGEST_TEXT_BYTES - 1 ||
        !fore_digest_parse((const char *)key.data, &access->key)) {
        uint64_t range[] = {htole64(offset), htole64(access->size_bytes)};

        access->key = fore_digest_extend(fore_digest_of(key.data, key.length), range, sizeof range);
    }
    return status;
}

enum fore_status fore_trace_row_read(struct fore_trace_cells *cells, const struct fore_row *row,
                                     struct fore_logged_access *access, struct fore_error *error)
{
    const struct fore_trace_columns *columns = &cells->layout.columns;
    enum fore_status status = check_width(columns, row, error);

    *access = (struct fore_logged_access){FORE_EVENT_READ, .next_tick = FORE_LOGGED_NEVER};

    if (status == FORE_OK && fore_trace_has(columns, FORE_TRACE_TICK_RATE))
        status = read_plan(cells, row, access, error);
    if (status == FORE_OK)
        status = fore_trace_cells_time(cells, row, FORE_TRACE_TIME, &access->time_ns, error);

    if (status == FORE_OK && fore_trace_has(columns, FORE_TRACE_EVENT) &&
        !parse_event(fore_trace_cell(columns, row, FORE_TRACE_EVENT), &access->event))
        return fore_trace_cells_refuse(cells, row, FORE_TRACE_EVENT,
                                       "is not known; a read is \"read\" or \"GET\"", error);

    if (status != FORE_OK || access->event == FORE_EVENT_END || access->event == FORE_EVENT_COUNT)
        return status;

    status = read_object(cells, row, access, error);

    if (status == FORE_OK && access->size_bytes == 0)
        access->event = FORE_EVENT_COUNT;
    return status == FORE_OK ? read_next_use(cells, row, access, error) : status;
}
