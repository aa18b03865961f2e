/* The defaults of a question, and its limits. */

#include "advice/question.h"

#include <math.h>

#include "advice/proposal.h"
#include "base/clock.h"
#include "cache/tiering.h"

#define DEFAULT_GPUS 8
#define DEFAULT_READS_IN_FLIGHT 64

void fore_question_init(struct fore_question *question)
{
    struct fore_tiering_settings node;

    fore_tiering_settings_init(&node);

    *question = (struct fore_question){
        .conditions = {.follows_intents = true,
                       .migration_bytes_per_second = node.migration.bytes_per_second,
                       .prices = {fore_folder_default_price(0), fore_folder_default_price(1),
                                  node.origin_price},
                       .latencies_ns = {100 * FORE_MICROSECOND_NS, 10 * FORE_MILLISECOND_NS,
                                        30 * FORE_MILLISECOND_NS},
                       .gpus = DEFAULT_GPUS,
                       .reads_in_flight = DEFAULT_READS_IN_FLIGHT},
        .policy = node.policy,
        .budget = NAN,
        .hot_hit_rate = NAN,
    };
}

enum fore_status fore_question_check(const struct fore_question *question, struct fore_error *error)
{
    size_t count = fore_combination_count(question);

    if (count > FORE_COMBINATIONS_MAX)
        return fore_fail(error, FORE_INVALID, "the options make %zu layouts, and the limit is %d",
                         count, FORE_COMBINATIONS_MAX);

    for (size_t i = 0; i < count; i++) {
        struct fore_trial trial = fore_combination(question, 0, i);

        if (fore_policy_check(&trial.policy, error) != FORE_OK)
            return FORE_INVALID;
    }
    return FORE_OK;
}
