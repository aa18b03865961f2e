/* A pipeline's workers. Each takes a run of rows from the oldest slot that has any at hand, so no
 * row waits for the rest of its batch. */

#include "base/clock.h"
#include "base/observer.h"
#include "loader/mend.h"
#include "loader/pipeline_state.h"

/* Some rows of a slot, and what filling them came to. For a consignment, they count in its order.
 */
struct run {
    uint64_t first;
    uint64_t end;

    bool has_mark;
    bool is_void; /* a node failed it */
    uint64_t venues[FORE_VENUE_COUNT];
};

void fore_slot_retire_step(struct fore_pipeline *pipeline, struct fore_slot *slot)
{
    slot->step->filled = true;

    if (++pipeline->unretired_steps >= pipeline->planner_patience)
        pthread_cond_signal(&pipeline->plan);
}

void fore_slot_finish(struct fore_pipeline *pipeline, struct fore_slot *slot)
{
    slot->finished = true;
    slot->finished_at_ns = fore_now_ns();

    if (pipeline->pacer != NULL) {
        fore_pacer_note_finish(pipeline->pacer, slot->number, &slot->times, slot->finished_at_ns);
        fore_pipeline_wake_releaser(pipeline);
    }

    if (slot->number == pipeline->slots_delivered)
        pthread_cond_signal(&pipeline->deliver);
}

static void end_filling(struct fore_pipeline *pipeline, struct fore_slot *slot)
{
    if (pipeline->config->goes_to_gpu) {
        slot->awaits_ferry = true;
        pthread_cond_signal(&pipeline->ship);
        return;
    }

    fore_slot_retire_step(pipeline, slot);

    if (slot->needs_mending) {
        pthread_mutex_unlock(&pipeline->lock);
        struct fore_draft *mended = fore_draft_mend(pipeline->config, slot->draft, slot->bad);

        fore_batch_free(&slot->draft->batch);
        pthread_mutex_lock(&pipeline->lock);

        slot->draft = mended;
        if (mended == NULL)
            fore_slot_fail_for_memory(pipeline, slot);
    }

    fore_slot_finish(pipeline, slot);
}

/* Gives FORE_OK for a bad sample that is to be skipped. */
static enum fore_status judge_row(struct fore_pipeline *pipeline, struct fore_slot *slot,
                                  uint64_t row, enum fore_status status, struct fore_error *error)
{
    if (status != FORE_BAD_SAMPLE || !pipeline->config->skip_bad_samples)
        return status;

    struct fore_error cause = *error;

    slot->bad[row] = true;

    pthread_mutex_lock(&pipeline->lock);
    slot->needs_mending = true;
    status = row < slot->delivery.share.valid_rows
                 ? fore_texts_add(&slot->skips, cause.message, error)
                 : FORE_OK;
    pthread_mutex_unlock(&pipeline->lock);

    return status;
}

static enum fore_status fill_here(struct fore_worker *worker, struct fore_slot *slot,
                                  struct run *run, struct fore_error *error)
{
    enum fore_status status = FORE_OK;

    for (uint64_t row = run->first; status == FORE_OK && row < run->end; row++) {
        fore_fill_look_ahead(slot->step, row, run->first, run->end);
        status = fore_fill_row(worker->filler, slot->step, row, slot->draft, &run->has_mark, error);
        status = judge_row(worker->pipeline, slot, row, status, error);
    }

    return status == FORE_OK ? fore_fill_confirm(worker->pipeline->config, slot->step, run->first,
                                                 run->end, error)
                             : status;
}

static enum fore_status fill_arrival(struct fore_worker *worker, struct fore_slot *slot,
                                     uint64_t row, struct run *run, struct fore_error *error)
{
    struct fore_pipeline *pipeline = worker->pipeline;
    const struct fore_arrival *arrival = &slot->consignment->arrivals[row];
    bool is_raw = fore_result_is_raw(&arrival->head);
    uint64_t started_ns = is_raw ? fore_thread_cpu_ns() : 0;
    enum fore_status status =
        fore_fill_arrival(worker->filler, slot->consignment, row, &run->has_mark, error);

    if (is_raw)
        fore_gauge_note_decoded(fore_link_gauge(pipeline->link),
                                *fore_row_cost_ns(pipeline->config, slot->step->rows[row]),
                                fore_thread_cpu_ns() - started_ns);

    if (status == FORE_OK && row < slot->delivery.share.valid_rows)
        run->venues[arrival->head.detail]++;

    if (status == FORE_CORRUPT) {
        run->is_void = true;
        fore_link_blame(pipeline->link, arrival->node, status, error);
    }
    return judge_row(pipeline, slot, row, status, error);
}

static enum fore_status fill_arrivals(struct fore_worker *worker, struct fore_slot *slot,
                                      struct run *run, struct fore_error *error)
{
    enum fore_status status = FORE_OK;

    for (uint64_t i = run->first; status == FORE_OK && i < run->end; i++)
        status = fill_arrival(worker, slot, slot->consignment->order[i], run, error);
    return status;
}

static void add_up(struct fore_slot *slot, const struct run *run, struct fore_stage_times times)
{
    slot->needs_mending |= run->has_mark;
    slot->times.read_ns += times.read_ns;
    slot->times.transform_ns += times.transform_ns;
    slot->times.send_ns += times.send_ns;

    for (size_t venue = 0; venue < FORE_VENUE_COUNT; venue++)
        slot->delivery.venues[venue] += run->venues[venue];
}

static void fill_run(struct fore_worker *worker, struct fore_slot *slot)
{
    struct fore_pipeline *pipeline = worker->pipeline;
    struct run run = {
        .first = slot->rows_taken,
        .end = fore_min(slot->rows_taken + pipeline->budget.task_rows, slot->rows_at_hand),
    };
    struct fore_error error;

    slot->rows_taken = run.end;
    if (pipeline->link != NULL && run.end < slot->rows_at_hand)
        pthread_cond_signal(&pipeline->work);
    pthread_mutex_unlock(&pipeline->lock);

    uint64_t started_ns = fore_thread_cpu_ns();
    enum fore_status status = pipeline->link != NULL ? fill_arrivals(worker, slot, &run, &error)
                                                     : fill_here(worker, slot, &run, &error);
    uint64_t work_ns = fore_thread_cpu_ns() - started_ns;

    pthread_mutex_lock(&pipeline->lock);
    slot->delivery.work_ns += work_ns;
    add_up(slot, &run, fore_filler_take_times(worker->filler));

    if (status != FORE_OK)
        fore_slot_fail(pipeline, slot, run.is_void ? FORE_UNAVAILABLE : status, &error);
    else if ((slot->rows_done += run.end - run.first) == slot->delivery.share.rows)
        end_filling(pipeline, slot);
}

static bool work_once(struct fore_worker *worker)
{
    struct fore_pipeline *pipeline = worker->pipeline;

    for (uint64_t number = pipeline->slots_delivered; number < pipeline->slots_opened; number++) {
        struct fore_slot *slot = fore_slot_at(pipeline, number);

        if (slot->status != FORE_OK)
            return false;

        if (slot->rows_taken < slot->rows_at_hand) {
            fill_run(worker, slot);
            return true;
        }
    }
    return pipeline->pacer == NULL && fore_pipeline_release(pipeline);
}

void *fore_pipeline_run_worker(void *argument)
{
    struct fore_worker *worker = argument;
    struct fore_pipeline *pipeline = worker->pipeline;

    fore_observer_set(&pipeline->observer);
    pthread_mutex_lock(&pipeline->lock);

    while (!pipeline->stopping) {
        if (!work_once(worker))
            pthread_cond_wait(&pipeline->work, &pipeline->lock);
    }

    pthread_mutex_unlock(&pipeline->lock);
    return NULL;
}
