/* A loader's options, checked and with every default filled in. Only the order and the cost
 * models ever change, and only while no pipeline is running. */

#ifndef FORE_LOADER_CONFIG_H
#define FORE_LOADER_CONFIG_H

#include <forefeed/loader.h>

#include "dataset/dataset.h"
#include "loader/columns.h"
#include "loader/mixture.h"
#include "transform/gpu_kernels.h"

#define FORE_NO_COLUMN UINT16_MAX
#define FORE_DEPTH_MAX 64

/* Each of nvJPEG's steps waits for a gap between the trainer's kernels, so one batch can take
 * longer than a training step. More than two at once slow the trainer down. */
#define FORE_FERRIES_MAX 2

struct fore_source {
    struct fore_dataset *dataset;
    uint16_t column_of_field[FORE_FIELDS_MAX];
};

struct fore_config {
    struct fore_source *sources; /* one for each strand of the mixture */
    struct fore_mixture mixture;
    bool is_mix;

    struct fore_settings settings;
    enum fore_shuffle shuffle;
    uint64_t seed;
    struct fore_stepping stepping;

    struct fore_column_config *columns;
    size_t column_count;
    bool is_costly; /* any of them is */

    uint64_t epochs; /* 0 for no limit */
    bool balance;
    bool skip_bad_samples;
    double skip_limit;
    uint64_t threads;
    uint64_t memory_bytes;

    enum fore_offload offload;
    uint64_t recipes_mark; /* differs for other recipes */
    uint64_t prefetch;     /* 0 leaves the depth to the budget */
    bool is_paced;

    bool goes_to_gpu;
    bool decodes_on_gpu;
    int gpu;
    size_t ferry_count; /* batches that can be on their way to it at once */
    struct fore_gpu_kernels kernels;
};

/* Takes a reference to each dataset. Finish the config whether or not this succeeds. */
FORE_MUST_USE enum fore_status fore_config_init(struct fore_config *config,
                                                const struct fore_mix *mix, bool is_mix,
                                                const struct fore_loader_options *given,
                                                struct fore_error *error);
void fore_config_fini(struct fore_config *config);

/* Whether the time of each stage is wanted, and the caller's pace. */
static inline bool fore_config_is_timed(const struct fore_config *config)
{
    return config->is_paced || config->offload != FORE_OFFLOAD_OFF;
}

/* Where fetching ahead stops for a loader that starts at that tick, or FORE_TICK_NEVER. */
uint64_t fore_config_end_tick(const struct fore_config *config, uint64_t tick);

/* How many earlier sources are the same dataset as this one. */
size_t fore_config_twins_before(const struct fore_config *config, size_t source);

#endif
