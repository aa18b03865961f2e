/* The sentences and figures that the text and the page have in common. Each is plain ASCII with
 * nothing of the trace's own text in it. */

#ifndef FORE_ADVICE_WORDING_H
#define FORE_ADVICE_WORDING_H

#include "advice/advice.h"
#include "base/units.h"

#define FORE_ADVICE_COLUMNS 12

/* The first two hold words, and the rest figures. */
#define FORE_ADVICE_WORD_COLUMNS 2

struct fore_advice_row {
    struct fore_short_text cells[FORE_ADVICE_COLUMNS];
};

struct fore_advice_row fore_advice_titles(void);
struct fore_advice_row fore_advice_row_of(const struct fore_advice *advice,
                                          const struct fore_trial *trial);

struct fore_short_text fore_seconds_format(double seconds);
struct fore_short_text fore_money_format(double amount);

void fore_advice_tell_trace(const struct fore_advice *advice, struct fore_buffer *text);
void fore_advice_tell_assumptions(const struct fore_advice *advice, struct fore_buffer *text);

/* Which layout is the best, or why none is. */
void fore_advice_tell_verdict(const struct fore_advice *advice, struct fore_buffer *text);

/* The `cache:` part of a node's config for the best layout, of which there must be one. */
void fore_advice_tell_config(const struct fore_advice *advice, struct fore_buffer *text);

#endif
