/* Numbers as spreadsheets write them. The digits are gathered in runs, and the marks between the
 * runs then say which of them lie after the point. */

#include "format/numeral.h"

#include "base/numbers.h"

#define DIGITS_MAX 48
#define RUNS_MAX 9
#define GROUP_DIGITS 3
#define DECIMALS 9
#define BILLION 1000000000
#define EXPONENT_DIGITS_MAX 2

struct run {
    char mark; /* before it: '.', ',', or ' ' for any that only groups */
    size_t digit_count;
};

struct spelling {
    uint8_t digits[DIGITS_MAX];
    size_t digit_count;
    struct run runs[RUNS_MAX];
    size_t run_count;
};

static size_t bytes_of_any(const uint8_t *at, const uint8_t *end, const char *const *choices,
                           size_t count)
{
    for (size_t i = 0; i < count && at < end; i++) {
        size_t length = *at == (uint8_t)choices[i][0] ? strlen(choices[i]) : SIZE_MAX;

        if (length <= (size_t)(end - at) && memcmp(at, choices[i], length) == 0)
            return length;
    }
    return 0;
}

size_t fore_space_bytes(const uint8_t *at, const uint8_t *end)
{
    /* The last is Windows-1252's. */
    static const char *const spaces[] = {" ", "\u00a0", "\u202f", "\u2009", "\xa0"};

    return bytes_of_any(at, end, spaces, FORE_COUNT_OF(spaces));
}

/* The bytes of a mark that has a digit after it, or 0. */
static size_t take_mark(const uint8_t *at, const uint8_t *end, char *mark)
{
    static const char *const marks[] = {".", ",", "'", "_", "\u2019", "\x92"};
    size_t length = bytes_of_any(at, end, marks, FORE_COUNT_OF(marks));

    if (length == 0)
        length = fore_space_bytes(at, end);
    if (length == 0 || at + length == end || !fore_is_digit(at[length]))
        return 0;

    *mark = (char)(*at == '.' || *at == ',' ? *at : ' ');
    return length;
}

/* Returns where the number ends, or NULL. */
static const uint8_t *gather(const uint8_t *at, const uint8_t *end, struct spelling *spelling)
{
    char mark = 0;

    spelling->digit_count = 0;
    spelling->run_count = 0;

    for (size_t mark_bytes = 1; mark_bytes > 0; at += mark_bytes) {
        size_t before = spelling->digit_count;

        for (; at < end && fore_is_digit(*at) && spelling->digit_count < DIGITS_MAX; at++)
            spelling->digits[spelling->digit_count++] = (uint8_t)(*at - '0');

        if (spelling->digit_count == DIGITS_MAX || spelling->run_count == RUNS_MAX)
            return NULL;

        spelling->runs[spelling->run_count++] = (struct run){mark, spelling->digit_count - before};
        mark_bytes = at < end ? take_mark(at, end, &mark) : 0;
    }
    return spelling->digit_count > 0 ? at : NULL;
}

/* In India, all groups but the last have two digits. */
static bool are_groups(const struct spelling *spelling, size_t run_count)
{
    const struct run *runs = spelling->runs;

    if (run_count > 1 && (runs[0].digit_count == 0 || runs[0].digit_count > GROUP_DIGITS ||
                          spelling->digits[0] == 0))
        return false;

    for (size_t i = 1; i < run_count; i++) {
        bool is_indian = runs[i].digit_count == 2 && runs[i].mark == ',' && i + 1 < run_count;

        if (runs[i].mark != runs[1].mark || (runs[i].digit_count != GROUP_DIGITS && !is_indian))
            return false;
    }
    return true;
}

/* How many digits stand before the point, or -1. */
static int place_point(const struct spelling *spelling, struct fore_numeral *numeral)
{
    size_t count = spelling->run_count;
    struct run last = spelling->runs[count - 1];
    bool may_be_decimal = last.mark == '.' || last.mark == ',';

    if (may_be_decimal && count > 2 && last.mark == spelling->runs[1].mark) {
        numeral->decimal_mark = fore_other_mark(last.mark);
        may_be_decimal = false;
    }

    if (!may_be_decimal)
        return are_groups(spelling, count) ? (int)spelling->digit_count : -1;

    if (are_groups(spelling, count))
        numeral->doubtful_mark = last.mark;
    else
        numeral->decimal_mark = last.mark;

    return are_groups(spelling, count - 1) ? (int)(spelling->digit_count - last.digit_count) : -1;
}

static const uint8_t *take_exponent(const uint8_t *start, const uint8_t *end, int *exponent)
{
    const uint8_t *at = start;

    if (end - at < 2 || (*at != 'e' && *at != 'E'))
        return start;

    int sign = at[1] == '-' ? -1 : 1;

    at += at[1] == '-' || at[1] == '+' ? 2 : 1;
    if (at == end || !fore_is_digit(*at))
        return start;

    for (size_t i = 0; i < EXPONENT_DIGITS_MAX && at < end && fore_is_digit(*at); i++)
        *exponent = *exponent * 10 + sign * (*at++ - '0');
    return at;
}

static uint8_t digit_at(const struct spelling *spelling, int place)
{
    return place >= 0 && (size_t)place < spelling->digit_count ? spelling->digits[place] : 0;
}

bool fore_numeral_parse(struct fore_view text, struct fore_numeral *numeral)
{
    struct spelling spelling;
    const uint8_t *end = text.data + text.length;
    const uint8_t *at =
        gather(text.data + (text.length > 0 && text.data[0] == '+'), end, &spelling);
    int exponent = 0;

    *numeral = (struct fore_numeral){0};

    int point = at != NULL ? place_point(&spelling, numeral) : -1;

    if (point < 0)
        return false;

    const uint8_t *after = take_exponent(at, end, &exponent);

    if (after != at)
        numeral->doubtful_mark = 0;
    point += exponent;

    for (int i = 0; i < point; i++) {
        if (__builtin_mul_overflow(numeral->whole, 10, &numeral->whole) ||
            __builtin_add_overflow(numeral->whole, digit_at(&spelling, i), &numeral->whole))
            return false;
    }

    for (int i = 0; i < DECIMALS && point < (int)spelling.digit_count; i++)
        numeral->billionths = numeral->billionths * 10 + digit_at(&spelling, point + i);

    while (after < end && fore_space_bytes(after, end) > 0)
        after += fore_space_bytes(after, end);

    numeral->rest = (struct fore_view){after, (size_t)(end - after)};
    return true;
}

void fore_numeral_settle(struct fore_numeral *numeral, char decimal_mark)
{
    if (numeral->doubtful_mark != 0 && numeral->doubtful_mark != decimal_mark) {
        numeral->whole = numeral->whole * 1000 + numeral->billionths / (BILLION / 1000);
        numeral->billionths = 0;
    }
    numeral->doubtful_mark = 0;
}

bool fore_numeral_scale(const struct fore_numeral *numeral, uint64_t factor, uint64_t *value)
{
    uint64_t fraction = (fore_scale(2 * (uint64_t)numeral->billionths, factor, BILLION) + 1) / 2;

    return !__builtin_mul_overflow(numeral->whole, factor, value) &&
           !__builtin_add_overflow(*value, fraction, value) && *value <= INT64_MAX;
}
