/* Runs what is proposed, stage by stage. The trials of one stage run side by side. */

#include "advice/advice.h"

#include <math.h>
#include <stdlib.h>

#include "advice/proposal.h"
#include "base/cpu.h"
#include "base/parallel.h"

#define SEARCH_ROUNDS_MAX 12

/* Replays that run at once have about this much memory between them. */
#define REPLAYS_BYTES (4 * FORE_GIB)
#define REPLAY_BYTES_PER_BLOCK 128

/* For the progress bar: about what the later stages add. */
#define LATER_SWEEP_TRIALS 16
#define LATER_GOAL_TRIALS 12

struct sweep {
    const struct fore_question *question;
    struct fore_buffer trials;
    size_t run_count;
    size_t expected_count;
    struct fore_trial_meter meter;
};

static enum fore_status run_trial(void *context, size_t number, struct fore_error *error)
{
    struct sweep *sweep = context;

    return fore_trial_run(&sweep->question->conditions, &sweep->meter,
                          &FORE_ITEMS(sweep->trials, struct fore_trial)[sweep->run_count + number],
                          error);
}

static enum fore_status run_stage(struct sweep *sweep, fore_proposer *propose,
                                  struct fore_error *error)
{
    const struct fore_trace *trace = sweep->question->conditions.trace;
    size_t threads =
        fore_clamp(REPLAYS_BYTES / (trace->blocks * REPLAY_BYTES_PER_BLOCK), 1, fore_cpu_count());

    propose(sweep->question, &sweep->trials);
    if (sweep->trials.failed)
        return fore_fail_memory(error);

    size_t count = FORE_ITEM_COUNT(sweep->trials, struct fore_trial);

    sweep->meter.expected = fore_max(count, sweep->expected_count) * trace->block_events;

    enum fore_status status =
        fore_parallel_for(count - sweep->run_count, threads, run_trial, sweep, error);

    sweep->run_count = count;
    return status;
}

static enum fore_status search(struct sweep *sweep, struct fore_error *error)
{
    enum fore_status status = FORE_OK;

    for (size_t round = 0, before = 0;
         status == FORE_OK && round < SEARCH_ROUNDS_MAX && before < sweep->run_count; round++) {
        before = sweep->run_count;
        status = run_stage(sweep, fore_propose_for_hit_rate, error);
    }
    return status;
}

static size_t expected_count_of(const struct fore_question *question)
{
    bool has_goal = !isnan(question->budget) || !isnan(question->hot_hit_rate);

    return fore_combination_count(question) + (has_goal ? LATER_GOAL_TRIALS : 0) +
           (fore_question_sweeps(question, FORE_AXIS_HOT_BYTES) ? LATER_SWEEP_TRIALS : 0);
}

static void gather_kin(struct fore_trial *trials, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct fore_trial trial = trials[i];
        size_t place = 0;

        while (place < i && !fore_trials_are_kin(&trials[place], &trial))
            place++;
        while (place < i && fore_trials_are_kin(&trials[place], &trial) &&
               trials[place].hot_bytes < trial.hot_bytes)
            place++;

        memmove(&trials[place + 1], &trials[place], (i - place) * sizeof trial);
        trials[place] = trial;
    }
}

enum fore_status fore_advise(const struct fore_question *question, struct fore_advice *advice,
                             struct fore_error *error)
{
    struct sweep sweep = {.question = question, .expected_count = expected_count_of(question)};
    enum fore_status status = run_stage(&sweep, fore_propose_combinations, error);

    if (status == FORE_OK)
        status = run_stage(&sweep, fore_propose_warm_sizes, error);
    if (status == FORE_OK)
        status = isnan(question->hot_hit_rate) ? run_stage(&sweep, fore_propose_for_budget, error)
                                               : search(&sweep, error);
    if (status == FORE_OK)
        status = run_stage(&sweep, fore_propose_thresholds, error);

    *advice = (struct fore_advice){question, FORE_ITEMS(sweep.trials, struct fore_trial),
                                   sweep.run_count, NULL};

    if (status == FORE_OK) {
        gather_kin(advice->trials, advice->trial_count);
        advice->best = fore_best_trial(question, &sweep.trials);
    }
    return status;
}

void fore_advice_fini(struct fore_advice *advice)
{
    free(advice->trials);
    *advice = (struct fore_advice){0};
}
