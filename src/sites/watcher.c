/* Follows a run by the starts of its attempts. Those rise with the commits, and unlike their
 * sequence they go on rising after the run has been emptied. */

#include "sites/watcher.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/observer.h"
#include "checkpoint/catalog.h"
#include "sites/awaiting.h"
#include "store/url.h"

#define LONGEST_PAUSE_NS (2 * FORE_SECOND_NS)

/* However short the timeout, one look may take this long. */
#define FIRST_LOOK_NS (3 * FORE_SECOND_NS)

/* For how long a copy that keeps failing may hold up the checkpoints behind it. */
#define FAILURE_PATIENCE_NS (2 * FORE_SECOND_NS)

struct fore_watcher {
    struct fore_series *series;
    struct fore_watch_spec spec; /* without its site */

    struct fore_contact *contact;
    bool seeks_site; /* among the nodes, until one has it */

    bool has_looked;
    uint64_t passed_ns;        /* attempts that started up to then are not handed over any more */
    uint64_t failing_since_ns; /* of the next one's copy, while the origin answers; or 0 */

    struct fore_buffer causes;
    struct fore_error obstacle; /* what the latest look ended with; may be empty */
};

void fore_arrival_fini(struct fore_arrival *arrival)
{
    free(arrival->url);
    free(arrival->folder);
    free(arrival->model);
    *arrival = (struct fore_arrival){0};
}

static bool is_one_checkpoint(const char *url)
{
    struct fore_save_id id;
    const char *rest = fore_save_name_parse(strrchr(url, '/') + 1, &id);

    return rest != NULL && rest[0] == 0;
}

enum fore_status fore_watcher_open(struct fore_series *series, const struct fore_watch_spec *spec,
                                   struct fore_watcher **watcher, struct fore_error *error)
{
    struct fore_watcher *opened = calloc(1, sizeof *opened);

    *watcher = NULL;
    if (opened == NULL)
        return fore_fail_memory(error);

    opened->series = series;
    opened->spec = *spec;
    opened->spec.site = NULL;
    opened->spec.urgency.is_urgent = true;
    opened->seeks_site = spec->site == NULL && series->settings.site[0] == 0;

    enum fore_status status = FORE_OK;

    if (fore_store_check_writable(series->url, error) != FORE_OK)
        status = fore_fail(error, FORE_UNSUPPORTED, "a web server cannot be watched for new ones");
    else if (is_one_checkpoint(series->url))
        status = fore_fail(error, FORE_INVALID, "that is one checkpoint; watch the run above it");
    else if (!opened->seeks_site)
        status = fore_contact_choose(series, spec->site, &opened->contact, error);

    if (status == FORE_OK)
        *watcher = opened;
    else
        fore_watcher_close(opened);
    return status;
}

void fore_watcher_close(struct fore_watcher *watcher)
{
    if (watcher == NULL)
        return;

    fore_contact_close(watcher->contact);
    fore_buffer_fini(&watcher->causes);
    free(watcher);
}

static enum fore_status survey_origin(struct fore_series *series, struct fore_survey *survey,
                                      struct fore_error *error)
{
    enum fore_status status = fore_catalog_read(series, false, error);
    const struct fore_commit *commits = fore_catalog_commits(&series->catalog);
    size_t count = fore_catalog_count(&series->catalog);

    for (size_t i = 0; status == FORE_OK && i < count; i++) {
        struct fore_offer offer = {commits[i].id, commits[i].sequence, .is_at_origin = true};

        if (commits[i].condition == FORE_COMMIT_SOUND && fore_rules_is_offered(commits, count, i))
            fore_buffer_append(&survey->offers, &offer, sizeof offer);
    }
    return survey->offers.failed ? fore_fail_memory(error) : status;
}

static bool is_wanted(const struct fore_watcher *watcher, const struct fore_survey *survey,
                      const struct fore_offer *offer)
{
    const struct fore_watch_spec *spec = &watcher->spec;
    uint64_t step = offer->id.step;

    if (offer->id.started_ns <= watcher->passed_ns || (spec->has_after && step <= spec->after) ||
        (spec->every > 0 && step % spec->every != 0))
        return false;

    return spec->has_step ? step == spec->step : offer->is_scheduled || !survey->has_schedule;
}

static struct fore_offer *choose_next(struct fore_watcher *watcher,
                                      const struct fore_survey *survey)
{
    bool wants_newest = !watcher->has_looked && !watcher->spec.has_after;
    struct fore_offer *next = NULL;

    for (size_t i = 0; i < fore_survey_count(survey) && (next == NULL || wants_newest); i++) {
        if (is_wanted(watcher, survey, fore_survey_offer(survey, i)))
            next = fore_survey_offer(survey, i);
    }

    if (wants_newest && next != NULL)
        watcher->passed_ns = next->id.started_ns - 1;

    watcher->has_looked = true;
    return next;
}

/* Takes the offer's texts over. */
static enum fore_status hand_over(struct fore_watcher *watcher, struct fore_offer *offer,
                                  struct fore_arrival *arrival, struct fore_error *error)
{
    arrival->url = fore_series_folder(watcher->series, offer->id);
    if (arrival->url == NULL)
        return fore_fail_memory(error);

    if (offer->state == FORE_OFFER_WHOLE) {
        arrival->folder = offer->folder;
        arrival->model = offer->model;
        offer->folder = NULL;
        offer->model = NULL;
    }

    arrival->step = offer->id.step;
    watcher->passed_ns = offer->id.started_ns;
    watcher->failing_since_ns = 0;
    return FORE_OK;
}

static bool holds_up_another(const struct fore_watcher *watcher, const struct fore_survey *survey,
                             struct fore_save_id id)
{
    for (size_t i = 0; i < fore_survey_count(survey); i++) {
        const struct fore_offer *other = fore_survey_offer(survey, i);

        if (other->id.started_ns > id.started_ns && is_wanted(watcher, survey, other))
            return true;
    }
    return false;
}

/* Some never can be copied, such as one that is damaged at the origin. */
static enum fore_status bear_failure(struct fore_watcher *watcher, const struct fore_survey *survey,
                                     struct fore_offer *offer, struct fore_arrival *arrival,
                                     struct fore_error *error)
{
    enum fore_status status = fore_offer_fail(offer, error);

    if (watcher->failing_since_ns == 0)
        watcher->failing_since_ns = fore_now_ns();

    if (fore_now_ns() - watcher->failing_since_ns < FAILURE_PATIENCE_NS ||
        !holds_up_another(watcher, survey, offer->id))
        return status;

    fore_warn("step %" PRIu64 " comes without a copy, as later ones are waiting: %s",
              offer->id.step, error->message);

    status = fore_check_warnings(error);
    return status == FORE_OK ? hand_over(watcher, offer, arrival, error) : status;
}

static enum fore_status bring(struct fore_watcher *watcher, const struct fore_survey *survey,
                              struct fore_offer *surveyed, struct fore_arrival *arrival,
                              struct fore_error *error)
{
    if (watcher->contact == NULL ||
        (!fore_contact_makes_copies(watcher->contact) && surveyed->state != FORE_OFFER_COMING))
        return hand_over(watcher, surveyed, arrival, error);

    struct fore_site_request request = {
        .id = surveyed->id, .is_read = true, .urgency = watcher->spec.urgency};
    struct fore_offer offer = {0};

    fore_error_format(&watcher->obstacle, "step %" PRIu64 " is still on its way to the site",
                      request.id.step);

    enum fore_status status =
        fore_copy_await(watcher->contact, watcher->series, request, &offer, error);

    if (status == FORE_OK && offer.state == FORE_OFFER_FAILED)
        status = bear_failure(watcher, survey, &offer, arrival, error);
    else if (status == FORE_OK && offer.state != FORE_OFFER_GONE)
        status = hand_over(watcher, &offer, arrival, error);

    fore_offer_fini(&offer);
    return status;
}

static enum fore_status look(struct fore_watcher *watcher, struct fore_arrival *arrival,
                             struct fore_error *error)
{
    struct fore_survey survey = {0};
    enum fore_status status = FORE_OK;

    if (watcher->seeks_site && watcher->contact == NULL)
        status = fore_contact_choose(watcher->series, NULL, &watcher->contact, error);

    if (status == FORE_OK)
        status = watcher->contact != NULL
                     ? fore_contact_survey(watcher->contact, watcher->series, &survey, error)
                     : survey_origin(watcher->series, &survey, error);

    if (status == FORE_OK) {
        struct fore_offer *next = choose_next(watcher, &survey);

        watcher->obstacle.message[0] = 0;
        status = next != NULL ? bring(watcher, &survey, next, arrival, error) : FORE_OK;
    } else if (status != FORE_INTERRUPTED) {
        watcher->failing_since_ns = 0;
    }

    fore_survey_fini(&survey);
    return status;
}

static enum fore_status ride_out(struct fore_watcher *watcher, enum fore_status status,
                                 struct fore_error *error)
{
    if (status == FORE_OK)
        fore_buffer_clear(&watcher->causes);
    if (status != FORE_UNAVAILABLE && status != FORE_IO && status != FORE_CHANGED)
        return status;

    watcher->obstacle = *error;

    if (fore_cause_is_new(&watcher->causes, error->message))
        fore_warn("still watching %s, despite this: %s", fore_url_show(watcher->series->url).text,
                  error->message);
    return fore_check_warnings(error);
}

enum fore_status fore_watcher_next(struct fore_watcher *watcher, uint64_t timeout_ns,
                                   struct fore_arrival *arrival, struct fore_error *error)
{
    uint64_t began_ns = fore_now_ns();
    uint64_t deadline_ns = began_ns + fore_min(timeout_ns, FORE_NO_DEADLINE - began_ns);
    struct fore_time_limit limit;
    enum fore_status status = FORE_OK;

    *arrival = (struct fore_arrival){0};
    fore_time_limit_begin(&limit, fore_max(deadline_ns, began_ns + FIRST_LOOK_NS));

    for (uint64_t looks = 0; status == FORE_OK; looks++) {
        status = ride_out(watcher, look(watcher, arrival, error), error);
        if (status != FORE_OK || arrival->url != NULL || fore_now_ns() >= deadline_ns)
            break;

        limit.deadline_ns = deadline_ns;
        status = fore_pause_until(fore_now_ns() + fore_pause_ns(looks, LONGEST_PAUSE_NS), error);
    }

    fore_time_limit_end(&limit);
    if (arrival->url != NULL || (status != FORE_OK && !limit.has_passed))
        return status;

    fore_error_format(error, "no new checkpoint came within %g s", fore_seconds(timeout_ns));
    if (watcher->obstacle.message[0] != 0)
        fore_error_append(error, ": %s", watcher->obstacle.message);
    return FORE_OK;
}
