/* Walks the trees of docs/checkpoint-format.md. A dict loses the members that are missing. Anything
 * else cannot lose a member, so it is missing as a whole if any is. */

#include "sites/pruning.h"

struct tally {
    size_t present;
    size_t missing;
};

struct pruning {
    const struct fore_contents *copy;
    const json_t *rank_notes; /* the first rank's, already pruned; or NULL */
};

static struct tally prune(const struct pruning *pruning, json_t *node);

static bool is_lost(struct tally tally)
{
    return tally.missing > 0 && tally.present == 0;
}

static void add(struct tally *sum, struct tally tally)
{
    sum->present += tally.present;
    sum->missing += tally.missing;
}

/* The members are an object, or a list of pairs. */
static struct tally prune_members(const struct pruning *pruning, json_t *members)
{
    struct tally sum = {0};
    const char *key;
    json_t *value;
    void *next;

    json_object_foreach_safe(members, next, key, value)
    {
        struct tally tally = prune(pruning, value);

        add(&sum, tally);
        if (is_lost(tally))
            json_object_del(members, key);
    }

    for (size_t i = json_array_size(members); i-- > 0;) {
        struct tally tally = prune(pruning, json_array_get(members, i));

        add(&sum, tally);
        if (is_lost(tally))
            json_array_remove(members, i);
    }
    return sum;
}

static struct tally prune_list(const struct pruning *pruning, json_t *list)
{
    struct tally sum = {0};

    for (size_t i = 0; i < json_array_size(list); i++) {
        struct tally tally = prune(pruning, json_array_get(list, i));

        if (is_lost(tally))
            return tally;
        add(&sum, tally);
    }
    return sum;
}

static struct tally look_up(const json_t *known, const json_t *name)
{
    bool is_there = json_is_string(name) && json_object_get(known, json_string_value(name)) != NULL;

    return (struct tally){is_there, !is_there};
}

static struct tally prune(const struct pruning *pruning, json_t *node)
{
    void *first = json_object_iter(node);

    if (first == NULL)
        return prune_list(pruning, node);

    const char *tag = json_object_iter_key(first);
    json_t *value = json_object_iter_value(first);

    if (strcmp(tag, "tensor") == 0 || strcmp(tag, "array") == 0)
        return look_up(pruning->copy->numbers, value);
    if (strcmp(tag, "per_rank") == 0)
        return look_up(pruning->rank_notes, value);
    if (strcmp(tag, "dict") == 0 || strcmp(tag, "ordered") == 0 || strcmp(tag, "namespace") == 0)
        return prune_members(pruning, value);
    return json_is_array(value) ? prune_list(pruning, value) : (struct tally){0};
}

bool fore_notes_prune(struct fore_contents *copy, const struct fore_contents *source)
{
    struct pruning pruning = {.copy = copy};

    copy->notes = json_deep_copy(source->notes);
    copy->rank_notes = json_deep_copy(source->rank_notes);

    for (size_t rank = 0; rank < json_array_size(copy->rank_notes); rank++)
        prune_members(&pruning, json_array_get(copy->rank_notes, rank));

    pruning.rank_notes = json_array_get(copy->rank_notes, 0);
    prune(&pruning, json_object_get(copy->notes, "state"));

    return (copy->notes != NULL || source->notes == NULL) &&
           (copy->rank_notes != NULL || source->rank_notes == NULL);
}
