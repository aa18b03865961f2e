/* The searches for the best layout, on a made-up cache whose answers are known. */

#include "support/check.h"

#include <math.h>

#include "advice/proposal.h"

#define DISTINCT_BYTES 1e12

static const struct fore_trace trace = {.distinct_bytes = (uint64_t)DISTINCT_BYTES};

static struct fore_question make_question(void)
{
    struct fore_question question;

    fore_question_init(&question);
    question.conditions.trace = &trace;
    return question;
}

/* Hits grow with the root of the size. LRU gets them all, and the others a tenth fewer. */
static size_t try_proposed(const struct fore_question *question, fore_proposer *propose,
                           struct fore_buffer *trials)
{
    size_t before = FORE_ITEM_COUNT(*trials, struct fore_trial);

    propose(question, trials);

    for (size_t i = before; i < FORE_ITEM_COUNT(*trials, struct fore_trial); i++) {
        struct fore_trial *trial = &FORE_ITEMS(*trials, struct fore_trial)[i];
        double skill = trial->policy.kind == FORE_POLICY_LRU ? 1 : 0.9;
        double cached_bytes = (double)(trial->hot_bytes + trial->warm_bytes);

        trial->hot_hit_rate = skill * sqrt(fmin((double)trial->hot_bytes / DISTINCT_BYTES, 1));
        trial->hit_rate = skill * sqrt(fmin(cached_bytes / DISTINCT_BYTES, 1));
        trial->mean_latency_seconds =
            (trial->hit_rate - trial->hot_hit_rate) + 3 * (1 - trial->hit_rate);
        trial->monthly_cost =
            fore_layout_cost(&question->conditions, trial->hot_bytes, trial->warm_bytes);
    }
    return FORE_ITEM_COUNT(*trials, struct fore_trial) - before;
}

static struct fore_trial search(const struct fore_question *question, size_t *trial_count)
{
    struct fore_buffer trials = {0};

    try_proposed(question, fore_propose_combinations, &trials);
    try_proposed(question, fore_propose_warm_sizes, &trials);
    try_proposed(question, fore_propose_for_budget, &trials);

    while (try_proposed(question, fore_propose_for_hit_rate, &trials) > 0)
        continue;

    const struct fore_trial *found = fore_best_trial(question, &trials);
    struct fore_trial best = found != NULL ? *found : (struct fore_trial){0};

    *trial_count = FORE_ITEM_COUNT(trials, struct fore_trial);
    fore_buffer_fini(&trials);
    return best;
}

static void the_smallest_size_is_found_within_a_hundredth(void **state)
{
    struct fore_question question = make_question();
    size_t trial_count;

    (void)state;

    for (int percent = 5; percent < 100; percent += 3) {
        question.hot_hit_rate = percent / 100.0;

        struct fore_trial best = search(&question, &trial_count);
        double least_bytes = pow(question.hot_hit_rate, 2) * DISTINCT_BYTES;

        assert_int_equal(best.policy.kind, FORE_POLICY_LRU);
        assert_int_equal(best.warm_bytes, 0);
        assert_in_range(best.hot_bytes, least_bytes - 1, least_bytes * 1.011);
        assert_in_range(trial_count, 1, 70);
    }
}

static void given_sizes_bound_the_search(void **state)
{
    struct fore_question question = make_question();
    size_t trial_count;

    (void)state;
    question.axes[FORE_AXIS_HOT_BYTES] = (struct fore_choices){{2e11, 5e11}, 2};

    question.hot_hit_rate = 0.1;
    assert_int_equal(search(&question, &trial_count).hot_bytes, 200000000000);

    question.hot_hit_rate = 0.5;
    assert_in_range(search(&question, &trial_count).hot_bytes, 250000000000, 253000000000);

    question.hot_hit_rate = 0.9;
    assert_int_equal(search(&question, &trial_count).hot_bytes, 0);
}

static void a_budget_is_spent_but_not_passed(void **state)
{
    struct fore_question question = make_question();
    size_t trial_count;

    (void)state;

    for (int budget = 25; budget < 800; budget += 37) {
        question.budget = budget;

        struct fore_trial best = search(&question, &trial_count);

        assert_int_equal(best.policy.kind, FORE_POLICY_LRU);
        assert_true(best.monthly_cost <= budget + 1e-6 && best.monthly_cost > 0.99 * budget);
        assert_true(best.warm_bytes > 0 || budget > 200);
    }

    /* The origin alone costs 20. */
    question.budget = 19;
    assert_int_equal(search(&question, &trial_count).hot_bytes, 0);
}

static void a_hit_rate_must_fit_the_budget_too(void **state)
{
    struct fore_question question = make_question();
    size_t trial_count;

    (void)state;
    question.hot_hit_rate = 0.5;

    question.budget = 230;
    assert_in_range(search(&question, &trial_count).hot_bytes, 250000000000, 253000000000);

    question.budget = 210;
    assert_int_equal(search(&question, &trial_count).hot_bytes, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_smallest_size_is_found_within_a_hundredth),
        cmocka_unit_test(given_sizes_bound_the_search),
        cmocka_unit_test(a_budget_is_spent_but_not_passed),
        cmocka_unit_test(a_hit_rate_must_fit_the_budget_too),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
