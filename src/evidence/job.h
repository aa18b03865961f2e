/* What one job's ranks did, in one form, whichever tool recorded it. A rank's files are read when
 * the rank is first asked for, so a search pays only for the ranks that it reaches. */

#ifndef FORE_EVIDENCE_JOB_H
#define FORE_EVIDENCE_JOB_H

#include "base/buffer.h"
#include "base/texts.h"

#define FORE_RANKS_MAX (1U << 20)
#define FORE_NO_RANK UINT32_MAX
#define FORE_NO_WORD 0 /* the empty text */
#define FORE_UNNUMBERED (-1)

/* Readers refuse times beyond this, either side of zero, so that differences cannot overflow. */
#define FORE_TIME_MAX_NS (INT64_C(1) << 61)

/* In the place of an end. */
#define FORE_UNFINISHED INT64_MAX
#define FORE_UNTIMED INT64_MIN /* it ended, but the source does not say when */

enum fore_operation_kind {
    FORE_OPERATION_COLLECTIVE,
    FORE_OPERATION_SEND,
    FORE_OPERATION_RECEIVE,
    FORE_OPERATION_STEP,
    FORE_OPERATION_DATA,       /* the trainer waited for a batch */
    FORE_OPERATION_CHECKPOINT, /* or for a save or a load */
    FORE_OPERATION_COMPUTE,    /* from a source that gives all of a rank's computation */

    /* Between start and end, a connection carried `bytes` from this rank, and was held up by the
     * network for `busy_ns`. Both of its ends give it the same group, which has no members. */
    FORE_OPERATION_LINK,
};

enum fore_label {
    FORE_LABEL_NONE,
    FORE_LABEL_NORMAL,
    FORE_LABEL_ABNORMAL,
};

/* Times are on the rank's own clock. A start is when the rank came to the operation, so its length
 * includes any wait for the others. */
struct fore_operation {
    int64_t start_ns;
    int64_t end_ns;
    uint64_t bytes; /* 0 if unknown */

    /* All members give a collective the same number in its group. A send and its receive have the
     * same number among the messages from that sender to that receiver in that group. Where a
     * source has no numbers, they count from 0 in order of starting. A message whose number cannot
     * be known has a negative one, which nothing matches. */
    union {
        int64_t sequence;
        int64_t busy_ns;
    };

    int64_t step; /* or FORE_UNNUMBERED */
    uint32_t name;
    uint32_t group; /* a word, which is the same on all members */
    uint32_t peer;  /* of a send or a receive: a global rank, or FORE_NO_RANK */
    uint8_t kind;
    uint8_t label;  /* for fitting models; no diagnosis reads it */
    bool has_begun; /* it is unfinished, and the source says that the GPU has come to it */
};

/* What a rank's files say of the moment at which they end. Zeros are unknown. */
struct fore_ending {
    int64_t written_ns; /* on the rank's clock: what is unfinished was so until then */
    int64_t changed_ns; /* the file's time: it was written then, or earlier and then copied */
    int64_t timeout_ns; /* the shortest of an unfinished operation */
    bool has_timed_out;
    bool is_lost;     /* the files are damaged, and lack the last operations */
    bool lacks_waits; /* unfinished operations may come before the first that they have */
};

struct fore_rank {
    bool has_files;
    bool is_read;
    uint32_t machine;              /* a word, known once it is read */
    struct fore_buffer operations; /* in order of starting, and none twice */
    struct fore_ending ending;
};

struct fore_group {
    uint32_t description;       /* a word */
    struct fore_buffer members; /* uint32_t global ranks, ascending */

    /* Otherwise the members are only those ranks that were read so far, and have used it. */
    bool is_declared;
};

enum fore_source {
    FORE_SOURCE_OPERATION_LOG,
    FORE_SOURCE_FLIGHT_RECORDER,
    FORE_SOURCE_PROFILER,
    FORE_SOURCE_TIMELINE, /* one Chrome trace of all ranks, with a row for each */
    FORE_SOURCE_INSPECTOR,
};

struct fore_job;

void fore_job_close(struct fore_job *job);

/* The folder or file that it came from, from the path that the user gave. */
const char *fore_job_name(const struct fore_job *job);

enum fore_source fore_job_source(const struct fore_job *job);

/* "Flight Recorder dumps". */
const char *fore_source_name(enum fore_source source);

/* One more than the highest rank that has files, or that anything read so far has named. */
uint32_t fore_job_world_size(const struct fore_job *job);

/* Never NULL: a rank that nothing is known of has no files. Reading may move it, but does not move
 * the operations of ranks that were read before. */
const struct fore_rank *fore_job_rank(const struct fore_job *job, uint32_t rank);

/* Reads those that have files and are not read yet. A file that is cut short or damaged gives what
 * came before the damage, and a caveat. */
FORE_MUST_USE enum fore_status fore_job_read(struct fore_job *job, const uint32_t *ranks,
                                             size_t count, struct fore_error *error);
FORE_MUST_USE enum fore_status fore_job_read_all(struct fore_job *job, struct fore_error *error);

/* Never NULL. Reading may move it, and its members. */
const struct fore_group *fore_job_group(const struct fore_job *job, uint32_t word);

/* UTF-8, which may hold any character but zero. It lasts as long as the job. */
const char *fore_job_word(const struct fore_job *job, uint32_t word);

/* Sentences on what was missing or damaged in that which has been read. */
const struct fore_texts *fore_job_caveats(const struct fore_job *job);

static inline bool fore_operation_communicates(const struct fore_operation *operation)
{
    return operation->kind <= FORE_OPERATION_RECEIVE;
}

static inline bool fore_operation_has_end(const struct fore_operation *operation)
{
    return operation->end_ns != FORE_UNFINISHED && operation->end_ns != FORE_UNTIMED;
}

#endif
