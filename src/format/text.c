/* Text and labels as people save them. */

#include "format/text.h"

#include <string.h>
#include <strings.h>

#include "base/numbers.h"

#define SHOWN_BYTES_MAX 24
#define WORD_BYTES_MAX 64

/* The length of the character that starts here, or 0 if it is not valid UTF-8. */
static size_t character_bytes(const uint8_t *at, size_t left)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    size_t length = at[0] >= 0xf8   ? 0
                    : at[0] >= 0xf0 ? 4
                    : at[0] >= 0xe0 ? 3
                    : at[0] >= 0xc0 ? 2
                                    : 0;

    if (length == 0 || length > left)
        return 0;

    uint32_t code = at[0] & (0x7fU >> length);

    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (at[i] & 0x3fU);
    }

    bool is_surrogate = code >= 0xd800 && code <= 0xdfff;

    return code >= least[length] && code <= 0x10ffff && !is_surrogate ? length : 0;
}

static size_t valid_prefix_bytes(struct fore_view text)
{
    size_t at = 0;

    while (at < text.length) {
        size_t length =
            text.data[at] < 0x80 ? 1 : character_bytes(text.data + at, text.length - at);

        if (length == 0)
            break;
        at += length;
    }
    return at;
}

bool fore_text_is_utf8(struct fore_view text)
{
    return valid_prefix_bytes(text) == text.length;
}

void fore_text_append_mended(struct fore_buffer *out, struct fore_view text)
{
    while (text.length > 0) {
        size_t valid = valid_prefix_bytes(text);
        size_t used = valid + (valid < text.length);

        fore_buffer_append(out, text.data, valid);
        if (valid < text.length)
            fore_buffer_print(out, "\xef\xbf\xbd");

        text = (struct fore_view){text.data + used, text.length - used};
    }
}

static bool is_steering(uint32_t code)
{
    return code < ' ' || (code >= 0x7f && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

void fore_text_append_visible(struct fore_buffer *out, struct fore_view text)
{
    for (size_t at = 0; at < text.length;) {
        const uint8_t *start = text.data + at;
        size_t length = *start < 0x80 ? 1 : character_bytes(start, text.length - at);
        uint32_t code = length > 1 ? *start & (0x7fU >> length) : *start;

        for (size_t i = 1; i < length; i++)
            code = code << 6 | (start[i] & 0x3fU);

        if (length > 0 && !is_steering(code))
            fore_buffer_append(out, start, length);
        else
            fore_buffer_print(out, length > 1 ? "\\u%04x" : "\\x%02x", code);

        at += fore_max(length, 1);
    }
}

size_t fore_text_mark_bytes(struct fore_view text)
{
    return text.length >= 3 && memcmp(text.data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

static bool is_utf16(struct fore_view text)
{
    return text.length >= 2 &&
           (memcmp(text.data, "\xff\xfe", 2) == 0 || memcmp(text.data, "\xfe\xff", 2) == 0);
}

enum fore_status fore_text_check(struct fore_view text, struct fore_error *error)
{
    size_t valid = valid_prefix_bytes(text);

    if (valid == text.length)
        return FORE_OK;
    if (is_utf16(text))
        return fore_fail(error, FORE_BAD_SAMPLE, "the text is UTF-16; save it as UTF-8");

    return fore_fail(error, FORE_BAD_SAMPLE,
                     "the text is not UTF-8 (byte %zu is 0x%02x); save it so, or read it raw",
                     valid, text.data[valid]);
}

static bool is_space(uint8_t letter)
{
    return letter == ' ' || (letter >= '\t' && letter <= '\r');
}

static enum fore_status refuse_integer(struct fore_view text, struct fore_error *error)
{
    char shown[SHOWN_BYTES_MAX + 1] = "";

    if (is_utf16(text))
        return fore_text_check(text, error);

    for (size_t i = 0; i < fore_min(text.length, SHOWN_BYTES_MAX); i++)
        shown[i] = (char)(text.data[i] >= ' ' && text.data[i] <= '~' ? text.data[i] : '?');

    return fore_fail(error, FORE_BAD_SAMPLE, "\"%s%s\" is not a 64-bit integer", shown,
                     text.length > SHOWN_BYTES_MAX ? "..." : "");
}

enum fore_status fore_integer_parse(struct fore_view text, int64_t *value, struct fore_error *error)
{
    size_t at = fore_text_mark_bytes(text);
    size_t end = text.length;

    while (at < end && is_space(text.data[at]))
        at++;
    while (at < end && is_space(text.data[end - 1]))
        end--;

    int sign = at < end && text.data[at] == '-' ? -1 : 1;

    if (at < end && (text.data[at] == '-' || text.data[at] == '+'))
        at++;
    if (at == end)
        return refuse_integer(text, error);

    for (*value = 0; at < end; at++) {
        int digit = text.data[at] - '0';

        if (digit < 0 || digit > 9 || __builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, sign * digit, value))
            return refuse_integer(text, error);
    }
    return FORE_OK;
}

static size_t edit_distance(const char *a, const char *b)
{
    size_t a_length = strnlen(a, WORD_BYTES_MAX);
    size_t b_length = strnlen(b, WORD_BYTES_MAX);
    size_t row[WORD_BYTES_MAX + 1];

    for (size_t j = 0; j <= b_length; j++)
        row[j] = j;

    for (size_t i = 0; i < a_length; i++) {
        size_t diagonal = row[0]++;

        for (size_t j = 0; j < b_length; j++) {
            size_t replaced = diagonal + (a[i] != b[j]);

            diagonal = row[j + 1];
            row[j + 1] = fore_min(replaced, fore_min(row[j], row[j + 1]) + 1);
        }
    }
    return row[b_length];
}

const char *fore_text_nearest(const char *word, const char *const *candidates, size_t count)
{
    const char *nearest = NULL;
    size_t limit = fore_clamp(strlen(word) / 2, 1, 3) + 1;

    for (size_t i = 0; i < count; i++) {
        size_t distance = edit_distance(word, candidates[i]);

        if (distance < limit) {
            limit = distance;
            nearest = candidates[i];
        }
    }
    return nearest;
}

void fore_text_append_quoted(struct fore_buffer *command, const char *word)
{
    fore_buffer_print(command, " '");

    for (; *word != 0; word++) {
        if (*word == '\'')
            fore_buffer_print(command, "'\\''");
        else
            fore_buffer_append(command, word, 1);
    }
    fore_buffer_print(command, "'");
}

bool fore_text_is_among(struct fore_view text, const char *const *words)
{
    for (; *words != NULL; words++) {
        if (text.length == strlen(*words) &&
            strncasecmp((const char *)text.data, *words, text.length) == 0)
            return true;
    }
    return false;
}
