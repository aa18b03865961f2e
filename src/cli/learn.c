/* Wrong usage is refused here, before Python starts. */

#include "cli/learn.h"

#include "base/units.h"
#include "cli/python.h"

enum fore_status learn_hand_over(const char *module, const struct command *command,
                                 const struct arguments *arguments, bool *misused,
                                 struct fore_error *error)
{
    uint64_t seed = 0;

    *misused = true;

    if (arguments_text(arguments, LEARN_OUT) == NULL)
        return fore_fail(error, FORE_INVALID, "--out is needed");
    if (arguments_number(command, arguments, LEARN_SEED, fore_count_parse, 0, &seed, error) !=
        FORE_OK)
        return FORE_INVALID;
    if (seed > UINT32_MAX)
        return fore_fail(error, FORE_INVALID, "--seed must be at most %u", UINT32_MAX);

    *misused = false;
    return python_hand_over(module, command, arguments, error);
}
