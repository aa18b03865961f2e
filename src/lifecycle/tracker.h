/* Notes when a node's objects are read, to the hour, and stores those times. Thread-safe. */

#ifndef FORE_LIFECYCLE_TRACKER_H
#define FORE_LIFECYCLE_TRACKER_H

#include "lifecycle/rulebook.h"
#include "store/store.h"

struct fore_tracker;

/* Borrows both. NULL without memory. */
struct fore_tracker *fore_tracker_open(const struct fore_settings *settings,
                                       struct fore_stores *stores);

/* Takes NULL. */
void fore_tracker_close(struct fore_tracker *tracker);

/* From now on, watches the mounts whose reads these rules depend on, and no others. */
FORE_MUST_USE enum fore_status fore_tracker_follow(struct fore_tracker *tracker,
                                                   const struct fore_rulebook *book,
                                                   uint64_t now_ns, struct fore_error *error);

/* Touches no store. */
void fore_tracker_note(struct fore_tracker *tracker, struct fore_location location,
                       uint64_t now_ns);

/* Stores what is new. With `vouches`, it also stores that nothing else has been read until now.
 * What cannot be stored is warned of, and kept for the next call. */
void fore_tracker_store(struct fore_tracker *tracker, uint64_t now_ns, bool vouches);

/* Merges what has been stored, by any node. */
void fore_tracker_compact(struct fore_tracker *tracker);

#endif
