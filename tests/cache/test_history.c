/* Heat, the table that holds it, and its file. */

#include "support/check.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "cache/history_file.h"
#include "cache/history_state.h"

#define START_NS (1800000000 * FORE_SECOND_NS)
#define HOUR_NS (3600 * FORE_SECOND_NS)
#define BLOCK_BYTES 1000

static struct fore_block_name name_of(uint64_t number)
{
    return (struct fore_block_name){{fore_mix(number + 1), number}, BLOCK_BYTES};
}

static struct fore_history *open_history(uint64_t half_life_ns)
{
    struct fore_policy policy = fore_policy_default();

    policy.half_life_ns = half_life_ns;
    return fore_history_open(&policy, UINT64_C(10) * BLOCK_BYTES);
}

static void visit(struct fore_history *history, uint64_t number, size_t times, uint64_t now_ns)
{
    for (size_t i = 0; i < times; i++)
        fore_history_visit(history, name_of(number), BLOCK_BYTES, now_ns);
}

static double heat_of(const struct fore_history *history, uint64_t number)
{
    return fore_history_past(history, name_of(number).key).heat;
}

static void heat_is_the_sum_of_reads_that_decay(void **state)
{
    struct fore_history *history = open_history(HOUR_NS);

    (void)state;
    visit(history, 1, 4, START_NS);
    visit(history, 1, 1, START_NS + HOUR_NS);
    assert_float_equal(heat_of(history, 1), 3, 1e-6);

    fore_history_advance(history, START_NS + 3 * HOUR_NS);
    assert_float_equal(heat_of(history, 1), 0.75, 1e-6);

    /* A clock that is set back warms nothing. */
    fore_history_advance(history, START_NS);
    assert_float_equal(heat_of(history, 1), 0.75, 1e-6);
    assert_float_equal(heat_of(history, 2), 0, 0);
    fore_history_close(history);
}

static void without_a_half_life_only_reading_again_cools(void **state)
{
    struct fore_history *history = open_history(0);

    (void)state;
    visit(history, 1, 1, START_NS);

    for (uint64_t number = 100; number < 200; number++)
        visit(history, number, 1, START_NS + number * HOUR_NS);
    assert_float_equal(heat_of(history, 1), 1, 0.01);

    visit(history, 100, 50, START_NS);
    assert_float_equal(heat_of(history, 1), 0.5, 0.01);
    fore_history_close(history);
}

static void the_pieces_of_one_pass_count_once(void **state)
{
    struct fore_history *history = open_history(HOUR_NS);

    (void)state;
    fore_history_meet(history, name_of(1).key);

    for (uint64_t piece = 0; piece < 10; piece++)
        fore_history_visit(history, name_of(1), 100, START_NS + piece * FORE_MILLISECOND_NS);
    assert_int_equal(fore_history_past(history, name_of(1).key).reads, 1);

    fore_history_visit(history, name_of(1), 100, START_NS + 5 * FORE_SECOND_NS);
    assert_int_equal(fore_history_past(history, name_of(1).key).reads, 2);
    fore_history_close(history);
}

static void all_pieces_of_the_read_that_a_guess_was_for_say_so(void **state)
{
    struct fore_history *history = open_history(HOUR_NS);

    (void)state;
    visit(history, 1, 1, START_NS);
    fore_history_mark_guessed(history, name_of(1).key, true);

    assert_true(fore_history_visit(history, name_of(1), 100, START_NS + HOUR_NS));
    assert_true(fore_history_visit(history, name_of(1), 900, START_NS + HOUR_NS));
    assert_false(fore_history_visit(history, name_of(1), BLOCK_BYTES, START_NS + HOUR_NS));
    fore_history_close(history);
}

static void cache_blocks(struct fore_history *history, uint64_t count)
{
    for (uint64_t number = 0; number < count; number++) {
        visit(history, number, 1, START_NS);
        fore_history_mark_cached(history, name_of(number).key, true);
        fore_history_expect(history, number + 1);
    }
}

static size_t count_known(const struct fore_history *history, uint64_t count)
{
    size_t known = 0;

    for (uint64_t number = 0; number < count; number++)
        known += heat_of(history, number) > 0;
    return known;
}

static void cached_blocks_outlast_a_flood_of_others_in_64_bytes_each(void **state)
{
    struct fore_history *history = open_history(0);
    const uint64_t count = 80000;

    (void)state;
    cache_blocks(history, count);

    for (uint64_t number = count; number < 5 * count; number++)
        visit(history, number, 1, START_NS);

    assert_in_range(count_known(history, count), count * 97 / 100, count);
    assert_in_range(history->bucket_count * sizeof(struct fore_history_bucket) / count, 20, 64);
    fore_history_close(history);
}

static struct fore_history *load(const char *path)
{
    struct fore_shared_history shared = {PTHREAD_MUTEX_INITIALIZER, open_history(HOUR_NS)};
    struct fore_history_loading loading = fore_history_load_begin(&shared, path);

    while (fore_history_load_more(&shared, &loading))
        continue;
    return shared.history;
}

static void save(struct fore_history *history, const char *path)
{
    struct fore_shared_history shared = {PTHREAD_MUTEX_INITIALIZER, history};

    assert_int_equal(fore_history_save(&shared, path), 0);
}

static void a_grown_history_comes_back_whole_and_a_damaged_one_in_part(void **state)
{
    struct fore_history *history = open_history(HOUR_NS);
    char *path = fore_string_format("%s/history", (char *)*state);
    const uint64_t count = 70000;

    cache_blocks(history, count);
    save(history, path);

    struct fore_history *whole = load(path);
    int descriptor = open(path, O_WRONLY);

    assert_int_equal(fore_file_write(descriptor, "damage", 6, count * 12), 0);
    close(descriptor);

    struct fore_history *part = load(path);

    assert_int_equal(count_known(whole, count), count_known(history, count));
    assert_memory_equal(&whole->model.counts, &history->model.counts, sizeof history->model.counts);
    assert_in_range(count_known(part, count), count / 4, count * 3 / 4);

    fore_history_close(part);
    fore_history_close(whole);
    fore_history_close(history);
    free(path);
}

static void the_golden_file_opens_and_has_cooled_meanwhile(void **state)
{
    struct fore_history *history = load(GOLDEN "/history-v1");

    (void)state;
    fore_history_advance(history, START_NS + HOUR_NS);

    assert_float_equal(heat_of(history, 1), 4, 1e-6);
    assert_float_equal(heat_of(history, 2), 0.5, 1e-6);
    assert_int_equal(fore_history_past(history, name_of(1).key).reads, 8);
    assert_float_equal(history->model.counts.reads[FORE_REUSE_FIRST], 2, 0);
    fore_history_close(history);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(heat_is_the_sum_of_reads_that_decay),
        cmocka_unit_test(without_a_half_life_only_reading_again_cools),
        cmocka_unit_test(the_pieces_of_one_pass_count_once),
        cmocka_unit_test(all_pieces_of_the_read_that_a_guess_was_for_say_so),
        cmocka_unit_test(cached_blocks_outlast_a_flood_of_others_in_64_bytes_each),
        scratch_test(a_grown_history_comes_back_whole_and_a_damaged_one_in_part),
        cmocka_unit_test(the_golden_file_opens_and_has_cooled_meanwhile),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
