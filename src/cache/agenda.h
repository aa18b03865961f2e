/* What is to move, in which order, and how fast. Pure, and shared by a node and a replay. */

#ifndef FORE_CACHE_AGENDA_H
#define FORE_CACHE_AGENDA_H

#include "cache/moves.h"

#define FORE_AGENDA_ERRANDS 4096

/* Reads that come closer together than this make a node busy. Moves then get one part in so
 * many of the cap: those by heat, and those for pins and intents. */
#define FORE_QUIET_NS UINT64_C(200000000)
#define FORE_BUSY_SHARE 16
#define FORE_PRESSING_BUSY_SHARE 4

enum fore_errand_kind {
    FORE_ERRAND_PINNED,
    FORE_ERRAND_DECLARED, /* a block rises for an intent */
    FORE_ERRAND_DRAIN,
    FORE_ERRAND_HOT,
    FORE_ERRAND_SINK,
    FORE_ERRAND_REVIEW,
    FORE_ERRAND_KINDS
};

/* Those that yield less to reads, and do not keep to the hours. */
static inline bool fore_errand_is_pressing(enum fore_errand_kind kind)
{
    return kind <= FORE_ERRAND_DECLARED;
}

struct fore_errand {
    enum fore_errand_kind kind;
    struct fore_block_name name; /* unless it is a drain or a review */
};

struct fore_errand_queue {
    struct fore_block_name names[FORE_AGENDA_ERRANDS];
    size_t first;
    size_t count;
};

/* False if it is full. A name that is last in it already is not added again. */
bool fore_errand_queue_add(struct fore_errand_queue *queue, struct fore_block_name name);

/* It must not be empty. */
struct fore_block_name fore_errand_queue_take(struct fore_errand_queue *queue);

/* All zeros is an empty one. */
struct fore_agenda {
    struct fore_errand_queue pinned;
    struct fore_errand_queue declared;
    struct fore_errand_queue hot;
    struct fore_errand_queue sinking;

    uint64_t drain_at_ns;
    uint64_t review_at_ns;
    size_t hot_tries; /* left before the next drain, which takes turns with a rise by heat */

    uint64_t read_ns;    /* when the last read came */
    uint64_t settled_ns; /* when the debts were last paid */
    double debt_ns;      /* the time that the moves so far take at the cap */
    double busy_debt_ns; /* the same, weighted by kind, which is paid more slowly while busy */
};

/* False if the queue is full. A review finds what should have risen, sooner or later. */
bool fore_agenda_add(struct fore_agenda *agenda, struct fore_errand errand);
size_t fore_agenda_count(const struct fore_agenda *agenda);

void fore_agenda_note_read(struct fore_agenda *agenda, uint64_t now_ns);

/* For a new cap. The factor is the old one divided by it. */
void fore_agenda_scale_debts(struct fore_agenda *agenda, double factor, uint64_t now_ns);

/* The errand to run now. Otherwise false, and when to ask again at the latest. */
bool fore_agenda_next(struct fore_agenda *agenda, uint64_t now_ns, bool in_hours,
                      struct fore_errand *errand, uint64_t *again_at_ns);

enum fore_move_outcome fore_errand_run(struct fore_errand errand, const struct fore_moving *moving,
                                       bool in_hours);

/* Follows each run. `cost_ns` is the time that the bytes it moved take at the cap. */
void fore_agenda_finish(struct fore_agenda *agenda, struct fore_errand errand,
                        enum fore_move_outcome outcome, uint64_t cost_ns, uint64_t now_ns);

bool fore_migration_is_in_hours(const struct fore_migration_settings *migration, uint32_t minute);

#endif
