/* Streams shuffled, decoded batches of a dataset. docs/loader.md explains every option. */

#ifndef FOREFEED_LOADER_H
#define FOREFEED_LOADER_H

#include <forefeed/dataset.h>
#include <forefeed/media.h>

#ifdef __cplusplus
extern "C" {
#endif

enum fore_field_kind {
    FORE_FIELD_RAW,
    FORE_FIELD_TEXT, /* checked to be UTF-8, without a byte order mark */
    FORE_FIELD_INTEGER,
    FORE_FIELD_IMAGE,
    FORE_FIELD_JSON, /* text that is checked to be JSON */
    FORE_FIELD_NPY,  /* raw, and checked to be a whole .npy file */
    FORE_FIELD_VIDEO,
    FORE_FIELD_AUDIO,
    FORE_FIELD_TOKENS,
};

#define FORE_COST_TERMS 4

/* Foretells what a field costs, for balancing. docs/balance.md says what the terms are. */
struct fore_cost_model {
    uint64_t picoseconds[FORE_COST_TERMS];
};

struct fore_field {
    const char *name;
    enum fore_field_kind kind;
    const struct fore_image_options *image; /* for an image or a video */
    const struct fore_video_options *video;
    const struct fore_audio_options *audio;
    const struct fore_cost_model *cost; /* NULL for the default of its kind */
};

/* Datasets with the same fields, each of which runs through epochs of its own. */
struct fore_mix {
    size_t size; /* sizeof(struct fore_mix) */
    struct fore_dataset *const *datasets;
    const double *weights; /* shares of the samples */
    size_t count;
    uint64_t samples; /* in an epoch; 0 for those of all the datasets together */
};

enum fore_offload {
    FORE_OFFLOAD_OFF,
    FORE_OFFLOAD_ON,   /* nodes decode pictures and clips, unless they are busy or would be late */
    FORE_OFFLOAD_AUTO, /* each sample is decoded where it is ready sooner */
};

enum fore_route {
    FORE_TO_HOST,
    FORE_TO_GPU,        /* columns whose rows have one size go to a GPU, ahead of the caller */
    FORE_DECODE_ON_GPU, /* and it decodes the JPEGs that it can */
};

/* As `prefetch`: each batch is begun as late as the caller's pace allows. */
#define FORE_PREFETCH_JUST_IN_TIME UINT64_MAX

/* Zero is the default of every member but `size` and `batch_size`. All of it is copied. */
struct fore_loader_options {
    size_t size;         /* sizeof(struct fore_loader_options) */
    uint64_t batch_size; /* for this rank */

    const struct fore_field *fields; /* none means all of them, raw, or the tokens */
    size_t field_count;

    enum fore_shuffle shuffle;
    uint64_t seed;
    uint64_t shuffle_window_bytes;
    uint64_t lanes;

    uint64_t rank;
    uint64_t world_size; /* 0 takes both from RANK and WORLD_SIZE, then from srun, else 0 and 1 */

    uint64_t epochs; /* nothing is fetched ahead for a later epoch */
    bool drop_last;
    bool balance;

    bool skip_bad_samples;
    double skip_limit; /* the share of bad samples past which skipping gives up */

    uint64_t threads;
    uint64_t memory_bytes;
    const char *cache_dir;
    uint64_t cache_bytes;
    bool no_cache_folder;
    const char *nodes; /* as for fore_dataset_open, but NULL takes those of the datasets */

    enum fore_offload offload;
    uint64_t prefetch; /* batches that are made ahead of the caller, as far as memory allows */

    enum fore_route route;
    int gpu; /* CUDA's number for it */
};

/* One field of every row. */
struct fore_column {
    const char *name;
    enum fore_field_kind kind;
    enum fore_type type;
    void *data; /* NULL where it is on a GPU, as are the positions: see fore_batch_unload */
    size_t data_bytes;

    const int64_t *offsets; /* where rows vary in length: row i is [offsets[i], offsets[i + 1]) */
    const struct fore_image_box *boxes; /* images and videos: what each row shows */
    int64_t *positions; /* tokens with boundaries: each one's place in its document */
};

/* The caller's for as long as it likes, even after the loader is closed. */
struct fore_batch {
    size_t row_count;
    const bool *valid; /* false for a repeat that pads a rank or replaces a skipped sample */
    const struct fore_column *keys;
    const struct fore_column *const *columns;
    size_t column_count;

    const int64_t *sources; /* each row's place among a mixture's datasets */
    const uint64_t *seeds;  /* for the caller's own augmentation: they follow the sample's epoch */
    const char *const *skips; /* what was wrong with each sample that was skipped */
    size_t skip_count;

    uint64_t epoch;
    bool ends_epoch;
};

/* GPU memory of the caller's, each with room for the array of that name. NULL leaves one out. */
struct fore_column_targets {
    void *data;
    struct fore_image_box *boxes;
    int64_t *positions;
};

struct fore_batch_targets {
    size_t size;  /* sizeof(struct fore_batch_targets) */
    void *stream; /* a CUstream or a cudaStream_t; NULL is the default one */
    bool *valid;
    int64_t *sources;
    const struct fore_column_targets *columns;
    size_t column_count;
};

struct fore_loader_info {
    uint64_t rank;
    uint64_t world_size;
    uint64_t threads;
    uint64_t steps_per_epoch;
    uint64_t epoch;
    uint64_t position; /* samples of this epoch delivered so far, over all ranks */
};

/* One thread at a time may use it. After fork, the child's copy goes on from where it stood. */
struct fore_loader;

FORE_API FORE_MUST_USE enum fore_status fore_loader_open(struct fore_dataset *dataset,
                                                         const struct fore_loader_options *options,
                                                         struct fore_loader **loader,
                                                         struct fore_error *error);

FORE_API FORE_MUST_USE enum fore_status
fore_loader_open_mix(const struct fore_mix *mix, const struct fore_loader_options *options,
                     struct fore_loader **loader, struct fore_error *error);

/* Takes NULL. */
FORE_API void fore_loader_close(struct fore_loader *loader);

/* Ends the loader's threads and frees its memory. It keeps its place, and starts again on demand.
 */
FORE_API void fore_loader_rest(struct fore_loader *loader);

/* Waits for the next batch. Epochs follow each other without end. After an error the loader has
 * not moved, and the next call tries the same batch again. */
FORE_API FORE_MUST_USE enum fore_status
fore_loader_next(struct fore_loader *loader, struct fore_batch **batch, struct fore_error *error);

/* Whether the next batch is made already. */
FORE_API bool fore_loader_is_ready(struct fore_loader *loader);

/* For a batch that went to a GPU. Queues the writing of its arrays on the stream, which includes
 * making floats of its pixels, and does not wait. It can be done once; until then, or until it is
 * freed, the batch holds pinned memory and GPU memory. Any thread may call it. */
FORE_API FORE_MUST_USE enum fore_status fore_batch_unload(struct fore_batch *batch,
                                                          const struct fore_batch_targets *given,
                                                          struct fore_error *error);

/* Any thread may call it. Takes NULL. */
FORE_API void fore_batch_free(struct fore_batch *batch);

/* Valid until the next call on the loader. */
FORE_API const struct fore_loader_info *fore_loader_describe(const struct fore_loader *loader);

/* Goes to a position in an epoch; 0 is its start. Going to where the loader stands costs nothing.
 */
FORE_API FORE_MUST_USE enum fore_status fore_loader_seek(struct fore_loader *loader, uint64_t epoch,
                                                         uint64_t position,
                                                         struct fore_error *error);

/* The state is JSON, the same on every rank, and loads at any world size or batch size. It is the
 * caller's to free, and NULL without memory. */
FORE_API char *fore_loader_save(const struct fore_loader *loader);
FORE_API FORE_MUST_USE enum fore_status
fore_loader_restore(struct fore_loader *loader, const char *state, struct fore_error *error);

/* The same, but a mixture may have other sources or weights. Those that remain keep their place. */
FORE_API FORE_MUST_USE enum fore_status fore_loader_restore_changed(struct fore_loader *loader,
                                                                    const char *state,
                                                                    struct fore_error *error);

/* Times the decoding of some samples, and gives a model for each field. The loader's own stay as
 * they are: every rank must be given the same. */
FORE_API FORE_MUST_USE enum fore_status fore_loader_fit_costs(const struct fore_loader *loader,
                                                              uint64_t sample_count,
                                                              struct fore_cost_model *models,
                                                              struct fore_error *error);

/* Gives the name and value of the nth counter, or NULL past the last. Any thread may call it. */
FORE_API const char *fore_loader_counter(const struct fore_loader *loader, size_t number,
                                         double *value);

#ifdef __cplusplus
}
#endif

#endif
