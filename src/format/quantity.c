/* Measured values. Grafana chooses a prefix for each cell, so 900 W may be followed by 1.1 kW. */

#include "format/quantity.h"

#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "format/numeral.h"
#include "format/text.h"

#define REAL_BYTES 64
#define UNIT_BYTES_MAX 12
#define BILLION 1e9

/* Below this, a numeral's nine decimals keep too few digits. */
#define LEAST_EXACT 1e-3

struct scaled {
    const char *name;
    double scale;
};

static const struct scaled whole_units[] = {
    {"ns", 1e-9}, {"us", 1e-6},   {"\u00b5s", 1e-6}, {"ms", 1e-3},   {"min", 60},
    {"mins", 60}, {"hour", 3600}, {"hours", 3600},   {"day", 86400}, {"days", 86400},
    {"mW", 1e-3}, {"mJ", 1e-3},   {"Mil", 1e6},      {"Bil", 1e9},   {"Tri", 1e12},
};

static const struct scaled prefixes[] = {
    {"Ki", 0x1p10}, {"Mi", 0x1p20}, {"Gi", 0x1p30}, {"Ti", 0x1p40}, {"Pi", 0x1p50}, {"k", 1e3},
    {"K", 1e3},     {"M", 1e6},     {"G", 1e9},     {"T", 1e12},    {"P", 1e15},
};

static locale_t plain_locale;

static void make_plain_locale(void)
{
    plain_locale = newlocale(LC_ALL_MASK, "C", NULL);
}

static bool parse_with_mark(struct fore_view text, char decimal_mark, double *number)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    char copy[REAL_BYTES];
    char *end;

    pthread_once(&once, make_plain_locale);
    if (text.length == 0 || text.length >= sizeof copy || plain_locale == NULL)
        return false;

    for (size_t i = 0; i < text.length; i++)
        copy[i] = (char)(text.data[i] == (uint8_t)decimal_mark ? '.' : text.data[i]);
    copy[text.length] = 0;

    *number = strtod_l(copy, &end, plain_locale);
    return end == copy + text.length && strpbrk(copy, "xX") == NULL;
}

bool fore_real_parse(struct fore_view text, double *number)
{
    return parse_with_mark(text, '.', number);
}

static bool take_start(struct fore_view *text, const char *start)
{
    size_t length = strlen(start);

    if (length > text->length || memcmp(text->data, start, length) != 0)
        return false;

    *text = (struct fore_view){text->data + length, text->length - length};
    return true;
}

double fore_unit_scale(struct fore_view unit)
{
    static const char *const bases[] = {"",  "b",   "bit", "bps", "w",  "j", "hz",
                                        "p", "pps", "ops", "io",  "wh", NULL};
    const uint8_t *slash = memchr(unit.data, '/', unit.length);

    if (slash != NULL)
        unit.length = (size_t)(slash - unit.data);

    for (size_t i = 0; i < FORE_COUNT_OF(whole_units); i++) {
        if (fore_view_equal(unit, fore_view_of_text(whole_units[i].name)))
            return whole_units[i].scale;
    }

    for (size_t i = 0; i < FORE_COUNT_OF(prefixes); i++) {
        struct fore_view base = unit;

        if (take_start(&base, prefixes[i].name) && fore_text_is_among(base, bases))
            return prefixes[i].scale;
    }
    return 1;
}

/* nvidia-smi puts its reasons in brackets, and a spreadsheet's errors start with #. */
static bool is_absent(struct fore_view text)
{
    static const char *const words[] = {
        "-",    "--",   "?",   "\u2013", "\u2014", "na",      "n/a",     "n.a.",      "<na>", "nan",
        "none", "null", "nil", "\\n",    "err!",   "no data", "missing", "undefined", NULL};

    return text.length == 0 || text.data[0] == '#' || text.data[0] == '[' ||
           (!fore_is_digit(text.data[0]) && fore_text_is_among(text, words));
}

static bool is_unit(struct fore_view text)
{
    for (size_t i = 0; i < text.length; i++) {
        if (fore_is_digit(text.data[i]))
            return false;
    }
    return text.length <= UNIT_BYTES_MAX;
}

static struct fore_view without_padding(struct fore_view text)
{
    for (size_t length; (length = fore_space_bytes(text.data, text.data + text.length)) > 0;)
        text = (struct fore_view){text.data + length, text.length - length};

    /* A spreadsheet's way to keep a number as text. */
    take_start(&text, "'");
    return text;
}

bool fore_quantity_parse(struct fore_view text, struct fore_quantity *quantity)
{
    struct fore_numeral numeral;

    *quantity = (struct fore_quantity){.number = NAN};
    text = without_padding(text);
    if (is_absent(text))
        return true;

    struct fore_view digits = text;
    bool is_negative = take_start(&digits, "-") || take_start(&digits, "\u2212");

    if (!fore_numeral_parse(digits, &numeral) || !is_unit(numeral.rest))
        return parse_with_mark(text, ',', &quantity->number);

    double size = (double)numeral.whole + numeral.billionths / BILLION;
    double exact;

    if (size < LEAST_EXACT && parse_with_mark(digits, ',', &exact))
        size = exact;

    *quantity = (struct fore_quantity){
        .number = is_negative ? -size : size,
        .scale = numeral.rest.length > 0 ? fore_unit_scale(numeral.rest) : 0,
        .decimal_mark = numeral.decimal_mark,
        .doubtful_mark = numeral.doubtful_mark,
    };
    return true;
}
