/* A task's scout: it walks the wishes, and queues what it finds for the runner. */

#include "namespace/warm_task.h"

#define FINDS_MAX 32768

/* Waits while the runner is far behind. */
static void hand_over(void *context, const struct fore_wish *wish, struct fore_find *find)
{
    struct fore_warm_task *task = context;
    struct fore_warm_report *report = &task->report;
    uint64_t bytes = find->end - find->offset;

    find->deadline_ns = task->added_ns + wish->within_ns;
    pthread_mutex_lock(&task->warmer->lock);

    while (task->find_count >= FINDS_MAX && !task->stopping)
        pthread_cond_wait(&task->changed, &task->warmer->lock);

    report->objects++;
    report->bytes += bytes;

    if (find->object == NULL || bytes == 0) {
        report->done_objects++;
        report->done_bytes += bytes;
        report->local_bytes += bytes;
    } else {
        *(task->first_find != NULL ? &task->last_find->next : &task->first_find) = find;
        task->last_find = find;
        task->find_count++;
        pthread_cond_broadcast(&task->changed);
        find = NULL;
    }

    pthread_mutex_unlock(&task->warmer->lock);
    fore_find_free(find);
}

static void fail(void *task, struct fore_location location, enum fore_status status,
                 const struct fore_error *error)
{
    fore_warm_fail(task, location.mount->name, location.key, status, error);
}

void *fore_warm_scout(void *argument)
{
    struct fore_warm_task *task = argument;
    struct fore_walk walk = {task->warmer->space, &task->stopping, task, hand_over, fail};

    fore_observer_set(&task->observer);
    fore_walk_run(&walk, task->wishes, task->wish_count);

    pthread_mutex_lock(&task->warmer->lock);
    task->scouting = false;
    task->report.surveyed = !task->stopping;
    pthread_cond_broadcast(&task->changed);
    pthread_mutex_unlock(&task->warmer->lock);
    return NULL;
}
