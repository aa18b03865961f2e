/* Dates and times as logs and spreadsheets write them. strptime would need a pass for each form,
 * and follows the host's locale. */

#include "format/date.h"

#include <strings.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "format/numeral.h"

#define FIRST_YEAR 1970
#define LAST_YEAR 2199
#define MONTHS 12
#define SHORT_NAME_LETTERS 3

struct scanner {
    const uint8_t *at;
    const uint8_t *end;
};

/* One of a date's three. */
struct part {
    int value;
    int digit_count; /* 0 for a month's name */
};

struct day {
    int year;
    int month;
    int day;
    bool may_be_swapped;
};

static const char *const month_names[MONTHS] = {
    "january", "february", "march",     "april",   "may",      "june",
    "july",    "august",   "september", "october", "november", "december",
};

static const char *const day_names[] = {"monday", "tuesday",  "wednesday", "thursday",
                                        "friday", "saturday", "sunday"};

/* Returns the one that it took, or 0. */
static char take_any(struct scanner *scanner, const char *letters)
{
    for (; scanner->at < scanner->end && *letters != 0; letters++) {
        if (*scanner->at == (uint8_t)*letters) {
            scanner->at++;
            return *letters;
        }
    }
    return 0;
}

static void skip_spaces(struct scanner *scanner)
{
    for (size_t length; (length = fore_space_bytes(scanner->at, scanner->end)) > 0;)
        scanner->at += length;
}

static struct part take_digits(struct scanner *scanner, int most)
{
    struct part part = {0};

    for (; part.digit_count < most && scanner->at < scanner->end && fore_is_digit(*scanner->at);
         part.digit_count++)
        part.value = part.value * 10 + (*scanner->at++ - '0');
    return part;
}

static bool take_word(struct scanner *scanner, const char *word, size_t length)
{
    if ((size_t)(scanner->end - scanner->at) < length || (*scanner->at | ' ') != word[0] ||
        strncasecmp((const char *)scanner->at, word, length) != 0)
        return false;

    scanner->at += length;
    return true;
}

/* Counted from 1; 0 for none. */
static int take_name(struct scanner *scanner, const char *const *names, size_t count)
{
    if (scanner->at == scanner->end || fore_is_digit(*scanner->at))
        return 0;

    for (size_t i = 0; i < count; i++) {
        if (take_word(scanner, names[i], strlen(names[i])) ||
            take_word(scanner, names[i], SHORT_NAME_LETTERS))
            return (int)i + 1;
    }
    return 0;
}

static struct part take_part(struct scanner *scanner, int most)
{
    int month = take_name(scanner, month_names, MONTHS);

    return month > 0 ? (struct part){month, 0} : take_digits(scanner, most);
}

static bool arrange(const struct part parts[3], char mark, struct day *day)
{
    bool has_name = parts[0].digit_count == 0 || parts[1].digit_count == 0;
    int year = parts[2].value + (parts[2].digit_count == 2 ? 2000 : 0);

    if (parts[0].digit_count == 4)
        *day = (struct day){parts[0].value, parts[1].value, parts[2].value, false};
    else if (parts[0].digit_count == 0)
        *day = (struct day){year, parts[0].value, parts[1].value, false};
    else
        *day = (struct day){year, parts[1].value, parts[0].value, !has_name && mark != '.'};

    /* In 27-01-02, even the year could stand at either end. */
    return has_name || mark != '-' || parts[0].digit_count == 4 || parts[2].digit_count == 4;
}

static bool take_day(struct scanner *scanner, struct day *day)
{
    struct part parts[3] = {take_part(scanner, 8)};
    char mark = 0;

    if (parts[0].digit_count == 8) {
        *day = (struct day){parts[0].value / 10000, parts[0].value / 100 % 100,
                            parts[0].value % 100, false};
        return true;
    }

    for (size_t i = 1; i < 3; i++) {
        const uint8_t *before = scanner->at;

        mark = take_any(scanner, "-/.,");
        skip_spaces(scanner);
        if (scanner->at == before)
            return false;

        parts[i] = i == 1 ? take_part(scanner, 2) : take_digits(scanner, 4);
    }
    return arrange(parts, mark, day);
}

static int64_t take_fraction_ns(struct scanner *scanner)
{
    int64_t fraction_ns = 0;
    int64_t weight_ns = FORE_SECOND_NS;

    for (; scanner->at < scanner->end && fore_is_digit(*scanner->at); scanner->at++) {
        weight_ns /= 10;
        fraction_ns += weight_ns * (*scanner->at - '0');
    }
    return fraction_ns;
}

static bool take_half_of_day(struct scanner *scanner, int *hour)
{
    skip_spaces(scanner);

    bool is_late = take_word(scanner, "pm", 2) || take_word(scanner, "p.m.", 4);

    if (!is_late && !take_word(scanner, "am", 2) && !take_word(scanner, "a.m.", 4))
        return *hour < 24;
    if (*hour > 12)
        return false;

    *hour = *hour % 12 + (is_late ? 12 : 0);
    return true;
}

static bool take_clock(struct scanner *scanner, int64_t *clock_ns)
{
    struct part hour = take_digits(scanner, 2);
    bool has_colons = take_any(scanner, ":") != 0;
    struct part minute = take_digits(scanner, 2);
    bool has_seconds = !has_colons || take_any(scanner, ":") != 0;
    struct part second = has_seconds ? take_digits(scanner, 2) : (struct part){0, 2};
    int64_t fraction_ns = has_seconds && take_any(scanner, ".,") ? take_fraction_ns(scanner) : 0;

    if (hour.digit_count == 0 || minute.digit_count != 2 || second.digit_count != 2 ||
        minute.value > 59 || second.value > 60 || !take_half_of_day(scanner, &hour.value))
        return false;

    *clock_ns = ((hour.value * 60 + minute.value) * 60 + second.value) * (int64_t)FORE_SECOND_NS +
                fraction_ns;
    return true;
}

static bool take_offset(struct scanner *scanner, int64_t *clock_ns)
{
    char sign = take_any(scanner, "+-");

    if (sign == 0)
        return true;

    struct part hours = take_digits(scanner, 2);

    take_any(scanner, ":");

    struct part minutes = take_digits(scanner, 2);
    int64_t offset_ns = (int64_t)FORE_SECOND_NS * 60 * (hours.value * 60 + minutes.value);

    *clock_ns += sign == '+' ? -offset_ns : offset_ns;
    return hours.digit_count > 0 && hours.value <= 14 && minutes.value <= 59;
}

static void skip_utc(struct scanner *scanner)
{
    skip_spaces(scanner);

    if (!take_word(scanner, "utc", 3) && !take_word(scanner, "gmt", 3))
        take_any(scanner, "Zz");
}

static int leap_years_before(int year)
{
    return (year - 1) / 4 - (year - 1) / 100 + (year - 1) / 400;
}

static uint64_t reading_of(int year, int month, int day, int64_t clock_ns)
{
    static const int starts[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};

    if (year < FIRST_YEAR || year > LAST_YEAR || month < 1 || month > MONTHS || day < 1)
        return FORE_DATE_IMPOSSIBLE;

    int leap_days = leap_years_before(year + 1) - leap_years_before(year);

    if (day > starts[month] - starts[month - 1] + (month == 2 ? leap_days : 0))
        return FORE_DATE_IMPOSSIBLE;

    int days = (year - FIRST_YEAR) * 365 + leap_years_before(year) - leap_years_before(FIRST_YEAR) +
               starts[month - 1] + (month > 2 ? leap_days : 0) + day - 1;
    int64_t time_ns = days * (int64_t)FORE_DAY_NS + clock_ns;

    return time_ns >= 0 ? (uint64_t)time_ns : FORE_DATE_IMPOSSIBLE;
}

bool fore_date_parse(struct fore_view text, struct fore_date *date)
{
    struct scanner scanner = {text.data, text.data + text.length};
    struct day day;
    int64_t clock_ns = 0;

    if (take_any(&scanner, "[") && scanner.at < scanner.end && scanner.end[-1] == ']')
        scanner.end--;

    if (take_name(&scanner, day_names, FORE_COUNT_OF(day_names)) > 0) {
        take_any(&scanner, ",");
        skip_spaces(&scanner);
    }

    if (!take_day(&scanner, &day))
        return false;

    if (scanner.at < scanner.end) {
        take_any(&scanner, "Tt:,_");
        skip_spaces(&scanner);

        if (!take_clock(&scanner, &clock_ns))
            return false;

        skip_utc(&scanner);
        if (!take_offset(&scanner, &clock_ns))
            return false;
        skip_utc(&scanner);
    }

    uint64_t as_written = reading_of(day.year, day.month, day.day, clock_ns);
    uint64_t swapped =
        day.may_be_swapped ? reading_of(day.year, day.day, day.month, clock_ns) : as_written;

    *date = (struct fore_date){{[FORE_DAY_FIRST] = as_written, [FORE_MONTH_FIRST] = swapped}};
    return scanner.at == scanner.end && fore_min(as_written, swapped) != FORE_DATE_IMPOSSIBLE;
}
