/* Works out how a trace was saved. The header is the first line that some separator cuts into the
 * names of a time, a key and a size. Without one, the first line that has such values is a row. */

#include "format/trace_layout.h"

#include <strings.h>

#include "base/observer.h"
#include "format/access_log.h"
#include "format/csv.h"
#include "format/date.h"
#include "format/numeral.h"

#define OPENING_LINES_MAX 100
#define SEPARATORS "\t;,| "
#define NEEDED_ROLES 3

/* No count of bytes or of seconds from a start is likely to be so high, but a time since 1970 is.
 */
#define LEAST_DATED_NUMBER 1000000000

typedef bool line_test(const struct fore_row *row, struct fore_trace_columns *columns);

struct search {
    struct fore_trace_lines lines;
    const char *separators;
    struct fore_row *row;
};

static size_t needed_count(const struct fore_trace_columns *columns)
{
    size_t count = 0;

    for (enum fore_trace_role role = 0; role < NEEDED_ROLES; role++)
        count += fore_trace_has(columns, role);
    return count;
}

static bool is_header(const struct fore_row *row, struct fore_trace_columns *columns)
{
    *columns = fore_trace_columns_named(row);
    return needed_count(columns) == NEEDED_ROLES;
}

static bool is_partial_header(const struct fore_row *row, struct fore_trace_columns *columns)
{
    *columns = fore_trace_columns_named(row);
    return row->count > 1 && needed_count(columns) > 0;
}

static bool is_time(struct fore_view cell, uint64_t least_number)
{
    struct fore_numeral numeral;
    struct fore_date date;

    if (fore_numeral_parse(cell, &numeral) && numeral.rest.length == 0)
        return numeral.whole >= least_number;
    return fore_date_parse(cell, &date);
}

static bool is_size(struct fore_view cell)
{
    struct fore_numeral numeral;

    return fore_numeral_parse(cell, &numeral) &&
           (numeral.rest.length == 0 || fore_trace_size_unit(numeral.rest) != 0);
}

/* The usual order is taken wherever it fits, and another only where the values leave no doubt. */
static bool is_row(const struct fore_row *row, struct fore_trace_columns *columns)
{
    static const size_t orders[][NEEDED_ROLES] = {{0, 1, 2}, {0, 2, 1}, {1, 0, 2},
                                                  {2, 0, 1}, {1, 2, 0}, {2, 1, 0}};
    size_t count = row->count;
    size_t fits = 0;

    while (count > 0 && fore_row_value(row, count - 1).length == 0)
        count--;

    *columns = fore_trace_columns_blank(fore_max(count, fore_min(row->count, NEEDED_ROLES + 1)));
    if (count < NEEDED_ROLES || count > NEEDED_ROLES + 1)
        return false;

    for (size_t i = 0; i < FORE_COUNT_OF(orders); i++) {
        if (!is_time(fore_row_value(row, orders[i][FORE_TRACE_TIME]),
                     i > 0 ? LEAST_DATED_NUMBER : 0) ||
            !is_size(fore_row_value(row, orders[i][FORE_TRACE_SIZE])))
            continue;

        for (size_t role = 0; role < NEEDED_ROLES; role++)
            columns->of[role].place = orders[i][role];

        fits++;
        if (i == 0)
            break;
    }

    if (columns->count > NEEDED_ROLES)
        columns->of[FORE_TRACE_NEXT_USE].place = NEEDED_ROLES;
    return fits == 1;
}

/* As `tail` leaves the access log. */
static bool is_logged_row(const struct fore_row *row, struct fore_trace_columns *columns)
{
    if (row->count != columns->count)
        return false;

    struct fore_view event = fore_trace_cell(columns, row, FORE_TRACE_EVENT);

    return fore_view_equal(event, fore_view_of_text(fore_event_name(FORE_EVENT_READ))) ||
           fore_view_equal(event, fore_view_of_text(fore_event_name(FORE_EVENT_INTENT)));
}

/* Looks at the opening lines that start before `end`. The layout's lines have taken the find. */
static bool find(const struct search *search, line_test *test, size_t end,
                 struct fore_trace_layout *layout)
{
    struct fore_trace_lines lines = search->lines;
    struct fore_error ignored;

    for (size_t i = 0; i < OPENING_LINES_MAX && lines.next < end; i++) {
        for (const char *separator = search->separators; *separator != 0; separator++) {
            layout->lines = lines;
            layout->lines.separator = *separator;

            if (fore_trace_lines_take(&layout->lines, search->row, &ignored) == FORE_OK &&
                layout->lines.start < end && test(search->row, &layout->columns))
                return true;
        }
        lines = layout->lines;
    }
    return false;
}

/* A caption such as "time, key and size of reads" has the names too, but not the rows' shape. */
static bool tops_its_rows(const struct fore_trace_layout *layout, struct fore_row *row)
{
    struct fore_trace_lines lines = layout->lines;
    struct fore_trace_columns columns;
    struct fore_error ignored;

    do {
        if (fore_trace_lines_take(&lines, row, &ignored) != FORE_OK)
            return true;
    } while (row->count > 0 && fore_trace_lines_is_remark(&lines) && !is_header(row, &columns));

    return row->count == 0 || (row->count >= NEEDED_ROLES && !is_header(row, &columns));
}

static bool find_header(struct search search, struct fore_trace_layout *layout)
{
    struct fore_trace_layout later;
    size_t end = search.lines.text.length;

    if (!find(&search, is_header, end, layout))
        return false;

    for (size_t i = 0; i < OPENING_LINES_MAX && !tops_its_rows(layout, search.row); i++) {
        search.lines.next = layout->lines.next;
        if (!find(&search, is_header, end, &later))
            break;
        *layout = later;
    }
    return true;
}

static bool find_logged_row(const struct search *search, struct fore_trace_layout *layout)
{
    struct fore_error ignored;
    size_t used;

    if (fore_csv_row_parse(fore_view_of_text(FORE_ACCESS_LOG_HEADER), true, ',', search->row, &used,
                           &ignored) != FORE_OK)
        return false;

    layout->columns = fore_trace_columns_named(search->row);
    return find(search, is_logged_row, search->lines.text.length, layout);
}

static enum fore_status check_header(const struct fore_trace_layout *layout,
                                     struct fore_error *error)
{
    for (enum fore_trace_role role = 0; role < FORE_TRACE_ROLE_COUNT; role++) {
        const char *name = fore_trace_role_name(role);

        if (layout->columns.of[role].is_double)
            return fore_fail(error, FORE_CORRUPT, "line %zu: two columns are the %s; rename one",
                             fore_trace_lines_number(&layout->lines), name);

        if (role < NEEDED_ROLES && !fore_trace_has(&layout->columns, role))
            return fore_fail(error, FORE_CORRUPT,
                             "line %zu: the header has no column for the %s; name it \"%s\"",
                             fore_trace_lines_number(&layout->lines), name, name);
    }
    return FORE_OK;
}

static enum fore_status refuse_opening(const struct search *search, struct fore_error *error)
{
    struct fore_trace_lines lines = search->lines;
    enum fore_status status = fore_trace_lines_take(&lines, search->row, error);

    if (status != FORE_OK)
        return fore_error_wrap(error, status, "line %zu", fore_trace_lines_number(&lines));
    if (search->row->count == 0)
        return fore_fail(error, FORE_CORRUPT, "it is empty");

    return fore_fail(error, FORE_CORRUPT,
                     "line %zu: neither it nor the lines after it name the columns, or hold just a "
                     "time, a key and a size; put a header such as time,key,size above the rows",
                     fore_trace_lines_number(&lines));
}

static bool is_any_line(const struct fore_row *row, struct fore_trace_columns *columns)
{
    (void)columns;
    return row->count > 0;
}

/* Names that mean something, above rows of their width, must not be overruled by the order. */
static enum fore_status check_title(const struct search *search,
                                    const struct fore_trace_layout *layout,
                                    struct fore_error *error)
{
    struct fore_trace_layout title;

    if (find(search, is_partial_header, layout->lines.start, &title) &&
        title.columns.count == layout->columns.count &&
        title.lines.separator == layout->lines.separator)
        return check_header(&title, error);

    if (find(search, is_any_line, layout->lines.start, &title) &&
        !fore_trace_lines_is_remark(&title.lines))
        fore_warn("the trace has no header that names time, key and size, so what stands before "
                  "line %zu is taken as a title",
                  fore_trace_lines_number(&layout->lines));
    return FORE_OK;
}

enum fore_status fore_trace_layout_detect(struct fore_view text, struct fore_row *row,
                                          struct fore_trace_layout *layout,
                                          struct fore_error *error)
{
    struct search search = {{.text = text, .separator = ' '}, SEPARATORS, row};
    char named[2] = "";

    /* Excel's way to name the separator. */
    if (text.length > 5 && strncasecmp((const char *)text.data, "sep=", 4) == 0 &&
        text.data[4] != 0 && (text.data[5] == '\r' || text.data[5] == '\n')) {
        named[0] = (char)text.data[4];
        search.separators = named;
        search.lines.next = 6;
    }

    if (find_header(search, layout))
        return check_header(layout, error);

    if (find_logged_row(&search, layout)) {
        layout->lines.next = search.lines.next;
        return FORE_OK;
    }

    if (!find(&search, is_row, text.length, layout))
        return find(&search, is_partial_header, text.length, layout)
                   ? check_header(layout, error)
                   : refuse_opening(&search, error);

    layout->lines.next = layout->lines.start;
    return check_title(&search, layout, error);
}
