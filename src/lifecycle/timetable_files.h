/* A timetable in a store: a folder of documents, whose sum it is. Nobody ever rewrites one, so any
 * number of processes may add to it, merge it and read it at once. Every call blocks. */

#ifndef FORE_LIFECYCLE_TIMETABLE_FILES_H
#define FORE_LIFECYCLE_TIMETABLE_FILES_H

#include "lifecycle/timetable.h"
#include "namespace/mount.h"
#include "store/store.h"

FORE_MUST_USE enum fore_status fore_timetable_store(struct fore_stores *stores, const char *folder,
                                                    const struct fore_timetable *table,
                                                    struct fore_error *error);

/* Replaces the table. A damaged document raises the floor to the time that it was written. */
FORE_MUST_USE enum fore_status fore_timetable_load(struct fore_stores *stores, const char *folder,
                                                   struct fore_timetable *table,
                                                   struct fore_error *error);

/* Makes one document of them, if there are many. */
FORE_MUST_USE enum fore_status fore_timetable_compact(struct fore_stores *stores,
                                                      const char *folder, struct fore_error *error);

/* The folder with the times of a mount's reads, as a new string: at the origin if its nodes share
 * them, and otherwise in this machine's buffer. */
FORE_MUST_USE enum fore_status fore_reads_folder_find(const struct fore_settings *settings,
                                                      const struct fore_mount *mount, char **folder,
                                                      struct fore_error *error);

#endif
