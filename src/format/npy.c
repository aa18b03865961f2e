/* The header is a Python dict, of which only the forms that NumPy writes are understood. */

#include "format/npy.h"

#include <inttypes.h>

#include "format/cursor.h"

#define MAGIC "\x93NUMPY"
#define NUMBER_MAX (UINT64_C(1) << 56)

bool fore_npy_has_magic(struct fore_view head)
{
    return head.length >= strlen(MAGIC) && memcmp(head.data, MAGIC, strlen(MAGIC)) == 0;
}

static uint8_t peek(const struct fore_cursor *text)
{
    return text->left > 0 ? text->at[0] : 0;
}

/* Takes the word, and the blanks before it, if it comes next. */
static bool take(struct fore_cursor *text, const char *word)
{
    while (peek(text) == ' ' || peek(text) == '\n')
        fore_cursor_bytes(text, 1);

    if (text->left < strlen(word) || memcmp(text->at, word, strlen(word)) != 0)
        return false;

    fore_cursor_bytes(text, strlen(word));
    return true;
}

static bool take_number(struct fore_cursor *text, uint64_t *number)
{
    bool has_digits = false;

    for (*number = 0; peek(text) >= '0' && peek(text) <= '9'; has_digits = true) {
        if (*number > NUMBER_MAX || (has_digits && *number == 0))
            return false;
        *number = *number * 10 + fore_cursor_little_endian(text, 1) - '0';
    }
    return has_digits;
}

static bool has_sound_size(const struct fore_npy *array)
{
    uint64_t bytes = array->item_bytes;

    switch (array->kind) {
    case 'b':
        return bytes == 1;
    case 'i':
    case 'u':
        return bytes == 1 || bytes == 2 || bytes == 4 || bytes == 8;
    case 'f':
        return bytes == 2 || bytes == 4 || bytes == 8;
    case 'c':
        return bytes == 8 || bytes == 16;
    default:
        return (array->kind == 'S' || array->kind == 'U') && bytes > 0 && bytes <= INT32_MAX;
    }
}

static bool take_type(struct fore_cursor *text, struct fore_npy *array)
{
    if (!take(text, "'") && !take(text, "\""))
        return false;

    const uint8_t *start = text->at;
    uint8_t quote = start[-1];
    uint64_t order = fore_cursor_little_endian(text, 1);

    array->kind = (char)fore_cursor_little_endian(text, 1);
    array->big_endian = order == '>';

    if (!take_number(text, &array->item_bytes) || fore_cursor_little_endian(text, 1) != quote)
        return false;

    array->type = (struct fore_view){start, (size_t)(text->at - 1 - start)};
    array->item_bytes *= array->kind == 'U' ? 4 : 1;
    return (order == '<' || order == '>' || order == '|') && has_sound_size(array);
}

static const char *name_other_items(const struct fore_npy *array)
{
    switch (array->kind) {
    case 0:
        return ", but structured records";
    case 'O':
        return ", but Python objects";
    case 'M':
    case 'm':
        return ", but dates or durations";
    default:
        return "";
    }
}

static bool take_shape(struct fore_cursor *text, struct fore_npy *array)
{
    bool may_go_on = take(text, "(");

    if (!may_go_on)
        return false;

    for (array->item_count = 1; !take(text, ")"); array->dimension_count++) {
        uint64_t side;

        if (!may_go_on || array->dimension_count == FORE_NPY_DIMENSIONS_MAX ||
            !take_number(text, &side) ||
            __builtin_mul_overflow(array->item_count, side, &array->item_count))
            return false;

        array->shape[array->dimension_count] = side;

        /* Python 2 wrote long integers so. */
        take(text, "L");
        may_go_on = take(text, ",");
    }
    return may_go_on || array->dimension_count > 1;
}

static bool take_key(struct fore_cursor *text, const char *single, const char *doubled, bool *seen)
{
    if (*seen || !(take(text, single) || take(text, doubled)))
        return false;

    *seen = true;
    text->failed |= !take(text, ":");
    return true;
}

static enum fore_status parse_dict(struct fore_cursor text, struct fore_npy *array,
                                   struct fore_error *error)
{
    bool has_type = false;
    bool has_order = false;
    bool has_shape = false;
    bool sound = take(&text, "{");

    while (sound && !(has_type && has_order && has_shape)) {
        if (take_key(&text, "'descr'", "\"descr\"", &has_type)) {
            if (!take_type(&text, array))
                return fore_fail(error, FORE_UNSUPPORTED,
                                 "its items are not plain numbers or strings%s",
                                 name_other_items(array));
        } else if (take_key(&text, "'fortran_order'", "\"fortran_order\"", &has_order)) {
            array->fortran_order = take(&text, "True");
            sound = array->fortran_order || take(&text, "False");
        } else {
            sound = take_key(&text, "'shape'", "\"shape\"", &has_shape) && take_shape(&text, array);
        }

        sound = sound && (take(&text, ",") || (has_type && has_order && has_shape));
    }

    if (!sound || !take(&text, "}") || !take(&text, "") || text.left > 0 || text.failed)
        return fore_fail(error, FORE_CORRUPT, "its .npy header is malformed");
    return FORE_OK;
}

enum fore_status fore_npy_parse(struct fore_view head, uint64_t file_bytes, struct fore_npy *array,
                                struct fore_error *error)
{
    struct fore_cursor cursor = fore_cursor_of(head);

    if (!fore_npy_has_magic(head))
        return fore_fail(error, FORE_CORRUPT, "it is not a .npy file%s",
                         take(&cursor, "PK") ? ", but a zip file such as .npz" : "");

    fore_cursor_bytes(&cursor, strlen(MAGIC));

    uint64_t version = fore_cursor_little_endian(&cursor, 2);
    uint64_t dict_bytes = fore_cursor_little_endian(&cursor, version == 1 ? 2 : 4);

    *array = (struct fore_npy){.header_bytes = head.length - cursor.left + dict_bytes};

    if (!cursor.failed && (version < 1 || version > 3))
        return fore_fail(error, FORE_UNSUPPORTED, "its .npy version is not 1.0, 2.0 or 3.0");
    if (array->header_bytes > FORE_NPY_HEADER_BYTES_MAX)
        return fore_fail(error, FORE_UNSUPPORTED, "its .npy header is over the limit of %d bytes",
                         FORE_NPY_HEADER_BYTES_MAX);

    struct fore_view dict = fore_cursor_bytes(&cursor, dict_bytes);

    if (cursor.failed || file_bytes < array->header_bytes)
        return fore_fail(error, FORE_CORRUPT, "it is cut short within its .npy header");

    enum fore_status status = parse_dict(fore_cursor_of(dict), array, error);
    if (status != FORE_OK)
        return status;

    uint64_t items_held = (file_bytes - array->header_bytes) / array->item_bytes;

    if (items_held < array->item_count)
        return fore_fail(error, FORE_CORRUPT,
                         "it is cut short: it holds %" PRIu64 " of its %" PRIu64 " items",
                         items_held, array->item_count);
    return FORE_OK;
}

void fore_npy_write(struct fore_buffer *header, const char *type, const uint64_t *shape,
                    size_t dimension_count)
{
    uint16_t dict_bytes = FORE_NPY_HEADER_BYTES_MAX - strlen(MAGIC) - 4;
    uint8_t version_and_length[] = {1, 0, (uint8_t)dict_bytes, (uint8_t)(dict_bytes >> 8)};

    fore_buffer_print(header, "%s", MAGIC);
    fore_buffer_append(header, version_and_length, sizeof version_and_length);
    fore_buffer_print(header, "{'descr': '%.32s', 'fortran_order': False, 'shape': (", type);

    for (size_t i = 0; i < dimension_count; i++)
        fore_buffer_print(header, "%" PRIu64 ", ", shape[i]);

    fore_buffer_print(header, "), }");
    fore_buffer_print(header, "%*s\n", (int)(FORE_NPY_HEADER_BYTES_MAX - 1 - header->length), "");
}
