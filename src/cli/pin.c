/* forefeed pin, unpin and evict. */

#include <inttypes.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/observer.h"
#include "base/thread.h"
#include "cli/command.h"
#include "cli/report.h"
#include "cli/terminal.h"
#include "cli/warm_list.h"

#define FIRST_PAUSE_NS (20 * FORE_MILLISECOND_NS)
#define LONGEST_PAUSE_NS (500 * FORE_MILLISECOND_NS)

/* The node lists the origin before it answers. */
#define LISTING_PATIENCE_NS (1200 * FORE_SECOND_NS)

#define UNPINS_PATH "/-/unpins"

#define NODE_OPTION                                                        \
    {                                                                      \
        "node", "URL", "the node (FOREFEED_NODES, or else 127.0.0.1:9400)" \
    }

enum {
    NODE,
    LIST,
    NO_WAIT
};

typedef enum fore_status action(struct node_client *client, const struct arguments *arguments,
                                struct fore_error *error);

static enum fore_status send_urls(struct node_client *client, const char *path,
                                  const struct arguments *arguments, json_t **answer,
                                  struct fore_error *error)
{
    json_t *body = json_pack("{s:[]}", "urls");
    bool only_names = strcmp(path, UNPINS_PATH) == 0;
    enum fore_status status = body != NULL
                                  ? warm_list_make_pins(client, &arguments->operands, only_names,
                                                        json_object_get(body, "urls"), error)
                                  : fore_fail_memory(error);

    *answer = NULL;
    if (status == FORE_OK)
        status =
            node_client_call_long(client, "POST", path, body, LISTING_PATIENCE_NS, answer, error);

    json_decref(body);
    return status;
}

static bool is_in_state(const json_t *pin, const char *state)
{
    return strcmp(report_text(pin, "state"), state) == 0;
}

static void print_pins(const json_t *pins)
{
    size_t width = report_widest(pins, "owner", "by") + strlen("rule ");
    bool is_all_hot = true;

    if (json_array_size(pins) == 0) {
        puts("nothing is pinned");
        return;
    }

    printf("%-8s  %8s  %9s  %9s  %9s  %-*s  %s\n", "state", "objects", "size", "cached", "hot",
           (int)width, "by", "pin");

    for (size_t i = 0; i < json_array_size(pins); i++) {
        const json_t *pin = json_array_get(pins, i);
        const char *kind = report_flag(pin, "rule") ? "rule " : "";

        report_print_padded(report_text(pin, "state"), strlen("troubled"));
        printf("  %8" PRIu64 "  %9s  %9s  %9s  %s", report_count(pin, "objects"),
               report_size(pin, "bytes").text, report_size(pin, "held_bytes").text,
               report_size(pin, "hot_bytes").text, kind);
        report_print_padded(report_text(pin, "owner"), width - strlen(kind));
        report_print_line("  ", report_text(pin, "url"));

        if (report_count(pin, "local_bytes") > 0)
            printf("  %s more is on the node's own disks, and needs no cache\n",
                   report_size(pin, "local_bytes").text);
        if (is_in_state(pin, "troubled"))
            report_print_line("  ", report_text(pin, "trouble"));

        is_all_hot &= report_count(pin, "hot_bytes") >= report_count(pin, "held_bytes");
    }

    if (!is_all_hot)
        puts(
            "the rest of what is cached moves up in the background, while the hot tier is serving");
}

static void print_answer(json_t *answer, const struct arguments *arguments)
{
    if (arguments->json)
        terminal_print_json(json_incref(answer));
    else
        print_pins(json_object_get(answer, "pins"));
}

static enum fore_status list(struct node_client *client, const struct arguments *arguments,
                             struct fore_error *error)
{
    json_t *answer;
    enum fore_status status = node_client_call(client, "GET", "/-/pins", NULL, &answer, error);

    if (status == FORE_OK)
        print_answer(answer, arguments);

    json_decref(answer);
    return status;
}

static json_t *find_users_pin(const json_t *pins, const char *url)
{
    for (size_t i = 0; i < json_array_size(pins); i++) {
        json_t *pin = json_array_get(pins, i);

        if (!report_flag(pin, "rule") && strcmp(report_text(pin, "url"), url) == 0)
            return pin;
    }
    return NULL;
}

/* Replaces each pin with the node's latest word on it. */
static enum fore_status refresh(struct node_client *client, json_t *pins, struct fore_error *error)
{
    json_t *answer;
    enum fore_status status = node_client_call(client, "GET", "/-/pins", NULL, &answer, error);

    for (size_t i = 0; status == FORE_OK && i < json_array_size(pins); i++) {
        const char *url = report_text(json_array_get(pins, i), "url");
        json_t *latest = find_users_pin(json_object_get(answer, "pins"), url);

        if (latest != NULL)
            json_array_set(pins, i, latest);
        else
            status = fore_fail(error, FORE_NOT_FOUND, "%s was unpinned meanwhile", url);
    }

    json_decref(answer);
    return status;
}

/* Shows the progress. False once no pin is fetching. */
static bool is_fetching(const json_t *pins)
{
    struct fore_progress progress = {.action = "pinning"};
    bool fetches = false;

    for (size_t i = 0; i < json_array_size(pins); i++) {
        const json_t *pin = json_array_get(pins, i);

        fetches |= is_in_state(pin, "fetching");
        progress.done_bytes += report_count(pin, "held_bytes");
        progress.total_bytes += report_count(pin, "bytes");
    }

    fore_report_progress(&progress);
    return fetches;
}

static enum fore_status follow(struct node_client *client, json_t *pins, struct fore_error *error)
{
    enum fore_status status = FORE_OK;

    terminal_restart_clock();

    for (uint64_t pause_ns = FIRST_PAUSE_NS; status == FORE_OK && is_fetching(pins);
         pause_ns = fore_min(2 * pause_ns, LONGEST_PAUSE_NS)) {
        fore_sleep(pause_ns);
        status = fore_check_interrupt(error) == FORE_OK
                     ? refresh(client, pins, error)
                     : fore_fail(error, FORE_INTERRUPTED, "the pin stays, and the node goes on");
    }

    terminal_clear();
    return status;
}

static enum fore_status pin(struct node_client *client, const struct arguments *arguments,
                            struct fore_error *error)
{
    json_t *answer;
    enum fore_status status = send_urls(client, "/-/pins", arguments, &answer, error);
    json_t *pins = json_object_get(answer, "pins");

    if (status == FORE_OK && arguments_text(arguments, NO_WAIT) == NULL)
        status = follow(client, pins, error);
    if (status == FORE_OK)
        print_answer(answer, arguments);

    for (size_t i = 0; status == FORE_OK && i < json_array_size(pins); i++) {
        const json_t *one = json_array_get(pins, i);

        if (is_in_state(one, "troubled"))
            status = fore_fail(error, FORE_IO, "%s is pinned but not whole, and is tried again: %s",
                               report_text(one, "url"), report_text(one, "trouble"));
    }

    json_decref(answer);
    return status;
}

static enum fore_status unpin(struct node_client *client, const struct arguments *arguments,
                              struct fore_error *error)
{
    json_t *answer;
    enum fore_status status = send_urls(client, UNPINS_PATH, arguments, &answer, error);
    const json_t *pins = json_object_get(answer, "pins");

    if (status == FORE_OK && arguments->json)
        terminal_print_json(json_incref(answer));

    for (size_t i = 0; !arguments->json && i < json_array_size(pins); i++)
        report_print_line("unpinned ", report_text(json_array_get(pins, i), "url"));

    json_decref(answer);
    return status;
}

static void print_eviction(const json_t *answer)
{
    uint64_t objects = report_count(answer, "objects");

    printf("evicted %s of %" PRIu64 " object%s\n", report_size(answer, "evicted_bytes").text,
           objects, objects == 1 ? "" : "s");

    if (report_count(answer, "pinned_bytes") > 0)
        printf("left %s that is pinned; see forefeed pin --list\n",
               report_size(answer, "pinned_bytes").text);
    if (report_count(answer, "busy_bytes") > 0)
        printf("left %s that is in use; try again later\n", report_size(answer, "busy_bytes").text);
}

static enum fore_status evict(struct node_client *client, const struct arguments *arguments,
                              struct fore_error *error)
{
    json_t *answer;
    enum fore_status status = send_urls(client, "/-/evictions", arguments, &answer, error);
    json_t *failures = json_object_get(answer, "failed_members");

    if (status == FORE_OK && arguments->json)
        terminal_print_json(json_incref(answer));
    else if (status == FORE_OK)
        print_eviction(answer);

    if (json_object_size(failures) > 0) {
        const char *member = json_object_iter_key(json_object_iter(failures));

        status = fore_fail(error, FORE_UNAVAILABLE, "%zu of the members did not evict; %s: %s",
                           json_object_size(failures), member, report_text(failures, member));
    }

    json_decref(answer);
    return status;
}

static enum fore_status run(action *act, const struct arguments *arguments, bool *misused,
                            struct fore_error *error)
{
    struct node_client *client;
    enum fore_status status = node_client_open(arguments_text(arguments, NODE), &client, error);

    *misused = status == FORE_INVALID;
    if (status == FORE_OK)
        status = act(client, arguments, error);

    node_client_close(client);
    return status;
}

static enum fore_status run_pin(const struct arguments *arguments, bool *misused,
                                struct fore_error *error)
{
    bool lists = arguments_text(arguments, LIST) != NULL;

    *misused = lists == (arguments->operands.count > 0);
    if (*misused)
        return fore_fail(error, FORE_INVALID, "give either URLs to pin or --list");

    return run(lists ? list : pin, arguments, misused, error);
}

static enum fore_status run_unpin(const struct arguments *arguments, bool *misused,
                                  struct fore_error *error)
{
    return run(unpin, arguments, misused, error);
}

static enum fore_status run_evict(const struct arguments *arguments, bool *misused,
                                  struct fore_error *error)
{
    return run(evict, arguments, misused, error);
}

const struct command pin_command = {
    .name = "pin",
    .operands = "URL... | --list",
    .summary = "Have a node keep objects, folders or datasets in its hot tier.",
    .most_operands = SIZE_MAX,
    .options =
        {
            [NODE] = NODE_OPTION,
            [LIST] = {"list", NULL, "show the pins"},
            [NO_WAIT] = {"no-wait", NULL, "return once the pin is stored, before it is fetched"},
        },
    .run = run_pin,
};

const struct command unpin_command = {
    .name = "unpin",
    .operands = "URL...",
    .summary = "Remove pins. What they held stays cached until the room is needed.",
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .options = {[NODE] = NODE_OPTION},
    .run = run_unpin,
};

const struct command evict_command = {
    .name = "evict",
    .operands = "URL...",
    .summary = "Take objects, folders or datasets out of a node's cache.",
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .options = {[NODE] = NODE_OPTION},
    .run = run_evict,
};
