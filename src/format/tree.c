/* Plain data in three arrays. A container's items are a chain of links, so a value that is shared
 * costs one link more. */

#include "format/tree.h"

#include "base/numbers.h"
#include "format/text.h"

#define TEXT_BYTES_PER_WEIGHT 16

struct link {
    uint32_t value;
    uint32_t next;
};

void fore_tree_fini(struct fore_tree *tree)
{
    fore_buffer_fini(&tree->values);
    fore_buffer_fini(&tree->links);
    fore_buffer_fini(&tree->texts);
    tree->root = 0;
}

static struct link *link_of(const struct fore_tree *tree, uint32_t number)
{
    return &FORE_ITEMS(tree->links, struct link)[number - 1];
}

static enum fore_status check_room(const struct fore_tree *tree, size_t more_bytes,
                                   struct fore_error *error)
{
    if (tree->values.length + tree->links.length + tree->texts.length + more_bytes >
        FORE_TREE_BYTES_MAX)
        return fore_fail(error, FORE_UNSUPPORTED, "it needs over 1 GiB of memory");

    return FORE_OK;
}

enum fore_status fore_tree_add(struct fore_tree *tree, struct fore_value value,
                               struct fore_view text, uint32_t *number, struct fore_error *error)
{
    enum fore_status status = check_room(tree, text.length, error);

    if (status != FORE_OK)
        return status;

    if (value.kind == FORE_VALUE_TEXT) {
        value.text.start = (uint32_t)tree->texts.length;
        value.text.length = (uint32_t)text.length;
        fore_buffer_append(&tree->texts, text.data, text.length);
    }

    value.weight = 1 + (uint32_t)(text.length / TEXT_BYTES_PER_WEIGHT);
    fore_buffer_append(&tree->values, &value, sizeof value);
    if (tree->values.failed || tree->texts.failed)
        return fore_fail_memory(error);

    *number = (uint32_t)FORE_ITEM_COUNT(tree->values, struct fore_value);
    return FORE_OK;
}

enum fore_status fore_tree_put(struct fore_tree *tree, uint32_t container, uint32_t item,
                               struct fore_error *error)
{
    struct fore_value *outer = fore_tree_value(tree, container);
    struct fore_value *inner = fore_tree_value(tree, item);
    struct link link = {.value = item};
    enum fore_status status = check_room(tree, sizeof link, error);

    if (status != FORE_OK)
        return status;
    if (outer->kind < FORE_VALUE_LIST)
        return fore_fail(error, FORE_CORRUPT, "it adds to something that is no container");
    if (outer->is_held || container == item)
        return fore_fail(error, FORE_UNSUPPORTED, "it has a container that holds itself");
    if (inner->depth >= FORE_TREE_DEPTH_MAX)
        return fore_fail(error, FORE_UNSUPPORTED, "it is nested over %d deep", FORE_TREE_DEPTH_MAX);

    fore_buffer_append(&tree->links, &link, sizeof link);
    if (tree->links.failed)
        return fore_fail_memory(error);

    uint32_t number = (uint32_t)FORE_ITEM_COUNT(tree->links, struct link);

    if (outer->links.last != 0)
        link_of(tree, outer->links.last)->next = number;
    else
        outer->links.first = number;

    outer->links.last = number;
    outer->depth = (uint8_t)fore_max(outer->depth, inner->depth + 1U);
    outer->weight = (uint32_t)fore_min((uint64_t)outer->weight + inner->weight, UINT32_MAX);
    inner->is_held = true;
    return FORE_OK;
}

struct fore_items fore_tree_items(const struct fore_tree *tree, const struct fore_value *container)
{
    bool has_items = container != NULL && container->kind >= FORE_VALUE_LIST;

    return (struct fore_items){tree, has_items ? container->links.first : 0};
}

const struct fore_value *fore_items_next(struct fore_items *items)
{
    if (items->link == 0)
        return NULL;

    const struct link *link = link_of(items->tree, items->link);

    items->link = link->next;
    return fore_tree_value(items->tree, link->value);
}

const struct fore_value *fore_tree_find(const struct fore_tree *tree, const struct fore_value *map,
                                        const char *key)
{
    struct fore_items items =
        fore_tree_items(tree, map != NULL && map->kind == FORE_VALUE_MAP ? map : NULL);
    struct fore_view wanted = fore_view_of_text(key);

    while (items.link != 0) {
        struct fore_view name = fore_tree_text(tree, fore_items_next(&items));
        const struct fore_value *value = fore_items_next(&items);

        if (fore_view_equal(name, wanted))
            return value;
    }
    return NULL;
}

struct fore_view fore_tree_text(const struct fore_tree *tree, const struct fore_value *value)
{
    if (value == NULL || value->kind != FORE_VALUE_TEXT)
        return fore_view_of_text("");

    return (struct fore_view){fore_buffer_view(&tree->texts).data + value->text.start,
                              value->text.length};
}

int64_t fore_tree_integer(const struct fore_tree *tree, const struct fore_value *value,
                          int64_t if_absent)
{
    struct fore_view text = fore_tree_text(tree, value);
    struct fore_error ignored;
    int64_t integer;

    if (value != NULL && value->kind == FORE_VALUE_INTEGER)
        return value->integer;

    return text.length > 0 && fore_integer_parse(text, &integer, &ignored) == FORE_OK ? integer
                                                                                      : if_absent;
}
