/* What every Forefeed call shares: its result, its error text and the calling thread's observer.
 * The library never prints, exits or installs a signal handler. */

#ifndef FOREFEED_BASE_H
#define FOREFEED_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FORE_API __attribute__((visibility("default")))
#define FORE_MUST_USE __attribute__((warn_unused_result))

enum fore_status {
    FORE_OK = 0,
    FORE_INVALID,     /* an argument, option or setting is wrong */
    FORE_NOT_FOUND,   /* no such object, bucket or dataset */
    FORE_DENIED,      /* the store refused these credentials, or its certificate is not trusted */
    FORE_EXISTS,      /* the destination is taken */
    FORE_CHANGED,     /* the object is no longer the version that was being read */
    FORE_CORRUPT,     /* stored bytes fail their checksum or break their format */
    FORE_BAD_SAMPLE,  /* a sample is stored intact, but lacks a field or cannot be decoded */
    FORE_UNAVAILABLE, /* the store cannot be reached, or failed on every attempt */
    FORE_UNSUPPORTED, /* valid, but beyond this store or this version */
    FORE_IO,          /* a system call failed */
    FORE_NO_MEMORY,
    FORE_INTERRUPTED,  /* the observer asked to stop */
    FORE_OUT_OF_RANGE, /* an array has no such row */
    FORE_ARCHIVED,     /* the object must be restored before it can be read */
};

#define FORE_ERROR_BYTES 2048

/* Filled in whenever a call returns anything but FORE_OK. */
struct fore_error {
    char message[FORE_ERROR_BYTES];
};

/* Borrowed bytes. */
struct fore_view {
    const uint8_t *data;
    size_t length;
};

struct fore_progress {
    const char *action; /* "packing", "indexing", "verifying" */
    uint64_t done_bytes;
    uint64_t total_bytes; /* 0 when it is not known */
    uint64_t samples;
    bool finished;
};

/* Hears from the calls that one thread makes, on that thread. Any function may be NULL. */
struct fore_observer {
    size_t size; /* sizeof(struct fore_observer) */
    void *context;

    /* Asked about ten times a second during a wait, and down to once where hundreds of threads are
     * waiting. True ends the call with FORE_INTERRUPTED. */
    bool (*interrupted)(void *context);
    void (*warn)(void *context, const char *message);
    void (*progress)(void *context, const struct fore_progress *progress);
};

/* Sets the calling thread's observer, which is borrowed until replaced. Returns the last one. */
FORE_API const struct fore_observer *fore_observer_set(const struct fore_observer *observer);

FORE_API const char *fore_version(void);

#ifdef __cplusplus
}
#endif

#endif
