/* Lays out a copy: each of the origin's files that has a chosen tensor becomes a safetensors file
 * of the same name, with just those. A file's layout follows from its own pieces alone, so it is
 * the same from a rank's plan as from the whole manifest. No I/O. */

#ifndef FORE_SITES_PACKING_H
#define FORE_SITES_PACKING_H

#include "sites/schedule.h"

/* Bytes of a piece that have one checksum. */
struct fore_stretch {
    uint64_t offset; /* in the copy's file */
    uint64_t source_offset;
    uint64_t length;
    uint64_t checksum;
    const char *tensor;
};

struct fore_packed_file {
    const struct fore_tensor_file *source;
    struct fore_buffer header;
    struct fore_buffer stretches; /* they follow the header, with no gap */
    uint64_t size_bytes;
};

/* All zeros is empty. It borrows from the contents that it was made of. */
struct fore_packing {
    struct fore_contents contents; /* the copy's, with no notes; its files are in the same order */
    struct fore_buffer files;
    uint64_t size_bytes;
};

static inline size_t fore_packing_count(const struct fore_packing *packing)
{
    return FORE_ITEM_COUNT(packing->files, struct fore_packed_file);
}

static inline struct fore_packed_file *fore_packing_file(const struct fore_packing *packing,
                                                         size_t number)
{
    return FORE_ITEMS(packing->files, struct fore_packed_file) + number;
}

void fore_packing_fini(struct fore_packing *packing);

/* The source must be finished. */
FORE_MUST_USE enum fore_status fore_packing_make(struct fore_packing *packing,
                                                 const struct fore_contents *source,
                                                 const struct fore_choice *choice,
                                                 struct fore_error *error);

/* The number of the stretch that holds a byte past the header. */
size_t fore_packed_file_find(const struct fore_packed_file *file, uint64_t offset);

/* That of the first stretch that ends after an offset in the origin's file, or their count. */
size_t fore_packed_file_find_source(const struct fore_packed_file *file, uint64_t offset);

/* The bytes are those of the copy's file from `offset` on. FORE_CORRUPT names the tensor. */
FORE_MUST_USE enum fore_status fore_stretches_check(const struct fore_stretch *stretches,
                                                    size_t count, const uint8_t *bytes,
                                                    uint64_t offset, struct fore_error *error);

/* The copy's manifest. Its state leaves out the values whose tensors were not chosen. */
FORE_MUST_USE enum fore_status fore_packing_write_manifest(struct fore_packing *packing,
                                                           const struct fore_contents *source,
                                                           struct fore_buffer *text,
                                                           struct fore_error *error);

#endif
