/* Reading without a plan. An object is cut into blocks from its start, each is fetched whole, and
 * those that are read stay in RAM for as long as they are among the most recent. A large object's
 * do so only once it has been read again, so one pass over it reuses a few pages and pushes nothing
 * out. */

#ifndef FORE_CACHE_LOAN_H
#define FORE_CACHE_LOAN_H

#include "cache/block_file.h"

/* Bytes that stay where they are until the loan ends. All zeros is no loan. */
struct fore_loan {
    struct iovec parts[FORE_BLOCK_PAGES];
    size_t part_count;
    uint64_t length;
    uint64_t missed_bytes; /* fetched for it, or ahead of it */
    int place;             /* where the rest lay: see tiers.h */

    struct fore_block *block; /* whose pages they are */
    uint8_t *copy;            /* or else memory of the loan's own */
};

/* Lends the start of a range that is not empty: as far as the end of its first block. `*waiting` is
 * called before and after a wait for the origin. */
FORE_MUST_USE enum fore_status fore_object_lend(struct fore_object *object, uint64_t offset,
                                                uint64_t length, void (*waiting)(bool),
                                                struct fore_loan *loan, struct fore_error *error);

/* The same as a copy into `data`. The loan then only tells its lengths. */
FORE_MUST_USE enum fore_status fore_object_copy(struct fore_object *object, uint64_t offset,
                                                uint64_t length, void (*waiting)(bool), void *data,
                                                struct fore_loan *loan, struct fore_error *error);

/* The same for one byte, to see that the block can be had. It does not count as a use. */
FORE_MUST_USE enum fore_status fore_object_probe(struct fore_object *object, uint64_t offset,
                                                 void (*waiting)(bool), struct fore_loan *loan,
                                                 struct fore_error *error);

/* A loan of new memory, for the caller to fill. NULL without any. */
void *fore_loan_allocate(struct fore_loan *loan, uint64_t length);

/* Leaves no loan. */
void fore_loan_end(struct fore_loan *loan);

/* Has the blocks of a range fetched, with no need to release them. Stops where the wishes that are
 * not yet met would fill a third of RAM, and returns the offset that it came to. Never waits. */
uint64_t fore_object_wish(struct fore_object *object, uint64_t offset, uint64_t length,
                          uint64_t tick);

/* Where the first block of a range starts that would have to be fetched, or else the range's end.
 */
uint64_t fore_object_find_gap(struct fore_object *object, uint64_t offset, uint64_t length);

/* Has the block that holds the offset fetched at once, however many requests are under way. For a
 * block that another node waits for, which may be holding up those very requests. Never waits. */
void fore_object_press(struct fore_object *object, uint64_t offset);

/* Drops the block that holds the offset from RAM and the folder, unless it is in use. */
bool fore_object_evict(struct fore_object *object, uint64_t offset);

/* The clock of readers without a plan: when bytes that far ahead of a reader are due. */
uint64_t fore_tick_after(uint64_t delay_ns);

#endif
