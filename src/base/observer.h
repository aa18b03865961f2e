/* Speaks to the calling thread's observer: warnings, progress, and the question whether to stop. */

#ifndef FORE_BASE_OBSERVER_H
#define FORE_BASE_OBSERVER_H

#include <stdatomic.h>

#include "base/error.h"

void fore_warn(const char *format, ...) FORE_PRINTF(1);
void fore_report_progress(const struct fore_progress *progress);

/* FORE_INTERRUPTED if the observer wants to stop. Cheap enough for any loop: the observer itself
 * is asked only every FORE_INTERRUPT_PERIOD_NS. Hold no lock, since it may run the user's code. */
FORE_MUST_USE enum fore_status fore_check_interrupt(struct fore_error *error);

/* The same, but asks only if a warning has been given since the observer was last asked. A host
 * may treat a warning as an error. */
FORE_MUST_USE enum fore_status fore_check_warnings(struct fore_error *error);

/* The observer of a background thread: it passes warnings on, and stops with the flag. */
struct fore_helper_observer {
    struct fore_observer observer;
    const struct fore_observer *outer;
    const atomic_bool *stopping;
};

void fore_helper_observer_set(struct fore_helper_observer *helper,
                              const struct fore_observer *outer, const atomic_bool *stopping);

#define FORE_INTERRUPT_PERIOD_NS UINT64_C(50000000)

#endif
