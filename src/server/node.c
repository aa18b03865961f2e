/* Puts a node's parts together, and takes them apart again. */

#include "server/node.h"

#include <stdlib.h>

#include "base/clock.h"
#include "cluster/cluster.h"
#include "cluster/handover.h"
#include "cluster/pins_book.h"
#include "namespace/pins.h"
#include "server/config_cluster.h"
#include "server/listener.h"
#include "server/multiparts.h"
#include "server/node_lifecycle.h"
#include "server/node_sites.h"
#include "server/offload.h"

static enum fore_status attach_mounts(struct fore_node *node, const struct fore_node_config *config,
                                      struct fore_error *error)
{
    for (size_t i = 0; i < config->mount_count; i++) {
        enum fore_status status = fore_namespace_attach(node->space, &config->mounts[i], error);

        if (status != FORE_OK)
            return fore_error_wrap(error, status, "mount %s", config->mounts[i].name);
    }

    return node->cluster != NULL
               ? fore_cluster_set_mounts(node->cluster, config->mounts, config->mount_count, error)
               : FORE_OK;
}

/* The cluster borrows from the first config, which the listener holds to the end. */
static enum fore_status open_cluster(struct fore_node *node, const struct fore_node_config *config,
                                     struct fore_error *error)
{
    char *url = fore_config_advertised_url(config, fore_node_port(node));
    struct fore_cluster_options options = {&config->cluster, node->space, node->warmer,
                                           &fore_log_observer, url};
    enum fore_status status =
        url != NULL ? fore_cluster_open(&options, &node->cluster, error) : fore_fail_memory(error);

    if (status == FORE_OK && (node->handover = fore_handover_open(node->cluster)) == NULL)
        status = fore_fail_memory(error);
    if (status == FORE_OK)
        fore_pins_use_book(node->pins, fore_pin_book_on_board(node->cluster->board));

    free(url);
    return status;
}

static enum fore_status start(struct fore_node *node, struct fore_node_config *config,
                              struct fore_error *error)
{
    struct fore_namespace_options options = {&config->settings, config->memory_bytes,
                                             &node->counters, &fore_log_observer, &config->tiering};
    enum fore_status status = fore_namespace_open(&options, &node->space, error);

    if (status == FORE_OK)
        status = fore_warmer_open(node->space, &node->warmer, error);
    if (status == FORE_OK)
        status = fore_pins_open(node->space, node->warmer, &node->pins, error);
    if (status == FORE_OK)
        status = fore_node_open_keeper(node, config, error);

    /* A member's name may have its port in it, and the stores need that before any request. */
    if (status == FORE_OK)
        status = fore_listener_open(node, config, &node->listener, error);
    if (status == FORE_OK && config->cluster.name != NULL)
        status = open_cluster(node, config, error);

    if (status == FORE_OK)
        status = attach_mounts(node, config, error);
    if (status == FORE_OK)
        fore_namespace_warn_of_strays(node->space);
    if (status == FORE_OK)
        status = fore_multiparts_open(node->space, &node->multiparts, error);
    if (status == FORE_OK)
        status = fore_node_open_sites(node, config, error);
    if (status == FORE_OK)
        status = fore_watch_open(node, &node->watch, error);
    if (status == FORE_OK && (node->transformer = fore_transformer_open(node, config)) == NULL)
        status = fore_fail_memory(error);
    if (status == FORE_OK)
        status = fore_node_follow_rules(node, config, error);
    if (status == FORE_OK)
        status = fore_listener_serve(node->listener, error);

    if (status == FORE_OK && node->cluster != NULL)
        fore_cluster_enter(node->cluster);

    node->has_entered = true;

    /* Only a member knows which blocks of a pin are its own. */
    if (status == FORE_OK)
        status = fore_pins_set_mounts(node->pins, config->mounts, config->mount_count, error);
    return status == FORE_OK ? fore_node_declare(node, config, error) : status;
}

enum fore_status fore_node_open(struct fore_node_config *config, struct fore_node **node,
                                struct fore_error *error)
{
    struct fore_node *opened = calloc(1, sizeof *opened);

    *node = NULL;
    if (opened == NULL)
        return fore_fail_memory(error);

    opened->started_ns = fore_wall_ns();
    pthread_mutex_init(&opened->shared.lock, NULL);
    opened->shared.config = fore_node_config_ref(config);
    fore_log_set_level(config->log_level);

    const struct fore_observer *outer = fore_observer_set(&fore_log_observer);
    enum fore_status status = start(opened, config, error);

    fore_observer_set(outer);

    if (status == FORE_OK)
        *node = opened;
    else
        fore_node_close(opened, 0);
    return status;
}

static void drain(struct fore_node *node, uint64_t deadline_ns)
{
    const struct fore_observer *outer = fore_observer_set(&fore_log_observer);
    uint64_t now_ns = fore_now_ns();
    size_t left = fore_namespace_drain(node->space, deadline_ns - fore_min(now_ns, deadline_ns));

    if (left > 0)
        fore_log(FORE_LOG_WARNING, "writes_pending",
                 json_pack("{s:I, s:s}", "objects", (json_int_t)left, "message",
                           "they stay in the buffer, and go to their origin after the next start"));
    fore_observer_set(outer);
}

void fore_node_close(struct fore_node *node, uint64_t patience_ns)
{
    uint64_t deadline_ns = fore_now_ns() + patience_ns;

    if (node == NULL)
        return;

    node->is_stopping = true;
    fore_pins_stop(node->pins);
    fore_cluster_leave(node->cluster);
    fore_transformer_stop(node->transformer);
    fore_sites_stop(node->sites);
    fore_listener_stop(node->listener, deadline_ns);
    fore_transformer_close(node->transformer);
    fore_sites_close(node->sites);

    if (node->watch != NULL)
        fore_watch_close(node->watch);

    fore_keeper_close(node->keeper);
    fore_pins_close(node->pins);
    fore_handover_close(node->handover);
    fore_cluster_close(node->cluster);
    fore_warmer_close(node->warmer);

    if (node->space != NULL)
        drain(node, deadline_ns);

    fore_listener_close(node->listener);
    fore_multiparts_close(node->multiparts);
    fore_namespace_close(node->space);
    fore_node_config_unref(node->shared.config);
    pthread_mutex_destroy(&node->shared.lock);
    free(node);
}

enum fore_status fore_node_reconfigure(struct fore_node *node, struct fore_node_config *config,
                                       struct fore_error *error)
{
    enum fore_status status = attach_mounts(node, config, error);

    if (status == FORE_OK)
        status = fore_node_declare(node, config, error);
    if (status == FORE_OK)
        status = fore_pins_set_mounts(node->pins, config->mounts, config->mount_count, error);
    if (status == FORE_OK)
        status = fore_node_follow_rules(node, config, error);
    if (status != FORE_OK)
        return status;

    pthread_mutex_lock(&node->shared.lock);
    struct fore_node_config *old = node->shared.config;

    node->shared.config = fore_node_config_ref(config);
    pthread_mutex_unlock(&node->shared.lock);

    fore_cache_retune(fore_namespace_cache(node->space), &config->tiering);
    fore_log_set_level(config->log_level);
    fore_node_config_unref(old);
    return FORE_OK;
}

struct fore_node_config *fore_node_hold_config(struct fore_node *node)
{
    pthread_mutex_lock(&node->shared.lock);
    struct fore_node_config *config = fore_node_config_ref(node->shared.config);
    pthread_mutex_unlock(&node->shared.lock);

    return config;
}

uint16_t fore_node_port(const struct fore_node *node)
{
    return fore_listener_port(node->listener);
}

size_t fore_node_connections(const struct fore_node *node)
{
    return node->listener != NULL ? fore_listener_connections(node->listener) : 0;
}
