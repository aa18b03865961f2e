/* The part of `forefeed status` that shows sites, and the checkpoints that cross to them. */

#ifndef FORE_CLI_STATUS_SITES_H
#define FORE_CLI_STATUS_SITES_H

#include <jansson.h>

/* Takes the member `sites` of the answer to GET /-/status or GET /-/cluster. */
void status_print_sites(const json_t *report);

#endif
