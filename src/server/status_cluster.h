/* The cluster as an operator sees it, and what members tell each other for that. Each page takes a
 * visit to a node that is in a cluster. */

#ifndef FORE_SERVER_STATUS_CLUSTER_H
#define FORE_SERVER_STATUS_CLUSTER_H

#include "cluster/calls.h"
#include "server/visit.h"

#define FORE_FIGURES_PATH FORE_PEER_PATH "figures"
#define FORE_DRAINING_PATH "/-/cluster/draining/"

/* The other members' figures, as they last gave them. Thread-safe. */
struct fore_census;

/* NULL without memory. */
struct fore_census *fore_census_open(void);

/* Takes NULL. */
void fore_census_close(struct fore_census *census);

/* The answer to GET /-/cluster, as far as the key may know it. It waits two seconds at most for a
 * member. NULL without memory. */
json_t *fore_status_describe_cluster(struct fore_node *node, const struct fore_node_config *config,
                                     const struct fore_key *key);

/* GET, PUT and DELETE under FORE_DRAINING_PATH, with a key. */
void fore_draining_answer(struct fore_visit *visit);

/* These two are for members. */
void fore_peer_answer_figures(struct fore_visit *visit);
void fore_peer_answer_handover(struct fore_visit *visit);

#endif
