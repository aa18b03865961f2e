/* A visit: survey, choose, fetch, open. Of these only the survey reaches the origin, so a whole
 * copy is loaded for one trip there. */

#include "sites/visitor.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/observer.h"
#include "base/parallel.h"
#include "checkpoint/bulk.h"
#include "format/checkpoint_manifest.h"
#include "sites/awaiting.h"
#include "store/url.h"

/* Each further one means that the run has moved on in between. */
#define SURVEYS_MAX 5

struct visit {
    const struct fore_visit_spec *spec;
    struct fore_series *given;
    struct fore_contact *contact;

    /* Where the given URL is one checkpoint's folder: its name, and the run that it lies in. */
    struct fore_save_id named;
    struct fore_series *home;

    struct fore_offer offer;
    uint64_t waited_ns;

    struct fore_checkpoint *checkpoint;
    struct fore_checkpoint *near;
};

static struct fore_series *run_of(const struct visit *visit)
{
    return visit->home != NULL ? visit->home : visit->given;
}

static enum fore_status open_home(struct visit *visit, struct fore_error *error)
{
    const struct fore_series *given = visit->given;
    const char *rest = fore_save_name_parse(strrchr(given->url, '/') + 1, &visit->named);

    if (rest == NULL || rest[0] != 0)
        return FORE_OK;

    char *url = fore_url_parent(given->url);

    visit->home = url != NULL ? fore_series_borrow(&given->settings, given->stores, url) : NULL;
    free(url);
    return visit->home != NULL ? FORE_OK : fore_fail_memory(error);
}

/* A name is matched as it stands before it is taken for a pattern, so no key needs escaping. */
static enum fore_status choose_tensors(const struct fore_visit_spec *spec,
                                       struct fore_choice *choice, struct fore_error *error)
{
    enum fore_status status = FORE_OK;
    bool fits = spec->key_count <= FORE_PATTERNS_MAX;

    for (size_t i = 0; fits && i < spec->key_count; i++)
        fits = spec->keys[i][0] != 0 && strlen(spec->keys[i]) < FORE_PATTERN_BYTES_MAX;

    for (size_t i = 0; fits && status == FORE_OK && i < spec->key_count; i++)
        status = fore_texts_add(&choice->patterns, spec->keys[i], error);

    choice->only_weights = true;
    return status;
}

static struct fore_offer *choose_offer(const struct visit *visit, const struct fore_survey *survey)
{
    uint64_t step = visit->spec->step;

    if (visit->home == NULL)
        return fore_survey_choose(survey, step);

    return step == FORE_STEP_NEWEST || step == visit->named.step
               ? fore_survey_find(survey, visit->named)
               : NULL;
}

/* A site that makes copies hears of the read even if it has the copy, and learns from that. */
static enum fore_status fetch(struct visit *visit, struct fore_offer *surveyed,
                              struct fore_error *error)
{
    if (!fore_contact_makes_copies(visit->contact) && surveyed->state != FORE_OFFER_COMING) {
        visit->offer = *surveyed;
        *surveyed = (struct fore_offer){0};
        return FORE_OK;
    }

    struct fore_site_request request = {
        .id = surveyed->id, .is_read = true, .urgency = visit->spec->urgency};
    uint64_t began_ns = fore_now_ns();
    enum fore_status status = choose_tensors(visit->spec, &request.choice, error);

    request.urgency.is_urgent = true;

    if (status == FORE_OK)
        status = fore_copy_await(visit->contact, run_of(visit), request, &visit->offer, error);
    if (surveyed->state != FORE_OFFER_WHOLE)
        visit->waited_ns += fore_now_ns() - began_ns;

    fore_choice_fini(&request.choice);
    return status;
}

/* Leaves the offer FORE_OFFER_ABSENT where the site has nothing to say. */
static enum fore_status find_offer(struct visit *visit, struct fore_error *error)
{
    enum fore_status status = FORE_OK;

    for (size_t i = 0; status == FORE_OK && i < SURVEYS_MAX; i++) {
        struct fore_survey survey = {0};

        fore_offer_fini(&visit->offer);
        visit->offer = (struct fore_offer){0};
        status = fore_contact_survey(visit->contact, run_of(visit), &survey, error);

        struct fore_offer *surveyed = status == FORE_OK ? choose_offer(visit, &survey) : NULL;

        if (surveyed != NULL)
            status = fetch(visit, surveyed, error);

        fore_survey_fini(&survey);
        if (visit->offer.state != FORE_OFFER_GONE)
            break;
    }

    if (status == FORE_OK && visit->offer.state == FORE_OFFER_FAILED)
        return fore_offer_fail(&visit->offer, error);
    return status;
}

static enum fore_status create_near(const struct fore_contact *contact, const char *folder,
                                    struct fore_checkpoint **near, struct fore_error *error)
{
    struct fore_settings settings;

    fore_contact_reach(contact, &settings);
    return fore_checkpoint_create(&settings, strdup(folder), near, error);
}

/* Takes the copy over. */
static enum fore_status attach(struct fore_checkpoint *checkpoint, struct fore_checkpoint *near,
                               const struct fore_near_spec *spec, struct fore_error *error)
{
    struct fore_nearness *nearness = &checkpoint->nearness;

    checkpoint->near = near;
    nearness->site = strdup(spec->site);
    nearness->is_retired = spec->is_retired;
    nearness->home = spec->takes_lease ? fore_url_parent(checkpoint->folder) : NULL;

    return nearness->site == NULL || (spec->takes_lease && nearness->home == NULL)
               ? fore_fail_memory(error)
               : FORE_OK;
}

static enum fore_status open_source(struct visit *visit, struct fore_error *error)
{
    const struct fore_checkpoint *near = visit->near;
    char *folder = fore_series_folder(run_of(visit), visit->offer.id);
    struct fore_buffer text = {0};
    enum fore_status status = folder != NULL ? FORE_OK : fore_fail_memory(error);

    if (status == FORE_OK)
        status =
            fore_get_named(fore_cache_stores(near->cache), near->folder, FORE_SOURCE_MANIFEST_NAME,
                           FORE_CHECKPOINT_MANIFEST_BYTES_MAX, &text, error);
    if (status == FORE_OK && text.length == 0)
        status = fore_fail(error, FORE_CORRUPT, FORE_SOURCE_MANIFEST_NAME " is empty");

    struct fore_checkpoint_spec spec = {.settings = &visit->given->settings,
                                        .folder = folder,
                                        .outbox = visit->given->outbox,
                                        .manifest = fore_buffer_view(&text)};

    if (status == FORE_OK)
        status = fore_checkpoint_open(&spec, &visit->checkpoint, error);

    fore_buffer_fini(&text);
    free(folder);
    return status;
}

static enum fore_status read_either_manifest(void *context, size_t number, struct fore_error *error)
{
    struct visit *visit = context;

    return number == 0 ? open_source(visit, error)
                       : fore_checkpoint_read_manifest(visit->near,
                                                       &(struct fore_checkpoint_spec){0}, error);
}

static enum fore_status open_copy(struct visit *visit, struct fore_error *error)
{
    const struct fore_offer *offer = &visit->offer;
    struct fore_near_spec spec = {.site = visit->contact->address,
                                  .is_retired = !offer->is_at_origin,
                                  .takes_lease = !visit->given->leaseless};

    if (offer->folder == NULL || strchr(offer->folder, '/') == NULL)
        return fore_fail(error, FORE_UNSUPPORTED, "it does not say where its copy is");

    enum fore_status status = create_near(visit->contact, offer->folder, &visit->near, error);

    if (status == FORE_OK)
        status = fore_parallel_for(2, 2, read_either_manifest, visit, error);
    if (status != FORE_OK)
        return status;

    if (visit->checkpoint->contents.step != offer->id.step ||
        visit->near->contents.step != offer->id.step)
        return fore_fail(error, FORE_CORRUPT, "its manifest is of another step");

    status = attach(visit->checkpoint, visit->near, &spec, error);
    visit->near = NULL;

    if (status == FORE_OK && spec.takes_lease)
        status = fore_checkpoint_lease_near(visit->checkpoint, false, error);
    return status;
}

static enum fore_status report_damage(struct fore_contact *contact,
                                      struct fore_site_request request, struct fore_error *error)
{
    struct fore_offer offer = {0};
    struct fore_error cause;
    enum fore_status status = FORE_OK;

    request.is_damaged = true;
    if (fore_contact_makes_copies(contact))
        status = fore_contact_fetch(contact, request, &offer, &cause);

    fore_offer_fini(&offer);
    return status == FORE_INTERRUPTED ? fore_fail(error, status, "%s", cause.message) : FORE_OK;
}

/* Leaves the checkpoint NULL where the origin is to be read as a matter of course. */
static enum fore_status open_at_site(struct visit *visit, struct fore_error *error)
{
    const char *address = visit->contact->address;

    /* A mistyped folder would otherwise look like a site that has nothing yet. */
    if (fore_url_is_path(address) && visit->given->settings.nodes[0] == 0 &&
        access(address, F_OK) != 0)
        return fore_fail_errno(error, "its folder");

    enum fore_status status = open_home(visit, error);

    if (status == FORE_OK)
        status = find_offer(visit, error);
    if (status != FORE_OK || visit->offer.state != FORE_OFFER_WHOLE)
        return status;

    status = open_copy(visit, error);
    if (status == FORE_OK)
        return FORE_OK;

    struct fore_site_request request = {.run = run_of(visit)->url, .id = visit->offer.id};

    fore_checkpoint_close(visit->checkpoint);
    visit->checkpoint = NULL;

    if ((status == FORE_CORRUPT || status == FORE_NOT_FOUND) &&
        report_damage(visit->contact, request, error) != FORE_OK)
        return FORE_INTERRUPTED;
    return fore_error_wrap(error, status, "the copy of step %" PRIu64, request.id.step);
}

/* A web server has no catalog, and what lies in a site is a copy already. */
static bool can_be_copied(const struct fore_series *series, const struct fore_contact *contact)
{
    struct fore_error ignored;

    return fore_contact_check_apart(contact, series->url, &ignored) == FORE_OK &&
           fore_store_check_writable(series->url, &ignored) == FORE_OK;
}

enum fore_status fore_series_visit(struct fore_series *series, const struct fore_visit_spec *spec,
                                   struct fore_checkpoint **checkpoint, uint64_t *waited_ns,
                                   struct fore_error *error)
{
    struct visit visit = {.spec = spec, .given = series};
    enum fore_status status = fore_contact_choose(series, spec->site, &visit.contact, error);

    if (status == FORE_OK && visit.contact != NULL && can_be_copied(series, visit.contact) &&
        (status = open_at_site(&visit, error)) != FORE_OK && status != FORE_INTERRUPTED) {
        fore_warn("the site %s is of no use, so the origin is read instead: %s",
                  fore_url_show(visit.contact->address).text, error->message);
        status = fore_check_warnings(error);
    }

    *checkpoint = visit.checkpoint;
    *waited_ns += visit.waited_ns;

    fore_checkpoint_close(visit.near);
    fore_offer_fini(&visit.offer);
    fore_series_close(visit.home);
    fore_contact_close(visit.contact);

    return status == FORE_OK && *checkpoint == NULL
               ? fore_series_find(series, spec->step, checkpoint, error)
               : status;
}

enum fore_status fore_checkpoint_join_near(struct fore_checkpoint *checkpoint,
                                           const struct fore_near_spec *spec,
                                           struct fore_error *error)
{
    struct fore_checkpoint_spec near_spec = {.manifest = spec->manifest};
    struct fore_checkpoint *near = NULL;
    struct fore_contact *contact;
    enum fore_status status = fore_contact_open(&checkpoint->settings, spec->site, &contact, error);

    if (status == FORE_OK)
        status = create_near(contact, spec->folder, &near, error);
    if (status == FORE_OK)
        status = fore_checkpoint_read_manifest(near, &near_spec, error);

    fore_contact_close(contact);
    if (status == FORE_OK)
        return attach(checkpoint, near, spec, error);

    fore_checkpoint_close(near);
    return status;
}

enum fore_status fore_checkpoint_report_near(const struct fore_checkpoint *checkpoint,
                                             struct fore_error *error)
{
    struct fore_site_request request = {.run = fore_url_parent(checkpoint->folder)};
    struct fore_contact *contact = NULL;
    struct fore_error ignored;
    enum fore_status status = FORE_OK;

    if (checkpoint->near != NULL && request.run != NULL &&
        fore_save_name_parse(strrchr(checkpoint->folder, '/') + 1, &request.id) != NULL &&
        fore_contact_open(&checkpoint->settings, checkpoint->nearness.site, &contact, &ignored) ==
            FORE_OK)
        status = report_damage(contact, request, error);

    fore_contact_close(contact);
    free(request.run);
    return status;
}
