/* What rules decide, on a clock that is passed in, and the tables of times that they go by. */

#include "support/check.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "lifecycle/rule.h"
#include "lifecycle/timetable.h"

#define DAY_NS (FORE_SECOND_NS * 24 * 3600)
#define DAY(number) ((20000 + (number)) * DAY_NS)

enum {
    DEMOTE,
    INFREQUENT,
    ARCHIVE,
    MOVE,
    EXPIRE
};

static const struct fore_rule rules[] = {
    [DEMOTE] = {"sets/", FORE_ACTION_DEMOTE, 7 * DAY_NS, .newest_kept = 0},
    [INFREQUENT] = {"sets/", FORE_ACTION_CLASS, 30 * DAY_NS, FORE_CLASS_STANDARD_IA, 0, 1, true},
    [ARCHIVE] = {"sets/", FORE_ACTION_CLASS, 60 * DAY_NS, FORE_CLASS_GLACIER, 0, 1, true},
    [MOVE] = {"sets/", FORE_ACTION_MOVE, 90 * DAY_NS, .newest_kept = 1, .applies = true},
    [EXPIRE] = {"sets/old/", FORE_ACTION_EXPIRE, 90 * DAY_NS, .newest_kept = 1},
};

static struct fore_facts written_on_day_0(const char *key)
{
    return (struct fore_facts){fore_view_of_text(key), DAY(0), .is_at_origin = true};
}

static struct fore_decision decide(struct fore_facts facts, struct fore_outlook outlook)
{
    return fore_rules_decide(rules, FORE_COUNT_OF(rules), &facts, &outlook);
}

static struct fore_decision by_age(struct fore_facts facts, uint64_t now_ns)
{
    return decide(facts, (struct fore_outlook){now_ns, DAY(0), now_ns, false});
}

static void the_furthest_rule_that_is_due_wins(void **state)
{
    struct fore_facts facts = written_on_day_0("sets/a");

    (void)state;
    assert_null(by_age(facts, DAY(30) - 1).applied);
    assert_ptr_equal(by_age(facts, DAY(30)).applied, &rules[INFREQUENT]);
    assert_ptr_equal(by_age(facts, DAY(90) - 1).applied, &rules[ARCHIVE]);
    assert_ptr_equal(by_age(facts, DAY(90)).applied, &rules[MOVE]);
    assert_null(by_age(written_on_day_0("sets2/a"), DAY(90)).applied);
}

static void a_rule_that_does_not_apply_is_only_proposed(void **state)
{
    struct fore_decision decision = by_age(written_on_day_0("sets/old/a"), DAY(90));

    (void)state;
    assert_ptr_equal(decision.applied, &rules[MOVE]);
    assert_ptr_equal(decision.proposed, &rules[EXPIRE]);
    assert_null(by_age(written_on_day_0("sets/"), DAY(90)).proposed);
}

static void nothing_is_done_twice_or_made_warmer(void **state)
{
    struct fore_facts facts = written_on_day_0("sets/a");

    (void)state;
    facts.warmest_class = FORE_CLASS_GLACIER_IR;
    assert_null(by_age(facts, DAY(30)).applied);

    facts.is_at_origin = false;
    assert_null(by_age(facts, DAY(90)).applied);
}

static void reads_count_at_the_origin_only_where_all_are_seen(void **state)
{
    struct fore_facts facts = written_on_day_0("sets/a");
    struct fore_outlook outlook = {DAY(90), DAY(0), DAY(90), true};

    (void)state;
    facts.read_ns = DAY(85);
    assert_null(decide(facts, outlook).applied);
    assert_ptr_equal(by_age(facts, DAY(90)).applied, &rules[MOVE]);

    assert_false(by_age(facts, DAY(91)).demotes);
    assert_true(by_age(facts, DAY(92)).demotes);
}

static void only_the_time_that_was_watched_counts_as_unread(void **state)
{
    struct fore_facts facts = written_on_day_0("sets/a");

    (void)state;
    assert_null(decide(facts, (struct fore_outlook){DAY(90), DAY(61), DAY(90), true}).applied);
    assert_null(decide(facts, (struct fore_outlook){DAY(90), DAY(0), DAY(29), true}).applied);
    assert_null(decide(facts, (struct fore_outlook){DAY(90), 0, DAY(90), true}).applied);
    assert_non_null(decide(facts, (struct fore_outlook){DAY(90), DAY(60), DAY(90), true}).applied);
}

static void a_time_that_is_unknown_or_to_come_is_recent(void **state)
{
    struct fore_facts facts = written_on_day_0("sets/a");

    (void)state;
    facts.written_ns = 0;
    assert_null(by_age(facts, DAY(90)).applied);

    facts.written_ns = DAY(1000);
    assert_null(by_age(facts, DAY(90)).applied);
}

static void hot_checkpoints_are_spared_by_every_rule(void **state)
{
    const struct fore_rule own[] = {
        {"run/", FORE_ACTION_DEMOTE, .newest_hot = 2},
        {"", FORE_ACTION_EXPIRE, 30 * DAY_NS, .newest_kept = 1, .applies = true},
    };
    struct fore_outlook outlook = {.now_ns = DAY(30)};
    struct fore_facts facts = written_on_day_0("run/step/");

    (void)state;
    assert_false(fore_rules_decide(own, 2, &facts, &outlook).demotes);

    facts.is_checkpoint = true;
    assert_null(fore_rules_decide(own + 1, 1, &facts, &outlook).applied);

    facts.newer_count = 1;
    assert_non_null(fore_rules_decide(own + 1, 1, &facts, &outlook).applied);
    assert_null(fore_rules_decide(own, 2, &facts, &outlook).applied);

    facts.newer_count = 2;
    assert_true(fore_rules_decide(own, 2, &facts, &outlook).demotes);
    assert_non_null(fore_rules_decide(own, 2, &facts, &outlook).applied);
}

static void a_full_table_makes_no_name_seem_older(void **state)
{
    struct fore_timetable table = {0};
    uint64_t count = FORE_TIMETABLE_NAMES_MAX + 1000;

    (void)state;
    for (uint64_t i = 0; i < count; i++)
        fore_timetable_raise(&table, i * 2654435761, DAY(i % 1000));

    assert_in_range(table.count, count / 3, FORE_TIMETABLE_NAMES_MAX);
    assert_in_range(table.floor_ns, DAY(400), DAY(600));

    for (uint64_t i = 0; i < count; i++)
        assert_true(fore_max(fore_timetable_get(&table, i * 2654435761), table.floor_ns) >=
                    DAY(i % 1000));
    fore_timetable_fini(&table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_furthest_rule_that_is_due_wins),
        cmocka_unit_test(a_rule_that_does_not_apply_is_only_proposed),
        cmocka_unit_test(nothing_is_done_twice_or_made_warmer),
        cmocka_unit_test(reads_count_at_the_origin_only_where_all_are_seen),
        cmocka_unit_test(only_the_time_that_was_watched_counts_as_unread),
        cmocka_unit_test(a_time_that_is_unknown_or_to_come_is_recent),
        cmocka_unit_test(hot_checkpoints_are_spared_by_every_rule),
        cmocka_unit_test(a_full_table_makes_no_name_seem_older),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
