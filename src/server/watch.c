/* Counts requests, and samples the node once a second. Counting takes no lock: operations and
 * mounts get their tallies on first use, and keep them until the watch closes. */

#include "server/watch.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/thread.h"
#include "server/jobs.h"
#include "server/logins.h"
#include "server/node.h"
#include "server/status_cluster.h"

#define ROSTER_PLACES 4096

/* Entries by name. Each begins with its name, and is otherwise all zeros at first. */
struct roster {
    size_t entry_bytes;
    _Atomic(char *) places[ROSTER_PLACES];
};

struct operation_watch {
    char name[FORE_NAME_BYTES_MAX + 1];
    _Atomic uint64_t by_status[FORE_STATUS_LIMIT];
    struct fore_histogram latency;
};

struct mount_watch {
    char name[FORE_NAME_BYTES_MAX + 1];
    struct fore_meter meter;
};

struct fore_watch {
    struct fore_node *node;
    uint64_t started_ns;
    uint64_t started_wall_ns;

    struct roster operations;
    struct roster mounts;
    struct fore_meter all_mounts;
    struct fore_jobs *jobs;
    struct fore_logins *logins;
    struct fore_census *census;

    pthread_t sampler;

    struct {
        pthread_mutex_t lock;
        pthread_cond_t changed;
        bool closing;
        struct fore_chronicle *moments;
        uint64_t tick; /* of the newest */
    } shared;
};

/* NULL if there is no room or no memory for a new one. */
static void *find_entry(struct roster *roster, const char *name)
{
    size_t length = strnlen(name, FORE_NAME_BYTES_MAX);
    uint64_t hash = fore_hash(name, length);

    for (size_t probe = 0; probe < ROSTER_PLACES; probe++) {
        _Atomic(char *) *place = &roster->places[(hash + probe) % ROSTER_PLACES];
        char *entry = *place;

        if (entry == NULL) {
            char *fresh = calloc(1, roster->entry_bytes);

            if (fresh == NULL)
                return NULL;

            memcpy(fresh, name, length);
            if (atomic_compare_exchange_strong(place, &entry, fresh))
                return fresh;
            free(fresh);
        }

        if (strncmp(entry, name, FORE_NAME_BYTES_MAX) == 0)
            return entry;
    }

    return NULL;
}

static struct fore_transform_figures read_transforms(const struct fore_watch *watch)
{
    const struct fore_transform_gauges *gauges = &watch->node->transform_gauges;

    return (struct fore_transform_figures){
        .outcomes = fore_jobs_sum_outcomes(watch->jobs),
        .consumers = gauges->consumers,
        .queued_bytes = gauges->queued_bytes,
        .running = gauges->running,
        .lost_processes = gauges->lost_processes,
        .busy_per_mille = gauges->busy_per_mille,
        .is_busy = gauges->is_busy,
    };
}

/* Also fills `tiering`, which is too large to keep for each moment. */
static struct fore_moment take_moment(struct fore_watch *watch, struct fore_tiering_report *tiering)
{
    struct fore_node *node = watch->node;

    fore_cache_report_tiers(fore_namespace_cache(node->space), tiering);

    struct fore_moment moment = {
        .report = fore_namespace_report(node->space),
        .tier_flow = fore_tier_flow_of(tiering),
        .connections = fore_node_connections(node),
        .transforms = read_transforms(watch),
    };

    /* After the report, which may have waited for a lock. */
    moment.time_ns = fore_now_ns();
    moment.traffic = fore_meter_read(&watch->all_mounts);
    moment.origin_latency = fore_spread_of(&node->counters.origin_latency);

    for (size_t i = 0; i < FORE_COUNTER_COUNT; i++)
        moment.counters[i] = node->counters.values[i];
    return moment;
}

static void *sample(void *argument)
{
    struct fore_watch *watch = argument;
    uint64_t due_ns = watch->started_ns + FORE_SECOND_NS;

    pthread_mutex_lock(&watch->shared.lock);

    while (!watch->shared.closing) {
        if (fore_now_ns() < due_ns) {
            fore_wait_until(&watch->shared.changed, &watch->shared.lock, due_ns);
            continue;
        }

        struct fore_tiering_report tiering;
        struct fore_moment moment = take_moment(watch, &tiering);

        watch->shared.tick++;
        fore_chronicle_add(watch->shared.moments, watch->shared.tick, &moment);
        fore_jobs_sample(watch->jobs, watch->shared.tick, moment.time_ns);

        /* After a pause, go on from now rather than catch up. */
        due_ns = fore_max(due_ns + FORE_SECOND_NS, moment.time_ns + FORE_SECOND_NS / 2);
    }

    pthread_mutex_unlock(&watch->shared.lock);
    return NULL;
}

static void free_watch(struct fore_watch *watch)
{
    for (size_t i = 0; i < ROSTER_PLACES; i++) {
        free(watch->operations.places[i]);
        free(watch->mounts.places[i]);
    }

    fore_jobs_close(watch->jobs);
    fore_logins_close(watch->logins);
    fore_census_close(watch->census);
    fore_chronicle_close(watch->shared.moments);
    pthread_cond_destroy(&watch->shared.changed);
    pthread_mutex_destroy(&watch->shared.lock);
    free(watch);
}

enum fore_status fore_watch_open(struct fore_node *node, struct fore_watch **opened,
                                 struct fore_error *error)
{
    struct fore_watch *watch = calloc(1, sizeof *watch);

    if (watch == NULL)
        return fore_fail_memory(error);

    watch->node = node;
    watch->started_ns = fore_now_ns();
    watch->started_wall_ns = fore_wall_ns();
    watch->operations.entry_bytes = sizeof(struct operation_watch);
    watch->mounts.entry_bytes = sizeof(struct mount_watch);
    watch->jobs = fore_jobs_open();
    watch->logins = fore_logins_open();
    watch->census = fore_census_open();
    watch->shared.moments = fore_chronicle_open(sizeof(struct fore_moment));
    pthread_mutex_init(&watch->shared.lock, NULL);
    pthread_cond_init(&watch->shared.changed, NULL);

    if (watch->jobs == NULL || watch->logins == NULL || watch->census == NULL ||
        watch->shared.moments == NULL) {
        free_watch(watch);
        return fore_fail_memory(error);
    }

    struct fore_tiering_report tiering;
    struct fore_moment first = take_moment(watch, &tiering);

    fore_chronicle_add(watch->shared.moments, 0, &first);

    enum fore_status status =
        fore_thread_start(&watch->sampler, "fore-watch", sample, watch, error);
    if (status != FORE_OK) {
        free_watch(watch);
        return status;
    }

    *opened = watch;
    return FORE_OK;
}

void fore_watch_close(struct fore_watch *watch)
{
    if (watch == NULL)
        return;

    pthread_mutex_lock(&watch->shared.lock);
    watch->shared.closing = true;
    pthread_cond_signal(&watch->shared.changed);
    pthread_mutex_unlock(&watch->shared.lock);

    pthread_join(watch->sampler, NULL);
    free_watch(watch);
}

struct fore_job_watch *fore_watch_job(struct fore_watch *watch, const char *name)
{
    return name != NULL && name[0] != '\0' ? fore_jobs_hold(watch->jobs, name) : NULL;
}

void fore_watch_note_wait(struct fore_job_watch *job, bool waiting)
{
    if (job != NULL)
        fore_job_note_wait(job, waiting, fore_now_ns());
}

void fore_watch_note_transform(struct fore_job_watch *job, enum fore_venue venue, uint64_t cpu_ns)
{
    if (job != NULL)
        fore_job_note_outcome(job, venue, cpu_ns);
}

void fore_watch_note_bad_sample(struct fore_job_watch *job, bool is_fatal)
{
    if (job != NULL)
        fore_job_note_outcome(job, is_fatal ? FORE_OUTCOME_FATAL_ERROR : FORE_OUTCOME_ERROR, 0);
}

/* Adds the traffic together with the tally's bytes. */
static void add_traffic(struct fore_watch *watch, struct fore_tally *tally,
                        struct fore_traffic traffic)
{
    traffic.values[FORE_SENT_BYTES] = tally->sent_bytes;
    traffic.values[FORE_RECEIVED_BYTES] = tally->received_bytes;
    traffic.values[FORE_HIT_BYTES] = tally->hit_bytes;
    traffic.values[FORE_MISS_BYTES] = tally->miss_bytes;
    tally->sent_bytes = tally->received_bytes = tally->hit_bytes = tally->miss_bytes = 0;

    if (tally->job != NULL)
        fore_job_add(tally->job, &traffic);

    /* Looking at the dashboard must not show on it as throughput. */
    if (tally->mount == NULL)
        return;

    struct mount_watch *mount = find_entry(&watch->mounts, tally->mount);

    fore_meter_add(&watch->all_mounts, &traffic);
    if (mount != NULL)
        fore_meter_add(&mount->meter, &traffic);
}

void fore_watch_note_bytes(struct fore_watch *watch, struct fore_tally *tally)
{
    add_traffic(watch, tally, (struct fore_traffic){0});
}

void fore_watch_record(struct fore_watch *watch, struct fore_tally *tally)
{
    uint64_t now_ns = fore_now_ns();
    unsigned status = tally->status < FORE_STATUS_LIMIT ? tally->status : FORE_UNANSWERED;
    struct fore_traffic request = {0};

    request.values[FORE_REQUESTS] = 1;
    request.values[FORE_CLIENT_ERRORS] = fore_is_client_error(status);
    request.values[FORE_SERVER_ERRORS] = fore_is_server_error(status);
    add_traffic(watch, tally, request);

    if (tally->job != NULL)
        fore_job_release(tally->job, now_ns);
    tally->job = NULL;

    struct operation_watch *operation =
        find_entry(&watch->operations, tally->operation != NULL ? tally->operation : "Unknown");
    uint64_t answered_ns = tally->answered_ns != 0 ? tally->answered_ns : now_ns;

    if (operation != NULL) {
        fore_histogram_add(&operation->latency,
                           answered_ns - fore_min(tally->started_ns, answered_ns));
        atomic_fetch_add_explicit(&operation->by_status[status], 1, memory_order_relaxed);
    }
}

static void read_operation(const struct operation_watch *operation, struct fore_buffer *list)
{
    struct fore_operation_figures figures = {.latency = fore_spread_of(&operation->latency)};

    memcpy(figures.name, operation->name, sizeof figures.name);
    for (size_t status = 0; status < FORE_STATUS_LIMIT; status++)
        figures.by_status[status] = operation->by_status[status];

    fore_buffer_append(list, &figures, sizeof figures);
}

static void read_mount(const struct mount_watch *mount, struct fore_buffer *list)
{
    struct fore_mount_figures figures = {.traffic = fore_meter_read(&mount->meter)};

    memcpy(figures.name, mount->name, sizeof figures.name);
    fore_buffer_append(list, &figures, sizeof figures);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b);
}

/* Each item begins with its name. False if the list is not whole. */
static bool sort_by_name(struct fore_buffer *list, size_t item_bytes)
{
    if (list->length > 0)
        qsort(list->data, list->length / item_bytes, item_bytes, compare_names);
    return !list->failed;
}

bool fore_watch_read(struct fore_watch *watch, struct fore_figures *figures)
{
    *figures = (struct fore_figures){
        .started_wall_ns = watch->started_wall_ns,
        .pins = fore_pins_total(watch->node->pins),
    };
    figures->now = take_moment(watch, &figures->tiering);
    fore_keeper_report(watch->node->keeper, &figures->lifecycle);
    figures->uptime_ns = figures->now.time_ns - watch->started_ns;

    for (size_t i = 0; i < ROSTER_PLACES; i++) {
        const void *operation = watch->operations.places[i];
        const void *mount = watch->mounts.places[i];

        if (operation != NULL)
            read_operation(operation, &figures->operations);
        if (mount != NULL)
            read_mount(mount, &figures->mounts);
    }
    fore_jobs_read(watch->jobs, figures->now.time_ns, &figures->jobs);

    return sort_by_name(&figures->operations, sizeof(struct fore_operation_figures)) &&
           sort_by_name(&figures->mounts, sizeof(struct fore_mount_figures)) &&
           sort_by_name(&figures->jobs, sizeof(struct fore_job_figures));
}

void fore_watch_read_trend(struct fore_watch *watch, uint64_t span_seconds,
                           struct fore_trend *trend)
{
    pthread_mutex_lock(&watch->shared.lock);

    trend->step_seconds = fore_chronicle_step(watch->shared.tick, span_seconds);
    trend->moment_count = fore_chronicle_read(watch->shared.moments, watch->shared.tick,
                                              span_seconds, trend->moments);
    fore_jobs_read_trend(watch->jobs, watch->shared.tick, span_seconds, trend);

    pthread_mutex_unlock(&watch->shared.lock);
}

struct fore_logins *fore_watch_logins(struct fore_watch *watch)
{
    return watch->logins;
}

struct fore_census *fore_watch_census(struct fore_watch *watch)
{
    return watch->census;
}
