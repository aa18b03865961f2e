/* What a back end is, and what it sees. An accepted request becomes a job, and a job makes
 * attempts. A back end knows how to make one attempt; job.c decides how many, and when. */

#ifndef FORE_STORE_BACKEND_H
#define FORE_STORE_BACKEND_H

#include "net/environment.h"
#include "store/file_memo.h"
#include "store/store.h"
#include "store/workers.h"

#define FORE_SIZE_UNKNOWN UINT64_MAX
#define FORE_NOTE_BYTES 128

/* Seeds and members together, and those that have lately left. */
#define FORE_NODES_MAX 1280

/* What the back ends of one fore_stores share. */
struct fore_services {
    struct fore_settings settings;
    struct fore_counters *counters;
    struct fore_workers workers;
    struct fore_environment environment;
    struct fore_memos memos;
    struct fore_http *http;
    struct fore_s3 *s3;
    struct fore_hdfs *hdfs;
    struct fore_nodes *nodes; /* NULL without any */
    const struct fore_observer *observer;
    atomic_bool closing;
};

/* What route.c keeps of a job. All zeros is one that only ever goes to its origin. */
struct fore_route {
    const struct fore_backend *origin;

    /* Of the present round; NULL if that goes to the origin. */
    struct fore_node *node;
    uint64_t failed_probes;

    bool is_placed;  /* the round follows a cluster's chart */
    bool is_to_peer; /* from one member to another */

    /* Since the origin was last tried. */
    struct fore_tried {
        uint64_t bits[FORE_NODES_MAX / 64];
        size_t count;
    } tried;

    bool insists; /* on nodes that are down, since the origin is no better */
    bool stays_whole;
    bool awaits_chart; /* the round only waits for its node's probe */
    bool has_awaited_chart;

    const struct fore_node *missed; /* one that might have served it, but failed */
};

/* Why an attempt at a node failed, where that says nothing about the object. */
enum fore_fault {
    FORE_FAULT_NONE,
    FORE_FAULT_UNASKED,   /* its probe failed, or it has no such mount or block */
    FORE_FAULT_MISROUTED, /* its way was chosen on less than is known now */
    FORE_FAULT_REFUSED,
};

/* Once accepted, it belongs to the stores' thread. */
struct fore_job {
    struct fore_request *request;
    const struct fore_backend *backend; /* changes only between rounds */
    struct fore_route route;
    struct fore_services *services;
    struct fore_jobs *jobs;

    /* Random, and the same for all attempts, so that one can recognise another's work. */
    uint64_t token;

    /* For the back end to keep what it works out once. */
    char note[FORE_NOTE_BYTES];

    /* Of a FORE_READ or FORE_GET: the bytes wanted and in place, and where the next one goes. */
    uint64_t length_bytes;
    uint64_t received_bytes;
    size_t part;
    size_t part_used_bytes;

    /* Whether request->info describes the version that the received bytes came from. */
    bool pinned;

    struct fore_attempt *attempts[2];
    uint64_t rounds;
    uint64_t failures;
    uint64_t furthest_bytes;
    uint64_t progress_at_ns;
    uint64_t unreachable_since_ns; /* 0 if the last attempt reached the store */
    uint64_t retry_at_ns;
    bool hedged;

    /* request->status is final, and only attempts that are still to end keep the job alive. */
    bool decided;

    struct fore_job *previous;
    struct fore_job *next;
};

struct fore_attempt {
    struct fore_job *job;
    void *state; /* the back end's, `state_bytes` of zeros at first */

    /* The back end sets these before it ends the attempt. FORE_UNAVAILABLE is tried again. */
    struct fore_error error;
    uint64_t retry_after_ns;
    bool unreachable;
    enum fore_fault fault;

    /* The back end keeps this at the time of the store's last sign of life. */
    uint64_t heard_at_ns;

    /* It waits for something other than the store, which has a time limit of its own. */
    bool waiting;

    /* The offset in the object of the next byte that this attempt delivers. */
    uint64_t position;

    enum fore_status status;
    uint64_t started_at_ns;
    uint64_t first_byte_at_ns; /* 0 until it has delivered one */
    uint64_t own_bytes;
    uint64_t all_bytes_at_start;
    bool stopped;
    bool stalled;
    uint64_t silent_ns; /* once it is stalled */
    struct fore_attempt *next;
};

struct fore_backend {
    const char *prefix;
    const char *secure_prefix; /* optional */
    bool writable;
    size_t state_bytes;

    /* Optional. Runs on the submitting thread, and may refuse the request. */
    enum fore_status (*accept)(struct fore_job *job, struct fore_error *error);

    /* Leads to exactly one fore_attempt_end, on any thread, perhaps inside this call. */
    void (*start)(struct fore_attempt *attempt);

    /* Ends the attempt promptly, unless it has ended. NULL where attempts cannot be stopped; those
     * are neither timed out nor given a second request. */
    void (*stop)(struct fore_attempt *attempt);

    /* Optional. Appends what the URL alone does not say about where the object is. */
    enum fore_status (*identify)(struct fore_services *services, struct fore_buffer *identity,
                                 struct fore_error *error);
};

extern const struct fore_backend fore_file_backend;
extern const struct fore_backend fore_http_backend;
extern const struct fore_backend fore_s3_backend;
extern const struct fore_backend fore_hdfs_backend;
extern const struct fore_backend fore_node_backend;
extern const struct fore_backend fore_stripes_backend;

struct fore_services *fore_stores_services(struct fore_stores *stores);
struct fore_stores *fore_services_stores(struct fore_services *services);

/* NULL if there is none for the URL. */
const struct fore_backend *fore_backend_of(const char *url);

/* Hands the attempt back. The back end must not touch it, its state or its job afterwards. */
void fore_attempt_end(struct fore_attempt *attempt, enum fore_status status);

/* From any thread: starts the stores' thread, as the first request would. */
FORE_MUST_USE enum fore_status fore_services_start(struct fore_services *services,
                                                   struct fore_error *error);

/* From any thread: has the stores' thread run the task, unless the stores close first. */
void fore_services_post(struct fore_services *services, struct fore_task *task);

#endif
