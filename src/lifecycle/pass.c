/* Makes a pass. It has stores of its own, which ask no node, so that it sees the origin as it is.
 */

#include "lifecycle/pass.h"

#include <stdlib.h>

#include "lifecycle/cold_store.h"
#include "lifecycle/dispatch.h"
#include "lifecycle/inventory.h"
#include "lifecycle/runs.h"
#include "lifecycle/timetable_files.h"
#include "lifecycle/units.h"
#include "store/blocking.h"
#include "store/url.h"

#define CONNECTIONS 16
#define MEMORY_BYTES (128 * FORE_MIB)

uint64_t fore_pass_now_ns(const struct fore_pass *pass)
{
    return pass->spec->now_ns + pass->spec->ahead_ns + (fore_now_ns() - pass->started_ns);
}

static enum fore_status open_stores(struct fore_pass *pass, struct fore_error *error)
{
    struct fore_cache_options options = {
        .settings = &pass->settings, .memory_bytes = MEMORY_BYTES, .counters = &pass->counters};
    bool has_cold_store = pass->mount->cold_store[0] != 0;

    pass->settings = *pass->spec->settings;
    pass->settings.nodes[0] = 0;
    pass->settings.access_log[0] = 0;
    pass->settings.cache_size_bytes = 0;

    pass->root = fore_mount_root(pass->mount);
    pass->cold = has_cold_store ? fore_confined_root(pass->mount->cold_store) : NULL;
    if (pass->root == NULL || (has_cold_store && pass->cold == NULL))
        return fore_fail_memory(error);

    enum fore_status status = fore_cache_open(&options, &pass->cache, error);

    if (status == FORE_OK)
        status = fore_cache_start(pass->cache, error);
    if (status != FORE_OK)
        return status;

    pass->stores = fore_cache_stores(pass->cache);
    return fore_channel_open(pass->cache, CONNECTIONS, pass->spec->bytes_per_second, &pass->channel,
                             error);
}

static bool changes_origin(const struct fore_pass_spec *spec)
{
    bool changes = false;

    for (size_t i = 0; i < fore_chapter_count(spec->chapter); i++) {
        const struct fore_rule *rule = &fore_chapter_rules(spec->chapter)[i];

        changes |= rule->applies && rule->action != FORE_ACTION_DEMOTE;
    }
    return changes && !spec->is_dry && spec->chapter->mount.writes != FORE_WRITES_NONE;
}

/* A folder that is not there may be a disk that is not mounted, and is not to be made. */
static enum fore_status take_tenure(struct fore_pass *pass, bool *was_abandoned,
                                    struct fore_error *error)
{
    struct stat status;

    if (fore_url_is_path(pass->mount->url) && stat(pass->mount->url, &status) != 0)
        return fore_fail_errno(error, "%s", pass->mount->url);
    if (!changes_origin(pass->spec))
        return FORE_OK;

    return fore_tenure_open(pass->stores, pass->root, pass->settings.lease_ns, &pass->tenure,
                            was_abandoned, error);
}

static enum fore_status work(struct fore_pass *pass, bool was_abandoned, struct fore_error *error)
{
    enum fore_status status = pass->cold != NULL ? fore_cold_store_check(pass, error) : FORE_OK;

    /* Many policies do not allow unfinished uploads to be listed. */
    if (status == FORE_OK && pass->cold != NULL && pass->tenure != NULL && was_abandoned &&
        (status = fore_store_sweep(pass->stores, pass->cold, error)) == FORE_DENIED)
        status = FORE_OK;

    if (status == FORE_OK)
        status = fore_inventory_take(pass, error);
    if (status == FORE_OK)
        status = fore_units_find(pass, error);
    return status == FORE_OK ? fore_dispatch(pass, error) : status;
}

/* Also after an interruption. Without these times, objects only count as younger. */
static enum fore_status keep_ages(struct fore_pass *pass, struct fore_error *error)
{
    if (pass->shared.reclassed.count == 0)
        return FORE_OK;

    const struct fore_observer *observer = fore_observer_set(NULL);
    char *folder = fore_url_join(pass->root, FORE_RECLASSED_FOLDER);
    enum fore_status status =
        folder != NULL ? fore_timetable_store(pass->stores, folder, &pass->shared.reclassed, error)
                       : fore_fail_memory(error);

    fore_observer_set(observer);
    if (status == FORE_OK)
        status = fore_timetable_compact(pass->stores, folder, error);

    free(folder);
    return status;
}

static void close_pass(struct fore_pass *pass)
{
    fore_tenure_close(pass->tenure);
    fore_runs_close(pass);
    fore_inventory_fini(pass);
    fore_channel_close(pass->channel);
    fore_cache_close(pass->cache);

    fore_timetable_fini(&pass->shared.reads);
    fore_timetable_fini(&pass->shared.reclassed);
    fore_buffer_fini(&pass->members);
    fore_buffer_fini(&pass->units);
    fore_region_fini(&pass->memory);
    pthread_mutex_destroy(&pass->shared.lock);
    free(pass->root);
    free(pass->cold);
    free(pass);
}

static enum fore_status make(struct fore_pass *pass, struct fore_error *error)
{
    struct fore_error refusal;
    struct fore_error cause;
    bool was_abandoned = false;
    enum fore_status taken = take_tenure(pass, &was_abandoned, &refusal);

    /* A node has its own cache to see to, whoever has the origin. */
    bool goes_on = taken == FORE_OK || (taken == FORE_EXISTS && pass->spec->demote != NULL);
    enum fore_status status = goes_on ? work(pass, was_abandoned, error) : FORE_OK;
    enum fore_status kept = keep_ages(pass, &cause);

    if (status != FORE_OK || (taken == FORE_OK && kept == FORE_OK))
        return status;

    *error = taken != FORE_OK ? refusal : cause;
    return taken != FORE_OK ? taken : kept;
}

enum fore_status fore_pass_make(const struct fore_pass_spec *spec, struct fore_error *error)
{
    if (fore_chapter_count(spec->chapter) == 0)
        return FORE_OK;

    struct fore_pass *pass = calloc(1, sizeof *pass);
    if (pass == NULL)
        return fore_fail_memory(error);

    pass->spec = spec;
    pass->mount = &spec->chapter->mount;
    pass->started_ns = fore_now_ns();
    pthread_mutex_init(&pass->shared.lock, NULL);

    enum fore_status status = open_stores(pass, error);

    if (status == FORE_OK)
        status = make(pass, error);

    close_pass(pass);
    return status == FORE_OK
               ? FORE_OK
               : fore_error_wrap(error, status, "mount %s", spec->chapter->mount.name);
}
