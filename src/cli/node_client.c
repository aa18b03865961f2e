/* Signed requests to a node's admin API. Each has a connection of its own, and is made once. */

#include "cli/node_client.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/observer.h"
#include "cli/own_key.h"
#include "format/percent.h"
#include "net/node_call.h"
#include "store/node_text.h"

#define PATIENCE_NS (30 * FORE_SECOND_NS)
#define PROBE_PATIENCE_NS (3 * FORE_SECOND_NS)

struct node_client {
    struct fore_texts urls;
    size_t chosen;

    struct fore_environment environment;
    struct fore_aws_keys keys;
    bool has_made_key;
};

static enum fore_status list_nodes(struct node_client *client, const char *given,
                                   struct fore_error *error)
{
    const char *text = given != NULL ? given : getenv("FOREFEED_NODES");

    if (given == NULL && (text == NULL || text[strspn(text, " ,")] == 0))
        text = FORE_DEFAULT_LISTEN;

    enum fore_status status = fore_node_list_parse(text, &client->urls, error);

    if (status == FORE_INVALID || (status == FORE_OK && client->urls.count == 0))
        return fore_fail(
            error, FORE_INVALID,
            "write a node's address as http(s)://HOST:PORT, or up to 64 between commas");
    return status;
}

static enum fore_status take_key(struct node_client *client, struct fore_error *error)
{
    struct own_key key;
    enum fore_status status = own_key_find(false, &key, error);

    if (status == FORE_NOT_FOUND)
        return fore_fail(error, status,
                         "there is no key for the node; set FOREFEED_KEY to its ID:SECRET");
    if (status != FORE_OK)
        return status;

    client->has_made_key = key.path[0] != 0;
    fore_buffer_print(&client->keys.id, "%s", key.id);
    fore_buffer_print(&client->keys.secret, "%s", key.secret);
    return client->keys.id.failed || client->keys.secret.failed ? fore_fail_memory(error) : FORE_OK;
}

static struct fore_node_access access_of(const struct node_client *client, uint64_t patience_ns)
{
    return (struct fore_node_access){node_client_url(client), &client->keys, &client->environment,
                                     .patience_ns = patience_ns};
}

/* The last is taken untried, and so is one that refuses: the command's own request will say why. */
static void choose_node(struct node_client *client)
{
    for (; client->chosen + 1 < client->urls.count; client->chosen++) {
        struct fore_node_access access = access_of(client, PROBE_PATIENCE_NS);
        struct fore_error error;
        json_t *answer;
        enum fore_status status = fore_node_ask(&access, "GET", "/-/mounts", NULL, &answer, &error);

        json_decref(answer);
        if (status != FORE_UNAVAILABLE)
            return;

        fore_warn("%s; trying the next", error.message);
    }
}

enum fore_status node_client_open(const char *url, struct node_client **client,
                                  struct fore_error *error)
{
    struct node_client *made = calloc(1, sizeof *made);

    *client = NULL;
    if (made == NULL)
        return fore_fail_memory(error);

    enum fore_status status = fore_environment_init(&made->environment, error);

    if (status == FORE_OK)
        status = list_nodes(made, url, error);
    if (status == FORE_OK)
        status = take_key(made, error);

    if (status != FORE_OK) {
        node_client_close(made);
        return status;
    }

    choose_node(made);
    *client = made;
    return FORE_OK;
}

void node_client_close(struct node_client *client)
{
    if (client == NULL)
        return;

    fore_texts_fini(&client->urls);
    fore_buffer_fini(&client->keys.id);
    fore_buffer_fini(&client->keys.secret);
    fore_environment_fini(&client->environment);
    free(client);
}

const char *node_client_url(const struct node_client *client)
{
    return client->urls.items[client->chosen];
}

static enum fore_status advise(const struct node_client *client, enum fore_status status,
                               struct fore_error *error)
{
    if (status == FORE_DENIED && client->has_made_key &&
        strstr(error->message, "no key with that id") != NULL)
        fore_error_append(error, "; the key was the one that forefeed serve made, and FOREFEED_KEY "
                                 "names another as ID:SECRET");
    return status;
}

enum fore_status node_client_call(struct node_client *client, const char *method, const char *path,
                                  const json_t *body, json_t **answer, struct fore_error *error)
{
    struct fore_node_access access = access_of(client, PATIENCE_NS);

    return advise(client, fore_node_ask(&access, method, path, body, answer, error), error);
}

enum fore_status node_client_call_long(struct node_client *client, const char *method,
                                       const char *path, const json_t *body, uint64_t patience_ns,
                                       json_t **answer, struct fore_error *error)
{
    struct fore_node_access access = access_of(client, patience_ns);

    access.is_observed = true;
    return advise(client, fore_node_ask(&access, method, path, body, answer, error), error);
}

enum fore_status node_client_get(struct node_client *client, const char *mount, const char *key,
                                 uint64_t limit_bytes, struct fore_buffer *content,
                                 struct fore_error *error)
{
    struct fore_call call = {.exchange = {.method = "GET"}, .limit_bytes = limit_bytes};
    struct fore_node_access access = access_of(client, PATIENCE_NS);
    struct fore_buffer path = {0};

    fore_buffer_print(&path, "/");
    fore_percent_encode(&path, fore_view_of_text(mount), "");
    fore_buffer_print(&path, "/");
    fore_percent_encode(&path, fore_view_of_text(key), "/");

    enum fore_status status = path.failed
                                  ? fore_fail_memory(error)
                                  : fore_node_call(&access, fore_buffer_text(&path), &call, error);

    fore_buffer_fini(content);
    *content = call.answer;
    call.answer = (struct fore_buffer){0};

    fore_call_fini(&call);
    fore_buffer_fini(&path);
    return advise(client, status, error);
}
