/* Takes filled batches to a GPU on a stream of its own, and has their parcels decoded there. */

#ifndef FORE_LOADER_FERRY_H
#define FORE_LOADER_FERRY_H

#include "loader/batch.h"

/* One thread at a time may use it. */
struct fore_ferry;

/* What happened on one batch's way. Pictures count only in valid rows. */
struct fore_crossing {
    uint64_t sent_bytes;
    uint64_t decoded;
    uint64_t fallbacks;
    uint64_t refusals;
};

/* Loads what a config's GPU needs, or says what to install. Sets the config's kernels. */
FORE_MUST_USE enum fore_status fore_ferry_require(struct fore_config *config,
                                                  struct fore_error *error);

/* Borrows the config. */
FORE_MUST_USE enum fore_status fore_ferry_open(const struct fore_config *config,
                                               struct fore_ferry **ferry, struct fore_error *error);

/* Takes NULL. */
void fore_ferry_close(struct fore_ferry *ferry);

/* Returns once the cargo's twin is whole, and the batch is as its caller will see it. After
 * FORE_UNSUPPORTED, which is nvJPEG's refusal, the batch is as it was. */
FORE_MUST_USE enum fore_status fore_ferry_ship(struct fore_ferry *ferry, struct fore_draft *draft,
                                               struct fore_crossing *crossing,
                                               struct fore_error *error);

#endif
