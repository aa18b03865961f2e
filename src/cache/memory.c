/* The RAM tier. A block that is also on disk goes first. Any other is offered to the folder before
 * it is dropped, and one that an intent still needs gives way only to an earlier deadline. */

#include "cache/memory.h"

#include <assert.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "cache/block.h"
#include "cache/spill.h"

/* Writing this much ahead of need keeps fetches from waiting for the disk one by one. */
#define SPILL_AHEAD_PAGES (8 * FORE_MIB / FORE_PAGE_BYTES)

/* How long a block that was read ahead waits for its reader, and then for each further read. */
#define READER_PATIENCE_NS (10 * FORE_SECOND_NS)
#define PIECE_PATIENCE_NS FORE_SECOND_NS

enum fore_status fore_page_pool_init(struct fore_page_pool *pool, struct fore_error *error)
{
    size_t bytes = pool->total * FORE_PAGE_BYTES;
    void *arena = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (arena == MAP_FAILED)
        return fore_fail_errno(error, "reserving %zu bytes for the cache", bytes);

    /* A forked child starts its own cache, and need not make our writes copy pages. */
    madvise(arena, bytes, MADV_DONTFORK);
    madvise(arena, bytes, MADV_HUGEPAGE);

    pool->arena = arena;
    pool->free = pool->total;
    return FORE_OK;
}

void fore_page_pool_fini(struct fore_page_pool *pool)
{
    if (pool->arena != NULL)
        munmap(pool->arena, pool->total * FORE_PAGE_BYTES);
}

static uint8_t *take_page(struct fore_page_pool *pool)
{
    uint8_t *page = pool->recycled;

    assert(pool->free > 0);
    pool->free--;

    if (page == NULL)
        return pool->arena + pool->touched++ * FORE_PAGE_BYTES;

    memcpy(&pool->recycled, page, sizeof pool->recycled);
    return page;
}

static void free_pages(struct fore_block *block, fore_page_set pages)
{
    struct fore_cache *cache = block->object->cache;

    /* Backwards, so that the next block gets them in the order of their addresses. */
    for (size_t page = fore_page_count(block->name.length); page-- > 0;) {
        if (!fore_pages_contain(pages, page))
            continue;

        memcpy(block->pages[page], &cache->pool.recycled, sizeof cache->pool.recycled);
        cache->pool.recycled = block->pages[page];
        cache->pool.free++;
    }

    if ((block->present | block->flying) == 0 && block->resident_place != 0) {
        struct fore_block *last = cache->residents.blocks[cache->residents.count--];

        cache->residents.blocks[block->resident_place] = last;
        last->resident_place = block->resident_place;
        block->resident_place = 0;
    }

    if (cache->queue.count > 0)
        pthread_cond_signal(&cache->schedule);
}

void fore_memory_reserve(struct fore_block *block, fore_page_set pages)
{
    struct fore_cache *cache = block->object->cache;

    for (size_t page = 0; page < fore_page_count(block->name.length); page++) {
        if (fore_pages_contain(pages, page))
            __atomic_store_n(&block->pages[page], take_page(&cache->pool), __ATOMIC_RELAXED);
    }
    block->flying |= pages;

    if (block->resident_place == 0) {
        block->resident_place = ++cache->residents.count;
        cache->residents.blocks[block->resident_place] = block;
    }
}

void fore_memory_land(struct fore_block *block, fore_page_set pages, bool filled)
{
    block->flying &= ~pages;
    pthread_cond_broadcast(&block->arrival);

    if (!filled) {
        free_pages(block, pages);
        return;
    }

    block->present |= pages;
    if (block->present == fore_block_all_pages(block))
        block->in_memory = true;
}

bool fore_memory_drop(struct fore_block *block)
{
    if (block->flying != 0 || block->spilling || block->loans > 0)
        return false;

    bool was_whole = atomic_exchange(&block->in_memory, false);

    if (block->readers > 0) {
        block->in_memory = was_whole;
        return false;
    }

    fore_page_set pages = block->present;

    block->present = 0;
    block->hurried = 0;
    block->offered = false;
    free_pages(block, pages);
    return true;
}

static bool can_be_offered(const struct fore_block *block)
{
    return block->object->cache->disk != NULL && block->in_memory && !block->on_disk &&
           !block->offered && !block->shuns_disk && !block->passing;
}

/* A folder full of hot blocks turns a scan away. Its read-ahead must then wait for room in RAM, and
 * not push itself out, or all of it would be fetched twice. */
static bool awaits_its_reader(const struct fore_block *block)
{
    if (!block->streamed || block->unread_bytes == 0 || block->on_disk || block->passing ||
        block->object->cache->disk == NULL)
        return false;

    return fore_wall_ns() - block->touched_ns <
           (block->unread_bytes == block->name.length ? READER_PATIENCE_NS : PIECE_PATIENCE_NS);
}

/* Guesses at the next small object are often wrong. They yield to reads, if not to more guesses. */
static bool is_part_of_a_stream(const struct fore_block *block)
{
    return block->object->size_bytes > FORE_BLOCK_BYTES && awaits_its_reader(block);
}

static bool is_further_ahead(const struct fore_block *block, const struct fore_block *other)
{
    bool is_begun = block->unread_bytes < block->name.length;

    return !is_begun && (other->unread_bytes < other->name.length || block->tick > other->tick);
}

static bool may_give_way(const struct fore_block *victim, const struct fore_block *newcomer,
                         enum fore_room_claim claim)
{
    if (victim == newcomer || victim->flying != 0 || victim->spilling || victim->readers > 0 ||
        victim->loans > 0)
        return false;

    /* A node's folders turn blocks away, and those must not keep RAM from the ones in use. */
    bool is_used_up =
        victim->object->cache->tiering != NULL &&
        (victim->unread_bytes == 0 || (victim->offered && !is_part_of_a_stream(victim)));

    if (claim == FORE_ROOM_SPARE)
        return (victim->on_disk || is_used_up) && victim->intents == 0;

    bool blocked = newcomer->priority == FORE_PRIORITY_BLOCKED;

    /* Readers that each hold a part of a block must not wait for each other's pages. */
    if (victim->waiters > 0)
        return blocked && victim->queue_place != 0 && victim->priority == FORE_PRIORITY_BLOCKED;

    if (!blocked && awaits_its_reader(victim))
        return false;

    return blocked || victim->on_disk || can_be_offered(victim) || victim->intents == 0 ||
           victim->tick > newcomer->tick;
}

/* A declared use is the folder's to keep, if it has the block. */
static struct fore_holding holding_of(const struct fore_block *block)
{
    struct fore_next_use use = {.plan = block->object->cache->clock.plan, .tick = block->tick};

    if (block->declared.plan != 0 && !block->on_disk)
        use = block->declared;

    use.touched_ns = block->touched_ns;
    return (struct fore_holding){block->name, use};
}

static struct fore_block *choose_victim(const struct fore_block *newcomer,
                                        enum fore_room_claim claim)
{
    struct fore_cache *cache = newcomer->object->cache;
    struct fore_block *candidates[FORE_EVICT_SAMPLE];
    struct fore_holding holdings[FORE_EVICT_SAMPLE];
    struct fore_block *copy_in_use = NULL;
    struct fore_block *furthest_ahead = NULL;

    size_t resident_count = cache->residents.count;
    size_t first = fore_random_below(&cache->random, resident_count);
    size_t count = 0;

    for (size_t step = 0; step < resident_count && count < FORE_EVICT_SAMPLE; step++) {
        struct fore_block *block = cache->residents.blocks[1 + (first + step) % resident_count];

        if (!may_give_way(block, newcomer, claim))
            continue;

        if (is_part_of_a_stream(block)) {
            if (furthest_ahead == NULL || is_further_ahead(block, furthest_ahead))
                furthest_ahead = block;
            continue;
        }

        if (block->on_disk && block->intents == 0 && !block->served)
            return block;
        if (block->on_disk && !block->served &&
            (copy_in_use == NULL || block->tick > copy_in_use->tick))
            copy_in_use = block;

        candidates[count] = block;
        holdings[count++] = holding_of(block);
    }

    if (count == 0)
        return furthest_ahead;
    if (copy_in_use != NULL)
        return copy_in_use;

    struct fore_shared_history *shared = fore_tiers_history(cache->tiers);
    struct fore_judge judge = {{&cache->clock, 1, fore_wall_ns()},
                               shared != NULL ? shared->history : NULL};

    fore_shared_history_lock(shared);
    size_t chosen = fore_standing_choose_in_memory(&judge, holdings, count);
    fore_shared_history_unlock(shared);

    return candidates[chosen];
}

bool fore_memory_make_room(const struct fore_block *block, size_t page_count,
                           enum fore_room_claim claim)
{
    struct fore_page_pool *pool = &block->object->cache->pool;
    size_t ahead = fore_min(SPILL_AHEAD_PAGES, pool->total / 16);

    while (pool->free < page_count && pool->free + pool->leaving < page_count + ahead) {
        struct fore_block *victim = choose_victim(block, claim);

        if (victim == NULL)
            break;

        if (can_be_offered(victim))
            fore_spill_start(victim, true);
        else if (pool->free + pool->leaving >= page_count || !fore_memory_drop(victim))
            break;

        fore_block_update(victim);
    }
    return pool->free >= page_count;
}
