/* The rank whose transfers lose most time shows whether the network matters, and in which steps.
 * All circuits are then heard on those steps, and tomography names the part. */

#include "doctor/blame.h"

#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "doctor/charge.h"
#include "doctor/connections.h"
#include "doctor/network_finding.h"
#include "doctor/phrases.h"
#include "doctor/transfers.h"
#include "model/robust.h"

#define COMPLETIONS_MAX 3
#define COMPLETED_RANKS_MAX 2048

/* A circuit is slow from this ratio on, or from this power of the worst one's, if that is more. */
#define SLOW_RATIO_LEAST 1.25
#define SLOW_POWER_OF_WORST 0.3

/* Smaller operations take the same time on a slow link. */
#define TELLING_BYTES (64 * 1024)

#define SPIKES_LEAST 3
#define JITTERS_LEAST 5
#define HEAVY_SHARE 0.4

struct hearing {
    struct fore_inquiry *inquiry;
    struct fore_transfers transfers;
    struct fore_network_case *network;
};

/* Its files are missing, or hold no communication. A message's peer may just be unnamed. */
static bool has_silent_member(const struct fore_graph *graph,
                              const struct fore_transfer_times *times)
{
    struct fore_members members = fore_graph_members(graph, &times->circuit);

    for (size_t i = 0; i < members.count; i++) {
        const struct fore_track *track = fore_graph_track(graph, members.ranks[i]);

        if (track != NULL ? track->event_count == 0
                          : members.ranks[i] != FORE_NO_RANK &&
                                !fore_job_rank(graph->job, members.ranks[i])->has_files)
            return true;
    }
    return false;
}

static void clear_sums(const struct hearing *hearing)
{
    for (size_t step = 0; step < hearing->inquiry->course.count; step++) {
        hearing->network->seconds[step] = NAN;
        hearing->network->due_seconds[step] = NAN;
        hearing->network->delays[step] = NAN;
    }
}

static void add_to_sums(const struct hearing *hearing, const struct fore_transfer_times *times)
{
    struct fore_network_case *network = hearing->network;

    for (size_t step = 0; step < hearing->inquiry->course.count; step++) {
        if (isnan(times->seconds[step]))
            continue;

        network->seconds[step] = fmax(network->seconds[step], 0) + times->seconds[step];
        network->due_seconds[step] = fmax(network->due_seconds[step], 0) + times->due_seconds[step];
        network->delays[step] = network->seconds[step] - network->due_seconds[step];
    }
}

static struct fore_spell judge_sums(const struct hearing *hearing)
{
    const struct fore_course *course = &hearing->inquiry->course;
    const double *delays = hearing->network->delays;
    double noise =
        fmax(FORE_SCHEDULING_SECONDS, JITTERS_LEAST * fore_course_jitter(course, delays));
    struct fore_spell spell =
        fore_spell_judge(course, delays, fmax(fore_least_delay(course), noise));

    if (spell.pattern == FORE_PATTERN_NONE || spell.hit_count < SPIKES_LEAST)
        return (struct fore_spell){0};

    return spell;
}

static void sum_transfers(const struct hearing *hearing, const struct fore_track *track)
{
    clear_sums(hearing);

    for (size_t i = 0; i < track->chain_count; i++) {
        const struct fore_transfer_times *times =
            fore_transfers_find(&hearing->transfers, &track->chains[i].circuit);

        if (times != NULL && times->is_exact)
            add_to_sums(hearing, times);
    }
}

static struct fore_spell judge_rank(const struct hearing *hearing, const struct fore_track *track)
{
    sum_transfers(hearing, track);
    return judge_sums(hearing);
}

/* Of those whose times are bounds, the one that would lose most if they were true. */
static const struct fore_transfer_times *find_doubtful(const struct hearing *hearing,
                                                       bool can_be_read)
{
    const struct fore_graph *graph = &hearing->inquiry->graph;
    const struct fore_transfer_times *worst = NULL;
    double most = 0;

    for (size_t i = 0; i < hearing->transfers.count; i++) {
        const struct fore_transfer_times *times = &hearing->transfers.items[i];
        size_t unread = times->is_exact ? 0 : fore_graph_unread_count(graph, &times->circuit);

        if (can_be_read ? unread == 0 || unread > COMPLETED_RANKS_MAX
                        : times->is_exact || !has_silent_member(graph, times))
            continue;

        clear_sums(hearing);
        add_to_sums(hearing, times);

        double lost = judge_sums(hearing).lost_seconds;

        if (lost > most) {
            worst = times;
            most = lost;
        }
    }
    return worst;
}

/* Which member of a slow group has the slow link shows in the members' own messages. */
static enum fore_status read_partners(struct fore_graph *graph, const struct fore_circuit *circuit,
                                      struct fore_error *error)
{
    struct fore_members members = fore_graph_members(graph, circuit);
    struct fore_buffer partners = {0};

    for (size_t i = 0; i < members.count; i++) {
        const struct fore_track *track = fore_graph_track(graph, members.ranks[i]);

        for (size_t j = 0; track != NULL && j < track->chain_count; j++) {
            if (track->chains[j].circuit.is_pair)
                fore_buffer_append(&partners, track->chains[j].circuit.ends, sizeof circuit->ends);
        }
    }

    enum fore_status status = partners.failed
                                  ? fore_fail_memory(error)
                                  : fore_graph_read(graph, FORE_ITEMS(partners, uint32_t),
                                                    FORE_ITEM_COUNT(partners, uint32_t), error);

    fore_buffer_fini(&partners);
    return status;
}

static enum fore_status measure_again(struct hearing *hearing, struct fore_error *error)
{
    fore_transfers_fini(&hearing->transfers);

    return fore_transfers_measure(hearing->inquiry, &hearing->transfers) ? FORE_OK
                                                                         : fore_fail_memory(error);
}

static enum fore_status settle_doubts(struct hearing *hearing, struct fore_error *error)
{
    enum fore_status status = measure_again(hearing, error);

    for (size_t round = 0; round < COMPLETIONS_MAX && status == FORE_OK; round++) {
        const struct fore_transfer_times *doubtful = find_doubtful(hearing, true);

        if (doubtful == NULL)
            break;

        status =
            fore_graph_read_members(&hearing->inquiry->graph, &doubtful->circuit, SIZE_MAX, error);

        if (status == FORE_OK)
            status = measure_again(hearing, error);
    }
    return status;
}

/* Leaves its sums in the case. */
static const struct fore_track *find_worst_rank(const struct hearing *hearing)
{
    const struct fore_graph *graph = &hearing->inquiry->graph;
    const struct fore_track *worst = NULL;
    double most = 0;

    for (size_t i = 0; i < graph->track_count; i++) {
        double lost = judge_rank(hearing, graph->tracks[i]).lost_seconds;

        if (lost > most) {
            worst = graph->tracks[i];
            most = lost;
        }
    }

    hearing->network->spell = worst != NULL ? judge_rank(hearing, worst) : (struct fore_spell){0};
    return worst;
}

static double usual_when_slow(const struct hearing *hearing, const double *seconds)
{
    const struct fore_network_case *network = hearing->network;

    return fore_charge_usual(hearing->inquiry, &network->spell, network->delays, seconds);
}

static double slowness(const struct hearing *hearing, const struct fore_transfer_times *times)
{
    return usual_when_slow(hearing, times->seconds) / usual_when_slow(hearing, times->due_seconds);
}

static const struct fore_transfer_times *find_worst_circuit(const struct hearing *hearing,
                                                            const struct fore_track *track)
{
    const struct fore_transfer_times *worst = NULL;
    double most = -INFINITY;

    for (size_t i = 0; i < track->chain_count; i++) {
        const struct fore_transfer_times *times =
            fore_transfers_find(&hearing->transfers, &track->chains[i].circuit);

        if (times == NULL || !times->is_exact)
            continue;

        double delay =
            (slowness(hearing, times) - 1) * usual_when_slow(hearing, times->due_seconds);

        if (delay > most) {
            worst = times;
            most = delay;
        }
    }
    return worst;
}

static void hear_circuits(const struct hearing *hearing, const struct fore_transfer_times *worst)
{
    struct fore_network_case *network = hearing->network;
    double worst_ratio = slowness(hearing, worst);
    double least = fmin(worst_ratio, fmax(SLOW_RATIO_LEAST, pow(worst_ratio, SLOW_POWER_OF_WORST)));

    network->is_by_peers = worst->is_due_by_peers;

    for (size_t i = 0; i < hearing->transfers.count; i++) {
        const struct fore_transfer_times *times = &hearing->transfers.items[i];
        double ratio = slowness(hearing, times);
        struct fore_witness witness = {times->circuit, ratio >= least, times->stays_in_machine};
        bool is_telling = times->event_bytes == 0 || times->event_bytes >= TELLING_BYTES ||
                          times->event_bytes >= worst->event_bytes / 2;

        if (times == worst || (is_telling && (witness.is_slow ? times->is_exact : ratio < least)))
            fore_buffer_append(&network->witnesses, &witness, sizeof witness);
    }
}

static enum fore_status read_around(struct hearing *hearing, const struct fore_track *track,
                                    struct fore_error *error)
{
    struct fore_graph *graph = &hearing->inquiry->graph;
    enum fore_status status = fore_graph_read_replica(graph, track->rank, error);

    for (size_t i = 0; i < track->chain_count && status == FORE_OK; i++) {
        const struct fore_circuit *circuit = &track->chains[i].circuit;
        const struct fore_transfer_times *times = fore_transfers_find(&hearing->transfers, circuit);

        if (times == NULL || times->member_count > COMPLETED_RANKS_MAX ||
            !(slowness(hearing, times) >= SLOW_RATIO_LEAST))
            continue;

        status = fore_graph_read_members(graph, circuit, SIZE_MAX, error);

        if (status == FORE_OK)
            status = read_partners(graph, circuit, error);
    }
    return status == FORE_OK ? measure_again(hearing, error) : status;
}

static bool is_always_long(const struct hearing *hearing, const struct fore_transfer_times *times)
{
    const struct fore_course *course = &hearing->inquiry->course;

    memcpy(course->scratch, times->seconds, course->count * sizeof *course->scratch);
    return fore_median(course->scratch, course->count) > fore_least_delay(course);
}

/* All who wait for a rank with no files look as if the network were slow. */
static void voice_doubt(const struct hearing *hearing)
{
    bool is_doubtful = find_doubtful(hearing, false) != NULL;

    for (size_t i = 0; i < hearing->transfers.count && !is_doubtful; i++) {
        const struct fore_transfer_times *times = &hearing->transfers.items[i];

        is_doubtful = !times->is_exact && has_silent_member(&hearing->inquiry->graph, times) &&
                      is_always_long(hearing, times);
    }

    if (!is_doubtful)
        return;

    hearing->inquiry->is_in_doubt = true;
    fore_diagnosis_caveat(
        hearing->inquiry->graph.diagnosis,
        "Some operations took long on all ranks that have a record. Either a rank "
        "that has none came late to them, or the network was slow.");
}

/* So that the heat map shows whose transfers were slow. */
static void charge_own_time(const struct hearing *hearing)
{
    const struct fore_graph *graph = &hearing->inquiry->graph;

    for (size_t i = 0; i < graph->track_count; i++) {
        sum_transfers(hearing, graph->tracks[i]);

        for (size_t step = 0; step < graph->step_count; step++)
            graph->tracks[i]->seconds[FORE_MEASURE_OWN][step] +=
                fmax(0, hearing->network->delays[step]);
    }
}

/* With one group and no change, there is nothing to compare it with. */
static void note_heavy_transfers(const struct hearing *hearing)
{
    const struct fore_inquiry *inquiry = hearing->inquiry;
    const struct fore_course *course = &inquiry->course;

    sum_transfers(hearing, inquiry->graph.pacesetter);
    memcpy(course->scratch, hearing->network->seconds, course->count * sizeof *course->scratch);

    double seconds = fore_median(course->scratch, course->count);

    if (seconds > fmax(HEAVY_SHARE * course->usual_seconds, FORE_SCHEDULING_SECONDS))
        fore_diagnosis_caveat(inquiry->graph.diagnosis,
                              "Transfers take about %s of a step of %s. None is slower than its "
                              "like, but a network that is slow everywhere and always would look "
                              "the same.",
                              fore_phrase_seconds(seconds).text,
                              fore_phrase_seconds(course->usual_seconds).text);
}

static enum fore_status hear(struct hearing *hearing, struct fore_error *error)
{
    const struct fore_graph *graph = &hearing->inquiry->graph;
    enum fore_status status = settle_doubts(hearing, error);

    if (status != FORE_OK)
        return status;

    voice_doubt(hearing);

    const struct fore_track *worst = find_worst_rank(hearing);

    /* The second time, the worst may be a rank that the first brought in. */
    for (size_t round = 0; round < 2 && worst != NULL; round++) {
        size_t read_count = graph->track_count;

        status = read_around(hearing, worst, error);

        if (status != FORE_OK)
            return status;
        if (graph->track_count == read_count)
            break;

        worst = find_worst_rank(hearing);
    }

    const struct fore_transfer_times *times =
        worst != NULL ? find_worst_circuit(hearing, worst) : NULL;

    if (times != NULL)
        hear_circuits(hearing, times);

    if (!fore_connections_hear(hearing->inquiry, hearing->network) ||
        !fore_network_charge(hearing->inquiry, hearing->network))
        return fore_fail_memory(error);

    if (hearing->network->witnesses.length == 0)
        note_heavy_transfers(hearing);
    else
        charge_own_time(hearing);

    return FORE_OK;
}

enum fore_status fore_blame_network(struct fore_inquiry *inquiry, struct fore_error *error)
{
    struct fore_network_case network = {
        .seconds = fore_graph_new_series(&inquiry->graph),
        .due_seconds = fore_graph_new_series(&inquiry->graph),
        .delays = fore_graph_new_series(&inquiry->graph),
    };
    struct hearing hearing = {.inquiry = inquiry, .network = &network};
    enum fore_status status =
        network.seconds != NULL && network.due_seconds != NULL && network.delays != NULL
            ? hear(&hearing, error)
            : fore_fail_memory(error);

    fore_transfers_fini(&hearing.transfers);
    fore_buffer_fini(&network.witnesses);
    fore_buffer_fini(&network.remark);
    free(network.delays);
    free(network.due_seconds);
    free(network.seconds);
    return status;
}
