/* A relay is a read of one byte through the stores, which take it to the block's replica. That
 * member fetches the whole block to answer, and nothing more than the byte comes here. */

#include "namespace/warm_relay.h"

#include <stdlib.h>

#include "store/peers.h"

struct fore_relay {
    struct fore_warm_task *task;
    struct fore_request request;
    struct iovec part;
    uint8_t byte;
    bool is_done; /* needs the warmer's lock */
};

static struct fore_stores *stores_of(const struct fore_warm_task *task)
{
    return fore_namespace_stores(task->warmer->space);
}

bool fore_relay_is_needed(const struct fore_warm_task *task, const struct fore_find *find)
{
    return task->claim == NULL && find->version[0] != 0 &&
           !fore_stores_keep(stores_of(task), find->url, find->offset);
}

static void on_done(struct fore_request *request)
{
    struct fore_relay *relay = request->context;
    struct fore_warm_task *task = relay->task;
    pthread_mutex_t *lock = &task->warmer->lock;

    pthread_mutex_lock(lock);
    relay->is_done = true;
    pthread_cond_broadcast(&task->changed);
    pthread_mutex_unlock(lock);
}

enum fore_status fore_relay_open(struct fore_warm_task *task, const struct fore_find *find,
                                 struct fore_relay **relay, struct fore_error *error)
{
    struct fore_relay *opened = calloc(1, sizeof *opened);

    if (opened == NULL)
        return fore_fail_memory(error);

    opened->task = task;
    opened->part = (struct iovec){&opened->byte, 1};
    opened->request = (struct fore_request){
        .operation = FORE_READ,
        .url = find->url,
        .offset = find->offset,
        .parts = &opened->part,
        .part_count = 1,
        .version = find->version,
        .done = on_done,
        .context = opened,
    };

    enum fore_status status = fore_stores_submit(stores_of(task), &opened->request);

    if (status == FORE_OK) {
        *relay = opened;
    } else {
        *error = opened->request.error;
        free(opened);
    }
    return status;
}

static bool wait_for(struct fore_relay *relay, bool may_stop)
{
    struct fore_warm_task *task = relay->task;

    pthread_mutex_lock(&task->warmer->lock);

    while (!relay->is_done && !(may_stop && task->stopping))
        pthread_cond_wait(&task->changed, &task->warmer->lock);

    bool is_done = relay->is_done;

    pthread_mutex_unlock(&task->warmer->lock);
    return is_done;
}

enum fore_status fore_relay_await(struct fore_relay *relay, struct fore_error *error)
{
    if (!wait_for(relay, true))
        return fore_fail(error, FORE_INTERRUPTED, "interrupted");

    if (relay->request.status != FORE_OK)
        *error = relay->request.error;
    return relay->request.status;
}

void fore_relay_close(struct fore_relay *relay)
{
    if (relay == NULL)
        return;

    fore_stores_cancel(stores_of(relay->task), &relay->request);
    wait_for(relay, false);
    free(relay);
}

uint64_t fore_relay_scale_capacity(const struct fore_warm_task *task, uint64_t own_bytes)
{
    struct fore_chart *chart = fore_stores_hold_chart(stores_of(task));
    uint64_t members = 0;
    uint64_t total_weight = 0;
    uint64_t own_weight = 1;

    for (size_t i = 0; chart != NULL && i < fore_chart_member_count(chart); i++) {
        const struct fore_member *member = &fore_chart_members(chart)[i];

        members += !member->draining;
        total_weight += member->draining ? 0 : member->weight;
        if (strcmp(member->name, fore_stores_member_name(stores_of(task))) == 0)
            own_weight = member->weight;
    }

    uint64_t divisor = members > 0 ? own_weight * fore_min(chart->replicas, members) : 0;

    fore_chart_unref(chart);
    return divisor > 0 ? fore_scale(own_bytes, total_weight, divisor) : own_bytes;
}
