/* Irregular steps stay out of the window, so that one spike does not hide the next. */

#include "doctor/monitor.h"

#include <string.h>

#include "base/numbers.h"
#include "model/robust.h"

struct window {
    double seconds[FORE_MONITOR_WINDOW];
    size_t seen;
};

static double window_mean(const struct window *window)
{
    size_t count = fore_min(window->seen, FORE_MONITOR_WINDOW);
    double sum = 0;

    for (size_t i = 0; i < count; i++)
        sum += window->seconds[i];

    return sum / (double)count;
}

/* The first steps have none before them, so the shorter of them stand in. */
static struct window open_window(const double *seconds, size_t count)
{
    struct window window = {.seen = 1};
    size_t first_count = fore_min(count, FORE_MONITOR_WINDOW);

    memcpy(window.seconds, seconds, first_count * sizeof *seconds);
    window.seconds[0] = fore_quantile(window.seconds, first_count, 0.25);
    return window;
}

void fore_monitor_expect(const double *seconds, size_t count, double *expected)
{
    struct window window = open_window(seconds, count);
    size_t irregular_run = 0;

    for (size_t i = 0; i < count; i++) {
        expected[i] = window_mean(&window);

        if (!fore_step_is_irregular(seconds[i], expected[i])) {
            window.seconds[window.seen++ % FORE_MONITOR_WINDOW] = seconds[i];
            irregular_run = 0;
        } else if (++irregular_run == FORE_MONITOR_WINDOW) {
            memcpy(window.seconds, &seconds[i + 1 - FORE_MONITOR_WINDOW], sizeof window.seconds);
            window.seen = FORE_MONITOR_WINDOW;
            irregular_run = 0;
        }
    }
}
