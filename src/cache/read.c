/* Copies bytes out of one block: from RAM, else from its file, else once it has been fetched.
 * A file that is gone or damaged is only a miss. */

#include "cache/read.h"

#include <unistd.h>

#include "base/clock.h"
#include "cache/block.h"
#include "cache/direct.h"
#include "cache/memory.h"
#include "cache/spill.h"

#define DRAIN_RECHECK_NS (FORE_MILLISECOND_NS / 4)

enum outcome {
    COPIED,
    ABSENT,
    FILE_GONE,
    FILE_DAMAGED
};

static void copy_from_pages(const struct fore_block *block, const struct fore_segment *segments,
                            size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t at = segments[i].offset - block->offset;
        uint64_t end = at + segments[i].length;
        uint8_t *data = segments[i].data;

        while (at < end) {
            size_t within = at % FORE_PAGE_BYTES;
            size_t length = fore_min(end - at, FORE_PAGE_BYTES - within);

            memcpy(data, block->pages[at / FORE_PAGE_BYTES] + within, length);
            data += length;
            at += length;
        }
    }
}

static bool read_verified(int descriptor, const struct fore_block *block,
                          const struct fore_segment *segments, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!fore_block_file_read_range(descriptor, block->name, segments[i].offset - block->offset,
                                        segments[i].length, segments[i].data))
            return false;
    }
    return true;
}

static enum outcome copy_from_file(struct fore_block *block, const struct fore_segment *segments,
                                   size_t count, enum fore_verification verification)
{
    int descriptor = block->descriptor;
    bool was_open = descriptor >= 0;

    if (!was_open)
        descriptor =
            fore_tiers_open_block(block->object->cache->tiers, block->name, &block->folder);
    if (descriptor < 0)
        return errno == ENOENT ? FILE_GONE : FILE_DAMAGED;

    bool sound = verification == FORE_CALLER_VERIFIES
                     ? fore_direct_read(descriptor, block->offset, segments, count)
                     : read_verified(descriptor, block, segments, count);

    if (!was_open)
        fore_descriptor_keep(&block->descriptor, descriptor);
    return sound ? COPIED : FILE_DAMAGED;
}

static enum outcome copy_if_whole(struct fore_block *block, const struct fore_segment *segments,
                                  size_t count, enum fore_verification verification)
{
    enum outcome outcome = ABSENT;

    block->readers++;

    if (block->in_memory) {
        copy_from_pages(block, segments, count);
        outcome = COPIED;
    } else if (block->on_disk) {
        outcome = copy_from_file(block, segments, count, verification);
    }

    block->readers--;
    return outcome;
}

/* Loading costs more than one pass of small reads does, so it waits until as many bytes have been
 * read. A read that we verify takes whole pages. */
static bool is_time_to_load(struct fore_block *block, const struct fore_segment *segments,
                            size_t count, enum fore_verification verification)
{
    unsigned before = atomic_load_explicit(&block->bytes_until_load, memory_order_relaxed);
    uint64_t bytes = 0;

    if (before == 0)
        return false;

    for (size_t i = 0; i < count; i++)
        bytes += segments[i].length + (verification != FORE_CALLER_VERIFIES ? FORE_PAGE_BYTES : 0);

    /* Two readers at once may count as one, which only delays the load. */
    atomic_store_explicit(&block->bytes_until_load, before - (unsigned)fore_min(bytes, before),
                          memory_order_relaxed);
    return bytes >= before;
}

static void wait_a_moment(struct fore_cache *cache, struct fore_block *block)
{
    fore_wait_until(&block->arrival, &cache->lock, fore_now_ns() + DRAIN_RECHECK_NS);
}

/* Needs the lock, and lets go of it in between. */
static void forget_file(struct fore_cache *cache, struct fore_block *block)
{
    block->on_disk = false;

    while (block->readers > 0)
        wait_a_moment(cache, block);

    if (!block->on_disk)
        fore_descriptor_drop(&block->descriptor);
}

/* Needs the lock. A fetch may be in the way for long, and is waited for only until told to stop. */
static bool forget_pages(struct fore_cache *cache, struct fore_block *block)
{
    struct fore_error ignored;

    while (!fore_memory_drop(block)) {
        if (block->flying == 0)
            wait_a_moment(cache, block);
        else if (fore_wait(&block->arrival, &cache->lock, &ignored) != FORE_OK)
            return false;
    }
    return true;
}

void fore_block_distrust(struct fore_block *block)
{
    struct fore_cache *cache = block->object->cache;

    pthread_mutex_lock(&cache->lock);
    block->wants_origin = true;

    while (forget_pages(cache, block)) {
        forget_file(cache, block);

        if (cache->disk != NULL) {
            pthread_mutex_unlock(&cache->lock);
            fore_tiers_remove(cache->tiers, block->name);
            pthread_mutex_lock(&cache->lock);
        }

        /* Otherwise another reader has fetched it meanwhile, and its file may be what we removed.
         */
        if (!block->on_disk && block->present == 0 && !block->spilling)
            break;
    }

    /* It is fetched again only when it is read, so a bad origin leaves nothing in the folder. */
    block->distrusted = true;
    fore_block_update(block);
    pthread_mutex_unlock(&cache->lock);

    fore_count(cache->counters, FORE_COUNTER_CACHE_REPAIRS, 1);
}

static bool is_readable(const struct fore_block *block, fore_page_set needed)
{
    return block->on_disk || (block->present & needed) == needed;
}

/* Needs the lock. A reader fails only with a fetch that began after it came; a prefetch may have
 * used up its attempts in an outage that is over now. */
static enum fore_status await(struct fore_cache *cache, struct fore_block *block,
                              fore_page_set needed, struct fore_error *error)
{
    enum fore_status status = FORE_OK;
    uint64_t came_ns = fore_now_ns();

    if (block->waiters++ == 0)
        block->waited_since_ns = came_ns;

    while (status == FORE_OK && !is_readable(block, needed)) {
        if (block->failure != NULL && block->failure->sent_ns < came_ns)
            fore_block_clear_failure(block);

        if (block->failure != NULL) {
            *error = block->failure->error;
            status = block->failure->status;
            break;
        }

        if ((needed & ~block->hurried & ~block->present) != 0)
            block->hurried = 0;

        block->distrusted = false;
        fore_block_update(block);
        status = fore_wait(&block->arrival, &cache->lock, error);
    }

    block->waiters--;
    fore_block_update(block);
    return status;
}

static enum fore_status copy_on_arrival(struct fore_block *block,
                                        const struct fore_segment *segments, size_t count,
                                        enum outcome *outcome, struct fore_error *error)
{
    struct fore_cache *cache = block->object->cache;
    fore_page_set needed = 0;

    for (size_t i = 0; i < count; i++)
        needed |= fore_block_pages_of(block, segments[i].offset, segments[i].length);

    pthread_mutex_lock(&cache->lock);

    if (*outcome == FILE_GONE)
        forget_file(cache, block);

    enum fore_status status = await(cache, block, needed, error);
    bool in_pages = status == FORE_OK && (block->present & needed) == needed;

    if (in_pages)
        block->readers++;
    pthread_mutex_unlock(&cache->lock);

    if (in_pages) {
        copy_from_pages(block, segments, count);
        block->readers--;
        *outcome = COPIED;
    }
    return status;
}

enum fore_status fore_block_read(struct fore_block *block, const struct fore_segment *segments,
                                 size_t count, enum fore_verification verification,
                                 struct fore_error *error)
{
    for (bool damaged_before = false;;) {
        if (!block->in_memory && is_time_to_load(block, segments, count, verification))
            fore_load_start(block);

        enum outcome outcome = copy_if_whole(block, segments, count, verification);

        if (outcome == COPIED)
            return FORE_OK;

        if (outcome == FILE_DAMAGED) {
            /* A disk that damages the block twice over is not given it a third time. */
            block->shuns_disk = damaged_before;
            damaged_before = true;
            fore_tiers_suspect(block->object->cache->tiers);
            fore_block_distrust(block);
        }

        enum fore_status status = copy_on_arrival(block, segments, count, &outcome, error);

        if (status != FORE_OK || outcome == COPIED)
            return status;
    }
}
