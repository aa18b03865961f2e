/* A site that makes copies holds each request until the copy is whole, or for a moment. A store is
 * looked at instead, less often as time goes by. */

#include "sites/awaiting.h"

#include <inttypes.h>

#include "base/observer.h"
#include "checkpoint/checkpoint.h"
#include "sites/patience.h"

/* Between two reports of progress. */
#define TURN_NS FORE_SECOND_NS

struct fore_offer *fore_survey_choose(const struct fore_survey *survey, uint64_t step)
{
    for (size_t i = fore_survey_count(survey); i-- > 0;) {
        struct fore_offer *offer = fore_survey_offer(survey, i);

        if (step == FORE_STEP_NEWEST ? offer->is_at_origin : offer->id.step == step)
            return offer;
    }
    return NULL;
}

struct fore_offer *fore_survey_find(const struct fore_survey *survey, struct fore_save_id id)
{
    for (size_t i = 0; i < fore_survey_count(survey); i++) {
        if (fore_save_id_equal(fore_survey_offer(survey, i)->id, id))
            return fore_survey_offer(survey, i);
    }
    return NULL;
}

static enum fore_status look_at_store(struct fore_contact *contact, struct fore_series *series,
                                      struct fore_save_id id, struct fore_offer *offer,
                                      struct fore_error *error)
{
    struct fore_survey survey = {0};
    enum fore_status status = fore_contact_survey(contact, series, &survey, error);
    struct fore_offer *found = status == FORE_OK ? fore_survey_find(&survey, id) : NULL;

    *offer = found != NULL ? *found : (struct fore_offer){.id = id, .state = FORE_OFFER_GONE};
    if (found != NULL)
        *found = (struct fore_offer){0};

    fore_survey_fini(&survey);
    return status;
}

static void report(const struct fore_offer *offer)
{
    bool is_whole = offer->state == FORE_OFFER_WHOLE;

    fore_report_progress(&(struct fore_progress){"copying",
                                                 is_whole ? offer->size_bytes : offer->done_bytes,
                                                 offer->size_bytes, 0, is_whole});
}

enum fore_status fore_copy_await(struct fore_contact *contact, struct fore_series *series,
                                 struct fore_site_request request, struct fore_offer *offer,
                                 struct fore_error *error)
{
    bool makes_copies = fore_contact_makes_copies(contact);

    request.run = series->url;
    request.wait_ns = TURN_NS;

    for (uint64_t turn = 0;; turn++) {
        uint64_t began_ns = fore_now_ns();
        enum fore_status status = makes_copies
                                      ? fore_contact_fetch(contact, request, offer, error)
                                      : look_at_store(contact, series, request.id, offer, error);

        if (status != FORE_OK)
            return status;

        bool is_coming = offer->state == FORE_OFFER_COMING;

        if (is_coming || (turn > 0 && offer->state == FORE_OFFER_WHOLE))
            report(offer);
        if (!is_coming)
            return FORE_OK;

        fore_offer_fini(offer);
        *offer = (struct fore_offer){0};

        status = fore_pause_until(began_ns + fore_pause_ns(turn, TURN_NS), error);
        if (status != FORE_OK)
            return status;
    }
}

enum fore_status fore_offer_fail(const struct fore_offer *offer, struct fore_error *error)
{
    if (offer->error != NULL)
        return fore_fail(error, FORE_UNAVAILABLE, "%s", offer->error);
    return fore_fail(error, FORE_UNAVAILABLE, "step %" PRIu64 " cannot be copied", offer->id.step);
}
