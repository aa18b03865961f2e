/* A node's figures in Prometheus's text format. */

#ifndef FORE_SERVER_METRICS_H
#define FORE_SERVER_METRICS_H

#include "cluster/cluster.h"
#include "server/config.h"
#include "server/figures.h"

#define FORE_METRICS_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* Adds what the kernel says about this process. The cluster and the sites may be NULL. */
void fore_metrics_write(const struct fore_figures *figures, const struct fore_node_config *config,
                        struct fore_cluster *cluster, struct fore_sites *sites,
                        struct fore_buffer *text);

#endif
