/* Decides which layouts to try next, given those that have been. Pure. */

#ifndef FORE_ADVICE_PROPOSAL_H
#define FORE_ADVICE_PROPOSAL_H

#include "advice/question.h"

/* Every value of each axis with every value of the others. The hot size changes fastest. */
size_t fore_combination_count(const struct fore_question *question);
struct fore_trial fore_combination(const struct fore_question *question, uint64_t distinct_bytes,
                                   size_t number);

/* Each of these appends to a buffer of fore_trial what is not yet in it, for the caller to run. */
typedef void fore_proposer(const struct fore_question *question, struct fore_buffer *trials);

fore_proposer fore_propose_combinations;

/* Unless hot sizes are given: a warm folder, and other thresholds, for the policy that leads. */
fore_proposer fore_propose_warm_sizes;
fore_proposer fore_propose_thresholds;

/* Those that spend all of the budget. */
fore_proposer fore_propose_for_budget;

/* One more step of a search for the smallest hot tier that has the hit rate. In the end, none. */
fore_proposer fore_propose_for_hit_rate;

/* With a hit rate to reach, the cheapest that does, and otherwise the one with the least latency;
 * either within the budget. NULL if there is none, or if neither is asked for. */
const struct fore_trial *fore_best_trial(const struct fore_question *question,
                                         const struct fore_buffer *trials);

#endif
