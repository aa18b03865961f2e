/* Keeps the nodes' states. A node that failed rests, for longer each time, and is used again only
 * after it has answered a probe that no read had to wait for. */

#include "store/nodes.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/numbers.h"
#include "base/observer.h"
#include "base/random.h"
#include "net/address.h"
#include "net/aws_keys.h"
#include "net/node_call.h"
#include "store/members.h"
#include "store/node_text.h"

#define FIRST_REST_NS (2 * FORE_SECOND_NS)
#define REST_DOUBLINGS_MAX 5
#define MOUNTS_FRESH_NS (60 * FORE_SECOND_NS)

/* A dataset and its loaders each have stores of their own, and still warn only once of a node. */
static _Atomic uint64_t warned_of[256];

/* In a storm, a probe may queue behind the node's replies for longer than it waits. Giving the node
 * up would then only move its load to the others. */
static bool is_merely_busy(const struct fore_node *node, uint64_t now_ns)
{
    return node->state == FORE_NODE_UP && node->probe.outcome.status == FORE_UNAVAILABLE &&
           now_ns < node->heard_at_ns + FORE_SUSPICION_NS;
}

static void publish_findings(struct fore_node *node, bool has_answer)
{
    struct fore_buffer old = node->mounts;

    pthread_mutex_lock(&node->nodes->lock);
    node->sites = FORE_SITES_UNTOLD;

    if (has_answer) {
        node->mounts = node->found_mounts;
        node->found_mounts = old;
        node->sites = node->found_sites ? FORE_SITES_SOME : FORE_SITES_NONE;
    }

    pthread_cond_broadcast(&node->nodes->probed);
    pthread_mutex_unlock(&node->nodes->lock);
}

static void conclude_probe(struct fore_errand *probe)
{
    struct fore_node *node = (struct fore_node *)probe;

    node->probed_at_ns = fore_now_ns();

    if (is_merely_busy(node, node->probed_at_ns)) {
        node->probed_at_ns = node->heard_at_ns;
        return;
    }

    if (probe->outcome.status != FORE_OK) {
        node->failed_probes++;
        if (probe->outcome.status != FORE_INTERRUPTED)
            fore_node_blame(node, probe->outcome.status, &probe->outcome.error, true);

        publish_findings(node, false);
        return;
    }

    publish_findings(node, true);
    node->state = FORE_NODE_UP;
    node->has_answered = true;

    if (node->found_chart != NULL)
        fore_members_consider(node, node->found_chart);

    fore_chart_unref(node->found_chart);
    node->found_chart = NULL;
}

static void clear_node(struct fore_node *node)
{
    fore_node_mounts_clear(&node->mounts);
    fore_node_mounts_clear(&node->found_mounts);
    fore_chart_unref(node->found_chart);
    fore_buffer_fini(&node->url);
}

/* A new one, or at the limit the member that left first. A job that still points to that one blames
 * the wrong node at worst. */
static struct fore_node *find_room(struct fore_nodes *nodes)
{
    struct fore_node *room = NULL;

    if (nodes->count < FORE_NODES_MAX) {
        if ((room = calloc(1, sizeof *room)) != NULL) {
            room->number = nodes->count;
            nodes->all[nodes->count++] = room;
        }
        return room;
    }

    for (size_t i = nodes->seed_count; i < nodes->count; i++) {
        struct fore_node *node = nodes->all[i];

        if (!node->probe.under_way && node->own_load == 0 &&
            (room == NULL || node->charted_at_ns < room->charted_at_ns))
            room = node;
    }
    return room;
}

struct fore_node *fore_nodes_take(struct fore_nodes *nodes, const char *url)
{
    uint64_t seed = fore_hash(url, strlen(url));
    struct fore_buffer copy = {0};

    for (size_t i = 0; i < nodes->count; i++) {
        if (nodes->all[i]->seed == seed && strcmp(fore_buffer_text(&nodes->all[i]->url), url) == 0)
            return nodes->all[i];
    }

    fore_buffer_print(&copy, "%s", url);

    struct fore_node *node = copy.failed ? NULL : find_room(nodes);

    if (node == NULL) {
        fore_buffer_fini(&copy);
        return NULL;
    }

    clear_node(node);
    *node = (struct fore_node){
        {.services = nodes->services, .run = fore_node_ask_for_mounts, .conclude = conclude_probe},
        .nodes = nodes,
        .number = node->number,
        .url = copy,
        .seed = seed,
    };
    return node;
}

/* A job's ranks take consecutive turns, and any other reader one at random. */
static uint64_t choose_turn(const struct fore_nodes *nodes)
{
    const char *rank = getenv("RANK") != NULL ? getenv("RANK") : getenv("SLURM_PROCID");
    uint64_t turn;

    if (rank != NULL && fore_decimal_parse(rank, &turn))
        return turn;
    return (uint32_t)fore_seed_derive(fore_wall_ns(), (uintptr_t)nodes);
}

struct fore_nodes *fore_nodes_new(struct fore_services *services)
{
    struct fore_nodes *nodes = calloc(1, sizeof *nodes);

    if (nodes != NULL) {
        nodes->services = services;
        nodes->turn = choose_turn(nodes);
        pthread_mutex_init(&nodes->lock, NULL);
        pthread_cond_init(&nodes->probed, NULL);
    }
    return nodes;
}

enum fore_status fore_nodes_open(struct fore_services *services, struct fore_nodes **nodes,
                                 struct fore_error *error)
{
    struct fore_texts seeds = {0};
    struct fore_nodes *opened = NULL;
    enum fore_status status = fore_node_list_parse(services->settings.nodes, &seeds, error);

    if (status == FORE_OK && seeds.count > 0 && (opened = fore_nodes_new(services)) == NULL)
        status = fore_fail_memory(error);
    if (opened != NULL)
        status = fore_node_key_parse(services->settings.node_key, &opened->keys, error);

    for (size_t i = 0; status == FORE_OK && i < seeds.count; i++) {
        if (fore_nodes_take(opened, seeds.items[i]) == NULL)
            status = fore_fail_memory(error);
        opened->seed_count = opened->count;
    }

    if (status != FORE_OK)
        fore_nodes_close(opened);

    *nodes = status == FORE_OK ? opened : NULL;
    fore_texts_fini(&seeds);
    return status;
}

void fore_nodes_close(struct fore_nodes *nodes)
{
    if (nodes == NULL)
        return;

    for (size_t i = 0; i < nodes->count; i++) {
        clear_node(nodes->all[i]);
        free(nodes->all[i]);
    }

    fore_membership_close(nodes->membership);
    fore_chart_unref(nodes->chart);
    fore_aws_keys_fini(&nodes->keys);
    pthread_cond_destroy(&nodes->probed);
    pthread_mutex_destroy(&nodes->lock);
    free(nodes);
}

void fore_nodes_tell(struct fore_nodes *nodes)
{
    if (nodes == NULL || !nodes->has_warning)
        return;

    const struct fore_observer *observer = fore_observer_set(NULL);

    fore_observer_set(observer);
    if (observer == NULL || observer->warn == NULL)
        return;

    pthread_mutex_lock(&nodes->lock);
    struct fore_error warning = nodes->warning;
    bool is_ours = atomic_exchange(&nodes->has_warning, false);
    pthread_mutex_unlock(&nodes->lock);

    if (is_ours)
        fore_warn("%s", warning.message);
}

static void warn(const struct fore_node *node)
{
    struct fore_nodes *nodes = node->nodes;
    uint64_t mark = fore_seed_derive(node->seed, nodes->services->settings.lineage);

    bool was_warned = atomic_exchange(&warned_of[mark % FORE_COUNT_OF(warned_of)], mark) == mark;

    /* A member runs for months, and tells of each new outage. */
    if (was_warned && (nodes->membership == NULL || node->outages > 0))
        return;

    pthread_mutex_lock(&nodes->lock);
    if (atomic_exchange(&nodes->has_warning, true))
        fore_error_append(&nodes->warning, "; nor can the node %s", fore_buffer_text(&node->url));
    else
        fore_error_format(&nodes->warning,
                          "the node %s cannot be used (%s); going on without it until it can",
                          fore_buffer_text(&node->url), node->error.message);
    pthread_mutex_unlock(&nodes->lock);

    fore_observer_set(nodes->services->observer);
    fore_nodes_tell(nodes);
    fore_observer_set(NULL);
}

void fore_node_blame(struct fore_node *node, enum fore_status status,
                     const struct fore_error *error, bool rests)
{
    uint64_t now_ns = fore_now_ns();

    node->status = status;
    node->error = *error;
    fore_count(node->nodes->services->counters, FORE_COUNTER_NODE_FAILURES, 1);
    warn(node);

    /* The requests that were in flight together are one outage. */
    if (rests && now_ns >= node->rest_until_ns)
        node->rest_until_ns =
            now_ns + (FIRST_REST_NS << fore_min(node->outages++, REST_DOUBLINGS_MAX));
    if (rests)
        node->state = FORE_NODE_DOWN;
}

void fore_node_refresh(struct fore_node *node, uint64_t now_ns)
{
    uint64_t due_ns =
        node->state == FORE_NODE_UP ? node->probed_at_ns + MOUNTS_FRESH_NS : node->rest_until_ns;

    if (now_ns >= due_ns)
        fore_errand_start(&node->probe);
}

enum fore_status fore_nodes_sign(const struct fore_nodes *nodes, struct fore_signer *signer,
                                 const char *lines, struct fore_exchange *exchange)
{
    const char *job = nodes->membership != NULL ? "" : nodes->services->settings.job;

    if (job[0] != 0)
        fore_buffer_print(&exchange->headers, "x-forefeed-job: %s\n", job);

    if (nodes->membership != NULL) {
        exchange->is_to_peer = true;
        exchange->direct = true;
        exchange->ca_file = nodes->membership->ca_file;
    }

    return fore_exchange_sign(exchange, signer, &nodes->keys, lines, exchange->error);
}
