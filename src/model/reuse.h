/* Predicts when a block is read next, from how blocks with a like past were. It is fitted read by
 * read, and forgets slowly. Pure, and of a fixed size. Ages are on any clock that the caller likes.
 */

#ifndef FORE_MODEL_REUSE_H
#define FORE_MODEL_REUSE_H

#include <stdbool.h>
#include <stdint.h>

#define FORE_REUSE_GAPS 16
#define FORE_REUSE_HEATS 8
#define FORE_REUSE_KINDS (FORE_REUSE_GAPS * FORE_REUSE_HEATS)

/* Four for each doubling of a 32-bit age. */
#define FORE_REUSE_AGES 124

/* The kind of a block that has been read once. */
#define FORE_REUSE_FIRST 0

/* What has been seen: how many reads left a block in each kind, and when the next read came. */
struct fore_reuse_counts {
    float reads[FORE_REUSE_KINDS];
    float returns[FORE_REUSE_KINDS][FORE_REUSE_AGES];
};

struct fore_reuse {
    struct fore_reuse_counts counts;
    uint64_t lessons;

    float worths[FORE_REUSE_KINDS][FORE_REUSE_AGES];
    uint8_t overdue_from[FORE_REUSE_KINDS]; /* the first age at which a return is unlikely */
};

/* From the counts, which may all be zero. Until it has seen more, it favours the recent. */
void fore_reuse_fit(struct fore_reuse *model);

/* The kind of a block that was read again after `gap`, and now has that heat. */
unsigned fore_reuse_kind(uint32_t gap, double heat);

/* A block of that kind was read at that age. */
void fore_reuse_note_return(struct fore_reuse *model, unsigned kind, uint32_t age);

/* A read has left a block in that kind. What is older than `memory` reads fades. */
void fore_reuse_note_read(struct fore_reuse *model, unsigned kind, double memory);

/* The hits that keeping the block is expected to give, for each unit of time that it is kept. */
float fore_reuse_worth(const struct fore_reuse *model, unsigned kind, uint32_t age);

/* Whether it is more likely to be read again than not. */
bool fore_reuse_is_expected(const struct fore_reuse *model, unsigned kind, uint32_t age);

#endif
