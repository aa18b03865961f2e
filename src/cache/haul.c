/* Keeps the books of channels and hauls, and puts them before the decisions in urgency.c. A piece
 * counts against its channel's memory until it is released, so a slow destination paces the reads.
 */

#include "cache/haul_state.h"

#include <stdlib.h>

#include "cache/gather.h"
#include "cache/state.h"

/* As many pieces may be on their way to the destination as are crossing. */
#define HELD_PIECES_PER_CONNECTION 2

struct fore_channel {
    struct fore_cache *cache;
    struct fore_link_state link;
    struct fore_buffer hauls;      /* pointers */
    struct fore_buffer contenders; /* has room for them all */
    uint64_t crossed_bytes;
    struct fore_channel *next;
};

enum fore_status fore_channel_open(struct fore_cache *cache, uint64_t connections,
                                   uint64_t bytes_per_second, struct fore_channel **channel,
                                   struct fore_error *error)
{
    enum fore_status status = fore_cache_start(cache, error);

    *channel = NULL;
    if (status != FORE_OK)
        return status;

    struct fore_channel *opened = calloc(1, sizeof *opened);

    if (opened == NULL)
        return fore_fail_memory(error);

    opened->cache = cache;
    opened->link = (struct fore_link_state){
        .connections = connections,
        .bytes_per_second = bytes_per_second,
        .held_bytes_max = connections * HELD_PIECES_PER_CONNECTION * FORE_PIECE_BYTES_MAX,
    };

    pthread_mutex_lock(&cache->lock);
    opened->next = cache->channels;
    cache->channels = opened;
    pthread_mutex_unlock(&cache->lock);

    *channel = opened;
    return FORE_OK;
}

void fore_channel_close(struct fore_channel *channel)
{
    if (channel == NULL)
        return;

    struct fore_channel **link = &channel->cache->channels;

    pthread_mutex_lock(&channel->cache->lock);
    while (*link != channel)
        link = &(*link)->next;
    *link = channel->next;
    pthread_mutex_unlock(&channel->cache->lock);

    fore_buffer_fini(&channel->hauls);
    fore_buffer_fini(&channel->contenders);
    free(channel);
}

uint64_t fore_channel_crossed_bytes(struct fore_channel *channel)
{
    pthread_mutex_lock(&channel->cache->lock);
    uint64_t bytes = channel->crossed_bytes;
    pthread_mutex_unlock(&channel->cache->lock);

    return bytes;
}

static void lock(const struct fore_haul *haul)
{
    pthread_mutex_lock(&haul->channel->cache->lock);
}

static void unlock_and_review(struct fore_cache *cache)
{
    pthread_cond_signal(&cache->schedule);
    pthread_mutex_unlock(&cache->lock);
}

struct fore_haul *fore_haul_open(struct fore_channel *channel)
{
    struct fore_haul *haul = calloc(1, sizeof *haul);

    if (haul == NULL)
        return NULL;

    haul->channel = channel;
    haul->standing.queued_at_ns = fore_now_ns();

    lock(haul);
    if (fore_buffer_extend(&channel->contenders, sizeof(struct fore_contender)) != NULL)
        fore_buffer_append(&channel->hauls, &haul, sizeof(struct fore_haul *));

    bool failed = channel->contenders.failed || channel->hauls.failed;
    unlock_and_review(channel->cache);

    if (failed)
        free(haul);
    return failed ? NULL : haul;
}

void fore_haul_close(struct fore_haul *haul)
{
    if (haul == NULL)
        return;

    struct fore_channel *channel = haul->channel;

    lock(haul);
    struct fore_haul **hauls = FORE_ITEMS(channel->hauls, struct fore_haul *);
    size_t last = FORE_ITEM_COUNT(channel->hauls, struct fore_haul *) - 1;

    for (size_t i = 0; i < last; i++)
        hauls[i] = hauls[i] == haul ? hauls[last] : hauls[i];

    channel->hauls.length -= sizeof(struct fore_haul *);
    channel->contenders.length -= sizeof(struct fore_contender);
    unlock_and_review(channel->cache);

    free(haul);
}

void fore_haul_set_urgency(struct fore_haul *haul, struct fore_urgency urgency)
{
    lock(haul);
    haul->standing.urgency = urgency;
    unlock_and_review(haul->channel->cache);
}

void fore_haul_expect(struct fore_haul *haul, bool are_coming)
{
    lock(haul);
    haul->standing.active_at_ns = are_coming ? fore_now_ns() : 0;
    unlock_and_review(haul->channel->cache);
}

uint64_t fore_haul_piece_bytes(struct fore_haul *haul, uint64_t round_trip_ns)
{
    lock(haul);
    uint64_t bytes = fore_link_piece_bytes(&haul->channel->link, round_trip_ns);
    pthread_mutex_unlock(&haul->channel->cache->lock);

    return bytes;
}

static bool is_busy(const struct fore_haul *haul)
{
    return haul->standing.flying + haul->standing.held > 0;
}

struct fore_haul_report fore_haul_report(struct fore_haul *haul)
{
    lock(haul);
    uint64_t now_ns = fore_now_ns();
    struct fore_haul_report report = {
        haul->busy_ns + (is_busy(haul) ? now_ns - haul->busy_since_ns : 0),
        fore_urgency_score(&haul->standing.urgency, now_ns - haul->standing.queued_at_ns)};
    pthread_mutex_unlock(&haul->channel->cache->lock);

    return report;
}

void fore_haul_note_landed(struct fore_haul *haul, uint64_t crossed_bytes, uint64_t sent_ns)
{
    haul->standing.flying--;
    haul->standing.held++;
    haul->channel->crossed_bytes += crossed_bytes;
    fore_link_note_piece(&haul->channel->link, crossed_bytes, fore_now_ns() - sent_ns);
}

void fore_haul_note_released(struct fore_haul *haul, uint64_t bytes)
{
    haul->standing.held--;
    haul->standing.active_at_ns = fore_now_ns();
    haul->channel->link.held_bytes -= bytes;

    if (!is_busy(haul))
        haul->busy_ns += haul->standing.active_at_ns - haul->busy_since_ns;
    pthread_cond_signal(&haul->channel->cache->schedule);
}

static bool send_next(struct fore_channel *channel, uint64_t *review_at_ns)
{
    struct fore_haul **hauls = FORE_ITEMS(channel->hauls, struct fore_haul *);
    struct fore_contender *contenders = FORE_ITEMS(channel->contenders, struct fore_contender);
    size_t count = FORE_ITEM_COUNT(channel->hauls, struct fore_haul *);
    uint64_t now_ns = fore_now_ns();

    for (size_t i = 0; i < count; i++) {
        contenders[i] = hauls[i]->standing;
        contenders[i].has_piece = hauls[i]->gathers != NULL;
        contenders[i].is_midway =
            hauls[i]->gathers != NULL && fore_gather_continues(hauls[i]->gathers);
    }

    size_t chosen = fore_link_choose(&channel->link, contenders, count, now_ns, review_at_ns);

    if (chosen >= count)
        return false;

    struct fore_haul *haul = hauls[chosen];

    if (!is_busy(haul))
        haul->busy_since_ns = now_ns;
    haul->standing.flying++;

    fore_link_charge(&channel->link, fore_gather_bytes(haul->gathers), now_ns);
    fore_gather_send_next(channel->cache, &haul->gathers);
    return true;
}

bool fore_channels_send_next(struct fore_cache *cache, uint64_t *review_at_ns)
{
    for (struct fore_channel *channel = cache->channels; channel != NULL; channel = channel->next) {
        if (channel->hauls.length > 0 && send_next(channel, review_at_ns))
            return true;
    }
    return false;
}
