/* forefeed checkpoint copy. */

#include <inttypes.h>
#include <stdlib.h>

#include "base/observer.h"
#include "base/units.h"
#include "cli/checkpoint.h"
#include "cli/terminal.h"
#include "sites/awaiting.h"
#include "store/url.h"

enum {
    STEP,
    TENSORS,
    MERGE,
    BANDWIDTH,
    CONNECTIONS,
    PROFILE,
    URGENT,
    PRIORITY,
    SEVERITY,
    NO_WAIT
};

struct copy {
    uint64_t step;
    bool waits;
    struct fore_site_request request; /* all borrowed */
    struct fore_engine_options engine;
};

static bool is_given(const struct arguments *arguments, size_t option)
{
    return arguments->values[option].count > 0;
}

static enum fore_status read_urgency(const struct arguments *arguments,
                                     struct fore_urgency *urgency, struct fore_error *error)
{
    const char *severity = arguments_text(arguments, SEVERITY);
    char *end = NULL;

    *urgency = (struct fore_urgency){is_given(arguments, URGENT), FORE_JOB_PRIORITY_DEFAULT,
                                     .severity = severity != NULL ? strtod(severity, &end) : 0};

    if (severity != NULL &&
        (end == severity || *end != 0 || !(urgency->severity >= 0 && urgency->severity <= 1)))
        return fore_fail(error, FORE_INVALID, "--severity must be a number from 0 to 1");

    enum fore_status status = arguments_number(&checkpoint_copy_command, arguments, PRIORITY,
                                               fore_count_parse, 0, &urgency->priority, error);

    if (status == FORE_OK && urgency->priority > FORE_JOB_PRIORITY_MAX)
        return fore_fail(error, FORE_INVALID, "--priority must be from 0 to %d",
                         FORE_JOB_PRIORITY_MAX);
    return status;
}

static enum fore_status read_options(const struct arguments *arguments, struct copy *copy,
                                     struct fore_error *error)
{
    const struct command *command = &checkpoint_copy_command;
    struct fore_engine_options *engine = &copy->engine;

    *copy = (struct copy){.waits = !is_given(arguments, NO_WAIT),
                          .request = {.choice = {.patterns = arguments->values[TENSORS]},
                                      .merges = is_given(arguments, MERGE)},
                          .engine = {.profile = arguments_text(arguments, PROFILE)}};

    enum fore_status status = run_read_step(command, arguments, STEP, &copy->step, error);

    if (status == FORE_OK)
        status = arguments_number(command, arguments, BANDWIDTH, fore_rate_parse, 1,
                                  &engine->bytes_per_second, error);
    if (status == FORE_OK)
        status = arguments_number(command, arguments, CONNECTIONS, fore_count_parse, 1,
                                  &engine->connections, error);
    if (status == FORE_OK && engine->connections > FORE_SITE_CONNECTIONS_MAX)
        return fore_fail(error, FORE_INVALID, "--connections must be at most %d",
                         FORE_SITE_CONNECTIONS_MAX);

    return status == FORE_OK ? read_urgency(arguments, &copy->request.urgency, error) : status;
}

static enum fore_status check_fit(const struct copy *copy, const struct fore_contact *contact,
                                  struct fore_error *error)
{
    const struct fore_engine_options *engine = &copy->engine;

    if (contact->node == NULL && !copy->waits)
        return fore_fail(error, FORE_INVALID,
                         "--no-wait is for a node; to a store, this command itself copies");

    if (contact->node != NULL &&
        (engine->profile != NULL || engine->bytes_per_second > 0 || engine->connections > 0))
        return fore_fail(error, FORE_INVALID,
                         "--bandwidth, --connections and --profile are for a store; a node has "
                         "them in its config");
    return FORE_OK;
}

static void warn_of_unmet_wishes(const struct copy *copy, const struct fore_offer *offer)
{
    if (offer->state == FORE_OFFER_WHOLE &&
        (copy->request.choice.patterns.count > 0 || (copy->request.merges && offer->model == NULL)))
        fore_warn("step %" PRIu64 " has a copy already, which --tensors and --merge do not change",
                  offer->id.step);
}

static enum fore_status choose(struct fore_contact *contact, struct fore_series *series,
                               struct copy *copy, struct fore_error *error)
{
    struct fore_survey survey = {0};
    enum fore_status status = fore_contact_survey(contact, series, &survey, error);
    const struct fore_offer *offer = fore_survey_choose(&survey, copy->step);

    if (status == FORE_OK && offer != NULL)
        copy->request.id = offer->id;
    else if (status == FORE_OK && copy->step == FORE_STEP_NEWEST)
        status = fore_fail(error, FORE_NOT_FOUND, "there is no checkpoint there");
    else if (status == FORE_OK)
        status =
            fore_fail(error, FORE_NOT_FOUND, "there is no checkpoint of step %" PRIu64, copy->step);

    if (status == FORE_OK)
        warn_of_unmet_wishes(copy, offer);

    fore_survey_fini(&survey);
    return status;
}

static enum fore_status judge(const struct fore_offer *offer, struct fore_error *error)
{
    if (offer->state == FORE_OFFER_FAILED)
        return fore_offer_fail(offer, error);
    if (offer->state == FORE_OFFER_ABSENT)
        return fore_fail(error, FORE_NOT_FOUND, "step %" PRIu64 " has none of those tensors",
                         offer->id.step);
    if (offer->state == FORE_OFFER_GONE)
        return fore_fail(error, FORE_CHANGED,
                         "step %" PRIu64 " has been retired or saved again meanwhile",
                         offer->id.step);
    return FORE_OK;
}

static void print_url(const char *words, const char *url)
{
    fputs(words, stdout);
    terminal_print_text(stdout, fore_url_show(url).text);
    putchar('\n');
}

static void print_report(const struct fore_offer *offer, uint64_t spent_ns, bool json)
{
    bool is_whole = offer->state == FORE_OFFER_WHOLE;

    terminal_clear();

    if (json) {
        terminal_print_json(json_pack(
            "{s:I, s:s, s:I, s:f, s:o, s:o}", "step", (json_int_t)offer->id.step, "state",
            is_whole ? "whole" : "coming", "bytes", (json_int_t)offer->size_bytes, "seconds",
            fore_seconds(spent_ns), "folder", run_json_of_url(is_whole ? offer->folder : NULL),
            "model", run_json_of_url(is_whole ? offer->model : NULL)));
        return;
    }

    if (!is_whole || offer->folder == NULL) {
        printf("step %" PRIu64 " is on its way\n", offer->id.step);
        return;
    }

    printf("the copy of step %" PRIu64 ", %s, ", offer->id.step,
           fore_size_format(offer->size_bytes).text);
    print_url("is whole in ", offer->folder);

    if (offer->model != NULL)
        print_url("the merged model is in ", offer->model);
}

static enum fore_status make_copy(struct fore_contact *contact, struct fore_series *series,
                                  struct copy *copy, bool json, struct fore_error *error)
{
    uint64_t began_ns = fore_now_ns();
    struct fore_offer offer = {0};
    enum fore_status status = choose(contact, series, copy, error);

    copy->request.run = series->url;
    terminal_restart_clock();

    if (status == FORE_OK)
        status = copy->waits ? fore_copy_await(contact, series, copy->request, &offer, error)
                             : fore_contact_fetch(contact, copy->request, &offer, error);
    if (status == FORE_OK)
        status = judge(&offer, error);
    if (status == FORE_OK)
        print_report(&offer, fore_now_ns() - began_ns, json);

    fore_offer_fini(&offer);
    return status;
}

static enum fore_status run(const struct arguments *arguments, bool *misused,
                            struct fore_error *error)
{
    struct fore_series *series = NULL;
    struct fore_contact *contact = NULL;
    struct copy copy;
    enum fore_status status = read_options(arguments, &copy, error);

    *misused = status != FORE_OK;

    if (status == FORE_OK)
        status = run_open_for_site(arguments, NULL, &series, error);
    if (status == FORE_OK)
        status =
            fore_contact_open(&series->settings, arguments->operands.items[1], &contact, error);
    if (status == FORE_OK)
        status = fore_contact_check_apart(contact, series->url, error);
    if (status == FORE_OK && (status = check_fit(&copy, contact, error)) != FORE_OK)
        *misused = true;

    if (status == FORE_OK && contact->node == NULL)
        status = fore_contact_embed(contact, &copy.engine, error);
    if (status == FORE_OK)
        status = make_copy(contact, series, &copy, arguments->json, error);

    fore_contact_close(contact);
    return run_close(series, status, error);
}

const struct command checkpoint_copy_command = {
    .name = "checkpoint copy",
    .operands = "URL SITE",
    .summary = "Copy a checkpoint's weights to a site: a node's address, or a store's URL.",
    .least_operands = 2,
    .most_operands = 2,
    .options =
        {
            [STEP] = {"step", "N", "the checkpoint's step (the newest)"},
            [TENSORS] = {"tensors", "NAME", "a name or a pattern; may be repeated (the weights)"},
            [MERGE] = {"merge", NULL, "also export the copy as whole tensors"},
            [BANDWIDTH] = {"bandwidth", "RATE", "for a store: a cap, such as 100MB/s or 1Gbit/s"},
            [CONNECTIONS] = {"connections", "N", "for a store: pieces that cross at once (32)"},
            [PROFILE] = {"profile", "NAME", "for a store: the AWS profile that reaches it"},
            [URGENT] = {"urgent", NULL, "go before the site's background copies"},
            [PRIORITY] = {"priority", "N", "of the job, from 0 to 10 (5)"},
            [SEVERITY] = {"severity", "X", "of the anomaly, from 0 to 1 (0)"},
            [NO_WAIT] = {"no-wait", NULL, "for a node: return once it has taken the order"},
        },
    .run = run,
};
