/* The decisions about a shared link: whose piece crosses next, when, and how large it is.
 * docs/sites.md has the formula. */

#ifndef FORE_CACHE_URGENCY_H
#define FORE_CACHE_URGENCY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/clock.h"
#include "base/numbers.h"

#define FORE_PIECE_BYTES_MAX (4 * FORE_MIB)

#define FORE_JOB_PRIORITY_MAX 10
#define FORE_JOB_PRIORITY_DEFAULT 5

/* Background work that urgent work has shut out for this long gets one piece in so many. */
#define FORE_SHUT_OUT_NS (30 * FORE_SECOND_NS)
#define FORE_AGED_SHARE 8

/* An urgent transfer keeps the link for this long between pieces, as while it reads a manifest. */
#define FORE_LINGER_NS FORE_SECOND_NS

struct fore_urgency {
    bool is_urgent;       /* an evaluation waits for it, or is about to */
    uint64_t priority;    /* of the job, from 0 to the most */
    double severity;      /* of an anomaly, from 0 to 1 */
    uint64_t model_bytes; /* 0 stands for the size of the copy */
};

/* Higher goes first, among the urgent and among the rest. */
double fore_urgency_score(const struct fore_urgency *urgency, uint64_t waited_ns);

/* The more pressing of the two in each respect. */
struct fore_urgency fore_urgency_join(struct fore_urgency a, struct fore_urgency b);

/* One transfer, as the link sees it. */
struct fore_contender {
    struct fore_urgency urgency;
    uint64_t queued_at_ns;
    uint64_t active_at_ns; /* when it last asked for a piece, or was done with one */
    size_t flying;         /* pieces that are crossing */
    size_t held;           /* pieces that have crossed, and are still in memory */
    bool has_piece;        /* one waits its turn */
    bool is_midway;        /* that one completes what it already holds */
};

struct fore_link_state {
    uint64_t connections;
    uint64_t bytes_per_second; /* 0 for no cap */
    uint64_t held_bytes;       /* of pieces that are flying or held */
    uint64_t held_bytes_max;
    uint64_t free_at_ns;     /* when the cap allows the next piece */
    uint64_t shut_out_at_ns; /* since when background work has waited for urgent work, or 0 */
    uint64_t urgent_streak;  /* pieces since the last in the background */
    uint64_t piece_speed;    /* bytes a second, of late, from a piece's request to its last byte */
};

/* The contender whose piece goes now, or `count`. Then `*review_at_ns` is lowered to the time at
 * which waiting alone could change that. */
size_t fore_link_choose(struct fore_link_state *link, const struct fore_contender *contenders,
                        size_t count, uint64_t now_ns, uint64_t *review_at_ns);

/* Counts a piece that has been sent for against the cap. */
void fore_link_charge(struct fore_link_state *link, uint64_t bytes, uint64_t now_ns);

void fore_link_note_piece(struct fore_link_state *link, uint64_t bytes, uint64_t duration_ns);

/* The size at which all connections together fill the link, but not the queue before it. */
uint64_t fore_link_piece_bytes(const struct fore_link_state *link, uint64_t round_trip_ns);

#endif
