/* Gathers. A shared or local one is an intent on whole blocks, cut at fixed offsets so that every
 * process names the same ones. Any other is one request, which takes its turn in the scheduler. */

#include "cache/gather.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/observer.h"
#include "cache/haul_state.h"
#include "cache/object.h"

enum stage {
    QUEUED,
    FLYING,
    LANDED
};

struct fore_gather {
    struct fore_gather_spec spec;
    uint64_t offset;
    uint64_t end;
    struct fore_intent *intent;

    /* Without an intent. */
    enum stage stage;
    uint64_t sent_ns;
    struct fore_gather *next;
    struct fore_request request;
    char version[FORE_VERSION_BYTES];
    struct iovec *parts;
    uint8_t *gap;
};

static enum fore_status declare_blocks(struct fore_gather *gather, struct fore_error *error)
{
    struct fore_object *object = gather->spec.object;
    uint64_t unit = object->local ? 1 : FORE_BLOCK_BYTES;
    uint64_t offset = gather->offset / unit * unit;
    uint64_t end = fore_min(fore_round_up(gather->end, unit), object->size_bytes);
    struct fore_intent_spec spec = {object, offset, end - offset, .tick = gather->spec.tick,
                                    .immediate = gather->spec.sparse};

    return fore_intent_declare(&spec, &gather->intent, error);
}

static bool lay_out_parts(struct fore_gather *gather)
{
    const struct fore_segment *segments = gather->spec.segments;
    size_t count = gather->spec.segment_count;
    uint64_t widest_gap = 1;

    for (size_t i = 1; i < count; i++)
        widest_gap = fore_max(widest_gap,
                              segments[i].offset - segments[i - 1].offset - segments[i - 1].length);

    gather->gap = malloc(widest_gap);
    gather->parts = calloc(fore_max(2 * count, 1), sizeof *gather->parts);
    if (gather->gap == NULL || gather->parts == NULL)
        return false;

    struct iovec *part = gather->parts;
    uint64_t end = gather->offset;

    for (size_t i = 0; i < count; i++) {
        if (segments[i].offset > end)
            *part++ = (struct iovec){gather->gap, segments[i].offset - end};

        *part++ = (struct iovec){segments[i].data, segments[i].length};
        end = segments[i].offset + segments[i].length;
    }

    gather->request.part_count = (size_t)(part - gather->parts);
    return true;
}

static struct fore_gather **line_of(const struct fore_gather *gather)
{
    return gather->spec.haul != NULL ? &gather->spec.haul->gathers
                                     : &gather->spec.object->cache->gathers;
}

static enum fore_status enqueue(struct fore_gather *gather, struct fore_error *error)
{
    struct fore_cache *cache = gather->spec.object->cache;
    struct fore_gather **link = line_of(gather);

    if (!lay_out_parts(gather))
        return fore_fail_memory(error);

    pthread_mutex_lock(&cache->lock);
    while (*link != NULL)
        link = &(*link)->next;

    *link = gather;
    gather->stage = QUEUED;
    pthread_mutex_unlock(&cache->lock);
    return FORE_OK;
}

enum fore_status fore_gather_declare(const struct fore_gather_spec *spec,
                                     struct fore_gather **gather, struct fore_error *error)
{
    const struct fore_segment *last = &spec->segments[spec->segment_count - 1];
    struct fore_gather *declared = calloc(1, sizeof *declared);

    *gather = NULL;
    if (declared == NULL)
        return fore_fail_memory(error);

    declared->spec = *spec;
    declared->offset = spec->segments[0].offset;
    declared->end = last->offset + last->length;
    declared->stage = LANDED;

    bool takes_blocks = spec->haul == NULL && (spec->shared || spec->object->local);
    enum fore_status status =
        takes_blocks ? declare_blocks(declared, error) : enqueue(declared, error);

    if (status == FORE_OK)
        *gather = declared;
    else
        fore_gather_release(declared);
    return status;
}

/* Needs the lock. */
static void land(struct fore_cache *cache, struct fore_gather *gather)
{
    if (gather->request.status == FORE_OK)
        fore_object_check_version(gather->spec.object, &gather->request);

    if (gather->spec.haul != NULL)
        fore_haul_note_landed(gather->spec.haul,
                              gather->request.status == FORE_OK ? fore_gather_bytes(gather) : 0,
                              gather->sent_ns);
    else
        cache->requests--;

    gather->stage = LANDED;
    pthread_cond_broadcast(&cache->arrival);
    pthread_cond_signal(&cache->schedule);
}

static void on_done(struct fore_request *request)
{
    struct fore_gather *gather = request->context;
    struct fore_cache *cache = gather->spec.object->cache;

    if (request->range_ignored)
        fore_object_warn_of_ranges(gather->spec.object);

    pthread_mutex_lock(&cache->lock);
    land(cache, gather);
    pthread_mutex_unlock(&cache->lock);
}

bool fore_gather_continues(const struct fore_gather *gather)
{
    return gather->spec.continues;
}

uint64_t fore_gather_bytes(const struct fore_gather *gather)
{
    return gather->end - gather->offset;
}

void fore_gather_send_next(struct fore_cache *cache, struct fore_gather **line)
{
    struct fore_gather *gather = *line;
    struct fore_request *request = &gather->request;

    memcpy(gather->version, gather->spec.object->version, sizeof gather->version);

    request->operation = FORE_READ;
    request->url = gather->spec.object->url;
    request->offset = gather->offset;
    request->parts = gather->parts;
    request->version = gather->version[0] != 0 ? gather->version : NULL;
    request->is_bulk = gather->spec.haul != NULL;
    request->done = on_done;
    request->context = gather;

    *line = gather->next;
    cache->requests += gather->spec.haul == NULL;
    gather->stage = FLYING;
    gather->sent_ns = fore_now_ns();

    pthread_mutex_unlock(&cache->lock);
    enum fore_status status = fore_stores_submit(cache->stores, request);
    pthread_mutex_lock(&cache->lock);

    if (status != FORE_OK)
        land(cache, gather);
}

enum fore_status fore_gather_await(struct fore_gather *gather, enum fore_verification verification,
                                   struct fore_error *error)
{
    struct fore_cache *cache = gather->spec.object->cache;
    enum fore_status status = FORE_OK;

    if (gather->intent != NULL)
        return fore_intent_read(gather->intent, gather->spec.segments, gather->spec.segment_count,
                                verification, error);

    pthread_mutex_lock(&cache->lock);
    while (status == FORE_OK && gather->stage != LANDED)
        status = fore_wait(&cache->arrival, &cache->lock, error);
    pthread_mutex_unlock(&cache->lock);

    if (status != FORE_OK)
        return status;

    if (gather->request.status != FORE_OK)
        *error = gather->request.error;
    return gather->request.status;
}

void fore_gather_distrust(struct fore_gather *gather)
{
    if (gather->intent != NULL)
        fore_intent_distrust(gather->intent, gather->offset, gather->end - gather->offset);
}

static void withdraw(struct fore_cache *cache, struct fore_gather *gather)
{
    pthread_mutex_lock(&cache->lock);

    if (gather->stage == QUEUED) {
        struct fore_gather **link = line_of(gather);

        while (*link != gather)
            link = &(*link)->next;
        *link = gather->next;
    }

    /* Again and again, since a cancel that comes before the submit is forgotten. */
    while (gather->stage == FLYING) {
        fore_stores_cancel(cache->stores, &gather->request);
        fore_wait_until(&cache->arrival, &cache->lock, fore_now_ns() + FORE_INTERRUPT_PERIOD_NS);
    }

    if (gather->request.is_bulk)
        fore_haul_note_released(gather->spec.haul, fore_gather_bytes(gather));
    pthread_mutex_unlock(&cache->lock);
}

void fore_gather_release(struct fore_gather *gather)
{
    if (gather == NULL)
        return;

    withdraw(gather->spec.object->cache, gather);
    fore_intent_release(gather->intent, FORE_TICK_NEVER);
    free(gather->parts);
    free(gather->gap);
    free(gather);
}
