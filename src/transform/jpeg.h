/* What only the reader of JPEGs can tell: whether another decoder may be trusted with a file. */

#ifndef FORE_TRANSFORM_JPEG_H
#define FORE_TRANSFORM_JPEG_H

#include "transform/codec.h"

struct fore_jpeg_layout {
    bool is_grey;
    unsigned halvings_across; /* of the chroma's resolution: 0 or 1 */
    unsigned halvings_down;
    const uint8_t *end; /* of its end marker */
};

/* Follows the codec's `begin`, in place of `select`. True for a baseline JPEG in grey or YCbCr,
 * with one scan and a usual subsampling, whose tables are sound and whose markers are in order. */
bool fore_jpeg_is_plain(void *reader, struct fore_jpeg_layout *layout);

#endif
