/* The nodes that reads may go through: what each has mounted, and whether it answers. Seeds are
 * those that the settings name, and members those of a cluster's chart. Unless it says otherwise, a
 * function belongs to the stores' thread. */

#ifndef FORE_STORE_NODES_H
#define FORE_STORE_NODES_H

#include "base/clock.h"
#include "net/http.h"
#include "store/chart.h"
#include "store/errand.h"
#include "store/protocol.h"

#define FORE_SEEDS_MAX 64

/* A node that has been silent for this long is asked whether it is still there. */
#define FORE_SUSPICION_NS FORE_SECOND_NS

struct fore_node_mount {
    char *name;
    char *url;
    char id[FORE_MOUNT_ID_BYTES]; /* may be empty */

    /* Its URL leads elsewhere without the node: the folder is not here, or the node's S3 endpoint
     * is not ours. */
    bool is_hidden;

    bool is_site; /* the node keeps copies of checkpoints there */
};

/* Whether a node has sites, by its latest probe. */
enum fore_node_sites {
    FORE_SITES_UNASKED,
    FORE_SITES_UNTOLD, /* the probe failed */
    FORE_SITES_NONE,
    FORE_SITES_SOME,
};

enum fore_node_state {
    FORE_NODE_UNTRIED,
    FORE_NODE_UP,
    FORE_NODE_DOWN,
};

/* It stays where it is until the nodes close. */
struct fore_node {
    struct fore_errand probe; /* first, so that it leads back here; it asks for the mounts */
    struct fore_nodes *nodes;
    size_t number;
    struct fore_buffer url;
    uint64_t seed;

    enum fore_node_state state;
    bool has_answered;

    /* These change under the nodes' lock, with which any thread may read a seed's. */
    struct fore_buffer mounts; /* of fore_node_mount */
    enum fore_node_sites sites;

    /* The worker's, while a probe is under way. */
    struct fore_buffer found_mounts;
    struct fore_chart *found_chart;
    bool found_sites;

    uint64_t charted_at_ns; /* when a chart last had it */
    uint32_t own_load;      /* our reads that are under way there */
    uint32_t told_load;
    uint64_t told_at_ns;

    uint64_t heard_at_ns; /* when bytes of an object last came from it */
    uint64_t probed_at_ns;
    uint64_t failed_probes;
    uint64_t outages; /* since the last read that succeeded */
    uint64_t rest_until_ns;

    /* The latest failure. */
    enum fore_status status;
    struct fore_error error;
};

struct fore_nodes {
    struct fore_services *services;
    struct fore_aws_keys keys; /* empty without FOREFEED_KEY */
    struct fore_signer signer;

    /* A warning waits here for a thread that has an observer, unless the stores have one. */
    pthread_mutex_t lock;
    atomic_bool has_warning;
    struct fore_error warning;

    /* For threads that wait for the seeds' word on sites. */
    pthread_cond_t probed;
    struct fore_task inquiry;
    atomic_bool is_inquiring;

    /* The seeds come first. */
    struct fore_node *all[FORE_NODES_MAX];
    size_t count;
    size_t seed_count;

    struct fore_chart *chart; /* NULL outside a cluster */
    struct fore_node *charted[FORE_MEMBERS_MAX];
    uint64_t confirmed_ns; /* when a node last had the same */
    uint64_t turn;

    /* The chart's, for probes to name. */
    _Atomic uint64_t revision;
    _Atomic uint32_t fingerprint;

    /* The mounts of a member that has not told its own: a seed's, or in a node its own. */
    const struct fore_buffer *usual_mounts;

    /* The node that was last asked for a newer chart, and when. */
    struct fore_node *informant;
    uint64_t informant_asked_ns;

    struct fore_membership *membership; /* NULL unless these are a member's stores */
};

/* Gives NULL if the settings name no node. Sends nothing. */
FORE_MUST_USE enum fore_status fore_nodes_open(struct fore_services *services,
                                               struct fore_nodes **nodes, struct fore_error *error);
void fore_nodes_close(struct fore_nodes *nodes);

/* With no seeds and no key. NULL without memory. */
struct fore_nodes *fore_nodes_new(struct fore_services *services);

/* The node with that URL, made if need be. NULL without memory, or past the limit. */
struct fore_node *fore_nodes_take(struct fore_nodes *nodes, const char *url);

/* From any thread: gives the waiting warning to its observer. */
void fore_nodes_tell(struct fore_nodes *nodes);

/* From any thread that owns the signer: prepares the exchange, and signs it with these other lines.
 */
FORE_MUST_USE enum fore_status fore_nodes_sign(const struct fore_nodes *nodes,
                                               struct fore_signer *signer, const char *lines,
                                               struct fore_exchange *exchange);

/* The innermost mount that the URL is or lies under, or NULL. */
const struct fore_node_mount *fore_mounts_find(const struct fore_buffer *list, const char *url);
const struct fore_node_mount *fore_node_find_mount(const struct fore_node *node, const char *url);

/* Starts a probe if the node's mounts are unknown or old, or if its rest is over. */
void fore_node_refresh(struct fore_node *node, uint64_t now_ns);

/* Notes a failure, and warns of the first. A node that is put to rest is passed over for a while.
 */
void fore_node_blame(struct fore_node *node, enum fore_status status,
                     const struct fore_error *error, bool rests);

/* The two halves of a probe. */
void fore_node_ask_for_mounts(struct fore_errand *probe);
void fore_node_mounts_clear(struct fore_buffer *mounts);

/* Copies the texts. False without memory. */
FORE_MUST_USE bool fore_node_mounts_add(struct fore_buffer *mounts, const char *name,
                                        const char *url, const char *id, bool is_hidden);

static inline bool fore_route_has_tried(const struct fore_route *route,
                                        const struct fore_node *node)
{
    return (route->tried.bits[node->number / 64] >> node->number % 64 & 1) != 0;
}

#endif
