/* Prints each site, the runs that it cannot follow, and its transfers. */

#include "cli/status_sites.h"

#include <inttypes.h>
#include <string.h>

#include "base/numbers.h"
#include "cli/report.h"
#include "cli/terminal.h"

#define WHOLE_SHOWN_MAX 20

static void print_error(const json_t *row)
{
    if (report_text(row, "error")[0] != 0)
        report_print_line("  error: ", report_text(row, "error"));
}

static void print_sites(const json_t *sites)
{
    size_t width = report_widest(sites, "name", "site");

    if (json_array_size(sites) > 0)
        printf("\n%-*s  %9s  %9s  %9s  %7s  %8s  %10s  %s\n", (int)width, "site", "holds", "of",
               "crossed", "copies", "failures", "wait saved", "store");

    for (size_t i = 0; i < json_array_size(sites); i++) {
        const json_t *site = json_array_get(sites, i);

        report_print_padded(report_text(site, "name"), width);
        printf("  %9s  %9s  %9s  %7" PRIu64 "  %8" PRIu64 "  %10s", report_size(site, "used").text,
               report_count(site, "size") > 0 ? report_size(site, "size").text : "no limit",
               report_size(site, "crossed").text, report_count(site, "copies"),
               report_count(site, "failures"), report_duration(site, "saved").text);
        report_print_line("  ", report_text(site, "url"));
        print_error(site);
    }
}

static void print_troubled_runs(const json_t *runs)
{
    for (size_t i = 0; i < json_array_size(runs); i++) {
        const json_t *run = json_array_get(runs, i);

        if (report_text(run, "error")[0] == 0)
            continue;

        putchar('\n');
        terminal_print_text(stdout, report_text(run, "site"));
        report_print_line(" has trouble with ", report_text(run, "run"));
        print_error(run);
    }
}

static struct fore_short_text known_duration(const json_t *transfer, const char *name)
{
    return json_is_number(json_object_get(transfer, name)) ? report_duration(transfer, name)
                                                           : (struct fore_short_text){"-"};
}

static bool is_whole(const json_t *transfer)
{
    return strcmp(report_text(transfer, "state"), "whole") == 0;
}

static void print_transfer(const json_t *transfer, size_t site_width, size_t state_width)
{
    bool is_urgent = report_flag(transfer, "urgent") && !is_whole(transfer);
    struct fore_short_text size = {"-"};
    struct fore_short_text done = {"-"};
    uint64_t size_bytes = report_count(transfer, "bytes");

    if (size_bytes > 0) {
        size = fore_size_format(size_bytes);
        snprintf(done.text, sizeof done.text, "%u%%",
                 (unsigned)(100 * (double)fore_min(report_count(transfer, "done"), size_bytes) /
                            (double)size_bytes));
    }

    report_print_padded(report_text(transfer, "site"), site_width);
    printf("  %10" PRIu64 "  ", report_count(transfer, "step"));
    report_print_padded(report_text(transfer, "state"), state_width);
    printf("  %9s  %4s  %9s  %10s  ", size.text, done.text, known_duration(transfer, "lag").text,
           known_duration(transfer, "saved").text);

    terminal_print_text(stdout, report_text(transfer, "run"));
    fputs(is_urgent ? " (urgent)" : "", stdout);
    report_print_line(report_text(transfer, "node")[0] != 0 ? ", by " : "",
                      report_text(transfer, "node"));
    print_error(transfer);
}

static void print_transfers(const json_t *transfers)
{
    size_t site_width = report_widest(transfers, "site", "site");
    size_t state_width = report_widest(transfers, "state", "state");
    size_t whole_count = 0;

    if (json_array_size(transfers) == 0)
        return;

    printf("\n%-*s  %10s  %-*s  %9s  %4s  %9s  %10s  %s\n", (int)site_width, "site", "step",
           (int)state_width, "state", "size", "done", "lag", "wait saved", "run");

    for (size_t i = 0; i < json_array_size(transfers); i++) {
        const json_t *transfer = json_array_get(transfers, i);

        if (!is_whole(transfer) || ++whole_count <= WHOLE_SHOWN_MAX)
            print_transfer(transfer, site_width, state_width);
    }

    if (whole_count > WHOLE_SHOWN_MAX)
        printf("and %zu more that are whole; --json has them all\n", whole_count - WHOLE_SHOWN_MAX);
    puts("The wait saved is an estimate: the time that a copy had the link, less what its first "
         "reader waited.");
}

void status_print_sites(const json_t *report)
{
    print_sites(json_object_get(report, "sites"));
    print_troubled_runs(json_object_get(report, "runs"));
    print_transfers(json_object_get(report, "transfers"));
}
