/* What a herald's callers share with its thread. */

#ifndef FORE_SITES_HERALD_STATE_H
#define FORE_SITES_HERALD_STATE_H

#include "base/observer.h"
#include "base/thread.h"
#include "sites/clerk.h"
#include "sites/herald.h"

#define FORE_URGENT_STEPS_MAX 100

struct fore_notice {
    uint64_t serial;
    bool has_step;
    uint64_t step;
    struct fore_urgency urgency;
};

struct fore_herald {
    struct fore_series *series;
    struct fore_counters counters;
    struct fore_stores *stores;
    struct fore_contact *contact;
    struct fore_clerk *clerk; /* NULL for a store, whose engine books for itself */

    struct fore_schedule schedule;
    bool has_schedule;

    struct fore_observer observer;
    atomic_bool is_stopping;
    bool has_thread;
    pthread_t thread;

    struct {
        pthread_mutex_t lock;
        pthread_cond_t changed;

        struct fore_notice notices[FORE_URGENT_STEPS_MAX];
        _Atomic size_t notice_count;
        uint64_t serial;

        uint64_t due_ns; /* of the next attempt, or of the next reminder */
        uint64_t turns;  /* since the latest save */
        uint64_t failures;
        enum fore_status status; /* of the latest failure */
        struct fore_error error;

        uint64_t urgent_steps[FORE_URGENT_STEPS_MAX];
        uint64_t urgent_count; /* of all that there have been */
        struct fore_site_receipt receipt;
    } shared;

    struct {
        pthread_mutex_t lock;
        struct fore_buffer causes;
        struct fore_texts untold;
    } warnings;
};

/* Needs the lock. */
void fore_herald_add_notice(struct fore_herald *herald, struct fore_notice notice);

/* Needs the lock. Has the clerk book the copies, unless the site does that itself. */
void fore_herald_book(struct fore_herald *herald);

/* The herald's thread, which delivers the notices until the herald stops. */
void *fore_herald_work(void *argument);

#endif
