/* What the files of the job simulator share. A lane is one rank of each stage: those that pass
 * activations to each other. */

#ifndef FORE_DOCTOR_SIMULATION_STATE_H
#define FORE_DOCTOR_SIMULATION_STATE_H

#include "base/random.h"
#include "doctor/simulation.h"

#define FORE_WARM_STEPS 2

/* Each has its own stream of random numbers, so that a fault changes none of the noise. */
enum fore_simulated_draw {
    FORE_DRAW_WORKLOAD,
    FORE_DRAW_HARDWARE,
    FORE_DRAW_CLOCKS,
    FORE_DRAW_STEPS,
    FORE_DRAW_FAULT,
    FORE_DRAW_LENGTHS,
};

enum fore_simulated_group {
    FORE_GROUP_TENSOR,
    FORE_GROUP_REPLICAS,
    FORE_GROUP_PIPELINE,
    FORE_GROUP_WORLD,
    FORE_GROUP_NONE,
};

enum fore_simulated_action {
    FORE_ACTION_LOAD,
    FORE_ACTION_PASS, /* one layer, forwards or backwards */
    FORE_ACTION_UPDATE,
    FORE_ACTION_COLLECTIVE,
    FORE_ACTION_EXCHANGE, /* one message with a neighbour, or one each way at once */
    FORE_ACTION_END,
};

struct fore_simulated_workload {
    double forward_seconds; /* of a microbatch on a stage */
    double update_seconds;
    double load_seconds;
    uint64_t activation_bytes;
    uint64_t gradient_bytes;
    bool shards_optimizer;
    bool reduces_worldwide;

    double network_rate;
    double compute_jitter;
    double transfer_jitter;
};

/* One line that each rank of a stage logs in each step. */
struct fore_simulated_row {
    const char *kind_and_name;
    enum fore_simulated_group group;
    int peer_stage; /* -1, 0 or 1, from this one */
    uint64_t bytes;
    uint32_t sequence; /* within the step */
    uint32_t sequences_a_step;
};

/* What all ranks of a stage do next. */
struct fore_simulated_event {
    enum fore_simulated_action action;
    uint32_t stage;
    uint32_t microbatch;
    double seconds;

    enum fore_simulated_group group;
    double wire_bytes; /* that each member sends */

    uint32_t row;
    uint32_t row_count;
    uint32_t peer_stage;
    uint32_t peer_row;
};

/* A time in the job with its fault, and in its twin without. A hang is infinite. */
struct fore_simulated_moment {
    double real;
    double healthy;
};

struct fore_simulated_timing {
    double start;
    double end;
    bool is_abnormal;
};

struct fore_job_simulation {
    struct fore_job_truth *truth;
    const struct fore_job_scene *scene;
    struct fore_simulated_workload workload;
    uint32_t lane_count;
    uint32_t rank_count;

    struct fore_buffer *rows;  /* for each stage */
    size_t row_count;          /* of the stage that has most */
    struct fore_buffer events; /* of one step, each after those that it waits for */

    /* For each rank. */
    double *paces;
    struct fore_simulated_moment *clocks;
    struct fore_simulated_moment *step_starts;

    /* Of the steps that are not written yet: by step, stage, row and lane. */
    struct fore_simulated_timing *timings;
    size_t held_steps_max;
};

/* Fills in the rows and the events. False if memory runs out. */
bool fore_simulation_schedule(struct fore_job_simulation *simulation);

/* Puts every rank back at the start. */
void fore_simulation_rewind(struct fore_job_simulation *simulation);

/* A slowdown of 1 is no fault. A trial step has neither a warm-up nor a pause. */
void fore_simulation_run_step(struct fore_job_simulation *simulation, uint64_t number,
                              double slowdown, bool is_trial);

/* When the last rank came to where it is. */
struct fore_simulated_moment fore_simulation_latest(const struct fore_job_simulation *simulation);

/* Draws what the scene leaves open, and finds the slowdown that gives its severity. */
FORE_MUST_USE enum fore_status fore_simulation_plant_fault(struct fore_job_simulation *simulation,
                                                           struct fore_error *error);

/* These write into the folder that is open as `folder`. */
FORE_MUST_USE enum fore_status
fore_simulation_write_steps(const struct fore_job_simulation *simulation, int folder,
                            uint64_t first_step, uint64_t step_count, struct fore_error *error);
FORE_MUST_USE enum fore_status
fore_simulation_write_topology(const struct fore_job_simulation *simulation, int folder,
                               struct fore_error *error);
void fore_simulation_remove_files(const struct fore_job_simulation *simulation, int folder);

static inline struct fore_random fore_simulation_random(const struct fore_job_scene *scene,
                                                        enum fore_simulated_draw draw,
                                                        uint64_t number)
{
    return (struct fore_random){fore_seed_derive(fore_seed_derive(scene->seed, draw), number)};
}

static inline double fore_random_between(struct fore_random *random, double least, double most)
{
    return least + (most - least) * fore_random_unit(random);
}

/* Nearly normal, with a deviation of 1: the sum of four even draws. */
static inline double fore_random_bell(struct fore_random *random)
{
    uint64_t bits = fore_random_next(random);
    uint64_t sum = (bits & 0xffff) + (bits >> 16 & 0xffff) + (bits >> 32 & 0xffff) + (bits >> 48);

    return ((double)sum / 0xffff - 2) * 1.7320508;
}

static inline struct fore_simulated_timing *
fore_simulation_timing(const struct fore_job_simulation *simulation, uint64_t step, uint32_t stage,
                       size_t row)
{
    size_t held = step % simulation->held_steps_max;
    size_t line = (held * simulation->scene->stages + stage) * simulation->row_count + row;

    return &simulation->timings[line * simulation->lane_count];
}

#endif
