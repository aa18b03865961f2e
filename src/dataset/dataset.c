/* Opens a dataset from whatever the user named: a folder with a manifest, or tars. */

#include "dataset/dataset.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/options.h"
#include "dataset/first_use.h"
#include "dataset/load.h"
#include "dataset/sample.h"
#include "dataset/tar_set.h"
#include "store/moved.h"

static bool path_ends_with(const char *url, const char *ending)
{
    size_t length = strncmp(url, "http", 4) == 0 ? strcspn(url, "?") : strlen(url);

    return length >= strlen(ending) &&
           strncasecmp(url + length - strlen(ending), ending, strlen(ending)) == 0;
}

const char *fore_archive_ending(const char *url)
{
    static const char *const endings[] = {".tar",  ".tar.gz", ".tgz",     ".tar.zst",
                                          ".tzst", ".tar.xz", ".tar.bz2", ".zip"};

    for (size_t i = 0; i < FORE_COUNT_OF(endings); i++) {
        if (path_ends_with(url, endings[i]))
            return endings[i];
    }
    return NULL;
}

static bool names_an_archive(const char *url)
{
    struct stat status;

    if (path_ends_with(url, "/" FORE_MANIFEST_NAME))
        return false;
    if (fore_url_is_path(url) && stat(url, &status) == 0)
        return !S_ISDIR(status.st_mode);

    return fore_archive_ending(url) != NULL;
}

static enum fore_status open_folder(struct fore_dataset *dataset, struct fore_stores *stores,
                                    struct fore_error *error)
{
    char *to = NULL;
    enum fore_status status = fore_dataset_load(dataset, stores, true, error);

    if (status != FORE_NOT_FOUND || dataset->index_url != NULL)
        return status;

    status = fore_signpost_follow(stores, dataset->folder_url, &to, error);
    if (status != FORE_OK)
        return status;

    free(dataset->folder_url);
    dataset->folder_url = to;
    status = fore_dataset_load(dataset, stores, true, error);

    return status == FORE_OK ? FORE_OK
                             : fore_error_wrap(error, status, "a lifecycle rule has moved it to %s",
                                               fore_url_show(to).text);
}

static enum fore_status open_urls(struct fore_dataset *dataset, const char *const *typed,
                                  size_t typed_count, struct fore_error *error)
{
    struct fore_counters counters = {0};
    struct fore_stores *stores = NULL;
    struct fore_tar_set tars = {0};

    enum fore_status status = fore_tar_set_expand(&tars, typed, typed_count, error);

    if (status == FORE_OK)
        status = fore_stores_open(&dataset->settings, &counters, &stores, error);

    if (status == FORE_OK) {
        const char *first = tars.urls.items[0];

        if (tars.urls.count > 1 || names_an_archive(first)) {
            dataset->is_indexed_here = true;
            status = fore_dataset_open_tars(dataset, stores, &tars, typed, typed_count, error);
        } else {
            dataset->folder_url = path_ends_with(first, "/" FORE_MANIFEST_NAME)
                                      ? fore_url_parent(first)
                                      : strdup(first);
            status = dataset->folder_url != NULL ? open_folder(dataset, stores, error)
                                                 : fore_fail_memory(error);
        }
    }

    fore_stores_close(stores);
    fore_tar_set_fini(&tars);
    return status;
}

static void describe(struct fore_dataset *dataset)
{
    const struct fore_manifest *manifest = &dataset->manifest;

    fore_digest_format(manifest->identity, dataset->identity);

    dataset->info = (struct fore_dataset_info){
        .url = dataset->name.text,
        .identity = dataset->identity,
        .sample_count = manifest->sample_count,
        .shard_count = manifest->shard_count,
        .stored_bytes = manifest->stored_bytes,
        .index_bytes = manifest->index_bytes,
        .has_checksums = manifest->has_checksums,
        .fields = fore_texts_items(&manifest->fields),
        .field_samples = manifest->field_samples,
        .field_count = manifest->fields.count,
        .classes = fore_texts_items(&manifest->classes),
        .class_count = manifest->classes.count,
    };
}

enum fore_status fore_dataset_begin(const char *const *urls, size_t url_count,
                                    const char *cache_dir, const char *nodes,
                                    struct fore_dataset **begun, struct fore_error *error)
{
    if (url_count == 0)
        return fore_fail(error, FORE_INVALID, "a dataset needs at least one URL");

    struct fore_dataset *dataset = *begun = calloc(1, sizeof *dataset);
    if (dataset == NULL)
        return fore_fail_memory(error);

    dataset->references = 1;
    dataset->index_descriptor = -1;
    dataset->name = fore_url_show(urls[0]);

    enum fore_status status = fore_settings_load(&dataset->settings, error);

    if (status == FORE_OK)
        status = fore_settings_set_nodes(&dataset->settings, nodes, error);

    return status == FORE_OK ? fore_settings_set_cache_dir(&dataset->settings, cache_dir, error)
                             : status;
}

enum fore_status fore_dataset_finish(struct fore_dataset *begun, enum fore_status status,
                                     struct fore_dataset **dataset, struct fore_error *error)
{
    if (status == FORE_OK) {
        describe(begun);
        *dataset = begun;
    } else if (begun != NULL) {
        fore_error_prefix(error, "opening dataset %s", begun->name.text);
        fore_dataset_close(begun);
    }
    return status;
}

enum fore_status fore_dataset_open(const char *const *urls, size_t url_count,
                                   const struct fore_dataset_options *given,
                                   struct fore_dataset **dataset, struct fore_error *error)
{
    struct fore_dataset_options options;
    struct fore_dataset *opened = NULL;

    enum fore_status status = fore_options_copy(&options, sizeof options, given, error);

    if (status == FORE_OK)
        status =
            fore_dataset_begin(urls, url_count, options.cache_dir, options.nodes, &opened, error);
    if (status == FORE_OK)
        status = open_urls(opened, urls, url_count, error);

    return fore_dataset_finish(opened, status, dataset, error);
}

void fore_dataset_ref(struct fore_dataset *dataset)
{
    dataset->references++;
}

void fore_dataset_close(struct fore_dataset *dataset)
{
    if (dataset == NULL || --dataset->references > 0)
        return;

    fore_single_reads_close(dataset->single_reads);
    fore_dataset_unload(dataset);
    fore_token_set_free(dataset->tokens);
    free(dataset->folder_url);
    free(dataset);
}

const struct fore_dataset_info *fore_dataset_describe(const struct fore_dataset *dataset)
{
    return &dataset->info;
}

char *fore_dataset_shard_url(const struct fore_dataset *dataset, size_t shard)
{
    const char *location = dataset->manifest.shards[shard].location;

    if (fore_url_is_path(location) || strstr(location, "://") != NULL)
        return strdup(location);
    return fore_url_join(dataset->folder_url, location);
}

struct fore_url_text fore_dataset_shard_name(const struct fore_dataset *dataset, size_t shard)
{
    char *url = fore_dataset_shard_url(dataset, shard);
    struct fore_url_text name = fore_url_show(url != NULL ? url : "a shard");

    free(url);
    return name;
}

uint64_t fore_dataset_page_bytes(const struct fore_dataset *dataset, size_t page)
{
    uint64_t pages_bytes = dataset->manifest.index_bytes - dataset->directory.length;

    return fore_min(FORE_INDEX_PAGE_BYTES, pages_bytes - page * FORE_INDEX_PAGE_BYTES);
}
