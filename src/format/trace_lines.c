/* Cuts a trace into lines of cells. Where blanks separate them, a cell keeps the blanks that are
 * inside quotes or brackets, between the parts of a time, or before a size's unit. */

#include "format/trace_lines.h"

#include "format/csv.h"
#include "format/numeral.h"
#include "format/text.h"
#include "format/trace.h"

#define DOS_END_OF_FILE 0x1a

static bool is_line_end(uint8_t letter)
{
    return letter == '\n' || letter == '\r';
}

static bool is_blank(uint8_t letter)
{
    return letter == ' ' || letter == '\t';
}

static size_t length_of_line(struct fore_view text)
{
    size_t length = 0;

    while (length < text.length && !is_line_end(text.data[length]))
        length++;
    return length;
}

static size_t count_in(struct fore_view text, const char *letters)
{
    size_t count = 0;

    for (size_t i = 0; i < text.length; i++) {
        for (const char *letter = letters; *letter != 0; letter++)
            count += text.data[i] == (uint8_t)*letter;
    }
    return count;
}

static bool continues(struct fore_view cell, struct fore_view word)
{
    static const char *const time_endings[] = {"am", "pm", "utc", "gmt", NULL};
    static const char *const units[] = {"bytes", "kb",  "mb",  "gb",  "tb",
                                        "kib",   "mib", "gib", "tib", NULL};

    if (cell.length == 0 || word.length == 0 || !fore_is_digit(cell.data[0]))
        return false;

    if (count_in(cell, ":") > 0)
        return fore_text_is_among(word, time_endings) ||
               (word.length > 2 && (word.data[0] == '+' || word.data[0] == '-') &&
                fore_is_digit(word.data[1]));

    if (fore_is_digit(word.data[0]))
        return count_in(word, ":") > 0 && count_in(cell, "-/.") == 2;
    return fore_text_is_among(word, units) || fore_view_equal(word, fore_view_of_text("B"));
}

/* Returns where the word ends. */
static const uint8_t *take_word(const uint8_t *at, const uint8_t *end, struct fore_view *word)
{
    bool opens = *at == '"' || *at == '[';
    const uint8_t *close =
        opens ? memchr(at + 1, *at == '"' ? '"' : ']', (size_t)(end - at) - 1) : NULL;

    if (close != NULL && (close + 1 == end || is_blank(close[1]))) {
        *word = (struct fore_view){at + 1, (size_t)(close - at) - 1};
        return close + 1;
    }

    *word = (struct fore_view){at, 0};
    for (; at < end && !is_blank(*at); at++)
        word->length++;
    return at;
}

static enum fore_status split_at_blanks(struct fore_view line, struct fore_row *row,
                                        struct fore_error *error)
{
    const uint8_t *end = line.data + line.length;

    fore_buffer_clear(&row->bytes);
    row->count = 0;

    for (const uint8_t *at = line.data; at < end; at++) {
        struct fore_view word;

        if (is_blank(*at))
            continue;
        at = take_word(at, end, &word) - 1;

        if (row->count > 0 && continues(fore_row_value(row, row->count - 1), word))
            fore_buffer_append(&row->bytes, " ", 1);
        else if (row->count < FORE_ROW_CELLS_MAX)
            row->cells[row->count++] = (struct fore_cell){.value = {row->bytes.length, 0}};
        else
            return fore_fail(error, FORE_UNSUPPORTED, "it has over %d cells", FORE_ROW_CELLS_MAX);

        struct fore_span *cell = &row->cells[row->count - 1].value;

        fore_buffer_append(&row->bytes, word.data, word.length);
        cell->length = row->bytes.length - cell->start;
    }
    return row->bytes.failed ? fore_fail_memory(error) : FORE_OK;
}

/* Separators alone, as a spreadsheet saves an empty row, or a rule under a header. */
static bool holds_nothing(struct fore_view line)
{
    for (size_t i = 0; i < line.length; i++) {
        if (fore_is_digit(line.data[i]) ||
            (line.data[i] != DOS_END_OF_FILE && strchr(" \t,;|\"-+=:", line.data[i]) == NULL))
            return false;
    }
    return true;
}

static size_t line_limit(const struct fore_trace_lines *lines)
{
    return lines->line_bytes_max != 0 ? lines->line_bytes_max : FORE_TRACE_LINE_BYTES_MAX;
}

/* Bounded, so that a file with no line ends costs no more than a line. */
static struct fore_view line_at(const struct fore_trace_lines *lines, size_t start)
{
    struct fore_view line = {lines->text.data + start,
                             fore_min(lines->text.length - start, line_limit(lines) + 1)};

    line.length = length_of_line(line);
    return line;
}

enum fore_status fore_trace_lines_take(struct fore_trace_lines *lines, struct fore_row *row,
                                       struct fore_error *error)
{
    row->count = 0;

    while (lines->next < lines->text.length) {
        struct fore_view line = line_at(lines, lines->next);
        size_t used;

        lines->start = lines->next;
        lines->next = fore_min(lines->start + line.length + 1, lines->text.length);

        if (line.length > line_limit(lines))
            return fore_fail(error, FORE_UNSUPPORTED, "it is longer than the limit of %zu KiB",
                             line_limit(lines) / (size_t)FORE_KIB);
        if (holds_nothing(line))
            continue;

        return lines->separator == ' '
                   ? split_at_blanks(line, row, error)
                   : fore_csv_row_parse(line, true, lines->separator, row, &used, error);
    }
    return FORE_OK;
}

size_t fore_trace_lines_number(const struct fore_trace_lines *lines)
{
    struct fore_view before = {lines->text.data, lines->start};
    size_t feeds = count_in(before, "\n");

    return 1 + (feeds > 0 ? feeds : count_in(before, "\r"));
}

bool fore_trace_lines_is_remark(const struct fore_trace_lines *lines)
{
    struct fore_view line = {lines->text.data + lines->start, lines->next - lines->start};
    size_t at = 0;

    while (at < line.length && (is_blank(line.data[at]) || line.data[at] == '"'))
        at++;
    return at < line.length && line.data[at] == '#';
}

bool fore_trace_lines_is_unended(const struct fore_trace_lines *lines)
{
    return lines->next == lines->text.length && !is_line_end(lines->text.data[lines->next - 1]);
}
