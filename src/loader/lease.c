/* Leases. A span covers whole samples whichever fields are wanted, so that all loaders that
 * lease by the chunk cut the shards alike, and share the cache. */

#include "loader/lease.h"

#include <assert.h>
#include <stdlib.h>

#include "base/random.h"
#include "loader/budget.h"

#define LEAST_BUCKETS 1024

/* What the cache and the allocator keep for a lease's intent and blocks. */
#define BOOKKEEPING_BYTES 768

static struct fore_lease **bucket_of(const struct fore_leases *leases, uint64_t first_sample)
{
    return &leases->buckets[fore_mix(first_sample) & (leases->bucket_count - 1)];
}

static void link_lease(struct fore_leases *leases, struct fore_lease *lease)
{
    struct fore_lease **bucket = bucket_of(leases, lease->first_sample);

    lease->next_in_bucket = *bucket;
    *bucket = lease;
}

static bool grow(struct fore_leases *leases)
{
    struct fore_lease **old_buckets = leases->buckets;
    size_t old_count = leases->bucket_count;
    size_t new_count = fore_max(2 * old_count, LEAST_BUCKETS);
    struct fore_lease **new_buckets = calloc(new_count, sizeof(void *));

    if (new_buckets == NULL)
        return false;

    leases->buckets = new_buckets;
    leases->bucket_count = new_count;

    for (size_t i = 0; i < old_count; i++) {
        for (struct fore_lease *lease; (lease = old_buckets[i]) != NULL;) {
            old_buckets[i] = lease->next_in_bucket;
            link_lease(leases, lease);
        }
    }

    free(old_buckets);
    return true;
}

void fore_leases_fini(struct fore_leases *leases)
{
    assert(leases->count == 0);
    free(leases->buckets);
}

static uint64_t memory_of(const struct fore_lease *lease)
{
    return sizeof *lease + lease->sample_count * lease->entry_bytes + lease->keys.capacity +
           BOOKKEEPING_BYTES;
}

static void count_in(struct fore_leases *leases, const struct fore_lease *lease)
{
    leases->count++;
    leases->unresolved_count += !lease->resolved;
    leases->stored_bytes += lease->stored_bytes;
    leases->memory_bytes += memory_of(lease);
}

static void count_out(struct fore_leases *leases, const struct fore_lease *lease)
{
    leases->count--;
    leases->unresolved_count -= !lease->resolved;
    leases->stored_bytes -= lease->stored_bytes;
    leases->memory_bytes -= memory_of(lease);
}

enum fore_status fore_leases_take(struct fore_leases *leases, struct fore_chosen choice,
                                  uint64_t tick, struct fore_lease **lease,
                                  struct fore_error *error)
{
    struct fore_pick pick = choice.pick;
    const struct fore_order *order = &leases->config->mixture.strands[pick.source].order;

    /* A sample that was dealt to us comes without its neighbours, which are another rank's. */
    uint64_t run = leases->by_chunk && !choice.is_moved ? order->chunk_samples : 1;
    uint64_t first = pick.sample - pick.sample % run;
    uint64_t count = fore_min(run, order->sample_count - first);

    if (2 * leases->count >= leases->bucket_count && !grow(leases))
        return fore_fail_memory(error);

    for (*lease = *bucket_of(leases, first); *lease != NULL; *lease = (*lease)->next_in_bucket) {
        if ((*lease)->first_sample == first && (*lease)->source == pick.source &&
            (*lease)->sample_count == count) {
            (*lease)->planned_rows++;
            (*lease)->latest_epoch = pick.epoch;
            return FORE_OK;
        }
    }

    size_t entry_bytes = fore_lease_entry_bytes(leases->config);
    enum fore_status status =
        fore_reader_expect(leases->readers[pick.source], first, count, tick, error);

    if (status != FORE_OK)
        return status;
    if ((*lease = malloc(sizeof **lease + count * entry_bytes)) == NULL)
        return fore_fail_memory(error);

    **lease = (struct fore_lease){
        .source = pick.source,
        .first_sample = first,
        .sample_count = count,
        .planned_rows = 1,
        .latest_epoch = pick.epoch,
        .stored_bytes =
            count * fore_dataset_sample_bytes(leases->config->sources[pick.source].dataset),
        .entry_bytes = entry_bytes,
    };

    link_lease(leases, *lease);
    count_in(leases, *lease);
    return FORE_OK;
}

static size_t span_count(const struct fore_lease *lease)
{
    return lease->spans.length / sizeof(struct fore_span);
}

static struct fore_span *spans_of(const struct fore_lease *lease)
{
    return (struct fore_span *)lease->spans.data;
}

void fore_columns_place(const struct fore_config *config, size_t source,
                        const struct fore_located *located, struct fore_placement *columns)
{
    for (size_t column = 0; column < config->column_count; column++)
        columns[column] = (struct fore_placement){.offset = FORE_FIELD_MISSING};

    for (size_t i = 0; i < located->extent_count; i++) {
        const struct fore_extent *extent = &located->extents[i];
        uint16_t column = config->sources[source].column_of_field[extent->field];

        if (column != FORE_NO_COLUMN)
            columns[column] =
                (struct fore_placement){extent->offset, extent->length, extent->checksum};
    }
}

static bool add_entry(const struct fore_config *config, struct fore_row row,
                      const struct fore_located *located)
{
    struct fore_lease *lease = row.lease;
    struct fore_entry *entry = fore_row_entry(row);
    const struct fore_extent *last = &located->extents[located->extent_count - 1];
    struct fore_span *span = span_count(lease) > 0 ? &spans_of(lease)[span_count(lease) - 1] : NULL;

    if (span == NULL || span->shard != located->shard ||
        located->extents[0].offset < span->offset) {
        if ((span = fore_buffer_extend(&lease->spans, sizeof *span)) == NULL)
            return false;
        *span = (struct fore_span){.shard = located->shard, .offset = located->extents[0].offset};
    }
    span->end = fore_max(span->end, last->offset + last->length);

    entry->key_offset = (uint32_t)lease->keys.length;
    entry->key_length = (uint32_t)located->key.length;
    entry->starts_length = (uint32_t)located->document_starts.length;
    entry->span = (uint32_t)span_count(lease) - 1;

    fore_buffer_append(&lease->keys, located->key.data, located->key.length);
    if (entry->starts_length > 0)
        fore_buffer_append(&lease->keys, located->document_starts.data, entry->starts_length);

    fore_columns_place(config, lease->source, located, entry->columns);
    if (fore_config_is_timed(config))
        *fore_row_cost_ns(config, row) = fore_sample_cost_ns(config, lease->source, located);

    return !lease->keys.failed;
}

static enum fore_status read_entries(struct fore_leases *leases, struct fore_lease *lease,
                                     uint64_t tick, struct fore_error *error)
{
    struct fore_located located;

    for (uint64_t i = 0; i < lease->sample_count; i++) {
        struct fore_row row = {.lease = lease, .sample = lease->first_sample + i};
        enum fore_status status =
            fore_reader_locate(leases->readers[lease->source], row.sample, tick, &located, error);

        if (status != FORE_OK)
            return status;
        if (!add_entry(leases->config, row, &located))
            return fore_fail_memory(error);
    }
    return FORE_OK;
}

enum fore_status fore_leases_resolve(struct fore_leases *leases, struct fore_lease *lease,
                                     uint64_t tick, struct fore_error *error)
{
    const struct fore_dataset *dataset = leases->config->sources[lease->source].dataset;
    bool small_reads = fore_dataset_sample_bytes(dataset) < FORE_SMALL_SAMPLE_BYTES;

    count_out(leases, lease);

    enum fore_status status = read_entries(leases, lease, tick, error);

    lease->stored_bytes = 0;

    for (size_t i = 0; status == FORE_OK && i < span_count(lease); i++) {
        struct fore_span *span = &spans_of(lease)[i];
        struct fore_intent_spec spec = {NULL, span->offset, span->end - span->offset, tick,
                                        .small_reads = small_reads};

        lease->stored_bytes += spec.length;
        if (leases->is_offloaded)
            continue;

        status =
            fore_reader_shard(leases->readers[lease->source], span->shard, &spec.object, error);
        if (status == FORE_OK)
            status = fore_intent_declare(&spec, &span->intent, error);
    }

    lease->resolved = status == FORE_OK;
    count_in(leases, lease);
    return status;
}

void fore_leases_end(struct fore_leases *leases, struct fore_lease *lease, uint64_t next_tick)
{
    struct fore_lease **link = bucket_of(leases, lease->first_sample);

    while (*link != lease)
        link = &(*link)->next_in_bucket;

    *link = lease->next_in_bucket;
    count_out(leases, lease);

    for (size_t i = 0; i < span_count(lease); i++)
        fore_intent_release(spans_of(lease)[i].intent, next_tick);

    fore_buffer_fini(&lease->keys);
    fore_buffer_fini(&lease->spans);
    free(lease);
}
