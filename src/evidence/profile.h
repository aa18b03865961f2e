/* What is kept of one profiler trace while it is read. A trace is in no order, so its events become
 * operations only at its end. */

#ifndef FORE_EVIDENCE_PROFILE_H
#define FORE_EVIDENCE_PROFILE_H

#include "evidence/builder.h"
#include "format/json_reader.h"

struct fore_profile_group {
    uint32_t word;
    uint32_t first_alike; /* the place of the first group with the same members */
    bool has_gloo;
    bool has_nccl;
    struct fore_buffer members; /* uint32_t, in the group's own order */
};

struct fore_profile_launch {
    int64_t correlation;
    int64_t time_ns;
};

/* Its lists hold struct fore_operation, unless they say otherwise. Where an operation has no step
 * yet, that field has a number which leads to one. */
struct fore_profile {
    struct fore_job_builder *builder;
    int64_t rank; /* or -1 */
    int64_t base_ns;
    uint32_t machine;
    struct fore_buffer groups; /* struct fore_profile_group, in the order of their making */

    struct fore_buffer steps;
    struct fore_buffer gpu_steps;
    struct fore_buffer waits;     /* for data and checkpoints */
    struct fore_buffer kernels;   /* NCCL's, with the correlation as the step */
    struct fore_buffer gloo_work; /* with the thread as the step */
    struct fore_buffer calls;     /* which started those on the CPU, and may know more of them */
    struct fore_buffer launches;  /* struct fore_profile_launch */
};

/* From the array that the reader has entered. */
void fore_profile_take_events(struct fore_profile *profile, struct fore_json_reader *reader);

/* Gives the kernels and Gloo's work their groups and peers, as far as those can be known. */
void fore_profile_find_groups(struct fore_profile *profile);

void fore_profile_add_operations(struct fore_profile *profile);

static inline struct fore_operation *fore_operations_of(const struct fore_buffer *list)
{
    return FORE_ITEMS(*list, struct fore_operation);
}

static inline size_t fore_operations_in(const struct fore_buffer *list)
{
    return FORE_ITEM_COUNT(*list, struct fore_operation);
}

#endif
