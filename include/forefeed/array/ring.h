/* The ring through which a GPU's threads ask the host's, and the askers' side of it. Not an
 * interface: use forefeed/array.cuh.
 *
 * An asker takes a ticket, waits for its turn at that ticket's slot, posts a request there, waits
 * for the answer, and passes the slot on. The host takes requests in the order of their tickets.
 * A crowd's tickets are consecutive, and fewer than the slots, so it waits only for the host and
 * for crowds with earlier tickets, which are running already. No wait can therefore form a cycle,
 * or depend on a block that has yet to start. */

#ifndef FOREFEED_ARRAY_RING_H
#define FOREFEED_ARRAY_RING_H

#include <forefeed/array/threads.h>

#define FORE_RING_SLOTS_MIN 32
#define FORE_RING_SLOTS_MAX 16384

/* A pause is this share of the wait so far, so that polling neither floods the bus nor adds much
 * to a short wait. */
#define FORE_RING_PAUSE_SHARE 8
#define FORE_RING_PAUSE_MAX_NS 250000

enum fore_ring_failure {
    FORE_RING_SOUND,
    FORE_RING_OTHER_LAYOUT,
    FORE_RING_BAD_ROW,
    FORE_RING_BAD_COLUMN,
    FORE_RING_BAD_TYPE,
    FORE_RING_REFUSED, /* the host knows why */
    FORE_RING_TIMED_OUT,
    FORE_RING_CLOSED,
};

struct fore_ring_request {
    fore_word posted;        /* the ticket plus 1, stored last */
    fore_word subject;       /* the line to read, or the offset in the array to write at */
    fore_word written_bytes; /* 0 for a read */
    fore_word padding;
};

struct fore_ring_answer {
    fore_word answered; /* the ticket plus 1, stored last */
    fore_word changes;  /* the count of the array's changes, or FORE_RING_NO_ANSWER */
};

#define FORE_RING_NO_ANSWER (~0ULL)

struct fore_ring {
    /* The first failure ends every wait, and all later requests fail at once. */
    fore_word failure;
    fore_word culprit;

    fore_word slot_count; /* a power of two */
    fore_word stride_bytes;
    fore_word timeout_ns;

    /* In the askers' own memory. */
    fore_word *tickets;
    fore_word *turns; /* for each slot, the lap that may use it */

    /* In pinned memory, one for each slot. */
    struct fore_ring_request *requests;
    struct fore_ring_answer *answers;
    fore_byte *parcels;
};

FORE_SHARED fore_word fore_ring_slot(const struct fore_ring *ring, fore_word ticket)
{
    return ticket & (ring->slot_count - 1);
}

FORE_SHARED fore_byte *fore_ring_parcel(const struct fore_ring *ring, fore_word ticket)
{
    return ring->parcels + fore_ring_slot(ring, ticket) * ring->stride_bytes;
}

FORE_SHARED bool fore_ring_has_failed(const struct fore_ring *ring)
{
    return fore_load(&ring->failure) != FORE_RING_SOUND;
}

/* Returns false. */
FORE_SHARED bool fore_ring_fail(struct fore_ring *ring, enum fore_ring_failure failure,
                                fore_word culprit)
{
    if (fore_replace(&ring->failure, FORE_RING_SOUND, (fore_word)failure))
        fore_store(&ring->culprit, culprit);
    return false;
}

/* The time-out runs from the last time that the word changed, so a long queue is no failure. */
FORE_SHARED bool fore_ring_await(struct fore_ring *ring, const fore_word *word, fore_word wanted)
{
    fore_word found = fore_load(word);
    fore_word since_ns = found == wanted ? 0 : fore_timer_ns();

    while (found != wanted) {
        fore_word now_ns = fore_timer_ns();
        fore_word waited_ns = now_ns > since_ns ? now_ns - since_ns : 0;
        fore_word pause_ns = waited_ns / FORE_RING_PAUSE_SHARE;
        fore_word before = found;

        if (fore_ring_has_failed(ring))
            return false;

        fore_pause(pause_ns < FORE_RING_PAUSE_MAX_NS ? (unsigned)pause_ns : FORE_RING_PAUSE_MAX_NS);
        found = fore_load(word);

        if (found != before)
            since_ns = now_ns;
        else if (waited_ns > ring->timeout_ns)
            return fore_ring_fail(ring, FORE_RING_TIMED_OUT, 0);
    }
    return true;
}

/* For the whole crowd. Gives each of the askers, of which there is at least one, its ticket. */
FORE_SHARED fore_word fore_ring_queue(struct fore_ring *ring, unsigned crowd, unsigned askers)
{
    unsigned first = fore_crowd_first(askers);
    fore_word ticket = fore_lane() == first ? fore_add(ring->tickets, fore_crowd_size(askers)) : 0;

    return fore_crowd_ask(crowd, ticket, first) +
           fore_crowd_size(askers & ((1U << fore_lane()) - 1));
}

/* Waits for the slot, and posts a read, or a write of the given bytes. */
FORE_SHARED bool fore_ring_post(struct fore_ring *ring, fore_word ticket, fore_word subject,
                                const void *written, fore_word written_bytes)
{
    fore_word slot = fore_ring_slot(ring, ticket);
    struct fore_ring_request *request = &ring->requests[slot];

    if (!fore_ring_await(ring, &ring->turns[slot], ticket / ring->slot_count))
        return false;

    fore_fence();
    if (written_bytes > 0)
        memcpy(fore_ring_parcel(ring, ticket), written, written_bytes);

    request->subject = subject;
    request->written_bytes = written_bytes;

    fore_fence_with_host();
    fore_store(&request->posted, ticket + 1);
    return true;
}

/* The answer's count of changes, or FORE_RING_NO_ANSWER. */
FORE_SHARED fore_word fore_ring_collect(struct fore_ring *ring, fore_word ticket)
{
    const struct fore_ring_answer *answer = &ring->answers[fore_ring_slot(ring, ticket)];

    if (!fore_ring_await(ring, &answer->answered, ticket + 1))
        return FORE_RING_NO_ANSWER;

    fore_fence_with_host();
    fore_word changes = fore_load(&answer->changes);

    if (changes == FORE_RING_NO_ANSWER)
        fore_ring_fail(ring, FORE_RING_REFUSED, 0);
    return changes;
}

/* Only after an answer: without one, the host may still be using the slot. */
FORE_SHARED void fore_ring_pass_on(struct fore_ring *ring, fore_word ticket)
{
    fore_fence();
    fore_store(&ring->turns[fore_ring_slot(ring, ticket)], ticket / ring->slot_count + 1);
}

#endif
