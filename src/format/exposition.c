/* Prometheus's text format and OpenMetrics. They differ in the unit of a time, and in whether a
 * counter's family has _total in its name. */

#include "format/exposition.h"

#include <math.h>

#include "base/numbers.h"
#include "format/numeral.h"
#include "format/quantity.h"

#define MILLISECONDS 1000.0
#define SAMPLES_TO_RECOGNISE 3

/* In 1973 as milliseconds, and in 2001 as seconds. */
#define LEAST_DATED_MILLISECONDS 1e11
#define LEAST_DATED_SECONDS 1e9

struct fore_exposition fore_exposition_of(struct fore_view text)
{
    return (struct fore_exposition){
        .rest = text,
        .is_open_metrics = memmem(text.data, text.length, "\n# EOF", strlen("\n# EOF")) != NULL,
    };
}

static bool is_blank(uint8_t letter)
{
    return letter == ' ' || letter == '\t' || letter == '\r';
}

static void skip(struct fore_view *text, size_t length)
{
    *text = (struct fore_view){text->data + length, text->length - length};
}

static void skip_blanks(struct fore_view *text)
{
    while (text->length > 0 && is_blank(text->data[0]))
        skip(text, 1);
}

static struct fore_view take_word(struct fore_view *line)
{
    skip_blanks(line);

    struct fore_view word = {line->data, 0};

    while (word.length < line->length && !is_blank(word.data[word.length]))
        word.length++;

    skip(line, word.length);
    return word;
}

static bool is_word(struct fore_view word, const char *text)
{
    return fore_view_equal(word, fore_view_of_text(text));
}

static void take_comment(struct fore_exposition *exposition, struct fore_view line)
{
    if (!is_word(take_word(&line), "#") || !is_word(take_word(&line), "TYPE"))
        return;

    struct fore_view family = take_word(&line);

    if (family.length > 2 && family.data[0] == '"')
        family = (struct fore_view){family.data + 1, family.length - 2};

    exposition->family = family;
    exposition->type = take_word(&line);
}

static enum fore_sample_kind kind_of(const struct fore_exposition *exposition, const char *name)
{
    static const struct {
        const char *type;
        const char *ending;
        enum fore_sample_kind kind;
    } kinds[] = {
        {"gauge", "", FORE_SAMPLE_GAUGE},
        {"counter", "", FORE_SAMPLE_COUNTER},
        {"counter", "_total", FORE_SAMPLE_COUNTER},
        {"counter", "_created", FORE_SAMPLE_DETAIL},
        {"histogram", "_sum", FORE_SAMPLE_COUNTER},
        {"histogram", "_count", FORE_SAMPLE_COUNTER},
        {"histogram", "_bucket", FORE_SAMPLE_DETAIL},
        {"histogram", "_created", FORE_SAMPLE_DETAIL},
        {"summary", "", FORE_SAMPLE_GAUGE},
        {"summary", "_sum", FORE_SAMPLE_COUNTER},
        {"summary", "_count", FORE_SAMPLE_COUNTER},
        {"summary", "_created", FORE_SAMPLE_DETAIL},
        {"gaugehistogram", "_bucket", FORE_SAMPLE_DETAIL},
        {"info", "_info", FORE_SAMPLE_DETAIL},
    };
    struct fore_view family = exposition->family;

    if (family.length == 0 || family.length > strlen(name) ||
        memcmp(name, family.data, family.length) != 0)
        return FORE_SAMPLE_UNTYPED;

    for (size_t i = 0; i < FORE_COUNT_OF(kinds); i++) {
        if (is_word(exposition->type, kinds[i].type) &&
            strcmp(name + family.length, kinds[i].ending) == 0)
            return kinds[i].kind;
    }
    return FORE_SAMPLE_UNTYPED;
}

/* Its size comes first, since a file that was cut has lost the line that marks OpenMetrics. */
static double seconds_of(const struct fore_exposition *exposition, double time)
{
    bool is_in_seconds =
        time < LEAST_DATED_MILLISECONDS &&
        (exposition->is_open_metrics || time >= LEAST_DATED_SECONDS || time != floor(time));

    return is_in_seconds ? time : time / MILLISECONDS;
}

static enum fore_status take_numbers(const struct fore_exposition *exposition,
                                     struct fore_view line, struct fore_exposed_sample *sample,
                                     struct fore_error *error)
{
    if (!fore_real_parse(take_word(&line), &sample->value))
        return fore_fail(error, FORE_CORRUPT, "no number follows the metric's name");

    struct fore_view word = take_word(&line);
    double time;

    if (fore_real_parse(word, &time) && isfinite(time)) {
        sample->seconds = seconds_of(exposition, time);
        word = take_word(&line);
    }

    /* That starts an exemplar. */
    if (word.length > 0 && word.data[0] != '#')
        return fore_fail(error, FORE_CORRUPT, "more than a time follows the value");
    return FORE_OK;
}

enum fore_status fore_exposition_take(struct fore_exposition *exposition,
                                      struct fore_label_set *labels,
                                      struct fore_exposed_sample *sample, struct fore_error *error)
{
    struct fore_view line = exposition->rest;
    const uint8_t *end = memchr(line.data, '\n', line.length);

    line.length = end != NULL ? (size_t)(end - line.data) : line.length;
    skip(&exposition->rest, line.length + (end != NULL));
    exposition->line++;

    *sample = (struct fore_exposed_sample){FORE_SAMPLE_NONE, NAN, NAN};
    fore_label_set_clear(labels);
    skip_blanks(&line);

    if (line.length == 0 || line.data[0] == '#') {
        take_comment(exposition, line);
        return FORE_OK;
    }

    enum fore_status status = fore_label_set_parse(labels, &line, error);
    const char *name = fore_label_set_find(labels, FORE_NAME_LABEL);

    if (status == FORE_OK && name == NULL)
        return fore_fail(error, FORE_CORRUPT, "the metric's name is missing");
    if (status == FORE_OK)
        status = take_numbers(exposition, line, sample, error);
    if (status == FORE_OK)
        sample->kind = kind_of(exposition, name);
    return status;
}

bool fore_exposition_recognise(struct fore_view start)
{
    struct fore_exposition exposition = fore_exposition_of(start);
    struct fore_label_set labels = {0};
    struct fore_exposed_sample sample;
    struct fore_error ignored;
    size_t sample_count = 0;
    bool is_marked = false;

    while (exposition.rest.length > 0 && sample_count < SAMPLES_TO_RECOGNISE &&
           fore_exposition_take(&exposition, &labels, &sample, &ignored) == FORE_OK) {
        const char *name = fore_label_set_find(&labels, FORE_NAME_LABEL);

        /* A column of names beside one of numbers is not enough. */
        if (name != NULL && !fore_is_digit((uint8_t)name[0])) {
            sample_count++;
            is_marked |= labels.count > 1 || exposition.family.length > 0 ||
                         sample.seconds >= LEAST_DATED_SECONDS;
        }
    }

    fore_label_set_fini(&labels);
    return is_marked;
}
