/* The stores' thread and its inbox. Other threads only post to the inbox; jobs, connections and
 * every `done` call stay on this one thread, which sleeps when there is nothing to do. */

#include "store/store.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "net/http.h"
#include "store/hdfs.h"
#include "store/job.h"
#include "store/metadata.h"
#include "store/nodes.h"
#include "store/page.h"
#include "store/route.h"
#include "store/s3.h"

/* Jobs and attempts are in the order of arrival. */
struct inbox {
    struct fore_job *first_job;
    struct fore_job *last_job;
    struct fore_attempt *first_ended;
    struct fore_attempt *last_ended;
    struct fore_task *tasks;
    bool review_wanted;
};

struct fore_stores {
    struct fore_services services; /* first, so that a job's services lead back here */
    struct fore_poller poller;
    struct fore_jobs jobs;

    struct {
        pthread_mutex_t lock;
        struct inbox inbox;
        bool asleep;
        bool started;
        pthread_t thread;
    } shared;
};

static const struct fore_backend *const backends[] = {&fore_file_backend, &fore_s3_backend,
                                                      &fore_http_backend, &fore_hdfs_backend};

static bool starts_with(const char *url, const char *prefix)
{
    return prefix != NULL && strncmp(url, prefix, strlen(prefix)) == 0;
}

const struct fore_backend *fore_backend_of(const char *url)
{
    for (size_t i = 0; i < FORE_COUNT_OF(backends); i++) {
        if (starts_with(url, backends[i]->prefix) || starts_with(url, backends[i]->secure_prefix))
            return backends[i];
    }
    return NULL;
}

static enum fore_status find_backend(const char *url, bool writing,
                                     const struct fore_backend **backend, struct fore_error *error)
{
    *backend = fore_backend_of(url);

    if (*backend == NULL)
        return fore_fail(error, FORE_INVALID,
                         "not an absolute path, or an s3://, http(s):// or (s)webhdfs:// URL");
    if (writing && !(*backend)->writable)
        return fore_fail(error, FORE_UNSUPPORTED,
                         "%.*s:// is read-only; write to a folder, s3:// or webhdfs://",
                         (int)strcspn(url, ":"), url);
    return FORE_OK;
}

/* Releases the lock, and makes sure that the thread sees what was put in the inbox. */
static void post(struct fore_stores *stores)
{
    bool asleep = stores->shared.asleep;

    stores->shared.asleep = false;
    pthread_mutex_unlock(&stores->shared.lock);

    if (asleep)
        fore_poller_wake(&stores->poller);
}

struct fore_services *fore_stores_services(struct fore_stores *stores)
{
    return &stores->services;
}

struct fore_stores *fore_services_stores(struct fore_services *services)
{
    return (struct fore_stores *)services;
}

void fore_attempt_end(struct fore_attempt *attempt, enum fore_status status)
{
    struct fore_stores *stores = fore_services_stores(attempt->job->services);
    struct inbox *inbox = &stores->shared.inbox;

    attempt->status = status;

    pthread_mutex_lock(&stores->shared.lock);
    *(inbox->first_ended == NULL ? &inbox->first_ended : &inbox->last_ended->next) = attempt;
    inbox->last_ended = attempt;
    post(stores);
}

void fore_services_post(struct fore_services *services, struct fore_task *task)
{
    struct fore_stores *stores = fore_services_stores(services);

    pthread_mutex_lock(&stores->shared.lock);
    task->next = stores->shared.inbox.tasks;
    stores->shared.inbox.tasks = task;
    post(stores);
}

static void work_through_inbox(struct fore_stores *stores)
{
    pthread_mutex_lock(&stores->shared.lock);
    struct inbox inbox = stores->shared.inbox;
    stores->shared.inbox = (struct inbox){0};
    pthread_mutex_unlock(&stores->shared.lock);

    while (inbox.tasks != NULL) {
        struct fore_task *task = inbox.tasks;

        inbox.tasks = task->next;
        task->run(task->context);
    }

    while (inbox.first_ended != NULL) {
        struct fore_attempt *attempt = inbox.first_ended;

        inbox.first_ended = attempt->next;
        fore_jobs_settle(&stores->jobs, attempt);
    }

    while (inbox.first_job != NULL) {
        struct fore_job *job = inbox.first_job;

        inbox.first_job = job->next;
        fore_jobs_begin(&stores->jobs, job);
    }

    if (inbox.review_wanted || fore_now_ns() >= stores->jobs.review_at_ns)
        fore_jobs_review(&stores->jobs);
}

/* Sleeps if the inbox is empty. Returns false once the stores are closing and all is done. */
static bool wait_for_events(struct fore_stores *stores, struct fore_ready *ready)
{
    const struct inbox *inbox = &stores->shared.inbox;
    uint64_t deadline_ns =
        fore_min(stores->jobs.review_at_ns, fore_http_deadline_ns(stores->services.http));

    pthread_mutex_lock(&stores->shared.lock);
    bool idle = inbox->first_job == NULL && inbox->first_ended == NULL && inbox->tasks == NULL &&
                !inbox->review_wanted;
    bool over = idle && stores->services.closing && stores->jobs.first == NULL;
    stores->shared.asleep = idle;
    pthread_mutex_unlock(&stores->shared.lock);

    if (over)
        return false;

    fore_poller_wait(&stores->poller, idle ? deadline_ns : 0, ready);

    pthread_mutex_lock(&stores->shared.lock);
    stores->shared.asleep = false;
    pthread_mutex_unlock(&stores->shared.lock);
    return true;
}

static void *serve(void *argument)
{
    struct fore_stores *stores = argument;
    struct fore_ready ready;

    while (wait_for_events(stores, &ready)) {
        fore_http_advance(stores->services.http, &ready);
        work_through_inbox(stores);
    }

    fore_http_close(stores->services.http);
    return NULL;
}

static uint64_t fresh_seed(void)
{
    uint64_t seed;

    if (getrandom(&seed, sizeof seed, GRND_NONBLOCK) == sizeof seed)
        return seed;

    return fore_seed_derive(fore_wall_ns(), (uint64_t)getpid());
}

enum fore_status fore_stores_open(const struct fore_settings *settings,
                                  struct fore_counters *counters, struct fore_stores **stores,
                                  struct fore_error *error)
{
    struct fore_stores *opened = calloc(1, sizeof *opened);

    *stores = NULL;
    if (opened == NULL)
        return fore_fail_memory(error);

    enum fore_status status = fore_poller_init(&opened->poller, error);
    if (status != FORE_OK) {
        free(opened);
        return status;
    }

    opened->services.settings = *settings;
    opened->services.counters = counters;
    opened->jobs.review_at_ns = FORE_NEVER;
    opened->jobs.random.state = fresh_seed();
    fore_workers_init(&opened->services.workers);
    pthread_mutex_init(&opened->shared.lock, NULL);

    struct fore_services *services = &opened->services;

    services->s3 = fore_s3_open();
    services->hdfs = fore_hdfs_open();
    status = fore_environment_init(&services->environment, error);

    if (services->s3 == NULL || services->hdfs == NULL)
        status = fore_fail_memory(error);
    if (status == FORE_OK)
        status = fore_http_open(&opened->poller, &services->environment, counters, &services->http,
                                error);
    if (status == FORE_OK)
        status = fore_nodes_open(services, &services->nodes, error);

    if (status == FORE_OK)
        *stores = opened;
    else
        fore_stores_close(opened);
    return status;
}

void fore_stores_close(struct fore_stores *stores)
{
    if (stores == NULL)
        return;

    pthread_mutex_lock(&stores->shared.lock);
    bool started = stores->shared.started;
    stores->services.closing = true;
    stores->shared.inbox.review_wanted = true;
    post(stores);

    if (started)
        pthread_join(stores->shared.thread, NULL);
    else
        fore_http_close(stores->services.http);

    /* First, since an errand may still be using the rest. */
    fore_workers_fini(&stores->services.workers);
    fore_stores_tell(stores);
    fore_nodes_close(stores->services.nodes);
    fore_memos_fini(&stores->services.memos);
    fore_s3_close(stores->services.s3);
    fore_hdfs_close(stores->services.hdfs);
    fore_environment_fini(&stores->services.environment);
    fore_poller_fini(&stores->poller);
    pthread_mutex_destroy(&stores->shared.lock);
    free(stores);
}

void fore_stores_observe(struct fore_stores *stores, const struct fore_observer *observer)
{
    stores->services.observer = observer;
}

void fore_stores_tell(struct fore_stores *stores)
{
    fore_nodes_tell(stores->services.nodes);
}

static enum fore_status prepare(struct fore_job *job, struct fore_error *error)
{
    struct fore_request *request = job->request;
    enum fore_operation operation = request->operation;
    enum fore_status status =
        find_backend(request->url, operation >= FORE_PUT, &job->backend, error);

    if (status == FORE_OK)
        status = fore_metadata_check(request->metadata, error);
    if (status != FORE_OK)
        return status;

    for (size_t i = 0; operation == FORE_READ && i < request->part_count; i++)
        job->length_bytes += request->parts[i].iov_len;
    if (operation == FORE_READ && request->offset > INT64_MAX - job->length_bytes)
        return fore_fail(error, FORE_INVALID, "the range ends past the largest possible offset");

    if (operation == FORE_GET || operation == FORE_UPLOAD_BEGIN)
        fore_buffer_clear(request->result);
    if (operation == FORE_STAT && request->found_metadata != NULL)
        fore_buffer_clear(request->found_metadata);
    if (operation == FORE_LIST)
        fore_buffer_clear(&request->page->entries);

    fore_route_begin(job);
    return job->backend->accept != NULL ? job->backend->accept(job, error) : FORE_OK;
}

/* Needs the lock. */
static enum fore_status start(struct fore_stores *stores, struct fore_error *error)
{
    enum fore_status status = FORE_OK;

    if (stores->services.closing)
        status = fore_fail(error, FORE_INTERRUPTED, "interrupted");
    else if (!stores->shared.started)
        status = fore_thread_start(&stores->shared.thread, "fore-store", serve, stores, error);

    stores->shared.started |= status == FORE_OK;
    return status;
}

enum fore_status fore_services_start(struct fore_services *services, struct fore_error *error)
{
    struct fore_stores *stores = fore_services_stores(services);

    pthread_mutex_lock(&stores->shared.lock);
    enum fore_status status = start(stores, error);
    pthread_mutex_unlock(&stores->shared.lock);
    return status;
}

static enum fore_status enqueue(struct fore_stores *stores, struct fore_job *job,
                                struct fore_error *error)
{
    struct inbox *inbox = &stores->shared.inbox;

    pthread_mutex_lock(&stores->shared.lock);

    enum fore_status status = start(stores, error);

    if (status == FORE_OK) {
        *(inbox->first_job == NULL ? &inbox->first_job : &inbox->last_job->next) = job;
        inbox->last_job = job;
    }

    post(stores);
    return status;
}

enum fore_status fore_stores_submit(struct fore_stores *stores, struct fore_request *request)
{
    struct fore_job *job = calloc(1, sizeof *job);

    assert(request->done != NULL);
    request->cancelled = false;
    request->info = (struct fore_object_info){0};

    if (job == NULL)
        return request->status = fore_fail_memory(&request->error);

    job->request = request;
    job->services = &stores->services;

    enum fore_status status = prepare(job, &request->error);

    if (status == FORE_OK)
        status = enqueue(stores, job, &request->error);
    if (status != FORE_OK) {
        request->status = status;
        free(job);
    }
    return status;
}

void fore_stores_cancel(struct fore_stores *stores, struct fore_request *request)
{
    request->cancelled = true;

    pthread_mutex_lock(&stores->shared.lock);
    stores->shared.inbox.review_wanted = true;
    post(stores);
}

enum fore_status fore_store_check_writable(const char *url, struct fore_error *error)
{
    const struct fore_backend *backend;

    return find_backend(url, true, &backend, error);
}

enum fore_status fore_stores_identify(struct fore_stores *stores, const char *url,
                                      struct fore_buffer *identity, struct fore_error *error)
{
    const struct fore_backend *backend;
    enum fore_status status = find_backend(url, false, &backend, error);

    if (status == FORE_OK && backend->identify != NULL)
        status = backend->identify(&stores->services, identity, error);
    if (status != FORE_OK)
        return status;

    fore_buffer_print(identity, "%s", url);
    return identity->failed ? fore_fail_memory(error) : FORE_OK;
}
