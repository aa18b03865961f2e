/* Appends a cache's accesses to a CSV file, which several processes may share. Trouble with the
 * file is one warning, and never holds up a reader. Thread-safe. */

#ifndef FORE_CACHE_RECORDER_H
#define FORE_CACHE_RECORDER_H

#include "cache/access.h"

struct fore_recorder;

/* Gives NULL if the settings name no access log. */
FORE_MUST_USE enum fore_status fore_recorder_open(const struct fore_settings *settings,
                                                  const struct fore_observer *observer,
                                                  struct fore_recorder **recorder,
                                                  struct fore_error *error);

/* Writes what is left. Both take a recorder of NULL. */
void fore_recorder_close(struct fore_recorder *recorder);
void fore_recorder_note(struct fore_recorder *recorder, const struct fore_access *access);

#endif
