/* Fills a cargo's twin. Rows that have a parcel are made on the GPU, and all else is copied. */

#include "loader/ferry.h"

#include <stdlib.h>

#include "base/observer.h"
#include "device/nvjpeg.h"
#include "transform/gpu_decoder.h"

#define WORKSPACE_BYTES (256 * FORE_MIB)

struct fore_ferry {
    const struct fore_config *config;
    void *stream;
    void *event;
    struct fore_gpu_decoder *decoder; /* NULL unless it decodes */
    bool has_told_refusal;

    /* For the batch in hand. */
    struct fore_cargo *cargo;
    struct fore_buffer orders;
    struct fore_crossing crossing;
};

enum fore_status fore_ferry_require(struct fore_config *config, struct fore_error *error)
{
    enum fore_status status = fore_gpu_kernels_find(config->gpu, &config->kernels, error);

    if (status == FORE_OK && config->decodes_on_gpu)
        status = fore_nvjpeg_require(error);

    return status == FORE_OK ? FORE_OK
                             : fore_error_wrap(error, status, "using GPU %d", config->gpu);
}

enum fore_status fore_ferry_open(const struct fore_config *config, struct fore_ferry **ferry,
                                 struct fore_error *error)
{
    struct fore_ferry *opened = calloc(1, sizeof *opened);
    struct fore_cuda *cuda;

    if (opened == NULL)
        return fore_fail_memory(error);

    opened->config = config;

    /* This fails in a child of fork, where the config's GPU is of no use. */
    enum fore_status status = fore_cuda_open(config->gpu, &cuda, error);

    if (status == FORE_OK)
        status = fore_cuda_stream_open(cuda, &opened->stream, error);
    if (status == FORE_OK)
        status = fore_cuda_event_open(cuda, &opened->event, error);

    struct fore_gpu_decoder_options decoding = {
        config->kernels, opened->stream, config->settings.jpeg_engines != 0, WORKSPACE_BYTES};

    if (status == FORE_OK && config->decodes_on_gpu)
        status = fore_gpu_decoder_open(&decoding, &opened->decoder, error);

    if (status != FORE_OK) {
        fore_ferry_close(opened);
        return fore_error_wrap(error, status, "using GPU %d", config->gpu);
    }

    *ferry = opened;
    return FORE_OK;
}

void fore_ferry_close(struct fore_ferry *ferry)
{
    if (ferry == NULL)
        return;

    fore_gpu_decoder_close(ferry->decoder);
    fore_cuda_event_close(ferry->config->kernels.cuda, ferry->event);
    fore_cuda_stream_close(ferry->config->kernels.cuda, ferry->stream);
    fore_buffer_fini(&ferry->orders);
    free(ferry);
}

static enum fore_status send_rows(struct fore_ferry *ferry, struct fore_bay bay, uint64_t first,
                                  uint64_t end, struct fore_error *error)
{
    uint64_t offset = bay.offset + first * bay.row_bytes;
    uint64_t size_bytes = (end - first) * bay.row_bytes;

    if (size_bytes == 0)
        return FORE_OK;

    ferry->crossing.sent_bytes += size_bytes;
    return fore_cuda_copy(ferry->config->kernels.cuda, ferry->stream, ferry->cargo->device + offset,
                          ferry->cargo->host + offset, size_bytes, error);
}

/* For a small array that the caller can also read on the host, and which therefore lies there. */
static enum fore_status send_copy(struct fore_ferry *ferry, struct fore_bay bay, const void *array,
                                  uint64_t rows, struct fore_error *error)
{
    if (array != NULL)
        memcpy(ferry->cargo->host + bay.offset, array, rows * bay.row_bytes);

    return send_rows(ferry, bay, 0, rows, error);
}

static void order_picture(struct fore_ferry *ferry, const struct fore_parcel *parcel,
                          uint64_t offset)
{
    struct fore_gpu_order order = {parcel, ferry->cargo->device + offset};

    fore_buffer_append(&ferry->orders, &order, sizeof order);
    ferry->crossing.sent_bytes += parcel->encoded.length + parcel->tables.length;
}

/* Sends the runs of rows that lie between parcels. */
static enum fore_status send_pictures(struct fore_ferry *ferry, const struct fore_draft *draft,
                                      size_t column, struct fore_error *error)
{
    struct fore_bay bay = ferry->cargo->stowage->columns[column].data;
    enum fore_status status = FORE_OK;
    uint64_t first = 0;

    for (uint64_t row = 0; status == FORE_OK && row < draft->batch.row_count; row++) {
        const struct fore_parcel *parcel =
            draft->parcels != NULL ? *fore_draft_parcel(draft, column, row) : NULL;

        ferry->crossing.decoded += draft->valid[row] && parcel != NULL;
        ferry->crossing.fallbacks += draft->valid[row] && parcel == NULL;

        if (parcel != NULL) {
            order_picture(ferry, parcel, bay.offset + row * bay.row_bytes);
            status = send_rows(ferry, bay, first, row, error);
            first = row + 1;
        }
    }
    return status == FORE_OK ? send_rows(ferry, bay, first, draft->batch.row_count, error) : status;
}

static enum fore_status send_column(struct fore_ferry *ferry, const struct fore_draft *draft,
                                    size_t column, struct fore_error *error)
{
    const struct fore_column_bays *bays = &ferry->cargo->stowage->columns[column];
    uint64_t rows = draft->batch.row_count;
    enum fore_status status =
        ferry->decoder != NULL && draft->columns[column].kind == FORE_FIELD_IMAGE
            ? send_pictures(ferry, draft, column, error)
            : send_rows(ferry, bays->data, 0, rows, error);

    if (status == FORE_OK)
        status = send_rows(ferry, bays->positions, 0, rows, error);
    if (status == FORE_OK)
        status = send_copy(ferry, bays->boxes, draft->columns[column].boxes, rows, error);
    return status;
}

static enum fore_status decode_orders(struct fore_ferry *ferry, struct fore_error *error)
{
    size_t count = FORE_ITEM_COUNT(ferry->orders, struct fore_gpu_order);

    if (ferry->orders.failed)
        return fore_fail_memory(error);
    if (count == 0)
        return FORE_OK;

    enum fore_status status = fore_gpu_decode(
        ferry->decoder, FORE_ITEMS(ferry->orders, struct fore_gpu_order), count, error);

    if (status == FORE_UNSUPPORTED && !ferry->has_told_refusal) {
        fore_warn("the CPU decodes a batch that the GPU refused: %s; gpu_refusals counts any more",
                  error->message);
        ferry->has_told_refusal = true;
    }
    return status;
}

static enum fore_status send_all(struct fore_ferry *ferry, const struct fore_draft *draft,
                                 struct fore_error *error)
{
    const struct fore_stowage *stowage = ferry->cargo->stowage;
    uint64_t rows = draft->batch.row_count;
    enum fore_status status = send_copy(ferry, stowage->valid, draft->valid, rows, error);

    if (status == FORE_OK)
        status = send_copy(ferry, stowage->sources, draft->sources, rows, error);

    for (size_t i = 0; status == FORE_OK && i < draft->batch.column_count; i++)
        status = send_column(ferry, draft, i, error);

    return status == FORE_OK ? decode_orders(ferry, error) : status;
}

/* From here on the columns describe what unloading gives. */
static void seal(struct fore_draft *draft)
{
    fore_draft_drop_parcels(draft);

    for (size_t i = 0; i < draft->batch.column_count; i++) {
        const struct fore_column_bays *bays = &draft->cargo->stowage->columns[i];
        struct fore_column *column = &draft->columns[i];

        if (bays->data.row_bytes != 0) {
            column->data = NULL;
            column->positions = NULL;
        }

        if (bays->floats.type != FORE_UINT8) {
            column->type = bays->floats.type;
            column->data_bytes *= column->type == FORE_FLOAT32 ? sizeof(float) : sizeof(uint16_t);
        }
    }
}

enum fore_status fore_ferry_ship(struct fore_ferry *ferry, struct fore_draft *draft,
                                 struct fore_crossing *crossing, struct fore_error *error)
{
    ferry->cargo = draft->cargo;
    ferry->crossing = (struct fore_crossing){.refusals = crossing->refusals};
    fore_buffer_clear(&ferry->orders);

    enum fore_status status = fore_cargo_ready(draft->cargo, error);

    if (status == FORE_OK)
        status = send_all(ferry, draft, error);

    /* Whatever has failed, no copy may outlive the cargo. */
    enum fore_status drained =
        fore_cuda_drain(ferry->config->kernels.cuda, ferry->stream, ferry->event, error);

    if (drained != FORE_OK || status != FORE_OK)
        return drained != FORE_OK ? drained : status;

    seal(draft);
    *crossing = ferry->crossing;
    return FORE_OK;
}
