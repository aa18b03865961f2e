/* Each witness testifies once on each part that it passes through: against it if slow, and for it
 * if normal. The part with most against it is the culprit, and of equals, the smallest. */

#include "doctor/tomography.h"

#include <stdlib.h>

#include "base/numbers.h"

#define PART_COUNT (FORE_PART_SWITCH + FORE_SWITCH_LEVELS_MAX)

struct testimony {
    unsigned part;
    const char *name;
    uint32_t rank; /* of a link */
    size_t witness;
};

struct tally {
    const struct testimony *first;
    size_t slow_count;
    size_t normal_count;
};

static const char *name_of_part(const struct fore_graph *graph, unsigned part, uint32_t rank)
{
    const char *machine = fore_graph_machine(graph, rank);

    if (part < FORE_PART_SWITCH)
        return part == FORE_PART_MACHINE ? machine : "";

    return fore_topology_switch(graph->topology, rank, machine, part - FORE_PART_SWITCH);
}

static bool lies_under_one(const struct fore_graph *graph, unsigned part,
                           struct fore_members members)
{
    const char *first = name_of_part(graph, part, members.ranks[0]);

    for (size_t i = 0; i < members.count; i++) {
        const char *name = name_of_part(graph, part, members.ranks[i]);

        if (first == NULL || name == NULL || strcmp(first, name) != 0)
            return false;
    }
    return true;
}

/* Traffic inside a machine clears none of its links, and passes no switch. Nor does traffic under
 * one switch pass those above it. */
static unsigned parts_passed(const struct fore_graph *graph, const struct fore_witness *witness,
                             bool has_one_machine)
{
    struct fore_members members = fore_graph_members(graph, &witness->circuit);
    unsigned count = FORE_PART_SWITCH + 1;

    if (witness->stays_in_machine)
        return witness->is_slow || has_one_machine ? FORE_PART_SWITCH : 0;

    while (count < PART_COUNT && !lies_under_one(graph, count - 1, members))
        count++;

    return count;
}

static void list_testimonies(const struct fore_graph *graph, const struct fore_witness *witnesses,
                             size_t count, struct fore_buffer *testimonies)
{
    bool has_one_machine = true;

    for (size_t i = 0; i < count; i++)
        has_one_machine &= witnesses[i].stays_in_machine;

    for (size_t i = 0; i < count; i++) {
        struct fore_members members = fore_graph_members(graph, &witnesses[i].circuit);
        unsigned part_count = parts_passed(graph, &witnesses[i], has_one_machine);

        for (unsigned part = 0; part < part_count; part++) {
            for (size_t j = 0; j < members.count; j++) {
                struct testimony testimony = {part, name_of_part(graph, part, members.ranks[j]),
                                              part == FORE_PART_LINK ? members.ranks[j] : 0, i};

                /* That all of a job lies in its one machine explains nothing. */
                if (testimony.name != NULL && !(has_one_machine && part == FORE_PART_MACHINE))
                    fore_buffer_append(testimonies, &testimony, sizeof testimony);
            }
        }
    }
}

static int compare_parts(const struct testimony *a, const struct testimony *b)
{
    if (a->part != b->part)
        return fore_compare(a->part, b->part);

    return a->rank != b->rank ? fore_compare(a->rank, b->rank) : strcmp(a->name, b->name);
}

static int compare_testimonies(const void *first, const void *second)
{
    const struct testimony *a = first;
    const struct testimony *b = second;
    int order = compare_parts(a, b);

    return order != 0 ? order : fore_compare(a->witness, b->witness);
}

/* Of the part that `*place` is on, which it then leaves behind. */
static struct tally take_tally(const struct fore_buffer *testimonies,
                               const struct fore_witness *witnesses, size_t *place)
{
    const struct testimony *items = FORE_ITEMS(*testimonies, struct testimony);
    size_t count = FORE_ITEM_COUNT(*testimonies, struct testimony);
    struct tally tally = {.first = &items[*place]};

    for (; *place < count && compare_parts(tally.first, &items[*place]) == 0; ++*place) {
        const struct testimony *testimony = &items[*place];

        if (testimony != tally.first && testimony->witness == testimony[-1].witness)
            continue;

        tally.slow_count += witnesses[testimony->witness].is_slow;
        tally.normal_count += !witnesses[testimony->witness].is_slow;
    }
    return tally;
}

/* A fault may slow one direction only, so a normal witness counts for less than a slow one. */
static int64_t score_of(size_t slow_count, size_t normal_count)
{
    return 2 * (int64_t)slow_count - (int64_t)normal_count;
}

static void consider(const struct tally *tally, struct fore_culprit *culprit)
{
    int64_t lead = score_of(tally->slow_count, tally->normal_count) -
                   score_of(culprit->slow_count, culprit->normal_count);

    if (tally->slow_count == 0)
        return;

    if (culprit->slow_count == 0 || lead > 0) {
        fore_buffer_clear(&culprit->ranks);
        culprit->part = tally->first->part;
        culprit->name = tally->first->name;
        culprit->slow_count = tally->slow_count;
        culprit->normal_count = tally->normal_count;
        culprit->is_tied = false;
    } else if (lead == 0 && tally->first->part == culprit->part) {
        culprit->is_tied = true;
    } else {
        return;
    }

    if (tally->first->part == FORE_PART_LINK)
        fore_buffer_append(&culprit->ranks, &tally->first->rank, sizeof tally->first->rank);
}

static void list_ranks_behind(const struct fore_graph *graph, struct fore_culprit *culprit)
{
    for (uint32_t rank = 0; rank < fore_job_world_size(graph->job); rank++) {
        const char *name = name_of_part(graph, culprit->part, rank);

        if (name != NULL && strcmp(name, culprit->name) == 0)
            fore_buffer_append(&culprit->ranks, &rank, sizeof rank);
    }
}

bool fore_tomography_locate(const struct fore_graph *graph, const struct fore_witness *witnesses,
                            size_t count, struct fore_culprit *culprit)
{
    struct fore_buffer testimonies = {0};

    list_testimonies(graph, witnesses, count, &testimonies);

    size_t testimony_count = FORE_ITEM_COUNT(testimonies, struct testimony);

    if (testimony_count > 0)
        qsort(testimonies.data, testimony_count, sizeof(struct testimony), compare_testimonies);

    for (size_t place = 0; place < testimony_count;) {
        struct tally tally = take_tally(&testimonies, witnesses, &place);

        consider(&tally, culprit);
    }

    if (culprit->part != FORE_PART_LINK)
        list_ranks_behind(graph, culprit);

    bool is_whole = !testimonies.failed && !culprit->ranks.failed;

    fore_buffer_fini(&testimonies);
    return is_whole;
}
