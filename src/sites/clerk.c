/* Only the latest order counts. One that fails is not repeated, since each save gives another. */

#include "sites/clerk.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/observer.h"
#include "base/thread.h"

#define PATIENCE_NS (3 * FORE_SECOND_NS)

enum order {
    NOTHING,
    PUT,
    REMOVE
};

struct fore_clerk {
    const struct fore_series *series;
    const char *holder;
    const struct fore_observer *observer;
    pthread_t thread;

    struct {
        pthread_mutex_t lock;
        pthread_cond_t changed;
        enum order order;
        struct fore_booking booking;
        bool is_busy;
        bool is_closing;
    } shared;
};

static void carry_out(const struct fore_clerk *clerk, enum order order,
                      const struct fore_booking *booking)
{
    struct fore_error error;
    enum fore_status status = order == PUT
                                  ? fore_booking_put(clerk->series, clerk->holder, booking, &error)
                                  : fore_booking_remove(clerk->series, clerk->holder, &error);

    if (order == PUT && status != FORE_OK && status != FORE_INTERRUPTED)
        fore_warn("retention may not wait for its copies, as they cannot be booked: %s",
                  error.message);
}

static void *work(void *argument)
{
    struct fore_clerk *clerk = argument;

    fore_observer_set(clerk->observer);
    pthread_mutex_lock(&clerk->shared.lock);

    while (!clerk->shared.is_closing) {
        enum order order = clerk->shared.order;
        struct fore_booking booking = clerk->shared.booking;

        if (order == NOTHING) {
            pthread_cond_wait(&clerk->shared.changed, &clerk->shared.lock);
            continue;
        }

        clerk->shared.order = NOTHING;
        clerk->shared.booking = (struct fore_booking){0};
        clerk->shared.is_busy = true;
        pthread_mutex_unlock(&clerk->shared.lock);

        carry_out(clerk, order, &booking);
        fore_booking_fini(&booking);

        pthread_mutex_lock(&clerk->shared.lock);
        clerk->shared.is_busy = false;
        pthread_cond_broadcast(&clerk->shared.changed);
    }

    pthread_mutex_unlock(&clerk->shared.lock);
    return NULL;
}

enum fore_status fore_clerk_open(const struct fore_series *series, const char *holder,
                                 const struct fore_observer *observer, struct fore_clerk **clerk,
                                 struct fore_error *error)
{
    struct fore_clerk *opened = malloc(sizeof *opened);

    *clerk = NULL;
    if (opened == NULL)
        return fore_fail_memory(error);

    *opened = (struct fore_clerk){
        .series = series,
        .holder = holder,
        .observer = observer,
        .shared = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER},
    };

    enum fore_status status = fore_thread_start(&opened->thread, "fore-clerk", work, opened, error);

    if (status == FORE_OK)
        *clerk = opened;
    else
        free(opened);
    return status;
}

void fore_clerk_close(struct fore_clerk *clerk)
{
    if (clerk == NULL)
        return;

    pthread_mutex_lock(&clerk->shared.lock);
    clerk->shared.is_closing = true;
    pthread_cond_broadcast(&clerk->shared.changed);
    pthread_mutex_unlock(&clerk->shared.lock);

    pthread_join(clerk->thread, NULL);
    fore_booking_fini(&clerk->shared.booking);
    free(clerk);
}

void fore_clerk_order(struct fore_clerk *clerk, struct fore_booking *booking)
{
    pthread_mutex_lock(&clerk->shared.lock);
    fore_booking_fini(&clerk->shared.booking);

    clerk->shared.order = booking != NULL ? PUT : REMOVE;
    clerk->shared.booking = booking != NULL ? *booking : (struct fore_booking){0};

    pthread_cond_broadcast(&clerk->shared.changed);
    pthread_mutex_unlock(&clerk->shared.lock);
}

void fore_clerk_await(struct fore_clerk *clerk)
{
    uint64_t deadline_ns = fore_now_ns() + PATIENCE_NS;

    if (clerk == NULL)
        return;

    pthread_mutex_lock(&clerk->shared.lock);
    while ((clerk->shared.order != NOTHING || clerk->shared.is_busy) && fore_now_ns() < deadline_ns)
        fore_wait_until(&clerk->shared.changed, &clerk->shared.lock, deadline_ns);
    pthread_mutex_unlock(&clerk->shared.lock);
}
