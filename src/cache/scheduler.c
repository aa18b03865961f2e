/* Turns the queue into requests: the most pressing block first, with the neighbours that can ride
 * along. Memory is reserved, and other processes are consulted, before a request is sent. */

#include "cache/scheduler.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/observer.h"
#include "cache/block.h"
#include "cache/gather.h"
#include "cache/haul_state.h"
#include "cache/memory.h"
#include "cache/object.h"
#include "cache/queue.h"
#include "cache/spill.h"
#include "store/peers.h"

/* Any queued neighbour is merged up to the first size; one that is due soon, up to the second. */
#define EAGER_MERGE_BYTES (1 * FORE_MIB)
#define MERGE_BYTES_MAX (8 * FORE_MIB)
#define MERGE_BLOCKS_MAX 64

/* Large requests fill a link with fewer connections, and more would only hold memory. */
#define FLYING_BYTES_PER_CONNECTION (3 * FORE_MIB / 2)
#define PARTS_MAX (MERGE_BYTES_MAX / FORE_PAGE_BYTES + 2 * MERGE_BLOCKS_MAX)

/* Of RAM, what a cluster's node has on its way for its own readers. The rest stays free for the
 * blocks that other nodes wait for. */
#define FLYING_SHARE 3

#define CLAIM_RECHECK_NS (4 * FORE_MILLISECOND_NS)
#define CLAIM_PATIENCE_NS (5 * FORE_SECOND_NS)
#define CLAIM_IMPATIENCE_NS (60 * FORE_SECOND_NS)
#define MEMORY_RECHECK_NS (20 * FORE_MILLISECOND_NS)

/* A run of one block's pages. */
struct member {
    struct fore_block *block;
    fore_page_set pages;
    uint64_t offset;
    uint64_t end;
    bool must_claim;
};

struct fetch {
    struct fore_request request;
    struct fore_object *object;
    char version[FORE_VERSION_BYTES];
    uint64_t sent_ns;
    bool is_hurried;
    bool is_passing;

    struct member members[MERGE_BLOCKS_MAX];
    size_t member_count;
    struct iovec parts[PARTS_MAX];
    uint8_t gap[FORE_PAGE_BYTES];
};

enum claim_outcome {
    CLAIM_TAKEN,
    CLAIM_BUSY,
    CLAIM_NEEDLESS
};

/* In a cluster, a block may wait for another node, which may be waiting for a block of ours. So
 * none is tied to another by a shared request, or to another process by a claim. */
static bool is_in_cluster(const struct fore_cache *cache)
{
    return fore_stores_are_joined(cache->stores);
}

static struct member next_run(struct fore_block *block)
{
    fore_page_set wanted = fore_block_wanted_pages(block);
    fore_page_set lowest = wanted & (~wanted + 1);
    fore_page_set run = wanted & ~(wanted + lowest);
    uint64_t offset = block->offset + fore_pages_count(lowest - 1) * FORE_PAGE_BYTES;
    bool is_piece = (run & block->hurried) != 0 && run != fore_block_all_pages(block);

    return (struct member){
        .block = block,
        .pages = run,
        .offset = offset,
        .end = fore_min(offset + fore_pages_count(run) * FORE_PAGE_BYTES, fore_block_end(block)),
        .must_claim = block->object->cache->disk != NULL && !is_piece && !block->claimed &&
                      !block->wants_origin,
    };
}

static uint64_t span_bytes(const struct fetch *fetch)
{
    return fetch->members[fetch->member_count - 1].end - fetch->members[0].offset;
}

static void board(struct fetch *fetch, struct member member)
{
    fetch->members[fetch->member_count++] = member;
    fore_memory_reserve(member.block, member.pages);
    fore_block_update(member.block);
}

static bool board_successor(struct fore_cache *cache, struct fetch *fetch,
                            enum fore_priority priority)
{
    const struct member *last = &fetch->members[fetch->member_count - 1];

    if (fetch->member_count == MERGE_BLOCKS_MAX || last->end != fore_block_end(last->block) ||
        is_in_cluster(cache))
        return false;

    struct fore_block *block = fore_block_find_successor(last->block);
    if (block == NULL)
        return false;

    struct member member = next_run(block);
    uint64_t first_tick = fetch->members[0].block->tick;
    bool is_due = block == fore_queue_first(&cache->queue) ||
                  block->tick - fore_min(first_tick, block->tick) <= cache->window_ticks;
    bool in_no_hurry = priority == FORE_PRIORITY_AHEAD;
    uint64_t limit_bytes = is_due && in_no_hurry ? MERGE_BYTES_MAX : EAGER_MERGE_BYTES;

    if (member.offset != block->offset || member.end - fetch->members[0].offset > limit_bytes ||
        (last->block->hurried != 0 && !in_no_hurry && block->priority == FORE_PRIORITY_AHEAD) ||
        cache->pool.free < fore_pages_count(member.pages))
        return false;

    board(fetch, member);
    return true;
}

static enum claim_outcome claim(const struct fore_cache *cache, struct fore_block *block)
{
    struct fore_block_name name = block->name;
    bool only_looks = is_in_cluster(cache);

    if (!only_looks && !fore_disk_claim(cache->disk, name))
        return CLAIM_BUSY;

    int descriptor = fore_tiers_open_block(cache->tiers, name, &block->folder);
    if (descriptor < 0)
        return CLAIM_TAKEN;

    close(descriptor);
    if (!only_looks)
        fore_disk_unclaim(cache->disk, name);
    return CLAIM_NEEDLESS;
}

static void defer(struct fore_cache *cache, struct fore_block *block)
{
    uint64_t now_ns = fore_now_ns();

    /* The holder may be stopped or stuck, and then has other claims too: readers wait only once. */
    if (block->waiters > 0 && now_ns - block->waited_since_ns > CLAIM_PATIENCE_NS)
        cache->impatient_until_ns = now_ns + CLAIM_IMPATIENCE_NS;

    if (block->waiters > 0 && now_ns < cache->impatient_until_ns) {
        block->wants_origin = true;
        return;
    }

    if (cache->deferred == NULL)
        cache->deferred_until_ns = now_ns + CLAIM_RECHECK_NS;

    block->deferred = true;
    block->next_deferred = cache->deferred;
    cache->deferred = block;
}

/* Cuts the fetch short before the first block that another process has, or is fetching. */
static void claim_members(struct fore_cache *cache, struct fetch *fetch)
{
    enum claim_outcome outcome = CLAIM_TAKEN;
    size_t kept = 0;

    pthread_mutex_unlock(&cache->lock);
    for (; kept < fetch->member_count; kept++) {
        if (fetch->members[kept].must_claim)
            outcome = claim(cache, fetch->members[kept].block);
        if (outcome != CLAIM_TAKEN)
            break;
    }
    pthread_mutex_lock(&cache->lock);

    for (size_t i = 0; i < fetch->member_count; i++) {
        struct fore_block *block = fetch->members[i].block;

        if (i < kept) {
            block->claimed |= fetch->members[i].must_claim && !is_in_cluster(cache);
            block->fetched = true;
            block->unread_bytes = block->name.length;
            continue;
        }

        if (i == kept && outcome == CLAIM_BUSY)
            defer(cache, block);

        if (i == kept && outcome == CLAIM_NEEDLESS)
            block->on_disk = true;

        fore_memory_land(block, fetch->members[i].pages, false);
        fore_block_update(block);
    }
    fetch->member_count = kept;
}

static void record_failure(struct fore_block *block, const struct fetch *fetch)
{
    if (block->failure == NULL)
        block->failure = malloc(sizeof *block->failure);
    if (block->failure != NULL)
        *block->failure =
            (struct fore_failure){fetch->sent_ns, fetch->request.status, fetch->request.error};
}

static void land(struct fore_cache *cache, struct fetch *fetch)
{
    struct fore_request *request = &fetch->request;

    if (request->status == FORE_OK)
        fore_object_check_version(fetch->object, request);

    for (size_t i = 0; i < fetch->member_count; i++) {
        struct fore_block *block = fetch->members[i].block;

        fore_memory_land(block, fetch->members[i].pages, request->status == FORE_OK);

        if (request->status != FORE_OK)
            record_failure(block, fetch);

        block->passing = fetch->is_passing;

        if (block->in_memory && cache->disk != NULL && !block->on_disk && !block->shuns_disk &&
            !block->passing)
            fore_spill_start(block, false);

        fore_block_update(block);
    }

    cache->requests--;
    cache->hurried_requests -= fetch->is_hurried;
    cache->flying_bytes -= span_bytes(fetch);
    pthread_cond_signal(&cache->schedule);
    free(fetch);
}

static void on_done(struct fore_request *request)
{
    struct fetch *fetch = request->context;
    struct fore_cache *cache = fetch->object->cache;

    if (request->range_ignored)
        fore_object_warn_of_ranges(fetch->object);

    pthread_mutex_lock(&cache->lock);
    land(cache, fetch);
    pthread_mutex_unlock(&cache->lock);
}

static size_t lay_out_parts(struct fetch *fetch)
{
    size_t count = 0;

    for (size_t i = 0; i < fetch->member_count; i++) {
        const struct member *member = &fetch->members[i];
        const struct fore_block *block = member->block;

        if (i > 0 && member->offset > member[-1].end)
            fetch->parts[count++] = (struct iovec){fetch->gap, member->offset - member[-1].end};

        for (size_t page = 0; page < fore_page_count(block->name.length); page++) {
            if (fore_pages_contain(member->pages, page))
                fetch->parts[count++] =
                    (struct iovec){block->pages[page], fore_page_length(block->name.length, page)};
        }
    }
    return count;
}

static void send_fetch(struct fore_cache *cache, struct fetch *fetch)
{
    memcpy(fetch->version, fetch->object->version, sizeof fetch->version);

    fetch->request = (struct fore_request){
        .operation = FORE_READ,
        .url = fetch->object->url,
        .offset = fetch->members[0].offset,
        .parts = fetch->parts,
        .part_count = lay_out_parts(fetch),
        .version = fetch->version[0] != 0 ? fetch->version : NULL,
        .done = on_done,
        .context = fetch,
    };
    fetch->sent_ns = fore_now_ns();
    cache->requests++;
    cache->hurried_requests += fetch->is_hurried;
    cache->flying_bytes += span_bytes(fetch);

    pthread_mutex_unlock(&cache->lock);
    fetch->is_passing = !fore_stores_keep(cache->stores, fetch->request.url, fetch->request.offset);

    enum fore_status status = fore_stores_submit(cache->stores, &fetch->request);
    pthread_mutex_lock(&cache->lock);

    if (status != FORE_OK) {
        fetch->request.status = status;
        land(cache, fetch);
    }
}

/* False if there is no memory for it yet. */
static bool start_fetch(struct fore_cache *cache, struct fore_block *block)
{
    struct member first = next_run(block);
    enum fore_priority priority = block->priority;

    if (!fore_memory_make_room(block, fore_pages_count(first.pages), FORE_ROOM_DEADLINE))
        return false;

    struct fetch *fetch = malloc(sizeof *fetch);
    if (fetch == NULL)
        return false;

    fetch->object = block->object;
    fetch->member_count = 0;
    fetch->is_hurried = (first.pages & block->hurried) != 0;

    board(fetch, first);
    while (board_successor(cache, fetch, priority))
        continue;

    claim_members(cache, fetch);

    if (fetch->member_count > 0)
        send_fetch(cache, fetch);
    else
        free(fetch);
    return true;
}

static void requeue_deferred(struct fore_cache *cache)
{
    if (cache->deferred == NULL || fore_now_ns() < cache->deferred_until_ns)
        return;

    for (struct fore_block *block; (block = cache->deferred) != NULL;) {
        cache->deferred = block->next_deferred;
        block->deferred = false;
        fore_block_update(block);
    }
}

/* Reading ahead gives way to hurried requests, with which it would share the link and the store. */
static bool may_send(const struct fore_cache *cache, const struct fore_block *block)
{
    uint64_t connections = cache->settings.connections;

    if (block->pressed)
        return true;
    if (is_in_cluster(cache) &&
        cache->flying_bytes > cache->pool.total * FORE_PAGE_BYTES / FLYING_SHARE)
        return false;
    if (block->priority != FORE_PRIORITY_AHEAD)
        return cache->requests < connections;

    return cache->requests < connections && cache->hurried_requests <= connections / 8 &&
           cache->flying_bytes < connections * FLYING_BYTES_PER_CONNECTION;
}

void *fore_scheduler_run(void *argument)
{
    struct fore_cache *cache = argument;

    fore_observer_set(cache->observer);
    pthread_mutex_lock(&cache->lock);

    while (!cache->stopping) {
        requeue_deferred(cache);

        struct fore_block *block = fore_queue_first(&cache->queue);
        bool has_work = block != NULL && may_send(cache, block);

        if (has_work && start_fetch(cache, block))
            continue;

        /* These bring their own memory, so only the connections bound them. */
        if (cache->gathers != NULL && cache->requests < cache->settings.connections) {
            fore_gather_send_next(cache, &cache->gathers);
            continue;
        }

        uint64_t review_at_ns = UINT64_MAX;

        if (fore_channels_send_next(cache, &review_at_ns))
            continue;

        if (cache->deferred != NULL)
            review_at_ns = fore_min(review_at_ns, cache->deferred_until_ns);
        else if (has_work && block->priority == FORE_PRIORITY_BLOCKED)
            /* The pages it needs may be held by readers, who leave without a word. */
            review_at_ns = fore_min(review_at_ns, fore_now_ns() + MEMORY_RECHECK_NS);

        if (review_at_ns != UINT64_MAX)
            fore_wait_until(&cache->schedule, &cache->lock, review_at_ns);
        else
            pthread_cond_wait(&cache->schedule, &cache->lock);
    }

    pthread_mutex_unlock(&cache->lock);
    return NULL;
}
