/* The highest level: the table in GPU memory, and the host's side of the array's own kernels.
 * Each call returns with its work on the GPU done, whether or not it succeeds. */

#ifndef FORE_ARRAY_GPU_H
#define FORE_ARRAY_GPU_H

#include "array/gather.h"

/* Sets up `gpu` and `front`, and pins the host's table. Finish it even after a failure. */
FORE_MUST_USE enum fore_status fore_gpu_init(struct fore_array *array, uint64_t room_bytes,
                                             struct fore_error *error);
void fore_gpu_fini(struct fore_array *array);

/* Brings both tables up to date with the array's changes, and gives their count. Works on the CPU
 * too. */
FORE_MUST_USE enum fore_status fore_gpu_follow(struct fore_array *array, uint64_t *seen,
                                               struct fore_error *error);

/* These three need the callers' workspace. A segment's data is in GPU memory. */
FORE_MUST_USE enum fore_status fore_gpu_gather(struct fore_array *array, struct fore_gather_job job,
                                               struct fore_error *error);
FORE_MUST_USE enum fore_status fore_gpu_read(struct fore_array *array, struct fore_segment segment,
                                             void *stream, struct fore_error *error);
FORE_MUST_USE enum fore_status fore_gpu_fetch_index(struct fore_array *array,
                                                    struct fore_gather_job job, size_t position,
                                                    int64_t *index, struct fore_error *error);

/* Either end may be on the host. */
FORE_MUST_USE enum fore_status fore_gpu_copy(struct fore_array *array, void *target,
                                             const void *source, size_t size_bytes,
                                             struct fore_error *error);

/* Of these misses in the windows' workspace, holds those that the GPU has, and turns their rows
 * into FORE_NO_ROW. */
FORE_MUST_USE enum fore_status fore_gpu_hold(struct fore_array *array, size_t first, size_t end,
                                             struct fore_error *error);

#endif
