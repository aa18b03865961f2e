/* Opens and closes a cache's folders, and starts the threads that look after them. */

#include <stdlib.h>

#include "base/observer.h"
#include "base/thread.h"
#include "cache/tiers_state.h"

static void open_only_folder(struct fore_tiers *tiers, const struct fore_settings *settings)
{
    struct fore_error error;

    if (settings->cache_size_bytes == 0)
        return;

    struct fore_disk *disk = fore_disk_new(settings, tiers->counters, fore_tiers_history(tiers));

    if ((disk != NULL ? fore_disk_attach(disk, &error) : fore_fail_memory(&error)) == FORE_OK) {
        tiers->each[tiers->count++].disk = disk;
        return;
    }

    fore_warn("cannot use the cache folder, so only RAM is caching: %s", error.message);
    fore_disk_close(disk);
}

/* One that cannot be used yet is kept, and the warden goes on trying it. */
static bool open_named_folders(struct fore_tiers *tiers, struct fore_settings settings)
{
    for (size_t place = 0; place < tiers->settings.folder_count; place++) {
        const struct fore_folder_settings *folder = &tiers->settings.folders[place];
        struct fore_error error;

        memcpy(settings.cache_dir, folder->dir, sizeof settings.cache_dir);
        settings.cache_size_bytes = folder->size_bytes;

        tiers->each[place].disk = fore_disk_new(&settings, tiers->counters, &tiers->shared);
        if (tiers->each[place].disk == NULL)
            return false;

        tiers->count++;
        if (fore_disk_attach(tiers->each[place].disk, &error) != FORE_OK)
            fore_warden_note(tiers, place, FORE_TIER_FAILED, &error);
    }
    return tiers->count < 2 || (tiers->agenda = calloc(1, sizeof *tiers->agenda)) != NULL;
}

static bool open_parts(struct fore_tiers *tiers, const struct fore_cache_options *options)
{
    if (options->tiering != NULL) {
        tiers->settings = *options->tiering;
        tiers->shared.history = fore_history_open(&tiers->settings.policy, tiers->memory_bytes);
        if (tiers->shared.history == NULL)
            return false;
    }

    if (tiers->settings.folder_count == 0)
        open_only_folder(tiers, options->settings);
    else if (!open_named_folders(tiers, *options->settings))
        return false;

    if (options->tiering != NULL) {
        fore_tiers_retune(tiers, options->tiering);
        fore_warden_prepare(tiers);
    }
    return true;
}

struct fore_tiers *fore_tiers_open(const struct fore_cache_options *options)
{
    struct fore_tiers *tiers = calloc(1, sizeof *tiers);

    if (tiers == NULL)
        return NULL;

    tiers->counters = options->counters;
    tiers->observer = options->observer;
    tiers->memory_bytes = options->memory_bytes;
    tiers->loading.descriptor = -1;

    pthread_mutex_init(&tiers->handover, NULL);
    pthread_mutex_init(&tiers->shared.lock, NULL);
    pthread_cond_init(&tiers->work, NULL);
    pthread_cond_init(&tiers->room, NULL);
    pthread_cond_init(&tiers->stopped, NULL);

    if (open_parts(tiers, options))
        return tiers;

    fore_tiers_close(tiers);
    return NULL;
}

enum fore_status fore_tiers_start(struct fore_tiers *tiers, struct fore_error *error)
{
    size_t wanted = tiers->shared.history != NULL ? fore_min(tiers->count, 2) : 0;
    enum fore_status status = FORE_OK;

    while (status == FORE_OK && tiers->thread_count < wanted) {
        pthread_t *thread = &tiers->threads[tiers->thread_count];

        status = tiers->thread_count == 0
                     ? fore_thread_start(thread, "fore-warden", fore_warden_run, tiers, error)
                     : fore_thread_start(thread, "fore-mover", fore_mover_run, tiers, error);
        tiers->thread_count += status == FORE_OK;
    }
    return status;
}

void fore_tiers_close(struct fore_tiers *tiers)
{
    if (tiers == NULL)
        return;

    pthread_mutex_lock(&tiers->shared.lock);
    tiers->stopping = true;
    pthread_cond_signal(&tiers->work);
    pthread_cond_signal(&tiers->stopped);
    pthread_mutex_unlock(&tiers->shared.lock);

    for (size_t i = 0; i < tiers->thread_count; i++)
        pthread_join(tiers->threads[i], NULL);
    for (size_t place = 0; place < tiers->count; place++)
        fore_disk_close(tiers->each[place].disk);

    fore_history_load_end(&tiers->loading);
    fore_history_close(tiers->shared.history);
    free(tiers->agenda);

    pthread_cond_destroy(&tiers->stopped);
    pthread_cond_destroy(&tiers->room);
    pthread_cond_destroy(&tiers->work);
    pthread_mutex_destroy(&tiers->shared.lock);
    pthread_mutex_destroy(&tiers->handover);
    free(tiers);
}
