/* The decisions about copies, on an injected clock: which are kept, held, stale and foretold. */

#include "support/check.h"

#include "base/random.h"
#include "checkpoint/booking.h"
#include "sites/keeping.h"

#define COMMITS_MAX 40

static const struct fore_keeping two = {.keep = 2, .ttl_ns = 100};

static struct fore_candidate scheduled(uint64_t sequence, bool is_whole)
{
    return (struct fore_candidate){sequence, .committed_ns = sequence, .is_scheduled = true,
                                   .is_whole = is_whole, .can_be_copied = true};
}

/* One bit for each sequence. */
static unsigned kept(struct fore_candidate *candidates, size_t count, struct fore_keeping keeping,
                     uint64_t now_ns)
{
    unsigned bits = 0;

    fore_keeping_decide(candidates, count, keeping, now_ns);
    for (size_t i = 0; i < count; i++)
        bits |= (unsigned)candidates[i].is_kept << candidates[i].sequence;
    return bits;
}

static void an_old_copy_stays_until_its_successor_is_whole_unless_room_is_short(void **state)
{
    struct fore_candidate all[] = {scheduled(0, false), scheduled(1, true), scheduled(2, true),
                                   scheduled(3, false)};
    struct fore_keeping crowded = {two.keep, two.ttl_ns, true};

    (void)state;
    assert_int_equal(kept(all, 4, two, 10), 0xe);
    assert_int_equal(kept(all, 4, crowded, 10), 0xc);

    all[3].is_whole = true;
    assert_int_equal(kept(all, 4, two, 10), 0xc);
}

static void the_foremost_copy_is_finished_unless_its_successors_are_whole(void **state)
{
    struct fore_candidate all[] = {scheduled(0, false), scheduled(1, false), scheduled(2, true),
                                   scheduled(3, false)};

    (void)state;
    all[0].is_foremost = true;
    assert_int_equal(kept(all, 4, two, 10), 0xd);

    all[3].is_whole = true;
    assert_int_equal(kept(all, 4, two, 10), 0xc);
}

static void a_read_renews_a_copy_and_one_that_expired_is_not_wanted_again(void **state)
{
    struct fore_candidate all[] = {scheduled(1, true), scheduled(2, false)};

    (void)state;
    all[0].touched_ns = 50;

    assert_int_equal(kept(all, 2, two, 101), 0x6);
    assert_int_equal(kept(all, 2, two, 102), 0x2);
    assert_int_equal(kept(all, 2, two, 150), 0);
}

static void requests_have_places_of_their_own_and_one_that_is_awaited_always_has(void **state)
{
    struct fore_candidate all[6];

    (void)state;
    for (size_t i = 0; i < 4; i++)
        all[i] = (struct fore_candidate){i, .touched_ns = 9 - i, .is_requested = true,
                                         .is_awaited = i == 3, .can_be_copied = true};
    all[4] = scheduled(4, true);
    all[5] = scheduled(5, true);

    assert_int_equal(kept(all, 6, two, 10), 0x3b);
}

static uint64_t interval_of(const uint64_t *steps, size_t count)
{
    struct fore_reads reads = {0};

    for (size_t i = 0; i < count; i++)
        fore_reads_add(&reads, steps[i]);
    return fore_reads_interval(&reads);
}

#define INTERVAL_OF(...) \
    interval_of((uint64_t[]){__VA_ARGS__}, FORE_COUNT_OF(((uint64_t[]){__VA_ARGS__})))

static void an_interval_is_learned_from_three_reads_and_follows_changes(void **state)
{
    (void)state;

    assert_int_equal(INTERVAL_OF(100, 200), 0);
    assert_int_equal(INTERVAL_OF(100, 100, 100), 0);
    assert_int_equal(INTERVAL_OF(100, 250, 300), 0);
    assert_int_equal(INTERVAL_OF(7, 107, 207), 100);
    assert_int_equal(INTERVAL_OF(300, 100, 200, 200), 100);
    assert_int_equal(INTERVAL_OF(100, 200, 300, 500), 100);
    assert_int_equal(INTERVAL_OF(100, 200, 300, 333), 0);
    assert_int_equal(INTERVAL_OF(100, 200, 300, 333, 400, 500, 600), 100);
    assert_int_equal(INTERVAL_OF(1, 2, 3, 4, 5, 6, 7, 8, 9, 59, 109, 0), 50);
}

static void a_booking_holds_the_newest_that_have_not_arrived_until_its_bound(void **state)
{
    struct fore_commit commits[8];
    struct fore_booking booking = {.cadence = {.every = 2}, .keep = 3, .hold_ns = 100};
    uint64_t arrived = 4;

    (void)state;
    fore_buffer_append(&booking.arrived, &arrived, sizeof arrived);

    for (uint64_t i = 0; i < 8; i++)
        commits[i] = (struct fore_commit){i + 1, .id = {i, i}, .committed_ns = i};

    for (size_t i = 0; i < 8; i++) {
        assert_int_equal(fore_booking_holds(&booking, commits, 8, i, 10), i == 2 || i == 6);
        assert_int_equal(fore_booking_holds(&booking, commits, 8, i, 102), i == 6);
    }
    fore_booking_fini(&booking);
}

static size_t make_history(uint64_t seed, struct fore_commit *commits)
{
    struct fore_random random = {seed};
    size_t turn_count = 0;
    uint64_t step = 100;

    for (size_t i = 0; i < COMMITS_MAX; i++) {
        bool turns = i > 0 && fore_random_next(&random) % (2 + seed % 12) == 0;

        step = turns ? step - fore_random_next(&random) % 3 : step + 1;
        turn_count += turns;

        struct fore_save_id id = {step, seed * COMMITS_MAX + i + 1};

        commits[i] =
            (struct fore_commit){i + 1, .id = id, .past = fore_rules_extend_past(commits, i, id)};
    }
    return turn_count;
}

/* The site sees only the last commit of a random history, and the test sees them all. */
static void a_stale_copy_is_known_whatever_the_site_has_missed(void **state)
{
    struct fore_commit commits[COMMITS_MAX];
    struct fore_commit others[COMMITS_MAX];
    const struct fore_commit *last = &commits[COMMITS_MAX - 1];
    size_t fresh_count = 0;

    (void)state;

    for (uint64_t seed = 1; seed <= 500; seed++) {
        bool is_exact = make_history(seed, commits) <= FORE_TURNS_MAX;

        make_history(seed + 1000, others);

        for (const struct fore_commit *copy = commits; copy <= last; copy++) {
            bool is_overtaken = false;
            bool is_stale = fore_rules_is_stale(last, 1, copy);

            for (const struct fore_commit *later = copy + 1; later <= last; later++)
                is_overtaken |= later->id.step <= copy->id.step;

            assert_true(is_stale == is_overtaken || (is_stale && !is_exact));
            assert_true(fore_rules_is_stale(&others[COMMITS_MAX - 1], 1, copy));
            fresh_count += !is_stale;
        }
    }
    assert_true(fresh_count > 5000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_old_copy_stays_until_its_successor_is_whole_unless_room_is_short),
        cmocka_unit_test(the_foremost_copy_is_finished_unless_its_successors_are_whole),
        cmocka_unit_test(a_read_renews_a_copy_and_one_that_expired_is_not_wanted_again),
        cmocka_unit_test(requests_have_places_of_their_own_and_one_that_is_awaited_always_has),
        cmocka_unit_test(an_interval_is_learned_from_three_reads_and_follows_changes),
        cmocka_unit_test(a_booking_holds_the_newest_that_have_not_arrived_until_its_bound),
        cmocka_unit_test(a_stale_copy_is_known_whatever_the_site_has_missed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
