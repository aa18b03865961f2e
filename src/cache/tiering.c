/* What the layers above ask of a cache's tiers: settings, figures, and pins and intents on blocks.
 */

#include "cache/tiering.h"

#include "base/clock.h"
#include "cache/agenda.h"
#include "cache/block.h"
#include "cache/spill.h"

#define SSD_PRICE 0.8
#define HARD_DISK_PRICE 0.15
#define OBJECT_PRICE 0.02
#define MIGRATION_BYTES_PER_SECOND 100000000

void fore_tiering_settings_init(struct fore_tiering_settings *settings)
{
    *settings = (struct fore_tiering_settings){
        .origin_price = OBJECT_PRICE,
        .policy = fore_policy_default(),
        .migration.bytes_per_second = MIGRATION_BYTES_PER_SECOND,
    };
}

double fore_folder_default_price(size_t place)
{
    return place == 0 ? SSD_PRICE : HARD_DISK_PRICE;
}

bool fore_migration_runs_now(const struct fore_migration_settings *migration)
{
    time_t now = time(NULL);
    struct tm local = {0};

    localtime_r(&now, &local);
    return fore_migration_is_in_hours(migration, (uint32_t)(local.tm_hour * 60 + local.tm_min));
}

void fore_cache_retune(struct fore_cache *cache, const struct fore_tiering_settings *settings)
{
    if (cache->tiers != NULL)
        fore_tiers_retune(cache->tiers, settings);
}

void fore_cache_report_tiers(struct fore_cache *cache, struct fore_tiering_report *report)
{
    if (cache->tiers != NULL)
        fore_tiers_report(cache->tiers, fore_cache_memory_fill(cache), report);
    else
        *report = (struct fore_tiering_report){0};
}

/* The block keeps the use for when it is written, and the folder hears of it if it has the block.
 */
static bool declare(struct fore_object *object, uint64_t offset, uint64_t plan, uint64_t tick)
{
    struct fore_cache *cache = object->cache;
    struct fore_forecast forecast = {.now_ns = fore_wall_ns()};
    struct fore_next_use named = {plan, tick, forecast.now_ns};

    pthread_mutex_lock(&cache->lock);
    struct fore_block *block = fore_block_find_at(object, offset);

    if (block != NULL) {
        block->declared = fore_evict_merge(&forecast, block->declared, named);
        block->told_folder_ns = 0;
    }
    pthread_mutex_unlock(&cache->lock);

    if (cache->disk == NULL)
        return false;
    if (fore_tiers_set_next_use(cache->tiers, fore_block_name_at(object, offset), plan, tick))
        return true;

    pthread_mutex_lock(&cache->lock);
    block = tick != 0 ? fore_block_find_at(object, offset) : NULL;

    bool is_coming = block != NULL && (block->in_memory || (block->intents > 0 && !block->on_disk));

    if (is_coming) {
        block->passing = false;
        fore_spill_again(block);
    }
    pthread_mutex_unlock(&cache->lock);

    return is_coming;
}

void fore_object_await(struct fore_object *object, uint64_t offset, uint64_t due_ns)
{
    if (object->local)
        return;

    struct fore_access access = {FORE_ACCESS_INTENT, fore_wall_ns(),
                                 fore_block_name_at(object, offset), .next_tick = due_ns,
                                 .plan = FORE_PLAN_DUE};

    fore_recorder_note(object->cache->recorder, &access);
    declare(object, offset, FORE_PLAN_DUE, due_ns);
}

bool fore_object_pin(struct fore_object *object, uint64_t offset, uint64_t until_ns)
{
    return object->local || declare(object, offset, FORE_PLAN_PINNED, until_ns);
}

void fore_object_unpin(struct fore_object *object, uint64_t offset)
{
    if (!object->local)
        declare(object, offset, FORE_PLAN_PINNED, 0);
}

enum fore_status fore_object_demote(struct fore_object *object, uint64_t offset,
                                    struct fore_error *error)
{
    struct fore_tiers *tiers = object->cache->tiers;
    struct fore_disk_find found;

    if (object->local)
        return FORE_OK;

    struct fore_block_name name = fore_block_name_at(object, offset);

    fore_tiers_forget(tiers, name);
    return fore_tiers_find(tiers, name, &found) >= 0 ? fore_tiers_sink(tiers, name, error)
                                                     : FORE_OK;
}

struct fore_whereabouts fore_object_locate(struct fore_object *object, uint64_t offset)
{
    struct fore_cache *cache = object->cache;
    struct fore_whereabouts whereabouts = {.folder = -1};
    struct fore_disk_find found;

    if (object->local)
        return whereabouts;

    pthread_mutex_lock(&cache->lock);
    const struct fore_block *block = fore_block_find_at(object, offset);

    whereabouts.in_memory = block != NULL && block->in_memory;
    pthread_mutex_unlock(&cache->lock);

    whereabouts.folder = fore_tiers_find(cache->tiers, fore_block_name_at(object, offset), &found);

    /* Nobody may read a pinned block for long, and so notice that its file has been deleted. */
    if (whereabouts.folder >= 0 && found.standing.rank == FORE_RANK_PINNED &&
        !fore_tiers_confirm(cache->tiers, (size_t)whereabouts.folder, found.holding.name))
        whereabouts.folder = fore_tiers_find(cache->tiers, found.holding.name, &found);

    whereabouts.is_pinned = whereabouts.folder >= 0 && found.standing.rank == FORE_RANK_PINNED;
    return whereabouts;
}
