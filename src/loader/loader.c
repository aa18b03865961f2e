/* The loader's public calls. Where it stands is one number, moved only when a batch is handed over;
 * everything else is made from that on demand, and made again after a jump, an error or a fork. */

#include <forefeed/loader.h>

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/observer.h"
#include "base/options.h"
#include "loader/contract.h"
#include "loader/decode.h"
#include "loader/engine.h"
#include "loader/fit.h"
#include "loader/state.h"

#define SKIPS_SHOWN_MAX 20
#define SKIPS_BY_CHANCE 20

struct fore_loader {
    struct fore_config config;
    struct fore_counters counters;
    struct fore_loader_info info;
    _Atomic uint64_t tick;
    bool has_advised;
    struct fore_engine *engine;
};

static void stand_at(struct fore_loader *loader, uint64_t tick)
{
    loader->tick = tick;
    loader->info.epoch = fore_tick_epoch(&loader->config.stepping, tick);
    loader->info.position = fore_tick_position(&loader->config.stepping, tick);
}

/* What cannot be offloaded is an error, unless the choice was left to us. */
static enum fore_status prepare_offload(struct fore_config *config, struct fore_error *error)
{
    enum fore_status status = FORE_OK;

    if (config->settings.nodes[0] == 0)
        status =
            fore_fail(error, FORE_INVALID, "there are no nodes; pass nodes, or set FOREFEED_NODES");
    else if (config->settings.node_key[0] == 0)
        status = fore_fail(error, FORE_INVALID,
                           "there is no key for the nodes; set FOREFEED_KEY to its ID:SECRET");
    else
        status = fore_contract_prepare(config, error);

    if (status == FORE_OK)
        return FORE_OK;
    if (config->offload == FORE_OFFLOAD_ON)
        return fore_error_wrap(error, status, "cannot offload");

    config->offload = FORE_OFFLOAD_OFF;
    if (config->settings.nodes[0] != 0)
        fore_warn("nothing is offloaded: %s", error->message);
    return fore_check_warnings(error);
}

static enum fore_status open_loader(const struct fore_mix *mix, bool is_mix,
                                    const struct fore_loader_options *options,
                                    struct fore_loader **loader, struct fore_error *error)
{
    struct fore_loader *opened = calloc(1, sizeof *opened);

    if (opened == NULL)
        return fore_fail_memory(error);

    enum fore_status status = fore_config_init(&opened->config, mix, is_mix, options, error);

    if (status == FORE_OK)
        status = fore_decoders_require(&opened->config, error);
    if (status == FORE_OK && opened->config.goes_to_gpu)
        status = fore_ferry_require(&opened->config, error);
    if (status == FORE_OK && opened->config.offload != FORE_OFFLOAD_OFF)
        status = prepare_offload(&opened->config, error);

    if (status != FORE_OK) {
        fore_loader_close(opened);
        return status;
    }

    opened->info = (struct fore_loader_info){
        .rank = opened->config.stepping.rank,
        .world_size = opened->config.stepping.world_size,
        .threads = opened->config.threads,
        .steps_per_epoch = fore_steps_per_epoch(&opened->config.stepping),
    };

    *loader = opened;
    return FORE_OK;
}

enum fore_status fore_loader_open(struct fore_dataset *dataset,
                                  const struct fore_loader_options *options,
                                  struct fore_loader **loader, struct fore_error *error)
{
    struct fore_mix alone = {sizeof alone, &dataset, &(double){1}, 1, 0};

    return open_loader(&alone, false, options, loader, error);
}

enum fore_status fore_loader_open_mix(const struct fore_mix *given,
                                      const struct fore_loader_options *options,
                                      struct fore_loader **loader, struct fore_error *error)
{
    struct fore_mix mix;
    enum fore_status status = fore_options_copy(&mix, sizeof mix, given, error);

    return status == FORE_OK ? open_loader(&mix, true, options, loader, error) : status;
}

void fore_loader_rest(struct fore_loader *loader)
{
    fore_engine_close(loader->engine);
    loader->engine = NULL;
}

void fore_loader_close(struct fore_loader *loader)
{
    if (loader == NULL)
        return;

    fore_engine_close(loader->engine);
    fore_config_fini(&loader->config);
    free(loader);
}

static double skips_allowed(const struct fore_config *config, uint64_t seen)
{
    uint64_t epoch_samples = config->stepping.sample_count;
    uint64_t by_chance = fore_min(SKIPS_BY_CHANCE, epoch_samples / 2);

    /* In the stored order bad samples come in runs, so the first say little about the rest. */
    if (config->shuffle == FORE_SHUFFLE_NONE)
        seen = fore_max(seen, epoch_samples / config->stepping.world_size);

    return (double)by_chance + config->skip_limit * (double)seen;
}

static enum fore_status judge_skips(const struct fore_loader *loader,
                                    const struct fore_delivery *delivery, struct fore_error *error)
{
    const struct fore_batch *batch = delivery->batch;
    uint64_t before = loader->counters.values[FORE_COUNTER_SKIPPED];
    uint64_t skipped = before + batch->skip_count;
    uint64_t seen =
        before + loader->counters.values[FORE_COUNTER_SAMPLES] + delivery->share.valid_rows;

    if (batch->skip_count > 0 && (double)skipped > skips_allowed(&loader->config, seen))
        return fore_fail(error, FORE_BAD_SAMPLE,
                         "giving up: %" PRIu64 " of %" PRIu64 " samples are bad, and skip_limit is "
                         "%g; the latest is %s",
                         skipped, seen, loader->config.skip_limit, batch->skips[0]);

    for (uint64_t i = 0; i < batch->skip_count && before + i < SKIPS_SHOWN_MAX; i++)
        fore_warn("skipped %s%s", batch->skips[i],
                  before + i + 1 == SKIPS_SHOWN_MAX ? "; further skips are no warnings" : "");

    return fore_check_warnings(error);
}

static enum fore_status take_delivery(struct fore_loader *loader, struct fore_delivery *delivery,
                                      struct fore_error *error)
{
    enum fore_status status =
        fore_engine_is_ours(loader->engine)
            ? FORE_OK
            : fore_engine_open(&loader->config, &loader->counters, &loader->engine, error);

    if (status == FORE_OK)
        status =
            fore_engine_next(loader->engine, loader->tick, &loader->has_advised, delivery, error);

    /* The origin may be mended before the next try, so no version or open file is held on to. */
    if (status == FORE_CHANGED || status == FORE_CORRUPT)
        fore_loader_rest(loader);
    return status;
}

static void count_delivery(struct fore_loader *loader, const struct fore_delivery *delivery)
{
    struct fore_counters *counters = &loader->counters;
    uint64_t samples = delivery->share.valid_rows - delivery->batch->skip_count;

    fore_count(counters, FORE_COUNTER_BATCHES, 1);
    fore_count(counters, FORE_COUNTER_SKIPPED, delivery->batch->skip_count);
    fore_count(counters, FORE_COUNTER_SAMPLES, samples);
    fore_count(counters, FORE_COUNTER_WORK_NS, delivery->work_ns);
    fore_count(counters, FORE_COUNTER_MOVED_BYTES, delivery->moved_bytes);
    fore_count(counters, FORE_COUNTER_QUEUED_NS, delivery->queued_ns);
    fore_count(counters, FORE_COUNTER_READY_NS, delivery->ready_ns);
    fore_count(counters, FORE_COUNTER_PACING_FALLBACKS, delivery->pacing_fallbacks);
    fore_count(counters, FORE_COUNTER_GPU_BYTES, delivery->crossing.sent_bytes);
    fore_count(counters, FORE_COUNTER_GPU_DECODED, delivery->crossing.decoded);
    fore_count(counters, FORE_COUNTER_GPU_FALLBACKS, delivery->crossing.fallbacks);
    fore_count(counters, FORE_COUNTER_GPU_REFUSALS, delivery->crossing.refusals);

    if (loader->config.offload == FORE_OFFLOAD_OFF)
        return;

    for (enum fore_venue venue = 0; venue < FORE_VENUE_COUNT; venue++) {
        fore_count(counters, fore_counter_of_venue(venue), delivery->venues[venue]);
        samples -= delivery->venues[venue];
    }
    fore_count(counters, FORE_COUNTER_UNREACHABLE, samples);
}

enum fore_status fore_loader_next(struct fore_loader *loader, struct fore_batch **batch,
                                  struct fore_error *error)
{
    struct fore_counters *counters = &loader->counters;
    struct fore_delivery delivery;
    uint64_t started_ns = fore_now_ns();
    enum fore_status status = take_delivery(loader, &delivery, error);

    fore_count(counters, FORE_COUNTER_WAIT_NS, fore_now_ns() - started_ns);
    if (status != FORE_OK)
        return status;

    if ((status = judge_skips(loader, &delivery, error)) != FORE_OK) {
        fore_batch_free(delivery.batch);
        fore_engine_stop(loader->engine);
        return status;
    }

    *batch = delivery.batch;
    count_delivery(loader, &delivery);

    (*batch)->epoch = loader->info.epoch;
    stand_at(loader, delivery.share.next_tick);
    (*batch)->ends_epoch = loader->info.position == 0;
    return FORE_OK;
}

bool fore_loader_is_ready(struct fore_loader *loader)
{
    return fore_engine_is_ready(loader->engine);
}

const struct fore_loader_info *fore_loader_describe(const struct fore_loader *loader)
{
    return &loader->info;
}

enum fore_status fore_loader_seek(struct fore_loader *loader, uint64_t epoch, uint64_t position,
                                  struct fore_error *error)
{
    const struct fore_stepping *stepping = &loader->config.stepping;

    if (epoch >= fore_epoch_limit(stepping))
        return fore_fail(error, FORE_INVALID, "the epoch must be below %" PRIu64,
                         fore_epoch_limit(stepping));
    if (position >= stepping->sample_count)
        return fore_fail(error, FORE_INVALID, "the position must be below %" PRIu64,
                         stepping->sample_count);

    uint64_t tick = fore_tick_settle(stepping, epoch * stepping->sample_count + position);

    struct fore_mixture *mixture = &loader->config.mixture;

    if (loader->tick != tick)
        fore_engine_stop(loader->engine);

    /* Going back before a change of the mixture is starting over with today's. */
    if (tick < mixture->origin) {
        mixture->origin = 0;

        for (size_t i = 0; i < mixture->count; i++)
            mixture->strands[i].start = 0;
    }

    stand_at(loader, tick);
    return FORE_OK;
}

char *fore_loader_save(const struct fore_loader *loader)
{
    return fore_state_write(&loader->config, loader->tick);
}

static void adopt(struct fore_loader *loader, const struct fore_restored *restored)
{
    struct fore_config *config = &loader->config;

    fore_engine_stop(loader->engine);

    if (restored->seed != config->seed)
        fore_warn("the state was saved with seed %" PRIu64 ", which replaces seed %" PRIu64,
                  restored->seed, config->seed);

    for (size_t i = 0; i < config->mixture.count; i++) {
        const struct fore_strand *strand = &config->mixture.strands[i];
        const struct fore_order *order = &restored->mixture.strands[i].order;

        /* Memory was divided for the old window. */
        if (order->window_samples != strand->order.window_samples ||
            order->lane_count != strand->order.lane_count) {
            fore_loader_rest(loader);
            loader->has_advised = false;
        }
    }

    fore_restored_apply(restored, config);
    stand_at(loader, restored->tick);
}

static enum fore_status restore(struct fore_loader *loader, const char *state, bool allow_change,
                                struct fore_error *error)
{
    struct fore_restored restored;
    enum fore_status status =
        fore_state_parse(&loader->config, state, allow_change, &restored, error);

    if (status == FORE_OK)
        adopt(loader, &restored);

    fore_restored_fini(&restored);
    return status;
}

enum fore_status fore_loader_restore(struct fore_loader *loader, const char *state,
                                     struct fore_error *error)
{
    return restore(loader, state, false, error);
}

enum fore_status fore_loader_restore_changed(struct fore_loader *loader, const char *state,
                                             struct fore_error *error)
{
    return restore(loader, state, true, error);
}

enum fore_status fore_loader_fit_costs(const struct fore_loader *loader, uint64_t sample_count,
                                       struct fore_cost_model *models, struct fore_error *error)
{
    return fore_costs_fit(&loader->config, sample_count, models, error);
}

const char *fore_loader_counter(const struct fore_loader *loader, size_t number, double *value)
{
    if (number >= FORE_COUNTER_COUNT)
        return NULL;

    *value = fore_counter_report(&loader->counters, (enum fore_counter)number);
    return fore_counter_name((enum fore_counter)number);
}
