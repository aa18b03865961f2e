/* Requests from one member to others, signed with the members' key. They block. */

#ifndef FORE_CLUSTER_CALLS_H
#define FORE_CLUSTER_CALLS_H

#include "cluster/cluster.h"

/* Paths under this one take the members' key, and no other. */
#define FORE_PEER_PATH "/-/peer/"

struct fore_peer_question {
    const char *method;
    const char *path;   /* needs no escapes, and has no query */
    const json_t *body; /* or NULL */
    uint64_t patience_ns;
};

/* Gives a new JSON object. An answer other than success is an error, in the member's words. */
FORE_MUST_USE enum fore_status fore_peer_ask(struct fore_cluster *cluster,
                                             const struct fore_member *member,
                                             const struct fore_peer_question *question,
                                             json_t **answer, struct fore_error *error);

/* The same, but the thread's observer can end it. */
FORE_MUST_USE enum fore_status fore_peer_ask_observed(struct fore_cluster *cluster,
                                                      const struct fore_member *member,
                                                      const struct fore_peer_question *question,
                                                      json_t **answer, struct fore_error *error);

/* Asks all of a chart's members but this one, side by side. Gives {NAME: ANSWER}, with
 * {"error": TEXT} for one that failed; or NULL without memory. */
json_t *fore_peers_ask(struct fore_cluster *cluster, const struct fore_chart *chart,
                       const struct fore_peer_question *question);

#endif
