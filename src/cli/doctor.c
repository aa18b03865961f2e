/* forefeed doctor. Whatever can be refused is refused before the evidence is read. */

#include "doctor/doctor.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/doctor_report.h"
#include "cli/doctor_watch.h"
#include "cli/output_file.h"
#include "cli/terminal.h"
#include "doctor/report.h"

enum {
    HTML,
    TOPOLOGY,
    MODEL,
    ALL_RANKS,
    CONTINUITY,
    FEATURES,
    WINDOWS,
    PROMETHEUS,
    EXPORTER,
    METRIC,
    MATCH,
    SINCE,
    INTERVAL,
    WATCH,
    LISTEN,
};

struct visit {
    const struct arguments *arguments;
    struct fore_doctor_options options;
    struct fore_doctor_models models;
    struct fore_topology *topology;
    struct doctor_sources sources;
    struct fore_evidence evidence;
};

static bool is_given(const struct arguments *arguments, size_t option)
{
    return arguments->values[option].count > 0;
}

static enum fore_status check_watching(const struct arguments *arguments, struct fore_error *error)
{
    static const size_t for_one_look[] = {HTML, TOPOLOGY, ALL_RANKS, FEATURES, WINDOWS};

    if (is_given(arguments, LISTEN) && !is_given(arguments, WATCH))
        return fore_fail(error, FORE_INVALID, "--listen needs --watch");

    for (size_t i = 0; i < FORE_COUNT_OF(for_one_look); i++) {
        if (is_given(arguments, WATCH) && is_given(arguments, for_one_look[i]))
            return fore_fail(error, FORE_INVALID, "--%s does not go with --watch",
                             doctor_command.options[for_one_look[i]].name);
    }
    return FORE_OK;
}

static enum fore_status read_sources(struct visit *visit, struct fore_error *error)
{
    const struct arguments *arguments = visit->arguments;
    struct doctor_source_options options = {
        .prometheus_url = arguments_text(arguments, PROMETHEUS),
        .exporter_urls = &arguments->values[EXPORTER],
        .metrics = &arguments->values[METRIC],
        .matches = &arguments->values[MATCH],
        .continuity_seconds = visit->options.minder.continuity_seconds,
        .is_watching = is_given(arguments, WATCH),
    };
    enum fore_status status = check_watching(arguments, error);

    if (status == FORE_OK)
        status = arguments_number(&doctor_command, arguments, SINCE, fore_duration_parse, 1,
                                  &options.since_ns, error);
    if (status == FORE_OK)
        status = arguments_number(&doctor_command, arguments, INTERVAL, fore_duration_parse, 1,
                                  &options.interval_ns, error);

    if (status == FORE_OK && arguments->values[PROMETHEUS].count > 1)
        return fore_fail(error, FORE_INVALID, "--prometheus takes one server");

    return status == FORE_OK ? doctor_sources_init(&visit->sources, &options, error) : status;
}

static enum fore_status read_usage(struct visit *visit, struct fore_error *error)
{
    const struct arguments *arguments = visit->arguments;
    uint64_t continuity_ns = FORE_CONTINUITY_SECONDS * UINT64_C(1000000000);
    enum fore_status status = arguments_number(&doctor_command, arguments, CONTINUITY,
                                               fore_duration_parse, 0, &continuity_ns, error);

    visit->options.minder.continuity_seconds = (double)continuity_ns / 1e9;
    visit->options.holmes.reads_all_ranks = arguments->values[ALL_RANKS].count > 0;

    if (status == FORE_OK && arguments->operands.count == 0 && !is_given(arguments, PROMETHEUS) &&
        !is_given(arguments, EXPORTER))
        return fore_fail(error, FORE_INVALID,
                         "give the files or the folder to examine, or --prometheus or --exporter");

    return status == FORE_OK ? read_sources(visit, error) : status;
}

static enum fore_status check_output(const struct arguments *arguments, size_t option,
                                     const char *name, struct fore_error *error)
{
    const struct fore_texts *inputs[] = {&arguments->operands, &arguments->values[TOPOLOGY],
                                         &arguments->values[MODEL]};
    const char *path = arguments_text(arguments, option);
    enum fore_status status = FORE_OK;

    for (size_t i = 0; i < FORE_COUNT_OF(inputs) && path != NULL && status == FORE_OK; i++)
        status = output_file_check(name, path, inputs[i], "an input", error);
    return status;
}

static enum fore_status prepare(struct visit *visit, struct fore_error *error)
{
    const struct arguments *arguments = visit->arguments;
    const struct fore_texts *models = &arguments->values[MODEL];
    const char *topology = arguments_text(arguments, TOPOLOGY);
    enum fore_status status = check_output(arguments, HTML, "--html", error);

    if (status == FORE_OK)
        status = check_output(arguments, FEATURES, "--features", error);
    if (status == FORE_OK)
        status = check_output(arguments, WINDOWS, "--windows", error);
    if (status == FORE_OK && topology != NULL)
        status = fore_topology_load(topology, &visit->topology, error);

    for (size_t i = 0; i < models->count && status == FORE_OK; i++)
        status = fore_doctor_models_load(&visit->models, models->items[i], error);

    if (visit->models.operations.tree_count > 0)
        visit->options.holmes.forest = &visit->models.operations;

    visit->options.minder.model = visit->models.machines;
    return status;
}

static enum fore_status write_features(const struct visit *visit, FILE *stream,
                                       struct fore_error *error)
{
    struct fore_job **jobs = FORE_ITEMS(visit->evidence.jobs, struct fore_job *);
    size_t count = FORE_ITEM_COUNT(visit->evidence.jobs, struct fore_job *);
    enum fore_status status = FORE_OK;

    fore_holmes_write_header(stream);

    for (size_t i = 0; i < count && status == FORE_OK; i++)
        status = fore_holmes_write_features(jobs[i], &visit->options.holmes, stream, error);

    return status;
}

static enum fore_status write_export(const struct visit *visit, size_t option,
                                     struct fore_error *error)
{
    const char *path = arguments_text(visit->arguments, option);

    if (path == NULL)
        return FORE_OK;

    FILE *stream = fopen(path, "we");

    if (stream == NULL)
        return fore_fail_errno(error, "writing %s", path);

    enum fore_status status =
        option == FEATURES ? write_features(visit, stream, error)
                           : fore_minder_write_windows(&visit->evidence.metrics,
                                                       &visit->options.minder, stream, error);

    return fclose(stream) == 0 || status != FORE_OK ? status
                                                    : fore_fail_errno(error, "writing %s", path);
}

static enum fore_status report(const struct arguments *arguments,
                               const struct fore_diagnosis *diagnosis, struct fore_error *error)
{
    const char *page_path = arguments_text(arguments, HTML);
    struct fore_buffer page = {0};

    if (arguments->json) {
        json_t *json = fore_diagnosis_json(diagnosis);

        if (json == NULL)
            return fore_fail_memory(error);

        terminal_print_json(json);
    } else {
        doctor_print_text(diagnosis);
    }

    if (page_path == NULL)
        return FORE_OK;

    fore_diagnosis_render_page(diagnosis, &page);
    return output_file_write(page_path, &page, error);
}

static enum fore_status examine(struct visit *visit, struct fore_error *error)
{
    struct fore_diagnosis diagnosis = {0};
    enum fore_status status = FORE_OK;

    if (visit->arguments->operands.count > 0)
        status = fore_evidence_gather(&visit->evidence, &visit->arguments->operands, error);
    if (status == FORE_OK)
        status = doctor_sources_gather(&visit->sources, &visit->evidence.metrics,
                                       &visit->evidence.caveats, error);

    visit->options.holmes.topology =
        visit->topology != NULL ? visit->topology : visit->evidence.topology;

    if (status == FORE_OK)
        status = write_export(visit, FEATURES, error);
    if (status == FORE_OK)
        status = write_export(visit, WINDOWS, error);
    if (status == FORE_OK)
        status = fore_doctor_examine(&visit->evidence, &visit->options, &diagnosis, error);

    terminal_clear();

    if (status == FORE_OK)
        status = report(visit->arguments, &diagnosis, error);

    fore_diagnosis_fini(&diagnosis);
    return status;
}

static enum fore_status watch(struct visit *visit, bool *misused, struct fore_error *error)
{
    struct doctor_watch_options options = {
        .paths = &visit->arguments->operands,
        .listen = arguments_text(visit->arguments, LISTEN),
        .minder = visit->options.minder,
        .json = visit->arguments->json,
    };

    return doctor_watch(&visit->sources, &options, misused, error);
}

static enum fore_status run(const struct arguments *arguments, bool *misused,
                            struct fore_error *error)
{
    struct visit visit = {.arguments = arguments};
    enum fore_status status = read_usage(&visit, error);

    *misused = status != FORE_OK;

    if (status == FORE_OK)
        status = prepare(&visit, error);
    if (status == FORE_OK)
        status =
            is_given(arguments, WATCH) ? watch(&visit, misused, error) : examine(&visit, error);

    doctor_sources_fini(&visit.sources);
    fore_evidence_fini(&visit.evidence);
    fore_topology_close(visit.topology);
    fore_doctor_models_fini(&visit.models);
    return status;
}

const struct command doctor_command = {
    .name = "doctor",
    .operands = "[PATH...]",
    .summary = "Say why training stalls, and which rank, link or machine is at fault.",
    .most_operands = SIZE_MAX,
    .options =
        {
            [HTML] = {"html", "FILE", "also write a page with a heat map and curves"},
            [TOPOLOGY] = {"topology", "FILE", "machines and their switches: CSV, or Slurm's"},
            [MODEL] = {"model", "FILE", "from `forefeed learn`; one of each kind"},
            [ALL_RANKS] = {"all-ranks", NULL, "read those too that the search does not reach"},
            [CONTINUITY] = {"continuity", "TIME", "for which a machine must stand out (4m)"},
            [FEATURES] = {"features", "FILE", "also write each operation's features, as CSV"},
            [WINDOWS] = {"windows", "FILE", "also write the metrics' windows, as JSON Lines"},
            [PROMETHEUS] = {"prometheus", "URL", "a server of metrics (FOREFEED_PROMETHEUS_TOKEN)"},
            [EXPORTER] = {"exporter", "URL", "one to scrape directly (FOREFEED_EXPORTER_TOKEN)"},
            [METRIC] = {"metric", "NAME", "a metric to read beside the usual ones"},
            [MATCH] = {"match", "LABELS", "ask Prometheus only for these, as in job=training"},
            [SINCE] = {"since", "TIME", "of metrics (1h); exporters are sampled so long (5m)"},
            [INTERVAL] = {"interval", "TIME", "between readings (15s)"},
            [WATCH] = {"watch", NULL, "go on, and tell of faulty machines as they appear"},
            [LISTEN] = {"listen", "ADDRESS", "where --watch exports findings (127.0.0.1:9477)"},
        },
    .run = run,
};
