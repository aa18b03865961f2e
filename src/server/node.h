/* A node: the namespace behind an HTTP server. */

#ifndef FORE_SERVER_NODE_H
#define FORE_SERVER_NODE_H

#include <pthread.h>

#include "lifecycle/keeper.h"
#include "namespace/namespace.h"
#include "server/config.h"
#include "server/watch.h"

struct fore_node {
    uint64_t started_ns; /* since 1970 */
    struct fore_counters counters;
    struct fore_namespace *space;
    struct fore_warmer *warmer;
    struct fore_pins *pins;
    struct fore_keeper *keeper;
    struct fore_cluster *cluster;   /* NULL outside one */
    struct fore_handover *handover; /* likewise */
    struct fore_sites *sites;       /* NULL without any */
    struct fore_watch *watch;
    struct fore_multiparts *multiparts;
    struct fore_transformer *transformer;
    struct fore_listener *_Atomic listener;
    atomic_uint reads;           /* that are under way */
    _Atomic uint64_t lent_bytes; /* that answers hold until they are sent */
    struct fore_transform_gauges transform_gauges;

    atomic_bool has_entered; /* its cluster, or has given up waiting for that */
    atomic_bool is_stopping;

    struct {
        pthread_mutex_t lock;
        struct fore_node_config *config;
    } shared;
};

/* Takes a reference to the config, and is serving when it returns. */
FORE_MUST_USE enum fore_status fore_node_open(struct fore_node_config *config,
                                              struct fore_node **node, struct fore_error *error);

/* Takes no more connections, and gives the requests under way, and then the pending writes, this
 * long in all. Takes NULL. */
void fore_node_close(struct fore_node *node, uint64_t patience_ns);

/* New requests follow its keys, mounts, token and logging, the cache its policy and prices, and
 * sites its evaluations. After a failure, the old one holds. */
FORE_MUST_USE enum fore_status fore_node_reconfigure(struct fore_node *node,
                                                     struct fore_node_config *config,
                                                     struct fore_error *error);

/* A reference to the present config. */
struct fore_node_config *fore_node_hold_config(struct fore_node *node);

uint16_t fore_node_port(const struct fore_node *node);
size_t fore_node_connections(const struct fore_node *node);

#endif
