/* Short enough for a sentence, however many ranks there are. */

#include "doctor/phrases.h"

#include <math.h>
#include <stdio.h>

#define RUNS_MAX 8
#define SHORTEST_RUN 3

static size_t run_length(const uint32_t *ranks, size_t count)
{
    size_t length = 1;

    while (length < count && ranks[length] == ranks[0] + length)
        length++;

    return length >= SHORTEST_RUN ? length : 1;
}

void fore_phrase_ranks(struct fore_buffer *text, const uint32_t *ranks, size_t count,
                       bool has_capital)
{
    size_t place = 0;

    fore_buffer_print(text, "%cank%s ", has_capital ? 'R' : 'r', count == 1 ? "" : "s");

    for (size_t runs = 0; place < count && runs < RUNS_MAX; runs++) {
        size_t length = run_length(&ranks[place], count - place);

        if (place > 0)
            fore_buffer_print(text, "%s", place + length == count ? " and " : ", ");

        fore_buffer_print(text, "%u", ranks[place]);

        if (length > 1)
            fore_buffer_print(text, "-%u", ranks[place + length - 1]);

        place += length;
    }

    if (place < count)
        fore_buffer_print(text, " and %zu more", count - place);
}

struct fore_short_text fore_phrase_seconds(double seconds)
{
    static const struct {
        const char *name;
        double seconds;
        double below;
    } units[] = {{"ms", 1e-3, 0.9995}, {"s", 1, 120}, {"min", 60, 7200}, {"h", 3600, INFINITY}};

    struct fore_short_text phrase;
    size_t unit = 0;

    while (isfinite(seconds) && fabs(seconds) >= units[unit].below)
        unit++;

    double amount = seconds / units[unit].seconds;
    int decimals = (fabs(amount) < 1 && amount != 0) + (fabs(amount) < 9.95 && amount != 0);

    snprintf(phrase.text, sizeof phrase.text, "%.*f %s", decimals, amount, units[unit].name);
    return phrase;
}
