/* The trainer's side of a herald. Only the calls that say so wait for the site. */

#include "sites/herald_state.h"

#include <stdlib.h>

#include "sites/awaiting.h"
#include "sites/patience.h"
#include "store/url.h"

/* How long the end of a process waits for a node to take its notices. */
#define PARTING_PATIENCE_NS (2 * FORE_SECOND_NS)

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
        status = fore_contact_check_apart(herald->contact, series->url, error);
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
        fore_herald_add_notice(opened, (struct fore_notice){0});
        fore_herald_book(opened);
    }

    if (status == FORE_OK)
        status = fore_thread_start(&opened->thread, "fore-herald", fore_herald_work, opened, error);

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
        herald->shared.urgent_steps[herald->shared.urgent_count++ % FORE_URGENT_STEPS_MAX] = step;
    if (urgency.is_urgent || herald->has_schedule)
        fore_herald_add_notice(
            herald, (struct fore_notice){.has_step = true, .step = step, .urgency = urgency});

    fore_herald_book(herald);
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
