/* A trainer's voice at one site. It tells the site of the schedule and of each save, from a thread
 * of its own, and books the copies at the origin until a node does that itself. For a store it runs
 * the engine too. Thread-safe, and useless after fork. */

#ifndef FORE_SITES_HERALD_H
#define FORE_SITES_HERALD_H

#include "sites/contact.h"

struct fore_herald;

struct fore_herald_options {
    const char *site;

    /* Copied. One without steps only says how urgent steps are copied. */
    const struct fore_schedule *schedule;

    /* For a store. */
    const char *profile;
    uint64_t bytes_per_second;
};

/* Takes the run's URL and settings from the series. Waits for nobody. */
FORE_MUST_USE enum fore_status fore_herald_open(const struct fore_series *series,
                                                const struct fore_herald_options *options,
                                                struct fore_herald **herald,
                                                struct fore_error *error);

/* Ends the calls that wait, now and later. */
void fore_herald_stop(struct fore_herald *herald);

/* Drops what has not arrived. No call may be waiting. Takes NULL. */
void fore_herald_close(struct fore_herald *herald);

/* At the start of a save, on the thread that uploads it. It waits, briefly, only until the origin
 * has the booking that this save's retention must see. */
void fore_herald_announce(struct fore_herald *herald, uint64_t step, struct fore_urgency urgency);

/* Waits until the process may end: for a node until it has been told, but only briefly, and for a
 * store until the copies are whole. */
FORE_MUST_USE enum fore_status fore_herald_settle(struct fore_herald *herald,
                                                  struct fore_error *error);

/* Waits until no scheduled copy of a committed checkpoint is on its way, or one has failed. */
FORE_MUST_USE enum fore_status fore_herald_await_copies(struct fore_herald *herald,
                                                        struct fore_error *error);

/* Adds to the warnings, unless that cause has been among them. */
void fore_herald_warn(struct fore_herald *herald, const char *message);

/* Moves those that have come up since the last call into an empty list. */
void fore_herald_take_warnings(struct fore_herald *herald, struct fore_texts *warnings);

#endif
