/* Which runs a node's mounts hold, and who may name them. A key of NULL stands for the node itself.
 * No I/O. */

#ifndef FORE_SERVER_RUNS_H
#define FORE_SERVER_RUNS_H

#include "server/config.h"

/* Whether one of the key's own mounts holds the URL. That anyone may read a mount does not count.
 */
bool fore_url_is_mounted(const struct fore_node_config *config, const struct fore_key *key,
                         const char *url);

/* Takes an origin's URL, or s3://MOUNT/key, and gives the run's URL at its origin as a new string.
 * FORE_DENIED if it is under no mount that the key may read, and FORE_INVALID if it overlaps a
 * site.
 */
FORE_MUST_USE enum fore_status fore_run_resolve(const struct fore_node_config *config,
                                                const struct fore_key *key, const char *text,
                                                const struct fore_mount **mount, char **run,
                                                struct fore_error *error);

#endif
