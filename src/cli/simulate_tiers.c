/* forefeed simulate tiers: turns the options into a question about a trace. */

#include "cli/command.h"

static enum fore_status run(const struct arguments *arguments, bool *misused,
                            struct fore_error *error)
{
    *misused = false;
    return fore_fail(error, FORE_INVALID, "this build cannot replay %s",
                     arguments->operands.items[0]);
}

const struct command simulate_tiers_command = {
    .name = "simulate tiers",
    .operands = "TRACE",
    .summary = "Replay accesses through caches of many sizes, and say which is worth its price.",
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
};
