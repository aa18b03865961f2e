/* forefeed simulate tiers. Whatever can be refused is refused before the replays begin. */

#include "advice/page.h"
#include "advice/trace_file.h"
#include "cli/output_file.h"
#include "cli/simulate_tiers_options.h"
#include "cli/simulate_tiers_report.h"
#include "cli/terminal.h"

static enum fore_status write_page(const struct fore_advice *advice, const char *trace_path,
                                   const char *path, struct fore_error *error)
{
    struct fore_buffer page = {0};

    fore_advice_render_page(advice, fore_trace_name(trace_path), &page);
    return output_file_write(path, &page, error);
}

static enum fore_status answer(const struct arguments *arguments,
                               const struct fore_question *question, struct fore_error *error)
{
    const char *page_path = arguments_text(arguments, TIERS_HTML);
    struct fore_advice advice;

    terminal_restart_clock();

    enum fore_status status = fore_advise(question, &advice, error);

    terminal_clear();

    if (status == FORE_OK)
        status =
            arguments->json ? tiers_print_json(&advice, error) : tiers_print_text(&advice, error);
    if (status == FORE_OK && page_path != NULL)
        status = write_page(&advice, arguments->operands.items[0], page_path, error);

    fore_advice_fini(&advice);
    return status;
}

static enum fore_status run(const struct arguments *arguments, bool *misused,
                            struct fore_error *error)
{
    const char *path = arguments->operands.items[0];
    const char *page_path = arguments_text(arguments, TIERS_HTML);
    struct fore_trace_dialect dialect;
    struct fore_trace trace = {0};
    struct fore_question question;
    enum fore_status status = tiers_read_dialect(arguments, &dialect, error);

    if (status == FORE_OK)
        status = tiers_read_question(arguments, &trace, &question, error);
    *misused = status != FORE_OK;

    if (status == FORE_OK && page_path != NULL)
        status = output_file_check("--html", page_path, &arguments->operands, "the trace", error);
    if (status == FORE_OK)
        status = fore_trace_load(path, &dialect, &trace, error);
    if (status == FORE_OK)
        status = tiers_read_question(arguments, &trace, &question, error);
    if (status == FORE_OK)
        status = answer(arguments, &question, error);

    fore_trace_fini(&trace);
    return status;
}

const struct command simulate_tiers_command = {
    .name = "simulate tiers",
    .operands = "TRACE",
    .summary = "Replay an access log, or a CSV of time, key and size, through many caches.",
    .least_operands = 1,
    .most_operands = 1,
    .options =
        {
            [TIERS_BUDGET] = {"budget", "AMOUNT", "find the fastest layout for this much a month"},
            [TIERS_HOT_HIT_RATE] = {"hot-hit-rate", "N%", "find the cheapest that reaches this"},
            [TIERS_HTML] = {"html", "FILE", "also write a page with plots"},
            [TIERS_POLICY] = {"policy", "NAME,...", "learned, heat, lru or frequency (all)"},
            [TIERS_HOT_SIZE] = {"hot-size", "SIZE,...", "or N% of the trace's bytes (swept)"},
            [TIERS_WARM_SIZE] = {"warm-size", "SIZE,...", "of a second folder; 0 for none"},
            [TIERS_MEMORY] = {"memory", "SIZE", "RAM above the folders (0)"},
            [TIERS_HOT] = {"hot", "X,...", "the heat above which a block moves up"},
            [TIERS_COLD] = {"cold", "X,...", "and below which it moves down"},
            [TIERS_THRESHOLD] = {"threshold", "N,...", "the reads that make a block frequent"},
            [TIERS_HALF_LIFE] = {"half-life", "TIME", "of heat (auto)"},
            [TIERS_RESERVE] = {"reserve", "N%", "of the hot tier, for intents and bursts (20%)"},
            [TIERS_MIGRATION_RATE] = {"migration-rate", "RATE", "or unlimited (a node's default)"},
            [TIERS_NO_INTENTS] = {"no-intents", NULL, "ignore what the trace says of next uses"},
            [TIERS_PRICES] = {"prices", "H,W,O",
                              "hot, warm and origin, a GB and month (0.8,0.15,0.02)"},
            [TIERS_LATENCIES] = {"latencies", "H,W,O", "of a read from each (0.1ms,10ms,30ms)"},
            [TIERS_GPUS] = {"gpus", "N", "that wait for the reads (8)"},
            [TIERS_IN_FLIGHT] = {"in-flight", "N", "reads that overlap (64)"},
            [TIERS_TIME_UNIT] = {"time-unit", "UNIT",
                                 "of the trace's times: s, ms, us, ns or days"},
            [TIERS_DATES] = {"dates", "ORDER", "day-first or month-first, if it is in doubt"},
            [TIERS_DECIMAL] = {"decimal", "MARK", "point or comma, if it is in doubt"},
        },
    .run = run,
};
