/* What a metric's name says: how early it is tried, and what a high or low value points to. */

#ifndef FORE_DOCTOR_MINDER_MEANING_H
#define FORE_DOCTOR_MINDER_MEANING_H

#include <stdbool.h>
#include <stddef.h>

struct fore_symptom {
    const char *fault; /* completes "This points to", or NULL */
    const char *advice;
    bool is_never_natural; /* so it counts even if the machine was never like its peers */
};

struct fore_meaning {
    const char *names;       /* pieces of names, in any case, with | between them */
    double least_difference; /* in the metric's unit, or for a counter in that unit a second */
    const struct fore_symptom *low;
    const struct fore_symptom *high;
};

/* An unknown metric has the last meaning. */
const struct fore_meaning *fore_meaning_of(const char *metric);

/* In the order in which metrics are tried. */
size_t fore_meaning_place(const struct fore_meaning *meaning);

/* Clocks, capacities, identities and the exporter's own figures. */
bool fore_metric_is_bookkeeping(const char *metric);

#endif
