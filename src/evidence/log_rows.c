/* Cuts an operation log into rows. A plain line of CSV is cut where it lies, with no copy; one with
 * quotes or padding goes to the general parser. */

#include "evidence/log_rows.h"

#include "evidence/reader.h"
#include "format/csv.h"
#include "format/json_row.h"

#define TITLE_LINES_MAX 20
#define NAME(text)                                \
    {                                             \
        (const uint8_t *)(text), sizeof(text) - 1 \
    }

static const struct fore_view names[FORE_LOG_COLUMN_COUNT] = {
    NAME("rank"),    NAME("kind"),       NAME("name"),    NAME("start"),
    NAME("end"),     NAME("step"),       NAME("group"),   NAME("sequence"),
    NAME("peer"),    NAME("bytes"),      NAME("busy"),    NAME("members"),
    NAME("machine"), NAME("world_size"), NAME("version"), NAME("label"),
};

const char *fore_log_column_name(enum fore_log_column column)
{
    return (const char *)names[column].data;
}

/* Case does not count, and a space or a dash may stand for the underscore. */
static uint8_t column_named(struct fore_view name)
{
    for (size_t column = 0; column < FORE_LOG_COLUMN_COUNT; column++) {
        const uint8_t *wanted = names[column].data;
        size_t i = 0;

        if (name.length != names[column].length)
            continue;

        while (i < name.length && (wanted[i] == '_' || (name.data[i] | 0x20) == wanted[i]))
            i++;
        if (i == name.length)
            return (uint8_t)column;
    }
    return FORE_LOG_COLUMN_COUNT;
}

static bool is_line_end(uint8_t letter)
{
    return letter == '\n' || letter == '\r';
}

static void skip_line(struct fore_byte_window *window)
{
    while (window->at < window->end && !is_line_end(*window->at))
        window->at++;

    if (window->end - window->at >= 2 && memcmp(window->at, "\r\n", 2) == 0)
        window->at++;
    if (window->at < window->end)
        window->at++;
}

static bool take_header(struct fore_log_rows *rows, char separator)
{
    const unsigned needed = 1U << FORE_LOG_KIND | 1U << FORE_LOG_START;
    struct fore_error ignored;
    unsigned found = 0;
    size_t used;

    if (fore_csv_row_parse(fore_byte_window_view(rows->window), true, separator, &rows->row, &used,
                           &ignored) != FORE_OK)
        return false;

    for (size_t i = 0; i < rows->row.count; i++) {
        uint8_t column = column_named(fore_row_value(&rows->row, i));

        rows->columns[i] = (found >> column & 1) != 0 ? FORE_LOG_COLUMN_COUNT : column;
        found |= 1U << column;
    }

    if ((found & needed) != needed)
        return false;

    rows->separator = separator;
    rows->column_count = rows->row.count;
    rows->window->at += used;
    return true;
}

bool fore_log_rows_init(struct fore_log_rows *rows, struct fore_byte_window *window)
{
    rows->status = FORE_OK;
    rows->window = window;
    rows->separator = 0;
    rows->next_line = 1;
    rows->row.bytes = (struct fore_buffer){0};

    if (fore_head_first(fore_byte_window_view(window)) == '{')
        return true;

    while (rows->next_line++ <= TITLE_LINES_MAX && window->at < window->end) {
        for (const char *separator = ",;\t|"; *separator != 0; separator++) {
            if (take_header(rows, *separator))
                return true;
        }
        skip_line(window);
    }
    return false;
}

void fore_log_rows_fini(struct fore_log_rows *rows)
{
    fore_buffer_fini(&rows->row.bytes);
}

/* False if the line is not plain, or the window does not hold all of it. */
static bool take_plain_line(struct fore_log_rows *rows)
{
    const uint8_t *at = rows->window->at;
    const uint8_t *end = memchr(at, '\n', (size_t)(rows->window->end - at));
    uint8_t separator = (uint8_t)rows->separator;

    for (size_t place = 0; end != NULL && place < rows->column_count; place++, at++) {
        const uint8_t *start = at;

        while (*at != separator && *at > '"')
            at++;

        rows->cells[rows->columns[place]] = (struct fore_view){start, (size_t)(at - start)};

        if (at == end || (*at == '\r' && at + 1 == end)) {
            rows->window->at = end + 1;
            return true;
        }
        if (*at != separator)
            break;
    }
    return false;
}

/* Like the next, it takes nothing if it needs more of the input. */
static enum fore_status take_csv(struct fore_log_rows *rows, size_t *used, struct fore_error *error)
{
    struct fore_view text = fore_byte_window_view(rows->window);
    const struct fore_row *row = &rows->row;
    enum fore_status status = fore_csv_row_parse(text, fore_byte_window_is_last(rows->window),
                                                 rows->separator, &rows->row, used, error);

    if (status != FORE_OK || *used == 0)
        return status;

    for (size_t i = 0; i < row->count; i++) {
        if (i < rows->column_count)
            rows->cells[rows->columns[i]] = fore_row_value(row, i);
        else if (row->cells[i].value.length > 0)
            return fore_fail(error, FORE_CORRUPT, "it has more cells than the header");
    }

    if (!is_line_end(text.data[*used - 1]) && row->count < rows->column_count &&
        fore_csv_filled_count(row) > 0)
        return fore_fail(error, FORE_CORRUPT, "it is cut short");
    return FORE_OK;
}

static enum fore_status take_json(struct fore_log_rows *rows, size_t *used,
                                  struct fore_error *error)
{
    struct fore_view text = fore_byte_window_view(rows->window);
    const struct fore_row *row = &rows->row;
    const uint8_t *line_end = memchr(text.data, '\n', text.length);
    size_t line_bytes = line_end != NULL ? (size_t)(line_end + 1 - text.data) : text.length;
    size_t start = 0;

    *used = 0;
    if (line_end == NULL && !fore_byte_window_is_last(rows->window))
        return FORE_OK;

    while (start < line_bytes && text.data[start] <= ' ')
        start++;

    if (start < line_bytes) {
        struct fore_view line = {text.data + start, line_bytes - start};
        enum fore_status status = fore_json_row_parse(line, &rows->row, used, error);

        if (status != FORE_OK || *used == 0)
            return status != FORE_OK ? status : fore_fail(error, FORE_CORRUPT, "it is cut short");

        for (size_t i = 0; i < row->count; i++) {
            if (row->cells[i].kind != FORE_CELL_NULL)
                rows->cells[column_named(fore_row_view(row, row->cells[i].name))] =
                    fore_row_value(row, i);
        }
    }

    /* Another object may follow on the same line. */
    for (*used += start; *used < line_bytes && text.data[*used] <= ' ';)
        (*used)++;
    return FORE_OK;
}

static void clear_cells(struct fore_log_rows *rows)
{
    for (size_t i = 0; i < FORE_LOG_COLUMN_COUNT; i++)
        rows->cells[i] = fore_view_of_text("");
}

enum fore_log_outcome fore_log_rows_next(struct fore_log_rows *rows, struct fore_error *error)
{
    struct fore_byte_window *window = rows->window;

    rows->line = rows->next_line++;
    clear_cells(rows);

    if (rows->separator != 0 && take_plain_line(rows))
        return FORE_LOG_ROW;

    while (rows->status == FORE_OK) {
        size_t used = 0;
        enum fore_status status = FORE_OK;

        clear_cells(rows);
        if (window->at < window->end)
            status = (rows->separator != 0 ? take_csv : take_json)(rows, &used, error);

        if (status == FORE_NO_MEMORY) {
            rows->status = status;
        } else if (status != FORE_OK) {
            skip_line(window);
            return FORE_LOG_BAD_ROW;
        } else if (used > 0) {
            window->at += used;
            return FORE_LOG_ROW;
        } else if (fore_byte_window_is_last(window)) {
            break;
        } else {
            rows->status = window->widen(window, error);
        }
    }
    return FORE_LOG_ENDED;
}
