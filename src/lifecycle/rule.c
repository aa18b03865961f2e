/* Decides what is due. Whatever is not known counts as recent. */

#include "lifecycle/rule.h"

#include "base/numbers.h"

const char *const fore_action_names[FORE_ACTION_COUNT] = {"demote", "class", "move", "expire",
                                                          "tidy"};

bool fore_rule_covers(const struct fore_rule *rule, struct fore_view span)
{
    size_t length = strlen(rule->prefix);

    return span.length >= length && memcmp(span.data, rule->prefix, length) == 0;
}

static uint64_t time_between(uint64_t from_ns, uint64_t until_ns)
{
    return from_ns == 0 ? 0 : until_ns - fore_min(from_ns, until_ns);
}

static uint64_t unread_ns(const struct fore_facts *facts, const struct fore_outlook *outlook)
{
    uint64_t until_ns =
        outlook->watched_since_ns != 0 ? fore_min(outlook->now_ns, outlook->watched_until_ns) : 0;

    return fore_min(time_between(facts->written_ns, until_ns),
                    time_between(fore_max(facts->read_ns, outlook->watched_since_ns), until_ns));
}

static bool concerns(const struct fore_rule *rule, const struct fore_facts *facts)
{
    if (!fore_rule_covers(rule, facts->span))
        return false;

    return facts->is_checkpoint ? facts->newer_count >= rule->newest_kept : rule->newest_hot == 0;
}

static bool is_due(const struct fore_rule *rule, const struct fore_facts *facts, uint64_t idle_ns)
{
    bool is_old = idle_ns >= rule->after_ns;

    if (rule->action == FORE_ACTION_CLASS)
        return is_old && facts->is_at_origin && facts->warmest_class < rule->storage_class;
    if (rule->action == FORE_ACTION_MOVE)
        return facts->is_at_origin && (is_old || facts->is_moving);
    return is_old;
}

static bool goes_further(const struct fore_rule *rule, const struct fore_rule *other)
{
    return other == NULL || rule->action > other->action ||
           (rule->action == other->action && rule->storage_class > other->storage_class);
}

static bool is_hot(const struct fore_rule *rules, size_t count, const struct fore_facts *facts)
{
    for (size_t i = 0; facts->is_checkpoint && i < count; i++) {
        if (fore_rule_covers(&rules[i], facts->span) && facts->newer_count < rules[i].newest_hot)
            return true;
    }
    return false;
}

struct fore_decision fore_rules_decide(const struct fore_rule *rules, size_t count,
                                       const struct fore_facts *facts,
                                       const struct fore_outlook *outlook)
{
    struct fore_decision decision = {
        .idle_ns = outlook->sees_all_reads ? unread_ns(facts, outlook)
                                           : time_between(facts->written_ns, outlook->now_ns)};

    if (is_hot(rules, count, facts))
        return decision;

    for (const struct fore_rule *rule = rules; rule < rules + count; rule++) {
        const struct fore_rule **chosen = rule->applies ? &decision.applied : &decision.proposed;

        if (!concerns(rule, facts))
            continue;

        if (rule->action == FORE_ACTION_DEMOTE)
            decision.demotes |= is_due(rule, facts, unread_ns(facts, outlook));
        else if (is_due(rule, facts, decision.idle_ns) && goes_further(rule, *chosen))
            *chosen = rule;
    }

    if (decision.proposed != NULL && !goes_further(decision.proposed, decision.applied))
        decision.proposed = NULL;
    return decision;
}
