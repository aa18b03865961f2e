/* Divides a load between a checkpoint and its near copy, which has some of the tensors under the
 * same names. No I/O. */

#ifndef FORE_CHECKPOINT_NEAR_H
#define FORE_CHECKPOINT_NEAR_H

#include "checkpoint/checkpoint.h"
#include "checkpoint/plan.h"

/* Both hold struct fore_want. All zeros is empty. */
struct fore_division {
    struct fore_buffer near; /* by the copy's numbers */
    struct fore_buffer far;
};

void fore_division_fini(struct fore_division *division);

/* Fills an empty division. Without a copy that can be used, all wants are far. */
FORE_MUST_USE enum fore_status fore_wants_divide(const struct fore_checkpoint *checkpoint,
                                                 const struct fore_want *wants, size_t count,
                                                 struct fore_division *division,
                                                 struct fore_error *error);

/* The checkpoint's own files, and after them those of its copy. */
size_t fore_near_file_count(const struct fore_checkpoint *checkpoint);

/* As fore_wants_tally, with a sum for each of those. */
FORE_MUST_USE enum fore_status fore_near_tally(const struct fore_checkpoint *checkpoint,
                                               const struct fore_want *wants, size_t count,
                                               uint64_t *read_bytes, struct fore_error *error);

#endif
