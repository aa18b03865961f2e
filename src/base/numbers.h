/* Small arithmetic, and the units that constants are written in. */

#ifndef FORE_BASE_NUMBERS_H
#define FORE_BASE_NUMBERS_H

#include <stdint.h>

#define FORE_KIB UINT64_C(1024)
#define FORE_MIB (1024 * FORE_KIB)
#define FORE_GIB (1024 * FORE_MIB)

#define FORE_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static inline uint64_t fore_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t fore_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* For qsort. */
static inline int fore_compare(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static inline uint64_t fore_clamp(uint64_t value, uint64_t least, uint64_t most)
{
    return fore_min(fore_max(value, least), most);
}

static inline uint64_t fore_divide_up(uint64_t value, uint64_t divisor)
{
    return value / divisor + (value % divisor != 0);
}

static inline uint64_t fore_round_up(uint64_t value, uint64_t unit)
{
    return fore_divide_up(value, unit) * unit;
}

/* value * numerator / denominator, rounded down, with no overflow in between. */
static inline uint64_t fore_scale(uint64_t value, uint64_t numerator, uint64_t denominator)
{
    uint64_t product;

    if (!__builtin_mul_overflow(value, numerator, &product))
        return product / denominator;

    return (uint64_t)((unsigned __int128)value * numerator / denominator);
}

/* The number of bits needed to write the value: 0 for 0, 3 for 7, 4 for 8. */
static inline unsigned fore_bit_length(uint64_t value)
{
    return value == 0 ? 0 : 64 - (unsigned)__builtin_clzll(value);
}

/* Linear hashing, by which a table grows one bucket at a time: a hash's bucket among so many, and
 * the bucket that a new one takes its share from. */
static inline uint64_t fore_linear_bucket(uint64_t hash, uint64_t bucket_count)
{
    uint64_t mask = (UINT64_C(1) << fore_bit_length(bucket_count - 1)) - 1;

    return (hash & mask) < bucket_count ? hash & mask : hash & (mask >> 1);
}

static inline uint64_t fore_linear_parent(uint64_t added)
{
    return added - (UINT64_C(1) << fore_bit_length(added >> 1));
}

#endif
