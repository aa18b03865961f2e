/* Opens and closes a cache, and keeps its plan's clock. */

#include "cache/cache.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/observer.h"
#include "cache/block.h"
#include "cache/memory.h"
#include "cache/object.h"
#include "cache/scheduler.h"
#include "cache/spill.h"

#define CLOCK_SHARING_PERIOD_NS (10 * FORE_MILLISECOND_NS)

enum fore_status fore_cache_open(const struct fore_cache_options *options,
                                 struct fore_cache **cache, struct fore_error *error)
{
    struct fore_cache *opened = calloc(1, sizeof *opened);

    if (opened == NULL)
        return fore_fail_memory(error);

    opened->settings = *options->settings;
    opened->counters = options->counters;
    opened->observer = options->observer;
    opened->pool.total = fore_max(options->memory_bytes, 2 * FORE_BLOCK_BYTES) / FORE_PAGE_BYTES;

    pthread_mutex_init(&opened->start_lock, NULL);
    pthread_mutex_init(&opened->lock, NULL);
    pthread_cond_init(&opened->schedule, NULL);
    pthread_cond_init(&opened->spill, NULL);
    pthread_cond_init(&opened->arrival, NULL);

    enum fore_status status =
        fore_stores_open(&opened->settings, opened->counters, &opened->stores, error);

    if (status == FORE_OK && options->tiering != NULL) {
        opened->tiering = malloc(sizeof *opened->tiering);
        if (opened->tiering != NULL)
            *opened->tiering = *options->tiering;
        else
            status = fore_fail_memory(error);
    }

    if (status != FORE_OK) {
        fore_cache_close(opened);
        return status;
    }

    fore_stores_observe(opened->stores, opened->observer);
    *cache = opened;
    return FORE_OK;
}

static void record_end(struct fore_cache *cache, uint64_t plan)
{
    struct fore_access access = {FORE_ACCESS_END, fore_wall_ns(), .next_tick = FORE_TICK_NEVER,
                                 .plan = plan};

    /* A plan lives for as long as any process on the folder follows it. */
    if (plan != 0 && cache->recorder != NULL &&
        (cache->disk == NULL || !fore_disk_has_company(cache->disk, plan)))
        fore_recorder_note(cache->recorder, &access);
}

void fore_cache_close(struct fore_cache *cache)
{
    if (cache == NULL)
        return;

    pthread_mutex_lock(&cache->lock);
    cache->stopping = true;
    pthread_cond_broadcast(&cache->schedule);
    pthread_cond_broadcast(&cache->spill);
    pthread_mutex_unlock(&cache->lock);

    for (size_t i = 0; i < cache->thread_count; i++)
        pthread_join(cache->threads[i], NULL);

    fore_stores_close(cache->stores);
    fore_blocks_free_all(cache);
    fore_page_pool_fini(&cache->pool);
    record_end(cache, cache->clock.plan);
    fore_tiers_close(cache->tiers);
    fore_objects_free_all(cache);

    fore_recorder_close(cache->recorder);
    free(cache->tiering);

    pthread_cond_destroy(&cache->arrival);
    pthread_cond_destroy(&cache->spill);
    pthread_cond_destroy(&cache->schedule);
    pthread_mutex_destroy(&cache->lock);
    pthread_mutex_destroy(&cache->start_lock);
    free(cache);
}

struct fore_stores *fore_cache_stores(struct fore_cache *cache)
{
    return cache->stores;
}

static void open_recorder(struct fore_cache *cache)
{
    struct fore_recorder *recorder;
    struct fore_error error;

    if (fore_recorder_open(&cache->settings, cache->observer, &recorder, &error) == FORE_OK)
        cache->recorder = recorder;
    else
        fore_warn("accesses are not recorded: %s", error.message);
}

static enum fore_status open_tiers(struct fore_cache *cache, struct fore_error *error)
{
    struct fore_cache_options options = {&cache->settings, cache->pool.total * FORE_PAGE_BYTES,
                                         cache->counters, cache->observer, cache->tiering};
    struct fore_tiers *tiers = fore_tiers_open(&options);

    if (tiers == NULL)
        return fore_fail_memory(error);

    struct fore_disk *first = fore_tiers_first(tiers);

    pthread_mutex_lock(&cache->lock);
    struct fore_plan_clock clock = cache->clock;
    uint64_t member = cache->member;
    pthread_mutex_unlock(&cache->lock);

    if (first != NULL) {
        fore_disk_join_plan(first, clock.plan, member);
        fore_disk_advance_plan(first, clock);
    }

    open_recorder(cache);
    cache->tiers = tiers;
    cache->disk = first;
    return FORE_OK;
}

enum fore_status fore_cache_start(struct fore_cache *cache, struct fore_error *error)
{
    enum fore_status status = FORE_OK;

    pthread_mutex_lock(&cache->start_lock);

    if (cache->pool.arena == NULL)
        status = fore_page_pool_init(&cache->pool, error);
    if (status == FORE_OK && cache->tiers == NULL)
        status = open_tiers(cache, error);
    if (status == FORE_OK)
        status = fore_tiers_start(cache->tiers, error);

    size_t wanted = cache->disk != NULL ? FORE_COUNT_OF(cache->threads) : 1;

    while (status == FORE_OK && cache->thread_count < wanted) {
        pthread_t *thread = &cache->threads[cache->thread_count];

        status = cache->thread_count == 0
                     ? fore_thread_start(thread, "fore-schedule", fore_scheduler_run, cache, error)
                     : fore_thread_start(thread, "fore-spill", fore_spill_run, cache, error);
        cache->thread_count += status == FORE_OK;
    }

    pthread_mutex_unlock(&cache->start_lock);
    return status;
}

uint64_t fore_cache_capacity_bytes(struct fore_cache *cache)
{
    return cache->pool.total * FORE_PAGE_BYTES +
           (cache->disk != NULL ? fore_tiers_capacity_bytes(cache->tiers) : 0);
}

struct fore_cache_fill fore_cache_memory_fill(struct fore_cache *cache)
{
    struct fore_cache_fill fill = {.memory_capacity_bytes = cache->pool.total * FORE_PAGE_BYTES};

    pthread_mutex_lock(&cache->lock);
    if (cache->pool.touched > 0)
        fill.memory_bytes = (cache->pool.total - cache->pool.free) * FORE_PAGE_BYTES;
    pthread_mutex_unlock(&cache->lock);

    return fill;
}

struct fore_cache_fill fore_cache_fill(struct fore_cache *cache)
{
    struct fore_cache_fill fill = fore_cache_memory_fill(cache);

    if (cache->disk != NULL) {
        fill.folder_bytes = fore_tiers_used_bytes(cache->tiers);
        fill.folder_capacity_bytes = fore_tiers_capacity_bytes(cache->tiers);
    }
    return fill;
}

void fore_cache_join_plan(struct fore_cache *cache, uint64_t plan, uint64_t member,
                          uint64_t window_ticks)
{
    pthread_mutex_lock(&cache->lock);
    uint64_t former_plan = cache->clock.plan;

    cache->window_ticks = window_ticks;
    cache->clock.plan = plan;
    cache->member = member;
    cache->clock_shared_ns = 0;
    pthread_mutex_unlock(&cache->lock);

    if (former_plan != plan)
        record_end(cache, former_plan);
    if (cache->disk != NULL)
        fore_disk_join_plan(cache->disk, plan, member);
}

void fore_cache_advance_plan(struct fore_cache *cache, uint64_t tick, double ticks_per_second)
{
    uint64_t now_ns = fore_wall_ns();

    pthread_mutex_lock(&cache->lock);
    struct fore_plan_clock clock =
        fore_plan_clock_advance(cache->clock, tick, ticks_per_second, now_ns);
    bool share = now_ns - cache->clock_shared_ns >= CLOCK_SHARING_PERIOD_NS;

    cache->clock = clock;
    cache->clock_shared_ns = share ? now_ns : cache->clock_shared_ns;
    pthread_mutex_unlock(&cache->lock);

    if (share && cache->disk != NULL)
        fore_disk_advance_plan(cache->disk, clock);
}

bool fore_cache_has_member(struct fore_cache *cache, uint64_t member)
{
    pthread_mutex_lock(&cache->lock);
    uint64_t plan = cache->clock.plan;
    bool is_us = member == cache->member;
    pthread_mutex_unlock(&cache->lock);

    return is_us || (cache->disk != NULL && fore_disk_has_member(cache->disk, plan, member));
}

bool fore_cache_has_company(struct fore_cache *cache)
{
    pthread_mutex_lock(&cache->lock);
    uint64_t plan = cache->clock.plan;
    pthread_mutex_unlock(&cache->lock);

    return cache->disk != NULL && fore_disk_has_company(cache->disk, plan);
}
