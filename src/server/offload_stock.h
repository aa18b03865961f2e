/* Datasets that a node transforms from, as one key may read them. The ranks of a job share one.
 * Thread-safe. */

#ifndef FORE_SERVER_OFFLOAD_STOCK_H
#define FORE_SERVER_OFFLOAD_STOCK_H

#include <pthread.h>

#include "lifecycle/keeper.h"
#include "loader/contract.h"
#include "loader/lease.h"
#include "namespace/edition.h"
#include "server/config.h"

struct fore_stock;

struct fore_stockroom {
    struct fore_namespace *space;
    struct fore_keeper *keeper;

    pthread_mutex_t lock;
    struct fore_stock *first;
};

/* FORE_DENIED unless the dataset lies under a mount that the key may read. Touches no origin. */
FORE_MUST_USE enum fore_status fore_stock_check(const struct fore_node_config *config,
                                                const struct fore_key *key, const char *url,
                                                struct fore_error *error);

/* The key is the config's, and the caller holds that for as long as the stock. FORE_DENIED also for
 * a dataset with a shard that the key may not read, and FORE_INVALID for one that the node does not
 * find as the client has it. Release the stock whether or not this succeeds. */
FORE_MUST_USE enum fore_status fore_stock_hold(struct fore_stockroom *room,
                                               const struct fore_node_config *config,
                                               const struct fore_key *key,
                                               const struct fore_contract_source *source,
                                               struct fore_stock **stock, struct fore_error *error);

/* Takes NULL. */
void fore_stock_release(struct fore_stock *stock);

struct fore_dataset *fore_stock_dataset(const struct fore_stock *stock);

/* The shard's fore_shard_object. */
uint64_t fore_stock_object(const struct fore_stock *stock, size_t shard);

/* A shard is opened, which may ask its origin, before anything else is done with it. */
bool fore_stock_has_opened(const struct fore_stock *stock, size_t shard);
FORE_MUST_USE enum fore_status fore_stock_open_shard(struct fore_stock *stock, size_t shard,
                                                     struct fore_error *error);

/* Whether it is on the node's own disk, and so needs no cache. */
bool fore_stock_is_local(const struct fore_stock *stock, size_t shard);

/* Has a range fetched. False if the cache has no room for more wishes at present. */
bool fore_stock_wish(struct fore_stock *stock, size_t shard, uint64_t offset, uint64_t length,
                     uint64_t tick);

/* Reads one field, and checks it. */
FORE_MUST_USE enum fore_status fore_stock_read(struct fore_stock *stock, size_t shard,
                                               struct fore_placement field, void *data,
                                               struct fore_error *error);

#endif
