/* Expands Slurm's lists of names. A range's numbers are as wide as its first. */

#include "format/host_list.h"

#include <stdio.h>

#include "format/numeral.h"

#define DIGITS_MAX 9
#define BRACKETS_MAX 8

struct expansion {
    const uint8_t *end; /* of the item in hand */
    char name[FORE_HOST_NAME_BYTES_MAX + DIGITS_MAX + 1];
    struct fore_texts *names;
    struct fore_error *error;
};

struct range {
    uint32_t first;
    uint32_t last;
    int width;
};

/* Returns how many digits it has. */
static int take_number(const uint8_t **at, const uint8_t *end, uint32_t *number)
{
    int digits = 0;

    for (*number = 0; *at < end && fore_is_digit(**at) && digits < DIGITS_MAX; digits++)
        *number = *number * 10 + (uint32_t)(*(*at)++ - '0');
    return digits;
}

/* Leaves `at` on the comma that follows, or at the end. */
static bool take_range(const uint8_t **at, const uint8_t *end, struct range *range)
{
    range->width = take_number(at, end, &range->first);
    range->last = range->first;

    if (*at < end && **at == '-') {
        ++*at;

        if (take_number(at, end, &range->last) == 0)
            return false;
    }
    return range->width > 0 && range->first <= range->last && (*at == end || **at == ',');
}

/* The name has `length` bytes so far. */
/* NOLINTNEXTLINE(misc-no-recursion): BRACKETS_MAX bounds it. */
static enum fore_status expand(struct expansion *expansion, const uint8_t *at, size_t length,
                               size_t depth)
{
    struct fore_error *error = expansion->error;

    while (at < expansion->end && *at != '[' && length <= FORE_HOST_NAME_BYTES_MAX)
        expansion->name[length++] = (char)*at++;

    if (length > FORE_HOST_NAME_BYTES_MAX)
        return fore_fail(error, FORE_UNSUPPORTED, "a name has over %d bytes",
                         FORE_HOST_NAME_BYTES_MAX);
    if (expansion->names->count >= FORE_HOST_LIST_NAMES_MAX)
        return fore_fail(error, FORE_UNSUPPORTED, "there are over %u names",
                         FORE_HOST_LIST_NAMES_MAX);

    if (at == expansion->end) {
        expansion->name[length] = 0;
        return length > 0 ? fore_texts_add(expansion->names, expansion->name, error) : FORE_OK;
    }

    const uint8_t *close = memchr(at, ']', (size_t)(expansion->end - at));
    enum fore_status status = FORE_OK;
    struct range range;

    if (close == NULL)
        return fore_fail(error, FORE_CORRUPT, "a [ is not closed");
    if (depth == BRACKETS_MAX)
        return fore_fail(error, FORE_UNSUPPORTED, "a name has over %d brackets", BRACKETS_MAX);

    while (status == FORE_OK && at++ < close) {
        if (!take_range(&at, close, &range))
            return fore_fail(error, FORE_CORRUPT,
                             "brackets hold numbers and rising ranges, such as [001-016,020]");

        for (uint32_t number = range.first; status == FORE_OK && number <= range.last; number++) {
            int added =
                snprintf(&expansion->name[length], DIGITS_MAX + 1, "%0*u", range.width, number);

            status = expand(expansion, close + 1, length + (size_t)added, depth + 1);
        }
    }
    return status;
}

enum fore_status fore_host_list_expand(struct fore_view list, struct fore_texts *names,
                                       struct fore_error *error)
{
    struct expansion expansion = {.names = names, .error = error};
    enum fore_status status = FORE_OK;

    for (size_t start = 0, end = 0; status == FORE_OK && start < list.length; start = ++end) {
        bool is_inside = false;

        for (; end < list.length && (is_inside || list.data[end] != ','); end++)
            is_inside = list.data[end] == '[' || (is_inside && list.data[end] != ']');

        expansion.end = list.data + end;
        status = expand(&expansion, list.data + start, 0, 0);
    }
    return status;
}
