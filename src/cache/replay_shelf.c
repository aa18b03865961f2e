/* A dense array, and an open-addressed index into it that is at most half full. */

#include "cache/replay_shelf.h"

#include <stdlib.h>

#define LEAST_SLOTS 64

void fore_replay_shelf_fini(struct fore_replay_shelf *shelf)
{
    free(shelf->holdings);
    free(shelf->slots);
}

/* The slot that has the key, or the free one that would. */
static size_t slot_of(const struct fore_replay_shelf *shelf, struct fore_digest key)
{
    size_t mask = shelf->slot_count - 1;
    size_t slot = key.low & mask;

    while (shelf->slots[slot] != 0 &&
           !fore_digest_equal(shelf->holdings[shelf->slots[slot] - 1].name.key, key))
        slot = (slot + 1) & mask;
    return slot;
}

struct fore_holding *fore_replay_shelf_find(const struct fore_replay_shelf *shelf,
                                            struct fore_digest key)
{
    uint32_t place = shelf->count > 0 ? shelf->slots[slot_of(shelf, key)] : 0;

    return place != 0 ? &shelf->holdings[place - 1] : NULL;
}

static bool grow(struct fore_replay_shelf *shelf)
{
    size_t slot_count = fore_max(2 * shelf->slot_count, LEAST_SLOTS);
    struct fore_holding *holdings = realloc(shelf->holdings, slot_count / 2 * sizeof *holdings);

    if (holdings == NULL)
        return false;
    shelf->holdings = holdings;

    uint32_t *slots = calloc(slot_count, sizeof *slots);
    if (slots == NULL)
        return false;

    free(shelf->slots);
    shelf->slots = slots;
    shelf->slot_count = slot_count;

    for (size_t i = 0; i < shelf->count; i++)
        slots[slot_of(shelf, holdings[i].name.key)] = (uint32_t)i + 1;
    return true;
}

bool fore_replay_shelf_add(struct fore_replay_shelf *shelf, const struct fore_holding *holding)
{
    if (shelf->count == shelf->slot_count / 2 && !grow(shelf))
        return false;

    shelf->holdings[shelf->count++] = *holding;
    shelf->slots[slot_of(shelf, holding->name.key)] = (uint32_t)shelf->count;
    shelf->used_bytes += holding->name.length;
    return true;
}

/* Those that follow are put in again, since their way may have led over this slot. */
static void free_slot(struct fore_replay_shelf *shelf, size_t slot)
{
    shelf->slots[slot] = 0;

    while (shelf->slots[slot = (slot + 1) & (shelf->slot_count - 1)] != 0) {
        uint32_t place = shelf->slots[slot];

        shelf->slots[slot] = 0;
        shelf->slots[slot_of(shelf, shelf->holdings[place - 1].name.key)] = place;
    }
}

void fore_replay_shelf_remove(struct fore_replay_shelf *shelf, struct fore_digest key)
{
    struct fore_holding *holding = fore_replay_shelf_find(shelf, key);

    if (holding == NULL)
        return;

    shelf->used_bytes -= holding->name.length;
    free_slot(shelf, slot_of(shelf, key));

    const struct fore_holding *last = &shelf->holdings[--shelf->count];

    if (last != holding) {
        shelf->slots[slot_of(shelf, last->name.key)] = (uint32_t)(holding - shelf->holdings) + 1;
        *holding = *last;
    }
}

size_t fore_replay_shelf_sample(const struct fore_replay_shelf *shelf, struct fore_random *random,
                                struct fore_holding sample[FORE_EVICT_SAMPLE])
{
    size_t count = fore_min(shelf->count, FORE_EVICT_SAMPLE);

    for (size_t i = 0; i < count; i++)
        sample[i] =
            shelf->holdings[count == shelf->count ? i : fore_random_below(random, shelf->count)];
    return count;
}
