/* Where each rank stands at the end of its records: how far it has come in each group and with each
 * peer, and in which operations it still waits. */

#ifndef FORE_DOCTOR_STANDSTILL_H
#define FORE_DOCTOR_STANDSTILL_H

#include "evidence/job.h"
#include "evidence/words.h"

/* Before all numbers of operations, and after them. */
#define FORE_NEVER INT64_MIN
#define FORE_NO_WAIT INT64_MAX

/* One rank's way along a channel, in the numbers of its operations. */
struct fore_trail {
    uint32_t rank;
    int64_t came;                         /* the last that it has asked for */
    int64_t done;                         /* the last that it has finished */
    int64_t waits_in;                     /* the first that it has not */
    const struct fore_operation *waiting; /* that one, or NULL */
};

/* A group's collectives, or the messages from one rank to another. Where messages cannot be paired,
 * unfinished ones all have the number 0, and finished ones do not count. */
struct fore_channel {
    uint32_t group;
    uint32_t ends[2]; /* the sender and the receiver; FORE_NO_RANK for collectives, or if unknown */
    bool has_messages;

    struct fore_buffer trails; /* by rank; of every member, if anyone waits here */

    int64_t first_wait; /* the earliest in which a rank waits */
    int64_t last_wait;  /* the latest that is unfinished */
    int64_t done;       /* the last that any rank has finished */
    int64_t attended;   /* the last to which every member must have come */
};

struct fore_stance {
    bool is_known; /* its records reach their end */
    bool has_begun_any;

    const struct fore_operation *first; /* of the communications in which it waits, or NULL */
    const struct fore_channel *first_channel;

    /* The same, but for messages that the peer has come to. */
    const struct fore_operation *front;
    const struct fore_channel *front_channel;
};

/* All zeros is empty. */
struct fore_standstill {
    const struct fore_job *job;
    uint32_t world_size;
    struct fore_stance *stances;

    struct fore_words keys;
    struct fore_buffer channels;
    bool are_messages_paired;
    bool failed;
};

/* Of a job whose ranks are all read. False if memory runs out. */
bool fore_standstill_survey(struct fore_standstill *standstill, const struct fore_job *job);
void fore_standstill_fini(struct fore_standstill *standstill);

/* Whether no member can finish it before all have come, as with an all-reduce. */
bool fore_collective_needs_all(const char *name);

bool fore_collective_has_one_size(const char *name);

static inline struct fore_channel *fore_channels(const struct fore_standstill *standstill)
{
    return FORE_ITEMS(standstill->channels, struct fore_channel);
}

static inline size_t fore_channel_count(const struct fore_standstill *standstill)
{
    return FORE_ITEM_COUNT(standstill->channels, struct fore_channel);
}

static inline struct fore_trail *fore_trails(const struct fore_channel *channel)
{
    return FORE_ITEMS(channel->trails, struct fore_trail);
}

static inline size_t fore_trail_count(const struct fore_channel *channel)
{
    return FORE_ITEM_COUNT(channel->trails, struct fore_trail);
}

/* NULL if it has none. */
struct fore_trail *fore_channel_trail(const struct fore_channel *channel, uint32_t rank);

#endif
