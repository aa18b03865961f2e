/* The order of an examination: find the steps, search, blame, and say what remains unexplained. */

#include "doctor/holmes.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "doctor/arrivals.h"
#include "doctor/blame.h"
#include "doctor/charge.h"
#include "doctor/phrases.h"
#include "doctor/search.h"

#define STEPS_LEAST 3

/* Steps that were only inferred may be a model's layers, and a few say little. */
#define INFERRED_STEPS_LEAST 8

/* A finding this much lighter than the job's first is likely its echo, unless it is heavy itself.
 */
#define ECHO_SHARE 0.3
#define HEAVY_WEIGHT 0.1

/* One step that takes this many times as long is worth a word. */
#define LONE_SPIKE_RATIO 2
#define LONE_SPIKE_LEAST_SECONDS 0.1

static size_t finding_count(const struct fore_inquiry *inquiry)
{
    return FORE_ITEM_COUNT(inquiry->graph.diagnosis->findings, struct fore_finding);
}

static size_t timed_step_count(const struct fore_graph *graph, const struct fore_track *track)
{
    size_t count = 0;

    for (size_t step = 0; step < graph->step_count; step++)
        count += isnan(track->seconds[FORE_MEASURE_COMPUTE][step]) ? 0 : 1;

    return count;
}

static void doubt_unless_compared(struct fore_inquiry *inquiry)
{
    const struct fore_graph *graph = &inquiry->graph;
    size_t timed_count = 0;

    for (size_t i = 0; i < graph->track_count; i++)
        timed_count += timed_step_count(graph, graph->tracks[i]) >= STEPS_LEAST;

    /* The others may have waited for one whose record ends too soon. */
    if (timed_count >= 2 && timed_count < graph->track_count) {
        inquiry->is_in_doubt = true;
        fore_diagnosis_caveat(graph->diagnosis,
                              "%s: only %zu of the %zu ranks that were read show enough steps.",
                              fore_job_name(graph->job), timed_count, graph->track_count);
    }

    /* With no durations, nothing shows a wait for a rank that has no record. */
    if (fore_arrivals_are_needed(graph->pacesetter))
        inquiry->is_in_doubt |= timed_count < fore_job_world_size(graph->job);

    if (timed_count >= 2 || fore_job_world_size(graph->job) == 1)
        return;

    inquiry->is_in_doubt = true;
    fore_diagnosis_caveat(graph->diagnosis,
                          "%s: fewer than two ranks show how long they worked and waited, so none "
                          "could be compared.",
                          fore_job_name(graph->job));
}

static bool has_enough_steps(const struct fore_graph *graph)
{
    const char *source = fore_source_name(fore_job_source(graph->job));

    if (graph->step_count >= (graph->beats.length > 0 ? INFERRED_STEPS_LEAST : STEPS_LEAST))
        return true;

    fore_diagnosis_caveat(graph->diagnosis,
                          "%s: there are too few steps in the %s to tell whether anything is slow.",
                          fore_job_name(graph->job), source);
    return false;
}

static void note_missing_ranks(const struct fore_graph *graph)
{
    uint32_t world_size = fore_job_world_size(graph->job);
    struct fore_buffer missing = {0};
    struct fore_buffer phrase = {0};

    for (uint32_t rank = 0; rank < world_size; rank++) {
        if (!fore_job_rank(graph->job, rank)->has_files)
            fore_buffer_append(&missing, &rank, sizeof rank);
    }

    if (missing.length > 0) {
        fore_phrase_ranks(&phrase, FORE_ITEMS(missing, uint32_t),
                          FORE_ITEM_COUNT(missing, uint32_t), false);
        fore_diagnosis_caveat(graph->diagnosis,
                              "%s: there is no record of %s, whose pace is therefore not judged.",
                              fore_job_name(graph->job), fore_buffer_text(&phrase));
    }

    fore_buffer_fini(&phrase);
    fore_buffer_fini(&missing);
}

static void note_repeated_steps(struct fore_inquiry *inquiry)
{
    const struct fore_graph *graph = &inquiry->graph;

    if (graph->repeated_step_count == 0)
        return;

    inquiry->is_in_doubt |= graph->repeated_step_count > graph->step_count / 2;
    fore_diagnosis_caveat(graph->diagnosis,
                          "%s: the steps' numbers go back, and those that come again were left "
                          "out. Number the steps through the whole run.",
                          fore_job_name(graph->job));
}

static bool is_work_inferred_from_gaps(const struct fore_graph *graph)
{
    for (size_t i = 0; i < graph->pacesetter->operation_count; i++) {
        if (graph->pacesetter->operations[i].kind == FORE_OPERATION_COMPUTE)
            return false;
    }
    return fore_job_source(graph->job) == FORE_SOURCE_TIMELINE;
}

static void blame_known_stages(struct fore_inquiry *inquiry, struct fore_stages stages)
{
    if (stages.count > 1 && is_work_inferred_from_gaps(&inquiry->graph)) {
        stages.items++;
        stages.count--;
        fore_diagnosis_caveat(inquiry->graph.diagnosis,
                              "Work was inferred from the gaps between messages. They show only "
                              "part of the first stage's, which was not compared with the others.");
    }

    fore_blame_stages(inquiry, &stages);
}

static void blame_own_time(struct fore_inquiry *inquiry)
{
    struct fore_stages stages = {0};

    if (fore_stages_find(&inquiry->graph, &stages)) {
        fore_blame_ranks(inquiry, &stages, FORE_MEASURE_COMPUTE);
        fore_blame_ranks(inquiry, &stages, FORE_MEASURE_DATA);
        fore_blame_ranks(inquiry, &stages, FORE_MEASURE_CHECKPOINT);
        fore_blame_shared_waits(inquiry, &stages, FORE_MEASURE_DATA);
        fore_blame_shared_waits(inquiry, &stages, FORE_MEASURE_CHECKPOINT);
        blame_known_stages(inquiry, stages);
    } else {
        inquiry->graph.diagnosis->failed = true;
    }

    fore_stages_fini(&stages);
}

static bool repeats(const struct fore_finding *finding, const struct fore_finding *heavier)
{
    return finding->kind == heavier->kind && finding->ranks.length == 0 &&
           heavier->ranks.length == 0;
}

static void drop_echoes(const struct fore_inquiry *inquiry, size_t first)
{
    struct fore_diagnosis *diagnosis = inquiry->graph.diagnosis;
    const struct fore_finding *findings = FORE_ITEMS(diagnosis->findings, struct fore_finding);

    for (size_t i = finding_count(inquiry); i > first; i--) {
        const struct fore_finding *finding = &findings[i - 1];
        bool is_echo = false;

        for (size_t j = first; j < finding_count(inquiry); j++) {
            is_echo |= finding->weight < fmin(ECHO_SHARE * findings[j].weight, HEAVY_WEIGHT);
            is_echo |= finding->weight < findings[j].weight && repeats(finding, &findings[j]);
        }

        if (is_echo)
            fore_diagnosis_drop(diagnosis, i - 1);
    }
}

/* The first root is that of the most irregular step. */
static void note_lone_spike(const struct fore_inquiry *inquiry)
{
    const struct fore_root *root = FORE_ITEMS(inquiry->roots, struct fore_root);

    /* In a short record, the first step may be one that warms up. */
    if (inquiry->roots.length == 0 || root->step == 0)
        return;

    double seconds = inquiry->course.seconds[root->step];
    double expected = inquiry->expected_seconds[root->step];
    char where[64] = "a slow transfer";

    if (seconds < LONE_SPIKE_RATIO * expected || seconds < expected + LONE_SPIKE_LEAST_SECONDS)
        return;

    if (!root->is_transfer)
        snprintf(where, sizeof where, "rank %u", root->rank);

    fore_diagnosis_caveat(inquiry->graph.diagnosis,
                          "Step %" PRId64 " took %s, against %s. Its waits lead to %s, but that "
                          "did not recur often enough to accuse anyone.",
                          inquiry->course.numbers[root->step], fore_phrase_seconds(seconds).text,
                          fore_phrase_seconds(expected).text, where);
}

/* Returns whether there was any. */
static bool note_general_slowing(struct fore_inquiry *inquiry)
{
    const struct fore_course *course = &inquiry->course;
    double *delays = fore_graph_new_series(&inquiry->graph);
    struct fore_buffer when = {0};

    if (delays == NULL) {
        inquiry->graph.diagnosis->failed = true;
        return false;
    }

    for (size_t step = 0; step < course->count; step++)
        delays[step] = course->seconds[step] - inquiry->expected_seconds[0];

    struct fore_spell spell = fore_spell_judge(course, delays, 2 * fore_least_delay(course));

    bool is_slowing =
        spell.pattern == FORE_PATTERN_LASTING || spell.pattern == FORE_PATTERN_PERIODIC;

    if (is_slowing) {
        fore_charge_print_when(inquiry, &spell, &when);
        fore_diagnosis_caveat(inquiry->graph.diagnosis,
                              "Steps take about %s longer %s, and no rank or link stands out.",
                              fore_phrase_seconds(spell.usual_delay_seconds).text,
                              fore_buffer_text(&when));
    }

    fore_buffer_fini(&when);
    free(delays);
    return is_slowing;
}

static enum fore_status judge(struct fore_inquiry *inquiry, struct fore_error *error)
{
    const struct fore_graph *graph = &inquiry->graph;
    size_t first_finding = finding_count(inquiry);
    enum fore_status status = fore_search_steady_waits(inquiry, error);

    if (status == FORE_OK && fore_job_source(graph->job) != FORE_SOURCE_TIMELINE)
        status = fore_search_irregular_steps(inquiry, error);
    if (status == FORE_OK && !fore_arrivals_are_needed(graph->pacesetter))
        status = fore_blame_network(inquiry, error);
    if (status != FORE_OK)
        return status;

    blame_own_time(inquiry);
    drop_echoes(inquiry, first_finding);
    note_missing_ranks(graph);

    if (finding_count(inquiry) > first_finding) {
        inquiry->is_in_doubt = false;
        return FORE_OK;
    }

    doubt_unless_compared(inquiry);

    if (!note_general_slowing(inquiry))
        note_lone_spike(inquiry);

    return FORE_OK;
}

static void append_seconds(struct fore_buffer *floats, const double *seconds, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        float value = (float)seconds[i];

        fore_buffer_append(floats, &value, sizeof value);
    }
}

static void record(const struct fore_inquiry *inquiry, bool is_judged)
{
    const struct fore_graph *graph = &inquiry->graph;
    struct fore_examination *examination = fore_diagnosis_add_examination(graph->diagnosis);

    if (examination == NULL)
        return;

    fore_buffer_print(&examination->job, "%s", fore_job_name(graph->job));
    examination->source = fore_source_name(fore_job_source(graph->job));
    examination->world_size = fore_job_world_size(graph->job);
    examination->read_rank_count = (uint32_t)graph->track_count;
    examination->is_judged = is_judged;

    if (graph->step_count == 0)
        return;

    for (size_t step = 0; step < graph->step_count; step++)
        examination->irregular_step_count += fore_inquiry_is_irregular(inquiry, step);

    fore_buffer_append(&examination->steps, graph->steps.data, graph->steps.length);
    append_seconds(&examination->step_seconds, inquiry->course.seconds, graph->step_count);

    for (uint32_t rank = 0; rank < examination->world_size; rank++) {
        const struct fore_track *track = fore_graph_track(graph, rank);

        if (track != NULL) {
            fore_buffer_append(&examination->ranks, &rank, sizeof rank);
            append_seconds(&examination->own_seconds, track->seconds[FORE_MEASURE_OWN],
                           graph->step_count);
        }
    }

    graph->diagnosis->failed |= examination->steps.failed || examination->step_seconds.failed ||
                                examination->ranks.failed || examination->own_seconds.failed;
}

enum fore_status fore_holmes_examine(struct fore_job *job,
                                     const struct fore_holmes_options *options,
                                     struct fore_diagnosis *diagnosis, struct fore_error *error)
{
    struct fore_inquiry inquiry = {
        .graph = {.job = job, .topology = options->topology, .diagnosis = diagnosis},
        .forest = options->forest,
    };
    enum fore_status status = fore_inquiry_begin(&inquiry, options->reads_all_ranks, error);
    bool is_judged = status == FORE_OK && has_enough_steps(&inquiry.graph);

    note_repeated_steps(&inquiry);

    if (is_judged)
        status = judge(&inquiry, error);
    if (status == FORE_OK)
        record(&inquiry, is_judged && !inquiry.is_in_doubt);

    fore_inquiry_fini(&inquiry);
    return status == FORE_OK && diagnosis->failed ? fore_fail_memory(error) : status;
}
