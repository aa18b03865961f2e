/* Moves every rank's clock through one step. A healthy twin of the job runs beside it on the same
 * noise, and says what each operation would have taken. Pure. */

#include <math.h>

#include "doctor/simulation_state.h"

#define NVLINK_RATE 200e9
#define NVLINK_LATENCY 5e-6
#define NETWORK_LATENCY 15e-6
#define RETURN_SPREAD 20e-6 /* between the members that leave one operation */

#define STEP_JITTER 0.004 /* that all ranks share */
#define HICCUP_ODDS 1000
#define HICCUP_MOST 0.15
#define START_SPREAD 1.0
#define BATCH_COST_LEAST 0.1

/* The chance that some rank pauses in a step, and for how many forward passes. */
#define PAUSE_CHANCE_LEAST 0.04
#define PAUSE_CHANCE_A_RANK 1e-5
#define PAUSE_CHANCE_MOST 0.15
#define PAUSE_PASSES_LEAST 1
#define PAUSE_PASSES_MOST 8

#define ABNORMAL_RATIO 1.1
#define ABNORMAL_PASSES 0.05

struct step {
    struct fore_job_simulation *simulation;
    uint64_t number;
    double slowdown;
    struct fore_random random;

    double pace;
    uint32_t pausing_rank;
    uint32_t pausing_microbatch;
    double pause_seconds;

    struct fore_simulated_moment world_end;
};

static double later(double first, double second)
{
    return first > second ? first : second;
}

static struct fore_simulated_moment later_moment(struct fore_simulated_moment first,
                                                 struct fore_simulated_moment second)
{
    return (struct fore_simulated_moment){later(first.real, second.real),
                                          later(first.healthy, second.healthy)};
}

/* A factor near 1, which now and then has a long tail. */
static double jitter(struct step *step, double deviation)
{
    double factor = 1 + deviation * fore_random_bell(&step->random);

    if (fore_random_below(&step->random, HICCUP_ODDS) == 0)
        factor += HICCUP_MOST * fore_random_unit(&step->random);
    return factor;
}

static bool is_struck(const struct step *step, uint32_t rank)
{
    return rank - step->simulation->truth->first_rank < step->simulation->truth->rank_count;
}

static void note(const struct step *step, struct fore_simulated_timing *timing,
                 struct fore_simulated_moment start, struct fore_simulated_moment end)
{
    double length = end.real - start.real;
    double healthy = end.healthy - start.healthy;
    double least = ABNORMAL_PASSES * step->simulation->workload.forward_seconds;

    *timing = (struct fore_simulated_timing){
        start.real, end.real, length > healthy * ABNORMAL_RATIO && length > healthy + least};
}

/* At most 1, and 0 on average: the same work is only split unevenly. Most batches are short, and a
 * few are long. All ranks of a replica work on the same ones. */
static double batch_excess(const struct step *step, uint32_t lane, uint32_t microbatch)
{
    const struct fore_job_scene *scene = step->simulation->scene;
    uint64_t batch = (step->number * scene->replicas + lane / scene->tensor) * scene->microbatches;
    struct fore_random random =
        fore_simulation_random(scene, FORE_DRAW_LENGTHS, batch + microbatch);
    double draw = fore_random_unit(&random);

    return (4 * draw * draw * draw - 1) / 3;
}

static double compute_slowdown(const struct step *step, const struct fore_simulated_event *event,
                               uint32_t rank, uint32_t lane)
{
    const struct fore_job_scene *scene = step->simulation->scene;
    bool is_pass = event->action == FORE_ACTION_PASS;

    if (scene->fault == FORE_JOB_FAULT_IMBALANCE && is_pass)
        return fmax(1 + (step->slowdown - 1) * batch_excess(step, lane, event->microbatch),
                    BATCH_COST_LEAST);

    bool applies = scene->fault == FORE_JOB_FAULT_COMPUTE || scene->fault == FORE_JOB_FAULT_STAGE ||
                   (scene->fault == FORE_JOB_FAULT_HANG && is_pass &&
                    event->microbatch == scene->seed % scene->microbatches);

    return applies && is_struck(step, rank) ? step->slowdown : 1;
}

static void compute(struct step *step, const struct fore_simulated_event *event)
{
    struct fore_job_simulation *simulation = step->simulation;

    for (uint32_t lane = 0; lane < simulation->lane_count; lane++) {
        uint32_t rank = event->stage * simulation->lane_count + lane;
        double seconds = event->seconds * step->pace * simulation->paces[rank] *
                         jitter(step, simulation->workload.compute_jitter);
        double pause = 0;

        if (rank == step->pausing_rank && event->microbatch == step->pausing_microbatch) {
            pause = step->pause_seconds;
            step->pause_seconds = 0;
        }

        simulation->clocks[rank].real +=
            pause + seconds * compute_slowdown(step, event, rank, lane);
        simulation->clocks[rank].healthy += pause + seconds;
    }
}

static void load(struct step *step, const struct fore_simulated_event *event)
{
    struct fore_job_simulation *simulation = step->simulation;
    struct fore_simulated_timing *timings =
        fore_simulation_timing(simulation, step->number, event->stage, event->row);

    for (uint32_t lane = 0; lane < simulation->lane_count; lane++) {
        uint32_t rank = event->stage * simulation->lane_count + lane;
        struct fore_simulated_moment start = simulation->clocks[rank];
        double seconds = event->seconds * fore_random_between(&step->random, 0.7, 1.3);
        bool is_slow = simulation->scene->fault == FORE_JOB_FAULT_DATA && is_struck(step, rank);

        simulation->clocks[rank].real += seconds * (is_slow ? step->slowdown : 1);
        simulation->clocks[rank].healthy += seconds;
        note(step, &timings[lane], start, simulation->clocks[rank]);
    }
}

/* It starts when the last member has come, and goes at the pace of the slowest link. */
static struct fore_simulated_moment transfer(struct step *step, double wire_bytes, uint32_t first,
                                             uint32_t stride, uint32_t count)
{
    const struct fore_job_simulation *simulation = step->simulation;
    enum fore_job_fault fault = simulation->scene->fault;
    struct fore_simulated_moment start = simulation->clocks[first];
    bool has_struck_member = false;

    for (uint32_t i = 0; i < count; i++) {
        start = later_moment(start, simulation->clocks[first + i * stride]);
        has_struck_member |= is_struck(step, first + i * stride);
    }

    bool is_local =
        first / FORE_MACHINE_RANKS == (first + (count - 1) * stride) / FORE_MACHINE_RANKS;
    bool is_slow = has_struck_member && !is_local &&
                   (fault == FORE_JOB_FAULT_LINK || fault == FORE_JOB_FAULT_SWITCH);

    double noise = jitter(step, simulation->workload.transfer_jitter);
    double latency = (is_local ? NVLINK_LATENCY : NETWORK_LATENCY) * noise * ilogb(2.0 * count);
    double seconds =
        wire_bytes / (is_local ? NVLINK_RATE : simulation->workload.network_rate) * noise;

    return (struct fore_simulated_moment){start.real + latency +
                                              seconds * (is_slow ? step->slowdown : 1),
                                          start.healthy + latency + seconds};
}

static void leave(struct step *step, uint32_t stage, uint32_t lane, uint32_t row,
                  uint32_t row_count, struct fore_simulated_moment end)
{
    struct fore_job_simulation *simulation = step->simulation;
    struct fore_simulated_moment *clock =
        &simulation->clocks[stage * simulation->lane_count + lane];
    double delay = RETURN_SPREAD * fore_random_unit(&step->random);

    end = (struct fore_simulated_moment){end.real + delay, end.healthy + delay};

    for (uint32_t i = 0; i < row_count; i++)
        note(step, &fore_simulation_timing(simulation, step->number, stage, row + i)[lane], *clock,
             end);
    *clock = end;
}

static void exchange(struct step *step, const struct fore_simulated_event *event)
{
    uint32_t lane_count = step->simulation->lane_count;
    uint32_t earlier = event->stage < event->peer_stage ? event->stage : event->peer_stage;

    for (uint32_t lane = 0; lane < lane_count; lane++) {
        struct fore_simulated_moment end =
            transfer(step, event->wire_bytes, earlier * lane_count + lane, lane_count, 2);

        leave(step, event->stage, lane, event->row, event->row_count, end);
        leave(step, event->peer_stage, lane, event->peer_row, event->row_count, end);
    }
}

static void reduce_in_stage(struct step *step, const struct fore_simulated_event *event)
{
    uint32_t lane_count = step->simulation->lane_count;
    uint32_t tensor = (uint32_t)step->simulation->scene->tensor;
    bool is_tensor = event->group == FORE_GROUP_TENSOR;
    uint32_t size = is_tensor ? tensor : lane_count / tensor;
    uint32_t stride = is_tensor ? 1 : tensor;

    for (uint32_t group = 0; group * size < lane_count; group++) {
        uint32_t lane = is_tensor ? group * tensor : group;
        struct fore_simulated_moment end =
            transfer(step, event->wire_bytes, event->stage * lane_count + lane, stride, size);

        for (uint32_t i = 0; i < size; i++)
            leave(step, event->stage, lane + i * stride, event->row, 1, end);
    }
}

static void reduce_worldwide(struct step *step, const struct fore_simulated_event *event)
{
    if (event->stage == 0)
        step->world_end = transfer(step, event->wire_bytes, 0, 1, step->simulation->rank_count);

    for (uint32_t lane = 0; lane < step->simulation->lane_count; lane++)
        leave(step, event->stage, lane, event->row, 1, step->world_end);
}

static void end_step(struct step *step, const struct fore_simulated_event *event)
{
    struct fore_job_simulation *simulation = step->simulation;
    struct fore_simulated_timing *timings =
        fore_simulation_timing(simulation, step->number, event->stage, event->row);

    for (uint32_t lane = 0; lane < simulation->lane_count; lane++) {
        uint32_t rank = event->stage * simulation->lane_count + lane;

        note(step, &timings[lane], simulation->step_starts[rank], simulation->clocks[rank]);
        simulation->step_starts[rank] = simulation->clocks[rank];
    }
}

static void disturb(struct step *step)
{
    static const double warm_paces[FORE_WARM_STEPS] = {3, 1.2};
    const struct fore_job_simulation *simulation = step->simulation;
    double chance =
        fmin(PAUSE_CHANCE_LEAST + PAUSE_CHANCE_A_RANK * simulation->rank_count, PAUSE_CHANCE_MOST);

    if (step->number < FORE_WARM_STEPS)
        step->pace *= warm_paces[step->number];
    if (fore_random_unit(&step->random) >= chance)
        return;

    step->pausing_rank = (uint32_t)fore_random_below(&step->random, simulation->rank_count);
    step->pausing_microbatch =
        (uint32_t)fore_random_below(&step->random, simulation->scene->microbatches);
    step->pause_seconds = simulation->workload.forward_seconds *
                          fore_random_between(&step->random, PAUSE_PASSES_LEAST, PAUSE_PASSES_MOST);
}

void fore_simulation_run_step(struct fore_job_simulation *simulation, uint64_t number,
                              double slowdown, bool is_trial)
{
    const struct fore_simulated_event *events =
        FORE_ITEMS(simulation->events, struct fore_simulated_event);
    struct step step = {.simulation = simulation,
                        .number = number,
                        .slowdown = slowdown,
                        .random =
                            fore_simulation_random(simulation->scene, FORE_DRAW_STEPS, number + 1)};

    step.pace = 1 + STEP_JITTER * fore_random_bell(&step.random);
    if (!is_trial)
        disturb(&step);

    for (size_t i = 0; i < FORE_ITEM_COUNT(simulation->events, struct fore_simulated_event); i++) {
        const struct fore_simulated_event *event = &events[i];

        if (event->action == FORE_ACTION_LOAD)
            load(&step, event);
        else if (event->action == FORE_ACTION_PASS || event->action == FORE_ACTION_UPDATE)
            compute(&step, event);
        else if (event->action == FORE_ACTION_EXCHANGE)
            exchange(&step, event);
        else if (event->action == FORE_ACTION_END)
            end_step(&step, event);
        else if (event->group == FORE_GROUP_WORLD)
            reduce_worldwide(&step, event);
        else
            reduce_in_stage(&step, event);
    }
}

void fore_simulation_rewind(struct fore_job_simulation *simulation)
{
    struct fore_random random = fore_simulation_random(simulation->scene, FORE_DRAW_STEPS, 0);

    for (uint32_t rank = 0; rank < simulation->rank_count; rank++) {
        double start = START_SPREAD * fore_random_unit(&random);

        simulation->clocks[rank] = (struct fore_simulated_moment){start, start};
        simulation->step_starts[rank] = simulation->clocks[rank];
    }
}

struct fore_simulated_moment fore_simulation_latest(const struct fore_job_simulation *simulation)
{
    struct fore_simulated_moment latest = simulation->clocks[0];

    for (uint32_t rank = 1; rank < simulation->rank_count; rank++)
        latest = later_moment(latest, simulation->clocks[rank]);
    return latest;
}
