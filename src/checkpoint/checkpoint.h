/* A set of stored tensors that is open for reading: one checkpoint of a run, or anybody's
 * safetensors files. One thread at a time may use it, and it is useless after fork. */

#ifndef FORE_CHECKPOINT_CHECKPOINT_H
#define FORE_CHECKPOINT_CHECKPOINT_H

#include "base/texts.h"
#include "cache/cache.h"
#include "checkpoint/series.h"

#define FORE_STEP_NEWEST UINT64_MAX

/* Where one file is read from. */
struct fore_source {
    char version[FORE_VERSION_BYTES]; /* of a file without checksums */
    struct fore_object *object;       /* once it is needed */

    char *copy; /* its path in the buffer, or NULL */
    atomic_bool copy_failed;
};

/* How a checkpoint stands to its near copy. */
struct fore_nearness {
    char *site;      /* the address of the site that has the copy */
    bool is_retired; /* the origin no longer offers the checkpoint */

    /* The run in which a lease is taken once the origin is read, or NULL. */
    char *home;
    bool lease_lingers;

    bool is_given_up; /* the copy has failed a load, and is not read again */
    bool is_damaged;
};

struct fore_checkpoint {
    char *folder;
    struct fore_contents contents;
    struct fore_buffer manifest; /* empty for files that are not ours */
    struct fore_source *sources;

    struct fore_settings settings;
    struct fore_counters counters;
    struct fore_cache *cache;
    struct fore_beacon *lease;

    /* NULL, or a copy of some of its tensors, which loads read from there. It is owned. */
    struct fore_checkpoint *near;
    struct fore_nearness nearness;
};

struct fore_checkpoint_spec {
    const struct fore_settings *settings;
    const char *folder;
    const char *series_url; /* the run to hold a lease in, or NULL */
    const char *outbox;     /* where local copies may be, or NULL */

    struct fore_view manifest; /* empty to read it from the folder */
    bool partial;              /* the manifest is one rank's part */

    /* Opens the copy of one that a lifecycle rule has moved. A node must not: it is told where. */
    bool follows_signpost;
};

FORE_MUST_USE enum fore_status fore_checkpoint_open(const struct fore_checkpoint_spec *spec,
                                                    struct fore_checkpoint **checkpoint,
                                                    struct fore_error *error);

/* A safetensors file, the index of a sharded model, or a folder with either. */
FORE_MUST_USE enum fore_status fore_checkpoint_open_foreign(const struct fore_settings *settings,
                                                            const char *url,
                                                            struct fore_checkpoint **checkpoint,
                                                            struct fore_error *error);

void fore_checkpoint_close(struct fore_checkpoint *checkpoint);

/* Opens the run's checkpoint of a step, or its newest. The run's URL may also be the folder of one
 * checkpoint. `*checkpoint` is NULL, with FORE_OK, only if the newest is wanted and there is none.
 */
FORE_MUST_USE enum fore_status fore_series_find(struct fore_series *series, uint64_t step,
                                                struct fore_checkpoint **checkpoint,
                                                struct fore_error *error);

/* Takes one lease for a crowd of readers that have none. It cannot know when the last of them is
 * done, so after the checkpoint is closed it is left to run out. */
FORE_MUST_USE enum fore_status fore_series_lease_for_all(const struct fore_series *series,
                                                         struct fore_checkpoint *checkpoint,
                                                         struct fore_error *error);

/* As fore_series_find, for a commit of the run's catalog, which it leaves as it is. */
FORE_MUST_USE enum fore_status fore_series_open_commit(const struct fore_series *series,
                                                       const struct fore_commit *commit,
                                                       struct fore_checkpoint **checkpoint,
                                                       struct fore_error *error);

/* Appends to the error which checkpoint is the newest whole one, by reading them. `damaged` is the
 * folder of one that is known not to be, or NULL. */
void fore_series_advise(struct fore_series *series, const char *damaged, struct fore_error *error);

/* Reads and checks every byte at the origin. With `faults`, damage is listed there rather than
 * returned. */
FORE_MUST_USE enum fore_status fore_checkpoint_verify(struct fore_checkpoint *checkpoint,
                                                      struct fore_texts *faults,
                                                      struct fore_error *error);

/* Does nothing if it has one, or its folder has no attempt's name. */
FORE_MUST_USE enum fore_status fore_checkpoint_take_lease(struct fore_checkpoint *checkpoint,
                                                          const char *series_url, bool lingers,
                                                          struct fore_error *error);

/* Takes a lease on its near copy, in the run that the copy lies in. */
FORE_MUST_USE enum fore_status fore_checkpoint_lease_near(struct fore_checkpoint *checkpoint,
                                                          bool lingers, struct fore_error *error);

/* For the ways of opening: a checkpoint with no contents yet. Takes the folder over. */
FORE_MUST_USE enum fore_status fore_checkpoint_create(const struct fore_settings *settings,
                                                      char *folder,
                                                      struct fore_checkpoint **checkpoint,
                                                      struct fore_error *error);

/* Gives such a one its contents. Of the spec it takes only `manifest` and `partial`. */
FORE_MUST_USE enum fore_status
fore_checkpoint_read_manifest(struct fore_checkpoint *checkpoint,
                              const struct fore_checkpoint_spec *spec, struct fore_error *error);

#endif
