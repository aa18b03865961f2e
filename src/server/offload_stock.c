/* Every object that a stock reads is found through a mount that its key may read. A manifest may
 * name shards anywhere, so it lends no rights. Shards are read as the gateway reads them, and so
 * share its blocks. */

#include "server/offload_stock.h"

#include <stdlib.h>

#include "dataset/load.h"

struct shard {
    uint64_t object;
    struct fore_edition *_Atomic edition;
};

struct fore_stock {
    struct fore_stockroom *room;
    const struct fore_node_config *config;
    const struct fore_key *key;
    char *url;
    char *identity;

    size_t references; /* these two are under the room's lock */
    struct fore_stock *next;

    atomic_bool is_spoiled; /* a shard has changed, so no further consumer gets this stock */

    pthread_mutex_t opening;
    struct fore_dataset *dataset;
    struct fore_location manifest; /* its key is the stock's */
    struct shard *shards;
};

/* The innermost mount. The location's key is a new string. */
static enum fore_status locate(const struct fore_node_config *config, const struct fore_key *key,
                               const char *url, struct fore_location *location,
                               struct fore_error *error)
{
    *location = (struct fore_location){0};

    if (url == NULL)
        return fore_fail_memory(error);

    for (size_t i = 0; i < config->mount_count; i++) {
        const struct fore_mount *mount = &config->mounts[i];
        bool is_better =
            fore_key_may_read(key, mount) &&
            (location->mount == NULL || strlen(mount->url) > strlen(location->mount->url));
        char *name = is_better ? fore_mount_key_of(mount, url) : NULL;

        if (name != NULL) {
            free((char *)location->key);
            *location = (struct fore_location){mount, name};
        }
    }

    if (location->mount == NULL)
        return fore_fail(error, FORE_DENIED, "%s lies under no mount that the key %s may read",
                         fore_url_show(url).text, key->id);

    return fore_location_check(*location, error) == FORE_OK
               ? FORE_OK
               : fore_error_wrap(error, FORE_DENIED, "%s", fore_url_show(url).text);
}

/* The folder's URL as a new string, from which no link leads out of its mount. */
static enum fore_status confine(const struct fore_node_config *config, const struct fore_key *key,
                                const char *url, char **folder, struct fore_error *error)
{
    char *manifest = fore_url_join(url, FORE_MANIFEST_NAME);
    char *confined = NULL;
    struct fore_location location;
    enum fore_status status = locate(config, key, manifest, &location, error);

    if (status == FORE_OK)
        status = fore_location_locate(location, &confined, error);

    *folder = status == FORE_OK ? fore_url_parent(confined) : NULL;
    free((char *)location.key);
    free(confined);
    free(manifest);

    return status == FORE_OK && *folder == NULL ? fore_fail_memory(error) : status;
}

enum fore_status fore_stock_check(const struct fore_node_config *config, const struct fore_key *key,
                                  const char *url, struct fore_error *error)
{
    char *folder;
    enum fore_status status = confine(config, key, url, &folder, error);

    free(folder);
    return status;
}

static enum fore_status locate_manifest(struct fore_stock *stock, struct fore_error *error)
{
    char *url = fore_url_join(stock->url, FORE_MANIFEST_NAME);
    enum fore_status status = locate(stock->config, stock->key, url, &stock->manifest, error);

    free(url);
    return status;
}

/* From the origin, or else from the cold store that the config gives its mount. */
static enum fore_status load_description(const struct fore_stock *stock,
                                         struct fore_dataset *dataset, struct fore_error *error)
{
    struct fore_stores *stores = fore_namespace_stores(stock->room->space);
    const char *cold_store = stock->manifest.mount->cold_store;
    enum fore_status status = fore_dataset_load(dataset, stores, false, error);

    if (status != FORE_NOT_FOUND || cold_store[0] == 0 || dataset->index_url != NULL)
        return status;

    char *root = fore_confined_root(cold_store);
    char *url = root != NULL ? fore_url_join(root, stock->manifest.key) : NULL;

    free(dataset->folder_url);
    dataset->folder_url = url != NULL ? fore_url_parent(url) : NULL;
    free(root);
    free(url);

    return dataset->folder_url != NULL ? fore_dataset_load(dataset, stores, false, error)
                                       : fore_fail_memory(error);
}

static enum fore_status load_dataset(struct fore_stock *stock, struct fore_dataset **dataset,
                                     struct fore_error *error)
{
    struct fore_dataset *begun = NULL;
    const char *url = stock->url;
    enum fore_status status = fore_dataset_begin(&url, 1, NULL, "", &begun, error);

    if (status == FORE_OK)
        status = confine(stock->config, stock->key, url, &begun->folder_url, error);

    if (status == FORE_OK)
        status = locate_manifest(stock, error);

    if (status == FORE_OK && (status = load_description(stock, begun, error)) != FORE_OK)
        status = status == FORE_NOT_FOUND ? FORE_INVALID : FORE_UNAVAILABLE;

    /* From here on it names its shards as the client does. */
    if (status == FORE_OK) {
        free(begun->folder_url);
        if ((begun->folder_url = strdup(url)) == NULL)
            status = fore_fail_memory(error);
    }
    return fore_dataset_finish(begun, status, dataset, error);
}

static enum fore_status locate_shard(const struct fore_stock *stock, size_t shard,
                                     struct fore_location *location, struct fore_error *error)
{
    char *url = fore_dataset_shard_url(stock->dataset, shard);
    enum fore_status status = locate(stock->config, stock->key, url, location, error);

    free(url);
    return status;
}

static enum fore_status survey_shards(struct fore_stock *stock, struct fore_error *error)
{
    size_t count = stock->dataset->manifest.shard_count;
    enum fore_status status = FORE_OK;

    if (strcmp(stock->dataset->identity, stock->identity) != 0)
        return fore_fail(error, FORE_INVALID, "it has another dataset at %s than the trainer has",
                         stock->dataset->name.text);
    if ((stock->shards = calloc(count, sizeof *stock->shards)) == NULL)
        return fore_fail_memory(error);

    for (size_t shard = 0; status == FORE_OK && shard < count; shard++) {
        struct fore_location location;

        stock->shards[shard].object = fore_shard_object(stock->dataset, shard);
        status = locate_shard(stock, shard, &location, error);
        free((char *)location.key);
    }
    return status;
}

static void empty(struct fore_stock *stock)
{
    for (size_t i = 0; stock->shards != NULL && i < stock->dataset->manifest.shard_count; i++)
        fore_edition_close(stock->shards[i].edition);

    free(stock->shards);
    free((char *)stock->manifest.key);
    stock->manifest.key = NULL;
    fore_dataset_close(stock->dataset);
    stock->shards = NULL;
    stock->dataset = NULL;
}

/* After a failure, the next that holds it tries again. */
static enum fore_status fill(struct fore_stock *stock, struct fore_error *error)
{
    enum fore_status status = FORE_OK;

    pthread_mutex_lock(&stock->opening);

    if (stock->dataset == NULL && (status = load_dataset(stock, &stock->dataset, error)) == FORE_OK)
        status = survey_shards(stock, error);
    if (status != FORE_OK)
        empty(stock);

    pthread_mutex_unlock(&stock->opening);
    return status;
}

/* Needs the room's lock. NULL without memory. */
static struct fore_stock *find_or_make(struct fore_stockroom *room,
                                       const struct fore_node_config *config,
                                       const struct fore_key *key,
                                       const struct fore_contract_source *source)
{
    struct fore_stock *stock;

    for (stock = room->first; stock != NULL; stock = stock->next) {
        if (stock->key == key && !stock->is_spoiled && strcmp(stock->url, source->url) == 0 &&
            strcmp(stock->identity, source->identity) == 0)
            return stock;
    }

    size_t url_bytes = strlen(source->url) + 1;
    size_t identity_bytes = strlen(source->identity) + 1;

    if ((stock = calloc(1, sizeof *stock + url_bytes + identity_bytes)) == NULL)
        return NULL;

    stock->room = room;
    stock->config = config;
    stock->key = key;
    stock->url = memcpy(stock + 1, source->url, url_bytes);
    stock->identity = memcpy(stock->url + url_bytes, source->identity, identity_bytes);
    stock->next = room->first;
    pthread_mutex_init(&stock->opening, NULL);

    return room->first = stock;
}

enum fore_status fore_stock_hold(struct fore_stockroom *room, const struct fore_node_config *config,
                                 const struct fore_key *key,
                                 const struct fore_contract_source *source,
                                 struct fore_stock **stock, struct fore_error *error)
{
    pthread_mutex_lock(&room->lock);
    if ((*stock = find_or_make(room, config, key, source)) != NULL)
        (*stock)->references++;
    pthread_mutex_unlock(&room->lock);

    return *stock != NULL ? fill(*stock, error) : fore_fail_memory(error);
}

void fore_stock_release(struct fore_stock *stock)
{
    if (stock == NULL)
        return;

    struct fore_stock **at = &stock->room->first;

    pthread_mutex_lock(&stock->room->lock);
    bool is_last = --stock->references == 0;

    while (*at != stock)
        at = &(*at)->next;
    if (is_last)
        *at = stock->next;
    pthread_mutex_unlock(&stock->room->lock);

    if (is_last) {
        empty(stock);
        pthread_mutex_destroy(&stock->opening);
        free(stock);
    }
}

struct fore_dataset *fore_stock_dataset(const struct fore_stock *stock)
{
    return stock->dataset;
}

uint64_t fore_stock_object(const struct fore_stock *stock, size_t shard)
{
    return stock->shards[shard].object;
}

bool fore_stock_has_opened(const struct fore_stock *stock, size_t shard)
{
    return stock->shards[shard].edition != NULL;
}

/* What fails here is no refusal: the trainer reads the shard itself, and so learns the cause. */
static enum fore_status fail_shard(struct fore_stock *stock, size_t shard,
                                   const struct fore_edition *edition, enum fore_status status,
                                   struct fore_error *error)
{
    if (edition != NULL && status != FORE_INTERRUPTED) {
        stock->is_spoiled = true;
        fore_namespace_forget(stock->room->space, fore_edition_url(edition));
    }

    return fore_error_wrap(error, FORE_UNAVAILABLE, "%s",
                           fore_dataset_shard_name(stock->dataset, shard).text);
}

static bool is_as_named(const struct fore_manifest *manifest, size_t shard,
                        const struct fore_object_info *info)
{
    const char *version = manifest->shards[shard].version;

    return info->size_bytes == manifest->shards[shard].size_bytes &&
           (version == NULL || version[0] == 0 || strcmp(version, info->version) == 0);
}

/* Checksums vouch for a copy of a shard. Without them, only the very object will do. */
static bool is_as_indexed(const struct fore_manifest *manifest, size_t shard,
                          const struct fore_object_info *info)
{
    return manifest->has_checksums ? info->size_bytes == manifest->shards[shard].size_bytes
                                   : is_as_named(manifest, shard, info);
}

/* What the node remembers of a shard may be from before its dataset was packed anew. */
static enum fore_status open_edition(struct fore_stock *stock, size_t shard,
                                     struct fore_location location, struct fore_edition **edition,
                                     struct fore_error *error)
{
    const struct fore_manifest *manifest = &stock->dataset->manifest;
    struct fore_namespace *space = stock->room->space;
    enum fore_status status = fore_edition_open(space, location, 0, edition, error);

    if (status != FORE_OK || is_as_named(manifest, shard, fore_edition_info(*edition)))
        return status;

    fore_edition_close(*edition);
    *edition = NULL;
    return fore_edition_open(space, location, FORE_LOOKUP_AFRESH, edition, error);
}

enum fore_status fore_stock_open_shard(struct fore_stock *stock, size_t shard,
                                       struct fore_error *error)
{
    struct fore_edition *edition = NULL;
    struct fore_edition *none = NULL;
    struct fore_location location;

    if (fore_stock_has_opened(stock, shard))
        return FORE_OK;

    enum fore_status status = locate_shard(stock, shard, &location, error);

    if (status == FORE_OK)
        status = open_edition(stock, shard, location, &edition, error);
    free((char *)location.key);

    if (status == FORE_OK &&
        !is_as_indexed(&stock->dataset->manifest, shard, fore_edition_info(edition)))
        status = fore_fail(error, FORE_CHANGED, "it has changed since it was indexed");
    if (status != FORE_OK)
        status = fail_shard(stock, shard, edition, status, error);

    if (status != FORE_OK ||
        !atomic_compare_exchange_strong(&stock->shards[shard].edition, &none, edition))
        fore_edition_close(edition);
    return status;
}

bool fore_stock_is_local(const struct fore_stock *stock, size_t shard)
{
    struct fore_object *object = fore_edition_object(stock->shards[shard].edition);

    return object == NULL || fore_object_is_local(object);
}

bool fore_stock_wish(struct fore_stock *stock, size_t shard, uint64_t offset, uint64_t length,
                     uint64_t tick)
{
    struct fore_object *object = fore_edition_object(stock->shards[shard].edition);

    return object == NULL || fore_object_wish(object, offset, length, tick) >= offset + length;
}

enum fore_status fore_stock_read(struct fore_stock *stock, size_t shard,
                                 struct fore_placement field, void *data, struct fore_error *error)
{
    struct fore_edition *edition = stock->shards[shard].edition;
    enum fore_status status = fore_edition_read(edition, field.offset, field.length, data, error);

    fore_keeper_note_read(stock->room->keeper, stock->manifest);

    if (status == FORE_OK && stock->dataset->manifest.has_checksums &&
        fore_checksum(data, field.length) != field.checksum)
        status = fore_fail(error, FORE_CORRUPT, "a sample in it fails its checksum");

    return status == FORE_OK ? FORE_OK : fail_shard(stock, shard, edition, status, error);
}
