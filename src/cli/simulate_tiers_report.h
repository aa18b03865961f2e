/* Prints the advice of `forefeed simulate tiers`. Both forms say that nothing was measured. */

#ifndef FORE_CLI_SIMULATE_TIERS_REPORT_H
#define FORE_CLI_SIMULATE_TIERS_REPORT_H

#include "advice/advice.h"

FORE_MUST_USE enum fore_status tiers_print_text(const struct fore_advice *advice,
                                                struct fore_error *error);
FORE_MUST_USE enum fore_status tiers_print_json(const struct fore_advice *advice,
                                                struct fore_error *error);

#endif
