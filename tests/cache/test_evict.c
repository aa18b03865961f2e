/* Which block goes. */

#include "support/check.h"

#include "base/clock.h"
#include "cache/cache.h"
#include "cache/standing.h"

#define NOW_NS (1000 * FORE_SECOND_NS)

enum {
    FAST = FORE_PLAN_PINNED + 1,
    SLOW,
    PAUSED,
    DEAD
};

static const struct fore_plan_clock clocks[] = {
    {FAST, 5000, 1000, NOW_NS, 0},
    {SLOW, 50, 1, NOW_NS, 0},
    {PAUSED, 0, 1000, NOW_NS - 600 * FORE_SECOND_NS, 0},
};
static const struct fore_forecast forecast = {clocks, FORE_COUNT_OF(clocks), NOW_NS};

static void assert_goes_first(struct fore_next_use going, struct fore_next_use staying)
{
    struct fore_judge judge = {.forecast = forecast};
    struct fore_holding holdings[] = {{.use = going}, {.use = staying}, {.use = going}};

    assert_int_equal(fore_standing_choose(&judge, holdings, 2, FORE_WEAKEST), 0);
    assert_int_equal(fore_standing_choose(&judge, holdings + 1, 2, FORE_WEAKEST), 1);
}

static struct fore_next_use use(uint64_t plan, uint64_t tick)
{
    return (struct fore_next_use){plan, tick, NOW_NS};
}

static void the_block_needed_last_goes(void **state)
{
    (void)state;
    assert_goes_first(use(FAST, 7000), use(FAST, 6000));
}

static void jobs_compare_by_time_and_not_by_ticks(void **state)
{
    (void)state;
    assert_goes_first(use(SLOW, 60), use(FAST, 9000));
    assert_goes_first(use(PAUSED, 1), use(SLOW, 60));
}

static void unplanned_blocks_go_first_and_the_oldest_of_them_before_all(void **state)
{
    (void)state;
    assert_goes_first(use(DEAD, 1), use(SLOW, 1000000));
    assert_goes_first(use(FAST, FORE_TICK_NEVER), use(SLOW, 1000000));
    assert_goes_first((struct fore_next_use){DEAD, 1, NOW_NS - FORE_SECOND_NS}, use(DEAD, 2));
}

static void a_use_long_missed_loses_its_claim(void **state)
{
    (void)state;
    assert_goes_first(use(FAST, 0), use(FAST, 6000));
}

static void of_two_jobs_the_sooner_use_is_remembered(void **state)
{
    (void)state;
    assert_int_equal(fore_evict_merge(&forecast, use(FAST, 6000), use(SLOW, 90)).plan, FAST);
    assert_int_equal(fore_evict_merge(&forecast, use(SLOW, 90), use(FAST, 6000)).plan, FAST);
    assert_int_equal(fore_evict_merge(&forecast, use(FAST, 4999), use(SLOW, 90)).plan, SLOW);
    assert_int_equal(fore_evict_merge(&forecast, use(FAST, 6000), use(FAST, 9000)).tick, 9000);
}

static void a_pause_like_an_earlier_one_costs_a_plan_nothing(void **state)
{
    struct fore_plan_clock clock = {.plan = PAUSED};

    (void)state;
    clock = fore_plan_clock_advance(clock, 0, 1, NOW_NS);
    clock = fore_plan_clock_advance(clock, 10, 1, NOW_NS + 100 * FORE_SECOND_NS);
    clock = fore_plan_clock_advance(clock, 20, 1, NOW_NS + 110 * FORE_SECOND_NS);

    struct fore_forecast usual = {&clock, 1, NOW_NS + 260 * FORE_SECOND_NS};
    struct fore_forecast overdue = {&clock, 1, NOW_NS + 410 * FORE_SECOND_NS};

    assert_int_equal((int)fore_evict_wait_seconds(&usual, use(PAUSED, 25)), 5);
    assert_int_equal((int)fore_evict_wait_seconds(&overdue, use(PAUSED, 25)), 105);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_block_needed_last_goes),
        cmocka_unit_test(a_pause_like_an_earlier_one_costs_a_plan_nothing),
        cmocka_unit_test(jobs_compare_by_time_and_not_by_ticks),
        cmocka_unit_test(unplanned_blocks_go_first_and_the_oldest_of_them_before_all),
        cmocka_unit_test(a_use_long_missed_loses_its_claim),
        cmocka_unit_test(of_two_jobs_the_sooner_use_is_remembered),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
