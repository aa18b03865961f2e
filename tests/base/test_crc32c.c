/* CRC-32C, against its check value and its plain twin. */

#include "support/check.h"

#include "base/crc32c.h"

#define ALIGNMENTS 7

static void the_check_value_is_met(void **state)
{
    (void)state;
    assert_int_equal(fore_crc32c_plain(0, "123456789", 9), 0xe3069283);
    assert_int_equal(fore_crc32c("123456789", 9), 0xe3069283);
    assert_int_equal(fore_crc32c(NULL, 0), 0);
}

static void the_twins_agree_at_any_length_and_alignment(void **state)
{
    static uint8_t bytes[1 << 20];

    /* The plain one is slow, so at each alignment it goes on from the last length. */
    uint32_t plain[ALIGNMENTS] = {0};
    size_t done[ALIGNMENTS] = {0};

    (void)state;
    fill_with_noise(bytes, sizeof bytes, 1);

    for (size_t length = 0; length < sizeof bytes - 8; length += 1 + length / 100) {
        size_t shift = length % ALIGNMENTS;
        const uint8_t *start = bytes + shift;

        plain[shift] = fore_crc32c_plain(plain[shift], start + done[shift], length - done[shift]);
        done[shift] = length;

        assert_int_equal(fore_crc32c(start, length), plain[shift]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_check_value_is_met),
        cmocka_unit_test(the_twins_agree_at_any_length_and_alignment),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
