/* Chooses the samples of this rank's batch: its own part of a step, or what the deal gives it. */

#ifndef FORE_LOADER_CHOOSER_H
#define FORE_LOADER_CHOOSER_H

#include "dataset/reader.h"
#include "loader/config.h"
#include "loader/deal.h"

struct fore_chosen {
    struct fore_pick pick;
    bool is_moved; /* it lies in another rank's lanes */
};

/* Zeros, with the first two members and the picker's mixture set, is a start. */
struct fore_chooser {
    const struct fore_config *config;
    struct fore_reader *const *readers; /* by source */
    struct fore_picker picker;

    struct fore_buffer picks;
    struct fore_buffer cards;
    struct fore_buffer choices;
};

void fore_chooser_fini(struct fore_chooser *chooser);

/* What the cost models foretell for all of the config's columns. */
uint64_t fore_sample_cost_ns(const struct fore_config *config, size_t source,
                             const struct fore_located *located);

/* Gives one choice for each of the share's rows, valid until the next call. Balancing reads the
 * index, and may wait for it. */
FORE_MUST_USE enum fore_status fore_chooser_choose(struct fore_chooser *chooser,
                                                   struct fore_cache *cache,
                                                   const struct fore_share *share,
                                                   const struct fore_chosen **choices,
                                                   struct fore_error *error);

#endif
