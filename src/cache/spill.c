/* Moves blocks between RAM and the cache folder. A block's pages stay put while it is `spilling`,
 * and its claim is held until the file is there for the processes that wait on it. */

#include "cache/spill.h"

#include <unistd.h>

#include "base/clock.h"
#include "cache/block.h"
#include "cache/memory.h"

/* With this share of RAM waiting to be written, the folders are not keeping up. */
#define BURST_SHARE 8
#define BURST_BYTES_LEAST (16 * FORE_MIB)

void fore_spill_start(struct fore_block *block, bool leaving)
{
    struct fore_cache *cache = block->object->cache;
    size_t page_count = fore_page_count(block->name.length);

    block->spilling = true;
    block->leaving = leaving;
    cache->pool.leaving += leaving ? page_count : 0;
    cache->spilling_bytes += block->name.length;

    block->next_spilling = NULL;
    if (cache->first_spilling == NULL)
        cache->first_spilling = block;
    else
        cache->last_spilling->next_spilling = block;
    cache->last_spilling = block;

    pthread_cond_signal(&cache->spill);
}

void fore_spill_again(struct fore_block *block)
{
    if (!block->in_memory || block->spilling || block->shuns_disk || block->passing)
        return;

    block->on_disk = false;
    fore_spill_start(block, false);
}

static void finish(struct fore_cache *cache, struct fore_block *block,
                   enum fore_disk_outcome outcome)
{
    size_t page_count = fore_page_count(block->name.length);
    bool stored = outcome == FORE_DISK_STORED;

    block->spilling = false;
    block->on_disk = stored;
    block->offered = outcome == FORE_DISK_REFUSED;
    cache->pool.leaving -= block->leaving ? page_count : 0;
    cache->spilling_bytes -= block->name.length;

    /* Large reads come as fast from the kernel's copy of the file, so ours can be reused. */
    bool is_spare = !block->small_reads && !block->served;

    if (stored ? block->leaving || is_spare : block->leaving && block->intents == 0)
        fore_memory_drop(block);

    fore_block_update(block);
    pthread_cond_signal(&cache->schedule);
}

static bool is_same_use(struct fore_next_use first, struct fore_next_use second)
{
    return first.plan == second.plan && first.tick == second.tick;
}

static struct fore_next_use use_of(const struct fore_block *block)
{
    /* A node's ticks only order its fetches, and must not keep an intent from ending. */
    bool is_node = block->object->cache->tiering != NULL;
    struct fore_next_use use = {.tick = is_node ? FORE_TICK_NEVER : block->tick};

    if (block->declared.plan != 0)
        use = block->declared;

    use.touched_ns = fore_wall_ns();
    return use;
}

static void write_block(struct fore_cache *cache, struct fore_block *block)
{
    struct fore_offer offer = {{block->name, use_of(block)},
                               block->pages,
                               .admission =
                                   block->leaving ? FORE_ADMIT_IF_SOONER : FORE_ADMIT_IF_ROOM};
    struct fore_next_use *use = &offer.holding.use;
    enum fore_disk_outcome outcome = FORE_DISK_REFUSED;
    bool is_burst = cache->spilling_bytes >
                    fore_max(cache->pool.total * FORE_PAGE_BYTES / BURST_SHARE, BURST_BYTES_LEAST);

    /* Meanwhile the block may have been used up and have a new next use, or have been pinned. */
    for (bool is_news = true; is_news;) {
        pthread_mutex_unlock(&cache->lock);
        if (outcome == FORE_DISK_STORED)
            fore_tiers_set_next_use(cache->tiers, block->name, use->plan, use->tick);
        else
            outcome = fore_tiers_store(cache->tiers, offer, is_burst, &block->folder);
        pthread_mutex_lock(&cache->lock);

        struct fore_next_use present = use_of(block);

        is_news = !is_same_use(*use, present) && (outcome == FORE_DISK_STORED || present.plan != 0);
        *use = present;
    }

    finish(cache, block, outcome);
}

static bool reserve_for_load(struct fore_block *block)
{
    if (!block->on_disk || (block->present | block->flying) != 0 ||
        !fore_memory_make_room(block, fore_page_count(block->name.length), FORE_ROOM_SPARE))
        return false;

    fore_memory_reserve(block, fore_block_all_pages(block));
    return true;
}

void fore_load_start(struct fore_block *block)
{
    struct fore_cache *cache = block->object->cache;

    pthread_mutex_lock(&cache->lock);

    if (reserve_for_load(block)) {
        block->next_loading = cache->loading;
        cache->loading = block;
        pthread_cond_signal(&cache->spill);
    }
    pthread_mutex_unlock(&cache->lock);
}

static bool read_file(struct fore_tiers *tiers, struct fore_block *block)
{
    int descriptor = fore_tiers_open_block(tiers, block->name, &block->folder);

    if (descriptor < 0)
        return false;

    bool sound = fore_block_file_read_pages(descriptor, block->name, 0,
                                            fore_page_count(block->name.length), block->pages);

    close(descriptor);
    return sound;
}

/* A damaged file is left for the next read to find. */
static void load_block(struct fore_cache *cache, struct fore_block *block)
{
    pthread_mutex_unlock(&cache->lock);
    bool sound = read_file(cache->tiers, block);
    pthread_mutex_lock(&cache->lock);

    fore_memory_land(block, fore_block_all_pages(block), sound);
    fore_block_update(block);
    pthread_cond_signal(&cache->schedule);
}

void fore_load_now(struct fore_block *block)
{
    if (reserve_for_load(block))
        load_block(block->object->cache, block);
}

void *fore_spill_run(void *argument)
{
    struct fore_cache *cache = argument;

    fore_observer_set(cache->observer);
    pthread_mutex_lock(&cache->lock);

    while (cache->first_spilling != NULL || !cache->stopping) {
        struct fore_block *block = cache->first_spilling;

        if (block != NULL) {
            cache->first_spilling = block->next_spilling;
            write_block(cache, block);
        } else if ((block = cache->loading) != NULL) {
            cache->loading = block->next_loading;
            load_block(cache, block);
        } else {
            pthread_cond_wait(&cache->spill, &cache->lock);
        }
    }

    pthread_mutex_unlock(&cache->lock);
    return NULL;
}
