/* Reads one JSON value into a tree. Fractions keep six decimals. */

#include "format/json_tree.h"

#include "format/decimal.h"
#include "format/json_reader.h"

#define DECIMALS 6
#define MILLIONTH 1e-6

static struct fore_value scalar_of(struct fore_view text)
{
    struct fore_value value = {.kind = FORE_VALUE_INTEGER};
    bool is_true = fore_view_equal(text, fore_view_of_text("true"));
    bool is_whole = memchr(text.data, '.', text.length) == NULL;
    int64_t millionths;

    if (is_true || fore_view_equal(text, fore_view_of_text("false")))
        value.integer = is_true;
    else if (!is_whole && fore_decimal_read(text, DECIMALS, &millionths))
        value =
            (struct fore_value){.kind = FORE_VALUE_REAL, .real = (double)millionths * MILLIONTH};
    else if (!fore_decimal_read(text, 0, &value.integer))
        value.kind = FORE_VALUE_NULL;

    return value;
}

/* A failure of the tree's stops the reader too. Gives 0 after one. */
static uint32_t add(struct fore_json_reader *reader, struct fore_tree *tree,
                    struct fore_value value, struct fore_view text)
{
    uint32_t number = 0;

    if (reader->status == FORE_OK)
        reader->status = fore_tree_add(tree, value, text, &number, reader->error);
    return number;
}

/* Also after damage, to keep what came before it. */
static void put(struct fore_json_reader *reader, struct fore_tree *tree, uint32_t container,
                uint32_t item)
{
    struct fore_error error;
    enum fore_status status = item != 0 ? fore_tree_put(tree, container, item, &error) : FORE_OK;

    if (status != FORE_OK) {
        reader->status = status;
        *reader->error = error;
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): the reader bounds the depth. */
static uint32_t take(struct fore_json_reader *reader, struct fore_tree *tree)
{
    static const struct fore_value text = {.kind = FORE_VALUE_TEXT};
    enum fore_json_kind kind = fore_json_peek(reader);
    struct fore_view nothing = {0};

    if (kind == FORE_JSON_TEXT)
        return add(reader, tree, text, fore_json_take(reader));
    if (kind == FORE_JSON_SCALAR)
        return add(reader, tree, scalar_of(fore_json_take(reader)), nothing);
    if (kind == FORE_JSON_NULL || !fore_json_enter(reader, kind))
        return add(reader, tree, (struct fore_value){.kind = FORE_VALUE_NULL}, nothing);

    struct fore_value empty = {.kind = kind == FORE_JSON_OBJECT ? FORE_VALUE_MAP : FORE_VALUE_LIST};
    uint32_t container = add(reader, tree, empty, nothing);

    while (fore_json_next(reader)) {
        if (kind == FORE_JSON_OBJECT)
            put(reader, tree, container, add(reader, tree, text, fore_json_name(reader)));

        put(reader, tree, container, take(reader, tree));
    }

    if (container != 0)
        fore_tree_value(tree, container)->is_cut = reader->status != FORE_OK;
    return container;
}

enum fore_status fore_json_tree_parse(struct fore_byte_window *window, struct fore_tree *tree,
                                      struct fore_error *error)
{
    struct fore_json_reader reader;

    fore_json_reader_init(&reader, window, error);

    if (fore_json_next(&reader))
        tree->root = take(&reader, tree);

    return fore_json_reader_fini(&reader);
}
