/* forefeed status: a node's own figures, and then its cluster's. */

#include <inttypes.h>

#include "base/numbers.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/node_client.h"
#include "cli/report.h"
#include "cli/status_cluster.h"
#include "cli/status_lifecycle.h"
#include "cli/status_sites.h"
#include "cli/status_tiers.h"
#include "cli/status_transforms.h"
#include "cli/terminal.h"

#define IDLE_SECONDS 10

enum {
    NODE
};

static void print_flow(const json_t *recent, const json_t *totals)
{
    static const char *const flows[][2] = {
        {"to clients", "sent_bytes"},
        {"from clients", "received_bytes"},
        {"from origins", "origin_bytes"},
    };

    printf("\n%-14s%14s%14s\n", "", "last 10 s", "in all");

    for (size_t i = 0; i < FORE_COUNT_OF(flows); i++)
        printf("%-14s%12s/s%14s\n", flows[i][0],
               fore_size_format((uint64_t)report_rate(recent, flows[i][1])).text,
               report_size(totals, flows[i][1]).text);

    printf("%-14s%12.1f/s%14" PRIu64 "\n", "requests", report_rate(recent, "requests"),
           report_count(totals, "requests"));
    printf("%-14s%12.1f/s%14" PRIu64 "\n", "failed (5xx)", report_rate(recent, "server_errors"),
           report_count(totals, "server_errors"));
    printf("%-14s%14s%14s\n", "hit rate", report_hit_rate(recent).text,
           report_hit_rate(totals).text);
}

static void print_levels(const json_t *levels, const json_t *totals)
{
    printf("\nconnections   %" PRIu64 " of %" PRIu64 "\n", report_count(levels, "connections"),
           report_count(levels, "connections_limit"));

    printf("cache         %s of %s in memory", report_size(levels, "cache_memory_bytes").text,
           report_size(levels, "cache_memory_capacity_bytes").text);
    if (report_count(levels, "cache_folder_capacity_bytes") > 0)
        printf(", %s of %s on disk", report_size(levels, "cache_folder_bytes").text,
               report_size(levels, "cache_folder_capacity_bytes").text);

    printf("\norigins       %" PRIu64 " requests, %" PRIu64 " retries",
           report_count(totals, "origin_requests"), report_count(totals, "origin_retries"));
    if (report_number(totals, "origin_median_seconds") > 0)
        printf("; median %s, 99th percentile %s",
               report_duration(totals, "origin_median_seconds").text,
               report_duration(totals, "origin_p99_seconds").text);

    if (report_count(levels, "pending_objects") == 0)
        puts("\nwrites        none pending");
    else
        printf("\nwrites        %" PRIu64 " pending, %s, the oldest for %s\n",
               report_count(levels, "pending_objects"), report_size(levels, "pending_bytes").text,
               report_duration(levels, "pending_age_seconds").text);
}

static void print_origin(const json_t *mount)
{
    terminal_print_text(stdout, report_text(mount, "url"));
}

static void print_wait(const json_t *job)
{
    fputs(report_duration(job, "wait_seconds").text, stdout);

    if (report_count(job, "waiting_requests") > 0)
        fputs(" (waiting now)", stdout);
    else if (report_number(job, "idle_seconds") >= IDLE_SECONDS)
        printf(" (idle for %s)", report_duration(job, "idle_seconds").text);
}

static void print_table(const json_t *rows, const char *first_title, const char *last_title,
                        void (*print_last)(const json_t *row))
{
    size_t width = report_width(first_title);

    if (json_array_size(rows) == 0)
        return;

    for (size_t i = 0; i < json_array_size(rows); i++)
        width = fore_max(width, report_width(report_text(json_array_get(rows, i), "name")));

    printf("\n%-*s  %10s  %9s  %9s  %8s  %s\n", (int)width, first_title, "requests", "read",
           "written", "hit rate", last_title);

    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);

        terminal_print_text(stdout, report_text(row, "name"));
        printf("%*s  %10" PRIu64 "  %9s  %9s  %8s  ",
               (int)(width - report_width(report_text(row, "name"))), "",
               report_count(row, "requests"), report_size(row, "sent_bytes").text,
               report_size(row, "received_bytes").text, report_hit_rate(row).text);
        print_last(row);
        putchar('\n');
    }
}

static void print_report(const char *url, const json_t *report)
{
    const json_t *totals = json_object_get(report, "totals");
    const json_t *cluster = json_object_get(report, "cluster");

    terminal_print_text(stdout, url);
    fputs(": Forefeed ", stdout);
    terminal_print_text(stdout, report_text(report, "version"));
    printf(", up for %s\n", report_duration(report, "uptime_seconds").text);

    if (json_is_true(json_object_get(report, "bound"))) {
        puts("This key is bound to mounts, and is shown only those.");
    } else {
        print_flow(json_object_get(report, "recent"), totals);
        print_levels(json_object_get(report, "levels"), totals);
    }

    if (json_object_get(report, "tiering") != NULL)
        status_print_tiers(json_object_get(report, "tiering"), totals);
    if (json_object_get(report, "lifecycle") != NULL)
        status_print_lifecycle(json_object_get(report, "lifecycle"));

    print_table(json_object_get(report, "mounts"), "mount", "origin", print_origin);
    print_table(json_object_get(report, "jobs"), "job", "time waited", print_wait);

    if (json_object_get(report, "transforms") != NULL)
        status_print_transforms(json_object_get(report, "transforms"),
                                json_object_get(report, "jobs"));

    if (cluster != NULL)
        status_print_cluster(cluster, report_flag(report, "bound"));

    const json_t *sites = json_object_get(cluster, "sites");

    status_print_sites(sites != NULL ? sites : json_object_get(report, "sites"));
}

static enum fore_status run(const struct arguments *arguments, bool *misused,
                            struct fore_error *error)
{
    struct node_client *client;
    json_t *report = NULL;
    enum fore_status status = node_client_open(arguments_text(arguments, NODE), &client, error);

    *misused = status == FORE_INVALID;

    if (status == FORE_OK)
        status = node_client_call(client, "GET", "/-/status", NULL, &report, error);
    if (status == FORE_OK && !json_is_array(json_object_get(report, "mounts")))
        status = fore_fail(error, FORE_CORRUPT, "%s does not answer as a Forefeed node does",
                           node_client_url(client));

    if (status == FORE_OK && json_object_get(report, "cluster_name") != NULL) {
        json_t *cluster = NULL;

        status = node_client_call(client, "GET", "/-/cluster", NULL, &cluster, error);
        json_object_set_new(report, "cluster", cluster);
    }

    if (status == FORE_OK && arguments->json)
        terminal_print_json(json_incref(report));
    else if (status == FORE_OK)
        print_report(node_client_url(client), report);

    json_decref(report);
    node_client_close(client);
    return status;
}

const struct command status_command = {
    .name = "status",
    .operands = "",
    .summary = "Show a node's traffic, cache, mounts, jobs and sites, and its cluster.",
    .options =
        {[NODE] = {"node", "URL",
                   "the node (the first of FOREFEED_NODES that answers, or 127.0.0.1:9400)"}},
    .run = run,
};
