/* Live sources of metrics. */

#include "cli/doctor_sources.h"

#include <signal.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/observer.h"
#include "base/thread.h"
#include "doctor/phrases.h"
#include "evidence/metric_tidy.h"
#include "evidence/prometheus_query.h"

#define USUAL_SINCE_NS (3600 * FORE_SECOND_NS)
#define SINCE_MAX_NS (30 * FORE_DAY_NS)
#define USUAL_INTERVAL_NS (15 * FORE_SECOND_NS)
#define INTERVAL_MIN_NS (10 * FORE_MILLISECOND_NS)
#define INTERVALS_IN_CONTINUITY 16
#define INTERVALS_SAMPLED_MIN 10
#define POINTS_MAX 43200
#define PATIENCE_MIN_NS (2 * FORE_SECOND_NS)
#define PATIENCE_MAX_NS (10 * FORE_SECOND_NS)
#define EXPORTERS_NAMED_MAX 5

/* The latest points are asked for again, since a scrape may have been under way. */
#define OVERLAP_STEPS 4

static enum fore_status check_options(const struct doctor_source_options *options,
                                      struct fore_error *error)
{
    bool is_live = options->prometheus_url != NULL || options->exporter_urls->count > 0;

    if (options->matches->count > 0 && options->prometheus_url == NULL)
        return fore_fail(error, FORE_INVALID, "--match needs --prometheus");
    if (options->metrics->count > 0 && !is_live)
        return fore_fail(error, FORE_INVALID, "--metric needs --prometheus or --exporter");
    if ((options->since_ns != 0 || options->interval_ns != 0) && !is_live && !options->is_watching)
        return fore_fail(error, FORE_INVALID, "--%s needs --prometheus, --exporter or --watch",
                         options->since_ns != 0 ? "since" : "interval");

    if (options->since_ns > SINCE_MAX_NS || options->interval_ns > FORE_DAY_NS)
        return fore_fail(error, FORE_INVALID, "--since is at most 30d, and --interval 1d");
    if (options->interval_ns != 0 && options->interval_ns < INTERVAL_MIN_NS)
        return fore_fail(error, FORE_INVALID, "--interval is at least 10ms");

    for (size_t i = 0; i < options->metrics->count; i++) {
        if (!fore_query_is_pattern(options->metrics->items[i]))
            return fore_fail(error, FORE_INVALID,
                             "--metric: \"%s\" is not a metric's name; labels go in --match",
                             options->metrics->items[i]);
    }
    return FORE_OK;
}

static enum fore_status choose_times(struct doctor_sources *sources,
                                     const struct doctor_source_options *options,
                                     struct fore_error *error)
{
    uint64_t continuity_ns = (uint64_t)(options->continuity_seconds * FORE_SECOND_NS);
    uint64_t interval_ns = options->interval_ns;

    if (interval_ns == 0 && continuity_ns > 0)
        interval_ns =
            fore_clamp(continuity_ns / INTERVALS_IN_CONTINUITY, INTERVAL_MIN_NS, USUAL_INTERVAL_NS);
    sources->interval_ns = interval_ns != 0 ? interval_ns : USUAL_INTERVAL_NS;

    uint64_t enough_ns =
        fore_max(continuity_ns + continuity_ns / 4, INTERVALS_SAMPLED_MIN * sources->interval_ns);

    if (options->since_ns != 0)
        sources->since_ns = options->since_ns;
    else if (options->exporter_urls->count > 0 && !options->is_watching)
        sources->since_ns = enough_ns;
    else
        sources->since_ns = fore_clamp(2 * enough_ns, USUAL_SINCE_NS, SINCE_MAX_NS);

    if (options->is_watching && sources->since_ns < enough_ns)
        return fore_fail(error, FORE_INVALID, "--since keeps too little to judge by; it takes %s",
                         fore_phrase_seconds(fore_seconds(enough_ns)).text);
    return FORE_OK;
}

static enum fore_status init_prometheus(struct doctor_sources *sources,
                                        const struct doctor_source_options *options,
                                        struct fore_error *error)
{
    struct fore_prometheus *prometheus = &sources->prometheus;
    enum fore_status status = fore_endpoint_init(&prometheus->endpoint, options->prometheus_url, "",
                                                 "FOREFEED_PROMETHEUS_TOKEN", error);

    if (status != FORE_OK)
        return fore_error_wrap(error, status, "--prometheus");

    sources->has_prometheus = true;
    prometheus->asked = options->metrics;
    prometheus->environment = &sources->environment;

    for (size_t i = 0; status == FORE_OK && i < options->matches->count; i++)
        status =
            fore_query_add_selectors(&prometheus->selectors, options->matches->items[i], error);
    return status == FORE_OK ? FORE_OK : fore_error_wrap(error, status, "--match");
}

enum fore_status doctor_sources_init(struct doctor_sources *sources,
                                     const struct doctor_source_options *options,
                                     struct fore_error *error)
{
    enum fore_status status = check_options(options, error);

    *sources = (struct doctor_sources){.exporter_count = options->exporter_urls->count};

    if (status == FORE_OK)
        status = choose_times(sources, options, error);
    if (options->prometheus_url == NULL && sources->exporter_count == 0)
        return status;

    signal(SIGPIPE, SIG_IGN);

    if (status == FORE_OK)
        status = fore_environment_init(&sources->environment, error);
    if (status == FORE_OK && options->prometheus_url != NULL)
        status = init_prometheus(sources, options, error);
    if (status == FORE_OK && sources->exporter_count > 0)
        status = fore_exporters_open(options->exporter_urls, options->metrics,
                                     &sources->environment, &sources->exporters, error);
    return status;
}

void doctor_sources_fini(struct doctor_sources *sources)
{
    fore_exporters_close(sources->exporters);
    fore_endpoint_fini(&sources->prometheus.endpoint);
    fore_buffer_fini(&sources->prometheus.selectors);
    fore_environment_fini(&sources->environment);
}

static enum fore_status add_caveat(struct fore_texts *caveats, const struct fore_error *sentence,
                                   struct fore_error *error)
{
    return fore_texts_find(caveats, sentence->message) < caveats->count
               ? FORE_OK
               : fore_texts_add(caveats, sentence->message, error);
}

enum fore_status doctor_sources_query(struct doctor_sources *sources, struct fore_metrics *metrics,
                                      struct fore_texts *caveats, struct fore_error *error)
{
    const char *name = fore_buffer_text(&sources->prometheus.endpoint.name);
    uint64_t now_ms = fore_wall_ns() / FORE_MILLISECOND_NS;
    uint64_t since_ms = fore_min(sources->since_ns / FORE_MILLISECOND_NS, now_ms);
    uint64_t step_ms = fore_max(sources->interval_ns / FORE_MILLISECOND_NS, since_ms / POINTS_MAX);
    uint64_t held_ms = fore_min(sources->fetched_until_ms, now_ms);
    struct fore_time_range range = {
        .start_ms =
            fore_max(now_ms - since_ms, held_ms - fore_min(held_ms, OVERLAP_STEPS * step_ms)),
        .end_ms = now_ms,
        .step_ms = step_ms,
    };
    struct fore_texts notes = {0};
    enum fore_status status =
        fore_prometheus_fetch(&sources->prometheus, range, metrics, &notes, error);

    for (size_t i = 0; status == FORE_OK && i < notes.count; i++) {
        struct fore_error sentence;

        fore_error_format(&sentence, "Prometheus at %s: %s.", name, notes.items[i]);
        status = add_caveat(caveats, &sentence, error);
    }

    fore_texts_fini(&notes);
    if (status != FORE_OK)
        return fore_error_wrap(error, status, "Prometheus at %s", name);

    sources->fetched_until_ms = now_ms;
    return FORE_OK;
}

enum fore_status doctor_sources_scrape(struct doctor_sources *sources, struct fore_metrics *metrics,
                                       struct fore_error *error)
{
    /* An exporter that hangs should not cost the others their next scrape. */
    uint64_t patience_ns = fore_clamp(sources->interval_ns, PATIENCE_MIN_NS, PATIENCE_MAX_NS);

    return fore_exporters_scrape(sources->exporters, patience_ns, metrics, error);
}

enum fore_status doctor_sources_pause(const struct doctor_sources *sources, uint64_t started_ns,
                                      struct fore_error *error)
{
    uint64_t now_ns = fore_now_ns();
    uint64_t due_ns = started_ns + fore_round_up(now_ns - started_ns + 1, sources->interval_ns);
    enum fore_status status = FORE_OK;

    for (; status == FORE_OK && now_ns < due_ns; now_ns = fore_now_ns()) {
        fore_sleep(fore_min(due_ns - now_ns, FORE_INTERRUPT_PERIOD_NS));
        status = fore_check_interrupt(error);
    }
    return status;
}

static enum fore_status check_any_answers(const struct doctor_sources *sources,
                                          struct fore_error *error)
{
    const struct fore_exporter_record *first = fore_exporters_record(sources->exporters, 0);

    for (size_t i = 0; i < sources->exporter_count; i++) {
        if (fore_exporters_record(sources->exporters, i)->status == FORE_OK)
            return FORE_OK;
    }
    return fore_fail(error, first->status, "no exporter can be scraped; %s: %s", first->name,
                     first->trouble.message);
}

static enum fore_status note_troubles(const struct doctor_sources *sources,
                                      struct fore_texts *caveats, struct fore_error *error)
{
    enum fore_status status = FORE_OK;
    struct fore_error sentence;
    size_t count = 0;

    for (size_t i = 0; status == FORE_OK && i < sources->exporter_count; i++) {
        const struct fore_exporter_record *record = fore_exporters_record(sources->exporters, i);

        if (record->trouble.message[0] == 0 || count++ >= EXPORTERS_NAMED_MAX)
            continue;

        fore_error_format(&sentence, "The exporter at %s", record->name);
        if (record->failure_count > 0)
            fore_error_append(&sentence, " failed %zu of %zu scrapes", record->failure_count,
                              record->scrape_count);

        fore_error_append(&sentence, ": %s.", record->trouble.message);
        status = add_caveat(caveats, &sentence, error);
    }

    fore_error_format(&sentence, "In all, %zu exporters gave trouble.", count);
    return status == FORE_OK && count > EXPORTERS_NAMED_MAX ? add_caveat(caveats, &sentence, error)
                                                            : status;
}

static enum fore_status sample(struct doctor_sources *sources, struct fore_metrics *metrics,
                               struct fore_texts *caveats, struct fore_error *error)
{
    uint64_t started_ns = fore_now_ns();
    enum fore_status status = doctor_sources_scrape(sources, metrics, error);

    if (status == FORE_OK)
        status = check_any_answers(sources, error);
    if (status == FORE_OK)
        fprintf(stderr,
                "Exporters keep no history, so they are sampled every %s for %s (--since).\n",
                fore_phrase_seconds(fore_seconds(sources->interval_ns)).text,
                fore_phrase_seconds(fore_seconds(sources->since_ns)).text);

    while (status == FORE_OK &&
           fore_round_up(fore_now_ns() - started_ns, sources->interval_ns) <= sources->since_ns) {
        status = doctor_sources_pause(sources, started_ns, error);
        if (status == FORE_OK)
            status = doctor_sources_scrape(sources, metrics, error);
    }
    return status == FORE_OK ? note_troubles(sources, caveats, error) : status;
}

enum fore_status doctor_sources_gather(struct doctor_sources *sources, struct fore_metrics *metrics,
                                       struct fore_texts *caveats, struct fore_error *error)
{
    struct fore_metrics tidy = {0};
    enum fore_status status = FORE_OK;

    if (sources->has_prometheus)
        status = doctor_sources_query(sources, metrics, caveats, error);
    if (status == FORE_OK && sources->exporter_count > 0)
        status = sample(sources, metrics, caveats, error);
    if (status != FORE_OK)
        return status;

    fore_metrics_settle(metrics);
    status = fore_metrics_tidy(metrics, &tidy, error);

    fore_metrics_fini(metrics);
    *metrics = tidy;
    return status;
}
