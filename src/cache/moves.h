/* Decides which folder a block goes to, and which block moves next. It acts through a table of
 * calls, so a node and a replay run this same code. It has no clock, lock or I/O of its own. */

#ifndef FORE_CACHE_MOVES_H
#define FORE_CACHE_MOVES_H

#include "cache/standing.h"
#include "cache/tiering.h"

struct fore_shelf {
    uint64_t capacity_bytes;
    uint64_t used_bytes;
    uint64_t latency_ns;
    bool takes_blocks;
};

/* The folders at one moment, from the hot tier down. */
struct fore_shelves {
    struct fore_shelf each[FORE_FOLDERS_MAX];
    size_t count;
    struct fore_policy policy;
};

struct fore_resident {
    struct fore_holding holding;
    size_t place;
    uint64_t cost_bytes;
    struct fore_standing standing;
    struct fore_block_past past;
};

/* Where a fetched block goes: the first folder with room for it, or else the last that is large
 * enough, which would have to evict. `count` for none. In a burst the next is not keeping up. */
size_t fore_moves_place(const struct fore_shelves *shelves, enum fore_rank rank,
                        uint64_t cost_bytes, bool is_burst);

/* Whether a block that lies below the hot tier is worth a closer look. */
bool fore_moves_may_rise(const struct fore_policy *policy, struct fore_block_past past);

struct fore_mover_calls {
    bool (*find)(void *context, struct fore_block_name name, struct fore_resident *resident);

    /* From a sample of that folder. False if it is empty. */
    bool (*pick)(void *context, size_t place, enum fore_extreme extreme,
                 struct fore_resident *resident);

    /* Pushes out weaker blocks if there is no room. False if it stays where it is. */
    bool (*move)(void *context, const struct fore_resident *resident, size_t to);
    void (*drop)(void *context, const struct fore_resident *resident);
};

struct fore_moving {
    const struct fore_shelves *shelves;
    const struct fore_mover_calls *calls;
    void *context;
};

/* Each step below moves or drops at most one block, and one that takes its place. */
enum fore_move_outcome {
    FORE_MOVE_NONE,
    FORE_MOVE_MADE_ROOM, /* the same step should follow, with the shelves as they are then */
    FORE_MOVE_DONE,
};

/* Takes a block as high as it deserves. */
enum fore_move_outcome fore_moves_raise(const struct fore_moving *moving,
                                        struct fore_block_name name);

/* Takes a block that nobody has declared to the last folder. */
enum fore_move_outcome fore_moves_sink(const struct fore_moving *moving,
                                       struct fore_block_name name);

/* Clears the hot tier's reserve. */
enum fore_move_outcome fore_moves_drain(const struct fore_moving *moving);

/* Looks at a sample of each folder for blocks that belong elsewhere. Without `by_heat`, only for
 * those that are declared or pinned. */
enum fore_move_outcome fore_moves_review(const struct fore_moving *moving, bool by_heat);

#endif
