/* The rules on their own: who may commit, and what is retired. */

#include "support/check.h"

#include "base/random.h"
#include "checkpoint/rules.h"

#define COMMITS_MAX 12

static struct fore_commit commit_of(uint64_t sequence, uint64_t step, uint64_t started_ns)
{
    return (struct fore_commit){.sequence = sequence, .id = {step, started_ns}};
}

static enum fore_verdict judge(const struct fore_commit *commit, struct fore_ticket ticket,
                               bool resumed)
{
    const struct fore_commit *rival;

    return fore_rules_judge(commit, 1, &ticket, resumed, &rival);
}

static void a_later_start_wins_whatever_the_steps(void **state)
{
    struct fore_commit commit = commit_of(1, 10, 500);

    (void)state;

    for (uint64_t step = 9; step <= 11; step++) {
        struct fore_ticket ticket = {{step, 499}, .rewind = true};

        assert_int_equal(judge(&commit, ticket, false), FORE_SUPERSEDED);
    }
    assert_int_equal(judge(&commit, (struct fore_ticket){.id = commit.id}, true), FORE_COMMITTED);
}

static void a_commit_that_was_not_foreseen_stops_a_dead_jobs_save(void **state)
{
    struct fore_commit commit = commit_of(4, 10, 500);
    struct fore_ticket knew = {{20, 600}, .base = 4};
    struct fore_ticket did_not_know = {{20, 600}, .base = 3};

    (void)state;

    assert_int_equal(judge(&commit, knew, true), FORE_MAY_COMMIT);
    assert_int_equal(judge(&commit, did_not_know, true), FORE_SUPERSEDED);
    assert_int_equal(judge(&commit, did_not_know, false), FORE_MAY_COMMIT);
}

static void an_earlier_step_needs_rewind_unless_the_later_is_an_old_upload(void **state)
{
    struct fore_commit commit = commit_of(4, 10, 500);
    struct fore_ticket plain = {{5, 600}, .base = 3};
    struct fore_ticket rewinding = {{5, 600}, .base = 3, .rewind = true};

    (void)state;

    assert_int_equal(judge(&commit, plain, false), FORE_BEHIND);
    assert_int_equal(judge(&commit, rewinding, false), FORE_MAY_COMMIT);

    commit.resumed = true;
    assert_int_equal(judge(&commit, plain, false), FORE_MAY_COMMIT);
}

static size_t make_catalog(uint64_t seed, struct fore_commit *commits)
{
    size_t count = 1 + fore_seed_derive(seed, 0) % COMMITS_MAX;

    for (size_t i = 0; i < count; i++) {
        uint64_t choice = fore_seed_derive(seed, i + 1);

        commits[i] = commit_of(i + 1, choice % 10, i + 1);
        if ((choice >> 8) % 3 == 0)
            commits[i].condition = (enum fore_condition)((choice >> 16) % 4);
    }
    return count;
}

/* The steps that can be loaded, as bits. */
static uint32_t sound_steps(const struct fore_commit *commits, size_t count, const bool *retired)
{
    uint32_t steps = 0;

    for (size_t i = 0; i < count; i++) {
        if (commits[i].condition == FORE_COMMIT_SOUND && !retired[i])
            steps |= 1U << commits[i].id.step;
    }
    return steps;
}

static void damaged_checkpoints_never_take_the_place_of_sound_ones(void **state)
{
    const bool none[COMMITS_MAX] = {false};
    const uint32_t fourth_steps = 1U << 0 | 1U << 4 | 1U << 8;

    (void)state;

    for (uint64_t seed = 0; seed < 5000; seed++) {
        struct fore_commit commits[COMMITS_MAX];
        bool retired[COMMITS_MAX];
        size_t count = make_catalog(seed, commits);
        struct fore_retention retention = {1 + seed % 3, seed % 2 * 4};

        fore_rules_retire(commits, count, retention, retired);

        uint32_t before = sound_steps(commits, count, none);
        uint32_t after = sound_steps(commits, count, retired);
        uint64_t due = fore_min(retention.keep, (uint64_t)__builtin_popcount(before));

        assert_false(retired[count - 1]);

        if (retention.keep_every == 0) {
            assert_int_equal(__builtin_popcount(after), due);
        } else {
            assert_true((uint64_t)__builtin_popcount(after) >= due);
            assert_int_equal(after & fourth_steps, before & fourth_steps);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_later_start_wins_whatever_the_steps),
        cmocka_unit_test(a_commit_that_was_not_foreseen_stops_a_dead_jobs_save),
        cmocka_unit_test(an_earlier_step_needs_rewind_unless_the_later_is_an_old_upload),
        cmocka_unit_test(damaged_checkpoints_never_take_the_place_of_sound_ones),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
