/* Reads a forest from JSON. Each node is checked here, so that walking it needs no checks. */

#include "doctor/operation_model.h"

#include <assert.h>
#include <float.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>

#include "format/text.h"

#define FORMAT "forefeed-operations-model"
#define VERSION 1
#define TREES_MAX 1000
#define NODES_MAX 1000000

/* The members of a fork's array. A leaf is a number. */
enum {
    FEATURE,
    THRESHOLD,
    LEFT,
    RIGHT,
    FORK_LENGTH
};

static bool is_text(const json_t *value, const char *text)
{
    return json_is_string(value) && strcmp(json_string_value(value), text) == 0;
}

static bool read_float(const json_t *value, float *number)
{
    if (!json_is_number(value) || fabs(json_number_value(value)) > (double)FLT_MAX)
        return false;

    *number = (float)json_number_value(value);
    return true;
}

static bool read_place(const json_t *value, size_t least, size_t end, uint32_t *place)
{
    json_int_t number = json_integer_value(value);

    *place = (uint32_t)number;
    return json_is_integer(value) && number >= (json_int_t)least && number < (json_int_t)end;
}

static enum fore_status check_format(const json_t *model, struct fore_error *error)
{
    const json_t *version = json_object_get(model, "version");

    if (!is_text(json_object_get(model, "format"), FORMAT))
        return fore_fail(error, FORE_CORRUPT, "its format is not " FORMAT);
    if (!json_is_integer(version))
        return fore_fail(error, FORE_CORRUPT, "it has no version");

    if (json_integer_value(version) != VERSION)
        return fore_fail(error, FORE_UNSUPPORTED, "it has version %lld, and this Forefeed reads %d",
                         json_integer_value(version), VERSION);
    return FORE_OK;
}

static enum fore_status read_features(const json_t *features, const char *const *names,
                                      struct fore_forest *forest, struct fore_error *error)
{
    static const char advice[] = "fit it again with forefeed learn operations";

    if (json_array_size(features) != forest->feature_count)
        return fore_fail(error, FORE_UNSUPPORTED, "it has %zu features, and the doctor has %zu; %s",
                         json_array_size(features), forest->feature_count, advice);

    for (size_t i = 0; i < forest->feature_count; i++) {
        const json_t *feature = json_array_get(features, i);

        if (!is_text(json_object_get(feature, "name"), names[i]))
            return fore_fail(error, FORE_UNSUPPORTED, "its feature %zu is not %s; %s", i, names[i],
                             advice);
        if (!read_float(json_object_get(feature, "centre"), &forest->centres[i]))
            return fore_fail(error, FORE_CORRUPT, "its feature %s has no centre", names[i]);
    }
    return FORE_OK;
}

/* Returns what is wrong with it, or NULL. Its children count from the start of its tree. */
static const char *read_node(const json_t *tree, size_t place, size_t feature_count,
                             struct fore_forest_node *node)
{
    const json_t *given = json_array_get(tree, place);
    size_t end = json_array_size(tree);

    if (read_float(given, &node->value))
        return node->value >= 0 && node->value <= 1 ? NULL : "is not a probability";

    if (json_array_size(given) != FORK_LENGTH ||
        !read_float(json_array_get(given, THRESHOLD), &node->value))
        return "is neither a leaf nor a fork";

    if (!read_place(json_array_get(given, FEATURE), 0, feature_count, &node->feature))
        return "names no feature";

    if (!read_place(json_array_get(given, LEFT), place + 1, end, &node->left) ||
        !read_place(json_array_get(given, RIGHT), place + 1, end, &node->right))
        return "has a child that is not a later node of its tree";
    return NULL;
}

static enum fore_status make_room(const json_t *trees, struct fore_forest *forest,
                                  struct fore_error *error)
{
    forest->tree_count = json_array_size(trees);

    if (forest->tree_count == 0)
        return fore_fail(error, FORE_CORRUPT, "it has no trees");

    for (size_t i = 0; i < forest->tree_count; i++) {
        size_t size = json_array_size(json_array_get(trees, i));

        if (size == 0)
            return fore_fail(error, FORE_CORRUPT, "its tree %zu has no nodes", i);
        forest->node_count += size;
    }

    if (forest->tree_count > TREES_MAX || forest->node_count > NODES_MAX)
        return fore_fail(error, FORE_UNSUPPORTED, "it has more than %d trees or %d nodes",
                         TREES_MAX, NODES_MAX);

    forest->roots = calloc(forest->tree_count, sizeof *forest->roots);
    forest->nodes = calloc(forest->node_count, sizeof *forest->nodes);
    return forest->roots != NULL && forest->nodes != NULL ? FORE_OK : fore_fail_memory(error);
}

static enum fore_status read_trees(const json_t *trees, struct fore_forest *forest,
                                   struct fore_error *error)
{
    enum fore_status status = make_room(trees, forest, error);
    uint32_t root = 0;

    for (size_t i = 0; status == FORE_OK && i < forest->tree_count; i++) {
        const json_t *tree = json_array_get(trees, i);

        for (size_t place = 0; place < json_array_size(tree); place++) {
            struct fore_forest_node *node = &forest->nodes[root + place];
            const char *fault = read_node(tree, place, forest->feature_count, node);

            if (fault != NULL)
                return fore_fail(error, FORE_CORRUPT, "node %zu of its tree %zu %s", place, i,
                                 fault);
            if (node->left != 0) {
                node->left += root;
                node->right += root;
            }
        }

        forest->roots[i] = root;
        root += (uint32_t)json_array_size(tree);
    }
    return status;
}

enum fore_status fore_operation_model_parse(struct fore_view text, const char *const *feature_names,
                                            size_t feature_count, struct fore_forest *forest,
                                            struct fore_error *error)
{
    size_t mark = fore_text_mark_bytes(text);
    json_error_t fault;
    json_t *model = json_loadb((const char *)text.data + mark, text.length - mark, 0, &fault);

    assert(feature_count <= FORE_FOREST_FEATURES_MAX);
    *forest = (struct fore_forest){0};

    if (model == NULL)
        return fore_fail(error, FORE_CORRUPT, "it is not JSON: line %d: %s", fault.line,
                         fault.text);

    enum fore_status status = check_format(model, error);

    forest->feature_count = feature_count;

    if (status == FORE_OK)
        status = read_features(json_object_get(model, "features"), feature_names, forest, error);
    if (status == FORE_OK)
        status = read_trees(json_object_get(model, "trees"), forest, error);
    if (status != FORE_OK)
        fore_forest_fini(forest);

    json_decref(model);
    return status;
}
