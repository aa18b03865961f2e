/* Keeps a booking at a run's origin on a site's behalf. It has a thread of its own, so a site that
 * hangs does not hold the booking up. Thread-safe, and useless after fork. */

#ifndef FORE_SITES_CLERK_H
#define FORE_SITES_CLERK_H

#include "checkpoint/booking.h"

struct fore_clerk;

/* All three are borrowed. The observer hears the thread's warnings, and can stop its writes. */
FORE_MUST_USE enum fore_status fore_clerk_open(const struct fore_series *series, const char *holder,
                                               const struct fore_observer *observer,
                                               struct fore_clerk **clerk, struct fore_error *error);

/* Leaves the booking where it is. Takes NULL. */
void fore_clerk_close(struct fore_clerk *clerk);

/* Takes the booking over, or with NULL has it removed. Never waits. */
void fore_clerk_order(struct fore_clerk *clerk, struct fore_booking *booking);

/* Waits a few seconds at most until the latest order has been tried. Takes NULL. */
void fore_clerk_await(struct fore_clerk *clerk);

#endif
