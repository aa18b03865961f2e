/* Finds the node that keeps copies of a run's checkpoints. */

#ifndef FORE_STORE_NODE_SITES_H
#define FORE_STORE_NODE_SITES_H

#include "store/store.h"

/* Gives the first of the settings' nodes that has sites and a mount for the run, or NULL. The
 * address lives as long as the stores. It sends only the probes that a read would send. */
FORE_MUST_USE enum fore_status fore_stores_find_site(struct fore_stores *stores, const char *run,
                                                     const char **address,
                                                     struct fore_error *error);

#endif
