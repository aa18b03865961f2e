/* Decides which layouts to try next. Sizes that it makes up have three significant digits. */

#include "advice/proposal.h"

#include <math.h>

#define SIGNIFICANT_LIMIT 1000
#define COST_SLACK (1 + 1e-9)

/* A search ends when the size that suffices is this close to one that does not. */
#define SEARCH_PRECISION 0.01
#define SEARCHES_MAX 4

/* The last leaves room for what a tier keeps clear, and for rounding to pages. */
static const double hot_shares[] = {0.02, 0.05, 0.1, 0.2, 0.35, 0.6, 1.3};
static const double warm_shares[] = {0.3, 1};
static const double hot_shares_of_budget[] = {0.75, 0.5, 0.25, 0.1};

/* Where the thresholds are compared when nothing makes a layout the best. */
#define USUAL_HOT_SHARE 0.1

static uint64_t rounded(double bytes, bool goes_up)
{
    uint64_t whole = (uint64_t)fmin(fmax(bytes, 0), 0x1p62);
    uint64_t unit = 1;

    while (whole / unit >= SIGNIFICANT_LIMIT)
        unit *= 10;
    return goes_up ? fore_round_up(whole, unit) : whole / unit * unit;
}

static uint64_t share_of(uint64_t bytes, double share)
{
    return fore_max(rounded((double)bytes * share, true), 1);
}

static const struct fore_trial *first_of(const struct fore_buffer *trials)
{
    return FORE_ITEMS(*trials, struct fore_trial);
}

static size_t count_of(const struct fore_buffer *trials)
{
    return FORE_ITEM_COUNT(*trials, struct fore_trial);
}

static void propose(struct fore_buffer *trials, struct fore_trial trial)
{
    struct fore_error ignored;

    if (trial.hot_bytes == 0 || fore_policy_check(&trial.policy, &ignored) != FORE_OK)
        return;

    for (size_t i = 0; i < count_of(trials); i++) {
        if (fore_trials_are_kin(&first_of(trials)[i], &trial) &&
            first_of(trials)[i].hot_bytes == trial.hot_bytes)
            return;
    }
    fore_buffer_append(trials, &trial, sizeof trial);
}

static size_t length_of(const struct fore_question *question, enum fore_axis axis)
{
    if (!fore_question_sweeps(question, axis))
        return question->axes[axis].count;
    if (axis == FORE_AXIS_HOT_BYTES)
        return FORE_COUNT_OF(hot_shares);
    return axis == FORE_AXIS_POLICY ? FORE_POLICY_COUNT : 1;
}

size_t fore_combination_count(const struct fore_question *question)
{
    size_t count = 1;

    for (enum fore_axis axis = 0; axis < FORE_AXIS_COUNT; axis++)
        count *= length_of(question, axis);
    return count;
}

struct fore_trial fore_combination(const struct fore_question *question, uint64_t distinct_bytes,
                                   size_t number)
{
    struct fore_trial trial = {.policy = question->policy};
    double values[FORE_AXIS_COUNT] = {
        [FORE_AXIS_THRESHOLD] = (double)trial.policy.threshold,
        [FORE_AXIS_COLD] = trial.policy.cold,
        [FORE_AXIS_HOT] = trial.policy.hot,
    };

    for (enum fore_axis axis = 0; axis < FORE_AXIS_COUNT; axis++) {
        size_t place = number % length_of(question, axis);

        if (!fore_question_sweeps(question, axis))
            values[axis] = question->axes[axis].values[place];
        else if (axis == FORE_AXIS_HOT_BYTES)
            values[axis] = (double)share_of(distinct_bytes, hot_shares[place]);
        else if (axis == FORE_AXIS_POLICY)
            values[axis] = (double)place;
        number /= length_of(question, axis);
    }

    trial.policy.kind = (enum fore_policy_kind)values[FORE_AXIS_POLICY];
    trial.policy.hot = values[FORE_AXIS_HOT];
    trial.policy.cold = values[FORE_AXIS_COLD];
    trial.policy.threshold = (uint64_t)values[FORE_AXIS_THRESHOLD];
    trial.hot_bytes = (uint64_t)values[FORE_AXIS_HOT_BYTES];
    trial.warm_bytes = (uint64_t)values[FORE_AXIS_WARM_BYTES];
    return trial;
}

static uint64_t distinct_bytes_of(const struct fore_question *question)
{
    return question->conditions.trace->distinct_bytes;
}

void fore_propose_combinations(const struct fore_question *question, struct fore_buffer *trials)
{
    for (size_t i = 0; i < fore_combination_count(question); i++)
        propose(trials, fore_combination(question, distinct_bytes_of(question), i));
}

/* One of the kin that has the least latency over all its sizes. */
static struct fore_trial leader_of(const struct fore_buffer *trials)
{
    const struct fore_trial *all = first_of(trials);
    struct fore_trial leader = all[0];
    double least_seconds = INFINITY;

    for (size_t i = 0; i < count_of(trials); i++) {
        double seconds = 0;
        double count = 0;

        for (size_t j = 0; j < count_of(trials); j++) {
            seconds += fore_trials_are_kin(&all[i], &all[j]) ? all[j].mean_latency_seconds : 0;
            count += fore_trials_are_kin(&all[i], &all[j]);
        }

        if (seconds / count < least_seconds) {
            least_seconds = seconds / count;
            leader = all[i];
        }
    }
    return leader;
}

static bool sweeps_warm_sizes(const struct fore_question *question)
{
    return fore_question_sweeps(question, FORE_AXIS_HOT_BYTES) &&
           fore_question_sweeps(question, FORE_AXIS_WARM_BYTES);
}

void fore_propose_warm_sizes(const struct fore_question *question, struct fore_buffer *trials)
{
    struct fore_trial trial = leader_of(trials);

    for (size_t i = 0; sweeps_warm_sizes(question) && i < FORE_COUNT_OF(warm_shares); i++) {
        trial.warm_bytes = share_of(distinct_bytes_of(question), warm_shares[i]);

        for (size_t j = 0; hot_shares[j] < warm_shares[i]; j++) {
            trial.hot_bytes = share_of(distinct_bytes_of(question), hot_shares[j]);
            propose(trials, trial);
        }
    }
}

void fore_propose_thresholds(const struct fore_question *question, struct fore_buffer *trials)
{
    const struct fore_trial *best = fore_best_trial(question, trials);
    struct fore_trial centre = best != NULL ? *best : leader_of(trials);

    if (!fore_question_sweeps(question, FORE_AXIS_HOT_BYTES))
        return;
    if (best == NULL)
        centre.hot_bytes = share_of(distinct_bytes_of(question), USUAL_HOT_SHARE);

    for (int step = -1; step <= 1; step += 2) {
        struct fore_trial hotter = centre;
        struct fore_trial colder = centre;
        struct fore_trial choosier = centre;

        hotter.policy.hot = ldexp(centre.policy.hot, step);
        colder.policy.cold = ldexp(centre.policy.cold, step);
        choosier.policy.kind = FORE_POLICY_FREQUENCY;
        choosier.policy.threshold += step < 0 ? 1 : 2;

        if (fore_question_sweeps(question, FORE_AXIS_HOT))
            propose(trials, hotter);
        if (fore_question_sweeps(question, FORE_AXIS_COLD) && centre.warm_bytes > 0)
            propose(trials, colder);

        if (fore_question_sweeps(question, FORE_AXIS_THRESHOLD) &&
            (fore_question_sweeps(question, FORE_AXIS_POLICY) ||
             centre.policy.kind == FORE_POLICY_FREQUENCY))
            propose(trials, choosier);
    }
}

/* What the money buys of a medium, up to the most that could be of use. */
static uint64_t bought(const struct fore_question *question, enum fore_medium medium, double money)
{
    double price = question->conditions.prices[medium];
    uint64_t useful =
        share_of(distinct_bytes_of(question), hot_shares[FORE_COUNT_OF(hot_shares) - 1]);
    double bytes = price > 0 ? money * COST_SLACK / price * FORE_PRICED_BYTES : (double)useful;

    return money >= 0 ? fore_min(rounded(bytes, false), useful) : 0;
}

static double left_after(const struct fore_question *question, uint64_t hot_bytes,
                         uint64_t warm_bytes)
{
    return question->budget - fore_layout_cost(&question->conditions, hot_bytes, warm_bytes);
}

/* Sizes that were given bound the search. */
static bool is_in_range(const struct fore_question *question, uint64_t hot_bytes)
{
    const struct fore_choices *given = &question->axes[FORE_AXIS_HOT_BYTES];
    bool has_smaller = false;
    bool has_larger = false;

    for (size_t i = 0; i < given->count; i++) {
        has_smaller |= given->values[i] < (double)hot_bytes;
        has_larger |= given->values[i] > (double)hot_bytes;
    }
    return given->count == 0 || (has_smaller && has_larger);
}

void fore_propose_for_budget(const struct fore_question *question, struct fore_buffer *trials)
{
    if (isnan(question->budget))
        return;

    struct fore_trial split = leader_of(trials);

    for (size_t i = 0, count = count_of(trials); i < count; i++) {
        struct fore_trial trial = first_of(trials)[i];

        trial.hot_bytes =
            bought(question, FORE_MEDIUM_HOT, left_after(question, 0, trial.warm_bytes));
        if (is_in_range(question, trial.hot_bytes))
            propose(trials, trial);
    }

    for (size_t i = 0; sweeps_warm_sizes(question) && i < FORE_COUNT_OF(hot_shares_of_budget);
         i++) {
        split.hot_bytes =
            bought(question, FORE_MEDIUM_HOT, left_after(question, 0, 0) * hot_shares_of_budget[i]);
        split.warm_bytes =
            bought(question, FORE_MEDIUM_WARM, left_after(question, split.hot_bytes, 0));
        propose(trials, split);
    }
}

static bool reaches(const struct fore_question *question, const struct fore_trial *trial)
{
    return trial->hot_hit_rate * COST_SLACK >= question->hot_hit_rate;
}

/* The size halfway down to the largest of its kin that falls short; 0 if the search is over. */
static uint64_t next_size_below(const struct fore_question *question, const struct fore_trial *all,
                                size_t count, const struct fore_trial *upper, double best_cost)
{
    uint64_t lower_bytes = 0;

    for (size_t i = 0; i < count; i++) {
        if (!fore_trials_are_kin(&all[i], upper) || all[i].hot_bytes >= upper->hot_bytes)
            continue;
        if (reaches(question, &all[i]))
            return 0;
        lower_bytes = fore_max(lower_bytes, all[i].hot_bytes);
    }

    uint64_t middle_bytes = rounded(((double)lower_bytes + (double)upper->hot_bytes) / 2, false);
    double gap = 1 - (double)lower_bytes / (double)upper->hot_bytes;
    bool may_win =
        fore_layout_cost(&question->conditions, lower_bytes, upper->warm_bytes) < best_cost;

    return may_win && gap > SEARCH_PRECISION && middle_bytes > lower_bytes &&
                   is_in_range(question, middle_bytes)
               ? middle_bytes
               : 0;
}

/* Among equals, the one with the most hits is likely to do with the least room. */
static bool is_more_promising(const struct fore_trial *a, const struct fore_trial *b)
{
    return a->monthly_cost != b->monthly_cost ? a->monthly_cost < b->monthly_cost
                                              : a->hot_hit_rate > b->hot_hit_rate;
}

void fore_propose_for_hit_rate(const struct fore_question *question, struct fore_buffer *trials)
{
    const struct fore_trial *all = first_of(trials);
    size_t count = count_of(trials);
    struct fore_trial searches[SEARCHES_MAX + 1];
    size_t search_count = 0;
    double best_cost = INFINITY;

    for (size_t i = 0; i < count; i++)
        best_cost = reaches(question, &all[i]) ? fmin(best_cost, all[i].monthly_cost) : best_cost;

    for (size_t i = 0; i < count; i++) {
        struct fore_trial next = all[i];
        size_t place = search_count;

        next.hot_bytes = reaches(question, &next)
                             ? next_size_below(question, all, count, &all[i], best_cost)
                             : 0;
        if (next.hot_bytes == 0)
            continue;

        for (; place > 0 && is_more_promising(&next, &searches[place - 1]); place--)
            searches[place] = searches[place - 1];

        searches[place] = next;
        search_count = fore_min(search_count + 1, SEARCHES_MAX);
    }

    for (size_t i = 0; i < search_count; i++)
        propose(trials, searches[i]);
}

static bool is_better(const struct fore_question *question, const struct fore_trial *a,
                      const struct fore_trial *b)
{
    bool is_as_fast = a->mean_latency_seconds == b->mean_latency_seconds;

    if (a->monthly_cost != b->monthly_cost && (is_as_fast || !isnan(question->hot_hit_rate)))
        return a->monthly_cost < b->monthly_cost;
    return is_as_fast ? a->moved_bytes < b->moved_bytes
                      : a->mean_latency_seconds < b->mean_latency_seconds;
}

const struct fore_trial *fore_best_trial(const struct fore_question *question,
                                         const struct fore_buffer *trials)
{
    const struct fore_trial *best = NULL;

    if (isnan(question->budget) && isnan(question->hot_hit_rate))
        return NULL;

    for (size_t i = 0; i < count_of(trials); i++) {
        const struct fore_trial *trial = &first_of(trials)[i];

        if (trial->monthly_cost > question->budget * COST_SLACK ||
            (!isnan(question->hot_hit_rate) && !reaches(question, trial)))
            continue;

        if (best == NULL || is_better(question, trial, best))
            best = trial;
    }
    return best;
}
