/* Chooses among a run's checkpoints. Damage is never passed over in silence: the caller learns what
 * is wrong and what is whole, and decides. */

#include "checkpoint/checkpoint.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/observer.h"
#include "checkpoint/catalog.h"
#include "store/blocking.h"
#include "store/url.h"

#define STEPS_NAMED_MAX 10

enum fore_status fore_series_open_commit(const struct fore_series *series,
                                         const struct fore_commit *commit,
                                         struct fore_checkpoint **checkpoint,
                                         struct fore_error *error)
{
    if (fore_commit_check_readable(commit, error) != FORE_OK)
        return FORE_CORRUPT;

    char *folder = fore_series_folder(series, commit->id);
    struct fore_checkpoint_spec spec = {.settings = &series->settings,
                                        .folder = folder,
                                        .series_url = series->leaseless ? NULL : series->url,
                                        .outbox = series->outbox,
                                        .follows_signpost = !series->borrows_stores};
    enum fore_status status =
        folder != NULL ? fore_checkpoint_open(&spec, checkpoint, error) : fore_fail_memory(error);

    free(folder);
    return status == FORE_OK ? FORE_OK
                             : fore_error_wrap(error, status, "step %" PRIu64, commit->id.step);
}

static const struct fore_commit *choose(const struct fore_catalog *catalog, uint64_t step)
{
    const struct fore_commit *commits = fore_catalog_commits(catalog);

    for (size_t i = fore_catalog_count(catalog); i-- > 0;) {
        bool fits = step == FORE_STEP_NEWEST ||
                    (commits[i].condition != FORE_COMMIT_UNREADABLE && commits[i].id.step == step);

        if (fits && commits[i].condition != FORE_COMMIT_VANISHED)
            return &commits[i];
    }
    return NULL;
}

static enum fore_status fail_no_step(const struct fore_catalog *catalog, uint64_t step,
                                     struct fore_error *error)
{
    const struct fore_commit *commits = fore_catalog_commits(catalog);
    size_t count = fore_catalog_count(catalog);
    size_t named = 0;

    fore_error_format(error, "there is no checkpoint of step %" PRIu64, step);

    for (size_t i = count; i-- > 0 && named < STEPS_NAMED_MAX;) {
        if (commits[i].condition == FORE_COMMIT_SOUND && fore_rules_is_offered(commits, count, i))
            fore_error_append(error, "%s %" PRIu64, named++ == 0 ? "; the newest steps are" : ",",
                              commits[i].id.step);
    }
    return FORE_NOT_FOUND;
}

/* The URL of the run that a checkpoint's folder lies in, or NULL if it was copied out of it. */
static char *find_home(const struct fore_series *series)
{
    struct fore_save_id id;
    struct fore_object_info info;
    struct fore_error ignored;

    if (fore_save_name_parse(strrchr(series->url, '/') + 1, &id) == NULL)
        return NULL;

    char *home = fore_url_parent(series->url);
    char *mark = home ? fore_catalog_url(home, fore_save_name(id, FORE_BEGUN_SUFFIX).text) : NULL;

    if (mark == NULL || fore_store_stat(series->stores, mark, &info, &ignored) != FORE_OK) {
        free(home);
        home = NULL;
    }

    free(mark);
    return home;
}

static enum fore_status open_alone(const struct fore_series *series, uint64_t step,
                                   struct fore_checkpoint **checkpoint, struct fore_error *error)
{
    char *home = series->leaseless ? NULL : find_home(series);
    struct fore_checkpoint_spec spec = {.settings = &series->settings,
                                        .folder = series->url,
                                        .series_url = home,
                                        .follows_signpost = !series->borrows_stores};
    enum fore_status status = fore_checkpoint_open(&spec, checkpoint, error);

    free(home);

    if (status == FORE_OK && step != FORE_STEP_NEWEST && (*checkpoint)->contents.step != step) {
        status = fore_fail(error, FORE_INVALID, "it is the checkpoint of step %" PRIu64,
                           (*checkpoint)->contents.step);
        fore_checkpoint_close(*checkpoint);
        *checkpoint = NULL;
    }
    return status;
}

/* The lease at the origin waits until that is read. */
static enum fore_status lease_near_for_all(struct fore_checkpoint *checkpoint,
                                           struct fore_error *error)
{
    struct fore_nearness *nearness = &checkpoint->nearness;

    if (nearness->home == NULL && (nearness->home = fore_url_parent(checkpoint->folder)) == NULL)
        return fore_fail_memory(error);

    nearness->lease_lingers = true;
    return fore_checkpoint_lease_near(checkpoint, true, error);
}

enum fore_status fore_series_lease_for_all(const struct fore_series *series,
                                           struct fore_checkpoint *checkpoint,
                                           struct fore_error *error)
{
    if (checkpoint->near != NULL)
        return lease_near_for_all(checkpoint, error);

    bool is_alone = strcmp(checkpoint->folder, series->url) == 0;
    char *home = is_alone ? find_home(series) : NULL;
    const char *url = is_alone ? home : series->url;
    enum fore_status status =
        url != NULL ? fore_checkpoint_take_lease(checkpoint, url, true, error) : FORE_OK;

    free(home);
    return status;
}

/* A manifest that is missing means a checkpoint that is broken, deleted by hand, or just retired.
 */
static enum fore_status open_chosen(struct fore_series *series, uint64_t step,
                                    struct fore_checkpoint **checkpoint, struct fore_error *error)
{
    const struct fore_commit *commit = choose(&series->catalog, step);
    struct fore_save_id wanted = commit->id;
    enum fore_status status = fore_series_open_commit(series, commit, checkpoint, error);

    if (status != FORE_NOT_FOUND)
        return status;

    status = fore_catalog_read(series, false, error);
    if (status == FORE_OK)
        status = fore_catalog_inspect(series, SIZE_MAX, error);
    if (status != FORE_OK)
        return status;

    commit = fore_catalog_find(&series->catalog, wanted);
    if (commit != NULL && commit->condition == FORE_COMMIT_VANISHED)
        fore_warn("the folder of step %" PRIu64 " has been deleted, so it is passed over",
                  wanted.step);

    commit = choose(&series->catalog, step);
    status = commit != NULL ? fore_series_open_commit(series, commit, checkpoint, error) : FORE_OK;
    return status == FORE_NOT_FOUND ? FORE_CORRUPT : status;
}

enum fore_status fore_series_find(struct fore_series *series, uint64_t step,
                                  struct fore_checkpoint **checkpoint, struct fore_error *error)
{
    *checkpoint = NULL;

    /* A web server cannot be listed, but may serve one checkpoint's folder. */
    if (fore_store_check_writable(series->url, error) != FORE_OK)
        return open_alone(series, step, checkpoint, error);

    enum fore_status status = fore_catalog_read(series, false, error);

    if (status == FORE_OK && choose(&series->catalog, step) != NULL)
        status = open_chosen(series, step, checkpoint, error);
    else if (status == FORE_OK && fore_catalog_count(&series->catalog) == 0 &&
             (status = open_alone(series, step, checkpoint, error)) == FORE_NOT_FOUND)
        status = FORE_OK;

    if (status == FORE_OK && *checkpoint == NULL && step != FORE_STEP_NEWEST)
        return fail_no_step(&series->catalog, step, error);
    return status;
}

static enum fore_status check_commit(const struct fore_series *series,
                                     const struct fore_commit *commit, const char *damaged,
                                     struct fore_error *error)
{
    struct fore_checkpoint *checkpoint = NULL;
    enum fore_status status = fore_series_open_commit(series, commit, &checkpoint, error);

    if (status == FORE_OK && damaged != NULL && strcmp(checkpoint->folder, damaged) == 0)
        status = FORE_CORRUPT;
    if (status == FORE_OK)
        status = fore_checkpoint_verify(checkpoint, NULL, error);

    fore_checkpoint_close(checkpoint);
    return status == FORE_NOT_FOUND ? FORE_CORRUPT : status;
}

void fore_series_advise(struct fore_series *series, const char *damaged, struct fore_error *error)
{
    struct fore_error cause;
    enum fore_status status = fore_catalog_read(series, false, &cause);
    const struct fore_commit *commits = fore_catalog_commits(&series->catalog);
    size_t count = fore_catalog_count(&series->catalog);

    for (size_t i = count; status == FORE_OK && i-- > 0;) {
        if (!fore_rules_is_offered(commits, count, i))
            continue;

        status = check_commit(series, &commits[i], damaged, &cause);
        if (status == FORE_OK) {
            fore_error_append(error, "; the newest checkpoint that is whole is step %" PRIu64,
                              commits[i].id.step);
            return;
        }
        status = status == FORE_CORRUPT ? FORE_OK : status;
    }

    if (status == FORE_OK)
        fore_error_append(error, "; no other checkpoint there is whole");
    else
        fore_error_append(error, "; other checkpoints could not be checked: %s", cause.message);
}
