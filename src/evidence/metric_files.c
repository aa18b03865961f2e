/* Joins the readers of metrics to files, and turns their notes into caveats. */

#include "evidence/metric_files.h"

#include <sys/stat.h>

#include "evidence/metric_names.h"
#include "evidence/metric_range.h"
#include "evidence/metric_scrape.h"
#include "evidence/metric_table.h"
#include "format/exposition.h"

#define TEXT_BYTES_MAX (2 * FORE_GIB)
#define OPENING_BYTES 16
#define CAVEATS_MAX 12

struct reading {
    const char *path;
    struct fore_byte_window *window;
    struct fore_metrics *metrics;

    struct fore_buffer text;
    struct fore_buffer metric;
    struct fore_buffer machine;
    struct fore_texts notes;
};

typedef enum fore_status parser(struct reading *reading, struct fore_error *error);

/* What came before any damage is kept. */
static enum fore_status parse_whole(struct reading *reading, parser *parse,
                                    struct fore_error *error)
{
    struct fore_error damage;
    enum fore_status status =
        fore_byte_window_take_all(reading->window, TEXT_BYTES_MAX, &reading->text, &damage);

    if (status == FORE_CORRUPT)
        status = fore_texts_add(&reading->notes, damage.message, &damage);

    return status == FORE_OK ? parse(reading, error)
                             : fore_fail(error, status, "%s", damage.message);
}

static enum fore_status parse_table(struct reading *reading, struct fore_error *error)
{
    return fore_metric_table_read(fore_buffer_view(&reading->text), reading->path, reading->metrics,
                                  &reading->notes, error);
}

static enum fore_status parse_scrapes(struct reading *reading, struct fore_error *error)
{
    struct stat about;

    if (stat(reading->path, &about) != 0)
        return fore_fail_errno(error, "asking for its time");

    struct fore_scrape scrape = {
        .text = fore_buffer_view(&reading->text),
        .instance = fore_buffer_text(&reading->machine),
        .seconds = (double)about.st_mtime,
    };

    return fore_scrape_read(&scrape, reading->metrics, &reading->notes, error);
}

static enum fore_status parse_range(struct reading *reading, struct fore_error *error)
{
    struct fore_range_answer answer = {
        .metric = fore_buffer_text(&reading->metric),
        .machine = fore_buffer_text(&reading->machine),
        .notes = &reading->notes,
    };
    enum fore_status status = fore_range_read(reading->window, &answer, reading->metrics, error);

    if (status == FORE_OK && answer.reading_count == 0)
        return fore_fail(error, FORE_CORRUPT, "it is an answer of Prometheus with no series");
    return status;
}

static enum fore_status add_caveat(struct fore_texts *caveats, const char *path, const char *note,
                                   struct fore_error *error)
{
    struct fore_error caveat;

    if (caveats->count > CAVEATS_MAX)
        return FORE_OK;

    if (caveats->count < CAVEATS_MAX)
        fore_error_format(&caveat, "%s: %s.", path, note);
    else
        fore_error_format(&caveat, "Further remarks on files of metrics are not listed.");
    return fore_texts_add(caveats, caveat.message, error);
}

static enum fore_status read_with(parser *parse, struct reading reading, struct fore_texts *caveats,
                                  struct fore_error *error)
{
    enum fore_status status = FORE_OK;

    fore_path_name_metric(reading.path, &reading.metric);
    fore_path_name_machine(reading.path, &reading.machine);

    if (reading.metric.failed || reading.machine.failed)
        status = fore_fail_memory(error);
    else
        status =
            parse == parse_range ? parse(&reading, error) : parse_whole(&reading, parse, error);

    for (size_t i = 0; status == FORE_OK && i < reading.notes.count; i++)
        status = add_caveat(caveats, reading.path, reading.notes.items[i], error);

    fore_buffer_fini(&reading.text);
    fore_buffer_fini(&reading.metric);
    fore_buffer_fini(&reading.machine);
    fore_texts_fini(&reading.notes);
    return status;
}

static enum fore_status read_range(const struct fore_evidence_file *file,
                                   struct fore_byte_window *window, struct fore_metrics *metrics,
                                   struct fore_texts *caveats, struct fore_error *error)
{
    return read_with(parse_range, (struct reading){file->path, window, .metrics = metrics}, caveats,
                     error);
}

static enum fore_status read_scrapes(const struct fore_evidence_file *file,
                                     struct fore_byte_window *window, struct fore_metrics *metrics,
                                     struct fore_texts *caveats, struct fore_error *error)
{
    return read_with(parse_scrapes, (struct reading){file->path, window, .metrics = metrics},
                     caveats, error);
}

static enum fore_status read_table(const struct fore_evidence_file *file,
                                   struct fore_byte_window *window, struct fore_metrics *metrics,
                                   struct fore_texts *caveats, struct fore_error *error)
{
    return read_with(parse_table, (struct reading){file->path, window, .metrics = metrics}, caveats,
                     error);
}

static bool is_json(struct fore_view head)
{
    return fore_head_first(head) == '{' || fore_head_first(head) == '[';
}

static bool recognise_range(struct fore_evidence_file *file, struct fore_view head)
{
    (void)file;
    return is_json(head) &&
           (fore_head_has(head, "\"resultType\"") || fore_head_has(head, "\"errorType\"") ||
            (fore_head_has(head, "\"metric\"") && fore_head_has(head, "\"values\"")));
}

static bool recognise_scrapes(struct fore_evidence_file *file, struct fore_view head)
{
    (void)file;
    return fore_exposition_recognise(head);
}

/* With a column for each of many machines, the head may end before the first row. */
static bool starts_long_header(struct fore_view head)
{
    struct fore_view start = {head.data, fore_min(head.length, OPENING_BYTES)};

    return head.length >= FORE_HEAD_BYTES &&
           (fore_head_has(start, "Time") || fore_head_has(start, "time")) &&
           memchr(head.data + start.length, '\n', FORE_HEAD_BYTES - start.length) == NULL;
}

static bool recognise_table(struct fore_evidence_file *file, struct fore_view head)
{
    (void)file;
    return !is_json(head) && (starts_long_header(head) || fore_metric_table_recognise(head));
}

const struct fore_evidence_reader fore_range_reader = {.recognise = recognise_range,
                                                       .read_metrics = read_range};
const struct fore_evidence_reader fore_scrape_reader = {.recognise = recognise_scrapes,
                                                        .read_metrics = read_scrapes};
const struct fore_evidence_reader fore_metric_table_reader = {.recognise = recognise_table,
                                                              .read_metrics = read_table};
