/* Answers a question about a trace by replaying it through many layouts, on all cores. */

#ifndef FORE_ADVICE_ADVICE_H
#define FORE_ADVICE_ADVICE_H

#include "advice/question.h"

struct fore_advice {
    const struct fore_question *question;

    /* Kin stand together, in the order in which they were first tried, and by their hot sizes. */
    struct fore_trial *trials;
    size_t trial_count;
    const struct fore_trial *best; /* one of those, or NULL */
};

/* The question has passed its check, and is borrowed. The answer does not depend on the number of
 * cores. Honours the observer. */
FORE_MUST_USE enum fore_status fore_advise(const struct fore_question *question,
                                           struct fore_advice *advice, struct fore_error *error);

/* Takes one of all zeros. */
void fore_advice_fini(struct fore_advice *advice);

#endif
