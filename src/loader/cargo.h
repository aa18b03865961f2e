/* The memory in which a batch's arrays travel to a GPU: a pinned block that the workers fill, and
 * its twin on the GPU. All of a loader's cargoes are laid out alike, and are used again. */

#ifndef FORE_LOADER_CARGO_H
#define FORE_LOADER_CARGO_H

#include "loader/config.h"

/* The place of one array. */
struct fore_bay {
    uint64_t offset;
    uint64_t row_bytes; /* 0 where there is no such array */
};

struct fore_column_bays {
    struct fore_bay data;
    struct fore_bay boxes;
    struct fore_bay positions;
    struct fore_image_options floats; /* what its pixels become, unless that is uint8 */
};

struct fore_stowage {
    struct fore_gpu_kernels kernels;
    uint64_t size_bytes;
    struct fore_bay valid;
    struct fore_bay sources;
    struct fore_column_bays *columns;
};

/* Keeps idle cargoes. It lives until it is closed and all of them are back. Thread-safe. */
struct fore_dock;

struct fore_cargo {
    const struct fore_stowage *stowage;
    uint8_t *host;
    uint8_t *device; /* once it has been readied */
    void *unloaded;  /* an event: whoever had it last has read the twin */

    struct fore_dock *dock;
    struct fore_cargo *next_idle;
};

/* NULL without memory. */
struct fore_dock *fore_dock_open(const struct fore_config *config, size_t idle_max);
void fore_dock_close(struct fore_dock *dock);

/* NULL without memory. */
struct fore_cargo *fore_cargo_take(struct fore_dock *dock);

/* Takes NULL. Work that reads the twin may still be queued, if `unloaded` follows it. */
void fore_cargo_give_back(struct fore_cargo *cargo);

/* Makes the twin, or waits until it may be written again. */
FORE_MUST_USE enum fore_status fore_cargo_ready(struct fore_cargo *cargo, struct fore_error *error);

/* False in a child of fork, where nothing but giving it back is allowed. */
bool fore_cargo_is_ours(const struct fore_cargo *cargo);

#endif
