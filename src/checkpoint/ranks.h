/* How the ranks of a save meet: through small files in the attempt's folder. That needs no process
 * group, and works as well between processes that finish the save after a restart. */

#ifndef FORE_CHECKPOINT_RANKS_H
#define FORE_CHECKPOINT_RANKS_H

#include "checkpoint/series.h"

struct fore_meeting {
    struct fore_series *series;
    const char *folder;
    struct fore_save_id id;
    uint64_t rank;
    uint64_t world_size;
};

#define FORE_PLAN_SUFFIX ".plan" /* the part, ahead of the files */
#define FORE_PART_SUFFIX ".part"
#define FORE_ALIVE_SUFFIX ".alive"

/* Under the attempt's folder. */
struct fore_name fore_rank_name(uint64_t rank, const char *suffix);

/* Adds up all ranks' parts. With `patient`, waits for as long as those that are missing show signs
 * of life; otherwise a missing one is FORE_NOT_FOUND. */
FORE_MUST_USE enum fore_status fore_ranks_collect(const struct fore_meeting *meeting, bool patient,
                                                  struct fore_contents *contents,
                                                  struct fore_error *error);

/* Tells the others how this rank's work ended, as far as the origin allows. Rank 0's word is the
 * verdict on the whole save. */
void fore_ranks_report(const struct fore_meeting *meeting, enum fore_status status,
                       const struct fore_error *cause);

/* For the other ranks: returns the verdict. */
FORE_MUST_USE enum fore_status fore_ranks_await_verdict(const struct fore_meeting *meeting,
                                                        struct fore_error *error);

#endif
