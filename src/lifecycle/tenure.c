/* Tenures. A holder writes first and looks for a higher number afterwards, so one that was paused
 * past its time finds out before it changes anything more. Since a successor may still be on its
 * way then, a late holder has to win the next number itself. */

#include "lifecycle/tenure.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "checkpoint/beacon.h"
#include "net/reply.h"
#include "store/blocking.h"
#include "store/document.h"
#include "store/moved.h"
#include "store/url.h"

#define RENEWALS_IN_A_LIFE 5

struct fore_tenure {
    struct fore_stores *stores;
    char *folder;
    uint64_t number;
    uint64_t life_ns;

    pthread_mutex_t lock;
    uint64_t renewed_ns;
    enum fore_status status;
    struct fore_error error;
};

/* Unlike the monotonic clock, it runs while the machine sleeps. */
static uint64_t uptime_ns(void)
{
    return fore_clock_read_ns(CLOCK_BOOTTIME);
}

static char *url_of(const struct fore_tenure *tenure, uint64_t number)
{
    return fore_string_format("%s/%010" PRIu64, tenure->folder, number);
}

static enum fore_status note_number(void *context, const char *name,
                                    const struct fore_object_info *info, struct fore_error *error)
{
    uint64_t *highest = context;
    uint64_t number;

    (void)info;
    (void)error;

    if (fore_decimal_parse(name, &number))
        *highest = fore_max(*highest, number);
    return FORE_OK;
}

static enum fore_status put(const struct fore_tenure *tenure, uint64_t number, uint64_t until_ns,
                            struct fore_error *error)
{
    char *url = url_of(tenure, number);
    struct fore_buffer text = {0};

    fore_deadline_write(&text, until_ns);

    struct fore_request request = {.operation = FORE_PUT,
                                   .url = url,
                                   .content = fore_buffer_view(&text),
                                   .exclusive = number != tenure->number,
                                   .impatient = until_ns == 0};
    enum fore_status status = text.failed || url == NULL
                                  ? fore_fail_memory(error)
                                  : fore_store_run(tenure->stores, &request, 1, NULL, error);

    fore_buffer_fini(&text);
    free(url);
    return status;
}

static enum fore_status claim(struct fore_tenure *tenure, uint64_t number, struct fore_error *error)
{
    uint64_t began_ns = uptime_ns();
    uint64_t highest = 0;
    enum fore_status status = put(tenure, number, fore_wall_ns() + tenure->life_ns, error);

    if (status == FORE_OK)
        status = fore_store_list(tenure->stores, tenure->folder, note_number, &highest, error);
    if (status == FORE_EXISTS || (status == FORE_OK && highest != number))
        return fore_fail(error, FORE_EXISTS, "another runner has taken over");

    if (status == FORE_OK) {
        tenure->number = number;
        tenure->renewed_ns = began_ns;
    }
    return status;
}

static enum fore_status succeed(struct fore_tenure *tenure, uint64_t last, struct fore_error *error)
{
    char *url = url_of(tenure, last);
    enum fore_status status =
        url != NULL ? claim(tenure, last + 1, error) : fore_fail_memory(error);

    if (status == FORE_OK && last > 0)
        status = fore_store_remove(tenure->stores, url, error);

    free(url);
    return status;
}

/* The other half of its life is for clocks that differ. */
static enum fore_status renew(struct fore_tenure *tenure, struct fore_error *error)
{
    uint64_t renewed_ns = tenure->renewed_ns;
    uint64_t late_ns = renewed_ns + tenure->life_ns / 2;
    enum fore_status status =
        uptime_ns() < late_ns ? claim(tenure, tenure->number, error) : FORE_OK;

    if (status != FORE_OK || uptime_ns() < late_ns)
        return status;

    tenure->renewed_ns = renewed_ns;
    return succeed(tenure, tenure->number, error);
}

static enum fore_status check_over(const struct fore_tenure *tenure, uint64_t number,
                                   bool *was_abandoned, struct fore_error *error)
{
    char *url = url_of(tenure, number);
    struct fore_buffer text = {0};
    uint64_t until_ns = 0;
    enum fore_status status =
        url != NULL
            ? fore_store_get(tenure->stores, url, FORE_DOCUMENT_SMALL_BYTES, false, &text, error)
            : fore_fail_memory(error);
    uint64_t now_ns = fore_wall_ns();

    if (status == FORE_OK && fore_deadline_parse(fore_buffer_view(&text), &until_ns) &&
        until_ns > now_ns)
        status = fore_fail(error, FORE_EXISTS,
                           "another runner is at work; if it has died, its turn ends in %.0f s",
                           fore_seconds(until_ns - now_ns));

    *was_abandoned = until_ns != 0;
    fore_buffer_fini(&text);
    free(url);
    return status == FORE_NOT_FOUND ? fore_fail(error, FORE_EXISTS, "another runner is at work")
                                    : status;
}

static enum fore_status take(struct fore_tenure *tenure, bool *was_abandoned,
                             struct fore_error *error)
{
    uint64_t last = 0;
    enum fore_status status =
        fore_store_list(tenure->stores, tenure->folder, note_number, &last, error);

    if (status == FORE_OK && last > 0)
        status = check_over(tenure, last, was_abandoned, error);
    return status == FORE_OK ? succeed(tenure, last, error) : status;
}

enum fore_status fore_tenure_open(struct fore_stores *stores, const char *root, uint64_t life_ns,
                                  struct fore_tenure **tenure, bool *was_abandoned,
                                  struct fore_error *error)
{
    struct fore_tenure *opened = calloc(1, sizeof *opened);

    *tenure = NULL;
    *was_abandoned = false;
    if (opened == NULL)
        return fore_fail_memory(error);

    opened->stores = stores;
    opened->life_ns = life_ns;
    opened->folder = fore_url_join(root, FORE_LIFECYCLE_FOLDER "/tenures");
    pthread_mutex_init(&opened->lock, NULL);

    enum fore_status status =
        opened->folder != NULL ? take(opened, was_abandoned, error) : fore_fail_memory(error);

    opened->status = status;
    if (status == FORE_OK)
        *tenure = opened;
    else
        fore_tenure_close(opened);
    return status;
}

enum fore_status fore_tenure_confirm(struct fore_tenure *tenure, struct fore_error *error)
{
    if (tenure == NULL)
        return FORE_OK;

    pthread_mutex_lock(&tenure->lock);

    enum fore_status status = tenure->status;

    if (status == FORE_OK &&
        uptime_ns() - tenure->renewed_ns >= tenure->life_ns / RENEWALS_IN_A_LIFE)
        status = renew(tenure, &tenure->error);

    /* Another thread's failure may have interrupted this one. */
    if (status != FORE_INTERRUPTED)
        tenure->status = status;

    if (status != FORE_OK)
        *error = tenure->error;

    pthread_mutex_unlock(&tenure->lock);
    return status;
}

/* One that cannot be ended runs out. */
void fore_tenure_close(struct fore_tenure *tenure)
{
    if (tenure == NULL)
        return;

    const struct fore_observer *observer = fore_observer_set(NULL);

    if (tenure->status == FORE_OK)
        tenure->status = put(tenure, tenure->number, 0, &tenure->error);

    fore_observer_set(observer);
    pthread_mutex_destroy(&tenure->lock);
    free(tenure->folder);
    free(tenure);
}
