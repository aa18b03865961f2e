/* The table's rules, one thread at a time, and the pure decisions around it. */

#include "support/check.h"

#include <stdlib.h>

#include "array/budget.h"
#include "array/order.h"
#include "base/random.h"

#define STRIDE_BYTES 16

static struct fore_table make_table(uint64_t set_count)
{
    return fore_table_lay_out(calloc(1, fore_table_bytes(set_count, STRIDE_BYTES)), set_count,
                              STRIDE_BYTES);
}

static bool put(const struct fore_table *table, uint64_t line, unsigned hold)
{
    struct fore_place place = fore_table_claim(table, line, 0, hold);

    if (place.tag != 0)
        fore_table_publish(table, place, true);
    return place.tag != 0;
}

static bool has(const struct fore_table *table, uint64_t line)
{
    return fore_table_find(table, line).tag != 0;
}

static void test_an_array_that_fits_has_no_conflicts(void **state)
{
    struct fore_table table = make_table(37);

    (void)state;

    for (uint64_t line = 0; line < 37 * FORE_WAYS; line++)
        assert_true(put(&table, line, 0));
    for (uint64_t line = 0; line < 37 * FORE_WAYS; line++)
        assert_true(has(&table, line));

    free(table.clocks);
}

static void test_no_stride_keeps_to_one_set(void **state)
{
    struct fore_table table = make_table(64);
    uint64_t strides[] = {64, 1024, UINT64_C(1) << 30};

    (void)state;

    for (size_t i = 0; i < FORE_COUNT_OF(strides); i++) {
        size_t kept = 0;

        for (uint64_t step = 0; step < 256; step++)
            put(&table, step * strides[i], 0);
        for (uint64_t step = 0; step < 256; step++)
            kept += has(&table, step * strides[i]);

        assert_true(kept > 200);
    }
    free(table.clocks);
}

static void test_the_coldest_goes_unless_it_is_held(void **state)
{
    struct fore_table table = make_table(1);

    (void)state;

    for (uint64_t line = 0; line < FORE_WAYS; line++) {
        put(&table, line, line == 0 ? fore_hold_of(1, 5) : 0);

        for (uint64_t hit = 0; hit < line; hit++)
            fore_table_warm(&table, fore_table_find(&table, line));
    }

    assert_true(put(&table, 100, fore_hold_of(1, 9)));
    assert_true(has(&table, 0) && !has(&table, 1));

    table.clocks[1] = 6;
    assert_true(put(&table, 101, 0));
    assert_true(!has(&table, 0) && has(&table, 100) && has(&table, 2));

    free(table.clocks);
}

static void test_a_full_set_refuses_rather_than_waits(void **state)
{
    struct fore_table table = make_table(1);

    (void)state;
    table.clocks[3] = FORE_HOLD_TICKS - 1;

    /* Half are being filled, and half are held by a tick that has wrapped round. */
    for (uint64_t line = 0; line < FORE_WAYS; line += 2) {
        assert_true(fore_table_claim(&table, line, 0, 0).tag != 0);
        assert_true(put(&table, line + 1, fore_hold_of(3, FORE_HOLD_TICKS + 3)));
    }

    assert_false(put(&table, 100, 0));
    assert_false(has(&table, 0));
    free(table.clocks);
}

static void test_a_reader_notices_that_its_line_went_and_came_back(void **state)
{
    struct fore_table table = make_table(1);
    uint8_t bytes[STRIDE_BYTES];

    (void)state;
    put(&table, 7, 0);

    struct fore_place place = fore_table_find(&table, 7);

    assert_true(fore_table_read(&table, place, 0, bytes, sizeof bytes));

    fore_table_forget(&table, 7, 0);
    put(&table, 7, 0);

    assert_int_equal(fore_table_find(&table, 7).slot, place.slot);
    assert_false(fore_table_read(&table, place, 0, bytes, sizeof bytes));
    free(table.clocks);
}

static void test_bytes_from_before_a_write_never_get_in(void **state)
{
    struct fore_table table = make_table(1);
    struct fore_place early = fore_table_claim(&table, 7, 0, 0);

    (void)state;

    fore_table_forget(&table, 7, 1);
    fore_table_publish(&table, early, true);
    assert_false(has(&table, 7));

    assert_true(fore_table_claim(&table, 7, 0, 0).tag == 0);
    assert_true(fore_table_claim(&table, 7, 1, 0).tag != 0);
    free(table.clocks);
}

static void test_sorting_keeps_equal_rows_in_order(void **state)
{
    static struct fore_miss misses[5000];
    static struct fore_miss spare[5000];
    size_t counts[] = {0, 1, 40, 49, 5000};
    struct fore_random random = {1};

    (void)state;

    for (unsigned shift = 0; shift < 55; shift += 9) {
        for (size_t *count = counts; count < counts + FORE_COUNT_OF(counts); count++) {
            for (unsigned i = 0; i < *count; i++)
                misses[i] = (struct fore_miss){fore_random_below(&random, 300) << shift, i, 0};

            fore_misses_sort(misses, spare, *count);

            for (const struct fore_miss *miss = misses + 1; miss < misses + *count; miss++)
                assert_true(miss[-1].row < miss->row ||
                            (miss[-1].row == miss->row && miss[-1].position < miss->position));
        }
    }
}

static uint64_t workspace_bytes(struct fore_workspace_size size, uint64_t stride_bytes)
{
    return size.line_count * stride_bytes + 2 * size.miss_count * sizeof(struct fore_miss) +
           size.disk_buffer_bytes;
}

static void test_a_budget_adds_up_and_leaves_most_to_the_cache(void **state)
{
    uint64_t row_sizes[] = {1, 8, 63, 64, 100, 512, 4096, 65536, 300000};

    (void)state;

    for (uint64_t cache_bytes = 64 * FORE_MIB; cache_bytes < 512 * FORE_GIB; cache_bytes *= 3) {
        for (size_t i = 0; i < 4 * FORE_COUNT_OF(row_sizes); i++) {
            struct fore_array_needs needs = {UINT64_C(1) << 40, row_sizes[i / 4], cache_bytes,
                                             .is_on_gpu = i % 2 == 1, .is_remote = i % 4 >= 2};
            struct fore_array_budget budget = fore_array_budget_divide(&needs);

            uint64_t stride_bytes = budget.stride_bytes;
            uint64_t table_bytes = fore_table_bytes(budget.set_count, stride_bytes);
            uint64_t view_bytes = budget.ring_slots * stride_bytes +
                                  FORE_ARRAY_SERVERS * workspace_bytes(budget.server, stride_bytes);

            assert_true(table_bytes + 2 * workspace_bytes(budget.workspace, stride_bytes) +
                            budget.remote_bytes + (needs.is_on_gpu ? view_bytes : 0) <=
                        cache_bytes);
            assert_true(table_bytes > cache_bytes * 2 / 3);

            if (cache_bytes >= 1000000000 && stride_bytes <= 4096)
                assert_true(budget.ring_slots >= 10000);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_an_array_that_fits_has_no_conflicts),
        cmocka_unit_test(test_no_stride_keeps_to_one_set),
        cmocka_unit_test(test_the_coldest_goes_unless_it_is_held),
        cmocka_unit_test(test_a_full_set_refuses_rather_than_waits),
        cmocka_unit_test(test_a_reader_notices_that_its_line_went_and_came_back),
        cmocka_unit_test(test_bytes_from_before_a_write_never_get_in),
        cmocka_unit_test(test_sorting_keeps_equal_rows_in_order),
        cmocka_unit_test(test_a_budget_adds_up_and_leaves_most_to_the_cache),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
