/* A node's sites and transfers as a key may see them, and those of a whole cluster. */

#ifndef FORE_SERVER_STATUS_SITES_H
#define FORE_SERVER_STATUS_SITES_H

#include "server/config.h"

/* As fore_sites_report gives it. A key that is bound is shown the runs and the sites under its own
 * mounts. NULL without sites, or without memory. */
json_t *fore_status_describe_sites(struct fore_sites *sites, const struct fore_node_config *config,
                                   const struct fore_key *key);

/* Adds what the key may know of a member's report, which may be NULL, to the cluster's. That starts
 * as NULL, and has the same form; each run and transfer also names its `node`. */
void fore_status_add_sites(json_t **sum, const json_t *report, const char *member,
                           const struct fore_node_config *config, const struct fore_key *key);

#endif
