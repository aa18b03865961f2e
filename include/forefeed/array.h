/* Arrays larger than memory, read by rows. docs/arrays.md describes them.
 * Every function is thread-safe, but for closing. An array is useless after fork: open it again. */

#ifndef FOREFEED_ARRAY_H
#define FOREFEED_ARRAY_H

#include <forefeed/base.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FORE_ARRAY_DIMENSIONS_MAX 32
#define FORE_ARRAY_WINDOW_MAX 1024

/* For a size whose 0 asks for the default. */
#define FORE_ARRAY_NO_BYTES 1

struct fore_array;
struct fore_array_window;
struct fore_array_view;

struct fore_array_options {
    size_t size; /* sizeof(struct fore_array_options) */

    const char *tensor; /* in safetensors files; may be NULL where they hold only one */

    /* For files with no header. Without `raw_row_count`, they must hold whole rows. */
    uint64_t raw_item_bytes;
    uint64_t raw_row_bytes;
    uint64_t raw_row_count;
    uint64_t raw_offset_bytes;

    bool writable;
    bool on_gpu;
    int gpu; /* its ordinal */

    uint64_t cache_bytes; /* all of the array's host memory; by default 1 GB */

    /* By default as much again, or a quarter of what is free if that is less. On the CPU there is
     * none by default; one that is given lies in ordinary memory, and only views use it. */
    uint64_t gpu_cache_bytes;

    uint64_t merge_gap_bytes; /* rows that are closer than this take one read */
    unsigned threads;

    /* For files that are not on a local disk, as for a loader. */
    const char *cache_dir;
    uint64_t disk_cache_bytes;
    const char *nodes;
};

struct fore_array_info {
    const char *url; /* of the first file, fit to be shown */

    /* As the file names it, such as "<f4" or "BF16". Raw files have "", and one dimension. */
    const char *type;
    size_t dimension_count;
    uint64_t shape[FORE_ARRAY_DIMENSIONS_MAX];
    uint64_t item_bytes;
    uint64_t row_bytes;

    uint64_t host_cache_rows;
    uint64_t gpu_cache_rows;
    uint64_t ring_slots; /* requests that kernels can have outstanding */
};

/* Where rows go. For an array on a GPU that is GPU memory, and the work is queued on the stream, a
 * cudaStream_t. Either way the rows are there when the call returns. */
struct fore_array_target {
    void *rows;
    void *stream;
};

/* The files, whose names may hold braces, follow each other along the first dimension. */
FORE_API FORE_MUST_USE enum fore_status fore_array_open(const char *const *urls, size_t url_count,
                                                        const struct fore_array_options *options,
                                                        struct fore_array **array,
                                                        struct fore_error *error);

/* Makes a local file of zeros, which take no room yet. It is safetensors if its name says so, with
 * one tensor, and else .npy; `type` is in that format's terms. */
FORE_API FORE_MUST_USE enum fore_status
fore_array_create(const char *path, const char *type, const uint64_t *shape, size_t dimension_count,
                  const char *tensor, struct fore_error *error);

/* Its windows and its view must have been closed. Does not flush. Takes NULL. */
FORE_API void fore_array_close(struct fore_array *array);

/* Deletes a writable array's files. It can then only be closed. */
FORE_API FORE_MUST_USE enum fore_status fore_array_remove(struct fore_array *array,
                                                          struct fore_error *error);

FORE_API const struct fore_array_info *fore_array_describe(const struct fore_array *array);

/* The counters, by number from 0. False past the last. */
FORE_API bool fore_array_counter(const struct fore_array *array, size_t number, const char **name,
                                 double *value);

/* A negative index counts from the end, and one outside the array is FORE_OUT_OF_RANGE. */
FORE_API FORE_MUST_USE enum fore_status
fore_array_gather(struct fore_array *array, const int64_t *indices, size_t count,
                  bool indices_on_gpu, struct fore_array_target target, struct fore_error *error);

/* Neighbouring rows, straight from storage: a scan pushes nothing out of the caches. */
FORE_API FORE_MUST_USE enum fore_status fore_array_read(struct fore_array *array,
                                                        uint64_t first_row, uint64_t row_count,
                                                        struct fore_array_target target,
                                                        struct fore_error *error);

/* These take host memory. Where an index repeats, its last row counts; where one is out of range,
 * nothing is written. Every later read sees the rows, and a flush makes them durable. */
FORE_API FORE_MUST_USE enum fore_status fore_array_scatter(struct fore_array *array,
                                                           const int64_t *indices, size_t count,
                                                           const void *rows,
                                                           struct fore_error *error);
FORE_API FORE_MUST_USE enum fore_status fore_array_write(struct fore_array *array,
                                                         uint64_t first_row, uint64_t row_count,
                                                         const void *rows,
                                                         struct fore_error *error);
FORE_API FORE_MUST_USE enum fore_status fore_array_flush(struct fore_array *array,
                                                         struct fore_error *error);

/* A queue of coming batches, whose rows are fetched in the background and kept until their last
 * use in it. One thread at a time may use a window. Closing takes NULL. */
FORE_API FORE_MUST_USE enum fore_status fore_array_window_open(struct fore_array *array,
                                                               struct fore_array_window **window,
                                                               struct fore_error *error);
FORE_API void fore_array_window_close(struct fore_array_window *window);

/* Copies the indices, which are on the host. A window holds up to FORE_ARRAY_WINDOW_MAX batches. */
FORE_API FORE_MUST_USE enum fore_status fore_array_window_push(struct fore_array_window *window,
                                                               const int64_t *indices, size_t count,
                                                               struct fore_error *error);

/* Gathers the oldest batch. Once its rows have been waited for, it leaves the window even if
 * the gather fails. */
FORE_API FORE_MUST_USE enum fore_status fore_array_window_take(struct fore_array_window *window,
                                                               struct fore_array_target target,
                                                               struct fore_error *error);

/* Starts serving kernels, and gives the pointer that forefeed/array.cuh takes. An array has one
 * view at a time. On the CPU its ring takes memory beyond `cache_bytes`.
 * A request fails after `timeout_ns` with no progress; 0 means 30 seconds. */
FORE_API FORE_MUST_USE enum fore_status fore_array_view_open(struct fore_array *array,
                                                             uint64_t timeout_ns,
                                                             struct fore_array_view **view,
                                                             struct fore_error *error);

/* The requests that kernels have posted, and that have no answer yet. Does not wait for the GPU. */
FORE_API size_t fore_array_view_outstanding(struct fore_array *array);

/* Waits for all of the GPU's work, stops serving, and returns the first failure that a kernel met.
 * On the CPU, the threads that use the view must have finished. A use after that is reported by the
 * next close or open. */
FORE_API FORE_MUST_USE enum fore_status fore_array_view_close(struct fore_array *array,
                                                              struct fore_error *error);

#ifdef __cplusplus
}
#endif

#endif
