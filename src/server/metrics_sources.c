/* Asks the kernel about the process, the cluster about its members and hints, and the sites. */

#include "server/metrics_sources.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "cluster/hints.h"

static uint64_t measure_resident_bytes(void)
{
    char text[128] = "";
    int descriptor = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);

    if (descriptor < 0)
        return 0;

    ssize_t length = fore_file_read(descriptor, text, sizeof text - 1, 0);
    close(descriptor);

    const char *second = length > 0 ? strchr(text, ' ') : NULL;
    return second != NULL ? strtoull(second, NULL, 10) * (uint64_t)sysconf(_SC_PAGESIZE) : 0;
}

static uint64_t count_descriptors(uint64_t limit)
{
    DIR *folder = opendir("/proc/self/fd");
    uint64_t count = 0;

    if (folder == NULL)
        return errno == EMFILE ? limit : 0;

    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;)
        count += entry->d_name[0] != '.';
    closedir(folder);

    /* One of them was the folder's. */
    return count - fore_min(count, 1);
}

struct fore_process_figures fore_metrics_measure_process(const struct fore_node_config *config)
{
    struct rlimit limit = {0};

    getrlimit(RLIMIT_NOFILE, &limit);
    return (struct fore_process_figures){
        .connections_max = config->connections_max,
        .cpu_ns = fore_clock_read_ns(CLOCK_PROCESS_CPUTIME_ID),
        .resident_bytes = measure_resident_bytes(),
        .descriptors = count_descriptors(limit.rlim_cur),
        .descriptors_max = limit.rlim_cur,
    };
}

struct fore_cluster_figures fore_metrics_measure_cluster(struct fore_cluster *cluster)
{
    struct fore_board_state etcd = fore_board_state(cluster->board);
    struct fore_chart *chart = fore_cluster_hold_chart(cluster);
    json_t *hints = fore_hints_describe(cluster->hints);
    struct fore_cluster_figures figures = {
        .members = fore_chart_member_count(chart),
        .etcd_connected = etcd.connected,
        .strangers = etcd.strangers,
        .hints = json_array_size(hints),
        .hint_space_bytes = fore_cluster_hint_space_bytes(cluster),
    };

    for (size_t i = 0; i < figures.members; i++)
        figures.draining_members += fore_chart_members(chart)[i].draining;
    for (size_t i = 0; i < figures.hints; i++)
        figures.hint_bytes +=
            (uint64_t)json_integer_value(json_object_get(json_array_get(hints, i), "extra_bytes"));

    json_decref(hints);
    fore_chart_unref(chart);
    return figures;
}

static uint64_t count_in(const json_t *row, const char *name)
{
    return (uint64_t)json_number_value(json_object_get(row, name));
}

static uint64_t duration_ns_in(const json_t *row, const char *name)
{
    double seconds = json_number_value(json_object_get(row, name));

    return seconds > 0 ? (uint64_t)(seconds * (double)FORE_SECOND_NS) : 0;
}

static bool says(const json_t *row, const char *name, const char *text)
{
    const char *value = json_string_value(json_object_get(row, name));

    return value != NULL && strcmp(value, text) == 0;
}

/* Takes runs or transfers. Only the latter have a state. */
static void add_rows(struct fore_site_figures *figures, const json_t *rows, const char *site)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);

        if (!says(row, "site", site))
            continue;

        figures->errors += json_is_string(json_object_get(row, "error"));

        if (json_object_get(row, "state") != NULL && !says(row, "state", "whole")) {
            figures->pending++;
            figures->lag_ns = fore_max(figures->lag_ns, duration_ns_in(row, "lag"));
        }
    }
}

bool fore_metrics_measure_sites(struct fore_sites *sites, const struct fore_node_config *config,
                                struct fore_site_figures *figures)
{
    json_t *report = fore_sites_report(sites, NULL, NULL);

    if (report == NULL)
        return false;

    for (size_t i = 0; i < config->site_count; i++) {
        const json_t *site = json_array_get(json_object_get(report, "sites"), i);

        figures[i] = (struct fore_site_figures){
            .used_bytes = count_in(site, "used"),
            .size_bytes = config->sites[i].size_bytes,
            .crossed_bytes = count_in(site, "crossed"),
            .copies = count_in(site, "copies"),
            .failures = count_in(site, "failures"),
            .saved_ns = duration_ns_in(site, "saved"),
            .errors = json_is_string(json_object_get(site, "error")),
        };

        add_rows(&figures[i], json_object_get(report, "runs"), config->sites[i].name);
        add_rows(&figures[i], json_object_get(report, "transfers"), config->sites[i].name);
    }

    json_decref(report);
    return true;
}
