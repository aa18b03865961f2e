/* Writes and checks sealed documents, and the bits of JSON that they are made of. */

#include "format/sealed.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"
#include "format/percent.h"
#include "format/text.h"

#define SEAL_OPENING "{\"checksum\":\""
#define SEAL_DIGITS 16
#define SEAL_BYTES (sizeof SEAL_OPENING - 1 + SEAL_DIGITS)

void fore_sealed_begin(struct fore_buffer *text, const char *format)
{
    fore_buffer_clear(text);
    fore_buffer_print(text, SEAL_OPENING "%0*d\",\"format\":\"%s\",\"version\":%d", SEAL_DIGITS, 0,
                      format, FORE_SEALED_VERSION);
}

void fore_sealed_end(struct fore_buffer *text)
{
    char digits[SEAL_DIGITS + 1];

    fore_buffer_print(text, "}\n");
    if (text->failed)
        return;

    snprintf(digits, sizeof digits, "%016" PRIx64,
             fore_hash(text->data + SEAL_BYTES, text->length - SEAL_BYTES));
    memcpy(text->data + strlen(SEAL_OPENING), digits, SEAL_DIGITS);
}

void fore_sealed_write(struct fore_buffer *text, const char *format, json_t *members)
{
    const char *name;
    json_t *value;

    fore_sealed_begin(text, format);
    text->failed |= members == NULL;

    json_object_foreach (members, name, value) {
        fore_buffer_print(text, ",\"%s\":", name);
        fore_json_append(text, value);
    }

    fore_sealed_end(text);
    json_decref(members);
}

static enum fore_status check(struct fore_view text, const char *format, const json_t *document,
                              struct fore_error *error)
{
    const char *found = json_string_value(json_object_get(document, "format"));
    json_int_t version = json_integer_value(json_object_get(document, "version"));
    uint64_t checksum;

    if (found == NULL || strcmp(found, format) != 0)
        return fore_fail(error, FORE_CORRUPT, "its format is not %s", format);

    if (version > FORE_SEALED_VERSION)
        return fore_fail(error, FORE_UNSUPPORTED,
                         "it has format version %lld, and this Forefeed reads up to %d; upgrade it",
                         version, FORE_SEALED_VERSION);

    if (text.length < SEAL_BYTES || memcmp(text.data, SEAL_OPENING, strlen(SEAL_OPENING)) != 0 ||
        !fore_checksum_parse((const char *)text.data + strlen(SEAL_OPENING), &checksum) ||
        checksum != fore_hash(text.data + SEAL_BYTES, text.length - SEAL_BYTES))
        return fore_fail(error, FORE_CORRUPT, "it fails its checksum: it is damaged or was edited");
    return FORE_OK;
}

enum fore_status fore_sealed_parse(struct fore_view text, const char *format, json_t **document,
                                   struct fore_error *error)
{
    json_error_t cause;

    *document = json_loadb((const char *)text.data, text.length, 0, &cause);
    if (*document == NULL)
        return fore_fail(error, FORE_CORRUPT, "it is damaged: not JSON at byte %d", cause.position);

    enum fore_status status = check(text, format, *document, error);

    if (status != FORE_OK) {
        json_decref(*document);
        *document = NULL;
    }
    return status;
}

static int append_piece(const char *piece, size_t length, void *text)
{
    fore_buffer_append(text, piece, length);
    return 0;
}

void fore_json_append(struct fore_buffer *text, const json_t *value)
{
    text->failed |= json_dump_callback(value, append_piece, text, JSON_COMPACT | JSON_ENCODE_ANY);
}

void fore_json_append_text(struct fore_buffer *text, const char *string)
{
    json_t *value = json_string(string);

    fore_json_append(text, value);
    json_decref(value);
}

void fore_json_append_counts(struct fore_buffer *text, const uint64_t *counts, size_t length)
{
    fore_buffer_append(text, "[", 1);
    for (size_t i = 0; i < length; i++)
        fore_buffer_print(text, "%s%" PRIu64, i > 0 ? "," : "", counts[i]);
    fore_buffer_append(text, "]", 1);
}

bool fore_json_count(const json_t *value, uint64_t *count)
{
    *count = (uint64_t)json_integer_value(value);
    return json_is_integer(value) && json_integer_value(value) >= 0;
}

bool fore_json_counts(const json_t *array, uint64_t *counts, size_t length)
{
    bool sound = json_is_array(array) && json_array_size(array) == length;

    for (size_t i = 0; sound && i < length; i++)
        sound = fore_json_count(json_array_get(array, i), &counts[i]);
    return sound;
}

bool fore_json_count_list(const json_t *array, struct fore_buffer *counts)
{
    size_t length = json_array_size(array);

    if (length == 0)
        return array == NULL || json_is_array(array);

    uint64_t *added = fore_buffer_extend(counts, length * sizeof *added);

    return added != NULL && fore_json_counts(array, added, length);
}

json_t *fore_json_of_counts(const struct fore_buffer *counts)
{
    json_t *array = counts->failed ? NULL : json_array();

    for (size_t i = 0; i < FORE_ITEM_COUNT(*counts, uint64_t); i++)
        json_array_append_new(array, json_integer((json_int_t)FORE_ITEMS(*counts, uint64_t)[i]));
    return array;
}

bool fore_checksum_parse(const char *text, uint64_t *checksum)
{
    static const char digits[] = "0123456789abcdef";

    *checksum = 0;

    for (size_t i = 0; i < SEAL_DIGITS; i++) {
        const char *digit = text[i] != 0 ? strchr(digits, text[i]) : NULL;

        if (digit == NULL)
            return false;
        *checksum = *checksum << 4 | (uint64_t)(digit - digits);
    }
    return true;
}

json_t *fore_json_text(const char *text)
{
    if (text == NULL)
        return json_null();
    if (fore_text_is_utf8(fore_view_of_text(text)))
        return json_string(text);

    char *copy = strdup(text);

    for (char *letter = copy; letter != NULL && *letter != 0; letter++)
        *letter = (char)((unsigned char)*letter < 0x80 ? *letter : '?');

    json_t *result = json_string(copy);

    free(copy);
    return result;
}

json_t *fore_json_of_bytes(const char *text)
{
    struct fore_buffer out = {0};

    fore_percent_encode(&out, fore_view_of_text(text), "/:");

    json_t *string = out.failed ? NULL : json_string(fore_buffer_text(&out));

    fore_buffer_fini(&out);
    return string;
}

char *fore_json_bytes(const json_t *string)
{
    struct fore_buffer out = {0};

    if (!json_is_string(string))
        return NULL;

    fore_percent_decode(&out, fore_view_of_text(json_string_value(string)), false);

    char *text = out.failed ? NULL : strdup(fore_buffer_text(&out));

    fore_buffer_fini(&out);
    return text;
}
