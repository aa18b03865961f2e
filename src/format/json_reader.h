/* Walks through JSON of any size, and holds one string or number of it at a time. It reads what
 * Python writes, NaN and Infinity too, and lets a comma stand before a closing bracket.
 *
 *     if (fore_json_next(reader) && fore_json_enter(reader, FORE_JSON_OBJECT))
 *         while (fore_json_next(reader))
 *             if (fore_json_is_named(reader, "rank"))
 *                 has_rank = fore_json_take_number(reader, 0, &rank);
 *
 * A value that is not taken is passed over. What is entered must be walked to its end. After a
 * fault every call gives false or nothing, so a walk needs one look at `status` when it is over. */

#ifndef FORE_FORMAT_JSON_READER_H
#define FORE_FORMAT_JSON_READER_H

#include "format/window.h"

#define FORE_JSON_READER_DEPTH_MAX 200
#define FORE_JSON_NAME_BYTES_MAX 256

enum fore_json_kind {
    FORE_JSON_NOTHING,
    FORE_JSON_OBJECT,
    FORE_JSON_ARRAY,
    FORE_JSON_TEXT,
    FORE_JSON_SCALAR, /* a number, true or false */
    FORE_JSON_NULL,
};

struct fore_json_reader {
    enum fore_status status; /* FORE_CORRUPT if it is damaged or cut short */
    struct fore_error *error;

    /* Of the member that is at hand. A longer one is cut. */
    uint8_t name[FORE_JSON_NAME_BYTES_MAX];
    size_t name_length;

    struct fore_byte_window *window;
    struct fore_buffer unescaped;
    uint64_t line;
    bool has_value;
    bool needs_comma;
    size_t depth;
    uint8_t closings[FORE_JSON_READER_DEPTH_MAX];
};

void fore_json_reader_init(struct fore_json_reader *reader, struct fore_byte_window *window,
                           struct fore_error *error);

/* Returns its status. */
enum fore_status fore_json_reader_fini(struct fore_json_reader *reader);

/* Goes to the next member or item of what was entered last; at its end, leaves it and gives false.
 * Outside everything it goes to the next document, as in JSON Lines, so every walk starts with it.
 */
bool fore_json_next(struct fore_json_reader *reader);

/* Of the value at hand. */
enum fore_json_kind fore_json_peek(struct fore_json_reader *reader);

/* False unless the value at hand is of this kind, which is an object or an array. */
bool fore_json_enter(struct fore_json_reader *reader, enum fore_json_kind kind);

/* A text without its escapes, or a scalar as it is written; anything else is empty. It lasts until
 * the next call, and need not be UTF-8. */
struct fore_view fore_json_take(struct fore_json_reader *reader);

/* A number, or a text that holds one, times 10^shift. False leaves `value` as it was. */
bool fore_json_take_number(struct fore_json_reader *reader, int shift, int64_t *value);

static inline struct fore_view fore_json_name(const struct fore_json_reader *reader)
{
    return (struct fore_view){reader->name, reader->name_length};
}

static inline bool fore_json_is_named(const struct fore_json_reader *reader, const char *name)
{
    return reader->name_length == strlen(name) && memcmp(reader->name, name, strlen(name)) == 0;
}

#endif
