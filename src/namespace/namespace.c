/* Opens and closes the namespace, and has what its parts share. */

#include "namespace/namespace.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "cache/folder.h"
#include "cache/tiering.h"
#include "namespace/backlog.h"
#include "namespace/register.h"
#include "namespace/scouts.h"
#include "store/url.h"

#define DEFAULT_MEMORY_BYTES (2 * FORE_GIB)
#define DEFAULT_MEMORY_SHARE 8

static uint64_t choose_memory_bytes(uint64_t given)
{
    uint64_t machine_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();

    return given != FORE_SIZE_DEFAULT
               ? given
               : fore_min(DEFAULT_MEMORY_BYTES, machine_bytes / DEFAULT_MEMORY_SHARE);
}

enum fore_status fore_namespace_open(const struct fore_namespace_options *options,
                                     struct fore_namespace **space, struct fore_error *error)
{
    struct fore_namespace *opened = calloc(1, sizeof *opened);
    struct fore_cache_options cache = {options->settings,
                                       choose_memory_bytes(options->memory_bytes),
                                       options->counters, options->observer, options->tiering};

    struct fore_tiering_settings usual;

    if (cache.tiering == NULL) {
        fore_tiering_settings_init(&usual);
        cache.tiering = &usual;
    }

    *space = NULL;
    if (opened == NULL)
        return fore_fail_memory(error);

    opened->settings = *options->settings;
    opened->observer = options->observer;
    opened->known = fore_register_open(opened);
    opened->backlog = fore_backlog_open(opened);
    opened->scouts = fore_scouts_open(opened);
    pthread_mutex_init(&opened->writing.lock, NULL);
    pthread_mutex_init(&opened->changes.lock, NULL);
    pthread_cond_init(&opened->writing.changed, NULL);

    enum fore_status status = opened->known && opened->backlog && opened->scouts
                                  ? fore_cache_open(&cache, &opened->cache, error)
                                  : fore_fail_memory(error);

    if (status == FORE_OK)
        status = fore_cache_start(opened->cache, error);

    if (status != FORE_OK) {
        fore_namespace_close(opened);
        return status;
    }

    opened->stores = fore_cache_stores(opened->cache);
    *space = opened;
    return FORE_OK;
}

void fore_namespace_close(struct fore_namespace *space)
{
    if (space == NULL)
        return;

    fore_scouts_close(space->scouts);
    fore_backlog_close(space->backlog);
    fore_register_close(space->known);
    fore_cache_close(space->cache);

    pthread_cond_destroy(&space->writing.changed);
    pthread_mutex_destroy(&space->writing.lock);
    pthread_mutex_destroy(&space->changes.lock);
    free(space);
}

enum fore_status fore_namespace_attach(struct fore_namespace *space, const struct fore_mount *mount,
                                       struct fore_error *error)
{
    enum fore_status status = fore_backlog_attach(space->backlog, mount, error);

    return status == FORE_OK ? FORE_OK
                             : fore_error_wrap(error, status, "%s", fore_url_show(mount->url).text);
}

void fore_namespace_warn_of_strays(struct fore_namespace *space)
{
    fore_backlog_warn_of_strays(space->backlog);
}

size_t fore_namespace_drain(struct fore_namespace *space, uint64_t patience_ns)
{
    return fore_backlog_await(space->backlog, "", patience_ns);
}

struct fore_namespace_report fore_namespace_report(struct fore_namespace *space)
{
    struct fore_namespace_report report = {fore_cache_fill(space->cache),
                                           .known_objects = fore_register_count(space->known)};

    fore_backlog_report(space->backlog, &report);
    return report;
}

struct fore_cache *fore_namespace_cache(struct fore_namespace *space)
{
    return space->cache;
}

struct fore_stores *fore_namespace_stores(struct fore_namespace *space)
{
    return space->stores;
}

enum fore_status fore_namespace_buffer(struct fore_namespace *space, char **folder,
                                       struct fore_error *error)
{
    return fore_buffer_folder_find(&space->settings, folder, error);
}

enum fore_status fore_target_init(struct fore_target *target, struct fore_location location,
                                  struct fore_error *error)
{
    enum fore_status status = fore_location_check(location, error);

    *target = (struct fore_target){.fresh_for_ns = location.mount->fresh_for_ns};
    if (status != FORE_OK)
        return status;

    target->root = fore_mount_root(location.mount);
    target->key = strdup(location.key);
    target->url = target->root != NULL ? fore_url_join(target->root, location.key) : NULL;

    return target->key != NULL && target->url != NULL ? FORE_OK : fore_fail_memory(error);
}

enum fore_status fore_target_init_writable(struct fore_target *target,
                                           struct fore_location location, struct fore_error *error)
{
    enum fore_status status = fore_target_init(target, location, error);

    if (status == FORE_OK && location.mount->writes == FORE_WRITES_NONE)
        return fore_fail(error, FORE_DENIED, "the mount is read-only");
    return status;
}

void fore_target_fini(struct fore_target *target)
{
    free((char *)target->root);
    free((char *)target->key);
    free((char *)target->url);
}
