/* The times and sizes in a trace's cells. The survey is a second pass over the text, so it is made
 * only once a cell is in doubt. */

#include "format/trace_cells.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/observer.h"
#include "format/numeral.h"

#define SHOWN_BYTES_MAX 64
#define JOINED_BYTES 128
#define ROWS_BETWEEN_CHECKS 4096

/* From 1990 to 2200. A number that gives such a time, in any unit, counts from 1970. */
#define FIRST_DATED_SECOND UINT64_C(631152000)
#define LAST_DATED_SECOND UINT64_C(7258118400)

/* A spreadsheet's numbers for 1970, 2000 and 2100. */
#define DAY_OF_1970 25569
#define FIRST_DAY 36526
#define LAST_DAY 73051
#define SPAN_DAYS_MAX 1000

struct surveyor {
    struct fore_trace_survey found;
    uint64_t date_gap_ns; /* between the first date's two readings */
    bool has_seen_date;

    uint64_t least_number;
    uint64_t most_number;
    bool has_fractions;
    struct fore_row row;
};

static bool is_plain_number(struct fore_view cell, struct fore_numeral *numeral)
{
    return fore_numeral_parse(cell, numeral) && numeral->rest.length == 0;
}

/* The date may have a column of its own. */
static bool parse_date(const struct fore_trace_columns *columns, const struct fore_row *row,
                       enum fore_trace_role role, struct fore_date *date)
{
    struct fore_view cell = fore_trace_cell(columns, row, role);
    struct fore_view day = fore_trace_cell(columns, row, FORE_TRACE_DATE);
    char joined[JOINED_BYTES];

    if (fore_date_parse(cell, date))
        return true;
    if (role != FORE_TRACE_TIME || day.length == 0)
        return false;

    return (size_t)snprintf(joined, sizeof joined, "%.*s %.*s", FORE_VIEW_ARGUMENTS(day),
                            FORE_VIEW_ARGUMENTS(cell)) < sizeof joined &&
           fore_date_parse(fore_view_of_text(joined), date);
}

/* There are no fractions of a byte, so 1.024 is over a thousand. */
static bool must_be_grouped(const struct fore_numeral *numeral, uint64_t column_unit)
{
    bool is_in_bytes =
        numeral->rest.length > 0 ? fore_trace_size_unit(numeral->rest) == 1 : column_unit <= 1;

    return numeral->doubtful_mark != 0 && numeral->billionths != 0 && is_in_bytes;
}

static void survey_date(struct surveyor *surveyor, const struct fore_date *date)
{
    struct fore_trace_survey *found = &surveyor->found;
    uint64_t gap_ns = date->readings[FORE_DAY_FIRST] - date->readings[FORE_MONTH_FIRST];

    if (found->date_order != FORE_DATE_ORDER_UNKNOWN)
        return;

    if (date->readings[FORE_DAY_FIRST] == FORE_DATE_IMPOSSIBLE)
        found->date_order = FORE_MONTH_FIRST;
    if (date->readings[FORE_MONTH_FIRST] == FORE_DATE_IMPOSSIBLE)
        found->date_order = FORE_DAY_FIRST;

    /* If all dates shift alike, the trace is the same in either order. */
    found->date_order_matters |= surveyor->has_seen_date && gap_ns != surveyor->date_gap_ns;
    surveyor->date_gap_ns = gap_ns;
    surveyor->has_seen_date = true;
}

static void survey_cell(struct surveyor *surveyor, const struct fore_trace_columns *columns,
                        enum fore_trace_role role, bool is_time)
{
    char *mark = &surveyor->found.decimal_marks[role];
    struct fore_numeral numeral;
    struct fore_date date;

    if (!fore_numeral_parse(fore_trace_cell(columns, &surveyor->row, role), &numeral) ||
        (is_time && numeral.rest.length > 0)) {
        if (is_time && parse_date(columns, &surveyor->row, role, &date))
            survey_date(surveyor, &date);
        return;
    }

    if (*mark == 0 && !is_time && must_be_grouped(&numeral, columns->of[role].unit))
        *mark = fore_other_mark(numeral.doubtful_mark);
    if (*mark == 0)
        *mark = numeral.decimal_mark;

    if (role == FORE_TRACE_TIME) {
        surveyor->least_number = fore_min(surveyor->least_number, numeral.whole);
        surveyor->most_number = fore_max(surveyor->most_number, numeral.whole);
        surveyor->has_fractions |= numeral.billionths != 0;
    }
}

static enum fore_status survey(struct fore_trace_cells *cells, struct fore_error *error)
{
    if (cells->is_surveyed)
        return FORE_OK;

    const struct fore_trace_columns *columns = &cells->layout.columns;
    struct fore_trace_lines lines = cells->layout.lines;
    struct surveyor *surveyor = calloc(1, sizeof *surveyor);
    enum fore_status status = FORE_OK;

    if (surveyor == NULL)
        return fore_fail_memory(error);

    surveyor->found.date_order = FORE_DATE_ORDER_UNKNOWN;
    surveyor->least_number = UINT64_MAX;

    for (size_t i = 1; status == FORE_OK && lines.next < lines.text.length; i++) {
        if (fore_trace_lines_take(&lines, &surveyor->row, error) == FORE_OK) {
            survey_cell(surveyor, columns, FORE_TRACE_TIME, true);
            survey_cell(surveyor, columns, FORE_TRACE_NEXT_USE, true);
            survey_cell(surveyor, columns, FORE_TRACE_SIZE, false);
            survey_cell(surveyor, columns, FORE_TRACE_BYTES, false);
            survey_cell(surveyor, columns, FORE_TRACE_OFFSET, false);
        }

        if (i % ROWS_BETWEEN_CHECKS == 0)
            status = fore_check_interrupt(error);
    }

    cells->is_surveyed = true;
    cells->survey = surveyor->found;
    cells->survey.has_spreadsheet_days =
        surveyor->has_fractions && surveyor->least_number >= FIRST_DAY &&
        surveyor->most_number < fore_min(LAST_DAY, surveyor->least_number + SPAN_DAYS_MAX);

    fore_buffer_fini(&surveyor->row.bytes);
    free(surveyor);
    return status;
}

enum fore_status fore_trace_cells_refuse(const struct fore_trace_cells *cells,
                                         const struct fore_row *row, enum fore_trace_role role,
                                         const char *cause, struct fore_error *error)
{
    struct fore_view cell = fore_trace_cell(&cells->layout.columns, row, role);

    if (cell.length == 0)
        return fore_fail(error, FORE_CORRUPT, "the %s is missing", fore_trace_role_name(role));

    cell.length = fore_min(cell.length, SHOWN_BYTES_MAX);
    return fore_fail(error, FORE_CORRUPT, "the %s \"%.*s\" %s", fore_trace_role_name(role),
                     FORE_VIEW_ARGUMENTS(cell), cause);
}

static enum fore_status refuse_doubt(const struct fore_trace_cells *cells,
                                     const struct fore_row *row, enum fore_trace_role role,
                                     const char *cause, const char *option,
                                     struct fore_error *error)
{
    enum fore_status status = fore_trace_cells_refuse(cells, row, role, cause, error);

    fore_error_append(error, "; %s",
                      cells->is_without_options ? "write the times as 2027-01-02 13:04:05"
                                                : option);
    return status;
}

/* The column's own, or else another's, or else that of the countries that separate with commas. */
static char surveyed_mark(const struct fore_trace_cells *cells, enum fore_trace_role role)
{
    char mark = cells->survey.decimal_marks[role];

    for (size_t other = 0; mark == 0 && other < FORE_TRACE_ROLE_COUNT; other++)
        mark = cells->survey.decimal_marks[other];
    return (char)(mark == 0 && cells->layout.lines.separator == ',' ? '.' : mark);
}

static enum fore_status settle(struct fore_trace_cells *cells, const struct fore_row *row,
                               enum fore_trace_role role, struct fore_numeral *numeral,
                               struct fore_error *error)
{
    char mark = cells->dialect.decimal_mark;

    if (numeral->doubtful_mark != 0 && mark == 0) {
        enum fore_status status = survey(cells, error);

        if (status != FORE_OK)
            return status;

        mark = surveyed_mark(cells, role);
        if (mark == 0)
            return refuse_doubt(cells, row, role, "may have decimals or thousands",
                                "give --decimal point or --decimal comma", error);
    }

    fore_numeral_settle(numeral, mark);
    return FORE_OK;
}

enum fore_status fore_trace_cells_size(struct fore_trace_cells *cells, const struct fore_row *row,
                                       enum fore_trace_role role, uint64_t *bytes,
                                       struct fore_error *error)
{
    uint64_t column_unit = cells->layout.columns.of[role].unit;
    struct fore_numeral numeral;
    uint64_t unit = 0;

    if (fore_numeral_parse(fore_trace_cell(&cells->layout.columns, row, role), &numeral))
        unit =
            numeral.rest.length > 0 ? fore_trace_size_unit(numeral.rest) : fore_max(column_unit, 1);

    if (unit == 0)
        return fore_trace_cells_refuse(cells, row, role,
                                       "is not a number of bytes, or such as 1.5MB", error);

    if (cells->dialect.decimal_mark == 0 && must_be_grouped(&numeral, column_unit))
        fore_numeral_settle(&numeral, fore_other_mark(numeral.doubtful_mark));

    enum fore_status status = settle(cells, row, role, &numeral, error);

    if (status == FORE_OK && unit == 1 && numeral.billionths != 0)
        return fore_trace_cells_refuse(cells, row, role,
                                       "is not a whole number of bytes; if it has a unit, name "
                                       "that in the header, as in size_mb",
                                       error);
    if (status == FORE_OK && !fore_numeral_scale(&numeral, unit, bytes))
        return fore_trace_cells_refuse(cells, row, role, "is too large", error);
    return status;
}

static enum fore_status read_date(struct fore_trace_cells *cells, const struct fore_row *row,
                                  enum fore_trace_role role, uint64_t *time_ns,
                                  struct fore_error *error)
{
    enum fore_date_order order = cells->dialect.date_order;
    struct fore_date date;

    if (!parse_date(&cells->layout.columns, row, role, &date))
        return fore_trace_cells_refuse(cells, row, role,
                                       "is neither a number nor a date such as 2027-01-02 13:04:05 "
                                       "or 2027-01-02T13:04:05+01:00",
                                       error);

    if (order == FORE_DATE_ORDER_UNKNOWN &&
        date.readings[FORE_DAY_FIRST] != date.readings[FORE_MONTH_FIRST]) {
        enum fore_status status = survey(cells, error);

        if (status != FORE_OK)
            return status;

        order = cells->survey.date_order;
        if (order == FORE_DATE_ORDER_UNKNOWN && cells->survey.date_order_matters)
            return refuse_doubt(cells, row, role,
                                "may start with the day or the month, and no row says which",
                                "give --dates day-first or --dates month-first", error);
    }

    *time_ns = date.readings[order == FORE_MONTH_FIRST];
    if (*time_ns == FORE_DATE_IMPOSSIBLE)
        return fore_trace_cells_refuse(cells, row, role,
                                       order == FORE_MONTH_FIRST
                                           ? "starts with the day, but the trace's dates do not"
                                           : "starts with the month, but the trace's dates do not",
                                       error);
    return FORE_OK;
}

/* 0 if the number is neither a time since 1970 nor a likely count of seconds from a start. */
static uint64_t unit_by_magnitude(uint64_t number)
{
    for (uint64_t unit_ns = FORE_SECOND_NS; unit_ns > 0; unit_ns /= 1000, number /= 1000) {
        if (number < LAST_DATED_SECOND)
            return number >= FIRST_DATED_SECOND || unit_ns == FORE_SECOND_NS ? unit_ns : 0;
    }
    return 0;
}

/* 0 if nobody said. */
static uint64_t stated_unit(const struct fore_trace_cells *cells, enum fore_trace_role role)
{
    const struct fore_trace_column *of = cells->layout.columns.of;

    if (cells->dialect.time_unit_ns != 0)
        return cells->dialect.time_unit_ns;
    return of[role].unit != 0 ? of[role].unit : of[FORE_TRACE_TIME].unit;
}

static enum fore_status read_number(struct fore_trace_cells *cells, const struct fore_row *row,
                                    enum fore_trace_role role, struct fore_numeral numeral,
                                    uint64_t *time_ns, struct fore_error *error)
{
    enum fore_status status = settle(cells, row, role, &numeral, error);
    uint64_t unit_ns = stated_unit(cells, role);

    if (status == FORE_OK && unit_ns == 0 && numeral.whole >= FIRST_DAY &&
        numeral.whole < LAST_DAY && !cells->has_undated_times) {
        status = survey(cells, error);
        unit_ns = cells->survey.has_spreadsheet_days ? FORE_DAY_NS : 0;
    }
    if (status != FORE_OK)
        return status;

    if (unit_ns == 0)
        unit_ns = unit_by_magnitude(numeral.whole);
    if (unit_ns == FORE_DAY_NS && numeral.whole >= DAY_OF_1970)
        numeral.whole -= DAY_OF_1970;

    if (unit_ns == 0 || !fore_numeral_scale(&numeral, unit_ns, time_ns))
        return refuse_doubt(cells, row, role, "is no likely time",
                            "give --time-unit s, ms, us, ns or days", error);

    /* A spreadsheet's days are only so exact. */
    if (unit_ns == FORE_DAY_NS)
        *time_ns = (*time_ns + FORE_MILLISECOND_NS / 2) / FORE_MILLISECOND_NS * FORE_MILLISECOND_NS;
    return FORE_OK;
}

enum fore_status fore_trace_cells_time(struct fore_trace_cells *cells, const struct fore_row *row,
                                       enum fore_trace_role role, uint64_t *time_ns,
                                       struct fore_error *error)
{
    struct fore_numeral numeral;
    bool is_number = is_plain_number(fore_trace_cell(&cells->layout.columns, row, role), &numeral);
    enum fore_status status = is_number ? read_number(cells, row, role, numeral, time_ns, error)
                                        : read_date(cells, row, role, time_ns, error);

    if (status != FORE_OK || (is_number && stated_unit(cells, role) != 0))
        return status;

    bool is_dated = *time_ns >= FIRST_DATED_SECOND * FORE_SECOND_NS;

    if (is_dated ? cells->has_undated_times : cells->has_dated_times)
        return refuse_doubt(cells, row, role, "lies decades from the times before it",
                            "if the numbers are not seconds, give --time-unit ms, us or ns", error);

    cells->has_dated_times |= is_dated;
    cells->has_undated_times |= !is_dated;
    return FORE_OK;
}
