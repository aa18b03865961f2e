/* forefeed checkpoint verify. */

#include <inttypes.h>

#include "base/units.h"
#include "checkpoint/catalog.h"
#include "cli/checkpoint.h"
#include "cli/terminal.h"

enum {
    STEP
};

struct findings {
    bool json;
    json_t *checkpoints;
    size_t damaged_count;
    json_t *newest_whole; /* a step */
};

static void print_finding(json_t *step, const struct fore_checkpoint *checkpoint,
                          const struct fore_texts *faults)
{
    terminal_clear();

    if (faults->count == 0)
        printf("ok: step %lld, %zu tensors, %s\n", json_integer_value(step),
               fore_contents_tensor_count(&checkpoint->contents),
               fore_size_format(fore_contents_stored_bytes(&checkpoint->contents)).text);

    for (size_t i = 0; i < faults->count; i++) {
        if (checkpoint != NULL)
            fprintf(stderr, "step %lld: ", json_integer_value(step));

        terminal_print_text(stderr, faults->items[i]);
        fputc('\n', stderr);
    }
}

/* Takes over the checkpoint, or the error of its opening. `commit` may be NULL. */
static enum fore_status check(struct fore_checkpoint *checkpoint, enum fore_status opening,
                              const struct fore_commit *commit, struct findings *findings,
                              struct fore_error *error)
{
    struct fore_texts faults = {0};
    enum fore_status status = opening;
    json_t *step = json_null();
    json_t *texts = json_array();

    terminal_restart_clock();

    if (opening == FORE_OK)
        status = fore_checkpoint_verify(checkpoint, &faults, error);
    else if (opening == FORE_CORRUPT || (opening == FORE_NOT_FOUND && commit != NULL))
        status = fore_texts_add(&faults, error->message, error);

    if (checkpoint != NULL || (commit != NULL && commit->condition != FORE_COMMIT_UNREADABLE))
        step = json_integer(
            (json_int_t)(checkpoint != NULL ? checkpoint->contents.step : commit->id.step));
    for (size_t i = 0; i < faults.count; i++)
        json_array_append_new(texts, fore_json_text(faults.items[i]));

    if (status == FORE_OK && !findings->json && (checkpoint != NULL || faults.count > 0))
        print_finding(step, checkpoint, &faults);

    findings->damaged_count += faults.count > 0;
    findings->newest_whole = faults.count == 0 ? step : findings->newest_whole;
    json_array_append_new(findings->checkpoints, json_pack("{s:o, s:b, s:o}", "step", step, "ok",
                                                           faults.count == 0, "faults", texts));

    fore_texts_fini(&faults);
    fore_checkpoint_close(checkpoint);
    return status;
}

static enum fore_status check_one(struct fore_series *series, uint64_t step,
                                  struct findings *findings, struct fore_error *error)
{
    struct fore_checkpoint *checkpoint;
    enum fore_status status = run_find(series, step, &checkpoint, error);

    return check(checkpoint, status, NULL, findings, error);
}

static enum fore_status check_all(struct fore_series *series, struct findings *findings,
                                  struct fore_error *error)
{
    bool can_list = fore_store_check_writable(series->url, error) == FORE_OK;
    enum fore_status status = can_list ? fore_catalog_read(series, false, error) : FORE_OK;

    if (status == FORE_OK)
        status = fore_catalog_inspect(series, SIZE_MAX, error);

    const struct fore_commit *commits = fore_catalog_commits(&series->catalog);
    size_t count = fore_catalog_count(&series->catalog);

    for (size_t i = 0; status == FORE_OK && i < count; i++) {
        struct fore_checkpoint *checkpoint = NULL;

        if (fore_rules_is_offered(commits, count, i)) {
            status = fore_series_open_commit(series, &commits[i], &checkpoint, error);
            status = check(checkpoint, status, &commits[i], findings, error);
        }
    }

    if (status == FORE_OK && json_array_size(findings->checkpoints) == 0)
        return check_one(series, FORE_STEP_NEWEST, findings, error);
    return status;
}

static enum fore_status conclude(const struct findings *findings, struct fore_error *error)
{
    size_t damaged = findings->damaged_count;

    if (findings->json)
        terminal_print_json(json_pack("{s:b, s:O?, s:O}", "ok", damaged == 0, "newest_whole",
                                      findings->newest_whole, "checkpoints",
                                      findings->checkpoints));
    if (damaged == 0)
        return FORE_OK;

    fore_error_format(error, "%zu checkpoint%s damaged", damaged, damaged == 1 ? " is" : "s are");
    if (findings->newest_whole != NULL)
        fore_error_append(error, "; the newest that is whole is step %lld",
                          json_integer_value(findings->newest_whole));
    return FORE_CORRUPT;
}

static enum fore_status run(const struct arguments *arguments, bool *misused,
                            struct fore_error *error)
{
    struct findings findings = {.json = arguments->json, .checkpoints = json_array()};
    struct fore_series *series = NULL;
    uint64_t step;
    enum fore_status status =
        run_read_step(&checkpoint_verify_command, arguments, STEP, &step, error);

    *misused = status != FORE_OK;

    if (status == FORE_OK)
        status = run_open(arguments, &series, error);
    if (status == FORE_OK)
        status = step == FORE_STEP_NEWEST ? check_all(series, &findings, error)
                                          : check_one(series, step, &findings, error);
    if (status == FORE_OK)
        status = conclude(&findings, error);

    json_decref(findings.checkpoints);
    return run_close(series, status, error);
}

const struct command checkpoint_verify_command = {
    .name = "checkpoint verify",
    .operands = "URL",
    .summary = "Read every checkpoint of a run from its origin, and check it.",
    .least_operands = 1,
    .most_operands = 1,
    .options = {[STEP] = {"step", "N", "check only the checkpoint of this step"}},
    .run = run,
};
