/* The warmer's tasks, from their arrival until they are forgotten. */

#include "namespace/warm.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/observer.h"
#include "base/units.h"
#include "namespace/warm_task.h"

#define UNFINISHED_MAX 256
#define UNFINISHED_BYTES_MAX (128 * FORE_MIB)
#define HISTORY_MAX 256

/* So that a task which is needed soon goes before finds that nobody waits for. */
#define FINDS_WITHIN_NS (3600 * FORE_SECOND_NS)

struct mount_copy {
    const struct fore_mount *original;
    const struct fore_mount *copy;
    struct mount_copy *next;
};

/* Needs the lock. */
static void stop(struct fore_warm_task *task)
{
    task->stopping = true;
    pthread_cond_broadcast(&task->changed);
}

void fore_warm_fail(struct fore_warm_task *task, const char *mount_name, const char *key,
                    enum fore_status status, const struct fore_error *error)
{
    struct fore_warm_report *report = &task->report;

    pthread_mutex_lock(&task->warmer->lock);

    if (!task->stopping && report->failures++ == 0)
        fore_error_format(&report->first_failure, "s3://%s/%s: %s", mount_name, key,
                          error->message);
    if (status == FORE_UNAVAILABLE || status == FORE_NO_MEMORY || status == FORE_INTERRUPTED)
        stop(task);

    pthread_mutex_unlock(&task->warmer->lock);
}

static bool is_stopping(void *context)
{
    return ((struct fore_warm_task *)context)->stopping;
}

static void pass_on_warning(void *context, const char *message)
{
    const struct fore_observer *observer = ((struct fore_warm_task *)context)->warmer->observer;

    if (observer != NULL && observer->warn != NULL)
        observer->warn(observer->context, message);
}

static bool has_ended(const struct fore_warm_task *task)
{
    return task->report.state >= FORE_WARM_DONE && !task->held;
}

static void free_task(struct fore_warm_task *task)
{
    pthread_cond_destroy(&task->changed);
    fore_region_fini(&task->memory);
    free(task);
}

/* Needs the lock. The first word counts. */
static void conclude(struct fore_warm_task *task, enum fore_warm_state state)
{
    if (task->report.state < FORE_WARM_DONE) {
        task->report.state = state;
        task->report.elapsed_ns = fore_now_ns() - task->added_ns;
    }

    if (!task->held) {
        fore_region_fini(&task->memory);
        task->wishes = NULL;
    }
}

static void warn_of_outcome(const struct fore_warm_report *report)
{
    if (report->failures > 0)
        fore_warn("warming task %s failed: %s", report->id, report->first_failure.message);
    if (report->skipped_bytes > 0)
        fore_warn("warming task %s is larger than the cache of %s, so its last %s were left out",
                  report->id, fore_size_format(report->capacity_bytes).text,
                  fore_size_format(report->skipped_bytes).text);
}

static void run_task(struct fore_warm_task *task)
{
    struct fore_error error;
    pthread_t scout;

    fore_observer_set(&task->observer);

    enum fore_status status =
        fore_thread_start(&scout, "fore-scout", fore_warm_scout, task, &error);

    if (status == FORE_OK) {
        fore_warm_fetch(task);
        pthread_join(scout, NULL);
    } else {
        struct fore_location first = task->wishes[0].location;

        fore_warm_fail(task, first.mount->name, first.key, status, &error);
    }

    fore_find_free(task->first_find);
    task->first_find = NULL;

    warn_of_outcome(&task->report);
    fore_observer_set(NULL);
}

/* Needs the lock. */
static struct fore_warm_task *most_pressing(const struct fore_warmer *warmer)
{
    struct fore_warm_task *chosen = NULL;

    for (struct fore_warm_task *task = warmer->tasks; task != NULL; task = task->next) {
        if (task->report.state == FORE_WARM_QUEUED &&
            (chosen == NULL || task->deadline_ns <= chosen->deadline_ns))
            chosen = task;
    }
    return chosen;
}

static void *run_tasks(void *argument)
{
    struct fore_warmer *warmer = argument;

    pthread_mutex_lock(&warmer->lock);

    while (!warmer->closing) {
        struct fore_warm_task *task = most_pressing(warmer);

        if (task == NULL) {
            pthread_cond_wait(&warmer->queued, &warmer->lock);
            continue;
        }

        task->report.state = FORE_WARM_RUNNING;
        task->held = true;
        task->scouting = true;

        pthread_mutex_unlock(&warmer->lock);
        run_task(task);
        pthread_mutex_lock(&warmer->lock);

        task->held = false;
        conclude(task, task->report.failures > 0 ? FORE_WARM_FAILED : FORE_WARM_DONE);
    }

    pthread_mutex_unlock(&warmer->lock);
    return NULL;
}

enum fore_status fore_warmer_open(struct fore_namespace *space, struct fore_warmer **warmer,
                                  struct fore_error *error)
{
    struct fore_settings settings;
    enum fore_status status = fore_settings_load(&settings, error);

    if (status != FORE_OK)
        return status;

    struct fore_warmer *opened = calloc(1, sizeof *opened);

    if (opened == NULL)
        return fore_fail_memory(error);

    opened->space = space;
    opened->connections = settings.connections;
    opened->observer = fore_observer_set(NULL);
    fore_observer_set(opened->observer);

    pthread_mutex_init(&opened->lock, NULL);
    pthread_cond_init(&opened->queued, NULL);

    *warmer = opened;
    return FORE_OK;
}

void fore_warmer_close(struct fore_warmer *warmer)
{
    if (warmer == NULL)
        return;

    pthread_mutex_lock(&warmer->lock);
    warmer->closing = true;

    for (struct fore_warm_task *task = warmer->tasks; task != NULL; task = task->next)
        stop(task);

    pthread_cond_broadcast(&warmer->queued);
    pthread_mutex_unlock(&warmer->lock);

    for (size_t i = 0; i < warmer->runner_count; i++)
        pthread_join(warmer->runners[i], NULL);

    for (struct fore_warm_task *task; (task = warmer->tasks) != NULL;) {
        warmer->tasks = task->next;
        free_task(task);
    }

    pthread_cond_destroy(&warmer->queued);
    pthread_mutex_destroy(&warmer->lock);
    free(warmer);
}

/* A reload may take the original away. NULL without memory. */
static const struct fore_mount *copy_mount(struct fore_region *memory, struct mount_copy **copies,
                                           const struct fore_mount *original)
{
    for (struct mount_copy *known = *copies; known != NULL; known = known->next) {
        if (known->original == original)
            return known->copy;
    }

    struct mount_copy *made = fore_region_take(memory, sizeof *made);

    if (made == NULL)
        return NULL;

    *made = (struct mount_copy){original, fore_mounts_copy(memory, original, 1), *copies};
    *copies = made;
    return made->copy;
}

/* Takes pointers into one array, and keeps the order of equals. */
static int compare_urgency(const void *a, const void *b)
{
    const struct fore_wish *first = *(const struct fore_wish *const *)a;
    const struct fore_wish *second = *(const struct fore_wish *const *)b;

    return first->within_ns != second->within_ns ? fore_compare(first->within_ns, second->within_ns)
                                                 : (first > second) - (first < second);
}

static bool copy_wishes(struct fore_warm_task *task, const struct fore_wish *wishes, size_t count)
{
    const struct fore_wish **order = malloc(count * sizeof(void *));
    struct mount_copy *copies = NULL;

    task->wishes = fore_region_take(&task->memory, count * sizeof *wishes);
    task->wish_count = count;

    bool copied = order != NULL && task->wishes != NULL;

    for (size_t i = 0; copied && i < count; i++)
        order[i] = &wishes[i];
    if (copied)
        qsort(order, count, sizeof(void *), compare_urgency);

    for (size_t i = 0; copied && i < count; i++) {
        struct fore_wish *wish = &task->wishes[i];

        *wish = *order[i];
        task->wish_bytes += sizeof *wish + strlen(wish->location.key);

        wish->within_ns = fore_min(wish->within_ns, UINT64_MAX / 4);
        wish->location.mount = copy_mount(&task->memory, &copies, wish->location.mount);
        wish->location.key = fore_region_text(&task->memory, wish->location.key);
        copied = wish->location.mount != NULL && wish->location.key != NULL;
    }

    free(order);
    return copied;
}

/* Needs the lock. Forgets old tasks, and has a runner ready. */
static enum fore_status make_room(struct fore_warmer *warmer, size_t wish_bytes,
                                  struct fore_error *error)
{
    size_t unfinished = 0;
    size_t ended = 0;

    for (struct fore_warm_task **link = &warmer->tasks, *task; (task = *link) != NULL;) {
        if (has_ended(task) && ++ended >= HISTORY_MAX) {
            *link = task->next;
            free_task(task);
            continue;
        }

        unfinished += !has_ended(task);
        wish_bytes += has_ended(task) ? 0 : task->wish_bytes;
        link = &task->next;
    }

    if (unfinished >= UNFINISHED_MAX || wish_bytes > UNFINISHED_BYTES_MAX)
        return fore_fail(error, FORE_UNAVAILABLE,
                         "%zu tasks are unfinished, and there is no room for more; try again later",
                         unfinished);

    if (warmer->runner_count > unfinished || warmer->runner_count == FORE_WARM_RUNNERS)
        return FORE_OK;

    enum fore_status status = fore_thread_start(&warmer->runners[warmer->runner_count], "fore-warm",
                                                run_tasks, warmer, error);

    warmer->runner_count += status == FORE_OK;
    return status;
}

static enum fore_status enqueue(struct fore_warmer *warmer, struct fore_warm_task *task,
                                struct fore_warm_report *report, struct fore_error *error)
{
    pthread_mutex_lock(&warmer->lock);

    enum fore_status status = make_room(warmer, task->wish_bytes, error);

    if (status == FORE_OK) {
        task->deadline_ns = task->added_ns + task->wishes[0].within_ns;
        task->next = warmer->tasks;
        warmer->tasks = task;

        *report = task->report;
        pthread_cond_signal(&warmer->queued);
    }

    pthread_mutex_unlock(&warmer->lock);
    return status;
}

enum fore_status fore_warmer_add(struct fore_warmer *warmer, const char *owner,
                                 const struct fore_wish *wishes, size_t count,
                                 struct fore_warm_report *report, struct fore_error *error)
{
    uint64_t number;

    if (count == 0 || count > FORE_WARM_WISHES_MAX)
        return fore_fail(error, FORE_INVALID, "a task has 1 to %d intents", FORE_WARM_WISHES_MAX);
    if (getrandom(&number, sizeof number, 0) != (ssize_t)sizeof number)
        return fore_fail_errno(error, "choosing an id");

    struct fore_warm_task *task = calloc(1, sizeof *task);

    if (task == NULL)
        return fore_fail_memory(error);

    task->warmer = warmer;
    task->added_ns = fore_now_ns();
    task->observer =
        (struct fore_observer){sizeof task->observer, task, is_stopping, pass_on_warning, NULL};
    pthread_cond_init(&task->changed, NULL);

    snprintf(task->report.id, sizeof task->report.id, "%016" PRIx64, number);
    snprintf(task->report.owner, sizeof task->report.owner, "%s", owner);

    enum fore_status status = copy_wishes(task, wishes, count)
                                  ? enqueue(warmer, task, report, error)
                                  : fore_fail_memory(error);

    if (status != FORE_OK)
        free_task(task);
    return status;
}

static void unlink_task(struct fore_warm_task *task)
{
    struct fore_warm_task **link = &task->warmer->tasks;

    pthread_mutex_lock(&task->warmer->lock);
    while (*link != task)
        link = &(*link)->next;

    *link = task->next;
    pthread_mutex_unlock(&task->warmer->lock);
}

enum fore_status fore_warmer_fetch(struct fore_warmer *warmer, struct fore_find *finds,
                                   fore_block_claim *claim, void *context, struct fore_error *error)
{
    struct fore_warm_task task = {
        .warmer = warmer,
        .claim = claim,
        .claim_context = context,
        .report.state = FORE_WARM_RUNNING,
        .deadline_ns = fore_now_ns() + FINDS_WITHIN_NS,
        .changed = PTHREAD_COND_INITIALIZER,
        .first_find = finds,
    };

    for (struct fore_find *find = finds; find != NULL; find = find->next) {
        find->deadline_ns = task.deadline_ns;
        task.find_count++;
    }

    pthread_mutex_lock(&warmer->lock);
    task.next = warmer->tasks;
    warmer->tasks = &task;
    pthread_mutex_unlock(&warmer->lock);

    fore_warm_fetch(&task);
    unlink_task(&task);
    fore_find_free(task.first_find);

    *error = task.report.first_failure;
    return task.report.failures > 0 ? FORE_IO : FORE_OK;
}

/* These two need the lock. */
static struct fore_warm_task *task_of(const struct fore_warmer *warmer, const char *id)
{
    struct fore_warm_task *task = warmer->tasks;

    while (task != NULL && (task->claim != NULL || strcmp(task->report.id, id) != 0))
        task = task->next;
    return task;
}

static void describe(const struct fore_warm_task *task, struct fore_warm_report *report)
{
    *report = task->report;
    if (report->state < FORE_WARM_DONE)
        report->elapsed_ns = fore_now_ns() - task->added_ns;
}

bool fore_warmer_find(struct fore_warmer *warmer, const char *id, struct fore_warm_report *report)
{
    pthread_mutex_lock(&warmer->lock);
    const struct fore_warm_task *task = task_of(warmer, id);

    if (task != NULL)
        describe(task, report);
    pthread_mutex_unlock(&warmer->lock);
    return task != NULL;
}

void fore_warmer_list(struct fore_warmer *warmer, struct fore_buffer *reports)
{
    pthread_mutex_lock(&warmer->lock);

    for (const struct fore_warm_task *task = warmer->tasks; task != NULL; task = task->next) {
        struct fore_warm_report *report =
            task->claim == NULL ? fore_buffer_extend(reports, sizeof *report) : NULL;

        if (report != NULL)
            describe(task, report);
    }
    pthread_mutex_unlock(&warmer->lock);
}

void fore_warmer_cancel(struct fore_warmer *warmer, const char *id)
{
    pthread_mutex_lock(&warmer->lock);
    struct fore_warm_task *task = task_of(warmer, id);

    if (task != NULL) {
        stop(task);
        conclude(task, FORE_WARM_CANCELLED);
    }
    pthread_mutex_unlock(&warmer->lock);
}
