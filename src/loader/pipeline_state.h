/* What the files of a pipeline share. Steps pass through a ring of slots: one is released and its
 * batch framed, any worker fills runs of its rows, and the caller takes the oldest slot. */

#ifndef FORE_LOADER_PIPELINE_STATE_H
#define FORE_LOADER_PIPELINE_STATE_H

#include "loader/fill.h"
#include "loader/pipeline.h"

struct fore_slot {
    uint64_t number;
    struct fore_step *step;
    struct fore_delivery delivery;
    uint64_t bytes;
    struct fore_draft *draft;
    bool *bad; /* by row; each is written by the worker that fills the row */
    struct fore_consignment *consignment; /* where nodes send the rows */

    uint64_t rows_at_hand; /* all, once it is framed; or those that nodes have sent */
    uint64_t rows_taken;
    uint64_t rows_done;
    bool needs_mending;
    bool awaits_ferry;
    bool finished;

    uint64_t released_at_ns;
    uint64_t finished_at_ns;
    struct fore_stage_times times;

    struct fore_texts skips;

    enum fore_status status;
    struct fore_error error;
};

struct fore_worker {
    struct fore_pipeline *pipeline;
    struct fore_filler *filler;
    pthread_t thread;
};

/* The thread that drives one ferry. */
struct fore_pilot {
    struct fore_pipeline *pipeline;
    struct fore_ferry *ferry;
    pthread_t thread;
};

struct fore_pipeline {
    const struct fore_config *config;
    struct fore_budget budget;
    struct fore_batch_pool *pool;
    struct fore_observer observer;
    atomic_bool stopping;

    struct fore_planner planner;
    pthread_t planner_thread;
    bool planner_started;
    struct fore_worker *workers;
    size_t worker_count;
    struct fore_link *link; /* NULL unless it offloads */

    /* With a pacer comes a thread that releases steps on time, however busy the workers are.
     * Without one, they release the steps themselves. */
    struct fore_pacer *pacer;
    pthread_t releaser_thread;
    bool releaser_started;

    /* With ferries, a slot is finished only once its batch is on the GPU. */
    struct fore_pilot pilots[FORE_FERRIES_MAX];
    size_t pilot_count;
    const struct fore_observer *callers_observer;

    pthread_mutex_t lock;
    pthread_cond_t plan;
    pthread_cond_t release;
    pthread_cond_t work;
    pthread_cond_t ship;
    pthread_cond_t deliver;

    struct fore_step *first_to_fill;
    struct fore_step *last_to_fill;
    uint64_t unretired_steps;
    uint64_t planner_patience;
    enum fore_status planner_status;
    struct fore_error planner_error;
    uint64_t told_fallbacks;

    uint64_t slots_opened;
    uint64_t slots_delivered;
    uint64_t bytes_in_slots;
    struct fore_slot slots[];
};

static inline struct fore_slot *fore_slot_at(struct fore_pipeline *pipeline, uint64_t number)
{
    return &pipeline->slots[number % pipeline->budget.depth];
}

static inline void fore_pipeline_wake_releaser(struct fore_pipeline *pipeline)
{
    pthread_cond_signal(pipeline->pacer != NULL ? &pipeline->release : &pipeline->work);
}

/* These five need the lock. Unlike a finished one, a failed slot may still have workers in it: it
 * is never taken out. */
void fore_slot_fail(struct fore_pipeline *pipeline, struct fore_slot *slot, enum fore_status status,
                    const struct fore_error *error);
void fore_slot_fail_for_memory(struct fore_pipeline *pipeline, struct fore_slot *slot);

/* The first tells the planner that the slot's step is needed no more. */
void fore_slot_retire_step(struct fore_pipeline *pipeline, struct fore_slot *slot);
void fore_slot_finish(struct fore_pipeline *pipeline, struct fore_slot *slot);

/* Releases the next step, if there is one and it has room. Lets go of the lock in between. */
bool fore_pipeline_release(struct fore_pipeline *pipeline);

/* Threads. They are given the pipeline, a worker and a pilot. */
void *fore_pipeline_run_releaser(void *argument);
void *fore_pipeline_run_worker(void *argument);
void *fore_pipeline_run_pilot(void *argument);

#endif
