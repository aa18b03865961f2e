/* The numbers of the metrics that a watch does not have, measured at each scrape. */

#ifndef FORE_SERVER_METRICS_SOURCES_H
#define FORE_SERVER_METRICS_SOURCES_H

#include "server/config.h"

struct fore_cluster;

struct fore_process_figures {
    uint64_t connections_max;
    uint64_t cpu_ns;
    uint64_t resident_bytes;
    uint64_t descriptors;
    uint64_t descriptors_max;
};

struct fore_cluster_figures {
    uint64_t members;
    uint64_t draining_members;
    uint64_t etcd_connected;
    uint64_t strangers;
    uint64_t hints;
    uint64_t hint_bytes;
    uint64_t hint_space_bytes;
};

struct fore_site_figures {
    uint64_t used_bytes;
    uint64_t size_bytes; /* 0 for no limit */
    uint64_t crossed_bytes;
    uint64_t copies;
    uint64_t failures;
    uint64_t saved_ns;
    uint64_t pending;
    uint64_t lag_ns;
    uint64_t errors;
};

/* Fills one for each of the config's sites. False without memory. */
bool fore_metrics_measure_sites(struct fore_sites *sites, const struct fore_node_config *config,
                                struct fore_site_figures *figures);

struct fore_process_figures fore_metrics_measure_process(const struct fore_node_config *config);
struct fore_cluster_figures fore_metrics_measure_cluster(struct fore_cluster *cluster);

#endif
