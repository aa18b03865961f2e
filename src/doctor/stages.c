/* A rank's stage is the number of ranks before it in its pipeline. Where one of those was not read,
 * a group whose other members all have one stage decides. */

#include "doctor/stages.h"

#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "doctor/overlap.h"
#include "model/robust.h"

#define STAGES_MAX 256
#define MEMBERS_ASKED_MAX 1024

static uint32_t count_predecessors(const struct fore_graph *graph, const struct fore_track *track)
{
    for (uint32_t count = 0; count < STAGES_MAX && track != NULL; count++) {
        if (track->event_count == 0 && graph->pacesetter->event_count > 0)
            return FORE_NO_STAGE;
        if (track->predecessor == FORE_NO_RANK)
            return count;

        track = fore_graph_track(graph, track->predecessor);
    }

    /* Ranks that pass data round a ring are not a pipeline. */
    return track != NULL ? 0 : FORE_NO_STAGE;
}

/* A track's pairs come after its groups. */
static bool exchanges_with(const struct fore_track *track, uint32_t rank)
{
    for (size_t i = track->chain_count; i > 0 && track->chains[i - 1].circuit.is_pair; i--) {
        const uint32_t *ends = track->chains[i - 1].circuit.ends;

        if (rank != track->rank && (ends[0] == rank || ends[1] == rank))
            return true;
    }
    return false;
}

/* The one stage of all those of its members that have one, unless it holds the rank's pipeline. */
static uint32_t stage_of_group(const struct fore_graph *graph, const struct fore_track *track,
                               const struct fore_circuit *circuit)
{
    struct fore_members members = fore_graph_members(graph, circuit);
    uint32_t stage = FORE_NO_STAGE;

    if (circuit->is_pair || members.count > MEMBERS_ASKED_MAX)
        return FORE_NO_STAGE;

    for (size_t i = 0; i < members.count; i++) {
        const struct fore_track *member = fore_graph_track(graph, members.ranks[i]);

        if (exchanges_with(track, members.ranks[i]))
            return FORE_NO_STAGE;
        if (member == NULL || member->stage == FORE_NO_STAGE)
            continue;
        if (stage != FORE_NO_STAGE && member->stage != stage)
            return FORE_NO_STAGE;

        stage = member->stage;
    }
    return stage;
}

static void assign_stages(const struct fore_graph *graph)
{
    for (size_t i = 0; i < graph->track_count; i++)
        graph->tracks[i]->stage = count_predecessors(graph, graph->tracks[i]);

    for (size_t i = 0; i < graph->track_count; i++) {
        struct fore_track *track = graph->tracks[i];

        /* It has a predecessor, so a group that it shares with the first stage crosses stages. */
        for (size_t j = 0; j < track->chain_count && track->stage == FORE_NO_STAGE; j++) {
            uint32_t stage = stage_of_group(graph, track, &track->chains[j].circuit);

            track->stage = stage != 0 ? stage : FORE_NO_STAGE;
        }
    }
}

static int compare_tracks(const void *first, const void *second)
{
    const struct fore_track *a = *(struct fore_track *const *)first;
    const struct fore_track *b = *(struct fore_track *const *)second;

    return a->stage != b->stage ? fore_compare(a->stage, b->stage) : fore_compare(a->rank, b->rank);
}

static void discount_overlap(const struct fore_graph *graph, const struct fore_stage *stage,
                             double *values)
{
    for (size_t step = 0; step < graph->step_count; step++) {
        for (size_t i = 0; i < stage->count; i++)
            values[i] = stage->tracks[i]->seconds[FORE_MEASURE_COMPUTE][step];

        fore_overlap_discount(stage->tracks, stage->count, step,
                              fore_lower_median(values, stage->count));
    }
}

static bool summarise(const struct fore_graph *graph, struct fore_stage *stage,
                      enum fore_measure measure, double *values)
{
    double *middle = stage->middle[measure] = fore_graph_new_series(graph);
    double *low = stage->low[measure] = fore_graph_new_series(graph);
    double *high = stage->high[measure] = fore_graph_new_series(graph);

    if (middle == NULL || low == NULL || high == NULL)
        return false;

    for (size_t step = 0; step < graph->step_count; step++) {
        for (size_t i = 0; i < stage->count; i++) {
            values[i] = stage->tracks[i]->seconds[measure][step];
            low[step] = fmin(low[step], values[i]);
            high[step] = fmax(high[step], values[i]);
        }
        middle[step] = fore_lower_median(values, stage->count);
    }
    return true;
}

bool fore_stages_find(const struct fore_graph *graph, struct fore_stages *stages)
{
    double *values = calloc(graph->track_count, sizeof *values);

    stages->items = calloc(STAGES_MAX, sizeof *stages->items);
    stages->tracks = calloc(graph->track_count, sizeof(struct fore_track *));

    bool is_whole = values != NULL && stages->items != NULL && stages->tracks != NULL;

    if (is_whole) {
        assign_stages(graph);
        memcpy(stages->tracks, graph->tracks, graph->track_count * sizeof(struct fore_track *));
        qsort(stages->tracks, graph->track_count, sizeof(struct fore_track *), compare_tracks);
    }

    for (size_t i = 0; is_whole && i < graph->track_count; i++) {
        if (stages->tracks[i]->stage == FORE_NO_STAGE)
            break;
        if (i == 0 || stages->tracks[i]->stage != stages->tracks[i - 1]->stage)
            stages->items[stages->count++].tracks = &stages->tracks[i];

        stages->items[stages->count - 1].count++;
    }

    for (size_t i = 0; is_whole && i < stages->count; i++) {
        discount_overlap(graph, &stages->items[i], values);

        for (enum fore_measure measure = 0; is_whole && measure < FORE_MEASURE_COUNT; measure++)
            is_whole = summarise(graph, &stages->items[i], measure, values);
    }

    free(values);
    return is_whole;
}

void fore_stages_fini(struct fore_stages *stages)
{
    for (size_t i = 0; i < stages->count; i++) {
        for (size_t measure = 0; measure < FORE_MEASURE_COUNT; measure++) {
            free(stages->items[i].middle[measure]);
            free(stages->items[i].low[measure]);
            free(stages->items[i].high[measure]);
        }
    }

    free(stages->items);
    free(stages->tracks);
}

static void mark_unread_members(const struct fore_graph *graph, const struct fore_track *track,
                                bool *is_member)
{
    for (size_t i = 0; i < track->chain_count; i++) {
        const struct fore_circuit *circuit = &track->chains[i].circuit;
        struct fore_members members = fore_graph_members(graph, circuit);

        if (stage_of_group(graph, track, circuit) != track->stage)
            continue;

        for (size_t j = 0; j < members.count; j++)
            is_member[members.ranks[j]] |= fore_job_rank(graph->job, members.ranks[j])->has_files;
    }
}

void fore_stage_list_ranks(const struct fore_graph *graph, const struct fore_stage *stage,
                           struct fore_buffer *ranks)
{
    uint32_t world_size = fore_job_world_size(graph->job);
    bool *is_member = calloc(world_size, sizeof *is_member);

    ranks->failed |= is_member == NULL;

    for (size_t i = 0; is_member != NULL && i < stage->count; i++) {
        is_member[stage->tracks[i]->rank] = true;

        if (graph->track_count < world_size)
            mark_unread_members(graph, stage->tracks[i], is_member);
    }

    for (uint32_t rank = 0; is_member != NULL && rank < world_size; rank++) {
        if (is_member[rank])
            fore_buffer_append(ranks, &rank, sizeof rank);
    }

    free(is_member);
}
