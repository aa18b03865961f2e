/* forefeed checkpoint export. */

#include <inttypes.h>

#include "base/units.h"
#include "checkpoint/export.h"
#include "cli/checkpoint.h"
#include "cli/terminal.h"

enum {
    STEP,
    KEY,
    SHARD_SIZE,
    SITE
};

static void print_report(uint64_t step, const struct fore_export_report *report, bool json)
{
    terminal_clear();

    if (json) {
        terminal_print_json(json_pack(
            "{s:I, s:o, s:I, s:I, s:I}", "step", (json_int_t)step, "key",
            fore_json_text(report->key), "tensors", (json_int_t)report->tensor_count, "files",
            (json_int_t)report->file_count, "bytes", (json_int_t)report->size_bytes));
        return;
    }

    printf("exported ");
    terminal_print_text(stdout, report->key[0] != 0 ? report->key : "the weights");
    printf(" of step %" PRIu64 ": %zu tensors, %s, in %zu file%s\n", step, report->tensor_count,
           fore_size_format(report->size_bytes).text, report->file_count,
           report->file_count == 1 ? "" : "s");
}

static enum fore_status run(const struct arguments *arguments, bool *misused,
                            struct fore_error *error)
{
    const struct command *command = &checkpoint_export_command;
    struct fore_export_options options = {arguments->operands.items[1],
                                          arguments_text(arguments, KEY), FORE_EXPORT_SHARD_BYTES};
    struct fore_export_report report;
    struct fore_series *series = NULL;
    struct fore_checkpoint *checkpoint = NULL;
    struct fore_visit_spec visit = {.site = arguments_text(arguments, SITE),
                                    .keys = &options.key,
                                    .key_count = options.key != NULL,
                                    .urgency = {.priority = FORE_JOB_PRIORITY_DEFAULT}};
    enum fore_status status = run_read_step(command, arguments, STEP, &visit.step, error);

    if (status == FORE_OK)
        status = arguments_number(command, arguments, SHARD_SIZE, fore_size_parse, 1,
                                  &options.shard_bytes, error);
    *misused = status != FORE_OK;

    if (status == FORE_OK)
        status = run_open_for_site(arguments, NULL, &series, error);
    if (status == FORE_OK)
        status = run_visit(series, &visit, &checkpoint, error);
    if (status == FORE_OK)
        status = fore_checkpoint_export(checkpoint, &options, &report, error);
    if (status == FORE_OK && checkpoint->nearness.is_damaged)
        status = fore_checkpoint_report_near(checkpoint, error);
    if (status == FORE_OK)
        print_report(checkpoint->contents.step, &report, arguments->json);

    if (status == FORE_CORRUPT && series != NULL)
        fore_series_advise(series, checkpoint != NULL ? checkpoint->folder : NULL, error);

    fore_checkpoint_close(checkpoint);
    return run_close(series, status, error);
}

const struct command checkpoint_export_command = {
    .name = "checkpoint export",
    .operands = "URL DEST",
    .summary =
        "Merge a checkpoint's weights into a folder of safetensors, as Hugging Face has them.",
    .least_operands = 2,
    .most_operands = 2,
    .options =
        {
            [STEP] = {"step", "N", "the checkpoint's step (the newest)"},
            [KEY] = {"key", "KEY", "the model's key in the state, where there are several"},
            [SHARD_SIZE] = {"shard-size", "SIZE", "the most that one file holds (5GB)"},
            [SITE] = {"site", "SITE", "where a copy is read instead (FOREFEED_SITE)"},
        },
    .run = run,
};
