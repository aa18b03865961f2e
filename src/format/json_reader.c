/* Walks through JSON. The window is widened until it holds the whole of the next string or scalar.
 * Strings that are passed over are not looked into. */

#include "format/json_reader.h"

#include <inttypes.h>

#include "base/numbers.h"
#include "format/decimal.h"
#include "format/json_row.h"
#include "format/numeral.h"

#define END (-1)

void fore_json_reader_init(struct fore_json_reader *reader, struct fore_byte_window *window,
                           struct fore_error *error)
{
    *reader = (struct fore_json_reader){.window = window, .error = error, .line = 1};
}

enum fore_status fore_json_reader_fini(struct fore_json_reader *reader)
{
    fore_buffer_fini(&reader->unescaped);
    return reader->status;
}

static bool stop(struct fore_json_reader *reader, enum fore_status status, const char *cause)
{
    if (reader->status == FORE_OK)
        reader->status =
            fore_fail(reader->error, status, "line %" PRIu64 ": %s", reader->line, cause);

    reader->has_value = false;
    return false;
}

static bool refuse(struct fore_json_reader *reader, int found, const char *cause)
{
    return stop(reader, FORE_CORRUPT, found == END ? "the JSON is cut short" : cause);
}

static bool widen(struct fore_json_reader *reader)
{
    if (reader->status != FORE_OK || fore_byte_window_is_last(reader->window))
        return false;

    reader->status = reader->window->widen(reader->window, reader->error);
    return reader->status == FORE_OK;
}

/* The next character that is not a space, which it does not take. */
static inline int look(struct fore_json_reader *reader)
{
    struct fore_byte_window *window = reader->window;

    do {
        for (const uint8_t *at = window->at; at < window->end; at++) {
            if (*at > ' ' || (*at != ' ' && *at != '\n' && *at != '\r' && *at != '\t')) {
                window->at = at;
                return *at;
            }
            reader->line += *at == '\n';
        }
        window->at = window->end;
    } while (widen(reader));

    return END;
}

static bool is_escaped(const uint8_t *start, const uint8_t *quote)
{
    const uint8_t *at = quote;

    while (at > start && at[-1] == '\\')
        at--;
    return (quote - at) % 2 == 1;
}

/* From its opening quote. Gives what lies between the quotes. */
static bool take_string(struct fore_json_reader *reader, struct fore_view *string)
{
    struct fore_byte_window *window = reader->window;

    do {
        const uint8_t *start = window->at + 1;
        const uint8_t *quote = window->at;

        while ((quote = memchr(quote + 1, '"', (size_t)(window->end - quote - 1))) != NULL) {
            if (!is_escaped(start, quote)) {
                *string = (struct fore_view){start, (size_t)(quote - start)};
                window->at = quote + 1;
                return true;
            }
        }
    } while (widen(reader));

    return refuse(reader, END, NULL);
}

/* A string with a stray backslash, which profilers do write, is taken as it stands. */
static bool take_text(struct fore_json_reader *reader, struct fore_view *text)
{
    struct fore_error cause;

    if (!take_string(reader, text))
        return false;
    if (memchr(text->data, '\\', text->length) == NULL)
        return true;

    fore_buffer_clear(&reader->unescaped);

    if (fore_json_string_decode((struct fore_view){text->data, text->length + 1},
                                &reader->unescaped, &cause) == FORE_OK)
        *text = fore_buffer_view(&reader->unescaped);

    return !reader->unescaped.failed || stop(reader, FORE_NO_MEMORY, "out of memory");
}

static bool is_in_scalar(uint8_t letter)
{
    return fore_is_digit(letter) || letter == '.' || letter == '-' || letter == '+' ||
           ((letter | 0x20) >= 'a' && (letter | 0x20) <= 'z');
}

static bool is_scalar(struct fore_view scalar)
{
    /* The last two are C's. */
    static const char *const words[] = {"null", "true", "false", "NaN", "Infinity", "nan", "inf"};

    if (scalar.length > 0 && scalar.data[0] == '-')
        scalar = (struct fore_view){scalar.data + 1, scalar.length - 1};
    if (scalar.length > 0 && fore_is_digit(scalar.data[0]))
        return true;

    for (size_t i = 0; i < FORE_COUNT_OF(words); i++) {
        if (fore_view_equal(scalar, fore_view_of_text(words[i])))
            return true;
    }
    return false;
}

static bool take_scalar(struct fore_json_reader *reader, struct fore_view *scalar)
{
    struct fore_byte_window *window = reader->window;
    size_t length = 0;

    do {
        while (window->at + length < window->end && is_in_scalar(window->at[length]))
            length++;
    } while (window->at + length == window->end && widen(reader));

    /* Its last digits may be missing. */
    if (window->at + length == window->end && (reader->depth > 0 || reader->status != FORE_OK))
        return refuse(reader, END, NULL);

    *scalar = (struct fore_view){window->at, length};
    window->at += length;
    return is_scalar(*scalar) || stop(reader, FORE_CORRUPT, "expected a JSON value");
}

enum fore_json_kind fore_json_peek(struct fore_json_reader *reader)
{
    if (!reader->has_value)
        return FORE_JSON_NOTHING;

    const uint8_t *at = reader->window->at;

    switch (*at) {
    case '{':
        return FORE_JSON_OBJECT;
    case '[':
        return FORE_JSON_ARRAY;
    case '"':
        return FORE_JSON_TEXT;
    default:
        return *at == 'n' ? FORE_JSON_NULL : FORE_JSON_SCALAR;
    }
}

bool fore_json_enter(struct fore_json_reader *reader, enum fore_json_kind kind)
{
    if (fore_json_peek(reader) != kind)
        return false;
    if (reader->depth == FORE_JSON_READER_DEPTH_MAX)
        return stop(reader, FORE_UNSUPPORTED, "the JSON is nested over 200 deep");

    reader->closings[reader->depth++] = kind == FORE_JSON_OBJECT ? '}' : ']';
    reader->window->at++;
    reader->has_value = false;
    reader->needs_comma = false;
    return true;
}

static void pass_over(struct fore_json_reader *reader)
{
    enum fore_json_kind kind = fore_json_peek(reader);
    struct fore_view ignored;

    if (kind == FORE_JSON_TEXT) {
        take_string(reader, &ignored);
    } else if (kind != FORE_JSON_OBJECT && kind != FORE_JSON_ARRAY) {
        take_scalar(reader, &ignored);
    } else if (fore_json_enter(reader, kind)) {
        while (fore_json_next(reader))
            continue;
    }
    reader->has_value = false;
}

static bool take_name(struct fore_json_reader *reader, int first)
{
    struct fore_view name;

    if (first != '"')
        return refuse(reader, first, "expected a member's name in double quotes");
    if (!take_text(reader, &name))
        return false;

    reader->name_length = fore_min(name.length, sizeof reader->name);
    memmove(reader->name, name.data, reader->name_length);

    int colon = look(reader);

    if (colon != ':')
        return refuse(reader, colon, "expected a colon");

    reader->window->at++;
    return true;
}

bool fore_json_next(struct fore_json_reader *reader)
{
    if (reader->has_value)
        pass_over(reader);
    if (reader->status != FORE_OK)
        return false;

    int next = look(reader);

    if (reader->depth == 0)
        return reader->has_value = next != END;

    int closing = reader->closings[reader->depth - 1];

    if (reader->needs_comma && next != closing) {
        if (next != ',')
            return refuse(reader, next, "expected a comma or a closing bracket");

        reader->window->at++;
        next = look(reader);
    }
    reader->needs_comma = true;

    if (next == closing) {
        reader->window->at++;
        reader->depth--;
        return false;
    }

    if (closing == '}' && !take_name(reader, next))
        return false;

    return reader->has_value = look(reader) != END || refuse(reader, END, NULL);
}

struct fore_view fore_json_take(struct fore_json_reader *reader)
{
    enum fore_json_kind kind = fore_json_peek(reader);
    struct fore_view value;

    if (kind != FORE_JSON_TEXT && kind != FORE_JSON_SCALAR)
        return fore_view_of_text("");

    bool is_taken =
        kind == FORE_JSON_TEXT ? take_text(reader, &value) : take_scalar(reader, &value);

    reader->has_value = false;
    return is_taken ? value : fore_view_of_text("");
}

bool fore_json_take_number(struct fore_json_reader *reader, int shift, int64_t *value)
{
    return fore_decimal_read(fore_json_take(reader), shift, value);
}
