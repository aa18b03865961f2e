/* One ring of rows for each step. A row's place follows from its tick alone, so histories that
 * began at different times still line up. */

#include "server/chronicle.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

#define RING_ROWS (FORE_CHRONICLE_ROWS_MAX - 1)

static const struct {
    uint64_t step;
    uint64_t span;
} rings[] = {{1, 600}, {10, 7200}, {120, FORE_CHRONICLE_TICKS_MAX}};

struct fore_chronicle {
    size_t row_bytes;
    uint8_t rows[];
};

static size_t offset_of(const struct fore_chronicle *chronicle, size_t ring, uint64_t tick)
{
    return (ring * RING_ROWS + tick / rings[ring].step % RING_ROWS) * chronicle->row_bytes;
}

static size_t ring_for(uint64_t newest, uint64_t span)
{
    size_t ring = 0;

    while (ring + 1 < FORE_COUNT_OF(rings) && rings[ring].span < fore_min(newest, span))
        ring++;
    return ring;
}

struct fore_chronicle *fore_chronicle_open(size_t row_bytes)
{
    struct fore_chronicle *chronicle =
        calloc(1, sizeof *chronicle + FORE_COUNT_OF(rings) * RING_ROWS * row_bytes);

    if (chronicle != NULL)
        chronicle->row_bytes = row_bytes;
    return chronicle;
}

void fore_chronicle_close(struct fore_chronicle *chronicle)
{
    free(chronicle);
}

void fore_chronicle_add(struct fore_chronicle *chronicle, uint64_t tick, const void *row)
{
    for (size_t ring = 0; ring < FORE_COUNT_OF(rings); ring++) {
        if (tick % rings[ring].step == 0)
            memcpy(chronicle->rows + offset_of(chronicle, ring, tick), row, chronicle->row_bytes);
    }
}

uint64_t fore_chronicle_step(uint64_t newest, uint64_t span)
{
    return rings[ring_for(newest, span)].step;
}

size_t fore_chronicle_read(const struct fore_chronicle *chronicle, uint64_t newest, uint64_t span,
                           void *rows)
{
    size_t ring = ring_for(newest, span);
    uint64_t step = rings[ring].step;
    uint64_t oldest = newest - fore_min(newest, fore_min(span, FORE_CHRONICLE_TICKS_MAX));
    size_t size = chronicle->row_bytes;
    uint8_t *out = rows;
    size_t count = 0;

    for (uint64_t tick = oldest - oldest % step; tick + step <= newest; tick += step)
        memcpy(out + size * count++, chronicle->rows + offset_of(chronicle, ring, tick), size);

    memcpy(out + size * count++, chronicle->rows + offset_of(chronicle, 0, newest), size);
    return count;
}
