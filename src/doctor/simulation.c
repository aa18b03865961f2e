/* Sets a simulated job up and runs it. It holds a bounded number of steps between writes, and
 * leaves either all of its files or none. */

#include <dirent.h>
#include <math.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/numbers.h"
#include "base/observer.h"
#include "doctor/simulation_state.h"

#define HELD_TIMINGS 2000000
#define STEP_OPERATIONS_MAX 20e6
#define OPERATIONS_MAX 200e6

#define GPU_SPREAD 0.008
#define STAGE_SPREAD 0.012
#define FAULT_WOBBLE 0.1

static enum fore_status check_size(const struct fore_job_scene *scene, struct fore_error *error)
{
    double ranks = (double)scene->tensor * (double)scene->stages * (double)scene->replicas;
    double rows = (double)scene->microbatches * (2 * (double)scene->layers + 4) + 4;

    if (ranks < 2 || ranks > FORE_SIMULATED_RANKS_MAX)
        return fore_fail(error, FORE_INVALID,
                         "a job has 2 to %d ranks, and this one would have %.0f",
                         FORE_SIMULATED_RANKS_MAX, ranks);

    if (ranks * rows > STEP_OPERATIONS_MAX || ranks * rows * (double)scene->steps > OPERATIONS_MAX)
        return fore_fail(error, FORE_INVALID,
                         "that is over %.0f million operations, or %.0f million in one step",
                         OPERATIONS_MAX / 1e6, STEP_OPERATIONS_MAX / 1e6);
    return FORE_OK;
}

/* What the job would need in order to have its fault, or NULL. */
static const char *missing_part(const struct fore_job_scene *scene)
{
    uint64_t ranks = fore_job_scene_ranks(scene);

    if (scene->fault == FORE_JOB_FAULT_LINK && ranks <= FORE_MACHINE_RANKS)
        return "two machines, of 8 ranks each";
    if (scene->fault == FORE_JOB_FAULT_SWITCH && ranks <= (uint64_t)FORE_LEAF_RANKS)
        return "two leaf switches, of 32 ranks each";
    if (scene->fault == FORE_JOB_FAULT_STAGE && scene->stages < 2)
        return "two pipeline stages";
    if (scene->fault == FORE_JOB_FAULT_IMBALANCE && scene->replicas < 2)
        return "two data-parallel replicas";
    return NULL;
}

static struct fore_simulated_workload draw_workload(const struct fore_job_scene *scene)
{
    struct fore_random random = fore_simulation_random(scene, FORE_DRAW_WORKLOAD, 0);
    struct fore_simulated_workload workload;

    workload.forward_seconds = fore_random_between(&random, 0.025, 0.080);
    workload.update_seconds = fore_random_between(&random, 0.005, 0.020);
    workload.load_seconds = fore_random_between(&random, 0.0002, 0.001);
    workload.activation_bytes = 32 * FORE_MIB << fore_random_below(&random, 3);
    workload.gradient_bytes = 256 * FORE_MIB * (2 + fore_random_below(&random, 5));
    workload.shards_optimizer = fore_random_below(&random, 3) != 0;
    workload.reduces_worldwide = fore_random_below(&random, 2) != 0;

    workload.network_rate = fore_random_below(&random, 2) != 0 ? 45e9 : 22.5e9;
    workload.compute_jitter = fore_random_between(&random, 0.005, 0.025);
    workload.transfer_jitter = fore_random_between(&random, 0.02, 0.08);
    return workload;
}

static void draw_paces(struct fore_job_simulation *simulation)
{
    struct fore_random random = fore_simulation_random(simulation->scene, FORE_DRAW_HARDWARE, 0);
    double stage_pace = 1;

    for (uint32_t rank = 0; rank < simulation->rank_count; rank++) {
        if (rank % simulation->lane_count == 0)
            stage_pace = 1 + STAGE_SPREAD * fore_random_bell(&random);

        simulation->paces[rank] = stage_pace * (1 + GPU_SPREAD * fore_random_bell(&random));
    }
}

static bool set_up(struct fore_job_simulation *simulation)
{
    const struct fore_job_scene *scene = simulation->scene;
    size_t rank_count = fore_job_scene_ranks(scene);

    simulation->workload = draw_workload(scene);
    simulation->lane_count = (uint32_t)(scene->tensor * scene->replicas);
    simulation->rank_count = (uint32_t)rank_count;

    simulation->rows = calloc(scene->stages, sizeof *simulation->rows);
    simulation->paces = calloc(rank_count, sizeof *simulation->paces);
    simulation->clocks = calloc(rank_count, sizeof *simulation->clocks);
    simulation->step_starts = calloc(rank_count, sizeof *simulation->step_starts);

    if (simulation->rows == NULL || simulation->paces == NULL || simulation->clocks == NULL ||
        simulation->step_starts == NULL || !fore_simulation_schedule(simulation))
        return false;

    size_t step_timings = rank_count * simulation->row_count;

    draw_paces(simulation);
    simulation->held_steps_max = fore_clamp(HELD_TIMINGS / step_timings, 1, scene->steps);
    simulation->timings =
        calloc(simulation->held_steps_max * step_timings, sizeof *simulation->timings);
    return simulation->timings != NULL;
}

static void take_down(struct fore_job_simulation *simulation)
{
    for (size_t i = 0; simulation->rows != NULL && i < simulation->scene->stages; i++)
        fore_buffer_fini(&simulation->rows[i]);

    fore_buffer_fini(&simulation->events);
    free(simulation->rows);
    free(simulation->paces);
    free(simulation->clocks);
    free(simulation->step_starts);
    free(simulation->timings);
}

static uint64_t count_operations(const struct fore_job_simulation *simulation, uint64_t step)
{
    uint64_t count = 0;

    for (uint32_t stage = 0; stage < simulation->scene->stages; stage++) {
        const struct fore_simulated_timing *timings =
            fore_simulation_timing(simulation, step, stage, 0);
        size_t rows = FORE_ITEM_COUNT(simulation->rows[stage], struct fore_simulated_row);

        for (size_t i = 0; i < rows * simulation->lane_count; i++)
            count += !isinf(timings[i].start);
    }
    return count;
}

static enum fore_status run(struct fore_job_simulation *simulation, int folder,
                            struct fore_error *error)
{
    struct fore_job_truth *truth = simulation->truth;
    struct fore_random random = fore_simulation_random(&truth->scene, FORE_DRAW_HARDWARE, 1);
    enum fore_status status = fore_simulation_write_topology(simulation, folder, error);
    size_t struck = 0;

    fore_simulation_rewind(simulation);

    for (uint64_t step = 0; status == FORE_OK && step < truth->scene.steps; step++) {
        bool strikes = struck < FORE_ITEM_COUNT(truth->faulty_steps, uint32_t) &&
                       FORE_ITEMS(truth->faulty_steps, uint32_t)[struck] == step;
        double wobble = 1 + FAULT_WOBBLE * fore_random_between(&random, -1, 1);
        uint64_t held = step % simulation->held_steps_max + 1;

        fore_simulation_run_step(simulation, step, strikes ? 1 + (truth->slowdown - 1) * wobble : 1,
                                 false);
        struck += strikes;
        truth->operation_count += count_operations(simulation, step);
        status = fore_check_interrupt(error);

        if (status == FORE_OK &&
            (held == simulation->held_steps_max || step + 1 == truth->scene.steps))
            status = fore_simulation_write_steps(simulation, folder, step + 1 - held, held, error);
    }

    truth->seconds = fore_simulation_latest(simulation).real;
    truth->healthy_seconds = fore_simulation_latest(simulation).healthy;

    if (status != FORE_OK)
        fore_simulation_remove_files(simulation, folder);
    return status;
}

static bool is_empty(DIR *folder)
{
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return false;
    }
    return true;
}

static enum fore_status run_into(struct fore_job_simulation *simulation, const char *path,
                                 struct fore_error *error)
{
    DIR *folder = fore_folder_make(path, 0777) == 0 ? opendir(path) : NULL;

    if (folder == NULL)
        return fore_fail_errno(error, "making the folder %s", path);

    enum fore_status status =
        is_empty(folder) ? run(simulation, dirfd(folder), error)
                         : fore_fail(error, FORE_EXISTS, "it is not empty; name a new folder");

    closedir(folder);
    return status == FORE_OK ? FORE_OK : fore_error_wrap(error, status, "%s", path);
}

enum fore_status fore_job_simulate(const struct fore_job_scene *scene, const char *folder,
                                   struct fore_job_truth *truth, struct fore_error *error)
{
    struct fore_job_simulation simulation = {.truth = truth, .scene = &truth->scene};

    *truth = (struct fore_job_truth){.scene = *scene, .slowdown = 1};

    if (check_size(scene, error) != FORE_OK)
        return FORE_INVALID;
    if (missing_part(scene) != NULL)
        return fore_fail(error, FORE_INVALID, "that fault needs at least %s", missing_part(scene));

    enum fore_status status = set_up(&simulation) ? fore_simulation_plant_fault(&simulation, error)
                                                  : fore_fail_memory(error);

    if (status == FORE_OK)
        status = run_into(&simulation, folder, error);

    take_down(&simulation);
    return status;
}

void fore_job_truth_fini(struct fore_job_truth *truth)
{
    fore_buffer_fini(&truth->faulty_steps);
}
