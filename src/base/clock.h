/* Time, in nanoseconds. */

#ifndef FORE_BASE_CLOCK_H
#define FORE_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define FORE_MICROSECOND_NS UINT64_C(1000)
#define FORE_MILLISECOND_NS UINT64_C(1000000)
#define FORE_SECOND_NS (1000 * FORE_MILLISECOND_NS)
#define FORE_DAY_NS (86400 * FORE_SECOND_NS)

static inline uint64_t fore_clock_read_ns(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * FORE_SECOND_NS + (uint64_t)now.tv_nsec;
}

/* Never goes back. For deadlines and durations. */
static inline uint64_t fore_now_ns(void)
{
    return fore_clock_read_ns(CLOCK_MONOTONIC);
}

/* Since 1970. For times that are stored or sent. */
static inline uint64_t fore_wall_ns(void)
{
    return fore_clock_read_ns(CLOCK_REALTIME);
}

/* The processor time that this thread has used. */
static inline uint64_t fore_thread_cpu_ns(void)
{
    return fore_clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
}

static inline double fore_seconds(uint64_t duration_ns)
{
    return (double)duration_ns / (double)FORE_SECOND_NS;
}

static inline struct timespec fore_timespec(uint64_t time_ns)
{
    return (struct timespec){.tv_sec = (time_t)(time_ns / FORE_SECOND_NS),
                             .tv_nsec = (long)(time_ns % FORE_SECOND_NS)};
}

#endif
