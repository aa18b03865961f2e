/* Reads a number as a run of digits and a power of ten. Digits past the nineteenth only round. */

#include "format/decimal.h"

#include "format/numeral.h"

#define FULL UINT64_C(1000000000000000000) /* has no room for another digit */
#define EXPONENT_MAX 100000

struct decimal {
    uint64_t digits;
    int64_t power;
    uint8_t first_dropped; /* a character, or 0 */
};

static inline const uint8_t *take_digits(const uint8_t *at, const uint8_t *end,
                                         struct decimal *decimal)
{
    uint64_t digits = decimal->digits;

    for (; at < end && fore_is_digit(*at) && digits < FULL; at++)
        digits = digits * 10 + (uint64_t)(*at - '0');
    decimal->digits = digits;

    for (; at < end && fore_is_digit(*at); at++) {
        decimal->power++;
        if (decimal->first_dropped == 0)
            decimal->first_dropped = *at;
    }
    return at;
}

static bool take_exponent(const uint8_t *at, const uint8_t *end, int64_t *power)
{
    int64_t exponent = 0;

    if (end - at < 2 || (*at != 'e' && *at != 'E'))
        return false;

    bool is_negative = at[1] == '-';
    const uint8_t *start = at + (is_negative || at[1] == '+' ? 2 : 1);

    for (at = start; at < end && fore_is_digit(*at) && exponent < EXPONENT_MAX; at++)
        exponent = exponent * 10 + (*at - '0');

    *power += is_negative ? -exponent : exponent;
    return at > start && at == end;
}

static bool scale(struct decimal decimal, uint64_t *result)
{
    *result = decimal.digits;

    if (decimal.power == 0)
        *result += decimal.first_dropped >= '5';

    for (; decimal.power > 0 && *result != 0; decimal.power--) {
        if (__builtin_mul_overflow(*result, 10, result))
            return false;
    }

    for (; decimal.power < 0 && *result != 0; decimal.power++)
        *result = (*result + (decimal.power == -1 ? 5 : 0)) / 10;

    return *result <= INT64_MAX;
}

bool fore_decimal_read(struct fore_view text, int shift, int64_t *value)
{
    const uint8_t *end = text.data + text.length;
    bool is_negative = text.length > 0 && text.data[0] == '-';
    const uint8_t *start = text.data + is_negative;
    struct decimal decimal = {.power = shift};
    const uint8_t *at = take_digits(start, end, &decimal);
    bool has_digits = at > start;
    uint64_t result;

    if (at < end && *at == '.') {
        start = at + 1;
        at = take_digits(start, end, &decimal);
        decimal.power -= at - start;
        has_digits |= at > start;
    }

    if (!has_digits || (at < end && !take_exponent(at, end, &decimal.power)) ||
        !scale(decimal, &result))
        return false;

    *value = is_negative ? -(int64_t)result : (int64_t)result;
    return true;
}
