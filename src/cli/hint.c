/* forefeed hint: for files that the user names, or for those that a job will read of a checkpoint.
 * All that it reads comes through the nodes, so it needs no access to any origin. */

#include <stdlib.h>

#include "base/observer.h"
#include "base/units.h"
#include "checkpoint/storm.h"
#include "cli/checkpoint.h"
#include "cli/hint_job.h"
#include "cli/hint_report.h"
#include "cli/own_key.h"
#include "cli/terminal.h"
#include "cli/warm_list.h"
#include "store/hinter.h"

enum {
    READERS,
    WORLD_SIZE,
    SHARDS,
    STEP,
    WEIGHTS_ONLY,
    MANIFEST_READERS,
    TTL,
    NO_WAIT,
    LIST,
    CANCEL,
    NODE
};

struct order {
    const struct arguments *arguments;
    struct fore_settings settings;
    struct fore_hinter *hinter;

    uint64_t readers;
    uint64_t manifest_readers;
    uint64_t ttl_ns;
    struct job_spec job;
};

static bool is_given(const struct arguments *arguments, size_t option)
{
    return arguments_text(arguments, option) != NULL;
}

static enum fore_status check_usage(const struct arguments *arguments, struct fore_error *error)
{
    bool posts = is_given(arguments, READERS) || is_given(arguments, WORLD_SIZE);
    size_t count = arguments->operands.count;

    if (is_given(arguments, READERS) + is_given(arguments, WORLD_SIZE) + is_given(arguments, LIST) +
            is_given(arguments, CANCEL) !=
        1)
        return fore_fail(error, FORE_INVALID,
                         "give one of --readers, --world-size, --list and --cancel");

    if (posts != (count > 0))
        return fore_fail(error, FORE_INVALID, "%s",
                         posts ? "expected a URL" : "--list and --cancel take no URL");
    if (is_given(arguments, WORLD_SIZE) && count > 1)
        return fore_fail(error, FORE_INVALID, "--world-size takes the URL of one run");
    if (is_given(arguments, CANCEL) && arguments_text(arguments, CANCEL)[0] == 0)
        return fore_fail(error, FORE_INVALID, "--cancel needs a hint's id");

    for (size_t option = SHARDS; option <= NO_WAIT; option++) {
        if (is_given(arguments, option) &&
            !(option < TTL ? is_given(arguments, WORLD_SIZE) : posts))
            return fore_fail(error, FORE_INVALID, "--%s goes with %s--world-size",
                             hint_command.options[option].name,
                             option < TTL ? "" : "--readers or ");
    }
    return FORE_OK;
}

static enum fore_status read_numbers(struct order *order, struct fore_error *error)
{
    const struct arguments *arguments = order->arguments;
    struct fore_job_shape *shape = &order->job.shape;
    const struct {
        size_t option;
        number_parser *parse;
        uint64_t *value;
    } numbers[] = {
        {READERS, fore_count_parse, &order->readers},
        {WORLD_SIZE, fore_count_parse, &shape->world_size},
        {SHARDS, fore_count_parse, &shape->shards},
        {MANIFEST_READERS, fore_count_parse, &order->manifest_readers},
        {TTL, fore_duration_parse, &order->ttl_ns},
    };
    enum fore_status status =
        run_read_step(&hint_command, arguments, STEP, &order->job.step, error);

    for (size_t i = 0; status == FORE_OK && i < FORE_COUNT_OF(numbers); i++)
        status = arguments_number(&hint_command, arguments, numbers[i].option, numbers[i].parse, 1,
                                  numbers[i].value, error);

    shape->weights_only = is_given(arguments, WEIGHTS_ONLY);
    return status == FORE_OK && shape->world_size > 0 ? fore_job_shape_check(shape, error) : status;
}

/* The library looks for a key only in the variable. No other thread is running yet. */
static enum fore_status lend_key(struct fore_error *error)
{
    struct own_key key;
    char text[sizeof key.id + sizeof key.secret];
    enum fore_status status = own_key_find(false, &key, error);

    if (status == FORE_NOT_FOUND)
        return fore_fail(error, status,
                         "there is no key for the node; set FOREFEED_KEY to its ID:SECRET");
    if (status != FORE_OK)
        return status;

    snprintf(text, sizeof text, "%s:%s", key.id, key.secret);
    return setenv("FOREFEED_KEY", text, 1) == 0 ? FORE_OK : fore_fail_memory(error);
}

static enum fore_status open_hinter(struct order *order, struct fore_error *error)
{
    struct fore_settings *settings = &order->settings;
    const char *nodes = arguments_text(order->arguments, NODE);
    enum fore_status status = lend_key(error);

    if (status == FORE_OK)
        status = fore_settings_load(settings, error);
    if (nodes == NULL && settings->nodes[strspn(settings->nodes, ", ")] == 0)
        nodes = FORE_DEFAULT_LISTEN;

    if (status == FORE_OK)
        status = fore_settings_set_nodes(settings, nodes, error);
    return status == FORE_OK ? fore_hinter_open(settings, &order->hinter, error) : status;
}

static uint64_t deadline_ns(void)
{
    return fore_now_ns() + FORE_HINT_TIMEOUT_NS;
}

static enum fore_status list_named(const struct order *order, const char *node, json_t *files,
                                   struct fore_error *error)
{
    json_t *urls = json_array();
    struct node_client *client = NULL;
    enum fore_status status =
        urls != NULL ? node_client_open(node, &client, error) : fore_fail_memory(error);

    if (status == FORE_OK)
        status = warm_list_make(client, &order->arguments->operands, urls, error);

    for (size_t i = 0; status == FORE_OK && i < json_array_size(urls); i++)
        status = fore_hint_add_file(files, json_string_value(json_array_get(urls, i)),
                                    order->readers, error);

    node_client_close(client);
    json_decref(urls);
    return status;
}

/* Gives what the report says of the checkpoint. */
static enum fore_status list_job(const struct order *order, const json_t *mounts, json_t *files,
                                 json_t **about, struct fore_error *error)
{
    struct job_spec spec = order->job;
    struct job_reads reads;
    size_t left_out = 0;
    char *url;
    enum fore_status status =
        warm_list_find_origin(mounts, order->arguments->operands.items[0], &url, error);

    if (status != FORE_OK)
        return status;

    spec.url = url;
    spec.nodes = order->settings.nodes;
    status = job_reads_init(&reads, &spec, error);

    struct fore_storm storm = {reads.checkpoint, reads.read_bytes, reads.shape.world_size,
                               order->manifest_readers};

    if (status == FORE_OK)
        status = fore_storm_list(&storm, mounts, files, &left_out, error);
    if (status == FORE_OK)
        *about = json_pack("{s:o, s:I, s:I}", "step",
                           reads.checkpoint->manifest.length > 0
                               ? json_integer((json_int_t)reads.checkpoint->contents.step)
                               : json_null(),
                           "world_size", (json_int_t)reads.shape.world_size, "shards",
                           (json_int_t)reads.shape.shards);

    if (left_out > 0)
        fore_warn("a hint takes %d files, so the %zu with the fewest readers are left out",
                  FORE_STORM_FILES_MAX, left_out);

    job_reads_fini(&reads);
    free(url);
    return status;
}

/* Ctrl-C ends the wait and leaves the hint, which may have been another job's before. */
static enum fore_status follow(const struct order *order, json_t *record, json_t *about,
                               struct fore_error *error)
{
    enum fore_status status = FORE_OK;

    terminal_restart_clock();
    if (!is_given(order->arguments, NO_WAIT))
        status = fore_hinter_await(order->hinter, record, FORE_HINT_TIMEOUT_NS, error);
    terminal_clear();

    if (about != NULL)
        json_object_set(record, "checkpoint", about);

    if (order->arguments->json)
        terminal_print_json(json_incref(record));
    else
        hint_print(record);
    return status;
}

static enum fore_status post(const struct order *order, struct fore_error *error)
{
    json_t *files = json_array();
    json_t *record = NULL;
    json_t *about = NULL;
    const json_t *mounts;
    const char *node;
    enum fore_status status = fore_hinter_find(order->hinter, deadline_ns(), &node, &mounts, error);

    if (status == FORE_OK)
        status = order->readers > 0 ? list_named(order, node, files, error)
                                    : list_job(order, mounts, files, &about, error);
    if (status == FORE_OK)
        status =
            fore_hinter_post(order->hinter, files, order->ttl_ns, deadline_ns(), &record, error);
    if (status == FORE_OK)
        status = follow(order, record, about, error);

    json_decref(about);
    json_decref(record);
    json_decref(files);
    return status;
}

static enum fore_status list(const struct order *order, struct fore_error *error)
{
    json_t *answer;
    enum fore_status status =
        fore_hinter_ask(order->hinter, "GET", "/-/hints", NULL, deadline_ns(), &answer, error);

    if (status == FORE_OK && order->arguments->json)
        terminal_print_json(json_incref(answer));
    else if (status == FORE_OK)
        hint_print_list(answer);

    json_decref(answer);
    return status;
}

static enum fore_status cancel(const struct order *order, struct fore_error *error)
{
    const char *id = arguments_text(order->arguments, CANCEL);
    json_t *record = json_pack("{s:o, s:b}", "id", fore_json_text(id), "cancelled", true);
    enum fore_status status = record != NULL
                                  ? fore_hinter_cancel(order->hinter, record, deadline_ns(), error)
                                  : fore_fail_memory(error);

    if (status == FORE_OK && order->arguments->json)
        terminal_print_json(json_incref(record));
    else if (status == FORE_OK)
        puts("cancelled the hint");

    json_decref(record);
    return status;
}

static enum fore_status run(const struct arguments *arguments, bool *misused,
                            struct fore_error *error)
{
    struct order order = {arguments, .manifest_readers = 1, .ttl_ns = FORE_HINT_TTL_NS};
    enum fore_status status = check_usage(arguments, error);

    if (status == FORE_OK)
        status = read_numbers(&order, error);
    if (status == FORE_OK)
        status = open_hinter(&order, error);

    *misused = status == FORE_INVALID;
    if (status != FORE_OK)
        return status;

    if (is_given(arguments, LIST))
        status = list(&order, error);
    else
        status = is_given(arguments, CANCEL) ? cancel(&order, error) : post(&order, error);

    fore_hinter_close(order.hinter);
    return status;
}

const struct command hint_command = {
    .name = "hint",
    .operands = "[URL...]",
    .summary = "Have a cluster copy files to more nodes before many readers come.",
    .most_operands = SIZE_MAX,
    .options =
        {
            [READERS] = {"readers", "N", "how many will read each of the files at once"},
            [WORLD_SIZE] = {"world-size", "N", "or: the URL is a run, and N ranks will load it"},
            [SHARDS] = {"shards", "K", "the parts that this job cuts a tensor into (guessed)"},
            [STEP] = {"step", "N", "the checkpoint's step (the newest)"},
            [WEIGHTS_ONLY] = {"weights-only", NULL, "the job loads nothing but the model"},
            [MANIFEST_READERS] = {"manifest-readers", "N", "ranks that read the manifest (1)"},
            [TTL] = {"ttl", "TIME", "how long the copies are kept (10m)"},
            [NO_WAIT] = {"no-wait", NULL, "return once a node has accepted it"},
            [LIST] = {"list", NULL, "show the hints that are in force"},
            [CANCEL] = {"cancel", "ID", "end a hint now"},
            [NODE] = {"node", "URL,...", "tried in turn (FOREFEED_NODES, or else 127.0.0.1:9400)"},
        },
    .run = run,
};
