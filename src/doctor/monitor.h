/* The iteration monitor: which steps took longer than those before them. Pure. */

#ifndef FORE_DOCTOR_MONITOR_H
#define FORE_DOCTOR_MONITOR_H

#include <stdbool.h>
#include <stddef.h>

#define FORE_IRREGULAR_RATIO 1.1
#define FORE_MONITOR_WINDOW 16

/* Gives each step the mean of the regular steps in the window before it. A whole window of
 * irregular ones becomes the new normal. */
void fore_monitor_expect(const double *seconds, size_t count, double *expected);

static inline bool fore_step_is_irregular(double seconds, double expected)
{
    return seconds > FORE_IRREGULAR_RATIO * expected;
}

#endif
