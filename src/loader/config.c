/* Checks a loader's options. Each message names the option as users write it. */

#include "loader/config.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/cpu.h"
#include "base/options.h"
#include "base/units.h"
#include "cache/cache.h"
#include "loader/ranks.h"
#include "loader/sources.h"

#define DEFAULT_MEMORY_BYTES UINT64_C(2000000000)
#define LEAST_MEMORY_BYTES UINT64_C(1000000)
#define BATCH_SIZE_MAX (UINT64_C(1) << 24)
#define THREADS_MAX 1024
#define DEFAULT_THREADS_MAX 32
#define DEFAULT_SKIP_LIMIT 0.25

static enum fore_status configure_steps(struct fore_config *config,
                                        const struct fore_loader_options *options,
                                        struct fore_error *error)
{
    struct fore_stepping *stepping = &config->stepping;

    *stepping = (struct fore_stepping){stepping->sample_count, options->batch_size, options->rank,
                                       options->world_size, options->drop_last};

    if (options->batch_size == 0 || options->batch_size > BATCH_SIZE_MAX)
        return fore_fail(error, FORE_INVALID, "batch_size must be from 1 to %" PRIu64,
                         BATCH_SIZE_MAX);

    enum fore_status status = fore_ranks_settle(&stepping->rank, &stepping->world_size, error);
    if (status != FORE_OK)
        return status;

    if (fore_steps_per_epoch(stepping) == 0)
        return fore_fail(error, FORE_INVALID,
                         "drop_last leaves no batch: the dataset has %" PRIu64
                         " samples, and a step takes %" PRIu64,
                         stepping->sample_count, stepping->batch_size * stepping->world_size);

    if (config->is_mix && stepping->batch_size * stepping->world_size > FORE_MIXED_STEP_MAX)
        return fore_fail(error, FORE_INVALID,
                         "a mixture's step holds at most %" PRIu64 " samples over all ranks",
                         FORE_MIXED_STEP_MAX);
    return FORE_OK;
}

/* One cache reads all the sources, so by default it has the nodes of the first that has any. */
static enum fore_status take_nodes(struct fore_config *config, const char *given,
                                   struct fore_error *error)
{
    const struct fore_settings *inherited = &config->sources[0].dataset->settings;

    for (size_t i = 1; i < config->mixture.count && inherited->nodes[0] == 0; i++)
        inherited = &config->sources[i].dataset->settings;

    config->settings.lineage = inherited->lineage;
    return fore_settings_set_nodes(&config->settings, given != NULL ? given : inherited->nodes,
                                   error);
}

static enum fore_status configure_resources(struct fore_config *config,
                                            const struct fore_loader_options *options,
                                            struct fore_error *error)
{
    uint64_t cores = fore_cpu_count() / fore_ranks_on_this_machine();

    config->threads =
        options->threads != 0 ? options->threads : fore_clamp(cores, 1, DEFAULT_THREADS_MAX);
    config->memory_bytes =
        options->memory_bytes != 0 ? options->memory_bytes : DEFAULT_MEMORY_BYTES;

    if (config->threads > THREADS_MAX)
        return fore_fail(error, FORE_INVALID, "threads must be at most %d", THREADS_MAX);
    if (config->memory_bytes < LEAST_MEMORY_BYTES)
        return fore_fail(
            error, FORE_INVALID,
            "memory of %s is too little; a bare number is bytes, so write 2GB or 500MB",
            fore_size_format(config->memory_bytes).text);

    enum fore_status status = fore_settings_load(&config->settings, error);
    if (status != FORE_OK)
        return status;

    if (options->cache_bytes != 0 || options->no_cache_folder)
        config->settings.cache_size_bytes = options->no_cache_folder ? 0 : options->cache_bytes;

    status = take_nodes(config, options->nodes, error);
    if (status != FORE_OK)
        return status;

    const char *inherited = config->sources[0].dataset->settings.cache_dir;

    return fore_settings_set_cache_dir(
        &config->settings,
        options->cache_dir != NULL || inherited[0] == 0 ? options->cache_dir : inherited, error);
}

static enum fore_status configure_queue(struct fore_config *config,
                                        const struct fore_loader_options *options,
                                        struct fore_error *error)
{
    config->is_paced = options->prefetch == FORE_PREFETCH_JUST_IN_TIME;
    config->prefetch = config->is_paced ? 0 : options->prefetch;

    if (config->prefetch > FORE_DEPTH_MAX)
        return fore_fail(error, FORE_INVALID, "prefetch must be at most %d", FORE_DEPTH_MAX);
    if ((unsigned)options->offload > FORE_OFFLOAD_AUTO)
        return fore_fail(error, FORE_INVALID, "offload is not one of its three values");

    for (size_t i = 0; i < config->column_count; i++) {
        if (fore_kind_has_recipe(config->columns[i].kind))
            config->offload = options->offload;
    }
    return FORE_OK;
}

static enum fore_status configure_route(struct fore_config *config,
                                        const struct fore_loader_options *options,
                                        struct fore_error *error)
{
    if ((unsigned)options->route > FORE_DECODE_ON_GPU)
        return fore_fail(error, FORE_INVALID, "route is not one of its three values");

    config->goes_to_gpu = options->route != FORE_TO_HOST;
    config->gpu = options->gpu;

    for (size_t i = 0; config->goes_to_gpu && i < config->column_count; i++) {
        fore_column_defer_floats(&config->columns[i]);

        if (config->columns[i].kind == FORE_FIELD_IMAGE)
            config->decodes_on_gpu = options->route == FORE_DECODE_ON_GPU;
    }

    config->ferry_count = config->decodes_on_gpu ? FORE_FERRIES_MAX : config->goes_to_gpu;

    if (config->decodes_on_gpu && config->offload != FORE_OFFLOAD_OFF)
        return fore_fail(error, FORE_INVALID,
                         "pictures are decoded either on the GPU or on nodes; leave out decode or "
                         "offload");
    return FORE_OK;
}

enum fore_status fore_config_init(struct fore_config *config, const struct fore_mix *mix,
                                  bool is_mix, const struct fore_loader_options *given,
                                  struct fore_error *error)
{
    struct fore_loader_options options = {0};
    enum fore_status status = fore_options_copy(&options, sizeof options, given, error);

    *config = (struct fore_config){
        .is_mix = is_mix,
        .shuffle = options.shuffle,
        .seed = options.seed,
        .epochs = options.epochs,
        .balance = options.balance,
        .skip_bad_samples = options.skip_bad_samples,
        .skip_limit = options.skip_limit != 0 ? options.skip_limit : DEFAULT_SKIP_LIMIT,
    };

    if (status == FORE_OK && !(config->skip_limit > 0 && config->skip_limit <= 1))
        return fore_fail(error, FORE_INVALID, "skip_limit must be above 0 and at most 1");

    if (status == FORE_OK)
        status = fore_sources_configure(config, mix, &options, error);
    if (status == FORE_OK)
        status = fore_sources_match_fields(config, &options, error);
    if (status == FORE_OK)
        status = configure_steps(config, &options, error);
    if (status == FORE_OK)
        status = configure_resources(config, &options, error);
    if (status == FORE_OK)
        status = configure_queue(config, &options, error);
    if (status == FORE_OK)
        status = configure_route(config, &options, error);
    return status;
}

void fore_config_fini(struct fore_config *config)
{
    for (size_t i = 0; i < config->mixture.count; i++)
        fore_dataset_close(config->sources[i].dataset);

    free(config->sources);
    free(config->mixture.strands);
    free(config->columns);
}

uint64_t fore_config_end_tick(const struct fore_config *config, uint64_t tick)
{
    uint64_t end_epoch = fore_max(config->epochs, fore_tick_epoch(&config->stepping, tick) + 1);

    return config->epochs != 0 && end_epoch < fore_epoch_limit(&config->stepping)
               ? end_epoch * config->stepping.sample_count
               : FORE_TICK_NEVER;
}

size_t fore_config_twins_before(const struct fore_config *config, size_t source)
{
    size_t twins = 0;

    for (size_t i = 0; i < source; i++)
        twins += fore_digest_equal(config->sources[i].dataset->manifest.identity,
                                   config->sources[source].dataset->manifest.identity);
    return twins;
}
