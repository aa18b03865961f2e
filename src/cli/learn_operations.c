/* forefeed learn operations: checks its words, and hands over to Python. */

#include "cli/learn.h"

static enum fore_status run(const struct arguments *arguments, bool *misused,
                            struct fore_error *error)
{
    return learn_hand_over("forefeed.learning.operations", &learn_operations_command, arguments,
                           misused, error);
}

const struct command learn_operations_command = {
    .name = "learn operations",
    .operands = "PATH...",
    .summary = "Fit the forest with which the doctor tells abnormal operations.",
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .options = {LEARN_OPTIONS},
    .run = run,
};
