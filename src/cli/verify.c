/* forefeed verify. */

#include <inttypes.h>

#include <forefeed/dataset.h>

#include "cli/command.h"
#include "cli/terminal.h"

/* Stands between the library and the terminal, to make the warnings into the report. */
struct listener {
    const struct fore_observer *terminal;
    json_t *faults; /* NULL when they are printed as they come */
};

static bool pass_on_interrupted(void *context)
{
    const struct fore_observer *terminal = ((struct listener *)context)->terminal;

    return terminal->interrupted(terminal->context);
}

static void pass_on_progress(void *context, const struct fore_progress *progress)
{
    const struct fore_observer *terminal = ((struct listener *)context)->terminal;

    terminal->progress(terminal->context, progress);
}

static void note_fault(void *context, const char *message)
{
    struct listener *listener = context;

    if (listener->faults != NULL) {
        json_array_append_new(listener->faults, fore_json_text(message));
        return;
    }

    terminal_clear();
    terminal_print_text(stderr, message);
    fputc('\n', stderr);
}

static enum fore_status verify(struct fore_dataset *dataset, bool json, struct fore_error *error)
{
    const struct fore_dataset_info *info = fore_dataset_describe(dataset);
    struct listener listener = {.faults = json ? json_array() : NULL};
    struct fore_observer observer = {sizeof observer, &listener, pass_on_interrupted, note_fault,
                                     pass_on_progress};
    uint64_t fault_count;

    listener.terminal = fore_observer_set(&observer);
    enum fore_status status = fore_dataset_verify(dataset, &fault_count, error);
    fore_observer_set(listener.terminal);

    if (status == FORE_OK && json)
        terminal_print_json(json_pack("{s:b, s:I, s:I, s:b, s:I, s:O}", "ok", fault_count == 0,
                                      "samples", (json_int_t)info->sample_count, "shards",
                                      (json_int_t)info->shard_count, "checksums",
                                      info->has_checksums, "fault_count", (json_int_t)fault_count,
                                      "faults", listener.faults));
    else if (status == FORE_OK && fault_count == 0)
        printf("ok: %" PRIu64 " samples in %" PRIu64 " shards%s\n", info->sample_count,
               info->shard_count,
               info->has_checksums ? "" : "; only headers were checked, as there are no checksums");

    json_decref(listener.faults);

    if (status == FORE_OK && fault_count > 0)
        return fore_fail(error, FORE_CORRUPT, "%s has %" PRIu64 " fault%s", info->url, fault_count,
                         fault_count == 1 ? "" : "s");
    return status;
}

static enum fore_status run(const struct arguments *arguments, bool *misused,
                            struct fore_error *error)
{
    struct fore_dataset *dataset;
    enum fore_status status = fore_dataset_open(fore_texts_items(&arguments->operands),
                                                arguments->operands.count, NULL, &dataset, error);
    *misused = false;
    if (status != FORE_OK)
        return status;

    status = verify(dataset, arguments->json, error);
    fore_dataset_close(dataset);
    return status;
}

const struct command verify_command = {
    .name = "verify",
    .operands = "URL",
    .summary = "Read a whole dataset from its origin, and check it against its index.",
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .run = run,
};
