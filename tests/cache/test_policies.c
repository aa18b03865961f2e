/* What the policies keep and move, through a replay, and the pace of moves. */

#include "support/check.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/random.h"
#include "cache/agenda.h"
#include "cache/replay.h"

#define START_NS (1800000000 * FORE_SECOND_NS)
#define BLOCK UINT64_C(1000)
#define FAST_NS 100000
#define SLOW_NS 10000000

struct run {
    struct fore_replay *replay;
    uint64_t now_ns;
    uint64_t pause_ns;
};

static struct fore_layout layout_of(enum fore_policy_kind kind, uint64_t hot, uint64_t warm)
{
    struct fore_layout layout = {.folder_bytes = {hot * BLOCK, warm * BLOCK},
                                 .folder_latency_ns = {FAST_NS, SLOW_NS},
                                 .folder_count = warm > 0 ? 2 : 1,
                                 .policy = fore_policy_default()};

    layout.policy.kind = kind;
    return layout;
}

static struct run start(struct fore_layout layout)
{
    return (struct run){fore_replay_open(&layout), START_NS, FORE_MILLISECOND_NS};
}

static void feed(struct run *run, enum fore_access_kind kind, uint64_t number, uint64_t plan,
                 uint64_t next_tick)
{
    struct fore_access access = {
        kind,  run->now_ns, {{fore_mix(number + 1), fore_mix(~number)}, BLOCK},
        BLOCK, next_tick,   .plan = plan};

    run->now_ns += run->pause_ns;
    assert_true(fore_replay_feed(run->replay, &access));
}

static struct fore_replay_totals totals(const struct run *run)
{
    return fore_replay_totals(run->replay);
}

/* Returns the hits in the hot tier. */
static uint64_t read_range(struct run *run, uint64_t first, uint64_t count, size_t passes)
{
    uint64_t before = totals(run).folders[0].reads;

    for (uint64_t i = 0; i < passes * count; i++)
        feed(run, FORE_ACCESS_READ, first + i % count, 0, FORE_TICK_NEVER);
    return totals(run).folders[0].reads - before;
}

static uint64_t hits_after_a_scan(enum fore_policy_kind kind, uint64_t warm)
{
    struct run run = start(layout_of(kind, 100, warm));

    read_range(&run, 0, 70, 4);
    read_range(&run, 1000, 3000, 1);

    uint64_t hits = read_range(&run, 0, 70, 1);

    fore_replay_close(run.replay);
    return hits;
}

static void a_scan_flushes_the_hot_set_only_under_lru(void **state)
{
    (void)state;

    for (enum fore_policy_kind kind = 0; kind < FORE_POLICY_COUNT; kind++) {
        assert_int_equal(hits_after_a_scan(kind, 0), kind == FORE_POLICY_LRU ? 0 : 70);
        assert_int_equal(hits_after_a_scan(kind, 200), kind == FORE_POLICY_LRU ? 0 : 70);
    }
}

static void the_learned_policy_keeps_part_of_a_loop_that_does_not_fit(void **state)
{
    struct run learned = start(layout_of(FORE_POLICY_LEARNED, 500, 0));
    struct run recent = start(layout_of(FORE_POLICY_LRU, 500, 0));

    (void)state;
    read_range(&learned, 0, 1000, 1);
    assert_in_range(read_range(&learned, 0, 1000, 1), 300, 500);

    read_range(&learned, 0, 1000, 8);
    read_range(&recent, 0, 1000, 2);

    assert_in_range(read_range(&learned, 0, 1000, 1), 400, 500);
    assert_in_range(read_range(&recent, 0, 1000, 1), 0, 10);

    fore_replay_close(learned.replay);
    fore_replay_close(recent.replay);
}

static void a_new_hot_set_takes_the_place_of_the_old(void **state)
{
    (void)state;

    for (enum fore_policy_kind kind = 0; kind < FORE_POLICY_COUNT; kind++) {
        for (uint64_t warm = 0; warm <= 400; warm += 400) {
            struct run run = start(layout_of(kind, 100, warm));

            read_range(&run, 0, 70, 20);
            read_range(&run, 1000, 70, 30);
            assert_in_range(read_range(&run, 1000, 70, 1), 66, 70);
            fore_replay_close(run.replay);
        }
    }
}

static void a_last_folder_that_holds_no_block_does_not_close_the_cache(void **state)
{
    struct fore_layout layout = layout_of(FORE_POLICY_LEARNED, 100, 1);

    (void)state;
    layout.folder_bytes[1] = BLOCK / 2;

    struct run run = start(layout);

    read_range(&run, 0, 100, 20);
    read_range(&run, 1000, 70, 30);
    assert_in_range(read_range(&run, 1000, 70, 1), 66, 70);
    fore_replay_close(run.replay);
}

/* A move takes longer than the scan needs for a block. */
static void a_scan_does_not_take_the_room_that_is_made_for_hot_blocks(void **state)
{
    struct fore_layout layout = layout_of(FORE_POLICY_LEARNED, 100, 10000);

    (void)state;
    layout.migration_bytes_per_second = 1000 * BLOCK;

    struct run run = start(layout);

    read_range(&run, 0, 200, 1);

    for (uint64_t i = 0; i < 2000; i++) {
        read_range(&run, 1000 + i, 1, 1);
        read_range(&run, 150 + i % 20, 1, 1);
    }

    assert_int_equal(read_range(&run, 150, 20, 1), 20);
    assert_in_range(totals(&run).demoted_bytes, 0, 100 * BLOCK);
    fore_replay_close(run.replay);
}

static void the_learned_policy_takes_in_the_next_dataset_by_its_third_epoch(void **state)
{
    struct run run = start(layout_of(FORE_POLICY_LEARNED, 1050, 0));

    (void)state;
    read_range(&run, 0, 1000, 20);
    read_range(&run, 1000, 1000, 2);

    assert_in_range(read_range(&run, 1000, 1000, 1), 900, 1000);
    fore_replay_close(run.replay);
}

static void and_gives_it_both_folders_by_its_fifth(void **state)
{
    struct run run = start(layout_of(FORE_POLICY_LEARNED, 650, 650));

    (void)state;
    run.pause_ns = 50 * FORE_MILLISECOND_NS;
    read_range(&run, 0, 1000, 20);
    read_range(&run, 1000, 1000, 4);

    uint64_t misses = totals(&run).origin.reads;

    read_range(&run, 1000, 1000, 1);
    assert_in_range(totals(&run).origin.reads - misses, 0, 50);
    fore_replay_close(run.replay);
}

static bool is_fetched_when_read(struct run *run, uint64_t number)
{
    uint64_t before_bytes = totals(run).fetched_bytes;

    read_range(run, number, 1, 1);
    return totals(run).fetched_bytes > before_bytes;
}

static void an_intent_outranks_heat_until_it_is_read_or_overdue(void **state)
{
    struct run run = start(layout_of(FORE_POLICY_HEAT, 20, 0));

    (void)state;
    read_range(&run, 0, 20, 20);
    feed(&run, FORE_ACCESS_INTENT, 100, FORE_PLAN_DUE, run.now_ns + 60 * FORE_SECOND_NS);
    feed(&run, FORE_ACCESS_INTENT, 101, FORE_PLAN_DUE, run.now_ns + 60 * FORE_SECOND_NS);

    read_range(&run, 0, 20, 5);
    assert_false(is_fetched_when_read(&run, 100));

    read_range(&run, 0, 20, 5);
    assert_true(is_fetched_when_read(&run, 100));

    run.now_ns += 2 * FORE_DUE_GRACE_NS;
    read_range(&run, 0, 20, 5);
    assert_true(is_fetched_when_read(&run, 101));
    fore_replay_close(run.replay);
}

static void heat_leaves_the_reserve_to_intents(void **state)
{
    struct run run = start(layout_of(FORE_POLICY_HEAT, 100, 400));

    (void)state;
    read_range(&run, 0, 150, 20);
    assert_int_equal(totals(&run).folders[0].used_bytes, 80 * BLOCK);

    run.pause_ns = 0;
    for (uint64_t number = 1000; number < 1020; number++)
        feed(&run, FORE_ACCESS_INTENT, number, FORE_PLAN_DUE, run.now_ns + FORE_SECOND_NS);
    assert_int_equal(totals(&run).folders[0].used_bytes, 100 * BLOCK);

    /* It is cleared again, of blocks that nobody has declared. */
    run.now_ns += FORE_SECOND_NS;
    read_range(&run, 2000, 1, 1);
    assert_int_equal(totals(&run).folders[0].used_bytes, 80 * BLOCK);

    read_range(&run, 1000, 20, 1);
    assert_int_equal(totals(&run).folders[1].reads, 19 * 70);
    fore_replay_close(run.replay);
}

static uint64_t moves_among_equals(enum fore_policy_kind kind)
{
    struct run run = start(layout_of(kind, 100, 400));

    read_range(&run, 0, 160, 30);

    uint64_t bytes = totals(&run).promoted_bytes + totals(&run).demoted_bytes;

    fore_replay_close(run.replay);
    return bytes / BLOCK;
}

static void blocks_of_like_heat_do_not_change_places(void **state)
{
    (void)state;
    assert_int_equal(moves_among_equals(FORE_POLICY_HEAT), 0);
    assert_int_equal(moves_among_equals(FORE_POLICY_LEARNED), 0);
    assert_in_range(moves_among_equals(FORE_POLICY_LRU), 5000, 10000);
}

/* How many reads a block below a full hot tier takes to rise, up to 100. */
static size_t reads_to_rise(struct fore_layout layout)
{
    struct run run = start(layout);
    size_t reads = 0;

    read_range(&run, 0, 800, 1);
    while (reads < 100 && read_range(&run, 1000, 1, 1) == 0)
        reads++;

    fore_replay_close(run.replay);
    return reads;
}

static void a_block_rises_when_it_is_hot_and_the_move_pays(void **state)
{
    struct fore_layout layout = layout_of(FORE_POLICY_HEAT, 1000, 1000);

    (void)state;
    assert_int_equal(reads_to_rise(layout), 4);

    layout.policy.hot = 9.5;
    assert_int_equal(reads_to_rise(layout), 11);

    /* Each read saves 1 ms, and the two moves cost 38. */
    layout.folder_latency_ns[0] = SLOW_NS - SLOW_NS / 10;
    assert_int_equal(reads_to_rise(layout), 40);

    layout.folder_latency_ns[0] = SLOW_NS;
    assert_int_equal(reads_to_rise(layout), 100);

    layout.policy.kind = FORE_POLICY_FREQUENCY;
    layout.policy.threshold = 7;
    assert_int_equal(reads_to_rise(layout), 7);
}

static void a_block_sinks_below_cold_and_not_before(void **state)
{
    struct fore_layout layout = layout_of(FORE_POLICY_HEAT, 100, 100);

    (void)state;
    layout.policy.half_life_ns = 10 * FORE_SECOND_NS;

    struct run run = start(layout);

    read_range(&run, 0, 10, 1);
    run.pause_ns = FORE_SECOND_NS;

    read_range(&run, 50, 1, 22);
    assert_int_equal(totals(&run).demoted_bytes, 0);

    read_range(&run, 50, 1, 6);
    assert_int_equal(totals(&run).demoted_bytes, 10 * BLOCK);
    fore_replay_close(run.replay);
}

/* In ten seconds, with moves that take 10 ms each at the cap. */
static size_t count_moves(enum fore_errand_kind kind, bool is_busy, bool in_hours)
{
    struct fore_agenda *agenda = calloc(1, sizeof *agenda);
    struct fore_errand errand;
    uint64_t again_at_ns;
    size_t moves = 0;

    for (uint32_t i = 0; i < FORE_AGENDA_ERRANDS; i++)
        assert_true(fore_agenda_add(agenda, (struct fore_errand){kind, {{i, i}, 1}}));
    assert_false(fore_agenda_add(agenda, (struct fore_errand){kind, {{0, 1}, 1}}));

    for (uint64_t tick = 0; tick < 10000; tick++) {
        uint64_t now_ns = START_NS + tick * FORE_MILLISECOND_NS;

        if (is_busy)
            fore_agenda_note_read(agenda, now_ns);

        while (fore_agenda_next(agenda, now_ns, in_hours, &errand, &again_at_ns)) {
            bool moved = errand.kind == kind;

            fore_agenda_finish(agenda, errand, moved ? FORE_MOVE_DONE : FORE_MOVE_NONE,
                               moved ? 10 * FORE_MILLISECOND_NS : 0, now_ns);
            moves += moved;
        }
    }

    free(agenda);
    return moves;
}

static void moves_keep_to_the_cap_and_yield_to_reads_and_hours(void **state)
{
    (void)state;
    assert_in_range(count_moves(FORE_ERRAND_HOT, false, true), 995, 1001);
    assert_in_range(count_moves(FORE_ERRAND_HOT, true, true), 60, 64);
    assert_int_equal(count_moves(FORE_ERRAND_HOT, false, false), 0);
    assert_in_range(count_moves(FORE_ERRAND_DECLARED, false, false), 995, 1001);
    assert_in_range(count_moves(FORE_ERRAND_DECLARED, true, false), 245, 252);
}

static void a_burst_that_never_ends_leaves_turns_to_hot_blocks(void **state)
{
    struct fore_agenda *agenda = calloc(1, sizeof *agenda);
    size_t turns[FORE_ERRAND_KINDS] = {0};
    struct fore_errand errand;
    uint64_t again_at_ns;

    (void)state;
    for (uint32_t i = 0; i < 100; i++)
        fore_agenda_add(agenda, (struct fore_errand){FORE_ERRAND_HOT, {{i, i}, 1}});

    for (size_t i = 0; i < 100; i++) {
        assert_true(fore_agenda_next(agenda, START_NS, true, &errand, &again_at_ns));
        fore_agenda_finish(agenda, errand, FORE_MOVE_DONE, 0, START_NS);
        turns[errand.kind]++;
    }

    assert_int_equal(turns[FORE_ERRAND_DRAIN], 50);
    assert_int_equal(turns[FORE_ERRAND_HOT], 50);
    free(agenda);
}

static void hours_may_span_midnight(void **state)
{
    struct fore_migration_settings night = {1, 22 * 60, 6 * 60};
    struct fore_migration_settings day = {1, 6 * 60, 22 * 60};
    struct fore_migration_settings always = {1, 0, 0};

    (void)state;

    for (uint32_t minute = 0; minute < 24 * 60; minute++) {
        bool is_day = minute >= 6 * 60 && minute < 22 * 60;

        assert_int_equal(fore_migration_is_in_hours(&day, minute), is_day);
        assert_int_equal(fore_migration_is_in_hours(&night, minute), !is_day);
        assert_true(fore_migration_is_in_hours(&always, minute));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_scan_flushes_the_hot_set_only_under_lru),
        cmocka_unit_test(the_learned_policy_keeps_part_of_a_loop_that_does_not_fit),
        cmocka_unit_test(a_new_hot_set_takes_the_place_of_the_old),
        cmocka_unit_test(a_last_folder_that_holds_no_block_does_not_close_the_cache),
        cmocka_unit_test(a_scan_does_not_take_the_room_that_is_made_for_hot_blocks),
        cmocka_unit_test(the_learned_policy_takes_in_the_next_dataset_by_its_third_epoch),
        cmocka_unit_test(and_gives_it_both_folders_by_its_fifth),
        cmocka_unit_test(an_intent_outranks_heat_until_it_is_read_or_overdue),
        cmocka_unit_test(heat_leaves_the_reserve_to_intents),
        cmocka_unit_test(blocks_of_like_heat_do_not_change_places),
        cmocka_unit_test(a_block_rises_when_it_is_hot_and_the_move_pays),
        cmocka_unit_test(a_block_sinks_below_cold_and_not_before),
        cmocka_unit_test(moves_keep_to_the_cap_and_yield_to_reads_and_hours),
        cmocka_unit_test(a_burst_that_never_ends_leaves_turns_to_hot_blocks),
        cmocka_unit_test(hours_may_span_midnight),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
