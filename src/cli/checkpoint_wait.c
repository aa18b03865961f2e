/* forefeed checkpoint wait. */

#include <inttypes.h>

#include "base/observer.h"
#include "base/units.h"
#include "cli/checkpoint.h"
#include "cli/terminal.h"
#include "sites/watcher.h"

enum {
    SITE,
    NODES,
    AFTER,
    STEP,
    EVERY,
    FOLLOW,
    TIMEOUT,
    PRINT
};

enum part {
    PART_URL,
    PART_STEP,
    PART_FOLDER,
    PART_MODEL,
    PART_COUNT
};

static const char *const part_names[PART_COUNT] = {"url", "step", "folder", "model"};

struct wait {
    struct fore_watch_spec spec;
    uint64_t timeout_ns;
    enum part part;
    bool follows;
};

static enum fore_status read_part(const char *text, enum part *part, struct fore_error *error)
{
    for (*part = PART_URL; *part < PART_COUNT; ++*part) {
        if (text == NULL || strcmp(text, part_names[*part]) == 0)
            return FORE_OK;
    }
    return fore_fail(error, FORE_INVALID, "--print takes url, step, folder or model");
}

static enum fore_status read_options(const struct arguments *arguments, struct wait *wait,
                                     struct fore_error *error)
{
    const struct command *command = &checkpoint_wait_command;
    struct fore_watch_spec *spec = &wait->spec;

    *wait = (struct wait){.spec = {.site = arguments_text(arguments, SITE),
                                   .has_after = arguments_text(arguments, AFTER) != NULL,
                                   .has_step = arguments_text(arguments, STEP) != NULL,
                                   .urgency = {.priority = FORE_JOB_PRIORITY_DEFAULT}},
                          .timeout_ns = FORE_NO_DEADLINE,
                          .follows = arguments->values[FOLLOW].count > 0};

    if (spec->has_step && (spec->has_after || arguments_text(arguments, EVERY) != NULL))
        return fore_fail(error, FORE_INVALID, "--step goes with neither --after nor --every");

    enum fore_status status = run_read_step(command, arguments, STEP, &spec->step, error);

    if (status == FORE_OK)
        status = run_read_step(command, arguments, AFTER, &spec->after, error);
    if (status == FORE_OK)
        status =
            arguments_number(command, arguments, EVERY, fore_count_parse, 1, &spec->every, error);
    if (status == FORE_OK)
        status = arguments_number(command, arguments, TIMEOUT, fore_duration_parse, 0,
                                  &wait->timeout_ns, error);
    return status == FORE_OK ? read_part(arguments_text(arguments, PRINT), &wait->part, error)
                             : status;
}

static void print_json(const struct fore_arrival *arrival)
{
    json_t *line =
        json_pack("{s:I, s:o, s:o, s:o}", "step", (json_int_t)arrival->step, "url",
                  fore_json_text(arrival->url), "folder", run_json_of_url(arrival->folder), "model",
                  run_json_of_url(arrival->model));

    json_dumpf(line, stdout, 0);
    json_decref(line);
}

static enum fore_status print_arrival(const struct fore_arrival *arrival, enum part part, bool json,
                                      struct fore_error *error)
{
    const char *text = part == PART_FOLDER  ? arrival->folder
                       : part == PART_MODEL ? arrival->model
                                            : arrival->url;

    terminal_clear();

    if (json)
        print_json(arrival);
    else if (part == PART_STEP)
        printf("%" PRIu64, arrival->step);
    else if (text != NULL)
        fputs(text, stdout);
    else
        return fore_fail(error, FORE_NOT_FOUND, "step %" PRIu64 " has no %s at a site",
                         arrival->step, part == PART_MODEL ? "merged model" : "copy");

    putchar('\n');
    return fflush(stdout) == 0 ? FORE_OK : fore_fail_errno(error, "writing the report");
}

static enum fore_status hand_over(struct fore_watcher *watcher, const struct wait *wait, bool json,
                                  struct fore_error *error)
{
    struct fore_arrival arrival;
    enum fore_status status = fore_watcher_next(watcher, wait->timeout_ns, &arrival, error);

    if (status == FORE_OK)
        status = arrival.url != NULL ? print_arrival(&arrival, wait->part, json, error)
                                     : FORE_UNAVAILABLE;

    /* The next one may have what this one lacks. */
    if (status == FORE_NOT_FOUND && arrival.url != NULL && wait->follows) {
        fore_warn("%s", error->message);
        status = FORE_OK;
    }

    fore_arrival_fini(&arrival);
    return status;
}

static enum fore_status run(const struct arguments *arguments, bool *misused,
                            struct fore_error *error)
{
    struct fore_series *series = NULL;
    struct fore_watcher *watcher = NULL;
    struct wait wait;
    enum fore_status status = read_options(arguments, &wait, error);

    *misused = status != FORE_OK;

    if (status == FORE_OK)
        status = run_open_for_site(arguments, arguments_text(arguments, NODES), &series, error);
    if (status == FORE_OK)
        status = fore_watcher_open(series, &wait.spec, &watcher, error);
    if (status == FORE_OK)
        status = hand_over(watcher, &wait, arguments->json, error);

    while (status == FORE_OK && wait.follows)
        status = hand_over(watcher, &wait, arguments->json, error);

    fore_watcher_close(watcher);
    return run_close(series, status, error);
}

const struct command checkpoint_wait_command = {
    .name = "checkpoint wait",
    .operands = "URL",
    .summary = "Wait until a checkpoint can be evaluated, and print the URL to load it by.",
    .least_operands = 1,
    .most_operands = 1,
    .options =
        {
            [SITE] = {"site", "SITE", "where its copy must be whole (FOREFEED_SITE)"},
            [NODES] = {"nodes", "URLS", "nodes to read through, and to find a site among"},
            [AFTER] = {"after", "STEP", "the first above this step, rather than the newest"},
            [STEP] = {"step", "N", "only this step"},
            [EVERY] = {"every", "N", "only steps that are a multiple of N"},
            [FOLLOW] = {"follow", NULL, "go on, with a line for each new one"},
            [TIMEOUT] = {"timeout", "TIME", "fail after so long without a new one"},
            [PRINT] = {"print", "WHAT", "url, step, folder (of the copy) or model (url)"},
        },
    .run = run,
};
