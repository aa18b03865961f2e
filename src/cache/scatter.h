/* Many small reads of local files at once: through io_uring with a deep queue, or through threads
 * where that is forbidden. A read that is not aligned as O_DIRECT needs lands in a buffer, and
 * its segments are copied out from there. One thread at a time may use a scatter. */

#ifndef FORE_CACHE_SCATTER_H
#define FORE_CACHE_SCATTER_H

#include "cache/cache.h"

#define FORE_SCATTER_BUFFER_BYTES_MIN (256 * FORE_KIB)

struct fore_scatter;

struct fore_scatter_read {
    const struct fore_segment *segments; /* they ascend */
    uint32_t segment_count;
    int descriptor;
    uint32_t alignment;
    bool may_land_in_place; /* the segments are in memory from base/pages.h */

    /* The scatter's own. */
    bool has_landed;
    uint64_t place;
};

struct fore_scatter_options {
    uint64_t buffer_bytes;
    unsigned threads; /* that each drive a queue */
    bool may_use_io_uring;
};

/* Opens a file for such reads, past the page cache if its file system can do that. Returns the
 * descriptor, or -1 with errno set. */
int fore_scatter_open_file(const char *path, uint32_t *alignment);

FORE_MUST_USE enum fore_status fore_scatter_open(const struct fore_scatter_options *options,
                                                 struct fore_scatter **scatter,
                                                 struct fore_error *error);
void fore_scatter_close(struct fore_scatter *scatter);

/* The most that a read may span, from its first segment's start to its last one's end. */
uint64_t fore_scatter_span_bytes(const struct fore_scatter *scatter);

/* What the disk is asked for, with the rounding at both ends. */
uint64_t fore_scatter_read_bytes(const struct fore_scatter_read *read);

/* A file that ends too soon is FORE_CHANGED. Where a read is to blame, `failed` points to it. */
FORE_MUST_USE enum fore_status fore_scatter_run(struct fore_scatter *scatter,
                                                struct fore_scatter_read *reads, size_t count,
                                                const struct fore_scatter_read **failed,
                                                struct fore_error *error);

#endif
