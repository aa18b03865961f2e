/* The admin API's routes for sites. Nothing reaches the engine but a run that the key may read. */

#include <stdlib.h>

#include "server/admin.h"
#include "server/config_sites.h"
#include "server/runs.h"
#include "server/site_requests.h"
#include "server/status_sites.h"
#include "store/url.h"

/* False once it has refused the visit. */
static bool require_sites(struct fore_visit *visit)
{
    if (visit->node->sites == NULL)
        fore_admin_refuse(
            visit, 404, "this node has no site; start it with --site, or add sites to its config");
    return visit->node->sites != NULL;
}

static enum fore_status parse(const struct fore_visit *visit, struct fore_site_request *request,
                              struct fore_error *error)
{
    json_error_t flaw;
    json_t *body = json_loadb(fore_buffer_text(&visit->body), visit->body.length, 0, &flaw);
    enum fore_status status =
        body != NULL ? fore_site_request_parse(body, request, error)
                     : fore_fail(error, FORE_INVALID, "the body is not JSON: %s", flaw.text);

    json_decref(body);
    return status;
}

/* Where a path leads, or else the nearest folder above it that exists. A new string, or NULL. */
static char *follow_links(const char *path)
{
    char *real = realpath(path, NULL);

    if (real != NULL || errno != ENOENT || strcmp(path, "/") == 0)
        return real;

    char *parent = fore_url_parent(path);

    real = parent != NULL ? follow_links(parent) : NULL;
    free(parent);
    return real;
}

/* As the gateway refuses it. */
static enum fore_status check_links(const struct fore_mount *mount, const char *run,
                                    struct fore_error *error)
{
    if (!fore_url_is_path(run))
        return FORE_OK;

    char *folder = follow_links(mount->url);
    char *real = follow_links(run);
    bool leads_out = folder != NULL && real != NULL && !fore_folder_holds(folder, real);

    free(real);
    free(folder);
    return leads_out ? fore_fail(error, FORE_DENIED, "a link leads it out of its mount") : FORE_OK;
}

/* Leaves the run's URL at its origin in the request. */
static enum fore_status resolve(const struct fore_visit *visit, struct fore_site_request *request,
                                struct fore_error *error)
{
    const struct fore_mount *mount;
    char *run;
    enum fore_status status =
        fore_run_resolve(visit->config, visit->key, request->run, &mount, &run, error);

    if (status == FORE_OK)
        status = check_links(mount, run, error);

    if (status != FORE_OK) {
        free(run);
        return fore_error_wrap(error, status, "the run %s", fore_url_show(request->run).text);
    }

    free(request->run);
    request->run = run;
    return FORE_OK;
}

static bool may_read_site(const struct fore_visit *visit, const struct fore_site_settings *site)
{
    for (size_t i = 0; i < visit->config->mount_count; i++) {
        const struct fore_mount *mount = &visit->config->mounts[i];

        if (fore_key_may_read(visit->key, mount) && fore_folder_holds(mount->url, site->url))
            return true;
    }

    /* Such a site has no mount, and its readers need keys of its own. */
    return site->profile != NULL;
}

static enum fore_status allow(const struct fore_visit *visit, enum fore_site_question question,
                              const struct fore_site_request *request, struct fore_error *error)
{
    const struct fore_site_settings *site = fore_config_site(visit->config, request->site);

    if (site == NULL)
        return fore_config_check_site(visit->config, request->site, error);

    if (question == FORE_SITE_NOTICE && visit->key->read_only)
        return fore_fail(error, FORE_DENIED, "a read-only key sends no notices");
    if (question == FORE_SITE_NOTICE &&
        !fore_url_is_mounted(visit->config, visit->key, request->run))
        return fore_fail(error, FORE_DENIED, "a key sends notices only for runs in its own mounts");

    if (question != FORE_SITE_NOTICE && !may_read_site(visit, site))
        return fore_fail(error, FORE_DENIED,
                         "this key may not read the site %s; add the site's mount to its mounts",
                         site->name);
    return FORE_OK;
}

static void answer(struct fore_visit *visit, enum fore_site_question question)
{
    struct fore_site_request request = {0};
    struct fore_error error;

    if (!require_sites(visit))
        return;

    enum fore_status status = parse(visit, &request, &error);

    if (status == FORE_OK)
        status = resolve(visit, &request, &error);
    if (status == FORE_OK)
        status = allow(visit, question, &request, &error);

    if (status == FORE_OK)
        fore_site_request_answer(visit, question, &request);
    else
        fore_admin_refuse(visit, fore_admin_status_of(status), error.message);

    fore_site_request_fini(&request);
}

void fore_admin_post_notice(struct fore_visit *visit)
{
    answer(visit, FORE_SITE_NOTICE);
}

void fore_admin_post_survey(struct fore_visit *visit)
{
    answer(visit, FORE_SITE_SURVEY);
}

void fore_admin_post_copy(struct fore_visit *visit)
{
    answer(visit, FORE_SITE_COPY);
}

void fore_admin_list_sites(struct fore_visit *visit)
{
    if (require_sites(visit))
        fore_visit_answer_json(
            visit, 200, fore_status_describe_sites(visit->node->sites, visit->config, visit->key));
}
