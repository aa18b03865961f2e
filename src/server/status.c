/* Builds the status document. An interval has the same members wherever it appears: as numbers
 * under "recent", and as columns under "history". */

#include "server/status.h"

#include <stdlib.h>

#include "base/clock.h"
#include "server/figures.h"
#include "server/node_lifecycle.h"
#include "server/status_tiers.h"
#include "store/url.h"

#define RECENT_SECONDS 10

static const char *const measure_names[FORE_MEASURE_COUNT] = {
    [FORE_REQUESTS] = "requests",
    [FORE_CLIENT_ERRORS] = "client_errors",
    [FORE_SERVER_ERRORS] = "server_errors",
    [FORE_SENT_BYTES] = "sent_bytes",
    [FORE_RECEIVED_BYTES] = "received_bytes",
    [FORE_HIT_BYTES] = "hit_bytes",
    [FORE_MISS_BYTES] = "miss_bytes",
};

static const char *const writes_names[] = {
    [FORE_WRITES_THROUGH] = "through",
    [FORE_WRITES_BACK] = "back",
    [FORE_WRITES_NONE] = "none",
};

static void set_count(json_t *object, const char *name, uint64_t count)
{
    json_object_set_new(object, name, json_integer((json_int_t)fore_min(count, INT64_MAX)));
}

static void set_seconds(json_t *object, const char *name, uint64_t duration_ns)
{
    json_object_set_new(object, name, json_real(fore_seconds(duration_ns)));
}

static void set_traffic(json_t *object, const struct fore_traffic *traffic)
{
    for (size_t i = 0; i < FORE_MEASURE_COUNT; i++)
        set_count(object, measure_names[i], traffic->values[i]);
}

static json_t *quantile_of(const struct fore_spread *spread, double share)
{
    double seconds = fore_spread_quantile_seconds(spread, share);

    return seconds < 0 ? json_null() : json_real(seconds);
}

static void set_tier_flow(json_t *interval, const struct fore_tier_flow *then,
                          const struct fore_tier_flow *now)
{
    set_count(interval, "hot_read_bytes", now->hot_read_bytes - then->hot_read_bytes);
    set_count(interval, "cold_read_bytes", now->cold_read_bytes - then->cold_read_bytes);
    set_count(interval, "promoted_bytes", now->promoted_bytes - then->promoted_bytes);
    set_count(interval, "demoted_bytes", now->demoted_bytes - then->demoted_bytes);
}

static json_t *describe_interval(const struct fore_moment *then, const struct fore_moment *now)
{
    static const struct {
        const char *name;
        enum fore_counter counter;
    } counters[] = {
        {"origin_bytes", FORE_COUNTER_ORIGIN_BYTES},
        {"origin_requests", FORE_COUNTER_ORIGIN_REQUESTS},
        {"origin_retries", FORE_COUNTER_RETRIES},
        {"peer_bytes", FORE_COUNTER_NODE_BYTES},
        {"peer_failures", FORE_COUNTER_NODE_FAILURES},
        {"peer_damage", FORE_COUNTER_NODE_DAMAGE},
        {"cache_evictions", FORE_COUNTER_CACHE_EVICTIONS},
        {"cache_repairs", FORE_COUNTER_CACHE_REPAIRS},
    };
    struct fore_spread latency = fore_spread_since(&now->origin_latency, &then->origin_latency);
    json_t *interval = json_object();

    set_seconds(interval, "seconds", now->time_ns - then->time_ns);

    for (size_t i = 0; i < FORE_MEASURE_COUNT; i++)
        set_count(interval, measure_names[i], now->traffic.values[i] - then->traffic.values[i]);

    for (size_t i = 0; i < FORE_COUNT_OF(counters); i++) {
        enum fore_counter counter = counters[i].counter;

        set_count(interval, counters[i].name, now->counters[counter] - then->counters[counter]);
    }

    set_tier_flow(interval, &then->tier_flow, &now->tier_flow);
    json_object_set_new(interval, "origin_median_seconds", quantile_of(&latency, 0.5));
    json_object_set_new(interval, "origin_p99_seconds", quantile_of(&latency, 0.99));
    return interval;
}

/* What holds at a moment, rather than adds up. */
static void set_levels(json_t *object, const struct fore_moment *moment)
{
    const struct fore_namespace_report *report = &moment->report;

    set_count(object, "connections", moment->connections);
    set_count(object, "cache_memory_bytes", report->cache.memory_bytes);
    set_count(object, "cache_folder_bytes", report->cache.folder_bytes);
    set_count(object, "pending_objects", report->pending_objects);
    set_count(object, "pending_bytes", report->pending_bytes);
}

static json_t *describe_levels(const struct fore_moment *now, const struct fore_node_config *config)
{
    json_t *levels = json_object();

    set_levels(levels, now);
    set_count(levels, "connections_limit", config->connections_max);
    set_count(levels, "cache_memory_capacity_bytes", now->report.cache.memory_capacity_bytes);
    set_count(levels, "cache_folder_capacity_bytes", now->report.cache.folder_capacity_bytes);
    set_count(levels, "known_objects", now->report.known_objects);
    set_seconds(levels, "pending_age_seconds", now->report.oldest_pending_ns);
    return levels;
}

/* Adds each member of the row to the column of its name, and frees the row. */
static void append_row(json_t *columns, json_t *row)
{
    for (void *at = json_object_iter(row); at != NULL; at = json_object_iter_next(row, at)) {
        const char *name = json_object_iter_key(at);

        if (json_object_get(columns, name) == NULL)
            json_object_set_new(columns, name, json_array());
        json_array_append(json_object_get(columns, name), json_object_iter_value(at));
    }

    json_decref(row);
}

static json_t *describe_waits(const struct fore_trend *trend)
{
    json_t *jobs = json_array();

    for (const struct fore_job_trend *job = trend->jobs; job < trend->jobs + trend->job_count;
         job++) {
        json_t *waits = json_array();

        for (size_t i = 1; i < trend->moment_count; i++) {
            uint64_t wait_ns = job->wait_ns[i] - job->wait_ns[i - 1];

            json_array_append_new(waits, json_real(fore_seconds(wait_ns)));
        }
        json_array_append_new(jobs,
                              json_pack("{s:s, s:o}", "name", job->name, "wait_seconds", waits));
    }

    return jobs;
}

static json_t *describe_history(const struct fore_trend *trend)
{
    double offset_seconds = fore_seconds(fore_wall_ns()) - fore_seconds(fore_now_ns());
    json_t *columns = json_pack("{s:[]}", "time");

    for (size_t i = 1; i < trend->moment_count; i++) {
        const struct fore_moment *moment = &trend->moments[i];
        json_t *row = describe_interval(moment - 1, moment);

        json_object_set_new(row, "time", json_real(fore_seconds(moment->time_ns) + offset_seconds));
        set_levels(row, moment);
        append_row(columns, row);
    }

    return json_pack("{s:I, s:o, s:o}", "step_seconds", (json_int_t)trend->step_seconds, "columns",
                     columns, "jobs", describe_waits(trend));
}

static json_t *describe_operation(const struct fore_operation_figures *operation)
{
    json_t *object = json_pack("{s:s}", "name", operation->name);
    uint64_t requests = 0;
    uint64_t client_errors = 0;
    uint64_t server_errors = 0;

    for (size_t status = 0; status < FORE_STATUS_LIMIT; status++) {
        uint64_t count = operation->by_status[status];

        requests += count;
        client_errors += fore_is_client_error(status) ? count : 0;
        server_errors += fore_is_server_error(status) ? count : 0;
    }

    set_count(object, measure_names[FORE_REQUESTS], requests);
    set_count(object, measure_names[FORE_CLIENT_ERRORS], client_errors);
    set_count(object, measure_names[FORE_SERVER_ERRORS], server_errors);
    json_object_set_new(object, "median_seconds", quantile_of(&operation->latency, 0.5));
    json_object_set_new(object, "p99_seconds", quantile_of(&operation->latency, 0.99));
    return object;
}

static json_t *describe_operations(const struct fore_buffer *list)
{
    const struct fore_operation_figures *all = FORE_ITEMS(*list, struct fore_operation_figures);
    json_t *operations = json_array();

    for (size_t i = 0; i < FORE_ITEM_COUNT(*list, struct fore_operation_figures); i++)
        json_array_append_new(operations, describe_operation(&all[i]));
    return operations;
}

static json_t *describe_outcomes(const struct fore_outcomes *outcomes)
{
    json_t *object = json_object();

    for (size_t i = 0; i < FORE_OUTCOME_COUNT; i++)
        set_count(object, fore_outcome_names[i], outcomes->samples[i]);
    set_seconds(object, "cpu_seconds", outcomes->cpu_ns);
    return object;
}

static json_t *describe_transforms(const struct fore_transform_figures *now,
                                   const struct fore_transform_settings *settings,
                                   const struct fore_trend *trend)
{
    const struct fore_moment *first = trend->moments;
    const struct fore_moment *last = &trend->moments[trend->moment_count - 1];
    struct fore_outcomes lately =
        fore_outcomes_since(&last->transforms.outcomes, &first->transforms.outcomes);
    json_t *recent = describe_outcomes(&lately);

    set_seconds(recent, "seconds", last->time_ns - first->time_ns);

    json_t *object =
        json_pack("{s:o, s:o, s:b, s:f, s:f}", "totals", describe_outcomes(&now->outcomes),
                  "recent", recent, "busy", now->is_busy != 0, "busy_share",
                  (double)now->busy_per_mille / 1000, "busy_share_limit", settings->busy_share);

    set_count(object, "consumers", now->consumers);
    set_count(object, "running", now->running);
    set_count(object, "workers", settings->workers);
    set_count(object, "queued_bytes", now->queued_bytes);
    set_count(object, "memory_bytes", settings->memory_bytes);
    set_count(object, "lost_processes", now->lost_processes);
    return object;
}

static json_t *describe_jobs(const struct fore_buffer *list)
{
    const struct fore_job_figures *all = FORE_ITEMS(*list, struct fore_job_figures);
    json_t *jobs = json_array();

    for (size_t i = 0; i < FORE_ITEM_COUNT(*list, struct fore_job_figures); i++) {
        json_t *job = json_pack("{s:s}", "name", all[i].name);

        set_traffic(job, &all[i].traffic);
        set_seconds(job, "wait_seconds", all[i].wait_ns);
        set_count(job, "waiting_requests", all[i].waiting);
        set_seconds(job, "idle_seconds", all[i].idle_ns);
        if (!fore_outcomes_are_empty(&all[i].outcomes))
            json_object_set_new(job, "transforms", describe_outcomes(&all[i].outcomes));
        json_array_append_new(jobs, job);
    }

    return jobs;
}

/* Also sums their traffic. */
static json_t *describe_mounts(const struct fore_figures *figures,
                               const struct fore_node_config *config, const struct fore_key *key,
                               struct fore_traffic *sum)
{
    json_t *mounts = json_array();

    for (const struct fore_mount *mount = config->mounts;
         mount < config->mounts + config->mount_count; mount++) {
        /* That anyone may read a mount does not make its origin or its traffic public. */
        if (!fore_key_reaches(key, mount->name))
            continue;

        struct fore_traffic traffic = fore_figures_of_mount(figures, mount->name);
        json_t *object = json_pack("{s:o, s:o, s:s, s:b}", "name", fore_json_text(mount->name),
                                   "url", fore_json_text(fore_url_show(mount->url).text), "writes",
                                   writes_names[mount->writes], "anonymous", mount->anonymous);

        set_traffic(object, &traffic);
        fore_traffic_add(sum, &traffic);
        json_array_append_new(mounts, object);
    }

    return mounts;
}

/* The part that only a key for all mounts may see. False without memory. */
static bool set_node(json_t *status, struct fore_watch *watch, const struct fore_figures *figures,
                     const struct fore_node_config *config, uint64_t history_seconds)
{
    struct fore_trend *trend = malloc(sizeof *trend);

    if (trend == NULL)
        return false;

    struct fore_moment start = {.time_ns = figures->now.time_ns - figures->uptime_ns};
    json_t *totals = describe_interval(&start, &figures->now);

    set_count(totals, "delivery_failures", figures->now.report.failed_deliveries);
    json_object_set_new(status, "totals", totals);
    json_object_set_new(status, "levels", describe_levels(&figures->now, config));
    json_object_set_new(status, "tiering", fore_status_describe_tiers(figures));
    json_object_set_new(status, "jobs", describe_jobs(&figures->jobs));
    json_object_set_new(status, "operations", describe_operations(&figures->operations));

    if (figures->lifecycle.rules > 0)
        json_object_set_new(status, "lifecycle",
                            fore_status_describe_lifecycle(&figures->lifecycle));

    fore_watch_read_trend(watch, RECENT_SECONDS, trend);
    json_object_set_new(
        status, "recent",
        describe_interval(trend->moments, &trend->moments[trend->moment_count - 1]));

    if (fore_transforms_were_used(&figures->now.transforms))
        json_object_set_new(
            status, "transforms",
            describe_transforms(&figures->now.transforms, &config->transforms, trend));

    if (history_seconds > 0) {
        fore_watch_read_trend(watch, history_seconds, trend);
        json_object_set_new(status, "history", describe_history(trend));
    }

    free(trend);
    return true;
}

json_t *fore_status_describe(struct fore_watch *watch, const struct fore_node_config *config,
                             const struct fore_key *key, uint64_t history_seconds)
{
    struct fore_figures figures;
    struct fore_traffic sum = {0};
    bool is_whole = fore_watch_read(watch, &figures);
    json_t *status = json_pack("{s:s, s:o, s:b}", "version", fore_version(), "key",
                               fore_json_text(key->id), "bound", key->bound);

    set_seconds(status, "time", fore_wall_ns());
    set_seconds(status, "uptime_seconds", figures.uptime_ns);
    json_object_set_new(status, "mounts", describe_mounts(&figures, config, key, &sum));

    if (key->bound) {
        json_t *totals = json_object();

        set_traffic(totals, &sum);
        json_object_set_new(status, "totals", totals);
    } else if (is_whole) {
        is_whole = set_node(status, watch, &figures, config, history_seconds);
    }

    fore_figures_fini(&figures);
    if (is_whole)
        return status;

    json_decref(status);
    return NULL;
}

static json_t *summarize(struct fore_watch *watch, const struct fore_figures *figures,
                         struct fore_trend *trend)
{
    const struct fore_cache_fill *cache = &figures->now.report.cache;
    struct fore_moment start = {.time_ns = figures->now.time_ns - figures->uptime_ns};
    bool has_folder = cache->folder_capacity_bytes > 0;

    fore_watch_read_trend(watch, RECENT_SECONDS, trend);

    json_t *summary =
        json_pack("{s:s, s:o, s:o}", "version", fore_version(), "totals",
                  describe_interval(&start, &figures->now), "recent",
                  describe_interval(trend->moments, &trend->moments[trend->moment_count - 1]));

    set_seconds(summary, "uptime_seconds", figures->uptime_ns);
    set_count(summary, "connections", figures->now.connections);
    set_count(summary, "cache_bytes", has_folder ? cache->folder_bytes : cache->memory_bytes);
    set_count(summary, "cache_capacity_bytes",
              has_folder ? cache->folder_capacity_bytes : cache->memory_capacity_bytes);
    return summary;
}

json_t *fore_status_summarize(struct fore_watch *watch)
{
    struct fore_trend *trend = malloc(sizeof *trend);
    struct fore_figures figures;
    json_t *summary = fore_watch_read(watch, &figures) && trend != NULL
                          ? summarize(watch, &figures, trend)
                          : NULL;

    fore_figures_fini(&figures);
    free(trend);
    return summary;
}
