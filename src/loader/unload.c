/* Moves a batch from its cargo's twin into the caller's own GPU memory, on the caller's stream.
 * What the caller holds is then nothing of ours, and the cargo can serve a later batch. */

#include "base/options.h"
#include "loader/batch.h"

struct unloading {
    const struct fore_cargo *cargo;
    void *stream;
    uint64_t rows;
    bool is_blank;
};

static enum fore_status copy_bay(const struct unloading *unloading, struct fore_bay bay,
                                 void *target, struct fore_error *error)
{
    const struct fore_cargo *cargo = unloading->cargo;

    if (target == NULL || bay.row_bytes == 0)
        return FORE_OK;

    return fore_cuda_copy(cargo->stowage->kernels.cuda, unloading->stream, target,
                          cargo->device + bay.offset, unloading->rows * bay.row_bytes, error);
}

static enum fore_status unload_column(const struct unloading *unloading,
                                      const struct fore_column_bays *bays,
                                      const struct fore_column_targets *targets,
                                      struct fore_error *error)
{
    const struct fore_cargo *cargo = unloading->cargo;
    enum fore_status status = copy_bay(unloading, bays->boxes, targets->boxes, error);

    if (status == FORE_OK)
        status = copy_bay(unloading, bays->positions, targets->positions, error);
    if (status != FORE_OK || targets->data == NULL)
        return status;

    if (bays->floats.type == FORE_UINT8)
        return copy_bay(unloading, bays->data, targets->data, error);

    struct fore_image_options floats = bays->floats;

    /* A blank batch is zeros, whatever a black picture would become. */
    if (unloading->is_blank)
        memset(floats.mean, 0, sizeof floats.mean);

    return fore_gpu_normalise(&cargo->stowage->kernels, unloading->stream, &floats,
                              cargo->device + bays->data.offset,
                              unloading->rows * bays->data.row_bytes, targets->data, error);
}

static enum fore_status unload(const struct fore_draft *draft,
                               const struct fore_batch_targets *targets, struct fore_error *error)
{
    const struct fore_stowage *stowage = draft->cargo->stowage;
    struct unloading unloading = {draft->cargo, targets->stream, draft->batch.row_count,
                                  draft->is_blank};
    enum fore_status status = copy_bay(&unloading, stowage->valid, targets->valid, error);

    if (status == FORE_OK)
        status = copy_bay(&unloading, stowage->sources, targets->sources, error);

    for (size_t i = 0; status == FORE_OK && i < targets->column_count; i++)
        status = unload_column(&unloading, &stowage->columns[i], &targets->columns[i], error);

    enum fore_status marked = fore_cuda_event_record(stowage->kernels.cuda, draft->cargo->unloaded,
                                                     targets->stream, error);

    return marked != FORE_OK ? marked : status;
}

enum fore_status fore_batch_unload(struct fore_batch *batch, const struct fore_batch_targets *given,
                                   struct fore_error *error)
{
    struct fore_draft *draft = (struct fore_draft *)batch;
    struct fore_batch_targets targets;
    enum fore_status status = fore_options_copy(&targets, sizeof targets, given, error);

    if (status != FORE_OK)
        return status;

    if (draft->cargo == NULL || !fore_cargo_is_ours(draft->cargo))
        return fore_fail(error, FORE_INVALID, "the batch is not on a GPU, or has been unloaded");
    if (targets.column_count != batch->column_count)
        return fore_fail(error, FORE_INVALID, "the batch has %zu columns, but the targets have %zu",
                         batch->column_count, targets.column_count);

    status = unload(draft, &targets, error);
    fore_cargo_give_back(draft->cargo);
    draft->cargo = NULL;
    return status;
}
