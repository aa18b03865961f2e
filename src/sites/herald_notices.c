/* Delivers a herald's notices. They wait in a queue until they have arrived, and each carries the
 * schedule, so a node that has lost its memory is set right by the next. Of the steps that are not
 * urgent, only the latest is worth telling. */

#include "sites/herald_state.h"

#include "sites/awaiting.h"
#include "sites/patience.h"

#define LONGEST_RETRY_NS (10 * FORE_SECOND_NS)
#define LONGEST_REMINDER_NS (60 * FORE_SECOND_NS)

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
    size_t count = fore_min(herald->shared.urgent_count, FORE_URGENT_STEPS_MAX);

    fore_buffer_append(steps, herald->shared.urgent_steps, count * sizeof(uint64_t));
    return count;
}

void fore_herald_book(struct fore_herald *herald)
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
    struct fore_notice *notices = herald->shared.notices;
    size_t count = --herald->shared.notice_count;

    memmove(notices + number, notices + number + 1, (count - number) * sizeof *notices);
}

void fore_herald_add_notice(struct fore_herald *herald, struct fore_notice notice)
{
    size_t count = herald->shared.notice_count;

    if (count > 0 && !herald->shared.notices[count - 1].urgency.is_urgent)
        drop_notice(herald, count - 1);
    else if (count == FORE_URGENT_STEPS_MAX)
        drop_notice(herald, 0);

    notice.serial = ++herald->shared.serial;
    herald->shared.notices[herald->shared.notice_count++] = notice;
    herald->shared.due_ns = 0;
    herald->shared.turns = 0;
    pthread_cond_broadcast(&herald->shared.changed);
}

/* Only a schedule can name tensors or ask for merging. So where there is none to declare, but one
 * of those is wanted, the urgent steps make one. */
static enum fore_status send_notice(struct fore_herald *herald, const struct fore_notice *notice,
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
static void note_receipt(struct fore_herald *herald, const struct fore_notice *notice,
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
        fore_herald_book(herald);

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
        fore_herald_book(herald);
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

static void deliver(struct fore_herald *herald, const struct fore_notice *notice)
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
static bool await_turn(struct fore_herald *herald, struct fore_notice *notice)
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

    *notice = herald->shared.notice_count > 0 ? herald->shared.notices[0] : (struct fore_notice){0};
    pthread_mutex_unlock(&herald->shared.lock);
    return !herald->is_stopping;
}

void *fore_herald_work(void *argument)
{
    struct fore_herald *herald = argument;
    struct fore_notice notice;

    fore_observer_set(&herald->observer);

    while (await_turn(herald, &notice))
        deliver(herald, &notice);
    return NULL;
}
