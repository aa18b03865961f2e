/* The decisions about a site's copies of one run: which to have, and what its reads foretell. */

#ifndef FORE_SITES_KEEPING_H
#define FORE_SITES_KEEPING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A committed checkpoint that is not stale. Times are since 1970. */
struct fore_candidate {
    uint64_t sequence;
    uint64_t committed_ns;
    uint64_t touched_ns; /* when its copy last arrived or was asked for; 0 without one */

    bool is_scheduled;
    bool is_requested;
    bool is_awaited;  /* by a reader, now */
    bool is_foremost; /* the oldest that is under way */
    bool is_whole;
    bool can_be_copied;

    bool is_kept; /* the decision */
    void *context;
};

struct fore_keeping {
    uint64_t keep;
    uint64_t ttl_ns;
    bool is_crowded; /* a copy lacks room, so old ones go before their successors are whole */
};

/* Keeps the newest scheduled ones, and as many again of the others that were last asked for. Sorts
 * the candidates by sequence. */
void fore_keeping_decide(struct fore_candidate *candidates, size_t count,
                         struct fore_keeping keeping, uint64_t now_ns);

#define FORE_READS_KEPT 8

/* A learned interval has so many steps copied past the last that was read. */
#define FORE_STEPS_FORETOLD 3

/* The last steps that were read, ascending. All zeros is none. */
struct fore_reads {
    size_t count;
    uint64_t steps[FORE_READS_KEPT];
};

/* False if that changes nothing. */
bool fore_reads_add(struct fore_reads *reads, uint64_t step);

/* The interval between them, or 0 if they show none. */
uint64_t fore_reads_interval(const struct fore_reads *reads);

#endif
