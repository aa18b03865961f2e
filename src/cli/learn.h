/* What the `forefeed learn` commands share. */

#ifndef FORE_CLI_LEARN_H
#define FORE_CLI_LEARN_H

#include "cli/command.h"

enum {
    LEARN_OUT,
    LEARN_SEED,
    LEARN_OPTION_COUNT
};

#define LEARN_OPTIONS                                                                 \
    [LEARN_OUT] = {"out", "FILE", "the model to write, for forefeed doctor --model"}, \
    [LEARN_SEED] = {"seed", "N", "for the sample and the fitting (0)"}

/* Checks those options, and becomes the module. Returns only if that fails. */
FORE_MUST_USE enum fore_status learn_hand_over(const char *module, const struct command *command,
                                               const struct arguments *arguments, bool *misused,
                                               struct fore_error *error);

#endif
