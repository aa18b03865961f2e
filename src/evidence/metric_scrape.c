/* Metrics from exposition text. */

#include "evidence/metric_scrape.h"

#include <math.h>

#include "base/observer.h"
#include "evidence/metric_choice.h"
#include "evidence/metric_names.h"
#include "evidence/omissions.h"
#include "format/exposition.h"

#define LINES_BETWEEN_CHECKS 4096
#define NODE_EXPORTER_MARK "\nnode_scrape_collector_"

struct reader {
    const struct fore_scrape *scrape;
    struct fore_exposition exposition;
    struct fore_series_namer namer;
    bool is_from_node_exporter;

    size_t sample_count;
    size_t timed_count;
    struct fore_omissions bad_lines;
};

static enum fore_status keep(struct reader *reader, const struct fore_exposed_sample *sample,
                             struct fore_error *error)
{
    struct fore_metric_series *series = NULL;
    enum fore_status status =
        fore_label_set_add(&reader->namer.labels, fore_view_of_text("instance"),
                           fore_view_of_text(reader->scrape->instance), error);

    if (status == FORE_OK)
        status = fore_series_namer_find(&reader->namer, &series, error);
    if (status != FORE_OK)
        return status;

    if (sample->kind != FORE_SAMPLE_UNTYPED)
        series->is_counter = sample->kind == FORE_SAMPLE_COUNTER;

    bool has_time = !isnan(sample->seconds) && !reader->scrape->is_fresh;

    return fore_series_add(series, has_time ? sample->seconds : reader->scrape->seconds,
                           sample->value, error);
}

static enum fore_status take_line(struct reader *reader, struct fore_error *error)
{
    struct fore_exposed_sample sample;
    enum fore_status status =
        fore_exposition_take(&reader->exposition, &reader->namer.labels, &sample, error);

    if (status != FORE_OK || sample.kind == FORE_SAMPLE_NONE)
        return status;

    /* A time that was cut would lie years from the others. */
    struct fore_view text = reader->scrape->text;

    if (reader->exposition.rest.length == 0 && text.data[text.length - 1] != '\n' &&
        reader->timed_count > 0)
        return fore_fail(error, FORE_CORRUPT, "it has no line end, and may be cut short");

    reader->sample_count++;
    reader->timed_count += !isnan(sample.seconds) && !reader->scrape->is_fresh;

    if (sample.kind == FORE_SAMPLE_DETAIL ||
        !fore_metric_is_chosen(fore_label_set_find(&reader->namer.labels, FORE_NAME_LABEL),
                               reader->is_from_node_exporter, reader->scrape->asked))
        return FORE_OK;
    return keep(reader, &sample, error);
}

static enum fore_status take_lines(struct reader *reader, struct fore_error *error)
{
    enum fore_status status = FORE_OK;

    while (status == FORE_OK && reader->exposition.rest.length > 0) {
        status = take_line(reader, error);

        if (status == FORE_CORRUPT && reader->bad_lines.count++ == 0)
            fore_error_format(&reader->bad_lines.first, "line %zu: %s", reader->exposition.line,
                              error->message);
        if (status == FORE_CORRUPT)
            status = FORE_OK;
        if (status == FORE_OK && reader->exposition.line % LINES_BETWEEN_CHECKS == 0)
            status = fore_check_interrupt(error);
    }

    if (status == FORE_OK && reader->bad_lines.count > reader->sample_count)
        return fore_fail(error, FORE_CORRUPT, "it is not in Prometheus's text format (%s)",
                         reader->bad_lines.first.message);
    if (status == FORE_OK && reader->sample_count == 0)
        return fore_fail(error, FORE_CORRUPT, "it holds no metrics");
    return status;
}

enum fore_status fore_scrape_read(const struct fore_scrape *scrape, struct fore_metrics *metrics,
                                  struct fore_texts *notes, struct fore_error *error)
{
    struct reader reader = {
        .scrape = scrape,
        .exposition = fore_exposition_of(scrape->text),
        .namer = {.metrics = metrics},
        .is_from_node_exporter = memmem(scrape->text.data, scrape->text.length, NODE_EXPORTER_MARK,
                                        strlen(NODE_EXPORTER_MARK)) != NULL,
    };
    enum fore_status status = take_lines(&reader, error);

    fore_series_namer_fini(&reader.namer);
    return status == FORE_OK ? fore_omissions_note(&reader.bad_lines, "line", notes, error)
                             : status;
}
