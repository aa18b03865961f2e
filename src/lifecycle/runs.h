/* Checkpoints among a pass's units. Their catalogs have the last word on them. One thread at a time
 * may call these. */

#ifndef FORE_LIFECYCLE_RUNS_H
#define FORE_LIFECYCLE_RUNS_H

#include "lifecycle/state.h"

/* The length of the start of the key that names an attempt's folder, with its slash; or 0. */
size_t fore_attempt_folder_length(const char *key);

bool fore_is_in_catalog(const struct fore_mount *mount, const char *key);

/* For a unit that is named after an attempt's folder: finds out what it is to its run. */
FORE_MUST_USE enum fore_status fore_runs_place(struct fore_pass *pass, struct fore_unit *unit,
                                               struct fore_error *error);

void fore_runs_close(struct fore_pass *pass);

/* Reads the catalog again, and says what keeps the unit as it is for now, or NULL. */
FORE_MUST_USE enum fore_status fore_runs_find_claim(const struct fore_unit *unit,
                                                    const char **claim, struct fore_error *error);

/* Takes the checkpoint out of its catalog, and deletes its files, as far as nothing claims them. */
FORE_MUST_USE enum fore_status fore_runs_retire(const struct fore_unit *unit, const char **claim,
                                                struct fore_error *error);

#endif
