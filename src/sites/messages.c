/* The JSON of requests and answers. Members that this version does not know are ignored. */

#include "sites/messages.h"

#include <stdlib.h>

#include "format/sealed.h"
#include "store/url.h"

static const char *const state_names[] = {"absent", "coming", "failed", "whole", "gone"};

void fore_site_request_fini(struct fore_site_request *request)
{
    free(request->run);
    free(request->site);
    fore_schedule_fini(&request->schedule);
    fore_choice_fini(&request->choice);
    *request = (struct fore_site_request){0};
}

void fore_offer_fini(struct fore_offer *offer)
{
    free(offer->folder);
    free(offer->model);
    free(offer->error);
    *offer = (struct fore_offer){0};
}

void fore_survey_fini(struct fore_survey *survey)
{
    for (size_t i = 0; i < fore_survey_count(survey); i++)
        fore_offer_fini(fore_survey_offer(survey, i));

    fore_buffer_fini(&survey->offers);
    *survey = (struct fore_survey){0};
}

static int compare_offers(const void *left, const void *right)
{
    return fore_compare(((const struct fore_offer *)left)->sequence,
                        ((const struct fore_offer *)right)->sequence);
}

void fore_survey_sort(struct fore_survey *survey)
{
    if (fore_survey_count(survey) > 0)
        qsort(survey->offers.data, fore_survey_count(survey), sizeof(struct fore_offer),
              compare_offers);
}

static bool is_set(const json_t *object, const char *name)
{
    return json_is_true(json_object_get(object, name));
}

/* Leaves the text NULL where the member is no string. False without memory. */
static bool take_text(const json_t *object, const char *name, char **text)
{
    const char *found = json_string_value(json_object_get(object, name));

    return found == NULL || (*text = strdup(found)) != NULL;
}

static bool take_id(const json_t *name, struct fore_save_id *id)
{
    const char *rest =
        json_is_string(name) ? fore_save_name_parse(json_string_value(name), id) : NULL;

    return rest != NULL && rest[0] == 0;
}

static enum fore_status parse_subject(const json_t *object, struct fore_site_request *request,
                                      struct fore_error *error)
{
    const char *run = json_string_value(json_object_get(object, "run"));
    const json_t *name = json_object_get(object, "name");
    const json_t *step = json_object_get(object, "step");

    request->has_step = step != NULL;

    if (run == NULL || (run[0] != '/' && strstr(run, "://") == NULL))
        return fore_fail(error, FORE_INVALID, "run must be a whole URL or an absolute path");
    if (name != NULL && !take_id(name, &request->id))
        return fore_fail(error, FORE_INVALID, "name must be a checkpoint's, as a survey gives it");
    if (step != NULL && !fore_json_count(step, &request->step))
        return fore_fail(error, FORE_INVALID, "step must be a whole number, 0 or more");
    if (!take_text(object, "site", &request->site))
        return fore_fail_memory(error);

    return fore_url_normalize(run, &request->run, error);
}

enum fore_status fore_site_request_parse(const json_t *object, struct fore_site_request *request,
                                         struct fore_error *error)
{
    const json_t *schedule = json_object_get(object, "schedule");
    const json_t *urgency = json_object_get(object, "urgency");
    enum fore_status status = parse_subject(object, request, error);

    request->has_schedule = schedule != NULL && !json_is_null(schedule);
    request->withdraws = json_is_null(schedule);
    request->choice.only_weights = is_set(object, "only_weights");
    request->merges = is_set(object, "merge");
    request->is_read = is_set(object, "read");
    request->is_damaged = is_set(object, "damaged");
    request->urgency.priority = FORE_JOB_PRIORITY_DEFAULT;

    if (status == FORE_OK && request->has_schedule)
        status = fore_schedule_parse(schedule, &request->schedule, error);
    if (status == FORE_OK && urgency != NULL)
        status = fore_urgency_parse(urgency, &request->urgency, error);
    if (status == FORE_OK)
        status = fore_patterns_parse(json_object_get(object, "tensors"), &request->choice.patterns,
                                     error);
    if (status == FORE_OK)
        status = fore_duration_take(object, "wait", &request->wait_ns, error);
    return status;
}

json_t *fore_site_request_write(const struct fore_site_request *request)
{
    json_t *schedule = request->has_schedule ? fore_schedule_write(&request->schedule)
                       : request->withdraws  ? json_null()
                                             : NULL;

    return json_pack("{s:o, s:s*, s:o*, s:o*, s:s*, s:o, s:b, s:b, s:f, s:b, s:b, s:o}", "run",
                     fore_json_text(request->run), "site", request->site, "schedule", schedule,
                     "step", request->has_step ? json_integer((json_int_t)request->step) : NULL,
                     "name",
                     request->id.started_ns != 0 ? fore_save_name(request->id, "").text : NULL,
                     "tensors", fore_patterns_write(&request->choice.patterns), "only_weights",
                     request->choice.only_weights, "merge", request->merges, "wait",
                     fore_seconds(request->wait_ns), "read", request->is_read, "damaged",
                     request->is_damaged, "urgency", fore_urgency_write(&request->urgency));
}

static enum fore_status fail_answer(struct fore_error *error)
{
    return fore_fail(error, FORE_CORRUPT, "the site's answer is malformed");
}

enum fore_status fore_offer_parse(const json_t *object, struct fore_offer *offer,
                                  struct fore_error *error)
{
    const char *state = json_string_value(json_object_get(object, "state"));
    size_t number = 0;

    while (state != NULL && number < FORE_COUNT_OF(state_names) &&
           strcmp(state, state_names[number]) != 0)
        number++;

    if (state == NULL || number == FORE_COUNT_OF(state_names) ||
        !take_id(json_object_get(object, "name"), &offer->id) ||
        !fore_json_count(json_object_get(object, "sequence"), &offer->sequence) ||
        !fore_json_count(json_object_get(object, "bytes"), &offer->size_bytes) ||
        !fore_json_count(json_object_get(object, "done"), &offer->done_bytes))
        return fail_answer(error);

    offer->state = (enum fore_offer_state)number;
    offer->is_scheduled = is_set(object, "scheduled");
    offer->is_at_origin = is_set(object, "at_origin");

    if (!take_text(object, "folder", &offer->folder) ||
        !take_text(object, "model", &offer->model) || !take_text(object, "error", &offer->error))
        return fore_fail_memory(error);

    return offer->state == FORE_OFFER_WHOLE && offer->folder == NULL ? fail_answer(error) : FORE_OK;
}

json_t *fore_offer_write(const struct fore_offer *offer)
{
    return json_pack("{s:s, s:I, s:I, s:s, s:b, s:b, s:I, s:I, s:o, s:o, s:o}", "name",
                     fore_save_name(offer->id, "").text, "step", (json_int_t)offer->id.step,
                     "sequence", (json_int_t)offer->sequence, "state", state_names[offer->state],
                     "scheduled", offer->is_scheduled, "at_origin", offer->is_at_origin, "bytes",
                     (json_int_t)offer->size_bytes, "done", (json_int_t)offer->done_bytes, "folder",
                     fore_json_text(offer->folder), "model", fore_json_text(offer->model), "error",
                     fore_json_text(offer->error));
}

enum fore_status fore_survey_parse(const json_t *object, struct fore_survey *survey,
                                   struct fore_error *error)
{
    const json_t *offers = json_object_get(object, "offers");
    enum fore_status status = json_is_array(offers) ? FORE_OK : fail_answer(error);

    survey->has_schedule = is_set(object, "scheduled");

    for (size_t i = 0; status == FORE_OK && i < json_array_size(offers); i++) {
        struct fore_offer *offer = fore_buffer_extend(&survey->offers, sizeof *offer);

        if (offer == NULL)
            return fore_fail_memory(error);

        *offer = (struct fore_offer){0};
        status = fore_offer_parse(json_array_get(offers, i), offer, error);
    }
    return status;
}

json_t *fore_survey_write(const struct fore_survey *survey)
{
    json_t *offers = json_array();

    for (size_t i = 0; i < fore_survey_count(survey); i++) {
        if (json_array_append_new(offers, fore_offer_write(fore_survey_offer(survey, i))) != 0) {
            json_decref(offers);
            return NULL;
        }
    }
    return json_pack("{s:b, s:o}", "scheduled", survey->has_schedule, "offers", offers);
}

enum fore_status fore_site_receipt_parse(const json_t *object, struct fore_site_receipt *receipt,
                                         struct fore_error *error)
{
    receipt->is_booked = is_set(object, "booked");

    return fore_json_count_list(json_object_get(object, "arrived"), &receipt->arrived)
               ? FORE_OK
               : fail_answer(error);
}

json_t *fore_site_receipt_write(const struct fore_site_receipt *receipt)
{
    return json_pack("{s:b, s:o}", "booked", receipt->is_booked, "arrived",
                     fore_json_of_counts(&receipt->arrived));
}
