/* Reads a site's address, and sends each request the way that the site takes it. */

#include "sites/contact.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "net/address.h"
#include "net/aws_keys.h"
#include "net/node_call.h"
#include "store/node_sites.h"
#include "store/node_text.h"
#include "store/url.h"

#define ENGINE_MEMORY_BYTES (512 * FORE_MIB)

/* Beyond the time for which a request lets the node wait. */
#define PATIENCE_NS (10 * FORE_SECOND_NS)

/* HOST:PORT is a node, as it is in a list of nodes, and no folder. */
static bool is_host_and_port(const char *text)
{
    size_t end = strcspn(text, "/");
    size_t port = end;

    while (port > 0 && isdigit((unsigned char)text[port - 1]))
        port--;
    return port < end && port > 1 && text[port - 1] == ':';
}

static enum fore_status take_node(struct fore_contact *contact, const char *url,
                                  struct fore_error *error)
{
    const char *host = strstr(url, "://") + strlen("://");
    const char *path = host + strcspn(host, "/");
    const char *name = path + strspn(path, "/");
    size_t name_length = strcspn(name, "/?#");
    const char *rest = name + name_length;

    contact->node = strndup(url, (size_t)(path - url));
    contact->name = name_length > 0 ? strndup(name, name_length) : NULL;
    if (contact->node == NULL || (name_length > 0 && contact->name == NULL))
        return fore_fail_memory(error);

    if (!fore_address_is_server(contact->node) || rest[strspn(rest, "/")] != 0)
        return fore_fail(error, FORE_INVALID,
                         "write a node's site as http(s)://HOST:PORT, or with /NAME after that");

    contact->address = name_length > 0 ? fore_string_format("%s/%s", contact->node, contact->name)
                                       : strdup(contact->node);
    if (contact->address == NULL)
        return fore_fail_memory(error);

    enum fore_status status = fore_environment_init(&contact->environment, error);

    return status == FORE_OK
               ? fore_node_key_parse(contact->settings.node_key, &contact->keys, error)
               : status;
}

static enum fore_status take_address(struct fore_contact *contact, const char *text,
                                     struct fore_error *error)
{
    struct fore_address parts;

    if (text[0] == 0)
        return fore_fail(error, FORE_INVALID, "it is empty");
    if (fore_address_split(text, &parts))
        return take_node(contact, text, error);
    if (!is_host_and_port(text))
        return fore_url_normalize(text, &contact->address, error);

    char *url = fore_string_format("http://%s", text);
    enum fore_status status =
        url != NULL ? take_node(contact, url, error) : fore_fail_memory(error);

    free(url);
    return status;
}

enum fore_status fore_contact_open(const struct fore_settings *settings, const char *address,
                                   struct fore_contact **contact, struct fore_error *error)
{
    struct fore_contact *opened = calloc(1, sizeof *opened);

    *contact = NULL;
    if (opened == NULL)
        return fore_fail_memory(error);

    opened->settings = *settings;

    enum fore_status status = take_address(opened, address, error);

    if (status != FORE_OK) {
        fore_contact_close(opened);
        return fore_error_wrap(error, status, "site");
    }

    *contact = opened;
    return FORE_OK;
}

enum fore_status fore_contact_choose(const struct fore_series *series, const char *given,
                                     struct fore_contact **contact, struct fore_error *error)
{
    const struct fore_settings *settings = &series->settings;
    const char *address = given != NULL ? given : settings->site;
    enum fore_status status = FORE_OK;

    *contact = NULL;

    if (given == NULL && address[0] == 0 && !fore_url_is_in_place(series->url, settings))
        status = fore_stores_find_site(series->stores, series->url, &address, error);

    if (status != FORE_OK || address == NULL || address[0] == 0)
        return status;
    return fore_contact_open(settings, address, contact, error);
}

void fore_contact_close(struct fore_contact *contact)
{
    if (contact == NULL)
        return;

    if (contact->engine != NULL)
        fore_sites_close(contact->engine);

    fore_cache_close(contact->cache);
    fore_aws_keys_fini(&contact->keys);
    fore_environment_fini(&contact->environment);
    free(contact->address);
    free(contact->node);
    free(contact->name);
    free(contact);
}

static struct fore_site_settings describe_store(struct fore_contact *contact)
{
    char *profile = contact->settings.site_profile;

    return (struct fore_site_settings){.url = contact->address,
                                       .profile = profile[0] != 0 ? profile : NULL};
}

enum fore_status fore_contact_check_apart(const struct fore_contact *contact, const char *run,
                                          struct fore_error *error)
{
    if (!fore_folder_holds(contact->address, run))
        return FORE_OK;

    return fore_fail(error, FORE_INVALID,
                     "the run lies within the site %s, which is only for copies",
                     fore_url_show(contact->address).text);
}

enum fore_status fore_contact_embed(struct fore_contact *contact,
                                    const struct fore_engine_options *options,
                                    struct fore_error *error)
{
    struct fore_settings *settings = &contact->settings;
    size_t room = sizeof settings->site_profile;

    if (options->profile != NULL &&
        (size_t)snprintf(settings->site_profile, room, "%s", options->profile) >= room)
        return fore_fail(error, FORE_INVALID, "the name of the profile is too long");

    /* What crosses is read once, so the cache folder would only be churned. */
    settings->cache_size_bytes = 0;
    settings->connections = fore_max(settings->connections, options->connections);

    struct fore_cache_options cache = {settings, ENGINE_MEMORY_BYTES, &contact->counters,
                                       .observer = options->observer};
    struct fore_site_settings site = describe_store(contact);
    enum fore_status status = fore_cache_open(&cache, &contact->cache, error);
    struct fore_sites_options engine = {.cache = contact->cache,
                                        .settings = settings,
                                        .observer = options->observer,
                                        .sites = &site,
                                        .site_count = 1};

    site.bytes_per_second = options->bytes_per_second;
    site.connections = options->connections;
    return status == FORE_OK ? fore_sites_open(&engine, &contact->engine, error) : status;
}

void fore_contact_reach(const struct fore_contact *contact, struct fore_settings *settings)
{
    *settings = contact->settings;
    snprintf(settings->aws_profile, sizeof settings->aws_profile, "%s",
             contact->settings.site_profile);

    /* Another node may have a site of its own at the same path. */
    if (contact->node != NULL)
        snprintf(settings->nodes, sizeof settings->nodes, "%s", contact->node);
}

static enum fore_status ask_node(const struct fore_contact *contact, const char *path,
                                 const struct fore_site_request *request, uint64_t wait_ns,
                                 json_t **answer, struct fore_error *error)
{
    struct fore_node_access access = {contact->node, &contact->keys, &contact->environment,
                                      .patience_ns = wait_ns + PATIENCE_NS, .is_observed = true};

    *answer = NULL;
    if (contact->keys.id.length == 0)
        return fore_fail(error, FORE_DENIED, "FOREFEED_KEY is not set to the node's ID:SECRET");

    json_t *body = fore_site_request_write(request);
    enum fore_status status = body != NULL
                                  ? fore_node_ask(&access, "POST", path, body, answer, error)
                                  : fore_fail_memory(error);

    json_decref(body);
    return status;
}

enum fore_status fore_contact_notify(struct fore_contact *contact, struct fore_site_request request,
                                     struct fore_site_receipt *receipt, struct fore_error *error)
{
    json_t *answer;

    request.site = contact->name;
    if (contact->engine != NULL)
        return fore_sites_notify(contact->engine, &request, receipt, error);

    enum fore_status status = ask_node(contact, FORE_NOTICES_PATH, &request, 0, &answer, error);

    if (status == FORE_OK)
        status = fore_site_receipt_parse(answer, receipt, error);

    json_decref(answer);
    return status;
}

enum fore_status fore_contact_fetch(struct fore_contact *contact, struct fore_site_request request,
                                    struct fore_offer *offer, struct fore_error *error)
{
    json_t *answer;

    request.site = contact->name;
    if (contact->engine != NULL)
        return fore_sites_fetch(contact->engine, &request, offer, error);

    enum fore_status status =
        ask_node(contact, FORE_COPIES_PATH, &request, request.wait_ns, &answer, error);

    if (status == FORE_OK)
        status = fore_offer_parse(answer, offer, error);

    json_decref(answer);
    return status;
}

enum fore_status fore_contact_survey(struct fore_contact *contact, struct fore_series *series,
                                     struct fore_survey *survey, struct fore_error *error)
{
    struct fore_site_request request = {.run = series->url, .site = contact->name};
    json_t *answer;

    if (contact->engine != NULL)
        return fore_sites_survey(contact->engine, &request, survey, error);

    if (contact->node == NULL) {
        struct fore_site_settings site = describe_store(contact);

        return fore_site_survey_store(series, &site, survey, error);
    }

    enum fore_status status =
        ask_node(contact, FORE_SURVEYS_PATH, &request, FORE_SITE_WAIT_MAX_NS, &answer, error);

    if (status == FORE_OK)
        status = fore_survey_parse(answer, survey, error);

    json_decref(answer);
    return status;
}
