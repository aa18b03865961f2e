/* The labels of a series. Each name and each value lies in the bytes with a zero after it. */

#include "format/label_set.h"

#include "format/cursor.h"

#define WORD_ENDS " \t{},=\""

void fore_label_set_fini(struct fore_label_set *labels)
{
    fore_buffer_fini(&labels->bytes);
    labels->count = 0;
}

void fore_label_set_clear(struct fore_label_set *labels)
{
    fore_buffer_clear(&labels->bytes);
    labels->count = 0;
}

/* Returns where it starts. */
static size_t keep(struct fore_label_set *labels, struct fore_view text)
{
    size_t start = labels->bytes.length;

    fore_buffer_append(&labels->bytes, text.data, text.length);
    fore_buffer_append_zeros(&labels->bytes, 1);
    return start;
}

static enum fore_status enter(struct fore_label_set *labels, size_t name, size_t value,
                              struct fore_error *error)
{
    if (labels->bytes.failed)
        return fore_fail_memory(error);
    if (labels->count == FORE_LABELS_MAX)
        return fore_fail(error, FORE_CORRUPT, "a series has over %d labels", FORE_LABELS_MAX);

    labels->starts[labels->count].name = name;
    labels->starts[labels->count].value = value;
    labels->count += fore_label_value(labels, labels->count)[0] != 0;
    return FORE_OK;
}

enum fore_status fore_label_set_add(struct fore_label_set *labels, struct fore_view name,
                                    struct fore_view value, struct fore_error *error)
{
    size_t name_start = keep(labels, name);

    return enter(labels, name_start, keep(labels, value), error);
}

/* Looks past blanks. */
static bool take_mark(struct fore_cursor *cursor, char mark)
{
    while (cursor->left > 0 && (*cursor->at == ' ' || *cursor->at == '\t'))
        fore_cursor_bytes(cursor, 1);

    if (cursor->left == 0 || *cursor->at != (uint8_t)mark)
        return false;

    fore_cursor_bytes(cursor, 1);
    return true;
}

static struct fore_view take_until(struct fore_cursor *cursor, const char *ends)
{
    size_t length = 0;

    while (length < cursor->left && strchr(ends, cursor->at[length]) == NULL)
        length++;
    return fore_cursor_bytes(cursor, length);
}

/* A word, or a text in quotes. Returns where it is kept. */
static size_t take_text(struct fore_label_set *labels, struct fore_cursor *cursor)
{
    size_t start = labels->bytes.length;

    if (!take_mark(cursor, '"'))
        return keep(labels, take_until(cursor, WORD_ENDS));

    while (!cursor->failed) {
        struct fore_view plain = take_until(cursor, "\"\\");

        fore_buffer_append(&labels->bytes, plain.data, plain.length);
        if (fore_cursor_little_endian(cursor, 1) == '"')
            break;

        char escaped = (char)fore_cursor_little_endian(cursor, 1);

        if (strchr("n\"\\", escaped) == NULL)
            fore_buffer_append(&labels->bytes, "\\", 1);
        fore_buffer_append(&labels->bytes, escaped == 'n' ? "\n" : &escaped, 1);
    }

    fore_buffer_append_zeros(&labels->bytes, 1);
    return start;
}

static enum fore_status take_braced(struct fore_label_set *labels, struct fore_cursor *cursor,
                                    struct fore_error *error)
{
    bool may_follow = true;

    while (!take_mark(cursor, '}')) {
        if (!may_follow || cursor->left == 0)
            return fore_fail(error, FORE_CORRUPT, "the labels are not {name=\"value\",...}");

        size_t first = take_text(labels, cursor);

        /* A metric's name with unusual letters stands alone inside the braces. */
        enum fore_status status =
            take_mark(cursor, '=')
                ? enter(labels, first, take_text(labels, cursor), error)
                : enter(labels, keep(labels, fore_view_of_text(FORE_NAME_LABEL)), first, error);

        if (status != FORE_OK)
            return status;
        may_follow = take_mark(cursor, ',');
    }
    return FORE_OK;
}

enum fore_status fore_label_set_parse(struct fore_label_set *labels, struct fore_view *text,
                                      struct fore_error *error)
{
    struct fore_cursor cursor = fore_cursor_of(*text);
    enum fore_status status = fore_label_set_add(labels, fore_view_of_text(FORE_NAME_LABEL),
                                                 take_until(&cursor, WORD_ENDS), error);

    if (status == FORE_OK && take_mark(&cursor, '{'))
        status = take_braced(labels, &cursor, error);

    *text = (struct fore_view){cursor.at, cursor.left};
    return status;
}

const char *fore_label_set_find(const struct fore_label_set *labels, const char *name)
{
    for (size_t i = 0; i < labels->count; i++) {
        if (strcmp(fore_label_name(labels, i), name) == 0)
            return fore_label_value(labels, i);
    }
    return NULL;
}

void fore_label_write(struct fore_buffer *text, const char *name, const char *value)
{
    fore_buffer_print(text, "%s=\"", name);

    for (; *value != 0; value++) {
        if (strchr("\"\\\n", *value) != NULL)
            fore_buffer_append(text, "\\", 1);
        fore_buffer_append(text, *value == '\n' ? "n" : value, 1);
    }
    fore_buffer_append(text, "\"", 1);
}
