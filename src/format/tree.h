/* Plain data in memory: what a pickle or a JSON text holds. A value may be in several containers,
 * but never inside itself. Each reader takes NULL, and a value of another kind, as absent. */

#ifndef FORE_FORMAT_TREE_H
#define FORE_FORMAT_TREE_H

#include "base/buffer.h"

#define FORE_TREE_DEPTH_MAX 100
#define FORE_TREE_BYTES_MAX (UINT64_C(1) << 30)

enum fore_value_kind {
    FORE_VALUE_NULL,
    FORE_VALUE_INTEGER, /* true is 1 */
    FORE_VALUE_REAL,
    FORE_VALUE_TEXT, /* any bytes */
    FORE_VALUE_LIST,
    FORE_VALUE_MAP, /* its items are keys and values in turn */
};

struct fore_value {
    union {
        int64_t integer;
        double real;

        struct {
            uint32_t start;
            uint32_t length;
        } text;

        struct {
            uint32_t first;
            uint32_t last;
        } links;
    };

    uint32_t weight; /* the work of visiting all that it holds, with what is shared counted anew */
    uint8_t kind;
    uint8_t depth;
    bool is_held; /* by a container, and so it may not change */
    bool is_cut;  /* the input ended inside it */
};

/* All zeros is empty. Values are numbered from 1, and 0 is none. */
struct fore_tree {
    struct fore_buffer values;
    struct fore_buffer links;
    struct fore_buffer texts;
    uint32_t root;
};

struct fore_items {
    const struct fore_tree *tree;
    uint32_t link;
};

void fore_tree_fini(struct fore_tree *tree);

/* It stays in place until the next is added. */
static inline struct fore_value *fore_tree_value(const struct fore_tree *tree, uint32_t number)
{
    return number > 0 ? &FORE_ITEMS(tree->values, struct fore_value)[number - 1] : NULL;
}

/* `text` is that of a FORE_VALUE_TEXT. */
FORE_MUST_USE enum fore_status fore_tree_add(struct fore_tree *tree, struct fore_value value,
                                             struct fore_view text, uint32_t *number,
                                             struct fore_error *error);
FORE_MUST_USE enum fore_status fore_tree_put(struct fore_tree *tree, uint32_t container,
                                             uint32_t item, struct fore_error *error);

struct fore_items fore_tree_items(const struct fore_tree *tree, const struct fore_value *container);
const struct fore_value *fore_items_next(struct fore_items *items);

const struct fore_value *fore_tree_find(const struct fore_tree *tree, const struct fore_value *map,
                                        const char *key);
struct fore_view fore_tree_text(const struct fore_tree *tree, const struct fore_value *value);

/* A text of digits counts as one too. */
int64_t fore_tree_integer(const struct fore_tree *tree, const struct fore_value *value,
                          int64_t if_absent);

#endif
