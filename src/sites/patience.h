/* For those who wait for a site: pauses, time limits, and warning only once. */

#ifndef FORE_SITES_PATIENCE_H
#define FORE_SITES_PATIENCE_H

#include "base/buffer.h"
#include "base/clock.h"

#define FORE_NO_DEADLINE UINT64_MAX

/* The pause after so many looks in vain. It starts short, and doubles up to the longest. */
uint64_t fore_pause_ns(uint64_t looks, uint64_t longest_ns);

/* Sleeps until a time on the fore_now_ns clock, unless the thread's observer wants to stop. */
FORE_MUST_USE enum fore_status fore_pause_until(uint64_t time_ns, struct fore_error *error);

/* Stands in for the thread's observer, and interrupts its calls at a deadline too. */
struct fore_time_limit {
    struct fore_observer observer;
    const struct fore_observer *outer;
    uint64_t deadline_ns;
    bool has_passed; /* it was the deadline that interrupted */
};

void fore_time_limit_begin(struct fore_time_limit *limit, uint64_t deadline_ns);
void fore_time_limit_end(const struct fore_time_limit *limit);

/* Whether the message has a cause that is not yet among those, which it then joins. Messages that
 * differ only in their numbers have one cause. */
bool fore_cause_is_new(struct fore_buffer *causes, const char *message);

#endif
