/* The back end that reads through a node. It speaks S3, but of the origin's own versions, so that a
 * read which one of them began can be finished by the other. */

#include <inttypes.h>
#include <stdlib.h>

#include "base/hash.h"
#include "format/percent.h"
#include "net/aws_keys.h"
#include "store/delivery.h"
#include "store/members.h"
#include "store/route.h"
#include "store/s3_document.h"
#include "store/url.h"
#include "store/web.h"

struct node_attempt {
    struct fore_web web;
    bool waited;
    bool is_load; /* it is counted in its node's */

    /* Of a placed read, for checking its reply's proof. */
    struct fore_hasher *hasher;
    struct fore_signer signer;
    char signature[FORE_SHA256_TEXT_BYTES];
};

/* The key, or for a listing the prefix; a new string, or NULL without memory. */
static char *key_of(const struct fore_node_mount *mount, const struct fore_request *request)
{
    char *key = strcmp(mount->url, request->url) == 0 ? strdup("")
                                                      : fore_url_relative(mount->url, request->url);

    if (key != NULL && fore_url_is_path(request->url) && strncmp(key, "./", strlen("./")) == 0)
        memmove(key, key + strlen("./"), strlen(key + 1));

    if (key == NULL || key[0] == 0 || request->operation != FORE_LIST)
        return key;

    char *prefix = fore_string_format("%s/", key);

    free(key);
    return prefix;
}

static void locate(const struct fore_job *job, const char *bucket, const char *key,
                   struct fore_buffer *url)
{
    fore_buffer_print(url, "%s/", fore_buffer_text(&job->route.node->url));
    fore_percent_encode(url, fore_view_of_text(bucket), "");

    if (job->request->operation != FORE_LIST) {
        fore_buffer_print(url, "/");
        fore_percent_encode(url, fore_view_of_text(key), "/");
        return;
    }

    const struct fore_buffer *cursor = &job->request->page->cursor;

    fore_buffer_print(url, "?%s", cursor->length > 0 ? "continuation-token=" : "");
    fore_percent_encode(url, fore_buffer_view(cursor), "");
    fore_buffer_print(url,
                      "%sencoding-type=url&list-type=2&prefix=", cursor->length > 0 ? "&" : "");
    fore_percent_encode(url, fore_view_of_text(key), "");
}

static void write_lines(const struct fore_job *job, const struct fore_node_mount *mount,
                        struct fore_buffer *lines)
{
    const struct fore_nodes *nodes = job->services->nodes;
    const char *version = fore_delivery_version(job);
    bool is_named = version[0] != 0 && fore_is_printable(fore_view_of_text(version));
    uint64_t claim = job->route.is_to_peer
                         ? fore_members_claim(nodes->chart, nodes->membership->name,
                                              job->request->url, job->request->offset)
                         : 0;

    if (job->route.is_placed && mount->id[0] != 0)
        fore_buffer_print(lines, FORE_MOUNT_HEADER ":%s\n", mount->id);
    if (job->route.is_placed)
        fore_buffer_print(lines, FORE_PLACED_HEADER ":%" PRIu64 "\n", claim);

    fore_buffer_print(lines, FORE_VERSION_HEADER ":%s\n", is_named ? version : "any");
}

/* Comes after the request has been signed. */
static enum fore_status expect_proof(struct node_attempt *state)
{
    const struct fore_job *job = state->web.attempt->job;
    const char *headers = fore_buffer_text(&state->web.exchange.headers);
    const char *signature = strstr(headers, "authorization: ");

    if (!job->route.is_placed || (job->request->operation != FORE_GET && job->length_bytes == 0))
        return FORE_OK;

    state->hasher = fore_hasher_open();
    if (state->hasher == NULL || state->web.exchange.headers.failed)
        return fore_fail_memory(state->web.exchange.error);

    memcpy(state->signature, strchr(signature, '\n') - (sizeof state->signature - 1),
           sizeof state->signature - 1);
    state->signer = job->services->nodes->signer;
    state->is_load = true;
    job->route.node->own_load++;
    return FORE_OK;
}

/* The key is kept in `redirected`, since the mounts may have changed when the reply comes. */
static enum fore_status ask(struct fore_web *web, const struct fore_node_mount *mount)
{
    const struct fore_job *job = web->attempt->job;
    struct fore_nodes *nodes = job->services->nodes;
    char *key = key_of(mount, job->request);
    struct fore_buffer lines = {0};
    enum fore_status status;

    write_lines(job, mount, &lines);

    if (key == NULL || lines.failed) {
        status = fore_fail_memory(web->exchange.error);
    } else if (key[0] == 0 && job->request->operation != FORE_LIST) {
        status = fore_fail(web->exchange.error, FORE_NOT_FOUND, "it is a folder, not a file");
    } else {
        fore_buffer_clear(&web->redirected);
        fore_buffer_print(&web->redirected, "%s", key);
        locate(job, mount->name, key, &web->exchange.url);

        web->exchange.url.failed |= web->redirected.failed;
        web->exchange.literal_path = true;
        status = fore_nodes_sign(nodes, &nodes->signer, fore_buffer_text(&lines), &web->exchange);
    }

    free(key);
    fore_buffer_fini(&lines);
    return status == FORE_OK ? expect_proof((struct node_attempt *)web) : status;
}

static enum fore_status compose(struct fore_web *web)
{
    struct node_attempt *state = (struct node_attempt *)web;
    struct fore_attempt *attempt = web->attempt;
    struct fore_node *node = attempt->job->route.node;
    const struct fore_node_mount *mount = fore_node_find_mount(node, attempt->job->request->url);

    attempt->fault = FORE_FAULT_UNASKED;

    if (!state->waited && (node->state != FORE_NODE_UP || attempt->job->route.awaits_chart)) {
        state->waited = true;
        fore_web_wait(web, &node->probe);
        return FORE_OK;
    }

    if (fore_route_is_outdated(attempt->job)) {
        attempt->fault = FORE_FAULT_MISROUTED;
        return fore_fail(&attempt->error, FORE_UNAVAILABLE, "the cluster has changed");
    }

    if (mount == NULL || attempt->job->request->operation >= FORE_PUT)
        return fore_fail(&attempt->error, FORE_DENIED, "it is not for this node");

    attempt->fault = FORE_FAULT_NONE;
    return ask(web, mount);
}

static enum fore_status judge(struct fore_web *web)
{
    struct fore_attempt *attempt = web->attempt;
    const struct fore_request *request = attempt->job->request;
    struct fore_view document = fore_buffer_view(&web->document);
    unsigned code = web->exchange.reply.code;
    struct fore_s3_error found = fore_s3_error_parse(document);
    enum fore_status status;

    if (code == FORE_HTTP_OK && request->operation == FORE_LIST && found.code[0] == 0)
        status = fore_s3_listing_parse(document, fore_buffer_text(&web->redirected), request->page,
                                       &attempt->error);
    else
        status = fore_s3_error_explain(code, &found, &attempt->error);

    if (status == FORE_DENIED && found.message[0] != 0)
        fore_error_append(&attempt->error, ": %s", found.message);

    if (status == FORE_ARCHIVED && found.message[0] != 0)
        fore_error_format(&attempt->error, "%s", found.message);

    /* Only these three answers are about the object. Any other may be the node's alone. */
    if (status != FORE_CHANGED && status != FORE_ARCHIVED && strcmp(found.code, "NoSuchKey") != 0)
        attempt->fault = FORE_FAULT_REFUSED;
    if (strcmp(found.code, "NoSuchBucket") == 0)
        fore_errand_start(&attempt->job->route.node->probe);

    /* A member leaves the last word on an object to the origin. */
    if (attempt->job->route.is_to_peer &&
        (attempt->fault == FORE_FAULT_NONE || strcmp(found.code, "NotAtHand") == 0))
        attempt->fault = FORE_FAULT_UNASKED;
    return status;
}

static void see(struct fore_web *web, struct fore_view bytes)
{
    struct node_attempt *state = (struct node_attempt *)web;

    web->attempt->job->route.node->heard_at_ns = fore_now_ns();

    if (state->hasher != NULL)
        fore_hasher_add(state->hasher, bytes.data, bytes.length);
}

static enum fore_status check_proof(struct node_attempt *state)
{
    const struct fore_reply *reply = &state->web.exchange.reply;
    struct fore_attempt *attempt = state->web.attempt;
    struct fore_proven proven = {state->signature, fore_reply_header(reply, FORE_VERSION_HEADER),
                                 state->web.asked_start, fore_hasher_take(state->hasher)};
    char proof[FORE_SHA256_TEXT_BYTES];

    if (fore_proof_make(&state->signer, &proven, proof) &&
        strcmp(proof, fore_reply_header(reply, FORE_PROOF_HEADER)) == 0)
        return FORE_OK;

    fore_count(attempt->job->services->counters, FORE_COUNTER_NODE_DAMAGE, 1);
    return fore_fail(&attempt->error, FORE_UNAVAILABLE,
                     "its reply was damaged on the way, or it does not know the key");
}

static enum fore_status conclude(struct fore_web *web, enum fore_status status)
{
    struct node_attempt *state = (struct node_attempt *)web;
    struct fore_job *job = web->attempt->job;

    job->route.node->own_load -= state->is_load;

    if (status == FORE_OK && state->hasher != NULL)
        status = check_proof(state);
    if (status == FORE_OK)
        fore_members_note_reply(job->route.node, &web->exchange.reply);

    /* Only a whole reply is proven. */
    if (status != FORE_OK && state->hasher != NULL && web->admitted)
        fore_delivery_restart(job);

    fore_hasher_close(state->hasher);
    return status;
}

static void start(struct fore_attempt *attempt)
{
    static const struct fore_dialect dialect = {.document_max_bytes = FORE_DOCUMENT_MAX_BYTES,
                                                .version_header = FORE_VERSION_HEADER,
                                                .compose = compose,
                                                .judge = judge,
                                                .see = see,
                                                .conclude = conclude};

    const struct fore_job *job = attempt->job;

    if (job->request->operation < FORE_PUT || job->route.node->state == FORE_NODE_UNTRIED)
        fore_web_start(attempt, &dialect);
    else
        fore_attempt_end(attempt, fore_fail(&attempt->error, FORE_DENIED,
                                            "this machine reaches it only through the node %s, "
                                            "and writes do not go through nodes",
                                            fore_buffer_text(&job->route.node->url)));
}

const struct fore_backend fore_node_backend = {
    .state_bytes = sizeof(struct node_attempt),
    .start = start,
    .stop = fore_web_stop,
};
