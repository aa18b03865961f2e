/* Puts one rank's operations in order, and numbers them. */

#include "evidence/order.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "evidence/words.h"

#define MOVES_PER_OPERATION 8
#define REPEAT_DISTANCE_MAX 64

struct key {
    int64_t start_ns;
    size_t place;
};

/* Logs are nearly in order. Gives up on one that is not. */
static bool sort_by_insertion(struct fore_operation *operations, size_t count)
{
    size_t moves = 0;

    for (size_t i = 1; i < count; i++) {
        struct fore_operation moved = operations[i];
        size_t place = i;

        for (; place > 0 && operations[place - 1].start_ns > moved.start_ns; place--)
            operations[place] = operations[place - 1];
        operations[place] = moved;

        moves += i - place;
        if (moves > MOVES_PER_OPERATION * count)
            return false;
    }
    return true;
}

static int compare_keys(const void *first, const void *second)
{
    const struct key *a = first;
    const struct key *b = second;

    if (a->start_ns != b->start_ns)
        return a->start_ns < b->start_ns ? -1 : 1;
    return fore_compare(a->place, b->place);
}

bool fore_operations_sort(struct fore_buffer *operations)
{
    struct fore_operation *items = FORE_ITEMS(*operations, struct fore_operation);
    size_t count = FORE_ITEM_COUNT(*operations, struct fore_operation);

    if (count < 2 || sort_by_insertion(items, count))
        return true;

    struct fore_buffer sorted = {0};
    struct fore_operation *targets = fore_buffer_extend(&sorted, operations->length);
    struct key *keys = targets != NULL ? calloc(count, sizeof *keys) : NULL;

    if (keys == NULL) {
        fore_buffer_fini(&sorted);
        return false;
    }

    for (size_t i = 0; i < count; i++)
        keys[i] = (struct key){items[i].start_ns, i};
    qsort(keys, count, sizeof *keys, compare_keys);

    for (size_t i = 0; i < count; i++)
        targets[i] = items[keys[i].place];

    free(keys);
    fore_buffer_fini(operations);
    *operations = sorted;
    return true;
}

static bool agree(int64_t a, int64_t b, int64_t unknown)
{
    return a == b || a == unknown || b == unknown;
}

static bool are_same(const struct fore_operation *a, const struct fore_operation *b)
{
    return a->kind == b->kind && a->name == b->name && agree(a->group, b->group, FORE_NO_WORD) &&
           agree(a->peer, b->peer, FORE_NO_RANK) &&
           agree(a->sequence, b->sequence, FORE_UNNUMBERED);
}

static struct fore_operation *find_same(struct fore_operation *kept, size_t count,
                                        const struct fore_operation *operation)
{
    for (size_t back = 1; back <= fore_min(count, REPEAT_DISTANCE_MAX); back++) {
        if (kept[count - back].start_ns != operation->start_ns)
            break;
        if (are_same(&kept[count - back], operation))
            return &kept[count - back];
    }
    return NULL;
}

void fore_operations_drop_repeats(struct fore_buffer *operations)
{
    struct fore_operation *items = FORE_ITEMS(*operations, struct fore_operation);
    size_t kept = 0;

    for (size_t i = 0; i < FORE_ITEM_COUNT(*operations, struct fore_operation); i++) {
        struct fore_operation *same = find_same(items, kept, &items[i]);

        if (same == NULL)
            items[kept++] = items[i];
        else if (items[i].end_ns != FORE_UNFINISHED || same->end_ns == FORE_UNFINISHED)
            *same = items[i];
    }
    operations->length = kept * sizeof *items;
}

bool fore_operations_number(struct fore_buffer *operations, bool is_within_steps)
{
    struct fore_words series = {0};
    struct fore_buffer counts = {0};

    for (size_t i = 0; i < FORE_ITEM_COUNT(*operations, struct fore_operation); i++) {
        struct fore_operation *operation = &FORE_ITEMS(*operations, struct fore_operation)[i];

        if (!fore_operation_communicates(operation) || operation->sequence != FORE_UNNUMBERED)
            continue;

        if (is_within_steps && (operation->step < 0 || operation->step >= FORE_NUMBERED_STEP_MAX))
            continue;

        int64_t first = is_within_steps ? operation->step * FORE_STEP_SEQUENCES : 0;
        int64_t peer = operation->kind == FORE_OPERATION_COLLECTIVE ? 0 : operation->peer;
        int64_t key[] = {operation->kind, operation->group, peer, first};
        uint32_t word = fore_words_add(&series, (struct fore_view){(uint8_t *)key, sizeof key});
        int64_t *count = fore_item_at(&counts, word, sizeof *count);

        if (count != NULL)
            operation->sequence = first + (*count)++;
    }

    bool failed = series.failed || counts.failed;

    fore_words_fini(&series);
    fore_buffer_fini(&counts);
    return !failed;
}
