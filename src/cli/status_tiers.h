/* The part of `forefeed status` that shows a node's tiers, their bill and its pins. */

#ifndef FORE_CLI_STATUS_TIERS_H
#define FORE_CLI_STATUS_TIERS_H

#include <jansson.h>

/* Takes those two members of the answer to GET /-/status. */
void status_print_tiers(const json_t *tiering, const json_t *totals);

#endif
