/* Prints the advice of `forefeed simulate tiers`. */

#include "cli/simulate_tiers_report.h"

#include "advice/wording.h"
#include "base/clock.h"
#include "cli/terminal.h"

static void widen(size_t widths[FORE_ADVICE_COLUMNS], struct fore_advice_row row)
{
    for (size_t i = 0; i < FORE_ADVICE_COLUMNS; i++)
        widths[i] = fore_max(widths[i], strlen(row.cells[i].text));
}

static void tell_row(const size_t widths[FORE_ADVICE_COLUMNS], struct fore_advice_row row,
                     bool is_best, struct fore_buffer *text)
{
    for (size_t i = 0; i < FORE_ADVICE_COLUMNS; i++)
        fore_buffer_print(text, i < FORE_ADVICE_WORD_COLUMNS ? "%s%-*s" : "%s%*s",
                          i > 0 ? "  " : "", (int)widths[i], row.cells[i].text);
    fore_buffer_print(text, "%s\n", is_best ? "  <- best" : "");
}

static void tell_table(const struct fore_advice *advice, struct fore_buffer *text)
{
    size_t widths[FORE_ADVICE_COLUMNS] = {0};

    widen(widths, fore_advice_titles());
    for (size_t i = 0; i < advice->trial_count; i++)
        widen(widths, fore_advice_row_of(advice, &advice->trials[i]));

    tell_row(widths, fore_advice_titles(), false, text);
    for (size_t i = 0; i < advice->trial_count; i++)
        tell_row(widths, fore_advice_row_of(advice, &advice->trials[i]),
                 &advice->trials[i] == advice->best, text);
}

enum fore_status tiers_print_text(const struct fore_advice *advice, struct fore_error *error)
{
    struct fore_buffer text = {0};

    fore_advice_tell_trace(advice, &text);
    fore_buffer_print(&text, "\n");
    tell_table(advice, &text);

    fore_buffer_print(&text, "\n");
    fore_advice_tell_assumptions(advice, &text);
    fore_buffer_print(&text, "\n");
    fore_advice_tell_verdict(advice, &text);

    if (advice->best != NULL) {
        fore_buffer_print(&text, "For a node's config, with folders of your own:\n\n");
        fore_advice_tell_config(advice, &text);
    }

    enum fore_status status = text.failed ? fore_fail_memory(error) : FORE_OK;

    if (status == FORE_OK)
        fputs(fore_buffer_text(&text), stdout);
    fore_buffer_fini(&text);
    return status;
}

static json_t *describe_trial(const struct fore_conditions *conditions,
                              const struct fore_trial *trial)
{
    const struct fore_policy *policy = &trial->policy;

    return json_pack(
        "{s:s, s:I, s:I, s:I, s:f, s:f, s:I, s:f, s:f, s:f, s:I, s:I, s:f, s:f, s:f}", "policy",
        fore_policy_name(policy->kind), "memory_bytes", (json_int_t)conditions->memory_bytes,
        "hot_bytes", (json_int_t)trial->hot_bytes, "warm_bytes", (json_int_t)trial->warm_bytes,
        "hot", policy->hot, "cold", policy->cold, "threshold", (json_int_t)policy->threshold,
        "hit_rate", trial->hit_rate, "byte_hit_rate", trial->byte_hit_rate, "hot_hit_rate",
        trial->hot_hit_rate, "fetched_bytes", (json_int_t)trial->fetched_bytes, "moved_bytes",
        (json_int_t)trial->moved_bytes, "mean_latency_seconds", trial->mean_latency_seconds,
        "gpu_seconds_lost", trial->gpu_seconds_lost, "monthly_cost", trial->monthly_cost);
}

static json_t *describe_trace(const struct fore_trace *trace)
{
    return json_pack("{s:I, s:I, s:I, s:I, s:f, s:I, s:I, s:I, s:I}", "reads",
                     (json_int_t)trace->reads, "read_bytes", (json_int_t)trace->read_bytes,
                     "distinct_bytes", (json_int_t)trace->distinct_bytes, "blocks",
                     (json_int_t)trace->blocks, "seconds", fore_seconds(trace->duration_ns),
                     "declared_rows", (json_int_t)trace->declared_rows, "skipped_rows",
                     (json_int_t)trace->skipped_rows, "cut_rows", (json_int_t)trace->cut_rows,
                     "lost_accesses", (json_int_t)trace->lost_accesses);
}

enum fore_status tiers_print_json(const struct fore_advice *advice, struct fore_error *error)
{
    const struct fore_conditions *conditions = &advice->question->conditions;
    const struct fore_trial *best = advice->best;
    struct fore_buffer config = {0};
    json_t *layouts = json_array();
    bool failed = false;

    for (size_t i = 0; i < advice->trial_count; i++)
        failed |=
            json_array_append_new(layouts, describe_trial(conditions, &advice->trials[i])) != 0;

    if (best != NULL)
        fore_advice_tell_config(advice, &config);

    json_t *report =
        json_pack("{s:b, s:o, s:f, s:o, s:s?, s:o}", "simulated", true, "trace",
                  describe_trace(conditions->trace), "all_hot_cost", fore_all_hot_cost(conditions),
                  "best", best != NULL ? describe_trial(conditions, best) : json_null(), "config",
                  (const char *)config.data, "layouts", layouts);

    failed |= config.failed || report == NULL;
    fore_buffer_fini(&config);

    if (failed) {
        json_decref(report);
        return fore_fail_memory(error);
    }

    terminal_print_json(report);
    return FORE_OK;
}
