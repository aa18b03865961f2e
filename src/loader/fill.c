/* Fills a batch. Fields whose rows vary in length are read straight to their place and checked
 * there; the others are read to the worker's scratch memory, checked, and decoded from it. */

#include "loader/fill.h"

#include <stdlib.h>

#include "base/clock.h"
#include "format/text.h"
#include "loader/decode.h"
#include "net/reply.h"

/* After a rare huge sample, the scratch memory is given back. */
#define SCRATCH_BYTES_KEPT (16 * FORE_MIB)

/* The ways to this many rows are walked side by side, so that their cache misses overlap. */
#define WARMED_ROWS 16

struct fore_filler {
    const struct fore_config *config;
    struct fore_poisons *poisons;
    struct fore_decoders decoders;
    struct fore_parceller *parceller; /* where a GPU decodes */
    struct fore_buffer scratch;
    struct fore_stage_times times;

    struct fore_view values[FORE_FIELDS_MAX];      /* by column */
    struct fore_segment segments[FORE_FIELDS_MAX]; /* by offset */
    uint32_t checksums[FORE_FIELDS_MAX];
};

struct fore_filler *fore_filler_open(const struct fore_config *config, struct fore_poisons *poisons)
{
    struct fore_filler *filler = calloc(1, sizeof *filler);

    if (filler == NULL)
        return NULL;

    filler->config = config;
    filler->poisons = poisons;

    if (!fore_decoders_init(&filler->decoders, config) ||
        (config->decodes_on_gpu && (filler->parceller = fore_parceller_open()) == NULL)) {
        fore_filler_close(filler);
        return NULL;
    }
    return filler;
}

void fore_filler_close(struct fore_filler *filler)
{
    if (filler == NULL)
        return;

    fore_decoders_fini(&filler->decoders);
    fore_parceller_close(filler->parceller);
    fore_buffer_fini(&filler->scratch);
    free(filler);
}

void fore_fill_frame(const struct fore_config *config, const struct fore_step *step,
                     struct fore_draft *draft)
{
    const struct fore_column *keys = &draft->columns[config->column_count];
    int64_t *key_offsets = fore_column_offsets(keys);

    for (uint64_t row = 0; row < step->share.rows; row++) {
        const struct fore_entry *entry = fore_row_entry(step->rows[row]);
        struct fore_view key = fore_row_key(step->rows[row]);

        draft->valid[row] = row < step->share.valid_rows;
        draft->sources[row] = (int64_t)step->rows[row].lease->source;
        draft->seeds[row] = step->rows[row].seed;

        memcpy((uint8_t *)keys->data + key_offsets[row], key.data, key.length);
        key_offsets[row + 1] = key_offsets[row] + (int64_t)key.length;

        for (size_t column = 0; column < config->column_count; column++) {
            int64_t *offsets = fore_column_offsets(&draft->columns[column]);

            if (offsets != NULL)
                offsets[row + 1] = offsets[row] + entry->columns[column].length;
        }
    }
}

void fore_fill_look_ahead(const struct fore_step *step, uint64_t row, uint64_t first, uint64_t end)
{
    if ((row - first) % WARMED_ROWS == 0) {
        for (uint64_t later = row; later < fore_min(row + WARMED_ROWS + 1, end); later++)
            fore_intent_warm_path(fore_row_span(step->rows[later])->intent,
                                  fore_row_entry(step->rows[later])->columns[0].offset);
    }

    if (row + 1 < end) {
        struct fore_placement next = fore_row_entry(step->rows[row + 1])->columns[0];

        fore_intent_warm_bytes(fore_row_span(step->rows[row + 1])->intent, next.offset,
                               next.length);
    }
}

static enum fore_status reserve_scratch(struct fore_filler *filler, const struct fore_entry *entry,
                                        struct fore_error *error)
{
    const struct fore_config *config = filler->config;
    uint64_t bytes = 0;

    for (size_t column = 0; column < config->column_count; column++) {
        if (entry->columns[column].offset == FORE_FIELD_MISSING)
            return fore_fail(error, FORE_BAD_SAMPLE, "it has no field \"%s\"",
                             config->columns[column].name);

        if (config->columns[column].row_bytes != 0)
            bytes += entry->columns[column].length;
    }

    if (filler->scratch.capacity > SCRATCH_BYTES_KEPT && bytes < filler->scratch.capacity / 8)
        fore_buffer_fini(&filler->scratch);

    fore_buffer_clear(&filler->scratch);
    return fore_buffer_extend(&filler->scratch, bytes) != NULL ? FORE_OK : fore_fail_memory(error);
}

/* Decides where each field goes, and lists the fields in the order in which they are stored. */
static void place_fields(struct fore_filler *filler, const struct fore_entry *entry, uint64_t row,
                         const struct fore_draft *draft)
{
    uint8_t *scratch = filler->scratch.data;

    for (size_t column = 0; column < filler->config->column_count; column++) {
        const struct fore_column *output = &draft->columns[column];
        struct fore_placement field = entry->columns[column];
        uint8_t *data = scratch;
        size_t place = column;

        if (output->offsets != NULL)
            data = (uint8_t *)output->data + output->offsets[row];
        else
            scratch += field.length;

        for (; place > 0 && filler->segments[place - 1].offset > field.offset; place--) {
            filler->segments[place] = filler->segments[place - 1];
            filler->checksums[place] = filler->checksums[place - 1];
        }

        filler->segments[place] = (struct fore_segment){field.offset, field.length, data};
        filler->checksums[place] = field.checksum;
        filler->values[column] = (struct fore_view){data, field.length};
    }
}

/* True if the field is a picture that the GPU will decode. */
static bool leave_to_gpu(struct fore_filler *filler, uint64_t seed, uint64_t row, size_t column,
                         const struct fore_draft *draft)
{
    const struct fore_column_config *wanted = &filler->config->columns[column];

    if (draft->parcels == NULL || wanted->kind != FORE_FIELD_IMAGE)
        return false;

    struct fore_parcel **parcel = fore_draft_parcel(draft, column, row);

    *parcel = fore_parcel_make(filler->parceller, &wanted->image, filler->values[column], seed,
                               &fore_column_boxes(&draft->columns[column])[row]);
    return *parcel != NULL;
}

static enum fore_status decode(struct fore_filler *filler, struct fore_row sample, uint64_t row,
                               size_t column, const struct fore_draft *draft,
                               struct fore_error *error)
{
    const struct fore_column *output = &draft->columns[column];
    const struct fore_column_config *wanted = &filler->config->columns[column];
    struct fore_view value = filler->values[column];
    void *place = (uint8_t *)output->data + row * wanted->row_bytes;

    if (leave_to_gpu(filler, sample.seed, row, column, draft))
        return FORE_OK;

    if (wanted->kind != FORE_FIELD_TOKENS)
        return fore_decode(&filler->decoders, wanted, value, sample.seed, place,
                           wanted->has_boxes ? &fore_column_boxes(output)[row] : NULL, error);

    const struct fore_token_set *set =
        filler->config->sources[sample.lease->source].dataset->tokens;

    fore_token_set_decode(set, fore_row_span(sample)->shard, value.data,
                          fore_row_document_starts(sample), place,
                          wanted->has_positions ? output->positions + row * set->length : NULL);
    return FORE_OK;
}

/* Where the row `is_transformed`, its pixels are in place as uint8. */
static enum fore_status decode_row(struct fore_filler *filler, struct fore_row sample, uint64_t row,
                                   const struct fore_draft *draft, bool is_transformed,
                                   bool *has_mark, struct fore_error *error)
{
    const struct fore_config *config = filler->config;
    enum fore_status status = FORE_OK;

    if (filler->poisons != NULL && !is_transformed)
        status = fore_poisons_check(
            filler->poisons, fore_poison_mark(config, sample.lease->source, sample.sample), error);

    for (size_t column = 0; status == FORE_OK && column < config->column_count; column++) {
        const struct fore_column_config *wanted = &config->columns[column];
        const struct fore_column *output = &draft->columns[column];

        if (is_transformed && wanted->recipe_bytes != 0)
            fore_recipe_normalise(&wanted->image, (uint32_t)fore_max(wanted->video.frames, 1),
                                  config->settings.vector_kernels != 0,
                                  (uint8_t *)output->data + row * wanted->row_bytes);
        else if ((status = decode(filler, sample, row, column, draft, error)) != FORE_OK)
            fore_error_prefix(error, "field \"%s\"", wanted->name);

        if (fore_kind_is_text(wanted->kind))
            *has_mark |= fore_text_mark_bytes(filler->values[column]) > 0;
    }
    return status;
}

/* A small sample costs no more than a few looks at the clock. */
static uint64_t read_clock(const struct fore_config *config)
{
    return fore_config_is_timed(config) ? fore_now_ns() : 0;
}

enum fore_status fore_fill_row(struct fore_filler *filler, const struct fore_step *step,
                               uint64_t row, struct fore_draft *draft, bool *has_mark,
                               struct fore_error *error)
{
    const struct fore_config *config = filler->config;
    const struct fore_entry *entry = fore_row_entry(step->rows[row]);
    const struct fore_span *span = fore_row_span(step->rows[row]);
    const struct fore_dataset *dataset = config->sources[step->rows[row].lease->source].dataset;
    struct fore_fields_read read = {
        span->shard,       fore_row_key(step->rows[row]), span->intent,           filler->segments,
        filler->checksums, config->column_count,          dataset->tokens != NULL};

    uint64_t started_ns = read_clock(config);
    enum fore_status status = reserve_scratch(filler, entry, error);

    if (status == FORE_OK) {
        place_fields(filler, entry, row, draft);
        if ((status = fore_dataset_read_fields(dataset, &read, error)) != FORE_OK)
            return status;
    }

    uint64_t read_ns = read_clock(config);

    if (status == FORE_OK)
        status = decode_row(filler, step->rows[row], row, draft, false, has_mark, error);

    filler->times.read_ns += read_ns - started_ns;
    filler->times.transform_ns += read_clock(config) - read_ns;

    if (status != FORE_OK)
        fore_dataset_blame(dataset, read.shard, read.key, error);
    return status;
}

/* Also notes where each field's bytes lie. */
static bool is_intact(struct fore_filler *filler, const struct fore_consignment *consignment,
                      uint64_t row)
{
    const struct fore_result_head *head = &consignment->arrivals[row].head;
    struct fore_row sample = consignment->step->rows[row];
    struct fore_pieces pieces = {.consignment = consignment, .row = row};
    uint64_t check = fore_result_check_start(head, sample.sample, sample.seed);

    for (struct fore_piece piece; fore_pieces_next(&pieces, &piece);) {
        check = fore_result_check_extend(check, piece.data, piece.length);
        filler->values[piece.column] = (struct fore_view){piece.data, piece.length};
    }
    return check == head->check;
}

static enum fore_status take_bad_sample(struct fore_filler *filler, struct fore_row sample,
                                        struct fore_arrival *arrival, struct fore_error *error)
{
    arrival->staged[arrival->head.length] = 0;
    fore_reply_quote(error->message, sizeof error->message, (const char *)arrival->staged);

    if (arrival->head.kind == FORE_RESULT_FATAL_SAMPLE)
        fore_poisons_add(filler->poisons,
                         fore_poison_mark(filler->config, sample.lease->source, sample.sample),
                         error->message);
    return FORE_BAD_SAMPLE;
}

enum fore_status fore_fill_arrival(struct fore_filler *filler, struct fore_consignment *consignment,
                                   uint64_t row, bool *has_mark, struct fore_error *error)
{
    struct fore_arrival *arrival = &consignment->arrivals[row];
    const struct fore_result_head *head = &arrival->head;
    struct fore_row sample = consignment->step->rows[row];
    uint64_t started_ns = fore_now_ns();
    enum fore_status status;

    if (arrival->node == FORE_NO_NODE)
        status = reserve_scratch(filler, fore_row_entry(sample), error);
    else if (!is_intact(filler, consignment, row))
        status = fore_fail(error, FORE_CORRUPT, "what came for it fails its check");
    else if (head->kind != FORE_RESULT_SAMPLE)
        status = take_bad_sample(filler, sample, arrival, error);
    else
        status = decode_row(filler, sample, row, consignment->draft, !fore_result_is_raw(head),
                            has_mark, error);

    free(arrival->staged);
    arrival->staged = NULL;

    filler->times.read_ns += (uint64_t)head->read_us * FORE_MICROSECOND_NS;
    filler->times.send_ns += arrival->send_ns;
    filler->times.transform_ns +=
        (uint64_t)head->transform_us * FORE_MICROSECOND_NS + fore_now_ns() - started_ns;

    if (status != FORE_OK)
        fore_dataset_blame(filler->config->sources[sample.lease->source].dataset,
                           fore_row_span(sample)->shard, fore_row_key(sample), error);
    return status;
}

struct fore_stage_times fore_filler_take_times(struct fore_filler *filler)
{
    struct fore_stage_times times = filler->times;

    filler->times = (struct fore_stage_times){0};
    return times;
}

enum fore_status fore_fill_confirm(const struct fore_config *config, const struct fore_step *step,
                                   uint64_t first, uint64_t end, struct fore_error *error)
{
    uint64_t read_ns = fore_now_ns();

    for (uint64_t i = first; config->sources[0].dataset->tokens != NULL && i < end; i++) {
        struct fore_row row = step->rows[i];
        enum fore_status status = fore_intent_confirm(fore_row_span(row)->intent, read_ns, error);

        if (status != FORE_OK) {
            fore_dataset_blame(config->sources[row.lease->source].dataset,
                               fore_row_span(row)->shard, fore_row_key(row), error);
            return status;
        }
    }
    return FORE_OK;
}
