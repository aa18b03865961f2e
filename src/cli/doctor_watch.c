/* Reads, forgets what is too old, examines, and tells what changed, round after round. A source
 * that fails is tried again in the next round. Only a mistake that shows in the first ends it. */

#include "cli/doctor_watch.h"

#include <math.h>
#include <signal.h>

#include "base/clock.h"
#include "base/observer.h"
#include "cli/doctor_events.h"
#include "cli/terminal.h"
#include "doctor/vigil.h"
#include "evidence/intake.h"
#include "evidence/metric_tidy.h"
#include "server/bulletin.h"

#define USUAL_PORT "9477"
#define TROUBLES_NAMED_MAX 5

struct watch {
    struct doctor_sources *sources;
    const struct doctor_watch_options *options;
    struct fore_bulletin *bulletin;
    struct fore_metrics history; /* of the live sources */
    struct fore_vigil vigil;
};

struct round {
    struct fore_metrics metrics;
    struct fore_diagnosis diagnosis;
    size_t source_count;
    size_t failing_count;

    /* The last failure that waiting will not mend. */
    size_t mistake_count;
    enum fore_status mistake;
    struct fore_error mistake_cause;
};

/* Returns the status only if it must end the watch. */
static enum fore_status count_source(struct round *round, enum fore_status status,
                                     const struct fore_error *cause)
{
    round->source_count++;
    if (status == FORE_OK || status == FORE_INTERRUPTED || status == FORE_NO_MEMORY)
        return status;

    if (round->failing_count++ < TROUBLES_NAMED_MAX)
        fore_diagnosis_caveat(&round->diagnosis, "Cannot read %s.", cause->message);

    if (status == FORE_DENIED || status == FORE_INVALID || status == FORE_NOT_FOUND) {
        round->mistake_count++;
        round->mistake = status;
        round->mistake_cause = *cause;
    }
    return FORE_OK;
}

static void take_caveats(struct round *round, const struct fore_texts *caveats)
{
    for (size_t i = 0; i < caveats->count; i++)
        fore_diagnosis_caveat(&round->diagnosis, "%s", caveats->items[i]);
}

static double latest_seconds(const struct fore_metrics *metrics)
{
    double latest = -INFINITY;

    for (size_t i = 0; i < fore_metrics_count(metrics); i++) {
        const struct fore_buffer *readings = &fore_metrics_at(metrics, i)->readings;
        size_t count = FORE_ITEM_COUNT(*readings, struct fore_reading);

        if (count > 0)
            latest = fmax(latest, FORE_ITEMS(*readings, struct fore_reading)[count - 1].seconds);
    }
    return latest;
}

static enum fore_status read_files(const struct watch *watch, struct round *round,
                                   struct fore_error *error)
{
    struct fore_evidence evidence = {0};
    enum fore_status status = fore_evidence_gather(&evidence, watch->options->paths, error);

    if (status == FORE_OK && fore_metrics_count(&evidence.metrics) == 0)
        status =
            fore_fail(error, FORE_INVALID, "none holds metrics, which are all that is watched");

    /* Their clocks need not be ours, and one of them may be far ahead of the rest. */
    if (status == FORE_OK) {
        double now_seconds = fmin(latest_seconds(&evidence.metrics), fore_seconds(fore_wall_ns()));

        take_caveats(round, &evidence.caveats);
        fore_metrics_forget_before(&evidence.metrics,
                                   now_seconds - fore_seconds(watch->sources->since_ns));
        status = fore_metrics_tidy(&evidence.metrics, &round->metrics, error);
    }

    if (status != FORE_OK)
        fore_error_prefix(error, "the files");

    fore_evidence_fini(&evidence);
    return count_source(round, status, error);
}

static enum fore_status query_server(struct watch *watch, struct round *round,
                                     struct fore_error *error)
{
    struct fore_texts caveats = {0};
    enum fore_status status =
        doctor_sources_query(watch->sources, &watch->history, &caveats, error);

    take_caveats(round, &caveats);
    fore_texts_fini(&caveats);
    return count_source(round, status, error);
}

static enum fore_status scrape_exporters(struct watch *watch, struct round *round,
                                         struct fore_error *error)
{
    enum fore_status status = doctor_sources_scrape(watch->sources, &watch->history, error);

    for (size_t i = 0; status == FORE_OK && i < watch->sources->exporter_count; i++) {
        const struct fore_exporter_record *record =
            fore_exporters_record(watch->sources->exporters, i);

        fore_error_format(error, "the exporter at %s: %s", record->name, record->trouble.message);
        status = count_source(round, record->status, error);
    }
    return status;
}

static enum fore_status read_sources(struct watch *watch, struct round *round,
                                     struct fore_error *error)
{
    enum fore_status status = FORE_OK;

    if (watch->options->paths->count > 0)
        status = read_files(watch, round, error);
    if (status == FORE_OK && watch->sources->has_prometheus)
        status = query_server(watch, round, error);
    if (status == FORE_OK && watch->sources->exporter_count > 0)
        status = scrape_exporters(watch, round, error);
    if (status != FORE_OK)
        return status;

    if (watch->vigil.round_count == 0 && round->mistake_count == round->source_count)
        return fore_fail(error, round->mistake, "%s", round->mistake_cause.message);

    fore_metrics_settle(&watch->history);
    fore_metrics_forget_before(&watch->history, fore_seconds(fore_wall_ns()) -
                                                    fore_seconds(watch->sources->since_ns));
    return fore_metrics_tidy(&watch->history, &round->metrics, error);
}

static enum fore_status post_metrics(struct watch *watch, struct fore_error *error)
{
    struct fore_buffer text = {0};

    fore_vigil_write_metrics(&watch->vigil, &text);

    enum fore_status status = text.failed ? fore_fail_memory(error) : FORE_OK;

    if (status == FORE_OK && watch->bulletin != NULL)
        fore_bulletin_post(watch->bulletin, &text);

    fore_buffer_fini(&text);
    return status;
}

static enum fore_status run_round(struct watch *watch, struct fore_error *error)
{
    struct fore_minder_options minder = watch->options->minder;
    struct round round = {0};
    json_t *events = json_array();
    enum fore_status status = read_sources(watch, &round, error);

    minder.is_live = true;

    if (status == FORE_OK)
        status = fore_minder_examine(&round.metrics, &minder, &round.diagnosis, error);
    if (status == FORE_OK)
        status = fore_vigil_update(&watch->vigil, &round.diagnosis, round.failing_count,
                                   fore_seconds(fore_wall_ns()), events, error);
    if (status == FORE_OK)
        status = post_metrics(watch, error);

    for (size_t i = 0; status == FORE_OK && i < json_array_size(events); i++)
        status = doctor_print_event(json_array_get(events, i), watch->options->json, error);

    json_decref(events);
    fore_diagnosis_fini(&round.diagnosis);
    fore_metrics_fini(&round.metrics);
    return status;
}

static enum fore_status announce(const struct watch *watch, const struct sockaddr_storage *address,
                                 struct fore_error *error)
{
    json_t *event = fore_vigil_event("started", fore_seconds(fore_wall_ns()));
    json_t *url = json_null();

    if (watch->bulletin != NULL)
        url =
            json_sprintf("%s/metrics",
                         fore_listen_url(address, fore_bulletin_port(watch->bulletin), false).text);

    enum fore_status status = json_object_set_new(event, "metrics_url", url) == 0
                                  ? doctor_print_event(event, watch->options->json, error)
                                  : fore_fail_memory(error);

    json_decref(event);
    return status;
}

static enum fore_status open_bulletin(struct watch *watch, bool *misused, struct fore_error *error)
{
    const char *given = watch->options->listen;
    struct sockaddr_storage address;
    enum fore_status status =
        fore_listen_parse(given != NULL ? given : USUAL_PORT, true, &address, error);

    *misused = status != FORE_OK;
    if (status != FORE_OK)
        return fore_error_wrap(error, status, "--listen");

    status = fore_bulletin_open(&address, &watch->bulletin, error);

    /* Someone may be watching another job. */
    if (status != FORE_OK && given == NULL)
        fore_warn("%s; findings are not exported without another --listen", error->message);
    else if (status != FORE_OK)
        return status;

    if (!fore_listen_is_loopback(&address))
        fore_warn("anyone who reaches %s can read the names of faulty machines",
                  fore_listen_format(&address).text);

    status = post_metrics(watch, error);
    return status == FORE_OK ? announce(watch, &address, error) : status;
}

enum fore_status doctor_watch(struct doctor_sources *sources,
                              const struct doctor_watch_options *options, bool *misused,
                              struct fore_error *error)
{
    struct watch watch = {.sources = sources, .options = options};
    uint64_t started_ns = fore_now_ns();

    signal(SIGPIPE, SIG_IGN);

    enum fore_status status = open_bulletin(&watch, misused, error);

    while (status == FORE_OK) {
        status = run_round(&watch, error);
        if (status == FORE_OK)
            status = doctor_sources_pause(sources, started_ns, error);
    }

    fore_bulletin_close(watch.bulletin);
    fore_metrics_fini(&watch.history);
    fore_vigil_fini(&watch.vigil);

    if (status != FORE_INTERRUPTED)
        return status;

    terminal_accept_stop();
    return FORE_OK;
}
