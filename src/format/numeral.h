/* Numbers as spreadsheets in any country write them: 1048576, 1,048,576, 1 048 576,5, 1.05E+06. */

#ifndef FORE_FORMAT_NUMERAL_H
#define FORE_FORMAT_NUMERAL_H

#include "base/buffer.h"

struct fore_numeral {
    uint64_t whole;
    uint32_t billionths;

    /* The decimal mark that its spelling proves: '.', ',' or 0. */
    char decimal_mark;

    /* Not 0 for one such as 1.234, whose mark could also group thousands. It is read as decimal. */
    char doubtful_mark;

    struct fore_view rest; /* what follows it, past any spaces */
};

/* False unless the text starts with a number from 0 to 2^64 - 1. */
bool fore_numeral_parse(struct fore_view text, struct fore_numeral *numeral);

/* Takes a doubtful mark as decimal if it is this one, and as grouping otherwise. */
void fore_numeral_settle(struct fore_numeral *numeral, char decimal_mark);

/* To the nearest whole number. False above INT64_MAX. */
bool fore_numeral_scale(const struct fore_numeral *numeral, uint64_t factor, uint64_t *value);

static inline char fore_other_mark(char mark)
{
    return mark == '.' ? ',' : '.';
}

static inline bool fore_is_digit(uint8_t letter)
{
    return letter >= '0' && letter <= '9';
}

/* The bytes of the space that the text starts with, be it one that does not break; or 0. */
size_t fore_space_bytes(const uint8_t *at, const uint8_t *end);

#endif
