/* Ranks and times as the doctor's sentences give them. */

#ifndef FORE_DOCTOR_PHRASES_H
#define FORE_DOCTOR_PHRASES_H

#include "base/buffer.h"
#include "base/units.h"

/* "rank 3", "ranks 1 and 3", "ranks 0-7, 12 and 40 more". A capital starts a sentence. */
void fore_phrase_ranks(struct fore_buffer *text, const uint32_t *ranks, size_t count,
                       bool has_capital);

/* "0.42 ms", "85 ms", "1.3 s", "12 min", "3.5 h". */
struct fore_short_text fore_phrase_seconds(double seconds);

#endif
