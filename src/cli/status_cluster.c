/* Prints a cluster's nodes, hot files and hints. Whatever is text goes last in its row, or is
 * padded by its characters. */

#include "cli/status_cluster.h"

#include <inttypes.h>

#include "cli/report.h"
#include "cli/terminal.h"

static void print_head(const json_t *cluster)
{
    const json_t *etcd = json_object_get(cluster, "etcd");
    size_t count = json_array_size(json_object_get(cluster, "nodes"));

    fputs("\ncluster ", stdout);
    terminal_print_text(stdout, report_text(cluster, "name"));
    printf(": %zu node%s, ", count, count == 1 ? "" : "s");

    if (report_flag(etcd, "connected"))
        puts("etcd connected");
    else if (count == 0)
        report_print_line("since this one serves alone; etcd is out of reach: ",
                          report_text(etcd, "error"));
    else
        report_print_line("as last heard; etcd is out of reach: ", report_text(etcd, "error"));

    if (report_count(cluster, "strangers") > 0)
        printf("records in etcd that another secret sealed, and that are passed over: %" PRIu64
               "\n",
               report_count(cluster, "strangers"));
}

static const char *state_of(const json_t *node)
{
    if (json_object_get(node, "error") != NULL)
        return "unreachable";
    if (report_flag(node, "draining"))
        return "draining";
    return json_is_false(json_object_get(node, "etcd_connected")) ? "no etcd" : "up";
}

static void print_figures(const json_t *node)
{
    const json_t *totals = json_object_get(node, "totals");
    double sent = report_rate(json_object_get(node, "recent"), "sent_bytes");

    printf("  %9s of %8s  %11" PRIu64 "  %9s/s  %9s  %12s", report_size(node, "cache_bytes").text,
           report_size(node, "cache_capacity_bytes").text, report_count(node, "connections"),
           fore_size_format((uint64_t)sent).text, report_size(totals, "sent_bytes").text,
           report_size(totals, "origin_bytes").text);
}

static void print_nodes(const json_t *nodes, bool bound)
{
    size_t width = report_widest(nodes, "name", "node");

    printf("\n%-*s  %-11s  %6s", (int)width, "node", "state", "weight");
    if (!bound)
        printf("  %21s  %11s  %11s  %9s  %12s", "cache", "connections", "serving", "served",
               "from origins");
    putchar('\n');

    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i);

        report_print_padded(report_text(node, "name"), width);
        printf("  %-11s  %6" PRIu64, state_of(node), report_count(node, "weight"));

        if (json_object_get(node, "error") != NULL) {
            report_print_line(report_flag(node, "draining") ? "  (draining) " : "  ",
                              report_text(node, "error"));
            continue;
        }

        if (!bound)
            print_figures(node);
        putchar('\n');
    }
}

static void print_drained(const json_t *names)
{
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));

        report_print_line("stopped, and still marked as draining: ", name != NULL ? name : "");
    }
}

static void print_hot(const json_t *files)
{
    if (json_array_size(files) > 0)
        printf("\n%8s  %8s  %s\n", "readers", "replicas", "hot file");

    for (size_t i = 0; i < json_array_size(files); i++) {
        const json_t *file = json_array_get(files, i);

        printf("%8" PRIu64 "  %8" PRIu64, report_count(file, "heat"),
               report_count(file, "replicas"));
        report_print_line("  ", report_text(file, "url"));
    }
}

static const char *author_of(const json_t *hint)
{
    return report_flag(hint, "reactive") ? "(reactive)" : report_text(hint, "key");
}

static void print_hints(const json_t *hints)
{
    size_t id_width = report_widest(hints, "id", "hint");
    size_t key_width = report_widest(hints, "key", "(reactive)");

    if (json_array_size(hints) > 0)
        printf("\n%-*s  %-*s  %9s  %9s  %9s  %s\n", (int)id_width, "hint", (int)key_width, "by",
               "ends in", "size", "copies", "files");

    for (size_t i = 0; i < json_array_size(hints); i++) {
        const json_t *hint = json_array_get(hints, i);
        const json_t *first = json_array_get(json_object_get(hint, "files"), 0);

        report_print_padded(report_text(hint, "id"), id_width + 2);
        report_print_padded(author_of(hint), key_width);
        printf("  %9s  %9s  %9s  ", report_duration(hint, "expires_in").text,
               report_size(hint, "bytes").text, report_size(hint, "extra_bytes").text);
        terminal_print_text(stdout, report_text(first, "url"));

        if (report_count(hint, "file_count") > 1)
            printf(" and %" PRIu64 " more", report_count(hint, "file_count") - 1);
        puts(report_flag(hint, "limited") ? " (limited by the hint space)" : "");
    }
}

void status_print_cluster(const json_t *cluster, bool bound)
{
    print_head(cluster);
    print_nodes(json_object_get(cluster, "nodes"), bound);
    print_drained(json_object_get(cluster, "drained"));
    print_hot(json_object_get(cluster, "hot"));
    print_hints(json_object_get(cluster, "hints"));
}
