/* The decisions about a run's checkpoints: which attempt may commit, and which stay. */

#ifndef FORE_CHECKPOINT_RULES_H
#define FORE_CHECKPOINT_RULES_H

#include "checkpoint/names.h"

#define FORE_SEQUENCE_UNKNOWN UINT64_MAX

enum fore_condition {
    FORE_COMMIT_SOUND,
    FORE_COMMIT_UNREADABLE, /* the record itself is damaged, so only its sequence is known */
    FORE_COMMIT_BROKEN,     /* its manifest is gone */
    FORE_COMMIT_VANISHED,   /* somebody deleted its whole folder */
};

#define FORE_TURNS_MAX 8

/* A commit that did not advance the step: it saved one again, or rewound. */
struct fore_turn_back {
    uint64_t sequence;
    uint64_t step;
};

/* What a commit carries on from the one before it, so that a site can tell a copy that is stale
 * from one that was only retired, whatever it has missed. */
struct fore_past {
    uint64_t lineage; /* the start of the run's first commit; 0 if that is not known */
    size_t turn_count;
    struct fore_turn_back turns[FORE_TURNS_MAX]; /* ascending in both members */
};

/* Arrays of these ascend by sequence, so the newest is the last. */
struct fore_commit {
    uint64_t sequence;
    enum fore_condition condition;
    struct fore_save_id id;
    bool resumed;

    uint64_t committed_ns;
    uint64_t world_size;
    uint64_t tensor_count;
    uint64_t size_bytes;
    struct fore_past past;
};

/* Leave to try one save. */
struct fore_ticket {
    struct fore_save_id id;
    uint64_t base; /* the newest sequence that was known at its start; 0 for none */
    bool rewind;
    bool announces; /* ranks publish their plans, so that sites can copy while the save runs */
};

enum fore_verdict {
    FORE_MAY_COMMIT,
    FORE_COMMITTED,
    FORE_SUPERSEDED, /* for good */
    FORE_BEHIND,     /* it is below the newest step, and does not say that it rewinds */
};

struct fore_retention {
    uint64_t keep;       /* the newest so many; 0 keeps all */
    uint64_t keep_every; /* and those whose step is a multiple of this; 0 for none */
};

/* `*rival` is the commit that decides, if one does. */
enum fore_verdict fore_rules_judge(const struct fore_commit *commits, size_t count,
                                   const struct fore_ticket *ticket, bool resumed,
                                   const struct fore_commit **rival);

/* The latest start among the commits. No attempt that started before it can commit any more. */
uint64_t fore_rules_horizon_ns(const struct fore_commit *commits, size_t count);

/* Whether the commit is still there, and no later one has its step. */
bool fore_rules_is_offered(const struct fore_commit *commits, size_t count, size_t number);

/* Of the commit that follows these. */
struct fore_past fore_rules_extend_past(const struct fore_commit *commits, size_t count,
                                        struct fore_save_id id);

/* Whether a copy of an earlier commit has been overtaken: its step was saved again, the run went
 * back before it, or the URL now holds another run. One that the run still offers is not. */
bool fore_rules_is_stale(const struct fore_commit *commits, size_t count,
                         const struct fore_commit *copy);

void fore_rules_retire(const struct fore_commit *commits, size_t count,
                       struct fore_retention retention, bool *retired);

#endif
