/* Loans. A block that is whole in RAM is lent under the lock alone, with no intent and
 * no system call. Anything else goes the usual way, through an intent that lasts for one read. */

#include "cache/loan.h"

#include <stdlib.h>

#include "base/clock.h"
#include "cache/block.h"
#include "cache/local.h"
#include "cache/memory.h"
#include "cache/spill.h"
#include "cache/want.h"

/* A share of RAM. Slow clients keep their loans for long, and must leave room for fetches. */
#define LENT_SHARE 2

/* A smaller read takes its few pages from the block's file, and leaves the rest there. */
#define LOADING_READ_BYTES (128 * FORE_KIB)

/* The folder must hear now and then of reads that never reach it, or it would evict their blocks.
 */
#define TELLING_PERIOD_NS (60 * FORE_SECOND_NS)

#define LARGE_OBJECT_BYTES (8 * FORE_MIB)

static void name_pages(const struct fore_block *block, const struct fore_segment *segment,
                       struct fore_loan *loan)
{
    struct iovec *last = NULL;

    for (uint64_t at = segment->offset - block->offset, end = at + segment->length; at < end;) {
        uint8_t *start = block->pages[at / FORE_PAGE_BYTES] + at % FORE_PAGE_BYTES;
        size_t length = fore_min(end - at, FORE_PAGE_BYTES - at % FORE_PAGE_BYTES);

        if (last == NULL || (uint8_t *)last->iov_base + last->iov_len != start) {
            last = &loan->parts[loan->part_count++];
            *last = (struct iovec){start, 0};
        }

        last->iov_len += length;
        at += length;
    }
}

static bool deserves_memory(const struct fore_object *object)
{
    return object->size_bytes <= LARGE_OBJECT_BYTES || object->reread_bytes > object->size_bytes;
}

static void note_read(struct fore_block *block, const struct fore_want *want,
                      struct fore_loan *loan)
{
    block->streamed |= want->segment.offset + block->unread_bytes == fore_block_end(block);

    loan->missed_bytes = fore_min(block->unread_bytes, want->segment.length);
    block->unread_bytes -= (uint32_t)loan->missed_bytes;
    want->object->reread_bytes += want->segment.length - loan->missed_bytes;

    /* With more heat, a folder that refused it may take it. */
    block->offered = false;
    if (block->declared.plan == FORE_PLAN_DUE && !want->is_probe)
        block->declared = (struct fore_next_use){0};

    block->served = block->unread_bytes > 0 || !(block->on_disk || block->spilling) ||
                    deserves_memory(want->object);
}

/* Needs the lock. */
static bool lend_pages(struct fore_block *block, const struct fore_want *want,
                       struct fore_loan *loan)
{
    struct fore_cache *cache = want->object->cache;

    if (block == NULL || !block->in_memory)
        return false;
    if (block->loans == 0 && want->segment.data == NULL &&
        cache->lent_bytes >= cache->pool.total * FORE_PAGE_BYTES / LENT_SHARE)
        return false;

    if (block->loans++ == 0)
        cache->lent_bytes += fore_round_up(block->name.length, FORE_PAGE_BYTES);

    block->touched_ns = fore_wall_ns();
    note_read(block, want, loan);

    loan->block = block;
    return true;
}

/* The block is lent, and so stays. */
static void tell_folder(struct fore_cache *cache, struct fore_block *block)
{
    if (fore_tiers_set_next_use(cache->tiers, block->name, 0, FORE_TICK_NEVER)) {
        fore_tiers_consider(cache->tiers, block->name);
        return;
    }

    pthread_mutex_lock(&cache->lock);
    fore_spill_again(block);
    pthread_mutex_unlock(&cache->lock);
}

static bool lend_at_once(const struct fore_want *want, struct fore_loan *loan)
{
    struct fore_cache *cache = want->object->cache;

    pthread_mutex_lock(&cache->lock);
    struct fore_block *block = fore_want_find(want);
    bool lent = lend_pages(block, want, loan);
    bool tell = lent && cache->disk != NULL && !want->is_probe &&
                block->touched_ns - block->told_folder_ns > TELLING_PERIOD_NS;

    if (tell)
        block->told_folder_ns = block->touched_ns;
    pthread_mutex_unlock(&cache->lock);

    if (tell)
        tell_folder(cache, block);
    return lent;
}

static enum fore_status find_room(const struct fore_want *want, struct fore_loan *loan,
                                  struct fore_segment *segment, struct fore_error *error)
{
    *segment = want->segment;

    if (segment->data == NULL)
        segment->data = fore_loan_allocate(loan, segment->length);
    return segment->data != NULL ? FORE_OK : fore_fail_memory(error);
}

static enum fore_status await_arrival(struct fore_intent *intent, const struct fore_want *want,
                                      void (*waiting)(bool), struct fore_error *error)
{
    uint8_t byte;
    struct fore_segment first = {want->segment.offset, 1, &byte};

    waiting(true);
    fore_cache_submit(want->object->cache);

    enum fore_status status = fore_intent_read(intent, &first, 1, FORE_CACHE_VERIFIES, error);

    waiting(false);
    return status;
}

/* Once RAM is full, a piece from the middle of a block would bring in many times its size, and push
 * out as much. A reader that goes through the block begins at its start. Needs the lock. */
static bool is_worth_loading(const struct fore_want *want)
{
    const struct fore_segment *segment = &want->segment;

    if (!deserves_memory(want->object) ||
        segment->length < fore_min(LOADING_READ_BYTES, want->block_length / 2))
        return false;

    return segment->offset == want->block_offset || segment->length >= want->block_length / 2 ||
           want->object->cache->pool.free >= fore_page_count(want->block_length);
}

static enum fore_status read_intent(struct fore_intent *intent, const struct fore_want *want,
                                    void (*waiting)(bool), struct fore_loan *loan,
                                    struct fore_error *error)
{
    struct fore_cache *cache = want->object->cache;
    struct fore_segment segment;

    pthread_mutex_lock(&cache->lock);
    struct fore_block *block = fore_want_find(want);
    bool at_hand = block->in_memory || block->on_disk;

    if (!block->in_memory)
        loan->place = block->on_disk ? block->folder : FORE_AT_ORIGIN;

    block->served = true;
    if (is_worth_loading(want))
        fore_load_now(block);
    pthread_mutex_unlock(&cache->lock);

    enum fore_status status = at_hand ? FORE_OK : await_arrival(intent, want, waiting, error);

    if (status != FORE_OK)
        return status;

    pthread_mutex_lock(&cache->lock);
    bool was_awaited = block->declared.plan == FORE_PLAN_DUE && !want->is_probe;
    bool lent = lend_pages(block, want, loan);

    if (!lent)
        note_read(block, want, loan);
    if (!want->is_probe)
        block->told_folder_ns = fore_wall_ns();
    pthread_mutex_unlock(&cache->lock);

    /* Only the last to release the block tells the folder, and that may be who warms it. */
    if (was_awaited && cache->disk != NULL)
        fore_tiers_set_next_use(cache->tiers, block->name, 0, FORE_TICK_NEVER);

    if (lent || (status = find_room(want, loan, &segment, error)) != FORE_OK)
        return status;
    return fore_intent_read(intent, &segment, 1, FORE_CACHE_VERIFIES, error);
}

static enum fore_status read_slowly(const struct fore_want *want, void (*waiting)(bool),
                                    struct fore_loan *loan, struct fore_error *error)
{
    struct fore_intent_spec spec = {want->object, want->block_offset, want->block_length,
                                    .tick = fore_tick_after(0), .immediate = true};
    struct fore_intent *intent;
    enum fore_status status = fore_intent_declare(&spec, &intent, error);

    if (status != FORE_OK)
        return status;

    status = read_intent(intent, want, waiting, loan, error);

    /* The block may have been staged, and arrived all the same. */
    fore_cache_submit(want->object->cache);
    fore_intent_release(intent, want->is_probe ? spec.tick : FORE_TICK_NEVER);
    return status;
}

static enum fore_status read_in_place(const struct fore_want *want, struct fore_loan *loan,
                                      struct fore_error *error)
{
    struct fore_segment segment;
    enum fore_status status = find_room(want, loan, &segment, error);

    fore_count(want->object->cache->counters, FORE_COUNTER_ORIGIN_BYTES, segment.length);
    return status == FORE_OK ? fore_local_read_once(want->object, &segment, error) : status;
}

static void forget(struct fore_loan *loan)
{
    loan->part_count = 0;
    loan->block = NULL;
    loan->copy = NULL;
}

static enum fore_status read_cached(const struct fore_want *want, void (*waiting)(bool),
                                    struct fore_loan *loan, struct fore_error *error)
{
    loan->place = FORE_IN_MEMORY;
    return lend_at_once(want, loan) ? FORE_OK : read_slowly(want, waiting, loan, error);
}

/* Its heat comes first, since a folder may judge it while it is still being read. */
static enum fore_status read_and_note(const struct fore_want *want, void (*waiting)(bool),
                                      struct fore_loan *loan, struct fore_error *error)
{
    struct fore_cache *cache = want->object->cache;
    struct fore_access access = {FORE_ACCESS_READ, fore_wall_ns(),
                                 fore_block_name_at(want->object, want->block_offset),
                                 (uint32_t)loan->length, .next_tick = FORE_TICK_NEVER};

    bool was_guessed = fore_tiers_note_read(cache->tiers, access.name, loan->length);
    enum fore_status status = read_cached(want, waiting, loan, error);

    if (status != FORE_OK)
        return status;

    /* The block itself knows that only while it stays in RAM. */
    if (was_guessed)
        loan->missed_bytes = loan->length;

    fore_recorder_note(cache->recorder, &access);
    fore_tiers_count_read(cache->tiers, FORE_AT_ORIGIN, loan->missed_bytes);
    fore_tiers_count_read(cache->tiers, loan->place, loan->length - loan->missed_bytes);

    if (loan->place > 0)
        fore_tiers_consider(cache->tiers, access.name);
    return FORE_OK;
}

static enum fore_status serve(const struct fore_want *want, void (*waiting)(bool),
                              struct fore_loan *loan, struct fore_error *error)
{
    enum fore_status status = FORE_OK;

    forget(loan);
    loan->length = want->segment.length;
    loan->missed_bytes = 0;

    if (want->object->local)
        status = read_in_place(want, loan, error);
    else if (want->is_probe)
        status = read_cached(want, waiting, loan, error);
    else
        status = read_and_note(want, waiting, loan, error);

    if (status != FORE_OK)
        fore_loan_end(loan);
    else if (loan->block != NULL)
        name_pages(loan->block, &want->segment, loan);
    return status;
}

enum fore_status fore_object_lend(struct fore_object *object, uint64_t offset, uint64_t length,
                                  void (*waiting)(bool), struct fore_loan *loan,
                                  struct fore_error *error)
{
    struct fore_want want = fore_want_of(object, offset, length, NULL);

    return serve(&want, waiting, loan, error);
}

enum fore_status fore_object_copy(struct fore_object *object, uint64_t offset, uint64_t length,
                                  void (*waiting)(bool), void *data, struct fore_loan *loan,
                                  struct fore_error *error)
{
    struct fore_want want = fore_want_of(object, offset, length, data);
    enum fore_status status = serve(&want, waiting, loan, error);

    for (size_t i = 0; i < loan->part_count; i++)
        data = mempcpy(data, loan->parts[i].iov_base, loan->parts[i].iov_len);

    fore_loan_end(loan);
    return status;
}

enum fore_status fore_object_probe(struct fore_object *object, uint64_t offset,
                                   void (*waiting)(bool), struct fore_loan *loan,
                                   struct fore_error *error)
{
    uint8_t byte;
    struct fore_want want = fore_want_of(object, offset, 1, &byte);

    want.is_probe = true;

    enum fore_status status = serve(&want, waiting, loan, error);

    fore_loan_end(loan);
    return status;
}

void *fore_loan_allocate(struct fore_loan *loan, uint64_t length)
{
    loan->block = NULL;
    loan->copy = malloc(length);
    loan->length = length;
    loan->parts[0] = (struct iovec){loan->copy, length};
    loan->part_count = 1;
    return loan->copy;
}

void fore_loan_end(struct fore_loan *loan)
{
    struct fore_block *block = loan->block;

    if (block != NULL) {
        struct fore_cache *cache = block->object->cache;

        pthread_mutex_lock(&cache->lock);
        if (--block->loans == 0)
            cache->lent_bytes -= fore_round_up(block->name.length, FORE_PAGE_BYTES);
        if (block->loans == 0 && cache->queue.count > 0)
            pthread_cond_signal(&cache->schedule);
        if (!block->served && block->on_disk && block->intents == 0 && fore_memory_drop(block))
            fore_block_update(block);
        pthread_mutex_unlock(&cache->lock);
    }

    free(loan->copy);
    forget(loan);
}
