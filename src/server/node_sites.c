/* A node's sites. In a cluster each run has one owner: the member with the strongest claim to it.
 */

#include "server/node_sites.h"

#include <stdlib.h>

#include "cluster/cluster.h"
#include "format/checkpoint_manifest.h"
#include "server/config_sites.h"
#include "server/runs.h"
#include "store/url.h"

bool fore_node_find_owner(struct fore_node *node, const char *run, struct fore_member *owner)
{
    if (node->cluster == NULL)
        return false;

    struct fore_chart *chart = fore_cluster_hold_chart(node->cluster);
    const struct fore_member *members = fore_chart_members(chart);
    uint64_t lot = fore_placement_block(fore_placement_object(run), 0);
    uint16_t place;
    bool is_another =
        fore_placement_rank(members, fore_chart_member_count(chart), lot, &place, 1) == 1 &&
        strcmp(members[place].name, node->cluster->name) != 0;

    if (is_another)
        *owner = members[place];

    fore_chart_unref(chart);
    return is_another;
}

/* Until it has heard of the others, a member would take every run for its own. */
static bool owns(void *context, const char *run)
{
    struct fore_node *node = context;
    struct fore_member owner;

    return node->has_entered && !fore_node_find_owner(node, run, &owner);
}

static bool may_write(void *context, const char *run)
{
    struct fore_node_config *config = fore_node_hold_config(context);
    bool is_writable = false;

    for (size_t i = 0; !is_writable && i < config->mount_count; i++)
        is_writable = config->mounts[i].writes != FORE_WRITES_NONE &&
                      fore_folder_holds(config->mounts[i].url, run);

    fore_node_config_unref(config);
    return is_writable;
}

enum fore_status fore_node_open_sites(struct fore_node *node, const struct fore_node_config *config,
                                      struct fore_error *error)
{
    struct fore_sites_options options = {
        .cache = fore_namespace_cache(node->space),
        .settings = &config->settings,
        .observer = &fore_log_observer,
        .sites = config->sites,
        .site_count = config->site_count,
        .remembers = true,
        .owns = node->cluster != NULL ? owns : NULL,
        .may_write = may_write,
        .context = node,
    };

    return config->site_count > 0 ? fore_sites_open(&options, &node->sites, error) : FORE_OK;
}

enum fore_status fore_node_declare(struct fore_node *node, const struct fore_node_config *config,
                                   struct fore_error *error)
{
    if (node->sites == NULL)
        return FORE_OK;

    enum fore_status status =
        fore_sites_declare(node->sites, config->evaluations, config->evaluation_count, error);

    return status == FORE_OK ? FORE_OK : fore_error_wrap(error, status, "evaluations");
}

void fore_node_note_read(struct fore_node *node, const struct fore_node_config *config,
                         struct fore_location location)
{
    const char *slash = node->sites != NULL ? strrchr(location.key, '/') : NULL;
    struct fore_error ignored;

    if (slash == NULL || strcmp(slash + 1, FORE_CHECKPOINT_MANIFEST_NAME) != 0)
        return;

    char *url = fore_url_join(location.mount->url, location.key);
    char *checkpoint = url != NULL ? fore_url_parent(url) : NULL;
    char *run = checkpoint != NULL ? fore_url_parent(checkpoint) : NULL;

    /* A copy is a run too, but not one to copy. */
    if (run != NULL && fore_config_check_apart(config, run, &ignored) == FORE_OK)
        fore_sites_note_read(node->sites, url);

    free(run);
    free(checkpoint);
    free(url);
}

struct fore_stand_in *fore_node_find_stand_in(struct fore_node *node, struct fore_location location,
                                              uint64_t size_bytes)
{
    char *url = node->sites != NULL ? fore_url_join(location.mount->url, location.key) : NULL;
    struct fore_stand_in *stand_in =
        url != NULL ? fore_stand_in_open(node->sites, url, size_bytes) : NULL;

    free(url);
    return stand_in;
}
