/* Asks a node what it has mounted, on a worker, and matches URLs against that. A mount is kept only
 * if its URL can mean the same place here as it does there. */

#include "store/nodes.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "net/call.h"
#include "store/s3_document.h"
#include "store/url.h"

#define PATIENCE_NS (2 * FORE_SECOND_NS)
#define ANSWER_MAX_BYTES (8 * FORE_MIB)

/* What stands for the endpoint where none is set. */
#define AWS "aws"

void fore_node_mounts_clear(struct fore_buffer *mounts)
{
    for (size_t i = 0; i < FORE_ITEM_COUNT(*mounts, struct fore_node_mount); i++) {
        free(FORE_ITEMS(*mounts, struct fore_node_mount)[i].name);
        free(FORE_ITEMS(*mounts, struct fore_node_mount)[i].url);
    }

    fore_buffer_fini(mounts);
    *mounts = (struct fore_buffer){0};
}

bool fore_node_mounts_add(struct fore_buffer *mounts, const char *name, const char *url,
                          const char *id, bool is_hidden)
{
    struct fore_node_mount mount = {strdup(name), strdup(url), .is_hidden = is_hidden};

    if (id != NULL && strspn(id, "0123456789abcdef") == sizeof mount.id - 1)
        snprintf(mount.id, sizeof mount.id, "%s", id);

    if (mount.name != NULL && mount.url != NULL) {
        fore_buffer_append(mounts, &mount, sizeof mount);
        if (!mounts->failed)
            return true;
    }

    free(mount.name);
    free(mount.url);
    return false;
}

/* False if the client's own endpoint is another one, where the bucket only has the same name. */
static bool compare_endpoints(struct fore_services *services, const char *endpoint, bool *is_hidden)
{
    struct fore_buffer own = {0};
    struct fore_error ignored;
    bool known = fore_s3_backend.identify(services, &own, &ignored) == FORE_OK && own.length > 0;

    if (known)
        own.data[own.length - strlen(" ")] = 0;

    *is_hidden = strcmp(fore_buffer_text(&own), endpoint) != 0;

    bool matches = known && (!*is_hidden || strcmp(fore_buffer_text(&own), AWS) == 0);

    fore_buffer_fini(&own);
    return matches;
}

static enum fore_status add_mount(struct fore_node *node, json_t *entry, struct fore_error *error)
{
    const char *name = json_string_value(json_object_get(entry, "name"));
    const char *url = json_string_value(json_object_get(entry, "url"));
    const char *endpoint = json_string_value(json_object_get(entry, "endpoint"));
    const char *id = json_string_value(json_object_get(entry, "id"));
    bool is_hidden = false;
    struct stat status;

    if (name == NULL || url == NULL || fore_backend_of(url) == NULL)
        return FORE_OK;

    /* Readers have a site's URLs from the node, so those mean its bucket at any endpoint. */
    bool is_site = json_is_true(json_object_get(entry, "site"));

    if (fore_backend_of(url) == &fore_s3_backend &&
        (endpoint == NULL ||
         (!compare_endpoints(node->probe.services, endpoint, &is_hidden) && !is_site)))
        return FORE_OK;
    if (fore_url_is_path(url))
        is_hidden = stat(url, &status) != 0;

    size_t number = FORE_ITEM_COUNT(node->found_mounts, struct fore_node_mount);

    if (!fore_node_mounts_add(&node->found_mounts, name, url, id, is_hidden))
        return fore_fail_memory(error);

    FORE_ITEMS(node->found_mounts, struct fore_node_mount)[number].is_site = is_site;
    return FORE_OK;
}

static enum fore_status explain(const struct fore_call *call, json_t *answer,
                                struct fore_error *error)
{
    struct fore_s3_error found = fore_s3_error_parse(fore_buffer_view(&call->answer));
    const char *words = json_string_value(json_object_get(answer, "error"));
    unsigned code = call->exchange.reply.code;

    if (code == FORE_HTTP_OK || code == FORE_HTTP_NOT_FOUND)
        return fore_fail(error, FORE_UNSUPPORTED, "the server there is not a Forefeed node");

    enum fore_status status = fore_s3_error_explain(code, &found, error);

    if (words != NULL) {
        fore_reply_quote(found.message, sizeof found.message, words);
        fore_error_append(error, ": %s", found.message);
    }
    if (status == FORE_DENIED)
        fore_error_append(error, call->exchange.is_to_peer ? "; it may have another cluster secret"
                                                           : "; the key came from FOREFEED_KEY");
    return status;
}

static enum fore_status take_answer(struct fore_node *node, const struct fore_call *call,
                                    struct fore_error *error)
{
    json_t *answer = json_loadb(fore_buffer_text(&call->answer), call->answer.length, 0, NULL);
    json_t *mounts = json_object_get(answer, "mounts");
    enum fore_status status = FORE_OK;

    if (call->exchange.reply.code != FORE_HTTP_OK || !json_is_array(mounts))
        status = explain(call, answer, error);

    for (size_t i = 0; status == FORE_OK && i < json_array_size(mounts); i++)
        status = add_mount(node, json_array_get(mounts, i), error);

    node->found_sites = json_array_size(json_object_get(answer, "sites")) > 0;
    if (status == FORE_OK)
        node->found_chart = fore_chart_parse(json_object_get(answer, "cluster"));

    json_decref(answer);
    return status;
}

void fore_node_ask_for_mounts(struct fore_errand *probe)
{
    struct fore_node *node = (struct fore_node *)probe;
    struct fore_error *error = &probe->outcome.error;
    struct fore_signer signer = {0};
    struct fore_call call = {.exchange = {.method = "GET", .error = error},
                             .patience_ns = PATIENCE_NS,
                             .limit_bytes = ANSWER_MAX_BYTES,
                             .stop = &probe->services->closing};
    enum fore_status status = FORE_OK;

    fore_node_mounts_clear(&node->found_mounts);
    fore_buffer_print(&call.exchange.url, "%s/-/mounts", fore_buffer_text(&node->url));

    if (node->nodes->revision != 0)
        fore_buffer_print(&call.exchange.url, "?chart=%" PRIu64 "&fingerprint=%" PRIu32,
                          node->nodes->revision, node->nodes->fingerprint);

    if (node->nodes->keys.id.length == 0)
        status = fore_fail(error, FORE_DENIED, "FOREFEED_KEY is not set to its ID:SECRET");
    if (status == FORE_OK)
        status = fore_nodes_sign(node->nodes, &signer, NULL, &call.exchange);
    if (status == FORE_OK)
        status = fore_call_server(&call, &probe->services->environment, error);
    if (status == FORE_OK)
        status = take_answer(node, &call, error);

    probe->outcome.status = status;
    fore_call_fini(&call);
}

const struct fore_node_mount *fore_mounts_find(const struct fore_buffer *list, const char *url)
{
    const struct fore_node_mount *mounts = FORE_ITEMS(*list, struct fore_node_mount);
    const struct fore_node_mount *best = NULL;

    for (size_t i = 0; i < FORE_ITEM_COUNT(*list, struct fore_node_mount); i++) {
        size_t length = strlen(mounts[i].url);
        bool holds = strncmp(url, mounts[i].url, length) == 0 &&
                     (url[length] == '/' || url[length] == 0 || length == strlen("/"));

        if (holds && (best == NULL || length > strlen(best->url)))
            best = &mounts[i];
    }
    return best;
}

const struct fore_node_mount *fore_node_find_mount(const struct fore_node *node, const char *url)
{
    const struct fore_nodes *nodes = node->nodes;
    bool is_usual = nodes->membership != NULL || (!node->has_answered && node->charted_at_ns != 0);

    return fore_mounts_find(is_usual ? nodes->usual_mounts : &node->mounts, url);
}
