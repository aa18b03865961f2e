/* Cuts segments into pieces, declares them all, and waits for them in order. */

#include "sites/pieces.h"

#include "cache/gather.h"

/* Gaps may add one part in so many. */
#define GAP_SHARE 400

struct piece {
    size_t first; /* of the cut segments */
    size_t count;
    struct fore_gather *gather;
};

struct cutting {
    struct fore_buffer segments;
    struct fore_buffer pieces;
    uint64_t limit_bytes;
    uint64_t gap_bytes; /* that may still be read through */
    uint64_t start;     /* of the last piece */
    uint64_t end;
};

static bool can_join(const struct cutting *cutting, uint64_t offset)
{
    return cutting->pieces.length > 0 && offset >= cutting->end &&
           offset - cutting->end <= cutting->gap_bytes &&
           offset - cutting->start < cutting->limit_bytes;
}

static void add_segment(struct cutting *cutting, struct fore_segment rest)
{
    while (rest.length > 0) {
        struct piece fresh = {.first = FORE_ITEM_COUNT(cutting->segments, struct fore_segment)};

        if (can_join(cutting, rest.offset)) {
            cutting->gap_bytes -= rest.offset - cutting->end;
        } else {
            fore_buffer_append(&cutting->pieces, &fresh, sizeof fresh);
            cutting->start = rest.offset;
        }

        if (cutting->pieces.failed)
            return;

        struct fore_segment part = rest;
        size_t last = FORE_ITEM_COUNT(cutting->pieces, struct piece) - 1;

        part.length = fore_min(rest.length, cutting->start + cutting->limit_bytes - rest.offset);
        fore_buffer_append(&cutting->segments, &part, sizeof part);
        FORE_ITEMS(cutting->pieces, struct piece)[last].count++;

        cutting->end = part.offset + part.length;
        rest = (struct fore_segment){cutting->end, rest.length - part.length,
                                     (uint8_t *)rest.data + part.length};
    }
}

static void cut(struct cutting *cutting, const struct fore_buffer *list, uint64_t piece_bytes)
{
    const struct fore_segment *segments = FORE_ITEMS(*list, struct fore_segment);
    size_t count = FORE_ITEM_COUNT(*list, struct fore_segment);
    uint64_t bytes = 0;

    for (size_t i = 0; i < count; i++)
        bytes += segments[i].length;
    if (bytes == 0)
        return;

    cutting->limit_bytes = fore_divide_up(bytes, fore_divide_up(bytes, piece_bytes));
    cutting->gap_bytes = bytes / GAP_SHARE;

    for (size_t i = 0; i < count; i++)
        add_segment(cutting, segments[i]);
}

enum fore_status fore_pieces_declare(struct fore_pieces *pieces,
                                     const struct fore_pieces_spec *spec, struct fore_error *error)
{
    struct cutting cutting = {0};

    cut(&cutting, spec->segments, spec->piece_bytes);
    *pieces = (struct fore_pieces){cutting.segments, cutting.pieces};

    struct piece *all = FORE_ITEMS(pieces->pieces, struct piece);
    size_t count = FORE_ITEM_COUNT(pieces->pieces, struct piece);
    bool failed = spec->segments->failed || pieces->segments.failed || pieces->pieces.failed;
    enum fore_status status = failed ? fore_fail_memory(error) : FORE_OK;

    pthread_mutex_lock(spec->order);
    for (size_t i = 0; status == FORE_OK && i < count; i++) {
        struct fore_gather_spec gather = {
            spec->object, FORE_ITEMS(pieces->segments, struct fore_segment) + all[i].first,
            all[i].count, .haul = spec->haul, .continues = i > 0};

        status = fore_gather_declare(&gather, &all[i].gather, error);
    }
    pthread_mutex_unlock(spec->order);
    fore_cache_submit(spec->cache);
    return status;
}

enum fore_status fore_pieces_await(struct fore_pieces *pieces, struct fore_error *error)
{
    const struct piece *all = FORE_ITEMS(pieces->pieces, struct piece);
    enum fore_status status = FORE_OK;

    for (size_t i = 0; status == FORE_OK && i < FORE_ITEM_COUNT(pieces->pieces, struct piece); i++)
        status = fore_gather_await(all[i].gather, FORE_CALLER_VERIFIES, error);
    return status;
}

void fore_pieces_fini(struct fore_pieces *pieces)
{
    /* From the last, so that none starts in the place of one that is cancelled. */
    for (size_t i = FORE_ITEM_COUNT(pieces->pieces, struct piece); i-- > 0;)
        fore_gather_release(FORE_ITEMS(pieces->pieces, struct piece)[i].gather);

    fore_buffer_fini(&pieces->segments);
    fore_buffer_fini(&pieces->pieces);
    *pieces = (struct fore_pieces){0};
}
