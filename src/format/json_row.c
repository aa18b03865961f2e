/* Splits a JSON object into its members. Strings are decoded; every other value is checked and
 * kept as it was written. */

#include "format/json_row.h"

#include <ctype.h>

#include "format/unicode.h"

#define TEXT_OF(number) #number
#define QUOTED(number) TEXT_OF(number)

/* A function that returns false has set `fault`, or has met the end of the text. */
struct parser {
    const uint8_t *at;
    const uint8_t *end;
    const char *fault;
    bool past_limit;
};

static bool fail(struct parser *parser, const char *fault)
{
    if (parser->at < parser->end)
        parser->fault = fault;
    return false;
}

static int peek(const struct parser *parser)
{
    return parser->at < parser->end ? *parser->at : -1;
}

static bool take(struct parser *parser, int letter)
{
    bool found = peek(parser) == letter;

    parser->at += found;
    return found;
}

static void skip_space(struct parser *parser)
{
    while (take(parser, ' ') || take(parser, '\t') || take(parser, '\r') || take(parser, '\n'))
        continue;
}

static bool take_mark(struct parser *parser, int mark)
{
    skip_space(parser);
    return take(parser, mark);
}

static bool take_hexadecimal(struct parser *parser, uint32_t *unit)
{
    *unit = 0;

    for (int i = 0; i < 4; i++, parser->at++) {
        int digit = peek(parser);

        if (!isxdigit(digit))
            return false;
        *unit = *unit * 16 + (uint32_t)(digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10);
    }
    return true;
}

static bool take_escape(struct parser *parser, uint32_t *code)
{
    static const char letters[] = "\"\\/bfnrt";
    static const uint8_t meanings[] = "\"\\/\b\f\n\r\t";

    if (!take(parser, 'u')) {
        const char *found = peek(parser) > 0 ? strchr(letters, peek(parser)) : NULL;

        if (found == NULL)
            return fail(parser, "a backslash in a string must be doubled");

        *code = meanings[found - letters];
        parser->at++;
        return true;
    }

    if (!take_hexadecimal(parser, code))
        return fail(parser, "\\u must be followed by four hexadecimal digits");

    struct parser ahead = *parser;
    uint32_t low;

    if (take(&ahead, '\\') && take(&ahead, 'u') && take_hexadecimal(&ahead, &low) &&
        fore_unicode_of_pair(*code, low) != 0) {
        *code = fore_unicode_of_pair(*code, low);
        *parser = ahead;
    }
    return true;
}

/* Starts after the opening quote. The output may be NULL. */
static bool take_string(struct parser *parser, struct fore_buffer *output)
{
    for (;;) {
        const uint8_t *start = parser->at;
        const uint8_t *at = start;
        uint32_t code;

        while (at < parser->end && *at != '"' && *at != '\\' && *at >= ' ')
            at++;

        parser->at = at;
        if (output != NULL)
            fore_buffer_append(output, start, (size_t)(at - start));

        if (take(parser, '"'))
            return true;
        if (peek(parser) == '\n' || peek(parser) == '\r')
            return fail(parser, "the line ends inside a string");
        if (!take(parser, '\\'))
            return fail(parser, "a control character in a string must be escaped");
        if (!take_escape(parser, &code))
            return false;
        if (output != NULL)
            fore_unicode_append(output, code);
    }
}

static bool take_word(struct parser *parser, const char *word)
{
    for (; *word != 0; word++) {
        if (!take(parser, *word))
            return fail(parser, "expected a JSON value; text needs double quotes");
    }
    return true;
}

static bool take_digits(struct parser *parser)
{
    const uint8_t *start = parser->at;

    while (isdigit(peek(parser)))
        parser->at++;
    return parser->at > start || fail(parser, "expected a digit");
}

static bool take_number(struct parser *parser)
{
    take(parser, '-');

    if (peek(parser) == 'I')
        return take_word(parser, "Infinity");
    if (!take(parser, '0') && !take_digits(parser))
        return false;
    if (take(parser, '.') && !take_digits(parser))
        return false;
    if (!take(parser, 'e') && !take(parser, 'E'))
        return true;

    if (!take(parser, '+'))
        take(parser, '-');
    return take_digits(parser);
}

static bool take_name(struct parser *parser, struct fore_buffer *output)
{
    if (!take_mark(parser, '"'))
        return fail(parser, "expected a member's name in double quotes");

    return take_string(parser, output) &&
           (take_mark(parser, ':') || fail(parser, "expected a colon"));
}

static bool skip_value(struct parser *parser, unsigned depth);

static bool skip_items(struct parser *parser, int closing, unsigned depth)
{
    if (depth > FORE_JSON_ROW_DEPTH_MAX) {
        parser->past_limit = true;
        return fail(parser, "it is nested over " QUOTED(FORE_JSON_ROW_DEPTH_MAX) " deep");
    }
    if (take_mark(parser, closing))
        return true;

    do {
        if ((closing == '}' && !take_name(parser, NULL)) || !skip_value(parser, depth))
            return false;
    } while (take_mark(parser, ','));

    return take(parser, closing) || fail(parser, "expected a comma or a closing bracket");
}

static bool skip_value(struct parser *parser, unsigned depth)
{
    if (take_mark(parser, '"'))
        return take_string(parser, NULL);
    if (take(parser, '{'))
        return skip_items(parser, '}', depth + 1);
    if (take(parser, '['))
        return skip_items(parser, ']', depth + 1);

    int first = peek(parser);

    if (first == '-' || first == 'I' || isdigit(first))
        return take_number(parser);
    return take_word(parser, first == 't'   ? "true"
                             : first == 'f' ? "false"
                             : first == 'N' ? "NaN"
                                            : "null");
}

static bool take_member(struct parser *parser, struct fore_row *row)
{
    struct fore_buffer *bytes = &row->bytes;
    struct fore_cell cell = {.name.start = bytes->length, .kind = FORE_CELL_TEXT};

    if (row->count == FORE_ROW_CELLS_MAX) {
        parser->past_limit = true;
        return fail(parser, "it has over " QUOTED(FORE_ROW_CELLS_MAX) " members");
    }
    if (!take_name(parser, bytes))
        return false;

    cell.name.length = bytes->length - cell.name.start;
    cell.value.start = bytes->length;

    if (take_mark(parser, '"')) {
        if (!take_string(parser, bytes))
            return false;
    } else {
        const uint8_t *start = parser->at;

        if (!skip_value(parser, 1))
            return false;

        fore_buffer_append(bytes, start, (size_t)(parser->at - start));
        cell.kind = *start == '{' || *start == '[' ? FORE_CELL_NESTED
                    : *start == 'n'                ? FORE_CELL_NULL
                                                   : FORE_CELL_SCALAR;
    }

    cell.value.length = bytes->length - cell.value.start;
    row->cells[row->count++] = cell;
    return true;
}

static bool take_object(struct parser *parser, struct fore_row *row)
{
    if (!take(parser, '{'))
        return fail(parser, "expected a JSON object, which starts with {");

    while (!take_mark(parser, '}')) {
        if (!take_member(parser, row))
            return false;
        if (!take_mark(parser, ',') && peek(parser) != '}')
            return fail(parser, "expected a comma or a closing brace");
    }
    return true;
}

enum fore_status fore_json_row_parse(struct fore_view text, struct fore_row *row, size_t *used,
                                     struct fore_error *error)
{
    struct parser parser = {.at = text.data, .end = text.data + text.length};

    fore_buffer_clear(&row->bytes);
    row->count = 0;

    bool whole = take_object(&parser, row);

    *used = whole || parser.fault != NULL ? (size_t)(parser.at - text.data) : 0;

    if (parser.fault != NULL)
        return fore_fail(error, parser.past_limit ? FORE_UNSUPPORTED : FORE_CORRUPT, "%s",
                         parser.fault);
    return row->bytes.failed ? fore_fail_memory(error) : FORE_OK;
}

enum fore_status fore_json_string_decode(struct fore_view string, struct fore_buffer *text,
                                         struct fore_error *error)
{
    struct parser parser = {.at = string.data, .end = string.data + string.length};

    if (!take_string(&parser, text))
        return fore_fail(error, FORE_CORRUPT, "%s",
                         parser.fault != NULL ? parser.fault : "a string is not closed");

    return text->failed ? fore_fail_memory(error) : FORE_OK;
}
