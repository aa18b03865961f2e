/* What callers ask of the sites. A request changes the books and wakes a follower, and then waits
 * for the books to show what it wants. It keeps no pointer to a copy while it waits. */

#include "sites/state.h"

#include <stdlib.h>

#include "format/checkpoint_manifest.h"
#include "store/url.h"

/* A failure that is older is tried again for whoever asks. */
#define FRESH_FAILURE_NS FORE_SECOND_NS

static enum fore_status await_change(struct fore_sites *sites, struct fore_error *error)
{
    return sites->stopping ? fore_fail(error, FORE_UNAVAILABLE, "the site is stopping")
                           : fore_wait(&sites->changed, &sites->lock, error);
}

/* Takes the lock, which a failure keeps too. */
static enum fore_status enter(struct fore_sites *sites, const struct fore_site_request *request,
                              struct fore_follower **follower, struct fore_error *error)
{
    pthread_mutex_lock(&sites->lock);

    enum fore_status status =
        fore_follower_take(sites, request->site, request->run, follower, error);

    if (status != FORE_OK)
        *follower = NULL;
    return status;
}

/* Takes NULL. */
static void leave(struct fore_sites *sites, struct fore_follower *follower)
{
    if (follower != NULL) {
        follower->asked_at_ns = fore_now_ns();
        fore_follower_give_back(follower);
    }
    pthread_mutex_unlock(&sites->lock);
}

static enum fore_status declare(struct fore_sites *sites,
                                const struct fore_declaration *declarations, size_t count,
                                struct fore_follower **followers, struct fore_error *error)
{
    enum fore_status status = FORE_OK;
    size_t taken = 0;

    while (status == FORE_OK && taken < count) {
        status = fore_follower_take(sites, declarations[taken].site, declarations[taken].run,
                                    &followers[taken], error);
        taken += status == FORE_OK;
    }

    for (struct fore_follower *follower = sites->followers; status == FORE_OK && follower != NULL;
         follower = follower->next) {
        status = fore_order_set(&follower->order, FORE_SOURCE_CONFIG, NULL, error);
        fore_follower_wake(follower, false);
    }

    for (size_t i = 0; i < taken; i++) {
        if (status == FORE_OK)
            status = fore_order_set(&followers[i]->order, FORE_SOURCE_CONFIG,
                                    &declarations[i].schedule, error);

        /* So that its copies still expire once the config has dropped it. */
        followers[i]->is_unsaved = true;
        fore_follower_give_back(followers[i]);
    }
    return status;
}

enum fore_status fore_sites_declare(struct fore_sites *sites,
                                    const struct fore_declaration *declarations, size_t count,
                                    struct fore_error *error)
{
    struct fore_follower **followers = calloc(count + 1, sizeof(struct fore_follower *));

    if (followers == NULL)
        return fore_fail_memory(error);

    pthread_mutex_lock(&sites->lock);
    enum fore_status status = declare(sites, declarations, count, followers, error);

    sites->is_briefed = true;
    pthread_mutex_unlock(&sites->lock);

    free(followers);
    return status;
}

static enum fore_status take_notice(struct fore_follower *follower,
                                    const struct fore_site_request *request,
                                    struct fore_error *error)
{
    struct fore_order *order = &follower->order;
    enum fore_status status = FORE_OK;

    if (request->has_schedule || request->withdraws)
        status = fore_order_set(order, FORE_SOURCE_NOTICE,
                                request->has_schedule ? &request->schedule : NULL, error);

    if (request->has_step && request->urgency.is_urgent)
        fore_order_raise(order,
                         (struct fore_alarm){request->step, request->urgency, fore_wall_ns()});

    if (request->has_step && fore_order_names(order, request->step))
        follower->expects_since_ns = fore_now_ns();

    order->heard_ns = fore_wall_ns();
    follower->is_unsaved = true;
    fore_follower_wake(follower, true);
    return status;
}

enum fore_status fore_sites_notify(struct fore_sites *sites,
                                   const struct fore_site_request *request,
                                   struct fore_site_receipt *receipt, struct fore_error *error)
{
    struct fore_follower *follower;
    enum fore_status status = enter(sites, request, &follower, error);

    if (status == FORE_OK)
        status = take_notice(follower, request, error);

    if (status == FORE_OK) {
        receipt->is_booked = follower->is_booked;
        fore_follower_list_arrived(follower, &receipt->arrived);

        follower->hearers += request->is_hearsay;
        pthread_mutex_unlock(&sites->lock);
        status = fore_follower_save(follower, error);
        pthread_mutex_lock(&sites->lock);
        follower->hearers -= request->is_hearsay;
    }

    if (follower != NULL && request->is_hearsay)
        fore_follower_give_back(follower);
    leave(sites, request->is_hearsay ? NULL : follower);
    return status;
}

static enum fore_status await_look(struct fore_follower *follower, uint64_t deadline_ns,
                                   struct fore_error *error)
{
    uint64_t wanted = follower->looks_begun + 1;
    enum fore_status status = FORE_OK;

    fore_follower_wake(follower, true);

    while (status == FORE_OK && follower->looks_ended < wanted) {
        status =
            fore_now_ns() < deadline_ns
                ? await_change(follower->sites, error)
                : fore_fail(error, FORE_UNAVAILABLE, "the site %s gets no answer from %s",
                            follower->site->spec.name, fore_url_show(follower->origin->url).text);
    }

    if (status == FORE_OK && follower->status != FORE_OK) {
        *error = follower->error;
        return follower->status == FORE_INVALID ? FORE_UNAVAILABLE : follower->status;
    }
    return status;
}

static bool is_offerable(const struct fore_copy *copy)
{
    const struct fore_follower *follower = copy->follower;

    return copy->stage != FORE_COPY_LEAVING && copy->commit.sequence != 0 &&
           !fore_rules_is_stale(fore_follower_commits(follower),
                                fore_follower_commit_count(follower), &copy->commit);
}

/* `copy` may be NULL. */
static enum fore_status describe(const struct fore_follower *follower,
                                 const struct fore_commit *commit, const struct fore_copy *copy,
                                 struct fore_offer *offer, struct fore_error *error)
{
    const struct fore_order *order = &follower->order;
    bool is_declared = fore_order_is_declared(order);

    *offer = (struct fore_offer){
        .id = commit->id,
        .sequence = commit->sequence,
        .is_scheduled = is_declared ? fore_order_names(order, commit->id.step)
                                    : fore_order_alarm(order, commit->id.step) != NULL,
        .is_at_origin = fore_follower_offered(follower, commit->id) != NULL,
    };

    if (copy == NULL || copy->stage == FORE_COPY_LEAVING)
        return FORE_OK;

    if (copy->status != FORE_OK && (offer->error = strdup(copy->error.message)) == NULL)
        return fore_fail_memory(error);
    if (copy->stage == FORE_COPY_WHOLE && !copy->is_doubted)
        return fore_shelf_offer(follower->shelf, &copy->record, offer) ? FORE_OK
                                                                       : fore_fail_memory(error);

    offer->size_bytes = copy->record.size_bytes;
    offer->done_bytes = copy->done_bytes;
    offer->state = copy->stage != FORE_COPY_FAILED ? FORE_OFFER_COMING : FORE_OFFER_FAILED;

    /* A reader that wants nothing that a copy could hold has no cause for alarm. */
    if (offer->state == FORE_OFFER_FAILED && copy->status == FORE_INVALID &&
        copy->record.choice.only_weights)
        offer->state = FORE_OFFER_ABSENT;
    return FORE_OK;
}

static enum fore_status add_offer(const struct fore_follower *follower,
                                  const struct fore_commit *commit, struct fore_survey *survey,
                                  struct fore_error *error)
{
    struct fore_offer *offer = fore_buffer_extend(&survey->offers, sizeof *offer);

    return offer != NULL
               ? describe(follower, commit, fore_copy_find(follower, commit->id), offer, error)
               : fore_fail_memory(error);
}

enum fore_status fore_sites_survey(struct fore_sites *sites,
                                   const struct fore_site_request *request,
                                   struct fore_survey *survey, struct fore_error *error)
{
    struct fore_follower *follower;
    enum fore_status status = enter(sites, request, &follower, error);

    if (status == FORE_OK)
        status = await_look(follower, fore_now_ns() + FORE_SITE_WAIT_MAX_NS, error);

    for (size_t i = 0; status == FORE_OK && i < fore_follower_commit_count(follower); i++) {
        const struct fore_commit *commit = &fore_follower_commits(follower)[i];

        status = fore_commit_check_readable(commit, error);
        if (status == FORE_OK && fore_follower_offered(follower, commit->id) != NULL)
            status = add_offer(follower, commit, survey, error);
    }

    for (const struct fore_copy *copy = status == FORE_OK ? follower->copies : NULL;
         status == FORE_OK && copy != NULL; copy = copy->next) {
        if (copy->stage == FORE_COPY_WHOLE && is_offerable(copy) &&
            fore_follower_offered(follower, copy->commit.id) == NULL)
            status = add_offer(follower, &copy->commit, survey, error);
    }

    if (status == FORE_OK) {
        survey->has_schedule = fore_order_is_declared(&follower->order);
        fore_survey_sort(survey);
    }

    leave(sites, follower);
    return status;
}

static void try_again(struct fore_copy *copy, const struct fore_site_request *request,
                      uint64_t failed_before_ns)
{
    if (copy->stage != FORE_COPY_FAILED || copy->is_running ||
        copy->failed_at_ns >= failed_before_ns)
        return;

    copy->stage = FORE_COPY_QUEUED;
    fore_copy_choose(copy, request);
    fore_follower_wake(copy->follower, false);
}

/* The copy that answers the request, or NULL. */
static struct fore_copy *join(struct fore_follower *follower,
                              const struct fore_site_request *request, uint64_t began_ns)
{
    const struct fore_commit *commit = fore_follower_offered(follower, request->id);
    struct fore_copy *copy = fore_copy_find(follower, request->id);
    bool is_new = copy == NULL || copy->stage == FORE_COPY_LEAVING;

    if (commit != NULL && is_new)
        copy = fore_follower_want(follower, commit, request);
    if (copy == NULL || !is_offerable(copy))
        return NULL;

    copy->asked_at_ns = fore_now_ns();
    copy->record.touched_ns = fore_wall_ns();

    if (request->is_read)
        fore_copy_note_read(copy);

    if (fore_copy_is_pending(copy)) {
        bool rises = request->urgency.is_urgent && !copy->record.urgency.is_urgent;

        try_again(copy, request, began_ns - fore_min(began_ns, FRESH_FAILURE_NS));
        copy->record.merges |= request->merges;
        fore_copy_press(copy, request->urgency);

        if (is_new || rises)
            fore_follower_wake(follower, false);
    }
    return copy;
}

static enum fore_status await_copy(struct fore_follower *follower,
                                   const struct fore_site_request *request,
                                   struct fore_offer *offer, struct fore_error *error)
{
    uint64_t began_ns = fore_now_ns();
    enum fore_status status = FORE_OK;

    while (status == FORE_OK) {
        const struct fore_copy *copy = join(follower, request, began_ns);
        const struct fore_commit *commit =
            copy != NULL ? &copy->commit : fore_follower_offered(follower, request->id);

        if (commit == NULL) {
            *offer = (struct fore_offer){request->id, .state = FORE_OFFER_GONE};
            return FORE_OK;
        }

        /* However short the wait, the answer comes once the request would outlast a restart. */
        bool is_durable = copy != NULL && copy->is_recorded;
        uint64_t wait_ns =
            is_durable ? fore_min(request->wait_ns, FORE_SITE_WAIT_MAX_NS) : FORE_SITE_WAIT_MAX_NS;
        bool is_settled = copy != NULL && !copy->is_doubted &&
                          (copy->stage == FORE_COPY_WHOLE || copy->stage == FORE_COPY_FAILED);

        if (is_settled || fore_now_ns() - began_ns >= wait_ns)
            return copy != NULL ? describe(follower, commit, copy, offer, error)
                                : fore_fail(error, FORE_UNAVAILABLE,
                                            "an earlier copy is still being removed");

        status = await_change(follower->sites, error);
    }
    return status;
}

static void doubt(struct fore_follower *follower, struct fore_save_id id, struct fore_offer *offer)
{
    struct fore_copy *copy = fore_copy_find(follower, id);

    if (copy != NULL && copy->stage == FORE_COPY_WHOLE) {
        copy->is_doubted = true;
        fore_follower_wake(follower, false);
    }
    offer->id = id;
}

/* A restart must know of a run that has copies, to finish them and to let them expire. */
static void remember(struct fore_follower *follower, const struct fore_site_request *request)
{
    bool has_learned = request->is_read && fore_order_note_read(&follower->order, request->id.step,
                                                                &request->choice, fore_wall_ns());
    bool is_first = follower->copies == NULL;

    follower->is_unsaved |= has_learned || is_first;

    if (has_learned)
        fore_follower_wake(follower, false);
    if (is_first)
        fore_follower_save_or_warn(follower);
}

enum fore_status fore_sites_fetch(struct fore_sites *sites, const struct fore_site_request *request,
                                  struct fore_offer *offer, struct fore_error *error)
{
    if (request->id.started_ns == 0)
        return fore_fail(error, FORE_INVALID, "name must be a checkpoint's, as a survey gives it");

    struct fore_follower *follower;
    enum fore_status status = enter(sites, request, &follower, error);

    if (status == FORE_OK &&
        (!follower->knows_origin || (fore_copy_find(follower, request->id) == NULL &&
                                     fore_follower_offered(follower, request->id) == NULL)))
        status = await_look(follower, fore_now_ns() + FORE_SITE_WAIT_MAX_NS, error);

    if (status == FORE_OK && request->is_damaged) {
        doubt(follower, request->id, offer);
    } else if (status == FORE_OK) {
        remember(follower, request);
        status = await_copy(follower, request, offer, error);
    }

    leave(sites, follower);
    return status;
}

void fore_sites_note_read(struct fore_sites *sites, const char *url)
{
    struct fore_follower *follower;
    struct fore_save_id id;
    struct fore_error ignored;
    const char *name;
    char *run = sites != NULL ? fore_run_of_file(url, &id, &name) : NULL;

    if (run == NULL || strcmp(name, FORE_CHECKPOINT_MANIFEST_NAME) != 0) {
        free(run);
        return;
    }

    pthread_mutex_lock(&sites->lock);
    if (fore_follower_take(sites, NULL, run, &follower, &ignored) == FORE_OK) {
        if (fore_order_note_read(&follower->order, id.step, NULL, fore_wall_ns())) {
            follower->is_unsaved = true;
            fore_follower_wake(follower, false);
        }
        fore_follower_give_back(follower);
    }
    pthread_mutex_unlock(&sites->lock);

    free(run);
}

/* `*is_settled` says whether nothing is left to do. */
static enum fore_status check_copies(struct fore_follower *follower, uint64_t began_ns,
                                     bool *is_settled, struct fore_error *error)
{
    *is_settled = follower->is_resting;

    for (struct fore_copy *copy = follower->copies; copy != NULL; copy = copy->next) {
        if (copy->commit.sequence == 0)
            continue;

        try_again(copy, NULL, began_ns);
        *is_settled &= !fore_copy_is_pending(copy) && !copy->is_running;

        if (copy->stage == FORE_COPY_FAILED && copy->failed_at_ns >= began_ns) {
            *error = copy->error;
            return copy->status;
        }
    }
    return FORE_OK;
}

static enum fore_status settle(struct fore_follower *follower, struct fore_error *error)
{
    uint64_t began_ns = fore_now_ns();
    enum fore_status status = await_look(follower, UINT64_MAX, error);
    bool is_settled = false;

    while (status == FORE_OK && !is_settled) {
        status = check_copies(follower, began_ns, &is_settled, error);
        if (status == FORE_OK && !is_settled)
            status = await_change(follower->sites, error);
    }
    return status;
}

enum fore_status fore_sites_settle(struct fore_sites *sites, struct fore_error *error)
{
    enum fore_status status = FORE_OK;

    pthread_mutex_lock(&sites->lock);

    for (struct fore_follower *follower = sites->followers; status == FORE_OK && follower != NULL;
         follower = follower->next) {
        follower->users++;
        status = settle(follower, error);
        fore_follower_give_back(follower);
    }

    pthread_mutex_unlock(&sites->lock);
    return status;
}
