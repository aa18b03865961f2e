/* Every metric, declared once. The manual's table follows this one, and a test compares them. */

#include "server/metrics.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "server/metrics_sources.h"
#include "server/metrics_tiers.h"

#define LABELS_BYTES (2 * FORE_NAME_BYTES_MAX + 32)

struct scrape {
    const struct fore_figures *figures;
    const struct fore_node_config *config;
    struct fore_process_figures process;
    const struct fore_cluster_figures *cluster; /* NULL outside one */
    struct fore_site_figures sites[FORE_SITES_MAX];
    struct fore_tier_figures tiers[FORE_FOLDERS_MAX + 2];
    struct fore_buffer *text;
};

struct metric {
    const char *name;
    const char *type;
    void (*write)(const struct scrape *scrape, const struct metric *metric);
    size_t offset; /* of the number, in whatever `write` goes through */
    const char *help;
};

struct labels {
    char text[LABELS_BYTES];
};

static struct labels label(const char *name, const char *value)
{
    struct labels labels;
    size_t length = (size_t)snprintf(labels.text, sizeof labels.text, "%s=\"", name);

    for (size_t i = 0; i < FORE_NAME_BYTES_MAX && value[i] != '\0'; i++) {
        if (strchr("\"\\\n", value[i]) != NULL)
            labels.text[length++] = '\\';
        labels.text[length++] = (char)(value[i] == '\n' ? 'n' : value[i]);
    }

    memcpy(labels.text + length, "\"", 2);
    return labels;
}

static void end_with_seconds(struct fore_buffer *text, uint64_t time_ns)
{
    fore_buffer_print(text, " %" PRIu64 ".%09" PRIu64 "\n", time_ns / FORE_SECOND_NS,
                      time_ns % FORE_SECOND_NS);
}

/* A metric with _seconds in its name is counted in nanoseconds. */
static void write_number(const struct scrape *scrape, const struct metric *metric,
                         const char *labels, const void *holder)
{
    uint64_t value;

    memcpy(&value, (const uint8_t *)holder + metric->offset, sizeof value);

    fore_buffer_print(scrape->text, "%s", metric->name);
    if (labels != NULL)
        fore_buffer_print(scrape->text, "{%s}", labels);

    if (strstr(metric->name, "_seconds") != NULL)
        end_with_seconds(scrape->text, value);
    else
        fore_buffer_print(scrape->text, " %" PRIu64 "\n", value);
}

static void write_spread(struct fore_buffer *text, const char *name, const char *labels,
                         const struct fore_spread *spread)
{
    const char *comma = labels[0] != '\0' ? "," : "";
    uint64_t count = 0;

    for (size_t i = 0; i < FORE_HISTOGRAM_BUCKETS; i++) {
        char bound[32] = "+Inf";

        if (i + 1 < FORE_HISTOGRAM_BUCKETS)
            snprintf(bound, sizeof bound, "%g", fore_seconds(FORE_HISTOGRAM_FIRST_BOUND_NS << i));

        count += spread->counts[i];
        fore_buffer_print(text, "%s_bucket{%s%sle=\"%s\"} %" PRIu64 "\n", name, labels, comma,
                          bound, count);
    }

    const char *opening = labels[0] != '\0' ? "{" : "";
    const char *closing = labels[0] != '\0' ? "}" : "";

    fore_buffer_print(text, "%s_sum%s%s%s", name, opening, labels, closing);
    end_with_seconds(text, spread->sum_ns);
    fore_buffer_print(text, "%s_count%s%s%s %" PRIu64 "\n", name, opening, labels, closing, count);
}

static void write_node(const struct scrape *scrape, const struct metric *metric)
{
    write_number(scrape, metric, NULL, scrape->figures);
}

static void write_process(const struct scrape *scrape, const struct metric *metric)
{
    write_number(scrape, metric, NULL, &scrape->process);
}

static void write_cluster(const struct scrape *scrape, const struct metric *metric)
{
    if (scrape->cluster != NULL)
        write_number(scrape, metric, NULL, scrape->cluster);
}

static void write_mounts(const struct scrape *scrape, const struct metric *metric)
{
    for (size_t i = 0; i < scrape->config->mount_count; i++) {
        const char *name = scrape->config->mounts[i].name;
        struct fore_traffic traffic = fore_figures_of_mount(scrape->figures, name);

        write_number(scrape, metric, label("mount", name).text, &traffic);
    }
}

static void write_sites(const struct scrape *scrape, const struct metric *metric)
{
    for (size_t i = 0; i < scrape->config->site_count; i++)
        write_number(scrape, metric, label("site", scrape->config->sites[i].name).text,
                     &scrape->sites[i]);
}

static void write_tiers(const struct scrape *scrape, const struct metric *metric)
{
    const struct fore_tiering_report *tiering = &scrape->figures->tiering;

    for (size_t i = 0; i < tiering->tier_count; i++)
        write_number(scrape, metric, label("tier", tiering->tiers[i].name).text, &scrape->tiers[i]);
}

static void write_actions(const struct scrape *scrape, const struct metric *metric)
{
    for (size_t i = 0; i < FORE_ACTION_COUNT; i++)
        write_number(scrape, metric, label("action", fore_action_names[i]).text,
                     (const uint8_t *)&scrape->figures->lifecycle + i * sizeof(uint64_t));
}

static void write_cost(const struct scrape *scrape, const struct metric *metric)
{
    double cost;

    memcpy(&cost, (const uint8_t *)&scrape->figures->tiering + metric->offset, sizeof cost);
    fore_buffer_print(scrape->text, "%s %.9g\n", metric->name, cost);
}

/* Prometheus has its own use for a label called "job". */
static void write_jobs(const struct scrape *scrape, const struct metric *metric)
{
    const struct fore_buffer *list = &scrape->figures->jobs;
    const struct fore_job_figures *jobs = FORE_ITEMS(*list, struct fore_job_figures);

    for (size_t i = 0; i < FORE_ITEM_COUNT(*list, struct fore_job_figures); i++)
        write_number(scrape, metric, label("job_name", jobs[i].name).text, &jobs[i]);
}

/* Figures of transforms have no value until a loader has offloaded, nor for a job that has not. */
static void write_transforms(const struct scrape *scrape, const struct metric *metric)
{
    const struct fore_transform_figures *transforms = &scrape->figures->now.transforms;

    if (fore_transforms_were_used(transforms))
        write_number(scrape, metric, NULL, transforms);
}

static void write_busy_share(const struct scrape *scrape, const struct metric *metric)
{
    const struct fore_transform_figures *transforms = &scrape->figures->now.transforms;

    if (fore_transforms_were_used(transforms))
        fore_buffer_print(scrape->text, "%s %g\n", metric->name,
                          (double)transforms->busy_per_mille / 1000);
}

static void write_outcomes(const struct scrape *scrape, const struct metric *metric,
                           const char *labels, const struct fore_outcomes *outcomes)
{
    for (size_t i = 0; i < FORE_OUTCOME_COUNT; i++)
        fore_buffer_print(scrape->text, "%s{%s%soutcome=\"%s\"} %" PRIu64 "\n", metric->name,
                          labels, labels[0] != '\0' ? "," : "", fore_outcome_names[i],
                          outcomes->samples[i]);
}

static void write_node_outcomes(const struct scrape *scrape, const struct metric *metric)
{
    const struct fore_transform_figures *transforms = &scrape->figures->now.transforms;

    if (fore_transforms_were_used(transforms))
        write_outcomes(scrape, metric, "", &transforms->outcomes);
}

/* The number at the metric's offset, or without one the samples. */
static void write_offloading_jobs(const struct scrape *scrape, const struct metric *metric)
{
    const struct fore_buffer *list = &scrape->figures->jobs;
    const struct fore_job_figures *jobs = FORE_ITEMS(*list, struct fore_job_figures);

    for (size_t i = 0; i < FORE_ITEM_COUNT(*list, struct fore_job_figures); i++) {
        struct labels name = label("job_name", jobs[i].name);

        if (fore_outcomes_are_empty(&jobs[i].outcomes))
            continue;

        if (metric->offset != 0)
            write_number(scrape, metric, name.text, &jobs[i]);
        else
            write_outcomes(scrape, metric, name.text, &jobs[i].outcomes);
    }
}

static void write_requests(const struct scrape *scrape, const struct metric *metric)
{
    const struct fore_buffer *list = &scrape->figures->operations;
    const struct fore_operation_figures *all = FORE_ITEMS(*list, struct fore_operation_figures);

    for (size_t i = 0; i < FORE_ITEM_COUNT(*list, struct fore_operation_figures); i++) {
        for (size_t status = 0; status < FORE_STATUS_LIMIT; status++) {
            if (all[i].by_status[status] == 0)
                continue;

            fore_buffer_print(scrape->text, "%s{%s,status=\"%zu\"} %" PRIu64 "\n", metric->name,
                              label("operation", all[i].name).text, status,
                              all[i].by_status[status]);
        }
    }
}

static void write_request_latency(const struct scrape *scrape, const struct metric *metric)
{
    const struct fore_buffer *list = &scrape->figures->operations;
    const struct fore_operation_figures *all = FORE_ITEMS(*list, struct fore_operation_figures);

    for (size_t i = 0; i < FORE_ITEM_COUNT(*list, struct fore_operation_figures); i++) {
        write_spread(scrape->text, metric->name, label("operation", all[i].name).text,
                     &all[i].latency);
    }
}

static void write_origin_latency(const struct scrape *scrape, const struct metric *metric)
{
    write_spread(scrape->text, metric->name, "", &scrape->figures->now.origin_latency);
}

static void write_version(const struct scrape *scrape, const struct metric *metric)
{
    fore_buffer_print(scrape->text, "%s{%s} 1\n", metric->name,
                      label("version", fore_version()).text);
}

#define OF_NODE(member) write_node, offsetof(struct fore_figures, member)
#define OF_COUNTER(constant) OF_NODE(now.counters[FORE_COUNTER_##constant])
#define OF_PROCESS(member) write_process, offsetof(struct fore_process_figures, member)
#define OF_CLUSTER(member) write_cluster, offsetof(struct fore_cluster_figures, member)
#define OF_MOUNTS(measure) write_mounts, offsetof(struct fore_traffic, values[measure])
#define OF_SITES(member) write_sites, offsetof(struct fore_site_figures, member)
#define OF_TIERS(member) write_tiers, offsetof(struct fore_tier_figures, member)
#define OF_ACTIONS(member) write_actions, offsetof(struct fore_keeper_report, member)
#define OF_COST(member) write_cost, offsetof(struct fore_tiering_report, member)
#define OF_JOBS(member) write_jobs, offsetof(struct fore_job_figures, member)
#define OF_OFFLOADING_JOBS(member) write_offloading_jobs, offsetof(struct fore_job_figures, member)
#define OF_TRANSFORMS(member) write_transforms, offsetof(struct fore_transform_figures, member)

static const struct metric metrics[] = {
    {"forefeed_requests_total", "counter", write_requests, 0,
     "Requests that have ended. The status is 499 if the client left before an answer."},
    {"forefeed_request_latency_seconds", "histogram", write_request_latency, 0,
     "Time from the head of a request to the start of its answer."},
    {"forefeed_connections", "gauge", OF_NODE(now.connections), "Open connections of clients."},
    {"forefeed_connections_limit", "gauge", OF_PROCESS(connections_max),
     "The most connections that the node takes."},

    {"forefeed_mount_requests_total", "counter", OF_MOUNTS(FORE_REQUESTS), "Requests to a mount."},
    {"forefeed_mount_failures_total", "counter", OF_MOUNTS(FORE_SERVER_ERRORS),
     "Requests to a mount that failed with a 5xx other than 501 NotImplemented."},
    {"forefeed_sent_bytes_total", "counter", OF_MOUNTS(FORE_SENT_BYTES),
     "Bytes of the bodies sent to clients."},
    {"forefeed_received_bytes_total", "counter", OF_MOUNTS(FORE_RECEIVED_BYTES),
     "Bytes of the bodies received from clients."},
    {"forefeed_hit_bytes_total", "counter", OF_MOUNTS(FORE_HIT_BYTES),
     "Bytes read that were at hand: in the cache, the buffer or a local folder."},
    {"forefeed_miss_bytes_total", "counter", OF_MOUNTS(FORE_MISS_BYTES),
     "Bytes read that were fetched for that read, or ahead of it."},

    {"forefeed_job_requests_total", "counter", OF_JOBS(traffic.values[FORE_REQUESTS]),
     "Requests of a job."},
    {"forefeed_job_sent_bytes_total", "counter", OF_JOBS(traffic.values[FORE_SENT_BYTES]),
     "Bytes sent to a job."},
    {"forefeed_job_received_bytes_total", "counter", OF_JOBS(traffic.values[FORE_RECEIVED_BYTES]),
     "Bytes received from a job."},
    {"forefeed_job_wait_seconds_total", "counter", OF_JOBS(wait_ns),
     "Time during which at least one request of a job waited for an origin."},
    {"forefeed_job_waiting_requests", "gauge", OF_JOBS(waiting),
     "Requests of a job that are waiting for an origin."},

    {"forefeed_transform_samples_total", "counter", write_node_outcomes, 0,
     "Samples that offloading loaders were given: transformed, raw, or as an error."},
    {"forefeed_transform_cpu_seconds_total", "counter", OF_TRANSFORMS(outcomes.cpu_ns),
     "Processor time that decoders spent on samples."},
    {"forefeed_job_transform_samples_total", "counter", write_offloading_jobs, 0,
     "Samples that a job's offloading loaders were given."},
    {"forefeed_job_transform_cpu_seconds_total", "counter", OF_OFFLOADING_JOBS(outcomes.cpu_ns),
     "Processor time that decoders spent on a job's samples."},
    {"forefeed_transform_consumers", "gauge", OF_TRANSFORMS(consumers),
     "Loaders that are registered to offload."},
    {"forefeed_transform_queued_bytes", "gauge", OF_TRANSFORMS(queued_bytes),
     "Bytes of the samples that are held for those loaders."},
    {"forefeed_transform_running_samples", "gauge", OF_TRANSFORMS(running),
     "Samples that are being decoded."},
    {"forefeed_transform_lost_processes_total", "counter", OF_TRANSFORMS(lost_processes),
     "Decoder processes that crashed, or were ended for hanging."},
    {"forefeed_transform_cpu_busy_ratio", "gauge", write_busy_share, 0,
     "The busy share of the node's processors, which transforms.cpu is compared with."},
    {"forefeed_transform_busy", "gauge", OF_TRANSFORMS(is_busy),
     "1 while that share keeps transforms from starting, and otherwise 0."},

    {"forefeed_origin_requests_total", "counter", OF_COUNTER(ORIGIN_REQUESTS),
     "Requests to origins, with every attempt."},
    {"forefeed_origin_retries_total", "counter", OF_COUNTER(RETRIES),
     "Attempts that followed a failed one."},
    {"forefeed_origin_hedges_total", "counter", OF_COUNTER(HEDGES),
     "Second requests sent for a straggling one."},
    {"forefeed_origin_connections_total", "counter", OF_COUNTER(CONNECTIONS),
     "Connections opened to origins."},
    {"forefeed_origin_bytes_total", "counter", OF_COUNTER(ORIGIN_BYTES),
     "Bytes received from origins."},
    {"forefeed_origin_latency_seconds", "histogram", write_origin_latency, 0,
     "Time from the start of an attempt to its first byte, without writes."},

    {"forefeed_cache_memory_bytes", "gauge", OF_NODE(now.report.cache.memory_bytes),
     "Bytes of the cache in memory."},
    {"forefeed_cache_memory_capacity_bytes", "gauge",
     OF_NODE(now.report.cache.memory_capacity_bytes), "The most that the cache keeps in memory."},
    {"forefeed_cache_folder_bytes", "gauge", OF_NODE(now.report.cache.folder_bytes),
     "Bytes in the cache folder, of all processes that share it."},
    {"forefeed_cache_folder_capacity_bytes", "gauge",
     OF_NODE(now.report.cache.folder_capacity_bytes), "The most that the cache folder holds."},
    {"forefeed_cache_written_bytes_total", "counter", OF_COUNTER(CACHE_WRITTEN_BYTES),
     "Bytes written to the cache folder."},
    {"forefeed_cache_evictions_total", "counter", OF_COUNTER(CACHE_EVICTIONS),
     "Blocks removed from the cache folder for room."},
    {"forefeed_cache_repairs_total", "counter", OF_COUNTER(CACHE_REPAIRS),
     "Damaged blocks that were dropped and fetched again."},
    {"forefeed_known_objects", "gauge", OF_NODE(now.report.known_objects),
     "Objects whose size and version the node remembers."},

    {"forefeed_tier_used_bytes", "gauge", OF_TIERS(report.used_bytes), "Bytes that a tier holds."},
    {"forefeed_tier_capacity_bytes", "gauge", OF_TIERS(report.capacity_bytes),
     "The most that a tier holds, or 0 for the origin."},
    {"forefeed_tier_resting_bytes", "gauge", OF_TIERS(resting_bytes),
     "What a tier is being drained to, or its capacity if it is not."},
    {"forefeed_tier_serving", "gauge", OF_TIERS(is_serving),
     "1 while a tier is read and written, and 0 while it has failed or its disk is full."},
    {"forefeed_tier_outages_total", "counter", OF_TIERS(report.outages),
     "Times that a tier was taken out."},
    {"forefeed_tier_latency_seconds", "gauge", OF_TIERS(report.latency_ns),
     "A tier's latency, as measured or set, or 0 until it is known."},
    {"forefeed_tier_read_bytes_total", "counter", OF_TIERS(report.read_bytes),
     "Bytes that readers got from a tier."},
    {"forefeed_tier_promoted_bytes_total", "counter", OF_TIERS(report.promoted_bytes),
     "Bytes moved up into a tier."},
    {"forefeed_tier_demoted_bytes_total", "counter", OF_TIERS(report.demoted_bytes),
     "Bytes moved down into a tier."},
    {"forefeed_hot_read_bytes_total", "counter", OF_NODE(now.tier_flow.hot_read_bytes),
     "Bytes that readers got from memory or the hot tier."},
    {"forefeed_cold_read_bytes_total", "counter", OF_NODE(now.tier_flow.cold_read_bytes),
     "Bytes that readers got from a lower tier or the origin."},
    {"forefeed_moves_total", "counter", OF_NODE(tiering.moves), "Blocks moved between tiers."},
    {"forefeed_failed_moves_total", "counter", OF_NODE(tiering.failed_moves), "Moves that failed."},
    {"forefeed_waiting_moves", "gauge", OF_NODE(tiering.waiting_moves), "Moves that are queued."},
    {"forefeed_monthly_cost", "gauge", OF_COST(monthly_cost),
     "What the bytes in all tiers cost a month, at the config's prices."},
    {"forefeed_all_hot_monthly_cost", "gauge", OF_COST(all_hot_cost),
     "What all the data would cost a month in the hot tier."},
    {"forefeed_pins", "gauge", OF_NODE(pins.count), "Pins of users and of rules."},
    {"forefeed_troubled_pins", "gauge", OF_NODE(pins.troubled),
     "Pins that the node cannot hold in full."},
    {"forefeed_pinned_bytes", "gauge", OF_NODE(pins.bytes),
     "Bytes of the hot tier that the pins need."},

    {"forefeed_lifecycle_objects_total", "counter", OF_ACTIONS(objects),
     "Objects that lifecycle rules have acted on."},
    {"forefeed_lifecycle_bytes_total", "counter", OF_ACTIONS(bytes),
     "Bytes that lifecycle rules have acted on."},
    {"forefeed_lifecycle_passes_total", "counter", OF_NODE(lifecycle.passes),
     "Times that the node has gone through its lifecycle rules."},
    {"forefeed_lifecycle_failures_total", "counter", OF_NODE(lifecycle.failures),
     "Actions of lifecycle rules, and passes over a mount, that failed."},

    {"forefeed_pending_objects", "gauge", OF_NODE(now.report.pending_objects),
     "Objects that were written back and are not yet at their origin."},
    {"forefeed_pending_bytes", "gauge", OF_NODE(now.report.pending_bytes),
     "Bytes of the pending objects."},
    {"forefeed_pending_age_seconds", "gauge", OF_NODE(now.report.oldest_pending_ns),
     "Age of the oldest pending object."},
    {"forefeed_delivery_failures_total", "counter", OF_NODE(now.report.failed_deliveries),
     "Failed attempts to deliver a pending object. Each is tried again."},

    {"forefeed_cluster_members", "gauge", OF_CLUSTER(members),
     "Members of the cluster, as this node last heard."},
    {"forefeed_cluster_draining_members", "gauge", OF_CLUSTER(draining_members),
     "Those of the members that are draining."},
    {"forefeed_etcd_connected", "gauge", OF_CLUSTER(etcd_connected),
     "1 while the node follows etcd, and otherwise 0."},
    {"forefeed_etcd_foreign_records", "gauge", OF_CLUSTER(strangers),
     "Records under the cluster's name that another secret sealed."},
    {"forefeed_hints", "gauge", OF_CLUSTER(hints), "Hints that are alive in the cluster."},
    {"forefeed_hint_bytes", "gauge", OF_CLUSTER(hint_bytes),
     "Bytes of the extra replicas that those hints were given."},
    {"forefeed_hint_space_bytes", "gauge", OF_CLUSTER(hint_space_bytes),
     "The most that the cluster gives to hints."},
    {"forefeed_peer_bytes_total", "counter", OF_COUNTER(NODE_BYTES),
     "Bytes received from other members."},
    {"forefeed_peer_failures_total", "counter", OF_COUNTER(NODE_FAILURES),
     "Reads that another member failed or refused."},
    {"forefeed_peer_damage_total", "counter", OF_COUNTER(NODE_DAMAGE),
     "Answers of other members that failed their check, and were fetched again."},

    {"forefeed_site_crossed_bytes_total", "counter", OF_SITES(crossed_bytes),
     "Bytes that crossed to a site."},
    {"forefeed_site_copies_total", "counter", OF_SITES(copies),
     "Copies of checkpoints that became whole."},
    {"forefeed_site_failures_total", "counter", OF_SITES(failures),
     "Attempts at a copy that failed."},
    {"forefeed_site_saved_seconds_total", "counter", OF_SITES(saved_ns),
     "An estimate of the wait that copies saved their first readers."},
    {"forefeed_site_pending_copies", "gauge", OF_SITES(pending), "Copies that are not yet whole."},
    {"forefeed_site_lag_seconds", "gauge", OF_SITES(lag_ns),
     "The longest time since its commit of any copy that is not yet whole."},
    {"forefeed_site_errors", "gauge", OF_SITES(errors),
     "How many of a site's store, runs and transfers have an error at present."},
    {"forefeed_site_used_bytes", "gauge", OF_SITES(used_bytes), "Bytes of the copies at a site."},
    {"forefeed_site_capacity_bytes", "gauge", OF_SITES(size_bytes),
     "The most that a site holds, or 0 for no limit."},

    {"forefeed_build_info", "gauge", write_version, 0, "Always 1."},
    {"process_start_time_seconds", "gauge", OF_NODE(started_wall_ns),
     "When the node started, since 1970."},
    {"process_cpu_seconds_total", "counter", OF_PROCESS(cpu_ns), "Processor time used."},
    {"process_resident_memory_bytes", "gauge", OF_PROCESS(resident_bytes), "Resident memory."},
    {"process_open_fds", "gauge", OF_PROCESS(descriptors), "Open file descriptors."},
    {"process_max_fds", "gauge", OF_PROCESS(descriptors_max), "The limit on file descriptors."},
};

void fore_metrics_write(const struct fore_figures *figures, const struct fore_node_config *config,
                        struct fore_cluster *cluster, struct fore_sites *sites,
                        struct fore_buffer *text)
{
    struct scrape scrape = {.figures = figures, .config = config, .text = text};
    struct fore_cluster_figures of_cluster;

    scrape.process = fore_metrics_measure_process(config);
    fore_metrics_measure_tiers(&figures->tiering, &config->tiering, scrape.tiers);

    if (cluster != NULL) {
        of_cluster = fore_metrics_measure_cluster(cluster);
        scrape.cluster = &of_cluster;
    }

    if (sites != NULL && !fore_metrics_measure_sites(sites, config, scrape.sites))
        text->failed = true;

    for (size_t i = 0; i < FORE_COUNT_OF(metrics); i++) {
        const struct metric *metric = &metrics[i];

        fore_buffer_print(text, "# HELP %s %s\n", metric->name, metric->help);
        fore_buffer_print(text, "# TYPE %s %s\n", metric->name, metric->type);
        metric->write(&scrape, metric);
    }
}
