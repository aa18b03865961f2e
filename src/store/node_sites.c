/* Reads what the seeds' probes have found, from a thread other than the stores'. A seed's mounts
 * and its word on sites change only under the nodes' lock. */

#include "store/node_sites.h"

#include "base/numbers.h"
#include "base/observer.h"
#include "base/thread.h"
#include "store/nodes.h"

/* Once one seed has answered, a read could begin, so the others get only this much longer. */
#define STRAGGLER_PATIENCE_NS (100 * FORE_MILLISECOND_NS)

struct finding {
    const struct fore_node *node;
    bool is_final; /* no seed before it is still to answer */
    bool has_answer;
};

static void refresh_seeds(void *context)
{
    struct fore_nodes *nodes = context;

    nodes->is_inquiring = false;

    for (size_t i = 0; i < nodes->seed_count; i++)
        fore_node_refresh(nodes->all[i], fore_now_ns());
}

static enum fore_status start_probes(struct fore_nodes *nodes, struct fore_error *error)
{
    enum fore_status status = fore_services_start(nodes->services, error);

    if (status == FORE_OK && !atomic_exchange(&nodes->is_inquiring, true)) {
        nodes->inquiry = (struct fore_task){.run = refresh_seeds, .context = nodes};
        fore_services_post(nodes->services, &nodes->inquiry);
    }
    return status;
}

/* What lies in a site is a copy already. */
static bool copies(const struct fore_node *node, const char *run)
{
    const struct fore_node_mount *mount = fore_mounts_find(&node->mounts, run);

    return node->sites == FORE_SITES_SOME && mount != NULL && !mount->is_site;
}

/* Needs the lock. */
static struct finding look(const struct fore_nodes *nodes, const char *run)
{
    struct finding finding = {.is_final = true};

    for (size_t i = 0; i < nodes->seed_count && finding.node == NULL; i++) {
        const struct fore_node *node = nodes->all[i];

        finding.is_final &= node->sites != FORE_SITES_UNASKED;
        finding.has_answer |= node->sites == FORE_SITES_NONE || node->sites == FORE_SITES_SOME;
        finding.node = copies(node, run) ? node : NULL;
    }
    return finding;
}

enum fore_status fore_stores_find_site(struct fore_stores *stores, const char *run,
                                       const char **address, struct fore_error *error)
{
    struct fore_nodes *nodes = fore_stores_services(stores)->nodes;

    *address = NULL;
    if (nodes == NULL || nodes->seed_count == 0)
        return FORE_OK;

    enum fore_status status = start_probes(nodes, error);
    uint64_t deadline_ns = UINT64_MAX;
    struct finding finding = {0};

    while (status == FORE_OK) {
        uint64_t now_ns = fore_now_ns();

        pthread_mutex_lock(&nodes->lock);
        finding = look(nodes, run);
        if (finding.has_answer)
            deadline_ns = fore_min(deadline_ns, now_ns + STRAGGLER_PATIENCE_NS);

        bool is_over = finding.is_final || now_ns >= deadline_ns;

        if (!is_over)
            fore_wait_until(&nodes->probed, &nodes->lock,
                            fore_min(deadline_ns, now_ns + FORE_INTERRUPT_PERIOD_NS));
        pthread_mutex_unlock(&nodes->lock);

        if (is_over)
            break;
        status = fore_check_interrupt(error);
    }

    if (status == FORE_OK && finding.node != NULL)
        *address = fore_buffer_text(&finding.node->url);
    return status;
}
