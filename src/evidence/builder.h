/* Collects what a reader finds, for a job to take in. Its words are its own, so readers run side by
 * side with no lock. Calls that run out of memory set `failed`, which its owner checks. */

#ifndef FORE_EVIDENCE_BUILDER_H
#define FORE_EVIDENCE_BUILDER_H

#include "evidence/job.h"
#include "evidence/words.h"

#define FORE_WORD_BYTES_MAX 1024

struct fore_built_rank {
    uint32_t rank;
    uint32_t machine;
    struct fore_buffer operations;
    struct fore_ending ending;
};

/* All zeros is empty. Readers use only the calls below. */
struct fore_job_builder {
    struct fore_words words;
    struct fore_buffer groups; /* struct fore_group, by word */
    struct fore_buffer ranks;  /* struct fore_built_rank */
    struct fore_words rank_places;
    size_t last_place;
    uint32_t world_size;
    struct fore_texts caveats;
    bool failed;
};

void fore_job_builder_fini(struct fore_job_builder *builder);

/* Takes any bytes: those that are not UTF-8 are later read as Latin-1, and a long text is cut. */
uint32_t fore_job_builder_word(struct fore_job_builder *builder, struct fore_view text);

/* Says that the rank has files, even if it has no operations. Its machine may be FORE_NO_WORD. Here
 * and below, a rank of FORE_RANKS_MAX or more is left out, with a caveat. */
void fore_job_builder_rank(struct fore_job_builder *builder, uint32_t rank, uint32_t machine);

/* Of several, the latest holds. */
void fore_job_builder_ending(struct fore_job_builder *builder, uint32_t rank,
                             const struct fore_ending *ending);

void fore_job_builder_world_size(struct fore_job_builder *builder, uint64_t world_size);

/* Declares the members, in any order. In a job, the first declaration of a group holds. */
void fore_job_builder_group(struct fore_job_builder *builder, uint32_t group, uint32_t description,
                            const uint32_t *members, size_t count);

/* In any order. A communication whose sequence is FORE_UNNUMBERED is numbered by its start. It
 * replaces an earlier one of the same kind, name and start, unless their groups, peers or sequences
 * differ; and what has ended is not replaced by what has not. */
void fore_job_builder_add(struct fore_job_builder *builder, uint32_t rank,
                          const struct fore_operation *operation);

/* Adds a list of them, which it sorts, and first numbers within their steps. */
void fore_job_builder_add_steps(struct fore_job_builder *builder, uint32_t rank,
                                struct fore_buffer *operations);

/* One sentence. None is kept twice, in the builder or in the job. */
void fore_job_builder_caveat(struct fore_job_builder *builder, const char *format, ...)
    FORE_PRINTF(2);

/* With nothing known of it but its kind. */
static inline struct fore_operation fore_operation_blank(enum fore_operation_kind kind)
{
    return (struct fore_operation){
        .end_ns = FORE_UNFINISHED,
        .sequence = kind == FORE_OPERATION_LINK ? 0 : FORE_UNNUMBERED,
        .step = FORE_UNNUMBERED,
        .peer = FORE_NO_RANK,
        .kind = (uint8_t)kind,
    };
}

/* For a send or a receive that must not be paired by its order. `place` rises with its start. */
static inline int64_t fore_unmatched_sequence(enum fore_operation_kind kind, size_t place)
{
    return -FORE_TIME_MAX_NS + 2 * (int64_t)place + (kind == FORE_OPERATION_SEND);
}

static inline void fore_ending_keep_later(struct fore_ending *kept, const struct fore_ending *other)
{
    if (other->written_ns >= kept->written_ns && other->changed_ns >= kept->changed_ns)
        *kept = *other;
}

static inline bool fore_time_is_sound(int64_t time_ns)
{
    return time_ns >= -FORE_TIME_MAX_NS && time_ns <= FORE_TIME_MAX_NS;
}

#endif
