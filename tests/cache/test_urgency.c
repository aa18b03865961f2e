/* The decisions about a shared link, on a simulated clock. */

#include "support/check.h"

#include "base/numbers.h"
#include "cache/urgency.h"

#define START_NS (1000 * FORE_SECOND_NS)
#define MINUTE_NS (60 * FORE_SECOND_NS)

static struct fore_link_state open_link(void)
{
    return (struct fore_link_state){.connections = 16, .held_bytes_max = UINT64_MAX};
}

static struct fore_contender waiting(bool is_urgent, uint64_t priority, uint64_t since_ns)
{
    return (struct fore_contender){.urgency = {.is_urgent = is_urgent, .priority = priority},
                                   .queued_at_ns = since_ns,
                                   .has_piece = true};
}

static size_t choose(struct fore_link_state *link, const struct fore_contender *pair,
                     uint64_t now_ns)
{
    uint64_t review_at_ns = UINT64_MAX;

    return fore_link_choose(link, pair, 2, now_ns, &review_at_ns);
}

static void the_score_is_the_documented_sum(void **state)
{
    struct fore_urgency urgency = {true, 7, 0.5, 15000000000};

    (void)state;
    assert_float_equal(fore_urgency_score(&urgency, 3 * MINUTE_NS), 70 + 25 + 20 + 3, 1e-6);
}

static void the_least_urgent_one_goes_before_the_best_of_the_rest(void **state)
{
    struct fore_link_state link = open_link();
    struct fore_contender pair[] = {waiting(false, 10, 0), waiting(true, 0, START_NS)};

    (void)state;
    assert_int_equal(choose(&link, pair, START_NS), 1);
}

static void one_that_has_waited_overtakes_a_newcomer_of_higher_priority(void **state)
{
    struct fore_link_state link = open_link();

    (void)state;

    for (uint64_t minutes = 9; minutes <= 11; minutes += 2) {
        uint64_t now_ns = START_NS + minutes * MINUTE_NS;
        struct fore_contender pair[] = {waiting(false, 4, START_NS), waiting(false, 5, now_ns)};

        assert_int_equal(choose(&link, pair, now_ns), minutes < 10 ? 1 : 0);
    }
}

static void an_urgent_one_keeps_the_link_between_pieces_but_not_for_long(void **state)
{
    struct fore_link_state link = open_link();
    struct fore_contender pair[] = {waiting(false, 5, 0),
                                    {.urgency = {.is_urgent = true}, .active_at_ns = START_NS}};
    uint64_t review_at_ns = UINT64_MAX;

    (void)state;
    assert_int_equal(fore_link_choose(&link, pair, 2, START_NS + 1, &review_at_ns), 2);
    assert_int_equal(review_at_ns, START_NS + FORE_LINGER_NS);
    assert_int_equal(choose(&link, pair, review_at_ns), 0);
}

static void background_work_gets_its_share_once_it_has_aged(void **state)
{
    struct fore_link_state link = open_link();
    struct fore_contender pair[] = {waiting(false, 0, 0), waiting(true, 10, 0)};
    size_t early = 0;
    size_t late = 0;

    (void)state;

    for (uint64_t piece = 0; piece < 800; piece++)
        early += choose(&link, pair, START_NS + piece * FORE_SHUT_OUT_NS / 800) == 0;
    for (uint64_t piece = 0; piece < 800; piece++)
        late += choose(&link, pair, START_NS + FORE_SHUT_OUT_NS + piece) == 0;

    assert_int_equal(early, 0);
    assert_int_equal(late, 800 / FORE_AGED_SHARE);
}

static void an_urgent_one_that_is_stuck_does_not_stop_the_rest_for_ever(void **state)
{
    struct fore_link_state link = open_link();
    struct fore_contender pair[] = {waiting(false, 0, 0),
                                    {.urgency = {.is_urgent = true}, .flying = 1}};

    (void)state;
    assert_int_equal(choose(&link, pair, START_NS), 2);
    assert_int_equal(choose(&link, pair, START_NS + FORE_SHUT_OUT_NS), 0);
}

static void connections_and_memory_bound_it_but_a_part_that_is_begun_is_finished(void **state)
{
    struct fore_link_state link = open_link();
    struct fore_contender pair[] = {waiting(false, 0, 0), waiting(true, 5, 0)};

    (void)state;
    link.held_bytes = link.held_bytes_max = 1;
    assert_int_equal(choose(&link, pair, START_NS), 2);

    pair[0].is_midway = true;
    assert_int_equal(choose(&link, pair, START_NS), 0);

    pair[1].flying = link.connections;
    assert_int_equal(choose(&link, pair, START_NS), 2);
}

static void a_cap_holds_over_time_and_idling_earns_no_burst(void **state)
{
    struct fore_link_state link = open_link();
    struct fore_contender pair[] = {waiting(true, 5, 0), waiting(false, 5, 0)};
    uint64_t sent_bytes = 0;

    (void)state;
    link.bytes_per_second = 10 * FORE_MIB;

    for (uint64_t now_ns = START_NS; now_ns < START_NS + 10 * FORE_SECOND_NS;) {
        uint64_t review_at_ns = UINT64_MAX;

        if (fore_link_choose(&link, pair, 2, now_ns, &review_at_ns) < 2) {
            fore_link_charge(&link, FORE_MIB, now_ns);
            sent_bytes += FORE_MIB;
        } else {
            now_ns = review_at_ns;
        }
    }
    assert_in_range(sent_bytes, 100 * FORE_MIB, 101 * FORE_MIB);
}

/* Simulated: pieces share the link, and each takes a round trip before its first byte. */
static uint64_t settled_piece_bytes(uint64_t bytes_per_second, uint64_t round_trip_ns)
{
    struct fore_link_state link = open_link();

    for (size_t piece = 0; piece < 1000; piece++) {
        uint64_t bytes = fore_link_piece_bytes(&link, round_trip_ns);
        uint64_t alone_ns = fore_scale(bytes, FORE_SECOND_NS, bytes_per_second);

        fore_link_note_piece(&link, bytes,
                             fore_max(round_trip_ns + alone_ns, link.connections * alone_ns));
    }
    return fore_link_piece_bytes(&link, round_trip_ns);
}

static void pieces_grow_until_they_fill_the_link_and_no_further(void **state)
{
    uint64_t round_trip_ns = 100 * FORE_MILLISECOND_NS;

    (void)state;
    assert_int_equal(settled_piece_bytes(10000000, round_trip_ns), FORE_MIB);
    assert_in_range(16 * settled_piece_bytes(250000000, round_trip_ns), 34000000, 36000000);
    assert_int_equal(settled_piece_bytes(5000000000, round_trip_ns), FORE_PIECE_BYTES_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_score_is_the_documented_sum),
        cmocka_unit_test(the_least_urgent_one_goes_before_the_best_of_the_rest),
        cmocka_unit_test(one_that_has_waited_overtakes_a_newcomer_of_higher_priority),
        cmocka_unit_test(an_urgent_one_keeps_the_link_between_pieces_but_not_for_long),
        cmocka_unit_test(background_work_gets_its_share_once_it_has_aged),
        cmocka_unit_test(an_urgent_one_that_is_stuck_does_not_stop_the_rest_for_ever),
        cmocka_unit_test(connections_and_memory_bound_it_but_a_part_that_is_begun_is_finished),
        cmocka_unit_test(a_cap_holds_over_time_and_idling_earns_no_burst),
        cmocka_unit_test(pieces_grow_until_they_fill_the_link_and_no_further),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
