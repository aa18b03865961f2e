/* A radix sort over the bits that are in use, and the rule for merging. */

#include "array/order.h"

#define DIGIT_BITS_MAX 11
#define FEW_MISSES 48

static void sort_few(struct fore_miss *misses, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct fore_miss moved = misses[i];
        size_t place = i;

        for (; place > 0 && misses[place - 1].row > moved.row; place--)
            misses[place] = misses[place - 1];
        misses[place] = moved;
    }
}

static void sort_by_digit(const struct fore_miss *source, struct fore_miss *target, size_t count,
                          unsigned shift, unsigned bits)
{
    uint32_t places[1 << DIGIT_BITS_MAX] = {0};
    uint64_t mask = (UINT64_C(1) << bits) - 1;
    uint32_t total = 0;

    for (size_t i = 0; i < count; i++)
        places[source[i].row >> shift & mask]++;

    for (size_t digit = 0; digit <= mask; digit++) {
        uint32_t members = places[digit];

        places[digit] = total;
        total += members;
    }

    for (size_t i = 0; i < count; i++)
        target[places[source[i].row >> shift & mask]++] = source[i];
}

void fore_misses_sort(struct fore_miss *misses, struct fore_miss *spare, size_t count)
{
    uint64_t used = 0;

    if (count <= FEW_MISSES) {
        sort_few(misses, count);
        return;
    }

    for (size_t i = 0; i < count; i++)
        used |= misses[i].row;

    /* In pairs, so that the result ends where it began. */
    unsigned pairs = (unsigned)fore_divide_up(fore_bit_length(used), 2 * DIGIT_BITS_MAX);

    for (unsigned pair = 0; pair < pairs; pair++) {
        unsigned bits = (unsigned)fore_divide_up(fore_bit_length(used), 2 * pairs);

        sort_by_digit(misses, spare, count, 2 * pair * bits, bits);
        sort_by_digit(spare, misses, count, (2 * pair + 1) * bits, bits);
    }
}

size_t fore_segments_merge(const struct fore_segment *segments, size_t count, uint64_t gap_bytes,
                           uint64_t end)
{
    size_t taken = 1;

    for (; taken < count; taken++) {
        const struct fore_segment *last = &segments[taken - 1];
        const struct fore_segment *next = &segments[taken];

        if (next->offset - (last->offset + last->length) > gap_bytes ||
            next->offset + next->length > end)
            break;
    }
    return taken;
}
