/* Reads numbers as programs write them, and failing that, as spreadsheets do. */

#include "evidence/log_cells.h"

#include "base/clock.h"
#include "evidence/builder.h"
#include "format/decimal.h"
#include "format/numeral.h"
#include "format/text.h"

#define NANOSECOND_DIGITS 9
#define SHOWN_BYTES_MAX 40
#define SURVEYED_LINES 32
#define PLAIN_DIGITS_MAX 18

bool fore_log_cells_refuse(struct fore_log_cells *cells, enum fore_log_column column,
                           const char *cause)
{
    struct fore_view cell = cells->rows->cells[column];

    cell.length = fore_min(cell.length, SHOWN_BYTES_MAX);
    fore_error_format(cells->fault, "%s \"%.*s\" %s", fore_log_column_name(column),
                      FORE_VIEW_ARGUMENTS(cell), cause);
    return false;
}

/* As pandas, R and spreadsheets spell an empty cell. */
static bool is_absent(struct fore_view cell)
{
    static const char *const words[] = {"nan", "na", "n/a", "#n/a", "null", "none", "-", NULL};

    return fore_text_is_among(cell, words);
}

/* In a time, a mark that could be either is decimal, unless the other has proved to be. */
static bool read_spelt_time(struct fore_log_cells *cells, struct fore_view cell, int64_t *time_ns)
{
    bool is_negative = cell.data[0] == '-';
    struct fore_numeral numeral;
    uint64_t value;

    cell = (struct fore_view){cell.data + is_negative, cell.length - is_negative};
    if (!fore_numeral_parse(cell, &numeral) || numeral.rest.length > 0)
        return false;

    if (numeral.decimal_mark != 0)
        cells->decimal_mark = numeral.decimal_mark;
    if (cells->decimal_mark != 0)
        fore_numeral_settle(&numeral, cells->decimal_mark);
    if (!fore_numeral_scale(&numeral, FORE_SECOND_NS, &value))
        return false;

    *time_ns = is_negative ? -(int64_t)value : (int64_t)value;
    return true;
}

bool fore_log_cells_time(struct fore_log_cells *cells, enum fore_log_column column,
                         int64_t *time_ns)
{
    struct fore_view cell = cells->rows->cells[column];
    int64_t value;

    if (cell.length == 0)
        return true;

    if (cells->decimal_mark == 0 && cells->rows->line < SURVEYED_LINES)
        read_spelt_time(cells, cell, &value);

    if ((cells->decimal_mark == ',' || !fore_decimal_read(cell, NANOSECOND_DIGITS, &value)) &&
        !read_spelt_time(cells, cell, &value))
        return is_absent(cell) || fore_log_cells_refuse(cells, column, "is not a time in seconds");

    if (!fore_time_is_sound(value))
        return fore_log_cells_refuse(cells, column, "is too large for a time in seconds");

    *time_ns = value;
    return true;
}

static const uint8_t *take_digits(const uint8_t *at, const uint8_t *end, uint64_t *number)
{
    uint64_t value = 0;

    end = end - at > PLAIN_DIGITS_MAX ? at + PLAIN_DIGITS_MAX : end;

    for (; at < end && fore_is_digit(*at); at++)
        value = value * 10 + (uint64_t)(*at - '0');

    *number = value;
    return at;
}

bool fore_log_cells_count(struct fore_log_cells *cells, enum fore_log_column column, int64_t limit,
                          int64_t *count)
{
    struct fore_view cell = cells->rows->cells[column];
    const uint8_t *end = cell.data + cell.length;
    uint64_t value;

    if (cell.length == 0)
        return true;

    if (take_digits(cell.data, end, &value) != end) {
        struct fore_numeral numeral;
        int64_t none;

        if (is_absent(cell) || (fore_decimal_read(cell, 0, &none) && none == -1))
            return true;

        bool is_number = fore_numeral_parse(cell, &numeral) && numeral.rest.length == 0;

        if (is_number)
            fore_numeral_settle(&numeral, (char)(cells->decimal_mark != 0 ? cells->decimal_mark
                                                 : cells->rows->separator == ';' ? ','
                                                                                 : '.'));
        if (!is_number || numeral.billionths != 0)
            return fore_log_cells_refuse(cells, column, "is not a whole number from 0 up");
        value = numeral.whole;
    }

    if (value >= (uint64_t)limit)
        return fore_log_cells_refuse(cells, column, "is too large");

    *count = (int64_t)value;
    return true;
}

/* Takes the mark and the number after it, if both are there. */
static const uint8_t *take_marked(const uint8_t *at, const uint8_t *end, uint8_t mark,
                                  uint64_t *number)
{
    return end - at >= 2 && *at == mark && fore_is_digit(at[1]) ? take_digits(at + 1, end, number)
                                                                : at;
}

bool fore_log_cells_members(struct fore_log_cells *cells, struct fore_buffer *members)
{
    struct fore_view cell = cells->rows->cells[FORE_LOG_MEMBERS];
    const uint8_t *end = cell.data + cell.length;

    for (const uint8_t *at = cell.data; at < end;) {
        uint64_t first;
        uint64_t stride = 1;

        if (*at <= ' ' || strchr(",;[]", *at) != NULL) {
            at++;
            continue;
        }

        const uint8_t *after = take_digits(at, end, &first);
        uint64_t last = first;
        bool has_number = after > at;

        at = take_marked(take_marked(after, end, '-', &last), end, ':', &stride);
        if (!has_number || last < first || stride == 0)
            return fore_log_cells_refuse(cells, FORE_LOG_MEMBERS, "is not like 0-7 16 24-56:8");

        size_t count = (last - first) / stride + 1;

        if (last >= FORE_RANKS_MAX || count + FORE_ITEM_COUNT(*members, uint32_t) > FORE_RANKS_MAX)
            return fore_log_cells_refuse(cells, FORE_LOG_MEMBERS, "passes the limit on ranks");

        uint32_t *ranks = fore_buffer_extend(members, count * sizeof *ranks);

        for (size_t i = 0; ranks != NULL && i < count; i++)
            ranks[i] = (uint32_t)(first + i * stride);
    }
    return true;
}
