/* The threads that take filled slots to the GPU, oldest first. Only they wait for the GPU, so the
 * workers go on decoding, and the caller gets batches that are there already. */

#include "base/observer.h"
#include "loader/mend.h"
#include "loader/pipeline_state.h"

static struct fore_slot *find_filled(struct fore_pipeline *pipeline)
{
    for (uint64_t number = pipeline->slots_delivered; number < pipeline->slots_opened; number++) {
        struct fore_slot *slot = fore_slot_at(pipeline, number);

        if (slot->awaits_ferry)
            return slot;
    }
    return NULL;
}

/* The slot keeps its unmended batch unless this succeeds. */
static enum fore_status ship(const struct fore_pilot *pilot, struct fore_slot *slot,
                             struct fore_error *error)
{
    struct fore_draft *filled = slot->draft;
    struct fore_draft *shipped =
        slot->needs_mending ? fore_draft_mend(pilot->pipeline->config, filled, slot->bad) : filled;

    if (shipped == NULL)
        return fore_fail_memory(error);

    enum fore_status status =
        fore_ferry_ship(pilot->ferry, shipped, &slot->delivery.crossing, error);

    if (shipped != filled) {
        slot->draft = status == FORE_OK ? shipped : filled;
        fore_batch_free(status == FORE_OK ? &filled->batch : &shipped->batch);
    }
    return status;
}

/* nvJPEG does not say which picture it refused. The workers start over, and decode them all. */
static void fill_again(struct fore_pipeline *pipeline, struct fore_slot *slot)
{
    fore_draft_drop_parcels(slot->draft);
    fore_texts_fini(&slot->skips);
    memset(slot->bad, 0, slot->delivery.share.rows * sizeof *slot->bad);

    slot->skips = (struct fore_texts){0};
    slot->needs_mending = false;
    slot->rows_taken = 0;
    slot->rows_done = 0;
    slot->delivery.crossing.refusals++;

    pthread_cond_broadcast(&pipeline->work);
}

static void serve(const struct fore_pilot *pilot, struct fore_slot *slot)
{
    struct fore_pipeline *pipeline = pilot->pipeline;
    struct fore_error error;

    slot->awaits_ferry = false;

    pthread_mutex_unlock(&pipeline->lock);
    enum fore_status status = ship(pilot, slot, &error);
    bool is_refused = status == FORE_UNSUPPORTED && slot->draft->parcels != NULL;

    pthread_mutex_lock(&pipeline->lock);

    if (is_refused) {
        fill_again(pipeline, slot);
    } else if (status != FORE_OK) {
        fore_error_prefix(&error, "sending a batch to GPU %d", pipeline->config->gpu);
        fore_slot_fail(pipeline, slot, status, &error);
    } else {
        fore_slot_retire_step(pipeline, slot);
        fore_slot_finish(pipeline, slot);
    }
}

void *fore_pipeline_run_pilot(void *argument)
{
    const struct fore_pilot *pilot = argument;
    struct fore_pipeline *pipeline = pilot->pipeline;

    fore_observer_set(pipeline->callers_observer);
    fore_cuda_ignore_captures(pipeline->config->kernels.cuda);
    pthread_mutex_lock(&pipeline->lock);

    while (!pipeline->stopping) {
        struct fore_slot *slot = find_filled(pipeline);

        if (slot != NULL)
            serve(pilot, slot);
        else
            pthread_cond_wait(&pipeline->ship, &pipeline->lock);
    }

    pthread_mutex_unlock(&pipeline->lock);
    return NULL;
}
