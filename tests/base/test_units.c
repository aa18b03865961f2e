/* Sizes, durations and counts as people write them. */

#include "support/check.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "base/units.h"

typedef enum fore_status parser(const char *text, uint64_t *value, struct fore_error *error);

static void check_value(parser *parse, const char *text, uint64_t expected)
{
    struct fore_error error;
    uint64_t value;

    assert_ok(parse(text, &value, &error));
    assert_int_equal(value, expected);
}

static void check_refusals(parser *parse, const char *const *texts)
{
    struct fore_error error;
    uint64_t value;

    for (; *texts != NULL; texts++)
        assert_fails(parse(*texts, &value, &error), FORE_INVALID, *texts);
}

static void sizes_are_decimal_unless_they_say_otherwise(void **state)
{
    static const char *const wrong[] = {
        "",       "MB",     "-1",  "1,5GB",   "1.2.3",
        "5 MB x", "5bytes", "1e9", "9999PiB", "999999999999999999999",
        NULL};

    (void)state;
    check_value(fore_size_parse, "4096", 4096);
    check_value(fore_size_parse, "500MB", 500000000);
    check_value(fore_size_parse, " 1.5 GiB\r\n", 1536 * FORE_MIB);
    check_value(fore_size_parse, "20g", 20000000000);
    check_value(fore_size_parse, ".5Ki", 512);
    check_refusals(fore_size_parse, wrong);
}

static void a_rate_is_of_bytes_unless_it_says_bits(void **state)
{
    static const char *const wrong[] = {"",     "1Gb",     "100mb/s", "1MB/m",
                                        "1bit", "1bitbit", "fast",    NULL};

    (void)state;
    check_value(fore_rate_parse, "4096", 4096);
    check_value(fore_rate_parse, "100MB", 100000000);
    check_value(fore_rate_parse, "100 MBps", 100000000);
    check_value(fore_rate_parse, "1.5MiB/s", 1536 * FORE_KIB);
    check_value(fore_rate_parse, "1Gbit", 125000000);
    check_value(fore_rate_parse, "1 Gbit/s", 125000000);
    check_value(fore_rate_parse, "10gbps", 1250000000);
    check_value(fore_rate_parse, "8 Mibits/s", FORE_MIB);
    check_refusals(fore_rate_parse, wrong);
}

static void durations_need_a_unit(void **state)
{
    static const char *const wrong[] = {"30", "s", "-1s", "1w", "999999d", NULL};

    (void)state;
    check_value(fore_duration_parse, "250ms", 250 * FORE_MILLISECOND_NS);
    check_value(fore_duration_parse, "1.5m", 90 * FORE_SECOND_NS);
    check_value(fore_duration_parse, "30d", 30 * 86400 * FORE_SECOND_NS);
    check_refusals(fore_duration_parse, wrong);
}

static void counts_are_whole_and_fill_64_bits(void **state)
{
    static const char *const wrong[] = {"", "1.5", "-1", "1k", "18446744073709551616", NULL};

    (void)state;
    check_value(fore_count_parse, "0", 0);
    check_value(fore_count_parse, "18446744073709551615", UINT64_MAX);
    check_refusals(fore_count_parse, wrong);
}

static void a_size_is_shown_below_a_thousand_of_its_unit(void **state)
{
    static const struct {
        uint64_t bytes;
        const char *text;
    } sizes[] = {{999, "999 B"}, {1000, "1.0 kB"}, {999999, "1.0 MB"}, {UINT64_MAX, "18.4 EB"}};

    (void)state;
    for (size_t i = 0; i < FORE_COUNT_OF(sizes); i++) {
        struct fore_short_text shown = fore_size_format(sizes[i].bytes);

        assert_string_equal(shown.text, sizes[i].text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_are_decimal_unless_they_say_otherwise),
        cmocka_unit_test(a_rate_is_of_bytes_unless_it_says_bits),
        cmocka_unit_test(durations_need_a_unit),
        cmocka_unit_test(counts_are_whole_and_fill_64_bits),
        cmocka_unit_test(a_size_is_shown_below_a_thousand_of_its_unit),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
