/* Notices wait in a queue until they have arrived, and each carries the schedule, so a node that
 * has lost its memory is set right by the next. Of the steps that are not urgent, only the latest
 * is worth telling. */

#include "sites/herald.h"

#include <stdlib.h>

#include "base/observer.h"
#include "base/thread.h"
#include "sites/awaiting.h"
#include "sites/clerk.h"
#include "sites/patience.h"
#include "store/url.h"

#define URGENT_STEPS_MAX 100
#define LONGEST_RETRY_NS (10 * FORE_SECOND_NS)
#define LONGEST_REMINDER_NS (60 * FORE_SECOND_NS)

/* How long the end of a process waits for a node to take its notices. */
#define PARTING_PATIENCE_NS (2 * FORE_SECOND_NS)

struct notice {
    uint64_t serial;
    bool has_step;
    uint64_t step;
    struct fore_urgency urgency;
};

struct fore_herald {
    struct fore_series *series;
    struct fore_counters counters;
    struct fore_stores *stores;
    struct fore_contact *contact;
    struct fore_clerk *clerk; /* NULL for a store, whose engine books for itself */

    struct fore_schedule schedule;
    bool has_schedule;

    struct fore_observer observer;
    atomic_bool is_stopping;
    bool has_thread;
    pthread_t thread;

    struct {
        pthread_mutex_t lock;
        pthread_cond_t changed;

        struct notice notices[URGENT_STEPS_MAX];
        _Atomic size_t notice_count;
        uint64_t serial;

        uint64_t due_ns; /* of the next attempt, or of the next reminder */
        uint64_t turns;  /* since the latest save */
        uint64_t failures;
        enum fore_status status; /* of the latest failure */
        struct fore_error error;

        uint64_t urgent_steps[URGENT_STEPS_MAX];
        uint64_t urgent_count; /* of all that there have been */
        struct fore_site_receipt receipt;
    } shared;

    struct {
        pthread_mutex_t lock;
        struct fore_buffer causes;
        struct fore_texts untold;
    } warnings;
};

void fore_herald_warn(struct fore_herald *herald, const char *message)
{
    struct fore_error text;
    struct fore_error ignored;

    fore_error_format(&text, "copying checkpoints to %s: %s",
                      fore_url_show(herald->contact->address).text, message);

    pthread_mutex_lock(&herald->warnings.lock);
    if (!herald->is_stopping && fore_cause_is_new(&herald->warnings.causes, message) &&
        fore_texts_add(&herald->warnings.untold, text.message, &ignored) != FORE_OK)
        fore_buffer_clear(&herald->warnings.causes);
    pthread_mutex_unlock(&herald->warnings.lock);
}

void fore_herald_take_warnings(struct fore_herald *herald, struct fore_texts *warnings)
{
    pthread_mutex_lock(&herald->warnings.lock);
    *warnings = herald->warnings.untold;
    herald->warnings.untold = (struct fore_texts){0};
    pthread_mutex_unlock(&herald->warnings.lock);
}

static void on_warning(void *herald, const char *message)
{
    fore_herald_warn(herald, message);
}

static bool is_stopping(void *herald)
{
    return ((struct fore_herald *)herald)->is_stopping;
}

static bool has_other_work(void *context)
{
    const struct fore_herald *herald = context;

    return herald->is_stopping || herald->shared.notice_count > 0;
}

/* Needs the lock. */
static bool must_book(const struct fore_herald *herald)
{
    return herald->clerk != NULL && !herald->shared.receipt.is_booked &&
           (herald->has_schedule || herald->shared.urgent_count > 0);
}

/* Needs the lock. Appends the latest, and returns how many those are. */
static size_t list_urgent_steps(const struct fore_herald *herald, struct fore_buffer *steps)
{
    size_t count = fore_min(herald->shared.urgent_count, URGENT_STEPS_MAX);

    fore_buffer_append(steps, herald->shared.urgent_steps, count * sizeof(uint64_t));
    return count;
}

/* Needs the lock. */
static void book(struct fore_herald *herald)
{
    const struct fore_buffer *arrived = &herald->shared.receipt.arrived;
    struct fore_booking booking = {0};

    if (!must_book(herald))
        return;

    fore_schedule_book(&herald->schedule, &booking);
    booking.keep += list_urgent_steps(herald, &booking.cadence.steps);
    fore_buffer_append(&booking.arrived, fore_buffer_text(arrived), arrived->length);
    fore_clerk_order(herald->clerk, &booking);
}

/* Needs the lock. */
static void drop_notice(struct fore_herald *herald, size_t number)
{
    struct notice *notices = herald->shared.notices;
    size_t count = --herald->shared.notice_count;

    memmove(notices + number, notices + number + 1, (count - number) * sizeof *notices);
}

/* Needs the lock. */
static void add_notice(struct fore_herald *herald, struct notice notice)
{
    size_t count = herald->shared.notice_count;

    if (count > 0 && !herald->shared.notices[count - 1].urgency.is_urgent)
        drop_notice(herald, count - 1);
    else if (count == URGENT_STEPS_MAX)
        drop_notice(herald, 0);

    notice.serial = ++herald->shared.serial;
    herald->shared.notices[herald->shared.notice_count++] = notice;
    herald->shared.due_ns = 0;
    herald->shared.turns = 0;
    pthread_cond_broadcast(&herald->shared.changed);
}

/* Only a schedule can name tensors or ask for merging. So where there is none to declare, but one
 * of those is wanted, the urgent steps make one. */
static enum fore_status send_notice(struct fore_herald *herald, const struct notice *notice,
                                    struct fore_site_receipt *receipt, struct fore_error *error)
{
    const struct fore_schedule *schedule = &herald->schedule;
    bool is_particular = schedule->choice.patterns.count > 0 || schedule->merges;
    struct fore_buffer steps = {0};
    struct fore_site_request request = {.run = herald->series->url,
                                        .has_schedule = herald->has_schedule || is_particular,
                                        .schedule = *schedule,
                                        .has_step = notice->has_step,
                                        .step = notice->step,
                                        .urgency = notice->urgency};

    if (!herald->has_schedule && is_particular) {
        pthread_mutex_lock(&herald->shared.lock);
        list_urgent_steps(herald, &steps);
        pthread_mutex_unlock(&herald->shared.lock);
        request.schedule.cadence.steps = steps;
    }

    enum fore_status status = steps.failed
                                  ? fore_fail_memory(error)
                                  : fore_contact_notify(herald->contact, request, receipt, error);

    fore_buffer_fini(&steps);
    return status;
}

/* Needs the lock. Takes the receipt over. */
static void note_receipt(struct fore_herald *herald, const struct notice *notice,
                         struct fore_site_receipt receipt)
{
    struct fore_site_receipt old = herald->shared.receipt;
    bool was_booking = must_book(herald);

    if (herald->shared.notice_count > 0 && herald->shared.notices[0].serial == notice->serial)
        drop_notice(herald, 0);

    /* The site's booking cannot have an urgent step that it is still to hear of. */
    if (herald->shared.notice_count > 0 && herald->shared.notices[0].urgency.is_urgent)
        receipt.is_booked &= old.is_booked;

    herald->shared.receipt = receipt;

    if (was_booking && !must_book(herald))
        fore_clerk_order(herald->clerk, NULL);
    else if (!was_booking ||
             !fore_view_equal(fore_buffer_view(&old.arrived), fore_buffer_view(&receipt.arrived)))
        book(herald);

    herald->shared.due_ns =
        herald->shared.notice_count > 0
            ? 0
            : fore_now_ns() + fore_pause_ns(++herald->shared.turns, LONGEST_REMINDER_NS);
    fore_buffer_fini(&old.arrived);
}

/* Needs the lock. */
static void note_failure(struct fore_herald *herald, enum fore_status status,
                         const struct fore_error *error)
{
    herald->shared.failures++;
    herald->shared.status = status;
    herald->shared.error = *error;
    herald->shared.due_ns = fore_now_ns() + fore_pause_ns(herald->shared.turns++, LONGEST_RETRY_NS);

    if (herald->shared.receipt.is_booked) {
        herald->shared.receipt.is_booked = false;
        book(herald);
    }
}

/* A receipt does not say whether a node is full, or cut off from the origin. */
static void look_for_failures(struct fore_herald *herald)
{
    struct fore_observer yielding = {sizeof yielding, herald, .interrupted = has_other_work};
    struct fore_survey survey = {0};
    struct fore_error error;

    fore_observer_set(&yielding);
    enum fore_status status = fore_contact_survey(herald->contact, herald->series, &survey, &error);
    fore_observer_set(&herald->observer);

    if (status != FORE_OK && status != FORE_INTERRUPTED)
        fore_herald_warn(herald, error.message);

    for (size_t i = 0; status == FORE_OK && i < fore_survey_count(&survey); i++) {
        const struct fore_offer *offer = fore_survey_offer(&survey, i);

        if (offer->is_scheduled && offer->state == FORE_OFFER_FAILED) {
            fore_offer_fail(offer, &error);
            fore_herald_warn(herald, error.message);
        }
    }
    fore_survey_fini(&survey);
}

static void deliver(struct fore_herald *herald, const struct notice *notice)
{
    struct fore_site_receipt receipt = {0};
    struct fore_error error;
    enum fore_status status = send_notice(herald, notice, &receipt, &error);

    if (status != FORE_OK) {
        fore_buffer_fini(&receipt.arrived);
        fore_herald_warn(herald, error.message);
    }

    pthread_mutex_lock(&herald->shared.lock);
    if (status == FORE_OK)
        note_receipt(herald, notice, receipt);
    else
        note_failure(herald, status, &error);
    pthread_cond_broadcast(&herald->shared.changed);
    pthread_mutex_unlock(&herald->shared.lock);

    if (status == FORE_OK && notice->has_step && herald->contact->node != NULL)
        look_for_failures(herald);
}

/* False once the herald stops. For as long as the booking is ours, a reminder with no step asks the
 * site whether it has its own by now. */
static bool await_turn(struct fore_herald *herald, struct notice *notice)
{
    pthread_mutex_lock(&herald->shared.lock);

    while (!herald->is_stopping) {
        if (herald->shared.notice_count == 0 && !must_book(herald))
            pthread_cond_wait(&herald->shared.changed, &herald->shared.lock);
        else if (fore_now_ns() < herald->shared.due_ns)
            fore_wait_until(&herald->shared.changed, &herald->shared.lock, herald->shared.due_ns);
        else
            break;
    }

    *notice = herald->shared.notice_count > 0 ? herald->shared.notices[0] : (struct notice){0};
    pthread_mutex_unlock(&herald->shared.lock);
    return !herald->is_stopping;
}

static void *work(void *argument)
{
    struct fore_herald *herald = argument;
    struct notice notice;

    fore_observer_set(&herald->observer);

    while (await_turn(herald, &notice))
        deliver(herald, &notice);
    return NULL;
}

static enum fore_status open_parts(struct fore_herald *herald, const struct fore_series *series,
                                   const struct fore_herald_options *options,
                                   struct fore_error *error)
{
    struct fore_engine_options engine = {options->profile, options->bytes_per_second,
                                         .observer = &herald->observer};
    struct fore_settings settings = series->settings;

    /* A trainer writes to its origin, so it needs no node to read there. */
    settings.nodes[0] = 0;

    enum fore_status status = fore_contact_open(&settings, options->site, &herald->contact, error);

    if (status == FORE_OK)
        status = fore_schedule_copy(&herald->schedule, options->schedule, error);
    if (status == FORE_OK)
        status = fore_stores_open(&settings, &herald->counters, &herald->stores, error);
    if (status != FORE_OK)
        return status;

    herald->series = fore_series_borrow(&settings, herald->stores, series->url);
    if (herald->series == NULL)
        return fore_fail_memory(error);

    return herald->contact->node != NULL ? fore_clerk_open(herald->series, herald->contact->address,
                                                           &herald->observer, &herald->clerk, error)
                                         : fore_contact_embed(herald->contact, &engine, error);
}

enum fore_status fore_herald_open(const struct fore_series *series,
                                  const struct fore_herald_options *options,
                                  struct fore_herald **herald, struct fore_error *error)
{
    const struct fore_cadence *cadence = &options->schedule->cadence;
    struct fore_herald *opened = malloc(sizeof *opened);

    *herald = NULL;
    if (opened == NULL)
        return fore_fail_memory(error);

    *opened = (struct fore_herald){
        .has_schedule = cadence->every > 0 || cadence->steps.length > 0,
        .observer = {sizeof opened->observer, opened, is_stopping, on_warning, NULL},
        .shared = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER},
        .warnings = {.lock = PTHREAD_MUTEX_INITIALIZER},
    };

    enum fore_status status = open_parts(opened, series, options, error);

    if (status == FORE_OK && opened->has_schedule) {
        add_notice(opened, (struct notice){0});
        book(opened);
    }

    if (status == FORE_OK)
        status = fore_thread_start(&opened->thread, "fore-herald", work, opened, error);

    opened->has_thread = status == FORE_OK;

    if (status == FORE_OK)
        *herald = opened;
    else
        fore_herald_close(opened);
    return status;
}

void fore_herald_stop(struct fore_herald *herald)
{
    pthread_mutex_lock(&herald->shared.lock);
    herald->is_stopping = true;
    pthread_cond_broadcast(&herald->shared.changed);
    pthread_mutex_unlock(&herald->shared.lock);

    if (herald->contact != NULL)
        fore_sites_stop(herald->contact->engine);
}

void fore_herald_close(struct fore_herald *herald)
{
    if (herald == NULL)
        return;

    fore_herald_stop(herald);
    if (herald->has_thread)
        pthread_join(herald->thread, NULL);

    fore_clerk_close(herald->clerk);
    fore_series_close(herald->series);
    fore_stores_close(herald->stores);
    fore_contact_close(herald->contact);

    fore_schedule_fini(&herald->schedule);
    fore_buffer_fini(&herald->shared.receipt.arrived);
    fore_buffer_fini(&herald->warnings.causes);
    fore_texts_fini(&herald->warnings.untold);
    free(herald);
}

void fore_herald_announce(struct fore_herald *herald, uint64_t step, struct fore_urgency urgency)
{
    /* A save never retires its own step, so the booking as it was before this one is enough. */
    fore_clerk_await(herald->clerk);
    pthread_mutex_lock(&herald->shared.lock);

    if (urgency.is_urgent)
        herald->shared.urgent_steps[herald->shared.urgent_count++ % URGENT_STEPS_MAX] = step;
    if (urgency.is_urgent || herald->has_schedule)
        add_notice(herald, (struct notice){.has_step = true, .step = step, .urgency = urgency});

    book(herald);
    pthread_mutex_unlock(&herald->shared.lock);
}

/* Has what is waiting tried at once, and fails as that attempt does. */
static enum fore_status await_notices(struct fore_herald *herald, uint64_t deadline_ns,
                                      struct fore_error *error)
{
    enum fore_status status = FORE_OK;

    pthread_mutex_lock(&herald->shared.lock);

    uint64_t failures = herald->shared.failures;

    herald->shared.due_ns = 0;
    pthread_cond_broadcast(&herald->shared.changed);

    while (status == FORE_OK && herald->shared.notice_count > 0) {
        if (herald->shared.failures != failures)
            status = fore_fail(error, herald->shared.status, "%s", herald->shared.error.message);
        else if (herald->is_stopping || fore_now_ns() >= deadline_ns)
            status = fore_fail(error, FORE_UNAVAILABLE, "the site has not answered yet");
        else
            status = fore_wait(&herald->shared.changed, &herald->shared.lock, error);
    }

    pthread_mutex_unlock(&herald->shared.lock);
    return status;
}

enum fore_status fore_herald_settle(struct fore_herald *herald, struct fore_error *error)
{
    if (herald->contact->engine != NULL)
        return fore_herald_await_copies(herald, error);

    enum fore_status status = await_notices(herald, fore_now_ns() + PARTING_PATIENCE_NS, error);

    if (status != FORE_INTERRUPTED)
        fore_clerk_await(herald->clerk);
    return status;
}

static enum fore_status await_offer(struct fore_herald *herald, const struct fore_offer *surveyed,
                                    struct fore_error *error)
{
    struct fore_site_request request = {.id = surveyed->id};
    struct fore_offer offer = {0};
    enum fore_status status =
        fore_copy_await(herald->contact, herald->series, request, &offer, error);

    if (status == FORE_OK && offer.state == FORE_OFFER_FAILED)
        status = fore_offer_fail(&offer, error);

    fore_offer_fini(&offer);
    return status;
}

enum fore_status fore_herald_await_copies(struct fore_herald *herald, struct fore_error *error)
{
    struct fore_survey survey = {0};
    enum fore_status status = await_notices(herald, FORE_NO_DEADLINE, error);

    if (status != FORE_OK)
        return status;
    if (herald->contact->engine != NULL)
        return fore_sites_settle(herald->contact->engine, error);

    status = fore_contact_survey(herald->contact, herald->series, &survey, error);

    for (size_t i = 0; status == FORE_OK && i < fore_survey_count(&survey); i++) {
        const struct fore_offer *offer = fore_survey_offer(&survey, i);

        if (offer->is_scheduled &&
            (offer->state == FORE_OFFER_COMING || offer->state == FORE_OFFER_FAILED))
            status = await_offer(herald, offer, error);
    }

    fore_survey_fini(&survey);
    return status;
}
