/* Resizes a region as its rows arrive, and writes the planar output. It keeps only the rows that
 * one output row needs, so a large picture is never held whole. */

#ifndef FORE_TRANSFORM_RESIZE_H
#define FORE_TRANSFORM_RESIZE_H

#include "base/error.h"
#include "transform/kernels.h"

struct fore_resizer {
    const struct fore_kernels *kernels;
    struct fore_filter across;
    struct fore_filter down;
    bool down_first;

    /* Rows that wait to be blended: lines, or source pixels when going down first. The table goes
     * round the ring twice, so that any window's rows are neighbours in it. */
    uint8_t **ring;
    uint32_t ring_rows;
    size_t row_bytes;
    uint8_t *blend;
    uint8_t *line; /* the blend once it is resized across, when going down first */
    struct fore_scratch ring_memory;
    struct fore_scratch row_memory;

    uint32_t rows_taken;
    uint32_t rows_written;

    enum fore_type type;
    struct fore_levels levels[FORE_CHANNELS];
    void *output;
};

/* The order of the two passes. */
bool fore_resize_goes_down_first(const struct fore_crop_plan *plan,
                                 enum fore_interpolation interpolation);

void fore_resizer_init(struct fore_resizer *resizer, const struct fore_kernels *kernels);
void fore_resizer_fini(struct fore_resizer *resizer);

/* Begins a picture, and says which region of it is needed. The output is whole once every row of
 * that region has been pushed, from the top. */
FORE_MUST_USE enum fore_status fore_resizer_start(struct fore_resizer *resizer,
                                                  const struct fore_image_options *options,
                                                  const struct fore_crop_plan *plan, void *output,
                                                  struct fore_region *needed,
                                                  struct fore_error *error);

void fore_resizer_push(struct fore_resizer *resizer, struct fore_band band);

#endif
