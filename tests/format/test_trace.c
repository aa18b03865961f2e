/* The parts of the trace reader. Whole files, as people save them, are in tests/advice. */

#include "support/check.h"

#include <time.h>

#include "base/clock.h"
#include "format/numeral.h"
#include "format/trace.h"

#define BLOCK_BYTES 1000

/* 2027-01-02 13:04:05 UTC. */
#define MOMENT_NS (UINT64_C(1798895045) * FORE_SECOND_NS)

static void numerals_are_read_in_every_spelling(void **state)
{
    static const struct {
        const char *text;
        uint64_t thousandths;
        char decimal_mark;
        char doubtful_mark;
    } cases[] = {
        {"7", 7000, 0, 0},
        {"+7.5", 7500, '.', 0},
        {",5", 500, ',', 0},
        {"0,250", 250, ',', 0},
        {"1024.000", 1024000, '.', 0},
        {"1.024", 1024, 0, '.'},
        {"1,048,576", 1048576000, '.', 0},
        {"1.048.576,5", 1048576500, ',', 0},
        {"10,48,576", 1048576000, '.', 0},
        {"1 048\u202f576", 1048576000, 0, 0},
        {"1'024.250", 1024250, '.', 0},
        {"1.049E+06", 1049000000, 0, 0},
        {"25e-2", 250, 0, 0},
    };
    static const char *const refused[] = {
        "", "-1", "x", "1,23,4", "1.2.3", "1 23", "1e30", "1,234.567,8", "18446744073709551616"};
    struct fore_numeral numeral;
    uint64_t value;

    (void)state;

    for (size_t i = 0; i < FORE_COUNT_OF(cases); i++) {
        assert_true(fore_numeral_parse(fore_view_of_text(cases[i].text), &numeral));
        assert_true(fore_numeral_scale(&numeral, 1000, &value));

        assert_int_equal(value, cases[i].thousandths);
        assert_int_equal(numeral.rest.length, 0);
        assert_int_equal(numeral.decimal_mark, cases[i].decimal_mark);
        assert_int_equal(numeral.doubtful_mark, cases[i].doubtful_mark);
    }

    for (size_t i = 0; i < FORE_COUNT_OF(refused); i++)
        assert_false(fore_numeral_parse(fore_view_of_text(refused[i]), &numeral));
}

static void dates_are_read_in_every_spelling(void **state)
{
    static const char *const same[] = {
        "2027-01-02T13:04:05Z",
        "2027-01-02 13:04:05.000",
        "2027-01-02T18:34:05+05:30",
        "2027-01-01 23:04:05 -1400",
        "2027/1/2 1:04:05\u202fPM",
        "20270102T130405Z",
        "[02/Jan/2027:14:04:05 +0100]",
        "Sat, 02 Jan 2027 13:04:05 GMT",
        "January 2, 2027 1:04:05 p.m.",
        "2.1.27 13:04:05",
        "2-Jan-27 13:04:05",
        "2027-01-02 13:04:05 +0000 UTC",
    };
    static const char *const refused[] = {
        "",           "13:04:05",         "2027-02-29",           "2027-01-02 24:00",
        "13/13/2027", "27-01-02 13:04",   "2027-01-02 13:04 CET", "2027-01-02 13:04 PM",
        "1969-12-31", "2027-01-02 13:60",
    };
    struct fore_date date;

    (void)state;

    for (size_t i = 0; i < FORE_COUNT_OF(same); i++) {
        assert_true(fore_date_parse(fore_view_of_text(same[i]), &date));
        assert_int_equal(date.readings[FORE_DAY_FIRST], MOMENT_NS);
        assert_int_equal(date.readings[FORE_MONTH_FIRST], MOMENT_NS);
    }

    for (size_t i = 0; i < FORE_COUNT_OF(refused); i++)
        assert_false(fore_date_parse(fore_view_of_text(refused[i]), &date));

    assert_true(fore_date_parse(fore_view_of_text("01/02/2027 13:04:05"), &date));
    assert_int_equal(date.readings[FORE_MONTH_FIRST], MOMENT_NS);
    assert_int_equal(date.readings[FORE_DAY_FIRST], MOMENT_NS + 30 * FORE_DAY_NS);
}

static void the_calendar_is_that_of_the_c_library(void **state)
{
    (void)state;

    for (time_t seconds = 0; seconds < INT64_C(7258118400); seconds += 86400 + 61) {
        struct tm parts;
        struct fore_date date;
        char text[64];

        strftime(text, sizeof text, "%Y-%m-%d %I:%M:%S %p", gmtime_r(&seconds, &parts));
        assert_true(fore_date_parse(fore_view_of_text(text), &date));
        assert_int_equal(date.readings[FORE_DAY_FIRST], (uint64_t)seconds * FORE_SECOND_NS);
    }
}

static void rows_are_sorted_and_ties_keep_their_order(void **state)
{
    struct fore_trace_options options = fore_trace_options_default(BLOCK_BYTES);
    struct fore_buffer text = {0};
    struct fore_trace trace;
    struct fore_error error;
    uint8_t times[3001];

    (void)state;
    fill_with_noise(times, sizeof times, 1);

    for (size_t i = 0; i < sizeof times; i++)
        fore_buffer_print(&text, "%d,key-%zu,10\n", times[i], i);

    assert_ok(fore_trace_parse(fore_buffer_view(&text), &options, &trace, &error));
    assert_int_equal(trace.reads, sizeof times);

    const struct fore_trace_row *rows = FORE_ITEMS(trace.rows, struct fore_trace_row);

    for (size_t i = 1; i < sizeof times; i++) {
        assert_int_equal(rows[i].time_ns, times[rows[i].object] * FORE_SECOND_NS);
        assert_true(
            rows[i - 1].time_ns < rows[i].time_ns ||
            (rows[i - 1].time_ns == rows[i].time_ns && rows[i - 1].object < rows[i].object));
    }

    fore_trace_fini(&trace);
    fore_buffer_fini(&text);
}

static enum fore_status parse_within(uint32_t rows, uint32_t blocks, uint64_t events,
                                     struct fore_error *error)
{
    struct fore_trace_options options = fore_trace_options_default(BLOCK_BYTES);
    struct fore_trace trace;

    options.rows_max = rows;
    options.blocks_max = blocks;
    options.block_events_max = events;

    enum fore_status status =
        fore_trace_parse(fore_view_of_text("1,a,2001\n2,b,1\n3,a,2001\n"), &options, &trace, error);

    fore_trace_fini(&trace);
    return status;
}

static void each_limit_is_exact(void **state)
{
    struct fore_error error;

    (void)state;
    assert_ok(parse_within(3, 4, 7, &error));
    assert_fails(parse_within(2, 4, 7, &error), FORE_UNSUPPORTED,
                 "line 3: the trace passes the limit of 2 rows");
    assert_fails(parse_within(3, 3, 7, &error), FORE_UNSUPPORTED, "line 2: with this object");
    assert_fails(parse_within(3, 4, 6, &error), FORE_UNSUPPORTED, "limit of 6 accesses to blocks");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numerals_are_read_in_every_spelling),
        cmocka_unit_test(dates_are_read_in_every_spelling),
        cmocka_unit_test(the_calendar_is_that_of_the_c_library),
        cmocka_unit_test(rows_are_sorted_and_ties_keep_their_order),
        cmocka_unit_test(each_limit_is_exact),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
