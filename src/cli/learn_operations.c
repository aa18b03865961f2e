/* forefeed learn operations: checks its words, and hands over to Python. */

#include "base/units.h"
#include "cli/python.h"

enum {
    OUT,
    SEED
};

static enum fore_status run(const struct arguments *arguments, bool *misused,
                            struct fore_error *error)
{
    uint64_t seed = 0;

    *misused = true;

    if (arguments_text(arguments, OUT) == NULL)
        return fore_fail(error, FORE_INVALID, "--out is needed");
    if (arguments_number(&learn_operations_command, arguments, SEED, fore_count_parse, 0, &seed,
                         error) != FORE_OK)
        return FORE_INVALID;
    if (seed > UINT32_MAX)
        return fore_fail(error, FORE_INVALID, "--seed must be at most %u", UINT32_MAX);

    *misused = false;
    return python_hand_over("forefeed.learning.operations", &learn_operations_command, arguments,
                            error);
}

const struct command learn_operations_command = {
    .name = "learn operations",
    .operands = "PATH...",
    .summary = "Fit the forest with which the doctor tells abnormal operations.",
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .options =
        {
            [OUT] = {"out", "FILE", "the model to write, for forefeed doctor --model"},
            [SEED] = {"seed", "N", "for the sample and the trees (0)"},
        },
    .run = run,
};
