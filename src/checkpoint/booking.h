/* Bookings: a site's word, in the catalog of a run, about the checkpoints that it is going to copy.
 * Retention leaves those alone until they have arrived, or until the hold is over. */

#ifndef FORE_CHECKPOINT_BOOKING_H
#define FORE_CHECKPOINT_BOOKING_H

#include <jansson.h>

#include "base/clock.h"
#include "checkpoint/series.h"

#define FORE_CADENCE_STEPS_MAX 1000

/* A booking that its site does not renew is void after this long. */
#define FORE_BOOKING_LIFE_NS (FORE_SECOND_NS * 7 * 24 * 3600)

/* Which steps are evaluated. All zeros is none. */
struct fore_cadence {
    uint64_t every;           /* the multiples of this; 0 for none */
    struct fore_buffer steps; /* uint64_t: and these */
};

bool fore_cadence_has(const struct fore_cadence *cadence, uint64_t step);

/* All zeros is empty. */
struct fore_booking {
    struct fore_cadence cadence;
    uint64_t keep; /* only the newest so many of those steps are wanted */
    uint64_t hold_ns;
    struct fore_buffer arrived; /* uint64_t: the starts of the attempts that need no hold */
    uint64_t until_ns;          /* it is void afterwards */
    uint64_t site;              /* a hash of the URL that the copies go to, or 0 */
};

void fore_booking_fini(struct fore_booking *booking);

bool fore_booking_has_arrived(const struct fore_booking *booking, struct fore_save_id id);

/* Whether the booking keeps that commit from being retired. */
bool fore_booking_holds(const struct fore_booking *booking, const struct fore_commit *commits,
                        size_t count, size_t number, uint64_t now_ns);

/* `holder` tells one site from another, and may be any text. The series need not have been read. */
FORE_MUST_USE enum fore_status fore_booking_put(const struct fore_series *series,
                                                const char *holder,
                                                const struct fore_booking *booking,
                                                struct fore_error *error);
FORE_MUST_USE enum fore_status fore_booking_remove(const struct fore_series *series,
                                                   const char *holder, struct fore_error *error);

/* Appends the catalog's bookings that are not void, each of which is to be finished. */
FORE_MUST_USE enum fore_status fore_bookings_read(const struct fore_series *series,
                                                  struct fore_buffer *bookings,
                                                  struct fore_error *error);
void fore_bookings_fini(struct fore_buffer *bookings);

/* Clears `retired` for the commits that a booking in the catalog holds, and removes void ones. */
FORE_MUST_USE enum fore_status fore_bookings_honour(const struct fore_series *series, bool *retired,
                                                    struct fore_error *error);

#endif
