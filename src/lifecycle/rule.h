/* Lifecycle rules, and what they decide. No I/O, and no clock. */

#ifndef FORE_LIFECYCLE_RULE_H
#define FORE_LIFECYCLE_RULE_H

#include "base/buffer.h"
#include "store/storage_class.h"

/* From mild to final. */
enum fore_action {
    FORE_ACTION_DEMOTE,
    FORE_ACTION_CLASS,
    FORE_ACTION_MOVE,
    FORE_ACTION_EXPIRE,
    FORE_ACTION_TIDY, /* no rule names it: it removes copies that stand for nothing any more */
    FORE_ACTION_COUNT
};

extern const char *const fore_action_names[FORE_ACTION_COUNT];

struct fore_rule {
    char *prefix; /* a folder's key, with its slash; or empty */
    enum fore_action action;
    uint64_t after_ns;
    enum fore_storage_class storage_class;

    /* Of each run's checkpoints. A rule that keeps some hot leaves all but checkpoints alone. */
    uint64_t newest_hot;
    uint64_t newest_kept;

    bool applies; /* without this, an action at the origin is only reported */
};

/* What is known of an object, a dataset or a checkpoint. Times are since 1970. */
struct fore_facts {
    struct fore_view span; /* what all its keys start with */
    uint64_t written_ns;   /* the latest; 0 if the store does not say */
    uint64_t read_ns;

    bool is_checkpoint;
    uint64_t newer_count; /* of whole checkpoints in its run */

    bool is_at_origin;                     /* any of it */
    bool is_moving;                        /* all of that has its copy and its record */
    enum fore_storage_class warmest_class; /* of what a change of class would change */
};

struct fore_outlook {
    uint64_t now_ns;

    /* Reads through nodes are known for this time. */
    uint64_t watched_since_ns;
    uint64_t watched_until_ns;
    bool sees_all_reads;
};

struct fore_decision {
    const struct fore_rule *applied;  /* at the origin, or NULL */
    const struct fore_rule *proposed; /* one that goes further but does not apply, or NULL */
    bool demotes;
    uint64_t idle_ns; /* as rules for the origin count it */
};

bool fore_rule_covers(const struct fore_rule *rule, struct fore_view span);

struct fore_decision fore_rules_decide(const struct fore_rule *rules, size_t count,
                                       const struct fore_facts *facts,
                                       const struct fore_outlook *outlook);

#endif
