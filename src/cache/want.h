/* The part of a range that lies in its first block, where an object is cut as loan.h says. */

#ifndef FORE_CACHE_WANT_H
#define FORE_CACHE_WANT_H

#include "cache/block.h"

struct fore_want {
    struct fore_object *object;
    struct fore_segment segment; /* its data may be NULL */
    uint64_t block_offset;
    uint64_t block_length;
    bool is_probe;
};

static inline struct fore_want fore_want_of(struct fore_object *object, uint64_t offset,
                                            uint64_t length, void *data)
{
    uint64_t start = offset - offset % FORE_BLOCK_BYTES;
    uint64_t end = fore_min(start + FORE_BLOCK_BYTES, object->size_bytes);

    return (struct fore_want){
        object, {offset, fore_min(length, end - offset), data}, start, end - start, false};
}

static inline struct fore_block *fore_want_find(const struct fore_want *want)
{
    return fore_block_find(want->object, want->block_offset, want->block_length);
}

#endif
