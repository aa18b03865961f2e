/* The rules, chosen by name, for the blocks that nobody has declared a use for. */

#ifndef FORE_CACHE_POLICY_H
#define FORE_CACHE_POLICY_H

#include "base/error.h"

enum fore_policy_kind {
    FORE_POLICY_LEARNED,
    FORE_POLICY_HEAT,
    FORE_POLICY_LRU,
    FORE_POLICY_FREQUENCY,
    FORE_POLICY_COUNT
};

#define FORE_THRESHOLD_MAX 15

struct fore_policy {
    enum fore_policy_kind kind;

    /* A read adds 1 to a block's heat. Above `hot` it may move up, and below `cold` down. */
    double hot;
    double cold;
    uint64_t half_life_ns; /* of heat; with 0 it is counted in reads, by the hot tier's size */

    uint64_t threshold; /* the reads that make a block frequent */
    double reserve;     /* the share of the hot tier that promotions by heat leave clear */
};

struct fore_policy fore_policy_default(void);

const char *fore_policy_name(enum fore_policy_kind kind);
FORE_MUST_USE enum fore_status fore_policy_parse(const char *name, enum fore_policy_kind *kind,
                                                 struct fore_error *error);

/* FORE_INVALID, with the setting's name, for numbers that make no sense. */
FORE_MUST_USE enum fore_status fore_policy_check(const struct fore_policy *policy,
                                                 struct fore_error *error);

#endif
