/* A lease is the loader's hold on a run of neighbouring samples: where their fields lie, and the
 * intents that cover them. The planner owns all leases; workers only read resolved ones. */

#ifndef FORE_LOADER_LEASE_H
#define FORE_LOADER_LEASE_H

#include "loader/chooser.h"

#define FORE_FIELD_MISSING UINT64_MAX

/* The part of a lease that lies in one shard. */
struct fore_span {
    size_t shard;
    uint64_t offset;
    uint64_t end;
    struct fore_intent *intent; /* NULL where a node reads it */
};

struct fore_placement {
    uint64_t offset; /* or FORE_FIELD_MISSING */
    uint32_t length;
    uint32_t checksum;
};

struct fore_entry {
    uint32_t key_offset;
    uint32_t key_length;
    uint32_t starts_length; /* of its documents' starts, which follow the key */
    uint32_t span;
    struct fore_placement columns[]; /* in a timed loader, its cost follows them */
};

struct fore_lease {
    size_t source;
    uint64_t first_sample;
    uint64_t sample_count;
    uint64_t planned_rows;
    uint64_t latest_epoch; /* of its source, in which a row needs it */
    struct fore_lease *next_in_bucket;

    uint64_t stored_bytes; /* estimated until it is resolved */
    bool resolved;
    size_t entry_bytes;
    struct fore_buffer keys;
    struct fore_buffer spans;

    _Alignas(struct fore_entry) uint8_t entries[];
};

struct fore_row {
    struct fore_lease *lease;
    uint64_t sample;
    uint64_t seed;
    bool is_moved;
};

/* All leases, by their first sample. Zeros, with the first four members set, is a start. */
struct fore_leases {
    const struct fore_config *config;
    struct fore_reader *const *readers; /* by source */
    bool by_chunk;
    bool is_offloaded;

    struct fore_lease **buckets;
    size_t bucket_count;
    size_t count;
    size_t unresolved_count;
    uint64_t stored_bytes;
    uint64_t memory_bytes;
};

/* Every lease must have been ended. */
void fore_leases_fini(struct fore_leases *leases);

/* Counts one more row on the sample's lease. A new lease declares the index pages that it needs. */
FORE_MUST_USE enum fore_status fore_leases_take(struct fore_leases *leases,
                                                struct fore_chosen choice, uint64_t tick,
                                                struct fore_lease **lease,
                                                struct fore_error *error);

/* Reads the lease's records, which may wait, and declares its intents. */
FORE_MUST_USE enum fore_status fore_leases_resolve(struct fore_leases *leases,
                                                   struct fore_lease *lease, uint64_t tick,
                                                   struct fore_error *error);

void fore_leases_end(struct fore_leases *leases, struct fore_lease *lease, uint64_t next_tick);

/* Says where each of the config's columns lies in a sample. */
void fore_columns_place(const struct fore_config *config, size_t source,
                        const struct fore_located *located, struct fore_placement *columns);

static inline bool fore_columns_are_whole(const struct fore_config *config,
                                          const struct fore_placement *columns)
{
    for (size_t column = 0; column < config->column_count; column++) {
        if (columns[column].offset == FORE_FIELD_MISSING)
            return false;
    }
    return true;
}

static inline size_t fore_lease_entry_bytes(const struct fore_config *config)
{
    return sizeof(struct fore_entry) + config->column_count * sizeof(struct fore_placement) +
           (fore_config_is_timed(config) ? sizeof(uint64_t) : 0);
}

static inline struct fore_entry *fore_row_entry(struct fore_row row)
{
    size_t offset = (row.sample - row.lease->first_sample) * row.lease->entry_bytes;

    return (struct fore_entry *)(row.lease->entries + offset);
}

/* What the cost model foretells, in a timed loader. */
static inline uint64_t *fore_row_cost_ns(const struct fore_config *config, struct fore_row row)
{
    return (uint64_t *)&fore_row_entry(row)->columns[config->column_count];
}

static inline struct fore_span *fore_row_span(struct fore_row row)
{
    return (struct fore_span *)row.lease->spans.data + fore_row_entry(row)->span;
}

static inline struct fore_view fore_row_key(struct fore_row row)
{
    const struct fore_entry *entry = fore_row_entry(row);

    return (struct fore_view){row.lease->keys.data + entry->key_offset, entry->key_length};
}

static inline struct fore_view fore_row_document_starts(struct fore_row row)
{
    struct fore_view key = fore_row_key(row);

    return (struct fore_view){key.data + key.length, fore_row_entry(row)->starts_length};
}

#endif
