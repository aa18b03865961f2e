/* Sizes, durations and counts as people write them, whatever the host's locale. */

#include "base/units.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/numbers.h"

#define DIGITS_MAX 20

struct unit {
    const char *name;
    uint64_t factor;
};

struct decimal {
    unsigned __int128 digits;
    unsigned __int128 divisor;
    char unit[12];
};

static bool decimal_parse(const char *text, struct decimal *number)
{
    size_t digit_count = 0;
    bool after_point = false;

    *number = (struct decimal){.divisor = 1};

    for (text += strspn(text, " \t"); *text != 0; text++) {
        if (*text == '.' && !after_point) {
            after_point = true;
            continue;
        }
        if (*text < '0' || *text > '9')
            break;
        if (++digit_count > DIGITS_MAX)
            return false;

        number->digits = number->digits * 10 + (unsigned)(*text - '0');
        number->divisor *= after_point ? 10 : 1;
    }

    text += strspn(text, " \t");
    size_t length = strcspn(text, " \t\r\n");

    if (digit_count == 0 || length >= sizeof number->unit)
        return false;

    memcpy(number->unit, text, length);
    return text[length + strspn(text + length, " \t\r\n")] == 0;
}

static bool decimal_scale(const struct decimal *number, uint64_t factor, uint64_t *value)
{
    unsigned __int128 scaled = number->digits * factor / number->divisor;

    *value = (uint64_t)scaled;
    return scaled <= UINT64_MAX;
}

/* 0 for a unit that is not known. */
static uint64_t size_factor(const char *unit)
{
    static const char prefixes[] = "kmgtp";

    if (unit[0] == 0 || strcasecmp(unit, "b") == 0)
        return 1;

    const char *prefix = strchr(prefixes, unit[0] | ('a' - 'A'));
    bool binary = strcasecmp(unit + 1, "i") == 0 || strcasecmp(unit + 1, "ib") == 0;

    if (prefix == NULL || !(binary || unit[1] == 0 || strcasecmp(unit + 1, "b") == 0))
        return 0;

    uint64_t factor = 1;
    for (const char *power = prefixes; power <= prefix; power++)
        factor *= binary ? 1024 : 1000;
    return factor;
}

enum fore_status fore_size_parse(const char *text, uint64_t *bytes, struct fore_error *error)
{
    struct decimal number;

    if (decimal_parse(text, &number) && size_factor(number.unit) != 0 &&
        decimal_scale(&number, size_factor(number.unit), bytes) && *bytes <= INT64_MAX)
        return FORE_OK;

    return fore_fail(error, FORE_INVALID,
                     "\"%.64s\" is not a size; write a number of bytes, or 500MB or 1.5GiB", text);
}

/* Takes the ending off the unit, if it has it. */
static bool take_ending(char *unit, const char *ending, int (*compare)(const char *, const char *))
{
    size_t length = strlen(unit);

    if (length < strlen(ending) || compare(unit + length - strlen(ending), ending) != 0)
        return false;

    unit[length - strlen(ending)] = 0;
    return true;
}

/* Leaves only the prefix of a unit of bits. False if it is none. */
static bool take_bits(char *unit)
{
    return take_ending(unit, "bit", strcasecmp) || take_ending(unit, "bits", strcasecmp) ||
           take_ending(unit, "bps", strcmp);
}

static bool rate_scale(struct decimal *number, uint64_t *bytes_per_second)
{
    take_ending(number->unit, "/s", strcasecmp);

    if (take_bits(number->unit))
        number->divisor *= CHAR_BIT;
    else
        take_ending(number->unit, "Bps", strcmp);

    uint64_t factor = strchr(number->unit, 'b') == NULL ? size_factor(number->unit) : 0;

    /* What rounds to 0 would lift the cap. */
    return factor != 0 && decimal_scale(number, factor, bytes_per_second) &&
           *bytes_per_second <= INT64_MAX && (*bytes_per_second > 0 || number->digits == 0);
}

enum fore_status fore_rate_parse(const char *text, uint64_t *bytes_per_second,
                                 struct fore_error *error)
{
    struct decimal number;

    if (decimal_parse(text, &number) && rate_scale(&number, bytes_per_second))
        return FORE_OK;

    return fore_fail(error, FORE_INVALID,
                     "\"%.64s\" is not a rate; write 100MB/s for bytes, or 1Gbit/s for bits", text);
}

enum fore_status fore_duration_parse(const char *text, uint64_t *duration_ns,
                                     struct fore_error *error)
{
    static const struct unit units[] = {
        {"us", FORE_MICROSECOND_NS}, {"ms", FORE_MILLISECOND_NS},  {"s", FORE_SECOND_NS},
        {"m", 60 * FORE_SECOND_NS},  {"h", 3600 * FORE_SECOND_NS}, {"d", 86400 * FORE_SECOND_NS},
    };
    struct decimal number;
    bool parsed = decimal_parse(text, &number);

    for (size_t i = 0; parsed && i < FORE_COUNT_OF(units); i++) {
        if (strcasecmp(number.unit, units[i].name) == 0 &&
            decimal_scale(&number, units[i].factor, duration_ns))
            return FORE_OK;
    }

    return fore_fail(error, FORE_INVALID, "\"%.64s\" is not a duration; write 250ms, 30s or 10m",
                     text);
}

enum fore_status fore_count_parse(const char *text, uint64_t *count, struct fore_error *error)
{
    struct decimal number;

    if (decimal_parse(text, &number) && number.divisor == 1 && number.unit[0] == 0 &&
        decimal_scale(&number, 1, count))
        return FORE_OK;

    return fore_fail(error, FORE_INVALID, "\"%.64s\" is not a whole number of 0 or more", text);
}

struct fore_short_text fore_size_format(uint64_t bytes)
{
    static const char *const names[] = {"kB", "MB", "GB", "TB", "PB", "EB"};
    struct fore_short_text result;
    double value = (double)bytes / 1000;
    size_t unit = 0;

    for (; value >= 999.95; unit++)
        value /= 1000;

    if (bytes < 1000)
        snprintf(result.text, sizeof result.text, "%" PRIu64 " B", bytes);
    else
        snprintf(result.text, sizeof result.text, "%.1f %s", value, names[unit]);
    return result;
}
