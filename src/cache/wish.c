/* Wishes, and what else is asked about the blocks of loan.h without reading them. */

#include <unistd.h>

#include "base/clock.h"
#include "cache/direct.h"
#include "cache/loan.h"
#include "cache/local.h"
#include "cache/memory.h"
#include "cache/want.h"

#define TICK_NS 1000

/* Of RAM. */
#define WISHED_SHARE 3

uint64_t fore_tick_after(uint64_t delay_ns)
{
    return fore_now_ns() / TICK_NS + delay_ns / TICK_NS;
}

/* Needs the lock, and lets go of it in between. */
static bool is_in_folder(const struct fore_want *want, bool reads_ahead)
{
    struct fore_cache *cache = want->object->cache;
    struct fore_block_name name =
        fore_block_name_of(want->object, want->block_offset, want->block_length);

    if (cache->disk == NULL)
        return false;

    pthread_mutex_unlock(&cache->lock);
    int descriptor = fore_tiers_open_block(cache->tiers, name, NULL);

    if (descriptor >= 0) {
        fore_direct_read_ahead(descriptor, 0, reads_ahead ? fore_block_file_bytes(name.length) : 0);
        close(descriptor);
    }

    pthread_mutex_lock(&cache->lock);
    return descriptor >= 0;
}

static void mark_as_wished(struct fore_block *block, uint64_t tick)
{
    block->wished = true;
    block->streamed = true;
    block->served = true;
    block->tick = tick;
    block->touched_ns = fore_wall_ns();
    block->object->cache->wished_bytes += block->name.length;
}

static void note_guess(const struct fore_block *block)
{
    struct fore_cache *cache = block->object->cache;
    struct fore_access access = {FORE_ACCESS_INTENT, fore_wall_ns(), block->name,
                                 .next_tick = FORE_TICK_NEVER};

    fore_tiers_mark_guessed(cache->tiers, block->name, true);
    fore_recorder_note(cache->recorder, &access);
}

/* Needs the lock. The block waits for the next fore_cache_submit, and its neighbours. */
static bool wish(const struct fore_want *want, uint64_t tick)
{
    struct fore_cache *cache = want->object->cache;
    struct fore_block *block = fore_want_find(want);

    if (block != NULL &&
        (block->in_memory || block->on_disk || block->wished || block->intents > 0))
        return true;
    if (cache->wished_bytes >= cache->pool.total * FORE_PAGE_BYTES / WISHED_SHARE)
        return false;
    if (is_in_folder(want, true))
        return true;

    block = fore_block_get(want->object, want->block_offset, want->block_length);
    if (block == NULL || block->wished || block->intents > 0)
        return block != NULL;

    note_guess(block);
    mark_as_wished(block, tick);
    fore_block_stage(block);
    fore_block_update(block);
    return true;
}

uint64_t fore_object_wish(struct fore_object *object, uint64_t offset, uint64_t length,
                          uint64_t tick)
{
    struct fore_cache *cache = object->cache;
    uint64_t end = offset + length;

    if (object->local) {
        fore_local_wish(object, offset, length);
        return end;
    }

    pthread_mutex_lock(&cache->lock);

    while (offset < end) {
        struct fore_want want = fore_want_of(object, offset, end - offset, NULL);

        if (!wish(&want, tick))
            break;
        offset = want.block_offset + want.block_length;
    }

    bool has_staged = cache->staged != NULL;
    pthread_mutex_unlock(&cache->lock);

    if (has_staged)
        fore_cache_submit(cache);
    return offset;
}

void fore_object_press(struct fore_object *object, uint64_t offset)
{
    struct fore_want want = fore_want_of(object, offset, 1, NULL);

    if (object->local)
        return;

    pthread_mutex_lock(&object->cache->lock);
    struct fore_block *block = fore_block_get(object, want.block_offset, want.block_length);

    if (block != NULL) {
        if (!block->wished)
            mark_as_wished(block, fore_tick_after(0));

        block->pressed = true;
        fore_block_update(block);
    }
    pthread_mutex_unlock(&object->cache->lock);
}

bool fore_object_evict(struct fore_object *object, uint64_t offset)
{
    struct fore_cache *cache = object->cache;
    struct fore_want want = fore_want_of(object, offset, 1, NULL);

    if (object->local)
        return true;

    pthread_mutex_lock(&cache->lock);
    struct fore_block *block = fore_want_find(&want);
    bool is_free =
        block == NULL || (block->intents == 0 && !block->wished && fore_memory_drop(block));

    if (block != NULL && is_free) {
        block->on_disk = false;
        fore_block_update(block);
    }
    pthread_mutex_unlock(&cache->lock);

    if (is_free) {
        fore_tiers_remove(cache->tiers, fore_block_name_at(object, offset));
        fore_tiers_forget(cache->tiers, fore_block_name_at(object, offset));
    }
    return is_free;
}

uint64_t fore_object_find_gap(struct fore_object *object, uint64_t offset, uint64_t length)
{
    uint64_t end = offset + length;

    if (object->local)
        return end;

    pthread_mutex_lock(&object->cache->lock);

    while (offset < end) {
        struct fore_want want = fore_want_of(object, offset, end - offset, NULL);
        const struct fore_block *block = fore_want_find(&want);

        if ((block == NULL || !block->in_memory) && !is_in_folder(&want, false))
            break;
        offset += want.segment.length;
    }

    pthread_mutex_unlock(&object->cache->lock);
    return offset;
}
