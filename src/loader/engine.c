/* Starts a loader's pipeline where it is wanted, and again after a jump or an error. A change of
 * the nodes that it offloads to is such a start too: each batch follows from its tick alone. */

#include "loader/engine.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/fork.h"
#include "base/observer.h"
#include "base/units.h"
#include "loader/mailbox.h"
#include "loader/roster.h"

/* After so many for one batch, the cause is likely to be the origin's, which each further node
 * would take as long to find. */
#define LOST_NODES_MAX 2

struct fore_engine {
    uint64_t generation;
    struct fore_mailbox mailbox;
    struct fore_pipeline_inputs inputs;
    struct fore_roster *roster; /* once a loader that offloads has started */
    struct fore_pipeline *pipeline;
    struct fore_reader *readers[];
};

bool fore_engine_is_ours(const struct fore_engine *engine)
{
    return engine != NULL && engine->generation == fore_fork_generation();
}

void fore_engine_stop(struct fore_engine *engine)
{
    if (!fore_engine_is_ours(engine))
        return;

    const struct fore_link_fault *fault = fore_pipeline_fault(engine->pipeline);

    if (fault != NULL) {
        fore_roster_blame(engine->roster, engine->inputs.crew->members[fault->node].url,
                          fault->status, &fault->error);
        fore_count(engine->inputs.counters, FORE_COUNTER_NODE_FAILURES, 1);
    }

    fore_pipeline_close(engine->pipeline);
    engine->pipeline = NULL;
}

void fore_engine_close(struct fore_engine *engine)
{
    if (!fore_engine_is_ours(engine))
        return;

    fore_engine_stop(engine);
    fore_roster_close(engine->roster);
    fore_poisons_close(engine->inputs.poisons);

    for (size_t i = 0; i < engine->inputs.planning.config->mixture.count; i++)
        fore_reader_close(engine->readers[i]);

    for (size_t i = 0; i < FORE_FERRIES_MAX; i++)
        fore_ferry_close(engine->inputs.ferries[i]);

    fore_cache_close(engine->inputs.planning.cache);
    fore_batch_pool_close(engine->inputs.pool);
    fore_mailbox_deliver(&engine->mailbox);
    fore_mailbox_fini(&engine->mailbox);
    free(engine);
}

enum fore_status fore_engine_open(const struct fore_config *config, struct fore_counters *counters,
                                  struct fore_engine **engine, struct fore_error *error)
{
    size_t source_count = config->mixture.count;
    struct fore_engine *opened = calloc(1, sizeof *opened + source_count * sizeof(void *));

    if (opened == NULL)
        return fore_fail_memory(error);

    struct fore_planner_inputs *inputs = &opened->inputs.planning;

    opened->generation = fore_fork_generation();
    fore_mailbox_init(&opened->mailbox);
    opened->inputs.counters = counters;
    opened->inputs.observer = &opened->mailbox.observer;
    inputs->config = config;
    inputs->readers = opened->readers;
    inputs->budget = fore_budget_divide(config);
    opened->inputs.pool = fore_batch_pool_open(config, inputs->budget.depth);

    struct fore_cache_options options = {&config->settings, inputs->budget.cache_bytes, counters,
                                         .observer = &opened->mailbox.observer};
    enum fore_status status = opened->inputs.pool != NULL
                                  ? fore_cache_open(&options, &inputs->cache, error)
                                  : fore_fail_memory(error);

    for (size_t i = 0; status == FORE_OK && i < config->ferry_count; i++)
        status = fore_ferry_open(config, &opened->inputs.ferries[i], error);

    for (size_t i = 0; status == FORE_OK && i < source_count; i++)
        status =
            fore_reader_open(config->sources[i].dataset, inputs->cache,
                             inputs->budget.index_bytes / source_count, &opened->readers[i], error);

    if (status != FORE_OK) {
        fore_engine_close(opened);
        return status;
    }

    *engine = opened;
    return FORE_OK;
}

static void advise(const struct fore_planner_inputs *inputs, bool local)
{
    const struct fore_config *config = inputs->config;
    bool windowed = config->shuffle == FORE_SHUFFLE_WINDOW;
    uint64_t lanes = 0;

    for (size_t i = 0; i < config->mixture.count; i++)
        lanes = fore_max(lanes, config->mixture.strands[i].order.lane_count);

    if (inputs->budget.batch_bytes > config->memory_bytes)
        fore_warn("one batch takes about %s, which is more than memory allows (%s); batches are "
                  "made one at a time",
                  fore_size_format(inputs->budget.batch_bytes).text,
                  fore_size_format(config->memory_bytes).text);

    if (windowed && !inputs->ahead.window_fits)
        fore_warn(
            "the shuffle window does not fit: it needs %s of cache on this rank, which has %s, "
            "so each sample is fetched by itself, which is slow; raise memory or cache_size, "
            "or lower shuffle_window",
            fore_size_format(inputs->ahead.needed_bytes).text,
            fore_size_format(fore_cache_capacity_bytes(inputs->cache)).text);
    else if (windowed && !local && config->stepping.world_size > lanes)
        fore_warn("%" PRIu64 " ranks share %" PRIu64 " lanes, so ranks with separate caches fetch "
                  "some of the same bytes; set lanes to a power of two no smaller than world_size",
                  config->stepping.world_size, lanes);
}

/* A refusal is an error only while no node has ever served us: then it is a mistake in the set-up.
 * Later it must not end a job that can go on. */
static enum fore_status choose_crew(struct fore_engine *engine, struct fore_error *error)
{
    struct fore_pipeline_inputs *inputs = &engine->inputs;
    const struct fore_config *config = inputs->planning.config;
    enum fore_status status = FORE_OK;

    if (inputs->poisons == NULL && (inputs->poisons = fore_poisons_open()) == NULL)
        return fore_fail_memory(error);
    if (engine->roster == NULL)
        status = fore_roster_open(&config->settings, inputs->observer, &engine->roster, error);
    if (status != FORE_OK)
        return status;

    inputs->crew = fore_roster_choose(engine->roster);

    if (config->offload == FORE_OFFLOAD_ON && inputs->counters->values[FORE_COUNTER_BATCHES] == 0)
        status = fore_roster_refusal(engine->roster, error);
    if (status == FORE_OK)
        return FORE_OK;

    fore_roster_close(engine->roster);
    engine->roster = NULL;
    return fore_error_wrap(error, status, "cannot offload");
}

static enum fore_status look_ahead_here(struct fore_engine *engine, bool *has_advised,
                                        struct fore_error *error)
{
    struct fore_planner_inputs *inputs = &engine->inputs.planning;
    bool local = true;

    for (size_t i = 0; i < inputs->config->mixture.count; i++) {
        struct fore_object *first_shard;
        enum fore_status status = fore_reader_shard(engine->readers[i], 0, &first_shard, error);

        if (status != FORE_OK)
            return status;
        local &= fore_object_is_local(first_shard);
    }

    inputs->ahead = fore_lookahead_choose(inputs->config, &inputs->budget, local,
                                          fore_cache_capacity_bytes(inputs->cache));
    if (!*has_advised)
        advise(inputs, local);

    *has_advised = true;
    return FORE_OK;
}

static enum fore_status start(struct fore_engine *engine, uint64_t tick, bool *has_advised,
                              struct fore_error *error)
{
    struct fore_planner_inputs *inputs = &engine->inputs.planning;
    const struct fore_config *config = inputs->config;
    bool offloads = config->offload != FORE_OFFLOAD_OFF;
    enum fore_status status = offloads ? choose_crew(engine, error) : FORE_OK;

    if (status == FORE_OK && offloads && engine->inputs.crew->count > 0)
        inputs->ahead = fore_lookahead_for_offload(config, &inputs->budget);
    else if (status == FORE_OK)
        status = look_ahead_here(engine, has_advised, error);

    if (status != FORE_OK)
        return status;

    inputs->first_tick = tick;
    inputs->end_tick = fore_config_end_tick(config, tick);

    return fore_pipeline_open(&engine->inputs, &engine->pipeline, error);
}

static bool has_settled_as(struct fore_engine *engine, enum fore_status wanted)
{
    enum fore_status status;

    return engine->pipeline != NULL && fore_pipeline_peek(engine->pipeline, &status) &&
           status == wanted;
}

bool fore_engine_is_ready(struct fore_engine *engine)
{
    return fore_engine_is_ours(engine) && has_settled_as(engine, FORE_OK);
}

enum fore_status fore_engine_next(struct fore_engine *engine, uint64_t tick, bool *has_advised,
                                  struct fore_delivery *delivery, struct fore_error *error)
{
    /* An origin that was down while the caller was busy gets another try, now that it matters. */
    if (tick >= engine->inputs.planning.end_tick || has_settled_as(engine, FORE_UNAVAILABLE) ||
        (engine->roster != NULL && fore_roster_has_news(engine->roster)))
        fore_engine_stop(engine);

    enum fore_status status;
    unsigned lost_nodes = 0;
    bool has_lost_node;

    do {
        status = engine->pipeline == NULL ? start(engine, tick, has_advised, error) : FORE_OK;

        if (status == FORE_OK)
            status = fore_pipeline_next(engine->pipeline, delivery, error);

        has_lost_node = status == FORE_UNAVAILABLE && fore_pipeline_fault(engine->pipeline) != NULL;
        if (status != FORE_OK && status != FORE_INTERRUPTED)
            fore_engine_stop(engine);
        if (has_lost_node && ++lost_nodes >= LOST_NODES_MAX)
            fore_roster_withdraw(engine->roster);
    } while (has_lost_node);

    if (engine->roster != NULL)
        fore_roster_tell(engine->roster);

    fore_mailbox_deliver(&engine->mailbox);
    return status;
}
