/* Reads any text as a table of metrics, as a scrape and as an answer of Prometheus. Whatever is
 * kept, even after a failure, comes out of tidying in order of time. */

#include "fuzz/fuzz.h"

#include <math.h>

#include "evidence/metric_range.h"
#include "evidence/metric_scrape.h"
#include "evidence/metric_table.h"
#include "evidence/metric_tidy.h"
#include "format/exposition.h"

static void check(const struct fore_metric_series *series)
{
    const struct fore_reading *readings = FORE_ITEMS(series->readings, struct fore_reading);

    for (size_t i = 0; i < FORE_ITEM_COUNT(series->readings, struct fore_reading); i++) {
        require(isfinite(readings[i].seconds));
        require(i == 0 || readings[i - 1].seconds < readings[i].seconds);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fore_view text = {data, size};
    struct fore_byte_window window = fore_byte_window_of(text);
    struct fore_texts notes = {0};
    struct fore_scrape scrape = {text, "here:9100", .seconds = 1};
    struct fore_range_answer answer = {"asked", "here", .notes = &notes};
    struct fore_metrics raw = {0};
    struct fore_metrics tidy = {0};
    struct fore_error error;

    if (size == 0)
        return 0;

    if (fore_metric_table_read(text, "run/export.csv", &raw, &notes, &error) == FORE_OK)
        require(fore_metric_table_recognise(text));

    if (fore_exposition_recognise(text))
        require(fore_scrape_read(&scrape, &raw, &notes, &error) != FORE_NO_MEMORY);
    require(fore_range_read(&window, &answer, &raw, &error) != FORE_NO_MEMORY);

    fore_metrics_settle(&raw);
    require(fore_metrics_tidy(&raw, &tidy, &error) == FORE_OK);
    require(fore_metrics_count(&tidy) <= fore_metrics_count(&raw));

    for (size_t i = 0; i < fore_metrics_count(&tidy); i++)
        check(fore_metrics_at(&tidy, i));

    fore_metrics_fini(&tidy);
    fore_metrics_fini(&raw);
    fore_texts_fini(&notes);
    return 0;
}
