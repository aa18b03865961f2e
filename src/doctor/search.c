/* If an operation is abnormal on all its members, the transfer was slow. If it is normal on one,
 * the others waited for that rank, and the search goes on among what that rank did before. Where
 * nothing before is abnormal, the rank lost the time itself. A pair is a group of two. */

#include "doctor/search.h"

#include <math.h>

#include "doctor/features.h"
#include "model/robust.h"

#define STEPS_SEARCHED_MAX 48
#define HOPS_MAX 256
#define STEADY_HOPS_MAX 4

/* A larger group is read in rounds, until one shows the member that the others waited for. */
#define FIRST_ROUND_RANKS 256

/* Earlier waits that come to less of a rank's delay do not explain it. */
#define EXPLAINING_SHARE 0.4

/* A member with more of the others' excess was held up as they were. */
#define HELD_UP_SHARE 0.5

#define NEARLY_AS_LARGE 0.7
#define LONG_WAIT_SHARE 0.04
#define COMPARED_REPLICAS 5

struct clue {
    const struct fore_track *track;
    const struct fore_event *event; /* NULL where there is none */
    double excess_seconds;

    /* Of all the rank's abnormal events that were looked at, and of those up to this one. */
    double all_excess_seconds;
    double excess_so_far_seconds;
};

/* Its step before was longer than the job's, by enough to explain the delay. */
static bool began_late(const struct fore_inquiry *inquiry, const struct fore_track *track,
                       uint32_t step, double delay)
{
    return step > 0 &&
           track->seconds[FORE_MEASURE_STEP][step - 1] - inquiry->course.seconds[step - 1] >
               EXPLAINING_SHARE * delay;
}

/* The last of the rank's most abnormal events in the step, among those that ended by then. */
static struct clue find_clue(const struct fore_yardstick *yardstick, const struct fore_track *track,
                             uint32_t step, const struct fore_event *before, double delay)
{
    struct clue clue = {.track = track};
    uint32_t first_step = began_late(yardstick->inquiry, track, step, delay) ? step - 1 : step;
    double largest = 0;

    for (size_t i = track->step_firsts[first_step];
         i < track->event_count && track->events[i].step <= step && &track->events[i] != before;
         i++) {
        const struct fore_event *event = &track->events[i];

        if (before != NULL && event->end_ns > before->start_ns)
            continue;

        struct fore_appraisal appraisal = fore_event_appraise(yardstick, track, event);

        if (!appraisal.is_abnormal || appraisal.excess_seconds <= 0)
            continue;

        clue.all_excess_seconds += appraisal.excess_seconds;

        largest = fmax(largest, appraisal.excess_seconds);

        if (appraisal.excess_seconds >= NEARLY_AS_LARGE * largest) {
            clue.event = event;
            clue.excess_so_far_seconds = clue.all_excess_seconds;
            clue.excess_seconds = appraisal.excess_seconds;
        }
    }
    return clue;
}

/* Among those that are read, the member that waited least, if it was not held up. */
static struct clue find_latecomer(const struct fore_yardstick *yardstick, const struct clue *clue)
{
    const struct fore_graph *graph = &yardstick->inquiry->graph;
    struct fore_members members = fore_graph_members(graph, &clue->event->circuit);
    struct clue latest = {0};
    double shortest = INFINITY;

    for (size_t i = 0; i < members.count; i++) {
        const struct fore_track *track = fore_graph_track(graph, members.ranks[i]);
        const struct fore_event *part = fore_track_counterpart(track, clue->event);

        if (part == NULL || part == clue->event || fore_event_seconds(part) >= shortest)
            continue;

        struct fore_appraisal appraisal = fore_event_appraise(yardstick, track, part);
        bool was_held_up = appraisal.is_abnormal &&
                           appraisal.excess_seconds > HELD_UP_SHARE * clue->excess_seconds;

        if (appraisal.is_known && !was_held_up) {
            latest = (struct clue){.track = track, .event = part};
            shortest = fore_event_seconds(part);
        }
    }
    return latest;
}

static enum fore_status reach_latecomer(struct fore_graph *graph,
                                        const struct fore_yardstick *yardstick,
                                        const struct clue *clue, struct clue *latecomer,
                                        struct fore_error *error)
{
    for (size_t round = FIRST_ROUND_RANKS;; round *= 2) {
        size_t unread = fore_graph_unread_count(graph, &clue->event->circuit);

        *latecomer = find_latecomer(yardstick, clue);

        if (unread == 0 || (latecomer->event != NULL && unread > FIRST_ROUND_RANKS))
            break;

        enum fore_status status =
            fore_graph_read_members(graph, &clue->event->circuit, round, error);

        if (status != FORE_OK)
            return status;
    }

    return latecomer->event != NULL ? fore_graph_read_replica(graph, latecomer->track->rank, error)
                                    : FORE_OK;
}

static enum fore_status search_step(struct fore_inquiry *inquiry, uint32_t step,
                                    struct fore_error *error)
{
    struct fore_yardstick yardstick = fore_yardstick_for(inquiry, step);
    double delay = inquiry->course.seconds[step] - inquiry->expected_seconds[step];
    struct clue clue = find_clue(&yardstick, inquiry->graph.pacesetter, step, NULL, delay);
    struct fore_root root = {.step = step, .rank = clue.track->rank};

    for (size_t hop = 0; hop < HOPS_MAX && clue.event != NULL; hop++) {
        if (clue.all_excess_seconds < EXPLAINING_SHARE * delay)
            break;

        struct clue latecomer;
        enum fore_status status =
            reach_latecomer(&inquiry->graph, &yardstick, &clue, &latecomer, error);

        if (status != FORE_OK)
            return status;

        if (latecomer.event == NULL) {
            root.is_transfer = true;
            root.circuit = clue.event->circuit;
            break;
        }

        delay = fmin(delay, clue.excess_so_far_seconds);
        root.rank = latecomer.track->rank;
        clue =
            find_clue(&yardstick, latecomer.track, latecomer.event->step, latecomer.event, delay);
    }

    fore_buffer_append(&inquiry->roots, &root, sizeof root);
    return inquiry->roots.failed ? fore_fail_memory(error) : FORE_OK;
}

enum fore_status fore_search_irregular_steps(struct fore_inquiry *inquiry, struct fore_error *error)
{
    const struct fore_course *course = &inquiry->course;
    double *excesses = course->scratch;
    enum fore_status status = FORE_OK;

    for (size_t i = 0; i < course->count; i++)
        excesses[i] = fore_inquiry_is_irregular(inquiry, i)
                          ? course->seconds[i] - inquiry->expected_seconds[i]
                          : 0;

    for (size_t searched = 0; searched < STEPS_SEARCHED_MAX && status == FORE_OK; searched++) {
        uint32_t worst = 0;

        for (uint32_t i = 1; i < course->count; i++)
            worst = excesses[i] > excesses[worst] ? i : worst;

        if (excesses[worst] <= 0)
            break;

        excesses[worst] = 0;
        status = search_step(inquiry, worst, error);
    }
    return status;
}

/* In a usual step, so that neither a spike nor a file that was cut short decides. */
static double usual_seconds_on(const struct fore_inquiry *inquiry, const struct fore_track *track,
                               const struct fore_circuit *circuit)
{
    const struct fore_chain *chain = fore_track_chain(track, circuit);
    const struct fore_course *course = &inquiry->course;

    if (chain == NULL)
        return NAN;

    for (size_t i = 0; i < course->count; i++)
        course->scratch[i] = isnan(track->seconds[FORE_MEASURE_STEP][i]) ? NAN : 0;

    for (size_t i = 0; i < chain->count; i++) {
        if (chain->events[i]->step != FORE_NO_STEP)
            course->scratch[chain->events[i]->step] += fore_event_seconds(chain->events[i]);
    }
    return fore_median(course->scratch, course->count);
}

/* The member that spends least on the circuit, if that is less than `seconds`. */
static const struct fore_track *find_least_waiting(const struct fore_inquiry *inquiry,
                                                   const struct fore_circuit *circuit,
                                                   double seconds)
{
    struct fore_members members = fore_graph_members(&inquiry->graph, circuit);
    const struct fore_track *least = NULL;

    for (size_t i = 0; i < members.count; i++) {
        const struct fore_track *track = fore_graph_track(&inquiry->graph, members.ranks[i]);
        double theirs = usual_seconds_on(inquiry, track, circuit);

        if (theirs < seconds) {
            least = track;
            seconds = theirs;
        }
    }
    return least;
}

/* Sets `*awaited` if the rank waits long for another on this circuit. */
static enum fore_status reach_awaited(struct fore_inquiry *inquiry, const struct fore_track *track,
                                      const struct fore_circuit *circuit,
                                      const struct fore_track **awaited, struct fore_error *error)
{
    double long_wait = LONG_WAIT_SHARE * inquiry->course.usual_seconds;
    double seconds = usual_seconds_on(inquiry, track, circuit);
    const struct fore_track *found = NULL;

    for (size_t round = FIRST_ROUND_RANKS; found == NULL && seconds > long_wait; round *= 2) {
        if (fore_graph_unread_count(&inquiry->graph, circuit) == 0 && round > FIRST_ROUND_RANKS)
            break;

        enum fore_status status = fore_graph_read_members(&inquiry->graph, circuit, round, error);

        if (status != FORE_OK)
            return status;

        found = find_least_waiting(inquiry, circuit, seconds - long_wait / 2);
    }

    if (found == NULL)
        return FORE_OK;

    *awaited = found;
    return fore_graph_read_replica(&inquiry->graph, found->rank, error);
}

/* Members from all over the narrowest group that the rank's replica does not hold. */
static enum fore_status read_other_replicas(struct fore_graph *graph,
                                            const struct fore_track *track,
                                            struct fore_error *error)
{
    const struct fore_circuit *narrowest = NULL;

    for (size_t i = 0; i < track->chain_count; i++) {
        const struct fore_circuit *circuit = &track->chains[i].circuit;

        if (fore_graph_unread_count(graph, circuit) > 0 &&
            (narrowest == NULL ||
             fore_graph_members(graph, circuit).count < fore_graph_members(graph, narrowest).count))
            narrowest = circuit;
    }

    enum fore_status status = FORE_OK;

    for (size_t i = 1; i <= COMPARED_REPLICAS && narrowest != NULL && status == FORE_OK; i++) {
        struct fore_members members = fore_graph_members(graph, narrowest);
        size_t place = i * (members.count - 1) / COMPARED_REPLICAS;

        status = fore_graph_read_replica(graph, members.ranks[place], error);
    }
    return status;
}

enum fore_status fore_search_steady_waits(struct fore_inquiry *inquiry, struct fore_error *error)
{
    struct fore_graph *graph = &inquiry->graph;
    const struct fore_track *track = graph->pacesetter;
    enum fore_status status = fore_graph_read_replica(graph, track->rank, error);

    if (status == FORE_OK)
        status = read_other_replicas(graph, track, error);

    for (size_t hop = 0; hop < STEADY_HOPS_MAX && track != NULL; hop++) {
        const struct fore_track *awaited = NULL;

        for (size_t i = 0; i < track->chain_count && status == FORE_OK; i++) {
            if (fore_graph_unread_count(graph, &track->chains[i].circuit) > 0)
                status = reach_awaited(inquiry, track, &track->chains[i].circuit, &awaited, error);
        }
        track = awaited;
    }
    return status;
}
