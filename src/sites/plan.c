/* Puts a run's checkpoints and copies before the decisions in keeping.c, and notes what follows. It
 * touches no store: the follower's next steps carry that out. */

#include "sites/state.h"

#include <inttypes.h>

#include "store/url.h"

/* A copy stays wanted for so long after a request, which bridges the gap until the next. */
#define AWAITED_NS (5 * FORE_SECOND_NS)

static const struct fore_commit *find_commit(const struct fore_follower *follower,
                                             struct fore_save_id id)
{
    return fore_catalog_find(&(struct fore_catalog){.commits = follower->commits}, id);
}

const struct fore_commit *fore_follower_offered(const struct fore_follower *follower,
                                                struct fore_save_id id)
{
    const struct fore_commit *commits = fore_follower_commits(follower);
    const struct fore_commit *commit = find_commit(follower, id);

    return commit != NULL && commit->condition == FORE_COMMIT_SOUND &&
                   fore_rules_is_offered(commits, fore_follower_commit_count(follower),
                                         (size_t)(commit - commits))
               ? commit
               : NULL;
}

bool fore_copy_is_anothers(const struct fore_follower *follower,
                           const struct fore_copy_record *record)
{
    return record->reason == FORE_REASON_SCHEDULE && !follower->order.was_declared;
}

void fore_copy_choose(struct fore_copy *copy, const struct fore_site_request *request)
{
    const struct fore_order *order = &copy->follower->order;
    const struct fore_schedule *schedule = fore_order_schedule(order);
    bool is_declared = fore_order_is_declared(order);

    /* A reader names what it happens to load, and a schedule what all readers need. */
    bool has_own_choice = request != NULL && !(is_declared && request->is_read) &&
                          (!is_declared || request->choice.patterns.count > 0);
    struct fore_error ignored;

    if (copy->is_recorded || (request == NULL && copy->record.reason == FORE_REASON_REQUEST))
        return;

    fore_choice_fini(&copy->record.choice);
    copy->record.merges = schedule->merges;

    if (fore_choice_copy(&copy->record.choice,
                         has_own_choice ? &request->choice : &schedule->choice,
                         &ignored) != FORE_OK)
        fore_choice_fini(&copy->record.choice);
}

static void begin(struct fore_copy *copy, const struct fore_commit *commit,
                  const struct fore_site_request *request)
{
    const struct fore_order *order = &copy->follower->order;
    const struct fore_schedule *schedule = fore_order_schedule(order);
    bool is_declared = fore_order_is_declared(order);

    copy->commit = *commit;
    copy->stage = FORE_COPY_QUEUED;
    copy->stopping = false;
    copy->status = FORE_OK;
    copy->read_at_ns = 0;
    copy->record.ttl_ns = schedule->ttl_ns;
    copy->record.reason = is_declared ? FORE_REASON_SCHEDULE : FORE_REASON_LEARNED;
    copy->record.urgency =
        (struct fore_urgency){.priority = is_declared || request == NULL ? schedule->priority : 0};

    fore_copy_choose(copy, request);

    if (request != NULL || !fore_cadence_has(&schedule->cadence, commit->id.step)) {
        copy->record.reason = FORE_REASON_REQUEST;
        copy->record.touched_ns = fore_wall_ns();
    }
}

struct fore_copy *fore_follower_want(struct fore_follower *follower,
                                     const struct fore_commit *commit,
                                     const struct fore_site_request *request)
{
    const struct fore_alarm *alarm = fore_order_alarm(&follower->order, commit->id.step);
    struct fore_copy *copy = fore_copy_find(follower, commit->id);
    bool is_new = copy == NULL || copy->stage == FORE_COPY_LEAVING;

    if (copy == NULL)
        copy = fore_copy_add(follower, commit->id);
    else if (is_new && (copy->is_running || copy->is_in_hand || copy->is_spoilt))
        copy = NULL;

    if (copy != NULL && is_new)
        begin(copy, commit, request);
    if (copy != NULL && fore_copy_is_pending(copy))
        fore_copy_press(copy, alarm != NULL ? alarm->urgency : (struct fore_urgency){0});
    return copy;
}

/* `copy` may be NULL. */
static void add_candidate(const struct fore_follower *follower, const struct fore_commit *commit,
                          const struct fore_copy *copy, struct fore_buffer *candidates)
{
    const struct fore_order *order = &follower->order;
    const struct fore_alarm *alarm = fore_order_alarm(order, commit->id.step);
    struct fore_candidate candidate = {
        .sequence = commit->sequence,
        .committed_ns = commit->committed_ns,
        .touched_ns = alarm != NULL ? alarm->raised_ns : 0,
        .is_scheduled = fore_cadence_has(&fore_order_schedule(order)->cadence, commit->id.step),
        .is_requested = alarm != NULL,
        .can_be_copied = fore_follower_offered(follower, commit->id) != NULL,
        .context = (void *)commit,
    };

    if (copy != NULL) {
        candidate.touched_ns = fore_max(candidate.touched_ns, copy->record.touched_ns);
        candidate.is_requested |= copy->record.reason == FORE_REASON_REQUEST;
        candidate.is_whole = copy->stage == FORE_COPY_WHOLE;
        candidate.is_foremost = copy == fore_copy_foremost(follower);
        candidate.is_awaited = !candidate.is_whole && copy->asked_at_ns != 0 &&
                               fore_now_ns() - copy->asked_at_ns < AWAITED_NS;

        /* The files of a retired checkpoint stay for a while. */
        candidate.can_be_copied |= copy->is_running;
    }

    fore_buffer_append(candidates, &candidate, sizeof candidate);
}

static bool is_outdated(const struct fore_copy *copy)
{
    const struct fore_follower *follower = copy->follower;
    const struct fore_copy_record *record = &copy->record;
    size_t count = fore_follower_commit_count(follower);

    if (copy->stage == FORE_COPY_WHOLE && fore_copy_is_anothers(follower, record) &&
        record->touched_ns + record->ttl_ns < fore_wall_ns())
        return true;

    /* The shelf may hold what is newer than all that is known of the origin. */
    if (follower->status != FORE_OK)
        return false;

    if (copy->commit.sequence == 0)
        return !fore_save_id_equal(copy->commit.id, follower->attempt) ||
               !fore_order_names(&follower->order, copy->commit.id.step);

    /* An origin with no commits may be one that is not mounted, so it outdates nothing here. */
    return count > 0 && fore_rules_is_stale(fore_follower_commits(follower), count, &copy->commit);
}

/* Such a one is left on the shelf as it is. To finish it would undo what its owner has decided. */
static bool is_none_of_ours(const struct fore_copy *copy)
{
    const struct fore_follower *follower = copy->follower;
    bool is_wanted =
        copy->asked_at_ns != 0 || fore_order_names(&follower->order, copy->commit.id.step);

    return fore_copy_is_anothers(follower, &copy->record) && fore_copy_is_pending(copy) &&
           !copy->is_running &&
           (!is_wanted || fore_follower_offered(follower, copy->commit.id) == NULL);
}

static void review_copy(struct fore_follower *follower, struct fore_copy *copy,
                        struct fore_buffer *candidates)
{
    const struct fore_commit *commit = find_commit(follower, copy->commit.id);

    if (copy->commit.sequence == 0 && commit != NULL) {
        copy->commit = *commit;
        pthread_cond_broadcast(&follower->sites->changed);
    }

    if (copy->is_spoilt || is_outdated(copy))
        fore_copy_dismiss(copy);
    else if (copy->commit.sequence != 0 && !fore_copy_is_anothers(follower, &copy->record))
        add_candidate(follower, &copy->commit, copy, candidates);
}

static void carry_out(struct fore_follower *follower, const struct fore_candidate *candidate)
{
    struct fore_commit commit = *(const struct fore_commit *)candidate->context;
    struct fore_copy *copy = fore_copy_find(follower, commit.id);

    if (candidate->is_kept) {
        fore_follower_want(follower, &commit, NULL);
        return;
    }

    if (copy == NULL || copy->stage == FORE_COPY_LEAVING)
        return;

    if (!candidate->is_whole && !candidate->can_be_copied)
        fore_warn("step %" PRIu64 " of %s was retired before it reached the site %s",
                  commit.id.step, fore_url_show(follower->origin->url).text,
                  follower->site->spec.name);
    fore_copy_dismiss(copy);
}

void fore_follower_plan(struct fore_follower *follower)
{
    const struct fore_schedule *schedule = fore_order_schedule(&follower->order);
    const struct fore_commit *commits = fore_follower_commits(follower);
    struct fore_buffer list = {0};

    for (size_t i = 0; i < fore_follower_commit_count(follower); i++) {
        const struct fore_copy *copy = fore_copy_find(follower, commits[i].id);

        if ((copy == NULL || copy->stage == FORE_COPY_LEAVING) &&
            fore_order_names(&follower->order, commits[i].id.step))
            add_candidate(follower, &commits[i], NULL, &list);
    }

    for (struct fore_copy *copy = follower->copies, *next; copy != NULL; copy = next) {
        next = copy->next;

        if (is_none_of_ours(copy))
            fore_copy_free(copy);
        else if (copy->stage != FORE_COPY_LEAVING)
            review_copy(follower, copy, &list);
    }

    struct fore_candidate *candidates = FORE_ITEMS(list, struct fore_candidate);
    size_t count = list.failed ? 0 : FORE_ITEM_COUNT(list, struct fore_candidate);
    struct fore_keeping keeping = {schedule->keep, schedule->ttl_ns,
                                   fore_site_is_crowded(follower->sites, follower->site)};

    fore_keeping_decide(candidates, count, keeping, fore_wall_ns());
    for (size_t i = 0; i < count; i++)
        carry_out(follower, &candidates[i]);

    if (follower->attempt.started_ns != 0 &&
        fore_order_names(&follower->order, follower->attempt.step))
        fore_follower_want(follower, &(struct fore_commit){.id = follower->attempt}, NULL);

    fore_buffer_fini(&list);
}
