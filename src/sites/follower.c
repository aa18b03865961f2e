/* A follower's thread. Each round it looks at the two catalogs if that is due, plans, and then does
 * what the plan needs, the most pressing first. */

#include "sites/state.h"

#include <stdlib.h>

#include "store/url.h"

/* While a save is expected, a pause is this share of the wait so far. */
#define PAUSE_SHARE 16
#define SHORTEST_PAUSE_NS (100 * FORE_MILLISECOND_NS)

/* How often copies that wait for something are looked after. */
#define TICK_NS (500 * FORE_MILLISECOND_NS)

#define FIRST_RETRY_NS FORE_SECOND_NS
#define PASSING_RETRY_MAX_NS (15 * FORE_SECOND_NS)
#define LASTING_RETRY_MAX_NS (600 * FORE_SECOND_NS)

/* Each running copy has threads and a manifest. One that follows a save is not counted. */
#define URGENT_IN_A_RUN 8
#define BACKGROUND_IN_A_RUN 2
#define BACKGROUND_IN_A_SITE 32

/* A member that is asked about a run works on it for so long, even if it is another's. */
#define STAND_IN_NS (30 * FORE_SECOND_NS)

void fore_follower_wake(struct fore_follower *follower, bool looks)
{
    follower->wants_look |= looks;
    follower->wants_round = true;
    follower->is_resting = false;
    pthread_cond_signal(&follower->wake);
}

bool fore_follower_may_write(const struct fore_follower *follower)
{
    const struct fore_sites_options *options = &follower->sites->options;

    return options->may_write == NULL ||
           options->may_write(options->context, follower->origin->url);
}

bool fore_follower_is_active(const struct fore_follower *follower)
{
    return fore_order_source(&follower->order) != FORE_SOURCE_NONE ||
           follower->order.alarm_count > 0 || follower->copies != NULL || follower->is_booked;
}

static bool is_ours(const struct fore_follower *follower)
{
    const struct fore_sites_options *options = &follower->sites->options;

    return options->owns == NULL || follower->users > follower->hearers ||
           (follower->asked_at_ns != 0 && fore_now_ns() - follower->asked_at_ns < STAND_IN_NS) ||
           options->owns(options->context, follower->origin->url);
}

/* The latest attempt that may still commit. */
static struct fore_save_id find_attempt(const struct fore_catalog *catalog)
{
    const struct fore_mark *marks = FORE_ITEMS(catalog->marks, struct fore_mark);
    uint64_t latest_ns =
        fore_rules_horizon_ns(fore_catalog_commits(catalog), fore_catalog_count(catalog));
    struct fore_save_id attempt = {0};

    for (size_t i = 0; i < FORE_ITEM_COUNT(catalog->marks, struct fore_mark); i++) {
        if (marks[i].kind == FORE_MARK_BEGUN && marks[i].id.started_ns > latest_ns) {
            attempt = marks[i].id;
            latest_ns = attempt.started_ns;
        }
    }
    return attempt;
}

static enum fore_status read_origin(struct fore_follower *follower, struct fore_error *error)
{
    const struct fore_catalog *catalog = &follower->origin->catalog;
    struct fore_buffer commits = {0};

    uint64_t began_ns = fore_now_ns();

    pthread_mutex_unlock(&follower->sites->lock);
    enum fore_status status = fore_catalog_read(follower->origin, false, error);
    pthread_mutex_lock(&follower->sites->lock);

    if (status != FORE_OK)
        return fore_error_wrap(error, status, "%s", fore_url_show(follower->origin->url).text);

    fore_buffer_append(&commits, fore_buffer_text(&catalog->commits), catalog->commits.length);
    if (commits.failed)
        return fore_fail_memory(error);

    if (fore_catalog_find(catalog, follower->attempt) != NULL)
        follower->expects_since_ns = 0;

    /* Somebody has emptied the run. */
    if (follower->is_booked && catalog->bookings.length == 0)
        follower->booking_due_ns = 0;

    fore_buffer_fini(&follower->commits);
    follower->commits = commits;
    follower->attempt = find_attempt(catalog);
    follower->knows_origin = true;
    follower->round_trip_ns = fore_min(follower->round_trip_ns, fore_now_ns() - began_ns);
    return FORE_OK;
}

static void look(struct fore_follower *follower)
{
    struct fore_error error;

    follower->wants_look = false;
    follower->looks_begun++;

    enum fore_status status = fore_shelving_read(follower, &error);

    follower->misses_shelf = status == FORE_UNAVAILABLE || status == FORE_IO;

    if (status == FORE_OK)
        status = read_origin(follower, &error);

    if (status != FORE_OK && status != FORE_INTERRUPTED && status != follower->status)
        fore_warn("the site %s cannot follow a run: %s", follower->site->spec.name, error.message);
    if (status != FORE_OK)
        follower->error = error;

    follower->status = status;
    follower->looked_at_ns = fore_now_ns();
    follower->looks_ended++;
    pthread_cond_broadcast(&follower->sites->changed);
}

static void join(struct fore_copy *copy)
{
    pthread_mutex_unlock(&copy->follower->sites->lock);
    pthread_join(copy->thread, NULL);
    pthread_mutex_lock(&copy->follower->sites->lock);

    copy->is_running = copy->has_ended = false;
    pthread_cond_broadcast(&copy->follower->sites->changed);
}

static void reap(struct fore_follower *follower)
{
    for (struct fore_copy *copy = follower->copies; copy != NULL; copy = copy->next) {
        if (copy->has_ended)
            join(copy);

        if (!copy->is_running && !fore_copy_is_pending(copy)) {
            fore_haul_close(copy->haul);
            copy->haul = NULL;
        }
    }
}

/* Leaves the shelf as it is, for the next process or for another member. */
static void let_go(struct fore_follower *follower)
{
    for (struct fore_copy *copy = follower->copies; copy != NULL; copy = copy->next)
        copy->stopping = true;
    pthread_cond_broadcast(&follower->sites->changed);

    for (struct fore_copy *copy = follower->copies; copy != NULL; copy = copy->next) {
        if (copy->is_running)
            join(copy);
    }

    fore_follower_lease(follower);

    while (follower->copies != NULL)
        fore_copy_free(follower->copies);

    follower->knows_origin = follower->is_booked = false;
    follower->looked_at_ns = follower->booking_hash = 0;
}

static bool is_due_again(const struct fore_copy *copy)
{
    bool may_pass = copy->status == FORE_UNAVAILABLE || copy->status == FORE_IO;
    uint64_t pause_ns = fore_min(FIRST_RETRY_NS << fore_min(copy->failures - 1, 16),
                                 may_pass ? PASSING_RETRY_MAX_NS : LASTING_RETRY_MAX_NS);

    return fore_now_ns() >= copy->failed_at_ns + pause_ns;
}

static void requeue(struct fore_follower *follower)
{
    for (struct fore_copy *copy = follower->copies; copy != NULL; copy = copy->next) {
        if (copy->stage == FORE_COPY_FAILED && !copy->is_running && is_due_again(copy)) {
            copy->stage = FORE_COPY_QUEUED;
            fore_copy_choose(copy, NULL);
        }
    }
}

static size_t count_running(const struct fore_follower *follower, bool is_urgent)
{
    size_t count = 0;

    for (const struct fore_copy *copy = follower->copies; copy != NULL; copy = copy->next)
        count += copy->is_running && copy->commit.sequence != 0 &&
                 copy->record.urgency.is_urgent == is_urgent;
    return count;
}

static bool has_place(const struct fore_copy *copy)
{
    const struct fore_follower *own = copy->follower;
    size_t in_site = 0;

    if (copy->record.urgency.is_urgent)
        return count_running(own, true) < URGENT_IN_A_RUN;

    for (const struct fore_follower *follower = own->sites->followers; follower != NULL;
         follower = follower->next)
        in_site += follower->site == own->site ? count_running(follower, false) : 0;

    return copy->commit.sequence == 0 ||
           (count_running(own, false) < BACKGROUND_IN_A_RUN && in_site < BACKGROUND_IN_A_SITE);
}

static void start(struct fore_copy *copy)
{
    struct fore_error error;

    fore_copy_press(copy, (struct fore_urgency){0});

    enum fore_status status =
        copy->haul != NULL
            ? fore_thread_start(&copy->thread, "fore-transfer", fore_transfer_run, copy, &error)
            : fore_fail_memory(&error);

    copy->is_running = status == FORE_OK;

    if (status != FORE_OK && fore_copy_is_pending(copy))
        fore_copy_note_failure(copy, status, &error);
    else if (copy->commit.sequence == 0)
        copy->follower->expects_since_ns = fore_now_ns();
}

static void start_transfers(struct fore_follower *follower)
{
    for (struct fore_copy *copy = follower->copies; copy != NULL; copy = copy->next) {
        bool is_ready = copy->stage == FORE_COPY_QUEUED && copy->is_recorded && has_place(copy);

        if (!copy->is_running && (is_ready || (copy->stage == FORE_COPY_WHOLE && copy->is_doubted)))
            start(copy);
    }
}

static void act(struct fore_follower *follower)
{
    size_t count = fore_follower_commit_count(follower);
    uint64_t alive_ns = count > 0 ? fore_follower_commits(follower)[count - 1].committed_ns : 0;

    follower->is_unsaved |= fore_order_age(&follower->order, alive_ns, fore_wall_ns());
    fore_follower_plan(follower);

    fore_shelving_withdraw(follower);
    requeue(follower);
    fore_shelving_record(follower);
    start_transfers(follower);
    fore_shelving_erase(follower, fore_site_is_crowded(follower->sites, follower->site));

    fore_follower_lease(follower);

    if (follower->status == FORE_OK)
        fore_follower_book(follower);
}

static uint64_t next_look_ns(const struct fore_follower *follower)
{
    uint64_t pause_ns = follower->site->spec.poll_ns;

    if (follower->looked_at_ns != 0 && !follower->misses_shelf &&
        !fore_follower_is_active(follower))
        return UINT64_MAX;

    if (follower->expects_since_ns != 0)
        pause_ns =
            fore_min(pause_ns, fore_max((fore_now_ns() - follower->expects_since_ns) / PAUSE_SHARE,
                                        SHORTEST_PAUSE_NS));
    return follower->looked_at_ns + pause_ns;
}

static void rest(struct fore_follower *follower, uint64_t until_ns)
{
    for (const struct fore_copy *copy = follower->copies; copy != NULL; copy = copy->next) {
        if (copy->stage != FORE_COPY_WHOLE && !copy->is_running)
            until_ns = fore_min(until_ns, fore_now_ns() + TICK_NS);
    }

    if (follower->wants_round || follower->stopping)
        return;

    follower->is_resting = true;
    pthread_cond_broadcast(&follower->sites->changed);

    if (until_ns == UINT64_MAX)
        pthread_cond_wait(&follower->wake, &follower->sites->lock);
    else
        fore_wait_until(&follower->wake, &follower->sites->lock, until_ns);
}

void fore_follower_save_or_warn(struct fore_follower *follower)
{
    struct fore_error error;

    pthread_mutex_unlock(&follower->sites->lock);
    enum fore_status status = fore_follower_save(follower, &error);
    pthread_mutex_lock(&follower->sites->lock);

    if (status != FORE_OK && status != FORE_INTERRUPTED)
        fore_warn("%s", error.message);
}

void *fore_follower_run(void *argument)
{
    struct fore_follower *follower = argument;
    struct fore_helper_observer observer;

    fore_helper_observer_set(&observer, follower->sites->options.observer, &follower->stopping);
    pthread_mutex_lock(&follower->sites->lock);

    while (!follower->stopping) {
        bool works = is_ours(follower);

        follower->wants_round = false;
        reap(follower);

        if (!works)
            let_go(follower);
        if (works && (follower->wants_look || follower->looked_at_ns == 0 ||
                      fore_now_ns() >= next_look_ns(follower)))
            look(follower);
        if (works && follower->knows_origin && follower->sites->is_briefed && !follower->stopping)
            act(follower);
        if (follower->is_unsaved)
            fore_follower_save_or_warn(follower);

        rest(follower, works ? next_look_ns(follower) : fore_now_ns() + TICK_NS);
    }

    let_go(follower);
    pthread_mutex_unlock(&follower->sites->lock);
    return NULL;
}
