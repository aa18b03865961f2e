/* Resizes in two passes, rounding to bytes after each, as Pillow does. Their order shows: a bicubic
 * filter overshoots at sharp edges, and each rounding clips it. */

#include "transform/resize.h"

#include <assert.h>
#include <string.h>

void fore_resizer_init(struct fore_resizer *resizer, const struct fore_kernels *kernels)
{
    *resizer = (struct fore_resizer){.kernels = kernels};
}

void fore_resizer_fini(struct fore_resizer *resizer)
{
    fore_filter_fini(&resizer->across);
    fore_filter_fini(&resizer->down);
    fore_scratch_fini(&resizer->ring_memory);
    fore_scratch_fini(&resizer->row_memory);
}

/* Pillow 13 goes down first where that removes over twice as many rows as the other pass removes
 * columns. A bilinear filter never clips, so it always takes the order that is faster here. */
bool fore_resize_goes_down_first(const struct fore_crop_plan *plan,
                                 enum fore_interpolation interpolation)
{
    int64_t rows = (int64_t)plan->down.source_length - plan->down.scaled_length;
    int64_t columns = (int64_t)plan->across.source_length - plan->across.scaled_length;

    return interpolation == FORE_BICUBIC && rows > 0 && rows > 2 * columns;
}

static size_t source_row_bytes(const struct fore_resizer *resizer)
{
    return (size_t)FORE_PIXEL_BYTES * resizer->across.source_length;
}

static bool make_ring(struct fore_resizer *resizer)
{
    size_t line_bytes = (size_t)FORE_CHANNELS * resizer->across.padded_outputs;
    size_t pixel_bytes =
        fore_round_up(source_row_bytes(resizer) + FORE_ROW_SLACK_BYTES, FORE_OUTPUT_GROUP);
    size_t row_bytes = resizer->down_first ? pixel_bytes : line_bytes;

    /* Rows come in pairs, so one may arrive beyond the window that is waiting. */
    size_t count = resizer->down.taps + 1;
    uint8_t **ring = fore_scratch_reserve(&resizer->ring_memory, 2 * count * sizeof *ring);
    uint8_t *rows =
        fore_scratch_reserve(&resizer->row_memory, (count + 1) * row_bytes + line_bytes);

    if (ring == NULL || rows == NULL)
        return false;

    for (size_t i = 0; i < count; i++) {
        ring[i] = rows + i * row_bytes;
        ring[count + i] = ring[i];
    }

    resizer->ring = ring;
    resizer->ring_rows = (uint32_t)count;
    resizer->row_bytes = row_bytes;
    resizer->blend = rows + count * row_bytes;
    resizer->line = resizer->blend + row_bytes;
    return true;
}

enum fore_status fore_resizer_start(struct fore_resizer *resizer,
                                    const struct fore_image_options *options,
                                    const struct fore_crop_plan *plan, void *output,
                                    struct fore_region *needed, struct fore_error *error)
{
    assert(!plan->down.reversed);
    resizer->down_first = fore_resize_goes_down_first(plan, options->interpolation);

    if (!fore_filter_build(&resizer->across, &plan->across, options->interpolation) ||
        !fore_filter_build(&resizer->down, &plan->down, options->interpolation) ||
        !make_ring(resizer))
        return fore_fail_memory(error);

    for (size_t channel = 0; channel < FORE_CHANNELS; channel++)
        resizer->levels[channel] = fore_levels_of(options, channel);

    resizer->type = options->type;
    resizer->output = output;
    resizer->rows_taken = 0;
    resizer->rows_written = 0;

    *needed = (struct fore_region){
        .left = resizer->across.source_start,
        .top = resizer->down.source_start,
        .width = resizer->across.source_length,
        .height = resizer->down.source_length,
    };
    return FORE_OK;
}

static void write_line(const struct fore_resizer *resizer, const uint8_t *line, size_t row)
{
    size_t width = resizer->across.outputs;

    for (size_t channel = 0; channel < FORE_CHANNELS; channel++) {
        const uint8_t *pixels = line + channel * resizer->across.padded_outputs;
        size_t offset = (channel * resizer->down.outputs + row) * width;

        fore_kernels_write(resizer->kernels, pixels, width, resizer->levels[channel], resizer->type,
                           resizer->output, offset);
    }
}

static void write_row(const struct fore_resizer *resizer, size_t row)
{
    const struct fore_filter *down = &resizer->down;
    struct fore_window window = down->windows[row];

    resizer->kernels->resize_down(resizer->ring + window.first % resizer->ring_rows,
                                  down->weights + row * down->taps, window.count,
                                  down->fraction_bits, resizer->row_bytes, resizer->blend);

    if (resizer->down_first) {
        const uint8_t *rows[2] = {resizer->blend, resizer->blend};
        uint8_t *lines[2] = {resizer->line, resizer->line};

        resizer->kernels->resize_across(&resizer->across, rows, lines);
    }
    write_line(resizer, resizer->down_first ? resizer->line : resizer->blend, row);
}

static bool next_row_is_ready(const struct fore_resizer *resizer)
{
    if (resizer->rows_written == resizer->down.outputs)
        return false;

    struct fore_window window = resizer->down.windows[resizer->rows_written];

    return window.first + window.count <= resizer->rows_taken;
}

/* Puts one or two rows in the ring. A single one pairs with itself. */
static void take_rows(struct fore_resizer *resizer, const uint8_t *first, size_t stride_bytes,
                      uint32_t count)
{
    uint8_t **slots = resizer->ring + resizer->rows_taken % resizer->ring_rows;

    if (resizer->down_first) {
        for (uint32_t i = 0; i < count; i++)
            memcpy(slots[i], first + i * stride_bytes, source_row_bytes(resizer));
    } else {
        const uint8_t *rows[2] = {first, first + (count - 1) * stride_bytes};
        uint8_t *lines[2] = {slots[0], slots[count - 1]};

        resizer->kernels->resize_across(&resizer->across, rows, lines);
    }
    resizer->rows_taken += count;
}

void fore_resizer_push(struct fore_resizer *resizer, struct fore_band band)
{
    assert(resizer->rows_taken + band.rows <= resizer->down.source_length);

    for (uint32_t row = 0; row < band.rows; row += 2) {
        take_rows(resizer, band.pixels + row * band.stride_bytes, band.stride_bytes,
                  (uint32_t)fore_min(band.rows - row, 2));

        while (next_row_is_ready(resizer))
            write_row(resizer, resizer->rows_written++);
    }
}
