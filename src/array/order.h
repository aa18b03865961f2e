/* Puts wanted rows in order, and decides which of them share a read. Pure. */

#ifndef FORE_ARRAY_ORDER_H
#define FORE_ARRAY_ORDER_H

#include "array/launch.h"
#include "cache/cache.h"

/* By row. Equal rows keep their order. `spare` has room for as many. */
void fore_misses_sort(struct fore_miss *misses, struct fore_miss *spare, size_t count);

/* How many of the ascending segments, from the first, one read should take: at least 1. It reads
 * through gaps up to `gap_bytes`, and no further than `end`. */
size_t fore_segments_merge(const struct fore_segment *segments, size_t count, uint64_t gap_bytes,
                           uint64_t end);

/* False for an index outside the array. */
static inline bool fore_row_of_index(int64_t index, uint64_t row_count, uint64_t *row)
{
    *row = (uint64_t)index + (index < 0 ? row_count : 0);
    return *row < row_count;
}

#endif
