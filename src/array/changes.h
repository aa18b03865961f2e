/* The log of an array's writes, which all of its processes share. The writer lists the lines that
 * it has changed, and each cache drops those before it is next used. One that has fallen too far
 * behind drops everything.
 *
 * The log also has the files' versions as the writer left them, so any other change is noticed. */

#ifndef FORE_ARRAY_CHANGES_H
#define FORE_ARRAY_CHANGES_H

#include <forefeed/array/table.h>
#include <pthread.h>

#include "array/files.h"
#include "cache/commons.h"

#define FORE_CHANGES_KEPT 32768

struct fore_changes {
    const struct fore_array_files *files;
    int locks;
    struct fore_commons commons;
    struct fore_changes_log *log;
    pthread_mutex_t writing;
    atomic_size_t patrolled;
};

/* `identity` tells these rows of these files from all others. Finish it even after a failure. */
FORE_MUST_USE enum fore_status fore_changes_init(struct fore_changes *changes,
                                                 const struct fore_commons_hall *hall,
                                                 const struct fore_array_files *files,
                                                 struct fore_digest identity,
                                                 struct fore_error *error);
void fore_changes_fini(struct fore_changes *changes);

/* The same in all processes that share the log, and in no others. */
struct fore_digest fore_changes_name(const struct fore_changes *changes);

/* Of all the local files, as they were last written or opened. */
struct fore_digest fore_changes_versions(const struct fore_changes *changes);

/* The lines listed so far. If a writer died in a write, this first declares everything changed. */
uint64_t fore_changes_count(struct fore_changes *changes);

/* A line of the log. It is the true one only if the log still reaches that far back afterwards. */
uint64_t fore_changes_line(const struct fore_changes *changes, uint64_t number);
bool fore_changes_reach(const struct fore_changes *changes, uint64_t number);

/* Brings a table in the host's memory up to date, and returns the count that it has followed. */
uint64_t fore_changes_follow(struct fore_changes *changes, const struct fore_table *table,
                             fore_word *followed);

/* FORE_CHANGED if anything but the array's writer has changed the file. */
FORE_MUST_USE enum fore_status fore_changes_check(struct fore_changes *changes,
                                                  const struct fore_array_file *file,
                                                  int descriptor, struct fore_error *error);

/* The same for a few local files, the next ones each time, so that cache hits do not hide it. */
FORE_MUST_USE enum fore_status fore_changes_patrol(struct fore_changes *changes,
                                                   struct fore_error *error);

/* A write: begin, change the files and note their lines, and end. Each begin that succeeds needs an
 * end, which publishes what was noted. */
FORE_MUST_USE enum fore_status fore_changes_begin(struct fore_changes *changes,
                                                  struct fore_error *error);
void fore_changes_note(struct fore_changes *changes, uint64_t first_line, uint64_t line_count);
void fore_changes_end(struct fore_changes *changes);

#endif
