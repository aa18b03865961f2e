/* Chooses among a site's offers, and waits for one to be whole. */

#ifndef FORE_SITES_AWAITING_H
#define FORE_SITES_AWAITING_H

#include "sites/contact.h"

/* The offer of a step, or with FORE_STEP_NEWEST the newest that the origin has. May be NULL. */
struct fore_offer *fore_survey_choose(const struct fore_survey *survey, uint64_t step);

/* The offer of that attempt, or NULL. */
struct fore_offer *fore_survey_find(const struct fore_survey *survey, struct fore_save_id id);

/* Fetches the attempt that the request names, again and again while it is FORE_OFFER_COMING, and
 * reports the progress. A store without an engine is only watched. The
 * offer starts as all zeros, and is always to be finished. */
FORE_MUST_USE enum fore_status fore_copy_await(struct fore_contact *contact,
                                               struct fore_series *series,
                                               struct fore_site_request request,
                                               struct fore_offer *offer, struct fore_error *error);

/* The error for an offer that is FORE_OFFER_FAILED. */
enum fore_status fore_offer_fail(const struct fore_offer *offer, struct fore_error *error);

#endif
