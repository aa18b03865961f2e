/* What trainers and evaluators say to a site, and what it answers. No I/O. A node takes these as
 * the JSON bodies of POST requests; docs/sites-protocol.md has their form. */

#ifndef FORE_SITES_MESSAGES_H
#define FORE_SITES_MESSAGES_H

#include "sites/schedule.h"

#define FORE_SITES_PATH "/-/sites"
#define FORE_NOTICES_PATH FORE_SITES_PATH "/notices" /* answered with a receipt */
#define FORE_SURVEYS_PATH FORE_SITES_PATH "/surveys" /* with a survey */
#define FORE_COPIES_PATH FORE_SITES_PATH "/copies"   /* with an offer */

#define FORE_SITE_WAIT_MAX_NS (20 * FORE_SECOND_NS)

/* All zeros is empty. */
struct fore_site_request {
    char *run;  /* its URL, in normal form */
    char *site; /* its name; NULL for the first */

    /* In a notice: the run's schedule from now on, or that it has none any more, or neither. */
    bool has_schedule;
    struct fore_schedule schedule;
    bool withdraws;

    /* In a notice: this step is being saved. If `urgency.is_urgent`, it is copied whatever the
     * schedule says. */
    bool has_step;
    uint64_t step;

    /* In a notice that a member passes round, and never in its JSON: it is kept for the day that
     * the run becomes this member's, and starts no work on another's. */
    bool is_hearsay;

    /* For a copy: the attempt that a survey has named. Unless a schedule or an earlier copy says
     * otherwise, these are its tensors. */
    struct fore_save_id id;
    struct fore_choice choice;
    bool merges;
    uint64_t wait_ns; /* how long the answer may wait for it to be whole */
    bool is_read;     /* an evaluator asks, so the step counts for learning */
    bool is_damaged;  /* a reader found it so: the site checks it, and replaces it if need be */

    /* A copy that is not urgent is made in the background. */
    struct fore_urgency urgency;
};

enum fore_offer_state {
    FORE_OFFER_ABSENT, /* only the origin has it, and no copy is on its way */
    FORE_OFFER_COMING,
    FORE_OFFER_FAILED, /* the site cannot copy it for now, and goes on trying */
    FORE_OFFER_WHOLE,
    FORE_OFFER_GONE, /* neither has it, or its step has been saved again */
};

/* One checkpoint, as a site can offer it. */
struct fore_offer {
    struct fore_save_id id;
    uint64_t sequence; /* of its commit at the origin */
    enum fore_offer_state state;
    bool is_scheduled; /* by a declared schedule, or by an urgent notice */
    bool is_at_origin;

    uint64_t size_bytes; /* of the copy; 0 until that is known */
    uint64_t done_bytes;

    /* Each may be NULL. The folder holds a checkpoint of the chosen tensors, and the origin's whole
     * manifest as FORE_SOURCE_MANIFEST_NAME. The site's readers reach both URLs. */
    char *folder;
    char *model; /* the folder of the merged safetensors */
    char *error;
};

/* All that can be loaded: what the origin offered at a moment after the request came, and the whole
 * copies of retired checkpoints that are not stale. All zeros is empty. */
struct fore_survey {
    bool has_schedule;         /* a declared one */
    struct fore_buffer offers; /* ascending by sequence, each step at most once */
};

/* All zeros is empty. */
struct fore_site_receipt {
    bool is_booked;             /* the site keeps a booking at the origin */
    struct fore_buffer arrived; /* as in a booking */
};

void fore_site_request_fini(struct fore_site_request *request);
void fore_offer_fini(struct fore_offer *offer);
void fore_survey_fini(struct fore_survey *survey);

void fore_survey_sort(struct fore_survey *survey);

static inline size_t fore_survey_count(const struct fore_survey *survey)
{
    return FORE_ITEM_COUNT(survey->offers, struct fore_offer);
}

static inline struct fore_offer *fore_survey_offer(const struct fore_survey *survey, size_t number)
{
    return FORE_ITEMS(survey->offers, struct fore_offer) + number;
}

/* Each fills what is all zeros, which is to be finished even after a failure. A request is checked:
 * FORE_INVALID names what is wrong with it. */
FORE_MUST_USE enum fore_status fore_site_request_parse(const json_t *object,
                                                       struct fore_site_request *request,
                                                       struct fore_error *error);
FORE_MUST_USE enum fore_status fore_offer_parse(const json_t *object, struct fore_offer *offer,
                                                struct fore_error *error);
FORE_MUST_USE enum fore_status fore_survey_parse(const json_t *object, struct fore_survey *survey,
                                                 struct fore_error *error);
FORE_MUST_USE enum fore_status fore_site_receipt_parse(const json_t *object,
                                                       struct fore_site_receipt *receipt,
                                                       struct fore_error *error);

/* NULL without memory. */
json_t *fore_site_request_write(const struct fore_site_request *request);
json_t *fore_offer_write(const struct fore_offer *offer);
json_t *fore_survey_write(const struct fore_survey *survey);
json_t *fore_site_receipt_write(const struct fore_site_receipt *receipt);

#endif
