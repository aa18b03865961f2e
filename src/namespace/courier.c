/* Delivers pending writes, the oldest first. One that fails is tried again, ever less often. */

#include "base/clock.h"
#include "base/observer.h"
#include "namespace/backlog_state.h"
#include "namespace/register.h"
#include "store/url.h"

#define FIRST_DELAY_NS (250 * FORE_MILLISECOND_NS)
#define DOUBLINGS_MAX 7

/* If there is none, `*wake_ns` is when to look again. */
static struct fore_pending *choose(const struct fore_backlog *backlog, uint64_t *wake_ns)
{
    struct fore_pending *chosen = NULL;
    uint64_t now_ns = fore_now_ns();

    *wake_ns = now_ns + (FIRST_DELAY_NS << DOUBLINGS_MAX);

    for (size_t i = 0; i < backlog->count && !backlog->adopting; i++) {
        struct fore_pending *pending = fore_backlog_items(backlog)[i];

        if (pending->deposit == NULL || pending->sending != NULL || pending->holds > 0)
            continue;

        if (pending->retry_at_ns > now_ns)
            *wake_ns = fore_min(*wake_ns, pending->retry_at_ns);
        else if (chosen == NULL || pending->deposit->sequence < chosen->deposit->sequence)
            chosen = pending;
    }
    return chosen;
}

static enum fore_status send_deposit(struct fore_namespace *space,
                                     const struct fore_deposit *deposit, const char *url)
{
    struct fore_object_info arrival;
    struct fore_error error;
    enum fore_status status = fore_deposit_send(deposit, space->stores, url, &arrival, &error);

    if (status == FORE_OK)
        fore_register_note_delivery(space->known, url, arrival.version, deposit->info.version);
    else if (status != FORE_INTERRUPTED)
        fore_warn("%s is not yet at its origin, and will be tried again from %s: %s",
                  fore_url_show(url).text, deposit->folder, error.message);
    return status;
}

static void deliver(struct fore_backlog *backlog, struct fore_pending *pending)
{
    struct fore_deposit *deposit = pending->deposit;

    pending->sending = deposit;
    pthread_mutex_unlock(&backlog->lock);
    enum fore_status status = send_deposit(backlog->space, deposit, pending->url);
    pthread_mutex_lock(&backlog->lock);

    if (status == FORE_OK) {
        pending->failures = 0;
        pending->deposit = pending->deposit == deposit ? NULL : pending->deposit;
    } else {
        backlog->failed_deliveries++;
        pending->retry_at_ns =
            fore_now_ns() + (FIRST_DELAY_NS << fore_min(pending->failures++, DOUBLINGS_MAX));
    }

    /* It still counts as being sent, so nothing overtakes it before it is off the disk. */
    if (pending->deposit != deposit) {
        static const struct fore_deposit gone;

        pending->sending = &gone;
        fore_backlog_discard(backlog, pending, deposit);
    }

    pending->sending = NULL;
    fore_backlog_update(backlog, pending);
}

void *fore_courier_run(void *argument)
{
    struct fore_backlog *backlog = argument;
    struct fore_helper_observer observer;

    fore_helper_observer_set(&observer, backlog->space->observer, &backlog->stopping);
    pthread_mutex_lock(&backlog->lock);

    while (!backlog->stopping) {
        uint64_t wake_ns;
        struct fore_pending *pending = choose(backlog, &wake_ns);

        if (pending != NULL)
            deliver(backlog, pending);
        else
            fore_wait_until(&backlog->changed, &backlog->lock, wake_ns);
    }

    pthread_mutex_unlock(&backlog->lock);
    return NULL;
}
