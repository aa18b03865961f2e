/* What the warmer's own files share. A running task has two threads: its scout turns wishes into
 * objects, some way ahead of its runner, which has their blocks fetched. One lock guards it all. */

#ifndef FORE_NAMESPACE_WARM_TASK_H
#define FORE_NAMESPACE_WARM_TASK_H

#include "base/region.h"
#include "base/thread.h"
#include "namespace/walk.h"

#define FORE_WARM_RUNNERS 8

struct fore_warm_task {
    struct fore_warmer *warmer;
    uint64_t added_ns;
    struct fore_observer observer; /* of its two threads */
    atomic_bool stopping;

    /* Only in one of fore_warmer_fetch, which has neither wishes nor a scout. */
    fore_block_claim *claim;
    void *claim_context;

    /* The earliest first. They are freed when it ends. */
    struct fore_wish *wishes;
    size_t wish_count;
    size_t wish_bytes;
    struct fore_region memory;

    /* The rest needs the lock. */
    struct fore_warm_report report;
    uint64_t deadline_ns; /* of what is fetched next */
    uint64_t slots_used;  /* of its window */
    bool held;            /* by a runner */

    pthread_cond_t changed;
    struct fore_find *first_find;
    struct fore_find *last_find;
    size_t find_count;
    bool scouting;

    struct fore_warm_task *next;
};

struct fore_warmer {
    struct fore_namespace *space;
    const struct fore_observer *observer;
    uint64_t connections;

    pthread_mutex_t lock;
    pthread_cond_t queued;
    struct fore_warm_task *tasks; /* the newest first */
    bool closing;

    pthread_t runners[FORE_WARM_RUNNERS];
    size_t runner_count;
};

/* A thread's function. It takes the task, and clears `scouting` at its end. */
void *fore_warm_scout(void *argument);

/* Returns once the scout has ended and all its finds are dealt with, or the task is stopping. */
void fore_warm_fetch(struct fore_warm_task *task);

/* Counts a failure. The task goes on, unless an origin is out of reach or memory has run out. */
void fore_warm_fail(struct fore_warm_task *task, const char *mount_name, const char *key,
                    enum fore_status status, const struct fore_error *error);

#endif
