/* Decides where a simulated job's fault lies, when it strikes, and how hard. Pure. */

#include <inttypes.h>
#include <math.h>

#include "base/numbers.h"
#include "doctor/simulation_state.h"

#define SEVERITY_LEAST 1.15
#define SEVERITY_MOST 2.0

#define SPIKE_SHARE 0.15
#define SPIKES_LEAST 3
#define PERIOD_LEAST 4
#define PERIOD_MOST 8

/* A small job is tried over more steps, since it has fewer ranks to even out chance. */
#define TRIAL_RANK_STEPS 2048
#define TRIAL_STEPS_MAX 32
#define TRIALS_MAX 20
#define SLOWDOWN_MOST 1e7
#define SEVERITY_TOLERANCE 0.002

enum draw {
    PLACE,
    PATTERN,
    SEVERITY,
    STEPS
};

static struct fore_random stream(const struct fore_job_scene *scene, enum draw draw)
{
    return fore_simulation_random(scene, FORE_DRAW_FAULT, draw);
}

/* How many neighbouring ranks one place stands for. */
static uint64_t place_size(const struct fore_job_simulation *simulation)
{
    if (simulation->scene->fault == FORE_JOB_FAULT_SWITCH)
        return (uint64_t)FORE_LEAF_RANKS;
    return simulation->scene->fault == FORE_JOB_FAULT_STAGE ? simulation->lane_count : 1;
}

/* Of long stages, half are the last, which also computes the loss. */
static uint64_t draw_place(const struct fore_job_simulation *simulation, uint64_t place_count)
{
    const struct fore_job_scene *scene = simulation->scene;
    struct fore_random random = stream(scene, PLACE);
    bool is_last = fore_random_below(&random, 2) == 0;

    if (scene->fault == FORE_JOB_FAULT_STAGE && is_last)
        return scene->stages - 1;

    if (scene->fault == FORE_JOB_FAULT_DATA)
        return (is_last ? simulation->rank_count - simulation->lane_count : 0) +
               fore_random_below(&random, simulation->lane_count);
    return fore_random_below(&random, place_count);
}

static enum fore_status place_fault(struct fore_job_simulation *simulation,
                                    struct fore_error *error)
{
    struct fore_job_truth *truth = simulation->truth;
    struct fore_job_scene *scene = &truth->scene;
    uint64_t size = place_size(simulation);
    uint64_t place_count = fore_divide_up(simulation->rank_count, size);

    if (scene->place == FORE_PLACE_DRAWN)
        scene->place = draw_place(simulation, place_count);

    if (scene->place >= place_count)
        return fore_fail(error, FORE_INVALID, "this job has places 0 to %" PRIu64 " for that fault",
                         place_count - 1);

    uint64_t stage = scene->place / simulation->lane_count;

    if (scene->fault == FORE_JOB_FAULT_DATA && stage != 0 && stage != scene->stages - 1)
        return fore_fail(error, FORE_INVALID,
                         "rank %" PRIu64 " loads no data: only the first and last stages do",
                         scene->place);

    truth->first_rank = (uint32_t)(scene->place * size);
    truth->rank_count = (uint32_t)fore_min(size, simulation->rank_count - truth->first_rank);
    return FORE_OK;
}

/* A stage's share of the model, and the lengths of the sequences, are there from the start. */
static enum fore_pattern draw_pattern(const struct fore_job_scene *scene)
{
    struct fore_random random = stream(scene, PATTERN);

    if (scene->fault == FORE_JOB_FAULT_STAGE || scene->fault == FORE_JOB_FAULT_IMBALANCE)
        return FORE_PATTERN_THROUGHOUT;
    return (enum fore_pattern)(1 + fore_random_below(&random, FORE_PATTERN_THROUGHOUT));
}

static void draw_steps(const struct fore_job_scene *scene, struct fore_buffer *steps)
{
    struct fore_random random = stream(scene, STEPS);
    uint64_t onset = (uint64_t)((double)scene->steps * fore_random_between(&random, 0.3, 0.7));
    uint64_t period = PERIOD_LEAST + fore_random_below(&random, PERIOD_MOST - PERIOD_LEAST + 1);
    uint64_t phase = fore_random_below(&random, period);
    uint64_t spikes = fore_max(SPIKES_LEAST, (uint64_t)(SPIKE_SHARE * (double)scene->steps));

    for (uint32_t step = 0; step < scene->steps; step++) {
        bool is_warm = step >= FORE_WARM_STEPS;
        bool strikes = scene->pattern == FORE_PATTERN_THROUGHOUT;

        if (scene->fault == FORE_JOB_FAULT_HANG)
            strikes = step == onset;
        else if (scene->pattern == FORE_PATTERN_LASTING)
            strikes = step >= onset;
        else if (scene->pattern == FORE_PATTERN_PERIODIC)
            strikes = is_warm && step % period == phase;
        else if (scene->pattern == FORE_PATTERN_SPIKES)
            strikes = is_warm && fore_random_below(&random, scene->steps - step) <
                                     spikes - FORE_ITEM_COUNT(*steps, uint32_t);

        if (strikes)
            fore_buffer_append(steps, &step, sizeof step);
    }
}

/* The first step only brings the ranks together. */
static double try_slowdown(struct fore_job_simulation *simulation, double slowdown)
{
    uint64_t count = fore_clamp(TRIAL_RANK_STEPS / simulation->rank_count, 1, TRIAL_STEPS_MAX);

    fore_simulation_rewind(simulation);
    fore_simulation_run_step(simulation, 0, slowdown, true);

    struct fore_simulated_moment start = fore_simulation_latest(simulation);

    for (uint64_t step = 1; step <= count; step++)
        fore_simulation_run_step(simulation, step, slowdown, true);

    struct fore_simulated_moment end = fore_simulation_latest(simulation);

    return (end.real - start.real) / (end.healthy - start.healthy);
}

/* A step is as long as its longest path, so it grows in straight pieces that get ever steeper.
 * Secants from above therefore close in within a few trials. NaN if no slowdown is enough. */
static double find_slowdown(struct fore_job_simulation *simulation)
{
    double wanted = simulation->scene->severity;
    double outer = SLOWDOWN_MOST;
    double outer_severity = try_slowdown(simulation, outer);
    double inner = outer / 2;

    if (outer_severity < wanted)
        return NAN;

    for (int trial = 0; trial < TRIALS_MAX; trial++) {
        double severity = try_slowdown(simulation, inner);

        if (fabs(severity - wanted) < SEVERITY_TOLERANCE || severity == outer_severity)
            break;

        double next = inner - (severity - wanted) * (outer - inner) / (outer_severity - severity);

        outer = inner;
        outer_severity = severity;
        inner = fmax(next, 1);
    }
    return inner;
}

enum fore_status fore_simulation_plant_fault(struct fore_job_simulation *simulation,
                                             struct fore_error *error)
{
    struct fore_job_truth *truth = simulation->truth;
    struct fore_job_scene *scene = &truth->scene;
    struct fore_random random = stream(scene, SEVERITY);
    bool hangs = scene->fault == FORE_JOB_FAULT_HANG;

    if (scene->fault == FORE_JOB_FAULT_NONE)
        return FORE_OK;
    if (scene->fault != FORE_JOB_FAULT_IMBALANCE && place_fault(simulation, error) != FORE_OK)
        return FORE_INVALID;

    if (!hangs && scene->pattern == FORE_PATTERN_NONE)
        scene->pattern = draw_pattern(scene);

    /* Mild faults are the more common. */
    if (!hangs && scene->severity == 0)
        scene->severity =
            SEVERITY_LEAST * pow(SEVERITY_MOST / SEVERITY_LEAST, fore_random_unit(&random));

    draw_steps(scene, &truth->faulty_steps);
    truth->slowdown = hangs ? (double)INFINITY : find_slowdown(simulation);

    if (isnan(truth->slowdown))
        return fore_fail(
            error, FORE_INVALID,
            "too little depends on that part for it to slow the job; try another place");
    return truth->faulty_steps.failed ? fore_fail_memory(error) : FORE_OK;
}
