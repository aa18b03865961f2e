/* Chooses a job's steps, and runs the monitor over them. */

#include "doctor/inquiry.h"

#include <stdlib.h>

#include "doctor/arrivals.h"
#include "doctor/beats.h"
#include "doctor/monitor.h"
#include "doctor/steps.h"
#include "model/robust.h"

/* A job up to this size is read whole, which costs little and fills the heat map. */
#define SMALL_JOB_RANKS 64

/* Any one file may be cut short. */
#define FIRST_RANKS 3

static const struct fore_track *busiest_track(const struct fore_graph *graph)
{
    const struct fore_track *busiest = graph->tracks[0];

    for (size_t i = 1; i < graph->track_count; i++) {
        if (graph->tracks[i]->event_count > busiest->event_count)
            busiest = graph->tracks[i];
    }
    return busiest;
}

static bool knows_its_groups(const struct fore_graph *graph, const struct fore_track *track)
{
    for (size_t i = 0; i < track->chain_count; i++) {
        const struct fore_circuit *circuit = &track->chains[i].circuit;

        if (!circuit->is_pair && !fore_job_group(graph->job, circuit->group)->is_declared)
            return false;
    }
    return true;
}

/* A search needs durations with their waits, and must know whom it can reach. */
static bool can_be_searched(const struct fore_graph *graph, const struct fore_track *track)
{
    return fore_job_world_size(graph->job) > SMALL_JOB_RANKS &&
           fore_job_source(graph->job) != FORE_SOURCE_TIMELINE && track->event_count > 0 &&
           !fore_arrivals_are_needed(track) && knows_its_groups(graph, track);
}

static bool choose_steps(struct fore_graph *graph)
{
    const struct fore_track *busiest = busiest_track(graph);

    if (fore_arrivals_are_needed(busiest) && !fore_arrivals_supply_ends(graph))
        return false;
    if (!fore_steps_are_marked(busiest) && !fore_beats_find(graph, busiest))
        return false;

    return fore_steps_choose(graph);
}

static bool lay_course(struct fore_inquiry *inquiry)
{
    const struct fore_graph *graph = &inquiry->graph;
    struct fore_course *course = &inquiry->course;

    course->scratch = fore_graph_new_series(graph);
    inquiry->expected_seconds = fore_graph_new_series(graph);

    if (course->scratch == NULL || inquiry->expected_seconds == NULL)
        return false;

    course->numbers = FORE_ITEMS(graph->steps, const int64_t);
    course->seconds = fore_graph_step_seconds(graph);
    course->count = graph->step_count;

    for (size_t i = 0; i < course->count; i++) {
        course->scratch[i] = course->seconds[i];
        course->total_seconds += course->seconds[i];
    }

    course->usual_seconds = fore_quantile(course->scratch, course->count, 0.25);
    fore_monitor_expect(course->seconds, course->count, inquiry->expected_seconds);
    return true;
}

enum fore_status fore_inquiry_begin(struct fore_inquiry *inquiry, bool reads_all,
                                    struct fore_error *error)
{
    struct fore_graph *graph = &inquiry->graph;
    enum fore_status status = fore_graph_read_lowest(graph, FIRST_RANKS, error);

    if (status != FORE_OK || graph->track_count == 0)
        return status;

    if (reads_all || !can_be_searched(graph, busiest_track(graph)))
        status = fore_graph_read_lowest(graph, FORE_RANKS_MAX, error);
    if (status != FORE_OK)
        return status;

    if (!choose_steps(graph) || (graph->step_count > 0 && !lay_course(inquiry)))
        return fore_fail_memory(error);

    return FORE_OK;
}

void fore_inquiry_fini(struct fore_inquiry *inquiry)
{
    fore_buffer_fini(&inquiry->roots);
    free(inquiry->expected_seconds);
    free(inquiry->course.scratch);
    fore_graph_fini(&inquiry->graph);
}

bool fore_inquiry_is_irregular(const struct fore_inquiry *inquiry, size_t step)
{
    return fore_step_is_irregular(inquiry->course.seconds[step], inquiry->expected_seconds[step]);
}
