/* The options of `forefeed simulate tiers`, and what they ask. */

#ifndef FORE_CLI_SIMULATE_TIERS_OPTIONS_H
#define FORE_CLI_SIMULATE_TIERS_OPTIONS_H

#include "advice/question.h"
#include "cli/command.h"

enum tiers_option {
    TIERS_BUDGET,
    TIERS_HOT_HIT_RATE,
    TIERS_HTML,
    TIERS_POLICY,
    TIERS_HOT_SIZE,
    TIERS_WARM_SIZE,
    TIERS_MEMORY,
    TIERS_HOT,
    TIERS_COLD,
    TIERS_THRESHOLD,
    TIERS_HALF_LIFE,
    TIERS_RESERVE,
    TIERS_MIGRATION_RATE,
    TIERS_NO_INTENTS,
    TIERS_PRICES,
    TIERS_LATENCIES,
    TIERS_GPUS,
    TIERS_IN_FLIGHT,
    TIERS_TIME_UNIT,
    TIERS_DATES,
    TIERS_DECIMAL
};

FORE_MUST_USE enum fore_status tiers_read_dialect(const struct arguments *arguments,
                                                  struct fore_trace_dialect *dialect,
                                                  struct fore_error *error);

/* Sizes in percent are of the trace's bytes. With an empty trace, it only checks the options. */
FORE_MUST_USE enum fore_status tiers_read_question(const struct arguments *arguments,
                                                   const struct fore_trace *trace,
                                                   struct fore_question *question,
                                                   struct fore_error *error);

#endif
