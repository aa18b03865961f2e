/* forefeed learn machines. */

#include "cli/learn.h"

enum {
    FAULTS = LEARN_OPTION_COUNT
};

static enum fore_status run(const struct arguments *arguments, bool *misused,
                            struct fore_error *error)
{
    return learn_hand_over("forefeed.learning.machines", &learn_machines_command, arguments,
                           misused, error);
}

const struct command learn_machines_command = {
    .name = "learn machines",
    .operands = "PATH...",
    .summary = "Fit a VAE for each of machines' metrics, and their order. A path is one job's.",
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .options =
        {
            LEARN_OPTIONS,
            [FAULTS] = {"faults", "FILE", "CSV of machine, start and end, to learn the order from"},
        },
    .run = run,
};
