/* Intents: a reader's hold on a range of one object, from its declaration to its release. */

#include <assert.h>
#include <stdlib.h>

#include "base/clock.h"
#include "cache/block.h"
#include "cache/direct.h"
#include "cache/local.h"
#include "cache/memory.h"
#include "cache/read.h"

#define SEGMENTS_AT_ONCE 16
#define CACHE_LINE_BYTES 64

/* Past this, the processor has noticed the pattern by itself. */
#define WARMED_BYTES_MAX 4096

struct fore_intent {
    struct fore_object *object;
    uint64_t offset;
    uint64_t length;
    size_t block_count; /* 0 for a local object */
    struct fore_block *blocks[];
};

/* Needs the lock. The block stays out of the queue until it is staged and submitted. */
static void hold(struct fore_block *block, const struct fore_intent_spec *spec)
{
    if (block->intents++ > 0) {
        block->tick = fore_min(block->tick, spec->tick);
        return;
    }

    block->tick = spec->tick;
    block->small_reads = spec->small_reads;
    block->fetched = block->flying != 0;
    block->offered = false;
    fore_block_clear_failure(block);
}

static bool find_file(struct fore_block *block, const struct fore_intent_spec *spec)
{
    struct fore_cache *cache = block->object->cache;

    if (cache->disk == NULL || (block->in_memory && !block->on_disk))
        return false;

    int descriptor = fore_tiers_open_block(cache->tiers, block->name, &block->folder);
    if (descriptor < 0)
        return false;

    if (!block->in_memory && !spec->immediate)
        fore_direct_read_ahead(descriptor, 0, fore_block_file_bytes(block->name.length));

    fore_descriptor_keep(&block->descriptor, descriptor);

    /* A node's ticks only order its fetches. */
    if (cache->tiering == NULL)
        fore_tiers_set_next_use(cache->tiers, block->name, 0, spec->tick);
    return true;
}

static struct fore_block *declare_block(const struct fore_intent_spec *spec, uint64_t offset,
                                        uint64_t length)
{
    struct fore_cache *cache = spec->object->cache;

    pthread_mutex_lock(&cache->lock);
    struct fore_block *block = fore_block_get(spec->object, offset, length);

    if (block != NULL)
        hold(block, spec);

    bool first = block != NULL && block->intents == 1 && !block->wants_origin;
    pthread_mutex_unlock(&cache->lock);

    if (block == NULL)
        return NULL;

    bool found = first && find_file(block, spec);

    pthread_mutex_lock(&cache->lock);

    if (first && block->intents == 1 && !block->spilling && !block->wants_origin) {
        block->on_disk = found;
        block->bytes_until_load = block->small_reads ? block->name.length : 0;
    }

    fore_block_stage(block);
    fore_block_update(block);
    pthread_mutex_unlock(&cache->lock);
    return block;
}

enum fore_status fore_intent_declare(const struct fore_intent_spec *spec,
                                     struct fore_intent **intent, struct fore_error *error)
{
    struct fore_object *object = spec->object;
    size_t block_count = object->local ? 0 : fore_divide_up(spec->length, FORE_BLOCK_BYTES);

    assert(spec->offset <= object->size_bytes && spec->length <= object->size_bytes - spec->offset);

    struct fore_intent *declared = malloc(sizeof *declared + block_count * sizeof(void *));
    if (declared == NULL)
        return fore_fail_memory(error);

    *declared = (struct fore_intent){object, spec->offset, spec->length, 0};

    if (object->local)
        fore_local_declare(object, spec->offset, spec->length);

    while (declared->block_count < block_count) {
        uint64_t skipped = declared->block_count * FORE_BLOCK_BYTES;
        struct fore_block *block = declare_block(
            spec, spec->offset + skipped, fore_min(FORE_BLOCK_BYTES, spec->length - skipped));

        if (block == NULL) {
            fore_intent_release(declared, FORE_TICK_NEVER);
            return fore_fail_memory(error);
        }
        declared->blocks[declared->block_count++] = block;
    }

    *intent = declared;
    return FORE_OK;
}

void fore_cache_submit(struct fore_cache *cache)
{
    pthread_mutex_lock(&cache->lock);

    for (struct fore_block *block; (block = cache->staged) != NULL;) {
        cache->staged = block->next_staged;
        block->staged = false;
        fore_block_update(block);
    }

    if (cache->gathers != NULL || cache->channels != NULL)
        pthread_cond_signal(&cache->schedule);
    pthread_mutex_unlock(&cache->lock);
}

static bool overlaps(const struct fore_block *block, uint64_t offset, uint64_t length)
{
    return length > 0 && offset < fore_block_end(block) && block->offset < offset + length;
}

void fore_intent_hurry(struct fore_intent *intent, uint64_t offset, uint64_t length)
{
    struct fore_cache *cache = intent->object->cache;

    pthread_mutex_lock(&cache->lock);

    for (size_t i = 0; i < intent->block_count; i++) {
        struct fore_block *block = intent->blocks[i];

        if (!overlaps(block, offset, length))
            continue;

        /* One run of pages is one request, which is worth more than the bytes in a gap. */
        fore_page_set pages = block->hurried | fore_block_pages_of(block, offset, length);
        fore_page_set lowest = pages & (~pages + 1);

        for (size_t shift = 1; shift < FORE_BLOCK_PAGES; shift *= 2)
            pages |= pages >> shift;

        block->hurried = pages & ~(lowest - 1);
        fore_block_update(block);
    }
    pthread_mutex_unlock(&cache->lock);
}

void fore_intent_warm_path(const struct fore_intent *intent, uint64_t offset)
{
    uint64_t within = offset - intent->offset;

    if (within / FORE_BLOCK_BYTES >= intent->block_count)
        return;

    const struct fore_block *block = intent->blocks[within / FORE_BLOCK_BYTES];

    __builtin_prefetch(block, 1);
    __builtin_prefetch(&block->pages[within % FORE_BLOCK_BYTES / FORE_PAGE_BYTES]);
}

void fore_intent_warm_bytes(const struct fore_intent *intent, uint64_t offset, uint64_t length)
{
    uint64_t within = offset - intent->offset;

    if (within / FORE_BLOCK_BYTES >= intent->block_count)
        return;

    const struct fore_block *block = intent->blocks[within / FORE_BLOCK_BYTES];
    uint64_t at = within % FORE_BLOCK_BYTES;
    uint64_t end = fore_min(at + fore_min(length, WARMED_BYTES_MAX), block->name.length);

    if (!atomic_load_explicit(&block->in_memory, memory_order_relaxed))
        return;

    /* The pages may be taken away meanwhile, but a hint about the wrong address does no harm. */
    for (; at < end; at += CACHE_LINE_BYTES) {
        const uint8_t *page =
            __atomic_load_n(&block->pages[at / FORE_PAGE_BYTES], __ATOMIC_RELAXED);

        __builtin_prefetch(page + at % FORE_PAGE_BYTES);
    }
}

static enum fore_status read_group(struct fore_block *block, const struct fore_segment *segments,
                                   size_t count, enum fore_verification verification,
                                   struct fore_error *error)
{
    enum fore_status status = fore_block_read(block, segments, count, verification, error);

    if (status == FORE_OK && !block->fetched) {
        uint64_t bytes = 0;

        for (size_t i = 0; i < count; i++)
            bytes += segments[i].length;
        fore_count(block->object->cache->counters, FORE_COUNTER_CACHE_BYTES, bytes);
    }
    return status;
}

/* Cuts the segments at the edges of blocks, and reads those of one block together. */
static enum fore_status read_blocks(struct fore_intent *intent, const struct fore_segment *segments,
                                    size_t count, enum fore_verification verification,
                                    struct fore_error *error)
{
    struct fore_segment group[SEGMENTS_AT_ONCE];
    struct fore_block *current = NULL;
    size_t grouped = 0;

    for (size_t i = 0; i < count; i++) {
        for (struct fore_segment rest = segments[i]; rest.length > 0;) {
            struct fore_block *block =
                intent->blocks[(rest.offset - intent->offset) / FORE_BLOCK_BYTES];
            uint64_t length = fore_min(rest.length, fore_block_end(block) - rest.offset);

            if (grouped > 0 && (block != current || grouped == SEGMENTS_AT_ONCE)) {
                enum fore_status status = read_group(current, group, grouped, verification, error);

                if (status != FORE_OK)
                    return status;
                grouped = 0;
            }

            current = block;
            group[grouped++] = (struct fore_segment){rest.offset, length, rest.data};
            rest = (struct fore_segment){rest.offset + length, rest.length - length,
                                         (uint8_t *)rest.data + length};
        }
    }
    return grouped > 0 ? read_group(current, group, grouped, verification, error) : FORE_OK;
}

enum fore_status fore_intent_read(struct fore_intent *intent, const struct fore_segment *segments,
                                  size_t count, enum fore_verification verification,
                                  struct fore_error *error)
{
    uint64_t end = intent->offset;
    uint64_t bytes = 0;

    for (size_t i = 0; i < count; i++) {
        assert(segments[i].offset >= end);
        end = segments[i].offset + segments[i].length;
        bytes += segments[i].length;
    }
    assert(end <= intent->offset + intent->length);

    if (!intent->object->local)
        return read_blocks(intent, segments, count, verification, error);

    fore_count(intent->object->cache->counters, FORE_COUNTER_ORIGIN_BYTES, bytes);
    return fore_local_read(intent->object, segments, count, verification, error);
}

enum fore_status fore_intent_confirm(struct fore_intent *intent, uint64_t read_ns,
                                     struct fore_error *error)
{
    struct fore_object *object = intent->object;

    if (!object->local || object->confirmed_ns > read_ns)
        return FORE_OK;

    uint64_t now_ns = fore_now_ns();
    enum fore_status status = fore_local_read(object, NULL, 0, FORE_CACHE_VERIFIES, error);

    if (status == FORE_OK)
        object->confirmed_ns = now_ns;
    return status;
}

void fore_intent_distrust(struct fore_intent *intent, uint64_t offset, uint64_t length)
{
    for (size_t i = 0; i < intent->block_count; i++) {
        if (overlaps(intent->blocks[i], offset, length))
            fore_block_distrust(intent->blocks[i]);
    }
}

static void release_block(struct fore_cache *cache, struct fore_block *block, uint64_t next_tick)
{
    struct fore_block_name name = block->name;

    pthread_mutex_lock(&cache->lock);

    struct fore_plan_clock clock = cache->clock;
    bool last = --block->intents == 0;
    bool tell_folder = last && block->on_disk;

    if (last) {
        block->tick = next_tick;
        block->touched_ns = fore_wall_ns();
        block->hurried = 0;
        block->wants_origin = false;
        block->distrusted = false;
        fore_descriptor_drop(&block->descriptor);

        if (next_tick == FORE_TICK_NEVER && !block->served &&
            (block->on_disk || cache->disk == NULL))
            fore_memory_drop(block);
        if (cache->queue.count > 0)
            pthread_cond_signal(&cache->schedule);
    }

    fore_block_update(block);
    pthread_mutex_unlock(&cache->lock);

    if (tell_folder && cache->tiering != NULL && next_tick == FORE_TICK_NEVER)
        fore_tiers_release_later(cache->tiers, name);
    else if (tell_folder)
        fore_tiers_set_next_use(cache->tiers, name, 0, next_tick);

    /* A node records its loans instead. */
    if (last && cache->recorder != NULL && cache->tiering == NULL)
        fore_recorder_note(cache->recorder,
                           &(struct fore_access){FORE_ACCESS_READ, fore_wall_ns(), name,
                                                 name.length, next_tick, clock.plan, clock.tick,
                                                 clock.ticks_per_second});
}

void fore_intent_release(struct fore_intent *intent, uint64_t next_tick)
{
    if (intent == NULL)
        return;

    if (intent->object->local)
        fore_local_release(intent->object);

    for (size_t i = 0; i < intent->block_count; i++)
        release_block(intent->object->cache, intent->blocks[i], next_tick);

    free(intent);
}
