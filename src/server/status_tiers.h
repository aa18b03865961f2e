/* A node's tiers, and the sum of its pins, as `tiering` in its status. */

#ifndef FORE_SERVER_STATUS_TIERS_H
#define FORE_SERVER_STATUS_TIERS_H

#include <jansson.h>

#include "server/figures.h"

/* NULL without memory. */
json_t *fore_status_describe_tiers(const struct fore_figures *figures);

#endif
