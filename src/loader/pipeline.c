/* Starts and ends a pipeline's threads, runs its planner, and gives the caller its batches. */

#include "loader/pipeline.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/observer.h"
#include "base/thread.h"
#include "loader/pipeline_state.h"

/* Only ever done when the plan is full. A planner that retired steps as soon as they were filled
 * would, whenever the workers kept up with it, end leases that it is just about to take again. */
static void retire_or_wait(struct fore_pipeline *pipeline)
{
    struct fore_planner *planner = &pipeline->planner;

    if (planner->oldest == NULL || !planner->oldest->filled) {
        pipeline->planner_patience = fore_planner_patience(planner);
        pthread_cond_wait(&pipeline->plan, &pipeline->lock);
        return;
    }

    pipeline->unretired_steps--;

    pthread_mutex_unlock(&pipeline->lock);
    fore_planner_retire_oldest(planner);
    pthread_mutex_lock(&pipeline->lock);
}

static void publish(struct fore_pipeline *pipeline, struct fore_step *step)
{
    if (pipeline->first_to_fill == NULL)
        pipeline->first_to_fill = step;
    else
        pipeline->last_to_fill->next_to_fill = step;

    pipeline->last_to_fill = step;
    if (pipeline->first_to_fill == step || pipeline->config->is_paced)
        fore_pipeline_wake_releaser(pipeline);
}

static void *run_planner(void *argument)
{
    struct fore_pipeline *pipeline = argument;
    struct fore_planner *planner = &pipeline->planner;
    struct fore_error error;

    fore_observer_set(&pipeline->observer);
    pthread_mutex_lock(&pipeline->lock);

    while (!pipeline->stopping && pipeline->planner_status == FORE_OK) {
        struct fore_step *step;

        pthread_mutex_unlock(&pipeline->lock);
        enum fore_status status = fore_planner_advance(planner, &step, &error);
        pthread_mutex_lock(&pipeline->lock);

        if (status != FORE_OK) {
            pipeline->planner_status = status;
            pipeline->planner_error = error;
            pthread_cond_signal(&pipeline->deliver);
        } else if (step != NULL) {
            publish(pipeline, step);
        } else if (!pipeline->stopping) {
            retire_or_wait(pipeline);
        }
    }

    pthread_mutex_unlock(&pipeline->lock);
    return NULL;
}

static bool is_stopping(void *context)
{
    return ((struct fore_pipeline *)context)->stopping;
}

static void note_arrivals(void *context, struct fore_consignment *consignment, uint64_t count)
{
    struct fore_pipeline *pipeline = context;
    struct fore_slot *slot = consignment->context;

    pthread_mutex_lock(&pipeline->lock);
    slot->rows_at_hand = count;
    pthread_mutex_unlock(&pipeline->lock);

    pthread_cond_signal(&pipeline->work);
}

static void note_fault(void *context)
{
    struct fore_pipeline *pipeline = context;

    pthread_mutex_lock(&pipeline->lock);
    pthread_cond_signal(&pipeline->deliver);
    pthread_mutex_unlock(&pipeline->lock);
}

static enum fore_status start_releasing(struct fore_pipeline *pipeline,
                                        const struct fore_pipeline_inputs *inputs,
                                        struct fore_error *error)
{
    struct fore_link_inputs linking = {
        pipeline->config, inputs->crew,     inputs->planning.first_tick,
        inputs->counters, inputs->observer, note_arrivals,
        note_fault,       pipeline};
    enum fore_status status = FORE_OK;

    if ((pipeline->pacer = fore_pacer_open(pipeline->budget.depth)) == NULL)
        return fore_fail_memory(error);
    if (inputs->planning.ahead.is_offloaded)
        status = fore_link_open(&linking, &pipeline->link, error);

    if (status == FORE_OK)
        status = fore_thread_start(&pipeline->releaser_thread, "fore-release",
                                   fore_pipeline_run_releaser, pipeline, error);

    pipeline->releaser_started = status == FORE_OK;
    return status;
}

static enum fore_status start_pilots(struct fore_pipeline *pipeline,
                                     struct fore_ferry *const *ferries, struct fore_error *error)
{
    enum fore_status status = FORE_OK;

    for (size_t i = 0; status == FORE_OK && i < pipeline->config->ferry_count; i++) {
        struct fore_pilot *pilot = &pipeline->pilots[i];

        *pilot = (struct fore_pilot){.pipeline = pipeline, .ferry = ferries[i]};
        status =
            fore_thread_start(&pilot->thread, "fore-ferry", fore_pipeline_run_pilot, pilot, error);
        pipeline->pilot_count += status == FORE_OK;
    }
    return status;
}

static enum fore_status start_threads(struct fore_pipeline *pipeline, struct fore_poisons *poisons,
                                      struct fore_error *error)
{
    pipeline->workers = calloc(pipeline->config->threads, sizeof *pipeline->workers);
    if (pipeline->workers == NULL)
        return fore_fail_memory(error);

    enum fore_status status =
        fore_thread_start(&pipeline->planner_thread, "fore-plan", run_planner, pipeline, error);

    pipeline->planner_started = status == FORE_OK;

    while (status == FORE_OK && pipeline->worker_count < pipeline->config->threads) {
        struct fore_worker *worker = &pipeline->workers[pipeline->worker_count];

        worker->pipeline = pipeline;
        worker->filler = fore_filler_open(pipeline->config, poisons);

        status = worker->filler != NULL ? fore_thread_start(&worker->thread, "fore-fill",
                                                            fore_pipeline_run_worker, worker, error)
                                        : fore_fail_memory(error);

        if (status == FORE_OK)
            pipeline->worker_count++;
        else
            fore_filler_close(worker->filler);
    }
    return status;
}

enum fore_status fore_pipeline_open(const struct fore_pipeline_inputs *inputs,
                                    struct fore_pipeline **pipeline, struct fore_error *error)
{
    const struct fore_planner_inputs *planning = &inputs->planning;
    struct fore_pipeline *opened =
        calloc(1, sizeof *opened + planning->budget.depth * sizeof opened->slots[0]);

    if (opened == NULL)
        return fore_fail_memory(error);

    opened->config = planning->config;
    opened->budget = planning->budget;
    opened->pool = inputs->pool;
    opened->callers_observer = inputs->observer;
    opened->observer =
        (struct fore_observer){sizeof opened->observer, opened, .interrupted = is_stopping};

    pthread_mutex_init(&opened->lock, NULL);
    pthread_cond_init(&opened->plan, NULL);
    pthread_cond_init(&opened->release, NULL);
    pthread_cond_init(&opened->work, NULL);
    pthread_cond_init(&opened->ship, NULL);
    pthread_cond_init(&opened->deliver, NULL);
    fore_planner_init(&opened->planner, planning);

    enum fore_status status = FORE_OK;

    if (opened->config->is_paced || planning->ahead.is_offloaded)
        status = start_releasing(opened, inputs, error);
    if (status == FORE_OK)
        status = start_pilots(opened, inputs->ferries, error);
    if (status == FORE_OK)
        status = start_threads(opened, inputs->poisons, error);

    if (status != FORE_OK) {
        fore_pipeline_close(opened);
        return status;
    }

    *pipeline = opened;
    return FORE_OK;
}

void fore_pipeline_close(struct fore_pipeline *pipeline)
{
    if (pipeline == NULL)
        return;

    pthread_mutex_lock(&pipeline->lock);
    pipeline->stopping = true;
    pthread_cond_broadcast(&pipeline->plan);
    pthread_cond_broadcast(&pipeline->release);
    pthread_cond_broadcast(&pipeline->work);
    pthread_cond_broadcast(&pipeline->ship);
    pthread_mutex_unlock(&pipeline->lock);

    if (pipeline->planner_started)
        pthread_join(pipeline->planner_thread, NULL);
    if (pipeline->releaser_started)
        pthread_join(pipeline->releaser_thread, NULL);

    for (size_t i = 0; i < pipeline->pilot_count; i++)
        pthread_join(pipeline->pilots[i].thread, NULL);

    for (size_t i = 0; i < pipeline->worker_count; i++) {
        pthread_join(pipeline->workers[i].thread, NULL);
        fore_filler_close(pipeline->workers[i].filler);
    }

    fore_link_close(pipeline->link);
    fore_pacer_close(pipeline->pacer);

    for (uint64_t number = pipeline->slots_delivered; number < pipeline->slots_opened; number++) {
        fore_batch_free((struct fore_batch *)fore_slot_at(pipeline, number)->draft);
        fore_texts_fini(&fore_slot_at(pipeline, number)->skips);
        fore_consignment_close(fore_slot_at(pipeline, number)->consignment);
        free(fore_slot_at(pipeline, number)->bad);
    }

    fore_planner_fini(&pipeline->planner);
    pthread_cond_destroy(&pipeline->deliver);
    pthread_cond_destroy(&pipeline->ship);
    pthread_cond_destroy(&pipeline->work);
    pthread_cond_destroy(&pipeline->release);
    pthread_cond_destroy(&pipeline->plan);
    pthread_mutex_destroy(&pipeline->lock);
    free(pipeline->workers);
    free(pipeline);
}

const struct fore_link_fault *fore_pipeline_fault(struct fore_pipeline *pipeline)
{
    return pipeline != NULL && pipeline->link != NULL ? fore_link_fault(pipeline->link) : NULL;
}

/* True once the oldest batch is made or has failed. */
static bool is_settled(struct fore_pipeline *pipeline, enum fore_status *status,
                       const struct fore_error **cause)
{
    const struct fore_slot *slot = fore_slot_at(pipeline, pipeline->slots_delivered);
    const struct fore_link_fault *fault = fore_pipeline_fault(pipeline);
    bool is_open = pipeline->slots_opened > pipeline->slots_delivered;

    if (is_open && (slot->finished || slot->status != FORE_OK)) {
        *status = slot->status;
        *cause = &slot->error;
        return true;
    }

    if (fault != NULL) {
        *status = FORE_UNAVAILABLE;
        *cause = &fault->error;
        return true;
    }

    *status = pipeline->planner_status;
    *cause = &pipeline->planner_error;
    return !is_open && pipeline->first_to_fill == NULL && pipeline->planner_status != FORE_OK;
}

bool fore_pipeline_peek(struct fore_pipeline *pipeline, enum fore_status *status)
{
    const struct fore_error *cause;

    pthread_mutex_lock(&pipeline->lock);
    bool settled = is_settled(pipeline, status, &cause);
    pthread_mutex_unlock(&pipeline->lock);

    return settled;
}

static enum fore_status await_oldest(struct fore_pipeline *pipeline, struct fore_error *error)
{
    enum fore_status status;
    const struct fore_error *cause;

    while (!is_settled(pipeline, &status, &cause)) {
        if ((status = fore_wait(&pipeline->deliver, &pipeline->lock, error)) != FORE_OK)
            return status;
    }

    if (status != FORE_OK)
        *error = *cause;
    return status;
}

static void take_oldest(struct fore_pipeline *pipeline, struct fore_delivery *delivery)
{
    struct fore_slot *slot = fore_slot_at(pipeline, pipeline->slots_delivered++);
    uint64_t now_ns = fore_now_ns();

    fore_draft_note_skips(slot->draft, slot->skips);
    *delivery = slot->delivery;
    delivery->batch = &slot->draft->batch;
    delivery->queued_ns = now_ns - slot->released_at_ns;
    delivery->ready_ns = now_ns - slot->finished_at_ns;

    pipeline->bytes_in_slots -= slot->bytes;
    fore_consignment_close(slot->consignment);
    free(slot->bad);

    if (pipeline->pacer != NULL)
        fore_pacer_note_take(pipeline->pacer, now_ns);

    if (pipeline->config->is_paced) {
        delivery->pacing_fallbacks =
            fore_pacer_fallbacks(pipeline->pacer) - pipeline->told_fallbacks;
        pipeline->told_fallbacks += delivery->pacing_fallbacks;
    }
}

enum fore_status fore_pipeline_next(struct fore_pipeline *pipeline, struct fore_delivery *delivery,
                                    struct fore_error *error)
{
    pthread_mutex_lock(&pipeline->lock);

    if (pipeline->pacer != NULL) {
        fore_pacer_note_ask(pipeline->pacer, fore_now_ns());
        fore_pipeline_wake_releaser(pipeline);
    }

    enum fore_status status = await_oldest(pipeline, error);

    if (status == FORE_OK)
        take_oldest(pipeline, delivery);

    pthread_mutex_unlock(&pipeline->lock);
    fore_pipeline_wake_releaser(pipeline);
    return status;
}
