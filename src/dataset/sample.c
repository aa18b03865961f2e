/* Reads one sample by its number. A sample is one allocation: its fields, its key, their bytes. */

#include "dataset/sample.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/fork.h"
#include "base/thread.h"
#include "dataset/reader.h"

#define CACHE_BYTES (32 * FORE_MIB)
#define INDEX_BYTES (16 * FORE_MIB)

struct fore_single_reads {
    uint64_t generation;
    struct fore_counters counters;
    struct fore_cache *cache;

    pthread_mutex_t lock;
    struct fore_reader *reader;
};

void fore_single_reads_close(struct fore_single_reads *reads)
{
    if (reads == NULL || reads->generation != fore_fork_generation())
        return;

    fore_reader_close(reads->reader);
    fore_cache_close(reads->cache);
    pthread_mutex_destroy(&reads->lock);
    free(reads);
}

static enum fore_status get_reads(struct fore_dataset *dataset, struct fore_single_reads **reads,
                                  struct fore_error *error)
{
    *reads = dataset->single_reads;
    if (*reads != NULL && (*reads)->generation == fore_fork_generation())
        return FORE_OK;

    struct fore_single_reads *fresh = calloc(1, sizeof *fresh);
    if (fresh == NULL)
        return fore_fail_memory(error);

    struct fore_settings settings = dataset->settings;
    struct fore_cache_options options = {&settings, CACHE_BYTES, .counters = &fresh->counters};

    settings.cache_size_bytes = 0;
    fresh->generation = fore_fork_generation();
    pthread_mutex_init(&fresh->lock, NULL);

    enum fore_status status = fore_cache_open(&options, &fresh->cache, error);

    if (status == FORE_OK)
        status = fore_reader_open(dataset, fresh->cache, INDEX_BYTES, &fresh->reader, error);

    /* If another thread was quicker, this leaves what it made in `*reads`. */
    if (status == FORE_OK && atomic_compare_exchange_strong(&dataset->single_reads, reads, fresh))
        *reads = fresh;
    else
        fore_single_reads_close(fresh);
    return status;
}

/* The located views are moved into it, since the reader's own do not outlast the lock. */
static struct fore_sample *allocate_sample(const struct fore_dataset *dataset,
                                           struct fore_located *located)
{
    size_t count = located->extent_count;
    size_t bytes = sizeof(struct fore_sample) + count * sizeof(struct fore_sample_field);
    size_t header_bytes = bytes;

    for (size_t i = 0; i < count; i++)
        bytes += located->extents[i].length;

    struct fore_sample *sample =
        malloc(bytes + located->key.length + located->document_starts.length);
    if (sample == NULL)
        return NULL;

    struct fore_sample_field *fields = (struct fore_sample_field *)(sample + 1);
    uint8_t *next = (uint8_t *)sample + header_bytes;

    for (size_t i = 0; i < count; i++) {
        const struct fore_extent *extent = &located->extents[i];

        fields[i] = (struct fore_sample_field){dataset->manifest.fields.items[extent->field],
                                               {next, extent->length}};
        next += extent->length;
    }

    memcpy(next, located->key.data, located->key.length);
    located->key.data = next;
    next += located->key.length;

    if (located->document_starts.length > 0)
        memcpy(next, located->document_starts.data, located->document_starts.length);
    located->document_starts.data = next;

    *sample = (struct fore_sample){located->key, fields, count};
    return sample;
}

/* Replaces a token sequence as it is stored by one of int64. */
static enum fore_status decode_sequence(const struct fore_token_set *set,
                                        const struct fore_located *located,
                                        struct fore_sample **sample, struct fore_error *error)
{
    size_t count = set->has_positions ? 2 : 1;
    size_t row_bytes = set->length * sizeof(int64_t);
    struct fore_sample *decoded = malloc(
        sizeof *decoded + count * (sizeof *decoded->fields + row_bytes) + located->key.length);

    if (decoded == NULL)
        return fore_fail_memory(error);

    struct fore_sample_field *fields = (struct fore_sample_field *)(decoded + 1);
    int64_t *rows = (int64_t *)(fields + count);
    uint8_t *key = memcpy(rows + count * set->length, located->key.data, located->key.length);

    fore_token_set_decode(set, located->shard, (*sample)->fields[0].value.data,
                          located->document_starts, rows,
                          set->has_positions ? rows + set->length : NULL);

    for (size_t i = 0; i < count; i++)
        fields[i] = (struct fore_sample_field){i == 0 ? FORE_TOKENS_FIELD : FORE_POSITIONS_FIELD,
                                               {(uint8_t *)(rows + i * set->length), row_bytes}};

    *decoded = (struct fore_sample){{key, located->key.length}, fields, count};
    free(*sample);
    *sample = decoded;
    return FORE_OK;
}

static enum fore_status fill_sample(const struct fore_dataset *dataset, struct fore_cache *cache,
                                    struct fore_object *shard, const struct fore_located *located,
                                    const struct fore_sample *sample, struct fore_error *error)
{
    struct fore_segment segments[FORE_FIELDS_MAX];
    uint32_t checksums[FORE_FIELDS_MAX];
    struct fore_fields_read read = {
        located->shard, sample->key, NULL, segments, checksums, sample->field_count, false,
    };
    struct fore_intent_spec spec = {.object = shard, .offset = located->extents[0].offset};

    for (size_t i = 0; i < read.count; i++) {
        const struct fore_extent *extent = &located->extents[i];

        segments[i] = (struct fore_segment){extent->offset, extent->length,
                                            (void *)sample->fields[i].value.data};
        checksums[i] = extent->checksum;
        spec.length = extent->offset + extent->length - spec.offset;
    }

    enum fore_status status = fore_intent_declare(&spec, &read.intent, error);
    if (status != FORE_OK)
        return status;

    fore_cache_submit(cache);
    status = fore_dataset_read_fields(dataset, &read, error);
    fore_intent_release(read.intent, FORE_TICK_NEVER);
    return status;
}

enum fore_status fore_dataset_read(struct fore_dataset *dataset, uint64_t number,
                                   struct fore_sample **sample, struct fore_error *error)
{
    struct fore_single_reads *reads;
    struct fore_located located;
    struct fore_object *shard;

    if (number >= dataset->manifest.sample_count)
        return fore_fail(error, FORE_INVALID, "%s has no sample %" PRIu64 "; it has %" PRIu64,
                         dataset->name.text, number, dataset->manifest.sample_count);

    enum fore_status status = get_reads(dataset, &reads, error);
    if (status != FORE_OK)
        return status;

    pthread_mutex_lock(&reads->lock);
    status = fore_reader_locate(reads->reader, number, 0, &located, error);

    if (status == FORE_OK)
        status = fore_reader_shard(reads->reader, located.shard, &shard, error);

    *sample = status == FORE_OK ? allocate_sample(dataset, &located) : NULL;
    pthread_mutex_unlock(&reads->lock);

    if (status == FORE_OK)
        status = *sample != NULL
                     ? fill_sample(dataset, reads->cache, shard, &located, *sample, error)
                     : fore_fail_memory(error);

    fore_stores_tell(fore_cache_stores(reads->cache));

    if (status == FORE_OK && dataset->tokens != NULL)
        status = decode_sequence(dataset->tokens, &located, sample, error);

    /* The shard may be mended before the next read. */
    if (*sample != NULL && (status == FORE_CHANGED || status == FORE_CORRUPT)) {
        pthread_mutex_lock(&reads->lock);
        fore_reader_forget_shard(reads->reader, located.shard);
        pthread_mutex_unlock(&reads->lock);
    }

    if (status != FORE_OK) {
        free(*sample);
        *sample = NULL;
    }
    return status;
}

void fore_sample_free(struct fore_sample *sample)
{
    free(sample);
}
