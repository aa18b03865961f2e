/* Chooses between the nodes and the origin. A read tries the nodes that are up, in the object's own
 * order, and then the origin. Where the origin is hidden or refuses, the nodes are its only way, so
 * it keeps trying them, as it would an origin. In a cluster, the order is that of each block. */

#include "store/route.h"

#include <assert.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/random.h"
#include "store/delivery.h"
#include "store/members.h"
#include "store/page.h"
#include "store/path.h"
#include "store/url.h"

/* After the members, a job tries a seed: the members' own addresses may be out of its reach. */
#define PLACED_TRIES_MAX 4

static bool is_write(const struct fore_job *job)
{
    return job->request->operation >= FORE_PUT;
}

static bool spans_blocks(const struct fore_job *job)
{
    return job->request->operation == FORE_READ &&
           job->request->offset % FORE_PLACED_BYTES + job->length_bytes > FORE_PLACED_BYTES;
}

static bool may_go_to_peer(const struct fore_job *job)
{
    const char *version = job->request->version;

    return job->request->operation == FORE_READ && job->length_bytes > 0 && !spans_blocks(job) &&
           version != NULL && version[0] != 0;
}

/* Only a folder that is not here, or a bucket, can be hidden. */
static bool may_write_to_hidden_place(const struct fore_job *job)
{
    if (job->backend != &fore_file_backend)
        return job->backend == &fore_s3_backend;

    char *folder = fore_url_parent(job->request->url);
    struct stat status;
    bool is_here = folder != NULL && stat(folder, &status) == 0;

    free(folder);
    return !is_here;
}

/* A query may select what is served, and the node's mounts do not say what theirs is. */
static bool may_go_to_node(const struct fore_job *job)
{
    const struct fore_request *request = job->request;
    const struct fore_page *page = request->operation == FORE_LIST ? request->page : NULL;

    if (job->services->nodes->membership != NULL)
        return may_go_to_peer(job) && !request->is_bulk;
    if (is_write(job))
        return may_write_to_hidden_place(job);
    if (page != NULL && (page->leftovers || page->browsing != NULL ||
                         (page->cursor.length > 0 && page->node == NULL)))
        return false;
    if (!fore_url_is_path(request->url))
        return job->backend != &fore_http_backend || strchr(request->url, '?') == NULL;

    return !fore_path_is_confined(request->url) &&
           !fore_url_is_in_place(request->url, &job->services->settings);
}

void fore_route_begin(struct fore_job *job)
{
    struct fore_page *page = job->request->page;

    if (job->services->nodes == NULL)
        return;

    if (job->request->operation == FORE_LIST && page->cursor.length == 0) {
        page->node = NULL;
        fore_buffer_clear(&page->given_up_to);
    }

    if (may_go_to_node(job))
        job->route.origin = job->backend;
}

/* A node that knows the job's origin to be hidden, or NULL. */
static struct fore_node *find_hider(const struct fore_job *job)
{
    struct fore_nodes *nodes = job->services->nodes;

    for (size_t i = 0; i < nodes->seed_count; i++) {
        assert(nodes->all[i] != NULL);

        const struct fore_node_mount *mount =
            fore_node_find_mount(nodes->all[i], job->request->url);

        if (mount != NULL && mount->is_hidden)
            return nodes->all[i];
    }
    return NULL;
}

static struct fore_node *find_untried(struct fore_nodes *nodes)
{
    for (size_t i = 0; i < nodes->seed_count; i++) {
        if (nodes->all[i]->state == FORE_NODE_UNTRIED)
            return nodes->all[i];
    }
    return NULL;
}

static bool may_serve(const struct fore_node *node, const struct fore_job *job)
{
    return !node->has_answered || fore_node_find_mount(node, job->request->url) != NULL;
}

/* Rendezvous hashing: every client prefers the same node for an object, and when a node fails, only
 * its own objects move. Those that are down come last. */
static struct fore_node *find_best_seed(struct fore_job *job, bool insists)
{
    struct fore_nodes *nodes = job->services->nodes;
    struct fore_route *route = &job->route;
    uint64_t object = fore_hash(job->request->url, strlen(job->request->url));
    struct fore_node *best = NULL;
    uint64_t best_score = 0;

    for (size_t i = 0; i < nodes->seed_count; i++) {
        struct fore_node *node = nodes->all[i];
        bool is_down = node->state == FORE_NODE_DOWN;
        uint64_t score = fore_seed_derive(object, node->seed) >> 1 | (uint64_t)!is_down << 63;

        if (!may_serve(node, job) || fore_route_has_tried(route, node))
            continue;

        if (is_down && !insists) {
            route->missed = node;
        } else if (best == NULL || score > best_score) {
            best = node;
            best_score = score;
        }
    }
    return best;
}

static struct fore_node *find_best(struct fore_job *job)
{
    bool insists = job->route.insists || find_hider(job) != NULL;

    if (!job->route.is_placed)
        return find_best_seed(job, insists);
    if (job->route.tried.count >= PLACED_TRIES_MAX)
        return NULL;

    struct fore_node *node = fore_members_choose(job, false);

    if (node == NULL)
        node = find_best_seed(job, false);
    if (node == NULL && insists)
        node = fore_members_choose(job, true);
    return node == NULL && insists ? find_best_seed(job, true) : node;
}

/* A listing's cursor ties it to its node, so it needs no chart. */
static bool is_covered(const struct fore_job *job)
{
    return !is_write(job) && job->request->operation != FORE_LIST &&
           fore_members_cover(job->services->nodes, job->request->url);
}

/* A node that is being asked for a newer chart. That may have the very replicas that the job needs,
 * so it waits, but only once. */
static struct fore_node *find_informant(struct fore_job *job)
{
    struct fore_node *informant = job->services->nodes->informant;
    struct fore_route *route = &job->route;

    route->awaits_chart = route->is_placed && !route->has_awaited_chart && informant != NULL &&
                          informant->probe.under_way;
    route->has_awaited_chart |= route->awaits_chart;
    return route->awaits_chart ? informant : NULL;
}

bool fore_route_is_outdated(const struct fore_job *job)
{
    return job->route.awaits_chart || (!job->route.is_placed && is_covered(job));
}

/* A cursor means something only where it came from. Elsewhere the listing starts over. */
static void change_way(struct fore_job *job, const struct fore_backend *backend)
{
    struct fore_page *page = job->request->page;

    if (job->request->operation == FORE_LIST && page->node != job->route.node) {
        fore_buffer_clear(&page->cursor);
        page->node = job->route.node;
    }

    /* Files are read whole by each attempt. */
    if (backend == &fore_file_backend)
        fore_delivery_restart(job);

    job->backend = backend;
}

void fore_route_choose(struct fore_job *job, uint64_t now_ns)
{
    struct fore_nodes *nodes = job->services->nodes;
    struct fore_route *route = &job->route;

    if (route->origin == NULL)
        return;

    for (size_t i = 0; i < nodes->seed_count; i++)
        fore_node_refresh(nodes->all[i], now_ns);

    fore_members_refresh(nodes, now_ns);
    route->is_placed = is_covered(job);

    /* A write only waits for the nodes' first word. One to a hidden origin is then refused, rather
     * than made in another place of the same name. */
    route->node = find_informant(job);
    if (route->node == NULL)
        route->node = is_write(job) ? find_untried(nodes) : find_best(job);
    if (route->node == NULL)
        route->node = find_hider(job);
    if (route->node != NULL)
        route->failed_probes = route->node->failed_probes;

    route->is_placed &= route->node != NULL;
    route->is_to_peer = route->is_placed && nodes->membership != NULL;

    if (route->is_placed && spans_blocks(job) && !route->stays_whole && !route->awaits_chart) {
        route->node = NULL;
        change_way(job, &fore_stripes_backend);
    } else {
        change_way(job, route->node != NULL ? &fore_node_backend : route->origin);
    }
}

static bool judge_node(struct fore_attempt *attempt, enum fore_status status)
{
    struct fore_job *job = attempt->job;
    struct fore_route *route = &job->route;
    struct fore_node *node = route->node;
    bool failed = status == FORE_UNAVAILABLE;

    if (!failed && attempt->fault == FORE_FAULT_NONE)
        return false;

    /* One that would not wait has learned nothing about a node that was merely slow. */
    if (attempt->fault != FORE_FAULT_UNASKED && !(attempt->stalled && job->request->impatient))
        fore_node_blame(node, status, &attempt->error, failed);
    if (may_serve(node, job))
        route->missed = node;

    route->tried.bits[node->number / 64] |= UINT64_C(1) << node->number % 64;
    route->tried.count++;

    if (find_hider(job) == NULL || find_best(job) != NULL)
        return true;

    route->tried = (struct fore_tried){0};
    fore_error_prefix(&attempt->error, "the node %s, which is the only way to it",
                      fore_buffer_text(&node->url));
    return false;
}

static void judge_origin(struct fore_attempt *attempt, enum fore_status *status)
{
    struct fore_job *job = attempt->job;
    struct fore_route *route = &job->route;
    const struct fore_node *missed = route->missed;
    bool closed =
        *status == FORE_DENIED || (*status == FORE_NOT_FOUND && job->backend == &fore_file_backend);

    route->tried = (struct fore_tried){0};
    if (job->services->nodes->membership != NULL)
        return;

    route->insists = missed != NULL && missed->status == FORE_UNAVAILABLE &&
                     (*status == FORE_DENIED || attempt->unreachable);

    if (missed != NULL && missed->status != FORE_OK && (closed || *status == FORE_UNAVAILABLE))
        fore_error_append(&attempt->error, "; the node %s could not be used either: %s",
                          fore_buffer_text(&missed->url), missed->error.message);
    else if (missed == NULL && closed)
        fore_error_append(&attempt->error,
                          "; no node has a mount for it that FOREFEED_KEY may read");

    if (route->insists && *status == FORE_DENIED)
        *status = FORE_UNAVAILABLE;
}

bool fore_route_judge(struct fore_attempt *attempt, enum fore_status *status)
{
    const struct fore_job *job = attempt->job;

    if (attempt->fault == FORE_FAULT_MISROUTED || job->backend == &fore_stripes_backend)
        return attempt->fault == FORE_FAULT_MISROUTED;
    if (job->route.origin == NULL || is_write(job))
        return attempt->fault == FORE_FAULT_UNASKED;
    if (job->route.node != NULL)
        return judge_node(attempt, *status);

    judge_origin(attempt, status);
    return false;
}

/* Nodes list in order, so what they have given is all that sorts up to the last name. */
static enum fore_status drop_repeats(struct fore_page *page, struct fore_error *error)
{
    struct fore_page fresh = {0};
    struct fore_object_info info;
    size_t place = 0;
    const char *name;

    while ((name = fore_page_next(page, &place, &info)) != NULL) {
        if (strcmp(name, fore_buffer_text(&page->given_up_to)) <= 0)
            continue;

        fore_page_add(&fresh, name, &info);
        if (page->node != NULL) {
            fore_buffer_clear(&page->given_up_to);
            fore_buffer_append(&page->given_up_to, name, strlen(name));
        }
    }

    fore_buffer_fini(&page->entries);
    page->entries = fresh.entries;
    return page->entries.failed || page->given_up_to.failed ? fore_fail_memory(error) : FORE_OK;
}

enum fore_status fore_route_finish(struct fore_attempt *attempt)
{
    struct fore_job *job = attempt->job;
    struct fore_page *page = job->request->page;

    if (job->route.node != NULL)
        job->route.node->outages = 0;
    if (job->request->operation != FORE_LIST ||
        (page->node == NULL && page->given_up_to.length == 0))
        return FORE_OK;

    return drop_repeats(page, &job->request->error);
}

bool fore_route_is_lost(struct fore_attempt *attempt, uint64_t now_ns)
{
    const struct fore_route *route = &attempt->job->route;
    struct fore_node *node = route->node;

    if (attempt->waiting || now_ns < attempt->heard_at_ns + FORE_SUSPICION_NS)
        return false;
    if (node->failed_probes != route->failed_probes && node->state == FORE_NODE_DOWN)
        return true;

    if (now_ns >= node->probed_at_ns + FORE_SUSPICION_NS)
        fore_errand_start(&node->probe);
    return false;
}
