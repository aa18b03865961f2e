/* One asynchronous interface over every place that holds bytes: files, S3, HDFS and HTTP(S).
 * Retries, time-outs and second requests happen behind it: a request that fails has failed for
 * good. Its error text gives the cause; the caller adds the name of the object. */

#ifndef FORE_STORE_STORE_H
#define FORE_STORE_STORE_H

#include <sys/stat.h>
#include <sys/uio.h>

#include "base/buffer.h"
#include "base/counters.h"
#include "base/settings.h"
#include "store/storage_class.h"

#define FORE_VERSION_BYTES 128

struct fore_object_info {
    uint64_t size_bytes;

    /* Changes when the object does: its ETag, or else its size and time. Empty if it has none. */
    char version[FORE_VERSION_BYTES];

    /* Since 1970. From FORE_STAT and listings, and 0 where the store does not say. */
    uint64_t modified_ns;
    enum fore_storage_class storage_class;
};

/* The threads and connections that serve all back ends. Thread-safe; useless after fork. */
struct fore_stores;

enum fore_operation {
    FORE_STAT,
    FORE_READ,
    FORE_GET,
    FORE_LIST,

    /* Those from here on change the store. */
    FORE_PUT,
    FORE_REMOVE,
    FORE_DISCARD,     /* for files and HDFS: what a page of leftovers names, but no folder in use */
    FORE_MAKE_FOLDER, /* this and the next three are for store/tree.h, which says what they do */
    FORE_REMOVE_FOLDER,
    FORE_RENAME,
    FORE_COPY,
    FORE_FACTOR, /* for store/hdfs_factor.h */
    FORE_UPLOAD_BEGIN,

    /* Those from here on take an `upload_id`. */
    FORE_UPLOAD_PART,
    FORE_UPLOAD_COMMIT,
    FORE_UPLOAD_ABORT,
};

struct fore_page;

/* The caller owns it, and leaves it and all that it points to alone until it is done. */
struct fore_request {
    enum fore_operation operation;
    const char *url;

    /* FORE_READ fills these parts, in order, from `offset` on. An object that ends sooner, or that
     * is not `version`, is FORE_CHANGED. Without a version, all bytes still come from one. */
    uint64_t offset;
    const struct iovec *parts;
    size_t part_count;
    const char *version;

    /* FORE_GET replaces this buffer's content with the whole object, if that is within the limit.
     * FORE_UPLOAD_BEGIN replaces it with the upload's id. */
    struct fore_buffer *result;
    uint64_t limit_bytes;

    /* FORE_LIST replaces this page with the next one of the folder `url`. */
    struct fore_page *page;

    /* What FORE_RENAME and FORE_COPY give the name `url`. A copy is of `version`, which has
     * `limit_bytes`. */
    const char *source;

    /* For store/guarded.h. Any but the standard class makes a copy keep its metadata. Such a copy,
     * and a FORE_REMOVE with a `version`, ask S3 to leave any other version alone. */
    enum fore_storage_class storage_class;

    /* What FORE_PUT and FORE_UPLOAD_PART write. Submitting it to S3 sums it, on that thread. */
    struct fore_view content;

    /* What an object keeps beside its bytes: lines of "name:value\n", sorted by name, with no other
     * control character. A name is in lower case: x-amz-meta-NAME, cache-control, expires, or
     * content-disposition, -encoding, -language or -type. FORE_PUT stores them, and an upload gets
     * them with both FORE_UPLOAD_BEGIN and FORE_UPLOAD_COMMIT. NULL or empty for none, and at most
     * 8 KiB. */
    const char *metadata;

    /* If it is set, FORE_STAT replaces this buffer's content with the object's metadata. */
    struct fore_buffer *found_metadata;

    /* FORE_PUT and FORE_UPLOAD_COMMIT end with FORE_EXISTS rather than replace an object. */
    bool exclusive;

    /* The id is plain text, and stays good in another process. A part has a number, from 1, and
     * the `offset` of its first byte; its `info` is its receipt. A commit takes all receipts. */
    const char *upload_id;
    uint32_t part_number;
    const struct fore_object_info *receipts;
    size_t receipt_count;

    /* What FORE_FACTOR sets. If it is 0, it is replaced with the file's instead. */
    uint64_t factor;

    /* Gives up within about a second on a store that cannot be reached, for a caller that has
     * something to fall back on. */
    bool impatient;

    /* A piece of a long copy. It gets no second request and is asked of no peer, and as a
     * part of an upload to a folder it is durable once it is done. */
    bool is_bulk;

    /* Called on one of the stores' threads, with no lock held. It must not block. */
    void (*done)(struct fore_request *request);
    void *context;

    enum fore_status status;
    struct fore_error error;
    struct fore_object_info info;
    bool range_ignored; /* the server sent all the bytes before `offset` too */

    atomic_bool cancelled; /* the stores' own */
};

/* Copies the settings and borrows the counters. Threads start when they are first needed. */
FORE_MUST_USE enum fore_status fore_stores_open(const struct fore_settings *settings,
                                                struct fore_counters *counters,
                                                struct fore_stores **stores,
                                                struct fore_error *error);

/* Ends unfinished requests with FORE_INTERRUPTED, promptly, and returns once all are done. */
void fore_stores_close(struct fore_stores *stores);

/* The stores warn when a node fails. The warning goes to this observer, on the stores' thread; it
 * is borrowed, may be NULL, and is set before the first request. */
void fore_stores_observe(struct fore_stores *stores, const struct fore_observer *observer);

/* Without one, a warning waits until a thread with an observer calls this, waits for a request or
 * closes the stores. */
void fore_stores_tell(struct fore_stores *stores);

/* An accepted request (FORE_OK) is done exactly once, never inside this call. A refused one is
 * never done, and has the cause in its own `error`. */
FORE_MUST_USE enum fore_status fore_stores_submit(struct fore_stores *stores,
                                                  struct fore_request *request);

/* Asks that a request end soon, with FORE_INTERRUPTED; a write may have happened all the same.
 * Does nothing to one that is already done, whose memory must still be there. */
void fore_stores_cancel(struct fore_stores *stores, struct fore_request *request);

/* FORE_UNSUPPORTED if the URL's store is read-only. Touches no store. */
FORE_MUST_USE enum fore_status fore_store_check_writable(const char *url, struct fore_error *error);

/* Appends what tells this object from every other: its URL and, for S3, the endpoint. */
FORE_MUST_USE enum fore_status fore_stores_identify(struct fore_stores *stores, const char *url,
                                                    struct fore_buffer *identity,
                                                    struct fore_error *error);

/* What the file store would report for a file. */
struct fore_object_info fore_object_info_of_file(const struct stat *status);

#endif
