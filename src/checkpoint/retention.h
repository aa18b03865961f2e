/* Removes what a run no longer needs. */

#ifndef FORE_CHECKPOINT_RETENTION_H
#define FORE_CHECKPOINT_RETENTION_H

#include "base/texts.h"
#include "checkpoint/series.h"

/* Tells later sweeps that the attempt exists. Comes before any of its files. */
FORE_MUST_USE enum fore_status fore_series_mark_begun(const struct fore_series *series,
                                                      struct fore_save_id id,
                                                      struct fore_error *error);

/* Takes the checkpoints that the run's retention does not keep out of the catalog, which must have
 * been read. Their files stay until a sweep after the grace period. */
FORE_MUST_USE enum fore_status fore_series_retire(struct fore_series *series, size_t *retired_count,
                                                  struct fore_error *error);

/* The same for the commits that `retired` marks, but for those that a booking holds. */
FORE_MUST_USE enum fore_status fore_series_retire_chosen(struct fore_series *series, bool *retired,
                                                         size_t *retired_count,
                                                         struct fore_error *error);

/* Whether a reader holds the attempt, by the leases in the catalog that was read. */
FORE_MUST_USE enum fore_status fore_series_find_lease(struct fore_series *series,
                                                      struct fore_save_id id, bool *held,
                                                      struct fore_error *error);

struct fore_sweep_report {
    size_t deleted;
    size_t waiting; /* for a lease or a grace period to end */
};

/* Deletes the files of retired checkpoints, and of attempts that can no longer commit. Anyone may
 * do so at any time. The catalog must have been read. */
FORE_MUST_USE enum fore_status fore_series_sweep(struct fore_series *series,
                                                 struct fore_sweep_report *report,
                                                 struct fore_error *error);

/* Deletes the files and the marks of one attempt that has no commit, unless a reader holds it. */
FORE_MUST_USE enum fore_status fore_series_erase(struct fore_series *series, struct fore_save_id id,
                                                 bool *held, struct fore_error *error);

/* Before a save, as far as the store allows: sweeps a folder, whose disk may be too full for any
 * commit, and notes the strays, which are the catalog's half-written files. */
void fore_series_make_way(struct fore_series *series, struct fore_texts *strays);

/* After that save. A stray that has outlasted it has lost its writer. */
FORE_MUST_USE enum fore_status fore_series_discard_strays(const struct fore_series *series,
                                                          const struct fore_texts *strays,
                                                          struct fore_error *error);

#endif
