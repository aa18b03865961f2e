/* A GPU, through CUDA's driver, which is loaded on first use. Kernels travel as source and are
 * compiled by the user's own NVRTC, so building needs no toolkit and any driver will do.
 *
 * Every function is thread-safe, and leaves the calling thread's CUDA context as it was. A stream
 * is a CUstream or cudaStream_t; NULL is the default one. */

#ifndef FORE_DEVICE_CUDA_H
#define FORE_DEVICE_CUDA_H

#include "base/error.h"

struct fore_cuda;

/* Made by forefeed_cuda_source() in CMake. */
struct fore_cuda_source {
    const char *name;
    const char *text;
};

struct fore_cuda_traits {
    unsigned architecture; /* 90 for compute capability 9.0 */
    unsigned processors;
};

/* The GPU's primary context, which PyTorch uses too. It lasts as long as the process. */
FORE_MUST_USE enum fore_status fore_cuda_open(int ordinal, struct fore_cuda **cuda,
                                              struct fore_error *error);

struct fore_cuda_traits fore_cuda_traits(const struct fore_cuda *cuda);

/* Makes the context current, for calls into other libraries. Each success needs a leave. */
FORE_MUST_USE enum fore_status fore_cuda_enter(struct fore_cuda *cuda, struct fore_error *error);
void fore_cuda_leave(void);

FORE_MUST_USE enum fore_status fore_cuda_free_bytes(struct fore_cuda *cuda, uint64_t *free_bytes,
                                                    struct fore_error *error);

/* Freeing takes NULL, and waits for the GPU. */
FORE_MUST_USE enum fore_status fore_cuda_allocate(struct fore_cuda *cuda, size_t size_bytes,
                                                  void **memory, struct fore_error *error);
void fore_cuda_free(struct fore_cuda *cuda, void *memory);

/* Locks the host's own memory in place. Kernels then reach it at the same address. */
FORE_MUST_USE enum fore_status fore_cuda_pin(struct fore_cuda *cuda, void *memory,
                                             size_t size_bytes, struct fore_error *error);
void fore_cuda_unpin(struct fore_cuda *cuda, void *memory);

/* New memory of that kind. Freeing takes NULL. */
FORE_MUST_USE enum fore_status fore_cuda_allocate_pinned(struct fore_cuda *cuda, size_t size_bytes,
                                                         void **memory, struct fore_error *error);
void fore_cuda_free_pinned(struct fore_cuda *cuda, void *memory);

/* For a thread of our own: from here on, its calls spoil no graph that another is capturing. */
void fore_cuda_ignore_captures(struct fore_cuda *cuda);

/* It does not wait for the default stream. Closing takes NULL. */
FORE_MUST_USE enum fore_status fore_cuda_stream_open(struct fore_cuda *cuda, void **stream,
                                                     struct fore_error *error);
void fore_cuda_stream_close(struct fore_cuda *cuda, void *stream);

/* These queue work. Either end of a copy may be on the host. */
FORE_MUST_USE enum fore_status fore_cuda_copy(struct fore_cuda *cuda, void *stream, void *target,
                                              const void *source, size_t size_bytes,
                                              struct fore_error *error);
FORE_MUST_USE enum fore_status fore_cuda_fill(struct fore_cuda *cuda, void *stream, void *target,
                                              uint32_t word, size_t word_count,
                                              struct fore_error *error);

/* Finds an extern "C" kernel. A source is compiled once for each GPU, and must be static. */
FORE_MUST_USE enum fore_status fore_cuda_kernel(struct fore_cuda *cuda,
                                                const struct fore_cuda_source *source,
                                                const char *name, void **kernel,
                                                struct fore_error *error);

/* Queues a kernel with one parameter, which is copied from `argument`. */
FORE_MUST_USE enum fore_status fore_cuda_launch(struct fore_cuda *cuda, void *stream, void *kernel,
                                                unsigned blocks, unsigned threads, void *argument,
                                                struct fore_error *error);

FORE_MUST_USE enum fore_status fore_cuda_wait(struct fore_cuda *cuda, void *stream,
                                              struct fore_error *error);

/* An event marks a point in a stream. Waiting for it sleeps, where waiting for a stream spins, and
 * returns at once if it has never been recorded. Closing takes NULL. */
FORE_MUST_USE enum fore_status fore_cuda_event_open(struct fore_cuda *cuda, void **event,
                                                    struct fore_error *error);
void fore_cuda_event_close(struct fore_cuda *cuda, void *event);
FORE_MUST_USE enum fore_status fore_cuda_event_record(struct fore_cuda *cuda, void *event,
                                                      void *stream, struct fore_error *error);
FORE_MUST_USE enum fore_status fore_cuda_event_wait(struct fore_cuda *cuda, void *event,
                                                    struct fore_error *error);

/* Sleeps until a stream has done its work. */
FORE_MUST_USE static inline enum fore_status fore_cuda_drain(struct fore_cuda *cuda, void *stream,
                                                             void *event, struct fore_error *error)
{
    enum fore_status status = fore_cuda_event_record(cuda, event, stream, error);

    return status == FORE_OK ? fore_cuda_event_wait(cuda, event, error) : status;
}

/* For all streams. */
FORE_MUST_USE enum fore_status fore_cuda_wait_all(struct fore_cuda *cuda, struct fore_error *error);

#endif
