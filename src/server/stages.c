/* A visit's stages. No handler acts on a body before all of it has been checked. */

#include "server/stages.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "cluster/calls.h"
#include "namespace/edition.h"
#include "server/gateway.h"
#include "server/pages.h"
#include "server/payload.h"
#include "server/peer.h"

#define UNSIGNED_BODY_BYTES_MAX (4 * FORE_KIB)
#define ADMIN_BODY_BYTES_MAX (8 * FORE_MIB)
#define COUNTED_AT_BYTES FORE_MIB

/* For a request whose client left before there was an answer, as nginx counts it. */
#define STATUS_ABANDONED 499
#define STATUS_FOUND 302

static _Thread_local struct fore_wait_listener wait_listener;

static void note_wait(void *visit, bool waiting)
{
    fore_watch_note_wait(((struct fore_visit *)visit)->tally.job, waiting);
}

void fore_stage_open(struct fore_visit *visit, struct fore_node *node)
{
    visit->node = node;
    visit->config = fore_node_hold_config(node);
    visit->tally.operation = "Unknown";
    visit->tally.started_ns = fore_now_ns();
    visit->body_limit_bytes = UNSIGNED_BODY_BYTES_MAX;

    wait_listener = (struct fore_wait_listener){note_wait, visit};
    fore_wait_listener_set(&wait_listener);
}

static bool is_under(const char *path, const char *folder)
{
    size_t length = strlen(folder);

    return strncmp(path, folder, length) == 0 && (path[length] == 0 || path[length] == '/');
}

bool fore_visit_is_for_pages(const struct fore_visit *visit)
{
    return is_under(visit->request.path, "/-");
}

static bool is_browser_at_root(const struct fore_visit *visit)
{
    const char *accepted = fore_http_header(&visit->request, "accept");

    return visit->key == NULL && strcmp(visit->request.path, "/") == 0 && accepted != NULL &&
           strstr(accepted, "text/html") != NULL;
}

static void send_to_dashboard(struct fore_visit *visit)
{
    visit->tally.operation = "Dashboard";
    fore_visit_set_header(visit, "Location", "/-/");
    fore_visit_answer(visit, STATUS_FOUND, NULL, fore_view_of_text(""));
}

static bool route(struct fore_visit *visit, struct fore_refusal *refusal)
{
    const char *path = visit->request.path;

    if (is_under(path, "/-/mounts") || is_under(path, "/-/intents") || is_under(path, "/-/hints") ||
        is_under(path, "/-/pins") || is_under(path, "/-/unpins") ||
        is_under(path, "/-/evictions") || is_under(path, "/-/offload") ||
        is_under(path, FORE_SITES_PATH)) {
        visit->finish = fore_admin_answer;
        if (visit->key != NULL)
            visit->body_limit_bytes = ADMIN_BODY_BYTES_MAX;
    } else if (strncmp(path, FORE_PEER_PATH, strlen(FORE_PEER_PATH)) == 0) {
        visit->finish = fore_peer_answer;
        if (visit->key != NULL && visit->key->is_peer)
            visit->body_limit_bytes = ADMIN_BODY_BYTES_MAX;
    } else if (fore_visit_is_for_pages(visit)) {
        visit->finish = fore_pages_answer;
    } else if (is_browser_at_root(visit)) {
        visit->finish = send_to_dashboard;
    } else {
        return fore_gateway_route(visit, refusal);
    }
    return true;
}

static bool has_body(const struct fore_http_request *request)
{
    return fore_http_header(request, "content-length") != NULL ||
           fore_http_header(request, "transfer-encoding") != NULL;
}

static bool check_size(const struct fore_visit *visit, uint64_t size_bytes,
                       struct fore_refusal *refusal)
{
    return size_bytes <= visit->body_limit_bytes ||
           fore_refuse(refusal, EntityTooLarge, "the body is above the limit of %" PRIu64 " bytes",
                       visit->body_limit_bytes);
}

static bool prepare_payload(struct fore_visit *visit, struct fore_refusal *refusal)
{
    if (!has_body(&visit->request))
        return visit->sink.write == NULL ||
               fore_refuse(refusal, MissingContentLength, "the request has no Content-Length");

    struct fore_payload *payload = visit->payload = calloc(1, sizeof *payload);

    if (payload == NULL)
        return fore_refuse(refusal, SlowDown, "out of memory");

    return fore_payload_init(payload, &visit->request, visit->key != NULL ? &visit->seal : NULL,
                             !visit->checksum_is_objects, refusal) &&
           (payload->expected_bytes == FORE_PAYLOAD_UNKNOWN ||
            check_size(visit, payload->expected_bytes, refusal));
}

void fore_stage_head(struct fore_visit *visit)
{
    struct fore_refusal refusal;
    int64_t now_seconds = (int64_t)(fore_wall_ns() / FORE_SECOND_NS);

    if (!fore_signature_check(&visit->request, visit->config, now_seconds, &visit->key,
                              &visit->seal, &refusal) ||
        !route(visit, &refusal) || !prepare_payload(visit, &refusal))
        fore_visit_refuse(visit, &refusal);
    else if (visit->sink.open != NULL)
        visit->sink.open(visit);
}

/* By the time that a client hears of a refusal, nothing is left of its upload. */
static void release_sink(struct fore_visit *visit)
{
    if (visit->sink.write != NULL && visit->release != NULL && fore_visit_is_answered(visit)) {
        visit->release(visit);
        visit->release = NULL;
    }
}

void fore_stage_body(struct fore_visit *visit, struct fore_view bytes)
{
    struct fore_refusal refusal;
    struct fore_view data;

    visit->tally.received_bytes += bytes.length;

    while (bytes.length > 0 && !fore_visit_is_answered(visit)) {
        if (!fore_payload_take(visit->payload, &bytes, &data, &refusal) ||
            !check_size(visit, visit->payload->received_bytes, &refusal))
            fore_visit_refuse(visit, &refusal);
        else if (visit->sink.write != NULL)
            visit->sink.write(visit, data);
        else
            fore_buffer_append(&visit->body, data.data, data.length);
    }
    release_sink(visit);
}

void fore_stage_end(struct fore_visit *visit)
{
    struct fore_refusal refusal;

    if (fore_visit_is_answered(visit))
        return;

    if ((!visit->body.failed || fore_refuse(&refusal, SlowDown, "out of memory")) &&
        (visit->payload == NULL || fore_payload_end(visit->payload, &refusal)))
        visit->finish(visit);
    else
        fore_visit_refuse(visit, &refusal);

    release_sink(visit);
}

static void take_usage(struct fore_visit *visit)
{
    struct fore_usage usage = fore_usage_take();

    visit->tally.hit_bytes += usage.hit_bytes;
    visit->tally.miss_bytes += usage.miss_bytes;
}

void fore_stage_count(struct fore_visit *visit)
{
    struct fore_tally *tally = &visit->tally;

    if (tally->sent_bytes + tally->received_bytes < COUNTED_AT_BYTES)
        return;

    visit->moved_bytes += tally->sent_bytes + tally->received_bytes;
    take_usage(visit);
    fore_watch_note_bytes(visit->node->watch, tally);
}

static void log_request(const struct fore_visit *visit, bool completed)
{
    const struct fore_tally *tally = &visit->tally;
    uint64_t moved_bytes = visit->moved_bytes + tally->sent_bytes + tally->received_bytes;

    fore_log(FORE_LOG_INFO, "request",
             json_pack("{s:s, s:o, s:s?, s:i, s:s?, s:I, s:f, s:b}", "operation", tally->operation,
                       "path", fore_json_text(visit->request.path), "key",
                       visit->key != NULL ? visit->key->id : NULL, "status", (int)tally->status,
                       "code", tally->error_code, "bytes", (json_int_t)moved_bytes, "seconds",
                       fore_seconds(fore_now_ns() - tally->started_ns), "completed", completed));
}

void fore_stage_close(struct fore_visit *visit, bool completed)
{
    if (visit->release != NULL)
        visit->release(visit);

    if (!fore_visit_is_answered(visit)) {
        visit->tally.status = STATUS_ABANDONED;
        visit->tally.answered_ns = fore_now_ns();
    }

    if (visit->config->logs_requests)
        log_request(visit, completed);

    fore_wait_listener_set(NULL);
    take_usage(visit);
    fore_watch_record(visit->node->watch, &visit->tally);

    if (visit->payload != NULL)
        fore_payload_fini(visit->payload);

    free(visit->payload);
    fore_buffer_fini(&visit->body);
    fore_buffer_fini(&visit->headers);
    fore_node_config_unref(visit->config);
}
