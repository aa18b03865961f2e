/* The policies' names and settings. */

#include "cache/policy.h"

#include <math.h>
#include <strings.h>

#define RESERVE_MAX 0.9

static const char *const names[FORE_POLICY_COUNT] = {"learned", "heat", "lru", "frequency"};

struct fore_policy fore_policy_default(void)
{
    return (struct fore_policy){FORE_POLICY_LEARNED, .hot = 1.6, .cold = 0.2, .threshold = 2,
                                .reserve = 0.2};
}

const char *fore_policy_name(enum fore_policy_kind kind)
{
    return names[kind];
}

enum fore_status fore_policy_parse(const char *name, enum fore_policy_kind *kind,
                                   struct fore_error *error)
{
    for (enum fore_policy_kind each = 0; each < FORE_POLICY_COUNT; each++) {
        if (strcasecmp(name, names[each]) == 0) {
            *kind = each;
            return FORE_OK;
        }
    }
    return fore_fail(error, FORE_INVALID, "the policies are learned, heat, lru and frequency");
}

enum fore_status fore_policy_check(const struct fore_policy *policy, struct fore_error *error)
{
    if (!isfinite(policy->hot) || !(policy->cold >= 0 && policy->cold < policy->hot))
        return fore_fail(error, FORE_INVALID, "cold (%g) must be at least 0, and below hot (%g)",
                         policy->cold, policy->hot);

    if (policy->threshold < 1 || policy->threshold > FORE_THRESHOLD_MAX)
        return fore_fail(error, FORE_INVALID, "threshold must be from 1 to %d", FORE_THRESHOLD_MAX);

    if (!(policy->reserve >= 0 && policy->reserve <= RESERVE_MAX))
        return fore_fail(error, FORE_INVALID, "reserve must be from 0%% to %g%%",
                         100 * RESERVE_MAX);
    return FORE_OK;
}
