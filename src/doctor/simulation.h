/* A made-up training job with a known fault, written as the logs that a real one would leave. The
 * same scene always gives the same bytes. Nothing here knows how the doctor finds faults. */

#ifndef FORE_DOCTOR_SIMULATION_H
#define FORE_DOCTOR_SIMULATION_H

#include "base/buffer.h"
#include "base/units.h"
#include "doctor/diagnosis.h"

#define FORE_SIMULATED_RANKS_MAX 65536
#define FORE_SIMULATED_STEPS_LEAST 10
#define FORE_SIMULATED_STEPS_MAX 1000000
#define FORE_SIMULATED_PASSES_MAX 256 /* of microbatches, and of layers */

#define FORE_MACHINE_RANKS 8
#define FORE_LEAF_RANKS (4 * FORE_MACHINE_RANKS)
#define FORE_SPINE_RANKS (8 * FORE_LEAF_RANKS)

#define FORE_PLACE_DRAWN UINT64_MAX

enum fore_job_fault {
    FORE_JOB_FAULT_NONE,
    FORE_JOB_FAULT_COMPUTE,
    FORE_JOB_FAULT_DATA,
    FORE_JOB_FAULT_LINK,
    FORE_JOB_FAULT_SWITCH,
    FORE_JOB_FAULT_STAGE,
    FORE_JOB_FAULT_IMBALANCE,
    FORE_JOB_FAULT_HANG,
    FORE_JOB_FAULT_COUNT
};

/* Ranks count through the tensor dimension first, then the replicas, then the stages. */
struct fore_job_scene {
    uint64_t seed;
    uint64_t tensor;
    uint64_t stages;
    uint64_t replicas;
    uint64_t microbatches;
    uint64_t layers; /* of a stage: each ends with a tensor-parallel all-reduce */
    uint64_t steps;

    enum fore_job_fault fault;
    enum fore_pattern pattern; /* with none, it is drawn */
    uint64_t place;            /* a rank, a leaf switch or a stage, or FORE_PLACE_DRAWN */
    double severity; /* a faulty step's length over a healthy one's; with 0, it is drawn */
};

/* All zeros is empty. */
struct fore_job_truth {
    struct fore_job_scene scene; /* with all that was drawn */
    uint32_t first_rank;         /* of those that have the fault, or lie behind it */
    uint32_t rank_count;
    double slowdown;                 /* of the faulty part */
    struct fore_buffer faulty_steps; /* uint32_t, ascending */

    double seconds;
    double healthy_seconds; /* of the same job, with the same noise, but with no fault */
    uint64_t operation_count;
};

/* Into a folder that is absent or empty. A scene that cannot be played is FORE_INVALID. */
FORE_MUST_USE enum fore_status fore_job_simulate(const struct fore_job_scene *scene,
                                                 const char *folder, struct fore_job_truth *truth,
                                                 struct fore_error *error);
void fore_job_truth_fini(struct fore_job_truth *truth);

struct fore_short_text fore_simulated_machine(uint32_t rank);
struct fore_short_text fore_simulated_leaf(uint32_t rank);

static inline uint64_t fore_job_scene_ranks(const struct fore_job_scene *scene)
{
    return scene->tensor * scene->replicas * scene->stages;
}

#endif
