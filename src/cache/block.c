/* The table of blocks. A block lives while it is wanted or holds pages, and is queued
 * exactly while there is something to fetch for it. */

#include "cache/block.h"

#include <endian.h>
#include <stdlib.h>

#include "cache/direct.h"
#include "cache/object.h"
#include "cache/queue.h"

#define LEAST_BUCKETS 256

/* By the page on which a block starts, so that a successor is found in one of two buckets. */
static struct fore_block **bucket_of(const struct fore_object *object, uint64_t offset)
{
    const struct fore_cache *cache = object->cache;
    uint64_t hash = fore_mix(object->key.low + offset / FORE_PAGE_BYTES);

    return &cache->buckets[hash & (cache->bucket_count - 1)];
}

static void link_block(struct fore_block *block)
{
    struct fore_block **bucket = bucket_of(block->object, block->offset);

    block->next_in_bucket = *bucket;
    *bucket = block;
}

static bool grow_array(struct fore_block_array *array, size_t capacity)
{
    struct fore_block **blocks = realloc(array->blocks, (capacity + 1) * sizeof(void *));

    if (blocks != NULL)
        array->blocks = blocks;
    return blocks != NULL;
}

static bool make_room_for_one(struct fore_cache *cache)
{
    if (cache->block_count < cache->bucket_count)
        return true;

    size_t old_count = cache->bucket_count;
    size_t new_count = fore_max(2 * old_count, LEAST_BUCKETS);
    struct fore_block **old_buckets = cache->buckets;

    if (!grow_array(&cache->queue, new_count) || !grow_array(&cache->residents, new_count))
        return false;

    struct fore_block **new_buckets = calloc(new_count, sizeof(void *));
    if (new_buckets == NULL)
        return false;

    cache->buckets = new_buckets;
    cache->bucket_count = new_count;

    for (size_t i = 0; i < old_count; i++) {
        for (struct fore_block *block; (block = old_buckets[i]) != NULL;) {
            old_buckets[i] = block->next_in_bucket;
            link_block(block);
        }
    }

    free(old_buckets);
    return true;
}

struct fore_block_name fore_block_name_of(const struct fore_object *object, uint64_t offset,
                                          uint64_t length)
{
    uint64_t range[] = {htole64(offset), htole64(length)};

    return (struct fore_block_name){fore_digest_extend(object->key, range, sizeof range),
                                    (uint32_t)length};
}

struct fore_block *fore_block_find(const struct fore_object *object, uint64_t offset,
                                   uint64_t length)
{
    struct fore_block *block = object->cache->block_count > 0 ? *bucket_of(object, offset) : NULL;

    for (; block != NULL; block = block->next_in_bucket) {
        if (block->object == object && block->offset == offset && block->name.length == length)
            break;
    }
    return block;
}

struct fore_block_name fore_block_name_at(const struct fore_object *object, uint64_t offset)
{
    uint64_t start = offset - offset % FORE_BLOCK_BYTES;

    return fore_block_name_of(object, start,
                              fore_min(FORE_BLOCK_BYTES, object->size_bytes - start));
}

struct fore_block *fore_block_find_at(const struct fore_object *object, uint64_t offset)
{
    uint64_t start = offset - offset % FORE_BLOCK_BYTES;

    return fore_block_find(object, start, fore_min(FORE_BLOCK_BYTES, object->size_bytes - start));
}

struct fore_block *fore_block_get(struct fore_object *object, uint64_t offset, uint64_t length)
{
    struct fore_block *block = fore_block_find(object, offset, length);

    if (block != NULL || !make_room_for_one(object->cache))
        return block;

    block = calloc(1, sizeof *block + fore_page_count(length) * sizeof block->pages[0]);
    if (block == NULL)
        return NULL;

    block->object = object;
    block->offset = offset;
    block->name = fore_block_name_of(object, offset, length);
    block->descriptor = -1;
    pthread_cond_init(&block->arrival, NULL);

    link_block(block);
    object->references++;
    object->cache->block_count++;
    return block;
}

struct fore_block *fore_block_find_successor(const struct fore_block *block)
{
    uint64_t end = fore_block_end(block);
    struct fore_block *nearest = NULL;

    for (uint64_t probe = end; probe <= end + FORE_PAGE_BYTES; probe += FORE_PAGE_BYTES) {
        struct fore_block *other = *bucket_of(block->object, probe);

        for (; other != NULL; other = other->next_in_bucket) {
            if (other->object == block->object && other->queue_place != 0 && other->offset >= end &&
                other->offset < end + FORE_PAGE_BYTES &&
                (nearest == NULL || other->offset < nearest->offset))
                nearest = other;
        }
    }
    return nearest;
}

fore_page_set fore_block_wanted_pages(const struct fore_block *block)
{
    if (block->intents == 0 && !block->wished)
        return 0;
    if (block->on_disk || block->deferred || block->failure != NULL)
        return 0;
    if ((block->staged || block->distrusted) && block->waiters == 0 && !block->pressed)
        return 0;

    fore_page_set missing = fore_block_all_pages(block) & ~block->present & ~block->flying;

    return (missing & block->hurried) != 0 ? missing & block->hurried : missing;
}

static void queue_at_its_priority(struct fore_cache *cache, struct fore_block *block)
{
    bool hurried = (block->hurried & ~block->present & ~block->flying) != 0;

    /* A reader of hurried pages waits for those alone; the rest of the block keeps its turn. */
    if (block->pressed || (block->waiters > 0 && (hurried || block->hurried == 0)))
        block->priority = FORE_PRIORITY_BLOCKED;
    else
        block->priority = hurried ? FORE_PRIORITY_HURRIED : FORE_PRIORITY_AHEAD;

    fore_queue_put(&cache->queue, block);
    pthread_cond_signal(&cache->schedule);
}

void fore_block_stage(struct fore_block *block)
{
    struct fore_cache *cache = block->object->cache;

    if (block->staged || block->on_disk || block->in_memory)
        return;

    block->staged = true;
    block->next_staged = cache->staged;
    cache->staged = block;
}

void fore_block_unclaim(struct fore_block *block)
{
    if (block->claimed)
        fore_disk_unclaim(block->object->cache->disk, block->name);
    block->claimed = false;
}

void fore_block_clear_failure(struct fore_block *block)
{
    free(block->failure);
    block->failure = NULL;
}

static void free_block(struct fore_block *block)
{
    fore_descriptor_drop(&block->descriptor);
    pthread_cond_destroy(&block->arrival);
    free(block->failure);
    free(block);
}

void fore_block_update(struct fore_block *block)
{
    struct fore_cache *cache = block->object->cache;

    if (block->wished && (block->in_memory || block->on_disk || block->failure != NULL)) {
        block->wished = false;
        block->pressed = false;
        cache->wished_bytes -= block->name.length;
    }

    if (fore_block_wanted_pages(block) != 0) {
        queue_at_its_priority(cache, block);
        return;
    }

    fore_queue_remove(&cache->queue, block);

    if (block->flying != 0 || block->spilling)
        return;

    fore_block_unclaim(block);

    if (block->intents > 0 || block->present != 0 || block->staged || block->deferred ||
        block->wished)
        return;

    struct fore_block **link = bucket_of(block->object, block->offset);

    while (*link != block)
        link = &(*link)->next_in_bucket;

    *link = block->next_in_bucket;
    cache->block_count--;
    fore_object_let_go(block->object);
    free_block(block);
}

void fore_blocks_free_all(struct fore_cache *cache)
{
    for (size_t i = 0; i < cache->bucket_count; i++) {
        for (struct fore_block *block; (block = cache->buckets[i]) != NULL;) {
            cache->buckets[i] = block->next_in_bucket;
            free_block(block);
        }
    }

    free(cache->buckets);
    free(cache->queue.blocks);
    free(cache->residents.blocks);
}
