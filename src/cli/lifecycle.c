/* forefeed lifecycle. */

#include <inttypes.h>

#include "base/clock.h"
#include "base/observer.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "format/sealed.h"
#include "lifecycle/pass.h"
#include "server/config_file.h"

#define AHEAD_MAX_NS (FORE_SECOND_NS * 36500 * 24 * 3600)

enum {
    CONFIG,
    DRY_RUN,
    AHEAD
};

struct tally {
    json_t *deeds; /* NULL where they are printed */
    json_t *busy;
    json_t *failures;
    uint64_t outcomes[FORE_DEED_OUTCOMES];
};

static void print_deed(const struct fore_deed *deed)
{
    printf("%-8s  %-6s  %-10s  %9s  %4" PRIu64 " d  %s/", fore_deed_outcome_names[deed->outcome],
           fore_action_names[deed->action], deed->kind, fore_size_format(deed->bytes).text,
           deed->idle_ns / FORE_SECOND_NS / 3600 / 24, deed->mount);
    terminal_print_text(stdout, deed->name);

    if (deed->target != NULL) {
        fputs(" to ", stdout);
        terminal_print_text(stdout, deed->target);
    }
    if (deed->message != NULL) {
        fputs(": ", stdout);
        terminal_print_text(stdout, deed->message);
    }

    putchar('\n');
    fflush(stdout);
}

static void take_deed(void *context, const struct fore_deed *deed)
{
    struct tally *tally = context;

    tally->outcomes[deed->outcome]++;

    if (tally->deeds != NULL)
        json_array_append_new(tally->deeds, fore_deed_describe(deed));
    else
        print_deed(deed);
}

static void print_summary(const struct tally *tally, bool is_dry)
{
    bool has_any = false;

    for (size_t i = 0; i < FORE_DEED_OUTCOMES; i++) {
        if (tally->outcomes[i] > 0)
            printf("%s%s: %" PRIu64, has_any ? "; " : "", fore_deed_outcome_names[i],
                   tally->outcomes[i]);
        has_any |= tally->outcomes[i] > 0;
    }

    if (has_any)
        putchar('\n');
    else if (json_array_size(tally->busy) + json_array_size(tally->failures) == 0)
        puts("nothing is due at the origins");

    if (tally->outcomes[FORE_DEED_PROPOSED] > 0)
        puts("what is proposed is done only once its rule has apply: true");
    if (is_dry)
        puts("this was a dry run, and nothing has been changed");
}

/* One mount's failure does not keep the others from their turn. */
static enum fore_status make_passes(const struct fore_rulebook *book, struct fore_pass_spec spec,
                                    struct fore_error *error)
{
    struct tally *tally = spec.context;
    enum fore_status outcome = FORE_OK;

    for (spec.chapter = book->chapters; spec.chapter != NULL && outcome != FORE_INTERRUPTED;
         spec.chapter = spec.chapter->next) {
        struct fore_error cause;

        spec.now_ns = fore_wall_ns();

        enum fore_status status = fore_pass_make(&spec, &cause);

        if (status == FORE_OK)
            continue;

        json_array_append_new(status == FORE_EXISTS ? tally->busy : tally->failures,
                              fore_json_text(cause.message));

        if (status == FORE_EXISTS || (outcome != FORE_OK && status != FORE_INTERRUPTED)) {
            fore_warn("%s", cause.message);
        } else {
            outcome = status;
            *error = cause;
        }
    }

    if (outcome == FORE_OK && tally->outcomes[FORE_DEED_FAILED] > 0)
        return fore_fail(error, FORE_IO, "%" PRIu64 " of the actions failed",
                         tally->outcomes[FORE_DEED_FAILED]);
    return outcome;
}

static enum fore_status follow(const struct fore_node_config *config,
                               const struct arguments *arguments, uint64_t ahead_ns,
                               struct fore_error *error)
{
    struct tally tally = {arguments->json ? json_array() : NULL, json_array(),
                          .failures = json_array()};
    struct fore_pass_spec spec = {.settings = &config->settings,
                                  .bytes_per_second = config->tiering.migration.bytes_per_second,
                                  .ahead_ns = ahead_ns,
                                  .is_dry = arguments_text(arguments, DRY_RUN) != NULL,
                                  .context = &tally,
                                  .report = take_deed};
    enum fore_status status = make_passes(config->rulebook, spec, error);

    if (arguments->json)
        terminal_print_json(json_pack("{s:b, s:O, s:O, s:O}", "dry_run", spec.is_dry, "actions",
                                      tally.deeds, "busy", tally.busy, "failures", tally.failures));
    else
        print_summary(&tally, spec.is_dry);

    json_decref(tally.deeds);
    json_decref(tally.busy);
    json_decref(tally.failures);
    return status;
}

static enum fore_status run(const struct arguments *arguments, bool *misused,
                            struct fore_error *error)
{
    const char *path = arguments_text(arguments, CONFIG);
    struct fore_node_config *config = NULL;
    uint64_t ahead_ns = 0;
    enum fore_status status = arguments_number(&lifecycle_command, arguments, AHEAD,
                                               fore_duration_parse, 0, &ahead_ns, error);

    if (status == FORE_OK && path == NULL)
        status = fore_fail(error, FORE_INVALID, "name the node's config, with --config FILE");
    if (status == FORE_OK && ahead_ns > 0 && arguments_text(arguments, DRY_RUN) == NULL)
        status = fore_fail(error, FORE_INVALID, "--ahead needs --dry-run");
    if (status == FORE_OK)
        status = fore_node_config_load(path, &config, error);
    if (status == FORE_OK && config->rulebook->rule_count == 0)
        status = fore_fail(error, FORE_INVALID, "%s has no rules under lifecycle:", path);

    *misused = status != FORE_OK;
    if (status == FORE_OK)
        status = follow(config, arguments, fore_min(ahead_ns, AHEAD_MAX_NS), error);

    fore_node_config_unref(config);
    return status;
}

const struct command lifecycle_command = {
    .name = "lifecycle",
    .operands = "",
    .summary = "Follow a config's lifecycle rules at the origins once, with or without a node.",
    .options =
        {
            [CONFIG] = {"config", "FILE", "the node's YAML file"},
            [DRY_RUN] = {"dry-run", NULL, "say what is due, and change nothing"},
            [AHEAD] = {"ahead", "DURATION",
                       "with --dry-run: as if so much time had passed, with no reads"},
        },
    .run = run,
};
