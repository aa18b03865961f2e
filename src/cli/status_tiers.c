/* Prints a table of the tiers, what is wrong with any of them, and their sums. */

#include "cli/status_tiers.h"

#include <inttypes.h>

#include "advice/wording.h"
#include "cli/report.h"
#include "cli/terminal.h"

static void print_tier(const json_t *tier, size_t width)
{
    bool has_capacity = report_count(tier, "capacity_bytes") > 0;
    double latency_seconds = report_number(tier, "latency_seconds");
    char latency[32] = "-";

    if (latency_seconds > 0)
        snprintf(latency, sizeof latency, "%.*f ms", latency_seconds < 1e-3 ? 3 : 1,
                 latency_seconds * 1e3);

    report_print_padded(report_text(tier, "name"), width + 2);
    report_print_padded(report_text(tier, "state"), report_width("serving"));
    printf("  %9s  %9s  %9s  %9s  %9s  %9s  %7g\n", report_size(tier, "used_bytes").text,
           has_capacity ? report_size(tier, "capacity_bytes").text : "-", latency,
           report_size(tier, "read_bytes").text, report_size(tier, "promoted_bytes").text,
           report_size(tier, "demoted_bytes").text, report_number(tier, "price"));
}

static void print_table(const json_t *tiers)
{
    size_t width = report_widest(tiers, "name", "tier");

    printf("\n%-*s  state    %9s  %9s  %9s  %9s  %9s  %9s  %7s\n", (int)width, "tier", "holds",
           "of", "latency", "read", "moved up", "down", "price");

    for (size_t i = 0; i < json_array_size(tiers); i++)
        print_tier(json_array_get(tiers, i), width);

    for (size_t i = 0; i < json_array_size(tiers); i++) {
        const json_t *tier = json_array_get(tiers, i);

        if (report_text(tier, "trouble")[0] != 0) {
            terminal_print_text(stdout, report_text(tier, "name"));
            report_print_line(": ", report_text(tier, "trouble"));
        }
    }
}

static void print_bill(const json_t *tiering)
{
    printf("bill          %s a month, against %s with all the data in the hot tier\n",
           fore_money_format(report_number(tiering, "monthly_cost")).text,
           fore_money_format(report_number(tiering, "all_hot_cost")).text);

    if (!report_flag(tiering, "bills_uncached_data"))
        puts("              only of what is cached; set cache.origin.size to all that the origins "
             "hold");
}

static void print_pins(const json_t *pins)
{
    if (report_count(pins, "count") == 0)
        return;

    printf("pins          %" PRIu64 ", which take %s of the %s that they may",
           report_count(pins, "count"), report_size(pins, "bytes").text,
           report_size(pins, "limit_bytes").text);
    if (report_count(pins, "troubled") > 0)
        printf("; %" PRIu64 " in trouble, see forefeed pin --list", report_count(pins, "troubled"));
    putchar('\n');
}

void status_print_tiers(const json_t *tiering, const json_t *totals)
{
    print_table(json_object_get(tiering, "tiers"));

    if (json_is_number(json_object_get(tiering, "hot_hit_rate")))
        printf("\nhot tier      %.1f%% of the bytes read",
               100 * report_number(tiering, "hot_hit_rate"));
    else
        printf("\nhot tier      nothing read yet");
    report_print_line("; the policy is ", report_text(tiering, "policy"));

    printf("moves         %" PRIu64 " done, %s; %" PRIu64 " waiting, %" PRIu64 " failed\n",
           report_count(tiering, "moves"),
           fore_size_format(report_count(totals, "promoted_bytes") +
                            report_count(totals, "demoted_bytes"))
               .text,
           report_count(tiering, "waiting_moves"), report_count(tiering, "failed_moves"));

    print_bill(tiering);
    print_pins(json_object_get(tiering, "pins"));
}
