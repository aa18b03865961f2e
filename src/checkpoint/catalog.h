/* A run's catalog: one small folder that says which attempts have begun, committed, been retired or
 * are being read. A checkpoint exists from the moment that its commit record does. */

#ifndef FORE_CHECKPOINT_CATALOG_H
#define FORE_CHECKPOINT_CATALOG_H

#include "checkpoint/series.h"

#define FORE_RECORD_BYTES_MAX (64 * FORE_KIB)

enum fore_mark_kind {
    FORE_MARK_BEGUN,
    FORE_MARK_RETIRED,
    FORE_MARK_LEASE,
    FORE_MARK_COPY
};

struct fore_mark {
    struct fore_save_id id;
    enum fore_mark_kind kind;
    struct fore_name name;
};

static inline struct fore_commit *fore_catalog_commits(const struct fore_catalog *catalog)
{
    return FORE_ITEMS(catalog->commits, struct fore_commit);
}

static inline size_t fore_catalog_count(const struct fore_catalog *catalog)
{
    return FORE_ITEM_COUNT(catalog->commits, struct fore_commit);
}

static inline uint64_t fore_catalog_sequence(const struct fore_catalog *catalog)
{
    size_t count = fore_catalog_count(catalog);

    return count > 0 ? fore_catalog_commits(catalog)[count - 1].sequence : 0;
}

void fore_catalog_fini(struct fore_catalog *catalog);

/* The URL of a name in the catalog, as a new string. */
char *fore_catalog_url(const char *series_url, const char *name);

/* After a failure, the catalog is as it was. */
FORE_MUST_USE enum fore_status fore_catalog_read(struct fore_series *series, bool impatient,
                                                 struct fore_error *error);

/* Finds out which of the newest so many commits are broken or have vanished. */
FORE_MUST_USE enum fore_status fore_catalog_inspect(struct fore_series *series, size_t newest,
                                                    struct fore_error *error);

/* The attempt's commit, or NULL. */
const struct fore_commit *fore_catalog_find(const struct fore_catalog *catalog,
                                            struct fore_save_id id);

/* FORE_CORRUPT, naming the record, if that is damaged. */
FORE_MUST_USE enum fore_status fore_commit_check_readable(const struct fore_commit *commit,
                                                          struct fore_error *error);

/* Whether the attempt is marked as begun. Its files are deleted before that mark is. */
bool fore_catalog_has_begun(const struct fore_catalog *catalog, struct fore_save_id id);

bool fore_catalog_has_mark(const struct fore_catalog *catalog, struct fore_save_id id,
                           enum fore_mark_kind kind);

/* Commits the attempt, whose files and manifest are durable, if the rules allow it. */
FORE_MUST_USE enum fore_status fore_catalog_commit(struct fore_series *series,
                                                   const struct fore_ticket *ticket, bool resumed,
                                                   const struct fore_contents *contents,
                                                   struct fore_error *error);

/* Writes the record, unless its number is taken. Leaves the catalog that was read as it is, and so
 * may be called beside the thread that uses the run. */
FORE_MUST_USE enum fore_status fore_catalog_put(const struct fore_series *series,
                                                const struct fore_commit *commit,
                                                struct fore_object_info *info,
                                                struct fore_error *error);

/* FORE_CHANGED, for an attempt whose files were removed under it. */
enum fore_status fore_catalog_fail_removed(struct fore_error *error);

/* The error for a verdict against an attempt: FORE_EXISTS or FORE_INVALID. */
enum fore_status fore_catalog_refuse(enum fore_verdict verdict, const struct fore_commit *rival,
                                     struct fore_error *error);

#endif
