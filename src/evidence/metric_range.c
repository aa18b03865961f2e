/* Prometheus's answers. Members may come in any order, so a series' readings wait for its end. */

#include "evidence/metric_range.h"

#include <math.h>

#include "base/numbers.h"
#include "base/observer.h"
#include "evidence/metric_names.h"
#include "format/json_reader.h"
#include "format/quantity.h"

#define QUOTED_BYTES_MAX 400
#define WARNINGS_MAX 4

struct walk {
    struct fore_json_reader json;
    struct fore_range_answer *answer;
    struct fore_series_namer namer;
    struct fore_buffer readings;
    bool has_result;
};

/* Our own failure ends the walk as the reader's does. */
static void heed(struct walk *walk, enum fore_status status)
{
    if (walk->json.status == FORE_OK)
        walk->json.status = status;
}

static void take_labels(struct walk *walk)
{
    while (fore_json_next(&walk->json)) {
        struct fore_view value = fore_json_take(&walk->json);

        heed(walk, fore_label_set_add(&walk->namer.labels, fore_json_name(&walk->json), value,
                                      walk->json.error));
    }
}

static void take_reading(struct walk *walk)
{
    double numbers[2] = {NAN, NAN};
    size_t count = 0;

    if (!fore_json_enter(&walk->json, FORE_JSON_ARRAY))
        return;

    while (fore_json_next(&walk->json)) {
        if (count < 2 && fore_real_parse(fore_json_take(&walk->json), &numbers[count]))
            count++;
    }

    if (count == 2 && isfinite(numbers[0]))
        fore_buffer_append(&walk->readings, &(struct fore_reading){numbers[0], numbers[1]},
                           sizeof(struct fore_reading));
}

static enum fore_status keep_series(struct walk *walk, struct fore_error *error)
{
    struct fore_metric_series *series = NULL;
    enum fore_status status = fore_series_namer_find(&walk->namer, &series, error);

    if (status != FORE_OK)
        return status;

    fore_buffer_append(&series->readings, walk->readings.data, walk->readings.length);
    walk->answer->reading_count += FORE_ITEM_COUNT(walk->readings, struct fore_reading);

    return walk->readings.failed || series->readings.failed ? fore_fail_memory(error)
                                                            : fore_check_interrupt(error);
}

static void take_series(struct walk *walk)
{
    struct fore_json_reader *json = &walk->json;

    fore_label_set_clear(&walk->namer.labels);
    fore_buffer_clear(&walk->readings);

    while (fore_json_next(json)) {
        if (fore_json_is_named(json, "metric") && fore_json_enter(json, FORE_JSON_OBJECT)) {
            take_labels(walk);
        } else if (fore_json_is_named(json, "values") && fore_json_enter(json, FORE_JSON_ARRAY)) {
            while (fore_json_next(json))
                take_reading(walk);
        } else if (fore_json_is_named(json, "value")) {
            take_reading(walk);
        }
    }

    if (json->status == FORE_OK && walk->readings.length > 0)
        heed(walk, keep_series(walk, json->error));
}

static void take_result(struct walk *walk)
{
    if (!fore_json_enter(&walk->json, FORE_JSON_ARRAY))
        return;

    walk->has_result = true;

    while (fore_json_next(&walk->json)) {
        if (fore_json_enter(&walk->json, FORE_JSON_OBJECT))
            take_series(walk);
    }
}

static struct fore_view take_words(struct walk *walk)
{
    struct fore_view words = fore_json_take(&walk->json);

    words.length = fore_min(words.length, QUOTED_BYTES_MAX);
    return words;
}

static void take_warnings(struct walk *walk)
{
    for (size_t i = 0; fore_json_next(&walk->json); i++) {
        struct fore_view words = take_words(walk);
        struct fore_error note;

        fore_error_format(&note, "the server warns: %.*s", FORE_VIEW_ARGUMENTS(words));
        if (i < WARNINGS_MAX)
            heed(walk, fore_texts_add(walk->answer->notes, note.message, walk->json.error));
    }
}

static void take_answer(struct walk *walk)
{
    struct fore_json_reader *json = &walk->json;

    while (fore_json_next(json)) {
        if (fore_json_is_named(json, "data") && fore_json_enter(json, FORE_JSON_OBJECT)) {
            while (fore_json_next(json)) {
                if (fore_json_is_named(json, "result"))
                    take_result(walk);
            }
        } else if (fore_json_is_named(json, "warnings") && fore_json_enter(json, FORE_JSON_ARRAY)) {
            take_warnings(walk);
        } else if (fore_json_is_named(json, "error") && fore_json_peek(json) == FORE_JSON_TEXT) {
            struct fore_view words = take_words(walk);

            if (words.length > 0)
                heed(walk, fore_fail(json->error, FORE_INVALID, "the server says: %.*s",
                                     FORE_VIEW_ARGUMENTS(words)));
        }
    }
}

enum fore_status fore_range_read(struct fore_byte_window *window, struct fore_range_answer *answer,
                                 struct fore_metrics *metrics, struct fore_error *error)
{
    struct walk walk = {
        .answer = answer,
        .namer = {.metrics = metrics, .metric = answer->metric, .machine = answer->machine},
    };

    fore_json_reader_init(&walk.json, window, error);

    while (fore_json_next(&walk.json)) {
        if (fore_json_enter(&walk.json, FORE_JSON_OBJECT))
            take_answer(&walk);
        else
            take_result(&walk);
    }

    enum fore_status status = fore_json_reader_fini(&walk.json);

    fore_series_namer_fini(&walk.namer);
    fore_buffer_fini(&walk.readings);

    if (status == FORE_OK && !walk.has_result)
        return fore_fail(error, FORE_CORRUPT, "it is no answer to a query");
    return status;
}
