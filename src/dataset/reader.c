/* Reads a dataset through a cache. Every byte is checked where it is used: a page against the
 * directory, and a field against its record. */

#include "dataset/reader.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "dataset/documents.h"

#define NO_PAGE SIZE_MAX

struct slot {
    size_t page;
    uint8_t *bytes;
};

struct fore_reader {
    const struct fore_dataset *dataset;
    struct fore_cache *cache;
    struct fore_object *index;
    struct fore_object **shards;

    struct fore_intent **expected; /* by page */
    size_t expected_count;

    /* Neighbouring samples are asked for in runs, so the last page and shard are tried first. */
    size_t recent_page;
    uint64_t recent_first;
    uint64_t recent_end;
    size_t recent_shard;

    /* For token sequences, which have no index. */
    struct fore_documents *documents;
    char key[24];

    size_t slot_count;
    struct slot slots[];
};

static enum fore_status attach_index(struct fore_reader *reader, struct fore_error *error)
{
    const struct fore_dataset *dataset = reader->dataset;
    struct fore_object_spec spec = {dataset->index_url, dataset->manifest.index_bytes, NULL,
                                    dataset->manifest.identity};

    if (dataset->tokens != NULL) {
        reader->documents = fore_documents_open(dataset, reader->cache);
        return reader->documents != NULL ? FORE_OK : fore_fail_memory(error);
    }

    reader->expected = calloc(dataset->manifest.page_count + 1, sizeof(void *));
    if (reader->expected == NULL)
        return fore_fail_memory(error);

    return fore_cache_add_object(reader->cache, &spec, &reader->index, error);
}

enum fore_status fore_reader_open(const struct fore_dataset *dataset, struct fore_cache *cache,
                                  uint64_t memory_bytes, struct fore_reader **reader,
                                  struct fore_error *error)
{
    const struct fore_manifest *manifest = &dataset->manifest;
    size_t slot_count = fore_clamp(memory_bytes / FORE_INDEX_PAGE_BYTES, 1, manifest->page_count);
    struct fore_reader *opened = calloc(1, sizeof *opened + slot_count * sizeof opened->slots[0]);

    if (opened == NULL)
        return fore_fail_memory(error);

    opened->dataset = dataset;
    opened->cache = cache;
    opened->shards = calloc(manifest->shard_count, sizeof(void *));
    opened->slot_count = slot_count;

    for (size_t i = 0; i < slot_count; i++)
        opened->slots[i].page = NO_PAGE;

    enum fore_status status =
        opened->shards != NULL ? attach_index(opened, error) : fore_fail_memory(error);

    if (status != FORE_OK) {
        fore_reader_close(opened);
        return status;
    }

    *reader = opened;
    return FORE_OK;
}

static void release_page(struct fore_reader *reader, size_t page, uint64_t tick)
{
    reader->expected_count -= reader->expected[page] != NULL;
    fore_intent_release(reader->expected[page], tick);
    reader->expected[page] = NULL;
}

void fore_reader_close(struct fore_reader *reader)
{
    if (reader == NULL)
        return;

    for (size_t page = 0; reader->expected_count > 0; page++)
        release_page(reader, page, FORE_TICK_NEVER);
    for (size_t i = 0; i < reader->slot_count; i++)
        free(reader->slots[i].bytes);

    fore_object_unref(reader->index);
    fore_documents_close(reader->documents);
    free(reader->expected);
    free(reader->shards);
    free(reader);
}

static enum fore_status expect_page(struct fore_reader *reader, size_t page, uint64_t tick,
                                    struct fore_error *error)
{
    if (reader->expected[page] != NULL || reader->slots[page % reader->slot_count].page == page)
        return FORE_OK;

    struct fore_intent_spec spec = {reader->index, page * FORE_INDEX_PAGE_BYTES,
                                    fore_dataset_page_bytes(reader->dataset, page), .tick = tick};
    enum fore_status status = fore_intent_declare(&spec, &reader->expected[page], error);

    if (status != FORE_OK)
        return status;

    /* No sample can be asked for until its page is here. */
    fore_intent_hurry(reader->expected[page], spec.offset, spec.length);
    reader->expected_count++;
    return FORE_OK;
}

enum fore_status fore_reader_expect(struct fore_reader *reader, uint64_t first_sample,
                                    uint64_t count, uint64_t tick, struct fore_error *error)
{
    if (reader->dataset->tokens != NULL)
        return FORE_OK;

    struct fore_view directory = fore_buffer_view(&reader->dataset->directory);
    size_t page = fore_index_directory_find(directory, first_sample);
    size_t last = count > 1 ? fore_index_directory_find(directory, first_sample + count - 1) : page;
    enum fore_status status = FORE_OK;

    for (; status == FORE_OK && page <= last; page++)
        status = expect_page(reader, page, tick, error);
    return status;
}

static enum fore_status read_page(struct fore_reader *reader, size_t page, uint8_t *bytes,
                                  struct fore_error *error)
{
    struct fore_view directory = fore_buffer_view(&reader->dataset->directory);
    struct fore_intent *intent = reader->expected[page];
    struct fore_segment all = {page * FORE_INDEX_PAGE_BYTES,
                               fore_dataset_page_bytes(reader->dataset, page), bytes};

    for (int attempt = 0; attempt < 2; attempt++) {
        enum fore_status status = fore_intent_read(intent, &all, 1, FORE_CALLER_VERIFIES, error);

        if (status != FORE_OK ||
            fore_hash(bytes, all.length) == fore_index_directory_entry(directory, page).hash)
            return status;

        fore_intent_distrust(intent, all.offset, all.length);
    }
    return fore_fail(error, FORE_CORRUPT, "page %zu fails its checksum", page);
}

static enum fore_status load_page(struct fore_reader *reader, size_t page, uint64_t tick,
                                  struct fore_error *error)
{
    struct slot *slot = &reader->slots[page % reader->slot_count];

    if (slot->page == page)
        return FORE_OK;
    if (slot->bytes == NULL && (slot->bytes = malloc(FORE_INDEX_PAGE_BYTES)) == NULL)
        return fore_fail_memory(error);

    slot->page = NO_PAGE;

    enum fore_status status = expect_page(reader, page, tick, error);

    if (status == FORE_OK)
        status = read_page(reader, page, slot->bytes, error);
    release_page(reader, page, tick);

    slot->page = status == FORE_OK ? page : NO_PAGE;
    return status;
}

static void aim_at(struct fore_reader *reader, uint64_t sample)
{
    const struct fore_manifest *manifest = &reader->dataset->manifest;
    const struct fore_shard *shard = &manifest->shards[reader->recent_shard];
    struct fore_view directory = fore_buffer_view(&reader->dataset->directory);

    if (sample - shard->first_sample >= shard->sample_count)
        reader->recent_shard = fore_manifest_find_shard(manifest, sample);
    if (reader->dataset->tokens != NULL ||
        (sample >= reader->recent_first && sample < reader->recent_end))
        return;

    size_t page = fore_index_directory_find(directory, sample);

    reader->recent_page = page;
    reader->recent_first = fore_index_directory_entry(directory, page).first_sample;
    reader->recent_end = page + 1 < manifest->page_count
                             ? fore_index_directory_entry(directory, page + 1).first_sample
                             : manifest->sample_count;
}

static enum fore_status parse_record(const struct fore_reader *reader, uint64_t sample,
                                     struct fore_located *located, struct fore_error *error)
{
    const struct fore_manifest *manifest = &reader->dataset->manifest;
    size_t page = reader->recent_page;
    struct fore_view bytes = {reader->slots[page % reader->slot_count].bytes,
                              fore_dataset_page_bytes(reader->dataset, page)};
    struct fore_record record = fore_record_read(
        fore_index_page_record(bytes, sample - reader->recent_first), manifest->has_checksums);
    bool sound = true;

    located->shard = reader->recent_shard;
    located->key = record.key;
    located->document_starts = (struct fore_view){0};
    located->extent_count = 0;

    while (fore_record_next(&record, &located->extents[located->extent_count]))
        sound &= located->extents[located->extent_count++].field < manifest->fields.count;

    if (!sound || record.cursor.failed || record.end > manifest->shards[located->shard].size_bytes)
        return fore_fail(error, FORE_CORRUPT, "the record of sample %" PRIu64 " is malformed",
                         sample);
    return FORE_OK;
}

static enum fore_status locate_sequence(struct fore_reader *reader, uint64_t sample, uint64_t tick,
                                        struct fore_located *located, struct fore_error *error)
{
    const struct fore_token_set *set = reader->dataset->tokens;
    size_t file = reader->recent_shard;
    uint64_t sequence = sample - reader->dataset->manifest.shards[file].first_sample;

    snprintf(reader->key, sizeof reader->key, "%08" PRIu64, sample);

    located->shard = file;
    located->key = fore_view_of_text(reader->key);
    located->document_starts = (struct fore_view){0};
    located->extent_count = 1;
    located->extents[0] = fore_token_set_extent(set, file, sequence);

    if (!fore_token_set_uses_index(set))
        return FORE_OK;

    return fore_documents_find(reader->documents, file, sequence, tick, &located->document_starts,
                               error);
}

enum fore_status fore_reader_locate(struct fore_reader *reader, uint64_t sample, uint64_t tick,
                                    struct fore_located *located, struct fore_error *error)
{
    aim_at(reader, sample);

    if (reader->dataset->tokens != NULL)
        return locate_sequence(reader, sample, tick, located, error);

    enum fore_status status = load_page(reader, reader->recent_page, tick, error);

    if (status == FORE_OK)
        status = parse_record(reader, sample, located, error);
    if (status != FORE_OK)
        fore_error_prefix(error, "the index of %s", reader->dataset->name.text);
    return status;
}

enum fore_status fore_reader_shard(struct fore_reader *reader, size_t shard,
                                   struct fore_object **object, struct fore_error *error)
{
    const struct fore_manifest *manifest = &reader->dataset->manifest;
    enum fore_status status = FORE_OK;

    if (reader->shards[shard] == NULL) {
        char *url = fore_dataset_shard_url(reader->dataset, shard);

        /* Checksums vouch for a copy of a shard. Without them, only the very object will do. */
        struct fore_object_spec spec = {
            .url = url,
            .size_bytes = manifest->shards[shard].size_bytes,
            .version = manifest->has_checksums ? NULL : manifest->shards[shard].version,
            .content = manifest->identity,
        };

        status = url != NULL
                     ? fore_cache_add_object(reader->cache, &spec, &reader->shards[shard], error)
                     : fore_fail_memory(error);
        free(url);
    }

    *object = reader->shards[shard];
    if (status != FORE_OK)
        fore_error_prefix(error, "%s", fore_dataset_shard_name(reader->dataset, shard).text);
    return status;
}

void fore_reader_forget_shard(struct fore_reader *reader, size_t shard)
{
    reader->shards[shard] = NULL;
}

void fore_dataset_blame(const struct fore_dataset *dataset, size_t shard, struct fore_view key,
                        struct fore_error *error)
{
    fore_error_prefix(error, "%s, sample \"%.*s\"", fore_dataset_shard_name(dataset, shard).text,
                      FORE_VIEW_ARGUMENTS(key));
}

static bool checksums_match(const struct fore_fields_read *read)
{
    for (size_t i = 0; i < read->count; i++) {
        if (fore_checksum(read->segments[i].data, read->segments[i].length) != read->checksums[i])
            return false;
    }
    return true;
}

static enum fore_status read_and_check(const struct fore_fields_read *read,
                                       struct fore_error *error)
{
    for (int attempt = 0; attempt < 2; attempt++) {
        enum fore_status status = fore_intent_read(read->intent, read->segments, read->count,
                                                   FORE_CALLER_VERIFIES, error);

        if (status != FORE_OK || checksums_match(read))
            return status;

        const struct fore_segment *first = &read->segments[0];
        const struct fore_segment *last = &read->segments[read->count - 1];

        fore_intent_distrust(read->intent, first->offset,
                             last->offset + last->length - first->offset);
    }

    return fore_fail(error, FORE_CORRUPT,
                     "its bytes at the origin fail their checksum: the shard is damaged, or was "
                     "replaced after it was indexed");
}

enum fore_status fore_dataset_read_fields(const struct fore_dataset *dataset,
                                          const struct fore_fields_read *read,
                                          struct fore_error *error)
{
    enum fore_verification verification =
        read->is_confirmed_later ? FORE_CALLER_CONFIRMS : FORE_CACHE_VERIFIES;
    enum fore_status status =
        dataset->manifest.has_checksums
            ? read_and_check(read, error)
            : fore_intent_read(read->intent, read->segments, read->count, verification, error);

    if (status == FORE_CHANGED && dataset->tokens == NULL)
        fore_error_append(error, "; restore the shard, or index or pack the dataset again");
    if (status == FORE_NOT_FOUND && dataset->tokens == NULL)
        fore_error_append(error, "; if a lifecycle rule has moved the dataset, open it again");
    if (status != FORE_OK)
        fore_dataset_blame(dataset, read->shard, read->key, error);
    return status;
}
