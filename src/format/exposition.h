/* Metrics as exporters give them: Prometheus's text format, and OpenMetrics. */

#ifndef FORE_FORMAT_EXPOSITION_H
#define FORE_FORMAT_EXPOSITION_H

#include "format/label_set.h"

enum fore_sample_kind {
    FORE_SAMPLE_NONE,
    FORE_SAMPLE_UNTYPED,
    FORE_SAMPLE_GAUGE,
    FORE_SAMPLE_COUNTER, /* also the sum and the count of a histogram or a summary */
    FORE_SAMPLE_DETAIL,  /* a bucket, a time of creation, or labels that only inform */
};

struct fore_exposed_sample {
    enum fore_sample_kind kind;
    double value;
    double seconds; /* or NaN */
};

struct fore_exposition {
    struct fore_view rest;
    size_t line; /* that was taken last, from 1 */
    bool is_open_metrics;

    /* Of the last TYPE line. */
    struct fore_view family;
    struct fore_view type;
};

struct fore_exposition fore_exposition_of(struct fore_view text);

/* Takes a line, even if it is FORE_CORRUPT. Its labels replace those in the set. A comment or a
 * blank line gives FORE_SAMPLE_NONE. */
FORE_MUST_USE enum fore_status fore_exposition_take(struct fore_exposition *exposition,
                                                    struct fore_label_set *labels,
                                                    struct fore_exposed_sample *sample,
                                                    struct fore_error *error);

/* From the first bytes of a file, or all of them. */
bool fore_exposition_recognise(struct fore_view start);

#endif
