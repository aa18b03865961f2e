/* A follower's work on its shelf. The shelf is the truth: others may have added to it, and its user
 * may have emptied it. A copy's commit goes first, then its files, and last its record. */

#include "sites/state.h"

#include <stdlib.h>

#include "checkpoint/retention.h"
#include "sites/crossing.h"
#include "store/blocking.h"
#include "store/url.h"

/* After a reader's lease or a failure has kept a copy from being erased. */
#define ERASE_PAUSE_NS (5 * FORE_SECOND_NS)

static void unlock(const struct fore_follower *follower)
{
    pthread_mutex_unlock(&follower->sites->lock);
}

static void lock(const struct fore_follower *follower)
{
    pthread_mutex_lock(&follower->sites->lock);
}

static enum fore_status remove_commit(const struct fore_series *shelf, uint64_t sequence,
                                      struct fore_error *error)
{
    char *url = fore_catalog_url(shelf->url, fore_commit_name(sequence).text);
    enum fore_status status =
        url != NULL ? fore_store_remove(shelf->stores, url, error) : fore_fail_memory(error);

    free(url);
    return status;
}

/* Needs no lock. A damaged commit is removed, and so made anew. */
static enum fore_status read_catalog(struct fore_series *shelf, struct fore_error *error)
{
    enum fore_status status = fore_catalog_read(shelf, false, error);

    for (size_t i = 0; status == FORE_OK && i < fore_catalog_count(&shelf->catalog); i++) {
        const struct fore_commit *commit = &fore_catalog_commits(&shelf->catalog)[i];

        if (commit->condition == FORE_COMMIT_UNREADABLE)
            status = remove_commit(shelf, commit->sequence, error);
        else if (!fore_catalog_has_mark(&shelf->catalog, commit->id, FORE_MARK_COPY))
            status = fore_fail(error, FORE_EXISTS,
                               "it holds a checkpoint that was saved there, and is no copy");
    }
    return status;
}

/* Needs no lock. */
static void clear_strays(struct fore_follower *follower)
{
    struct fore_error ignored;

    if (follower->strays_due_ns == 0) {
        fore_series_make_way(follower->shelf, &follower->strays);
        follower->strays_due_ns =
            fore_now_ns() + fore_min(FORE_SIGN_OF_LIFE_NS, follower->sites->settings.lease_ns);
    }

    if (follower->strays.count > 0 && fore_now_ns() >= follower->strays_due_ns &&
        fore_series_discard_strays(follower->shelf, &follower->strays, &ignored) == FORE_OK)
        fore_texts_fini(&follower->strays);
}

static void take_record(struct fore_copy *copy, const struct fore_copy_record *record)
{
    struct fore_urgency urgency = copy->record.urgency;
    uint64_t touched_ns = fore_max(copy->record.touched_ns, record->touched_ns);

    fore_choice_fini(&copy->record.choice);
    copy->record = *record;
    copy->record.urgency = fore_urgency_join(urgency, record->urgency);
    copy->record.touched_ns = touched_ns;
    copy->is_recorded = true;
}

static enum fore_status adopt(struct fore_follower *follower, struct fore_save_id id,
                              struct fore_error *error)
{
    const struct fore_commit *commit = fore_catalog_find(&follower->shelf->catalog, id);
    struct fore_copy_record record = {0};

    unlock(follower);
    enum fore_status status = fore_copy_record_get(follower->shelf, id, &record, error);
    lock(follower);

    struct fore_copy *copy = fore_copy_find(follower, id);
    bool is_there = status == FORE_OK || status == FORE_CORRUPT;

    if (status == FORE_OK && commit == NULL && fore_copy_is_anothers(follower, &record))
        is_there = false;

    if (is_there && copy == NULL && (copy = fore_copy_add(follower, id)) == NULL)
        status = fore_fail_memory(error);

    if (!is_there || copy == NULL) {
        fore_choice_fini(&record.choice);
        return status == FORE_NOT_FOUND ? FORE_OK : status;
    }

    take_record(copy, &record);

    if (commit != NULL) {
        copy->commit = *commit;
        copy->status = FORE_OK;
        fore_copy_note_whole(copy);
    }

    copy->is_spoilt = status == FORE_CORRUPT;
    if (copy->is_spoilt)
        fore_copy_dismiss(copy);
    return FORE_OK;
}

static void believe_shelf(struct fore_copy *copy)
{
    const struct fore_catalog *catalog = &copy->follower->shelf->catalog;

    copy->is_listed = fore_catalog_find(catalog, copy->commit.id) != NULL;
    copy->is_recorded &= fore_catalog_has_mark(catalog, copy->commit.id, FORE_MARK_COPY);

    /* Another process has finished what was given up here, so it is adopted and judged anew. */
    if (copy->is_listed && copy->commit.sequence == 0) {
        copy->stage = FORE_COPY_QUEUED;
        copy->stopping = false;
    }

    if (copy->stage == FORE_COPY_WHOLE && !copy->is_listed) {
        copy->stage = FORE_COPY_QUEUED;
        copy->is_doubted = false;
        copy->asked_at_ns = copy->read_at_ns = 0;
        copy->done_bytes = 0;
    }
}

enum fore_status fore_shelving_read(struct fore_follower *follower, struct fore_error *error)
{
    const struct fore_catalog *catalog = &follower->shelf->catalog;

    for (struct fore_copy *copy = follower->copies; copy != NULL; copy = copy->next)
        copy->is_still = !copy->is_running || copy->stage == FORE_COPY_WHOLE;

    unlock(follower);
    clear_strays(follower);

    enum fore_status status = read_catalog(follower->shelf, error);
    lock(follower);

    for (struct fore_copy *copy = follower->copies; status == FORE_OK && copy != NULL;
         copy = copy->next) {
        if (copy->is_still)
            believe_shelf(copy);
    }

    for (size_t i = 0; status == FORE_OK && i < FORE_ITEM_COUNT(catalog->marks, struct fore_mark);
         i++) {
        const struct fore_mark *mark = &FORE_ITEMS(catalog->marks, struct fore_mark)[i];
        const struct fore_copy *copy = fore_copy_find(follower, mark->id);

        if (mark->kind == FORE_MARK_COPY &&
            (copy == NULL || (!copy->is_running && copy->is_listed && fore_copy_is_pending(copy))))
            status = adopt(follower, mark->id, error);
    }

    return status == FORE_OK ? FORE_OK
                             : fore_error_wrap(error, status, "the site's folder %s",
                                               fore_url_show(follower->shelf->url).text);
}

static void take_in_hand(struct fore_copy *copy)
{
    copy->is_in_hand = true;
    unlock(copy->follower);
}

static void hand_back(struct fore_copy *copy)
{
    lock(copy->follower);
    copy->is_in_hand = false;
    pthread_cond_broadcast(&copy->follower->sites->changed);
}

/* Where another process has begun the same copy, its choice of tensors holds. */
static void record(struct fore_copy *copy)
{
    const struct fore_series *shelf = copy->follower->shelf;
    struct fore_save_id id = copy->commit.id;
    struct fore_copy_record own = copy->record;
    struct fore_copy_record found = {0};
    struct fore_error error;

    take_in_hand(copy);
    enum fore_status status = fore_copy_record_put(shelf, id, &own, true, &error);
    bool was_there = status == FORE_EXISTS;

    if (was_there)
        status = fore_copy_record_get(shelf, id, &found, &error);
    hand_back(copy);

    if (status == FORE_OK && was_there)
        take_record(copy, &found);
    else
        fore_choice_fini(&found.choice);

    copy->is_recorded = status == FORE_OK;
    copy->is_fresh = copy->is_recorded && !was_there;
    copy->is_spoilt = status == FORE_CORRUPT;

    if (status != FORE_OK)
        fore_copy_note_failure(copy, status, &error);
}

void fore_shelving_record(struct fore_follower *follower)
{
    for (struct fore_copy *copy = follower->copies; copy != NULL; copy = copy->next) {
        if (copy->stage == FORE_COPY_QUEUED && !copy->is_running && !copy->is_recorded)
            record(copy);
    }
}

void fore_shelving_withdraw(struct fore_follower *follower)
{
    for (struct fore_copy *copy = follower->copies; copy != NULL; copy = copy->next) {
        uint64_t sequence = copy->commit.sequence;
        struct fore_error error;

        if (copy->stage != FORE_COPY_LEAVING || copy->is_running || !copy->is_listed)
            continue;

        take_in_hand(copy);
        enum fore_status status = remove_commit(follower->shelf, sequence, &error);
        hand_back(copy);

        copy->is_listed = status != FORE_OK;

        if (status != FORE_OK && status != FORE_INTERRUPTED && status != copy->status)
            fore_warn("an old copy is still offered in %s: %s",
                      fore_url_show(follower->shelf->url).text, error.message);
        copy->status = status;
    }
}

/* Needs no lock. False if the copy is still there. */
static bool erase(const struct fore_copy *copy)
{
    struct fore_series *shelf = copy->follower->shelf;
    struct fore_error error;
    bool held = true;

    if (fore_catalog_read(shelf, false, &error) != FORE_OK ||
        fore_catalog_find(&shelf->catalog, copy->commit.id) != NULL ||
        fore_series_erase(shelf, copy->commit.id, &held, &error) != FORE_OK || held)
        return false;

    char *journals = fore_copy_journals(copy);

    if (journals != NULL)
        fore_journals_remove(journals);
    free(journals);
    return true;
}

void fore_shelving_erase(struct fore_follower *follower, bool is_crowded)
{
    for (struct fore_copy *copy = follower->copies, *next; copy != NULL; copy = next) {
        bool is_due = copy->stage == FORE_COPY_LEAVING && !copy->is_running && !copy->is_listed &&
                      (is_crowded || fore_now_ns() >= copy->erase_at_ns);
        bool is_gone = false;

        if (is_due) {
            take_in_hand(copy);
            is_gone = erase(copy);
            hand_back(copy);
            copy->erase_at_ns =
                fore_now_ns() + fore_min(ERASE_PAUSE_NS, follower->sites->settings.lease_ns);
        }

        next = copy->next;
        if (is_gone) {
            fore_copy_free(copy);
            follower->wants_round = true;
        }
    }
}
