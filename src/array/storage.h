/* The lowest level: an array's bytes, from its files. */

#ifndef FORE_ARRAY_STORAGE_H
#define FORE_ARRAY_STORAGE_H

#include "array/state.h"

/* Opens a local file, and keeps it open if descriptors allow: it then outlives its name. */
FORE_MUST_USE enum fore_status fore_storage_attach(struct fore_array_file *file,
                                                   struct fore_error *error);

/* The segments ascend, do not overlap, and have the array's own offsets. */
FORE_MUST_USE enum fore_status fore_storage_read(struct fore_array *array,
                                                 struct fore_workspace *workspace,
                                                 const struct fore_segment *segments, size_t count,
                                                 struct fore_error *error);

/* Those of a workspace's pieces that lie in one file. They have the file's offsets. */
struct fore_storage_share {
    struct fore_array_file *file;
    size_t first;
    size_t count;
    int descriptor;
};

/* Makes the files that are not local known to the cache, and chooses how to read them. */
FORE_MUST_USE enum fore_status fore_remote_prepare(struct fore_array *array,
                                                   struct fore_error *error);

/* The most bytes in one piece of such a file that begins at this offset. */
uint64_t fore_remote_piece_bytes(uint64_t offset);

FORE_MUST_USE enum fore_status fore_remote_read(struct fore_array *array,
                                                struct fore_workspace *workspace,
                                                const struct fore_storage_share *shares,
                                                size_t share_count, struct fore_error *error);

#endif
