/* The memory of batches. It is recycled, since fresh pages cost more than filling them does. */

#ifndef FORE_LOADER_BATCH_H
#define FORE_LOADER_BATCH_H

#include "loader/cargo.h"
#include "transform/parcel.h"

/* Lives until its loader and all of its batches are gone. Thread-safe. */
struct fore_batch_pool;

/* NULL without memory. */
struct fore_batch_pool *fore_batch_pool_open(const struct fore_config *config, size_t idle_max);
void fore_batch_pool_close(struct fore_batch_pool *pool);

/* A batch as its makers see it. The keys are the column after the config's last. */
struct fore_draft {
    struct fore_batch batch;
    bool *valid;
    int64_t *sources;
    uint64_t *seeds;
    struct fore_column *columns;
    struct fore_texts skips;
    bool is_blank; /* no row was good */

    /* On the way to a GPU. The cargo holds the columns whose rows have one size. */
    struct fore_cargo *cargo;
    struct fore_parcel **parcels; /* NULL unless the GPU is to decode */

    struct fore_batch_pool *pool;
    struct fore_dataset *dataset; /* owns the columns' names */
    void *memory;
    size_t capacity_bytes;
};

/* `varying_bytes` has an entry for each column and one for the keys. */
uint64_t fore_draft_bytes(const struct fore_config *config, uint64_t rows,
                          const uint64_t *varying_bytes);

/* Nothing in it is filled in but each column's first offset. NULL without memory. */
struct fore_draft *fore_draft_open(struct fore_batch_pool *pool, const struct fore_config *config,
                                   uint64_t rows, const uint64_t *varying_bytes);

/* Takes the texts over. */
void fore_draft_note_skips(struct fore_draft *draft, struct fore_texts skips);

/* From then on its pictures are decoded on the host. */
void fore_draft_drop_parcels(struct fore_draft *draft);

/* Holds NULL for a row that is decoded on the host. */
static inline struct fore_parcel **fore_draft_parcel(const struct fore_draft *draft, size_t column,
                                                     size_t row)
{
    return &draft->parcels[column * draft->batch.row_count + row];
}

static inline int64_t *fore_column_offsets(const struct fore_column *column)
{
    return (int64_t *)column->offsets;
}

static inline struct fore_image_box *fore_column_boxes(const struct fore_column *column)
{
    return (struct fore_image_box *)column->boxes;
}

#endif
