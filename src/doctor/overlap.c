/* Nothing says whether a rank works on during a collective, as it does during DDP's. If so, a peer
 * that is 10 ms behind is waited for in each of 20 buckets, and seems to work 200 ms longer. What
 * holds either way is its largest single lag, and its pace over its longest stretch of work. */

#include "doctor/overlap.h"

#include <math.h>

/* A rank's events in one step. */
struct turn {
    const struct fore_event *events;
    size_t count;
    int64_t end_ns;
    double length_seconds;
    double storage_seconds;
};

static struct turn turn_of(const struct fore_track *track, size_t step)
{
    size_t first = track->step_firsts[step];
    struct turn turn = {
        .events = &track->events[first],
        .end_ns = track->step_ends_ns[step],
        .length_seconds = track->seconds[FORE_MEASURE_STEP][step],
        .storage_seconds =
            track->seconds[FORE_MEASURE_DATA][step] + track->seconds[FORE_MEASURE_CHECKPOINT][step],
    };

    while (first + turn.count < track->event_count && turn.events[turn.count].step == step)
        turn.count++;

    return turn;
}

/* The time before an event, or after the last. */
static double gap_at(const struct turn *turn, size_t place)
{
    if (place == 0)
        return turn->length_seconds - fore_seconds_between(turn->events[0].start_ns, turn->end_ns);

    return fmax(
        0, fore_seconds_between(turn->events[place - 1].end_ns,
                                place < turn->count ? turn->events[place].start_ns : turn->end_ns));
}

/* A pipeline's messages hold a rank up, so its waits do add up. */
static bool could_overlap(const struct turn *turn, const struct turn *middle)
{
    if (middle->count < 2 || turn->count != middle->count)
        return false;

    for (size_t i = 0; i < turn->count; i++) {
        if (turn->events[i].circuit.is_pair)
            return false;
    }
    return true;
}

static double proven_excess(const struct turn *turn, const struct turn *middle)
{
    double storage_lag = fmax(0, turn->storage_seconds - middle->storage_seconds);
    double largest_lag = 0;
    size_t longest = 0;

    for (size_t i = 0; i <= turn->count; i++) {
        largest_lag = fmax(largest_lag, gap_at(turn, i) - gap_at(middle, i));
        longest = gap_at(middle, i) > gap_at(middle, longest) ? i : longest;
    }

    for (size_t i = 0; i < turn->count; i++)
        largest_lag = fmax(largest_lag, fore_event_seconds(&middle->events[i]) -
                                            fore_event_seconds(&turn->events[i]));

    double own_gap = gap_at(turn, longest) - storage_lag;
    double lost_share = own_gap > 0 ? 1 - gap_at(middle, longest) / own_gap : 0;

    return fmax(0, fmax(largest_lag - storage_lag, lost_share * turn->length_seconds));
}

void fore_overlap_discount(struct fore_track *const *peers, size_t count, size_t step,
                           double middle_seconds)
{
    struct turn middle = {0};

    for (size_t i = 0; i < count && middle.count == 0; i++) {
        if (peers[i]->seconds[FORE_MEASURE_COMPUTE][step] == middle_seconds)
            middle = turn_of(peers[i], step);
    }

    if (middle.events == NULL)
        return;

    for (size_t i = 0; i < count; i++) {
        double *const *seconds = peers[i]->seconds;
        double excess = seconds[FORE_MEASURE_COMPUTE][step] - middle_seconds;
        struct turn turn = turn_of(peers[i], step);

        if (excess > 0 && !peers[i]->gives_computation && could_overlap(&turn, &middle)) {
            double unproven = fmax(0, excess - proven_excess(&turn, &middle));

            seconds[FORE_MEASURE_COMPUTE][step] -= unproven;
            seconds[FORE_MEASURE_OWN][step] -= unproven;
        }
    }
}
