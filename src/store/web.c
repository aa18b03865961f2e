/* An attempt that is made over HTTP. No byte of a reply is delivered until its head has shown that
 * it holds the wanted range of the wanted version. */

#include "store/web.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/units.h"
#include "store/delivery.h"
#include "store/metadata.h"
#include "store/version.h"

#define REQUESTS_MAX 12
#define ERROR_DOCUMENT_MAX_BYTES (64 * FORE_KIB)

_Static_assert(FORE_SIZE_UNKNOWN == FORE_LENGTH_UNKNOWN, "a length is used as a size");

static bool wants_bytes(const struct fore_web *web)
{
    const struct fore_job *job = web->attempt->job;

    return !web->aside && (job->request->operation == FORE_GET || job->length_bytes > 0);
}

/* A read of no bytes still checks the version. */
static bool wants_description(const struct fore_web *web)
{
    const struct fore_job *job = web->attempt->job;

    return !web->aside && (job->request->operation == FORE_STAT ||
                           (job->request->operation == FORE_READ && job->length_bytes == 0));
}

static bool holds_object(const struct fore_reply *reply)
{
    return reply->code == FORE_HTTP_OK || reply->code == FORE_HTTP_PARTIAL;
}

static bool has_all_bytes(const struct fore_job *job)
{
    if (job->request->operation == FORE_GET)
        return job->pinned && job->received_bytes == job->request->info.size_bytes;

    return job->length_bytes > 0 && job->received_bytes == job->length_bytes;
}

static bool is_complete(const struct fore_web *web)
{
    return !web->dialect->own_reads && has_all_bytes(web->attempt->job);
}

static void finish(struct fore_web *web, enum fore_status status)
{
    struct fore_attempt *attempt = web->attempt;

    attempt->unreachable = !web->exchange.connected;
    status = is_complete(web) ? FORE_OK : status;

    if (web->dialect->conclude != NULL)
        status = web->dialect->conclude(web, status);

    fore_exchange_fini(&web->exchange);
    fore_buffer_fini(&web->redirected);
    fore_buffer_fini(&web->made_content);
    fore_buffer_fini(&web->document);
    fore_attempt_end(attempt, status);
}

static void ask_for_bytes(struct fore_web *web)
{
    const struct fore_job *job = web->attempt->job;
    const char *version = fore_delivery_version(job);
    struct fore_buffer *headers = &web->exchange.headers;

    web->asked_start = fore_delivery_offset(job);
    web->asked_end = FORE_SIZE_UNKNOWN;

    if (job->request->operation == FORE_READ) {
        web->asked_end = job->request->offset + job->length_bytes;
        fore_buffer_print(headers, "range: bytes=%" PRIu64 "-%" PRIu64 "\n", web->asked_start,
                          web->asked_end - 1);
    } else if (web->asked_start > 0) {
        fore_buffer_print(headers, "range: bytes=%" PRIu64 "-\n", web->asked_start);
    }

    if (web->dialect->version_header == NULL && fore_version_is_etag(version) &&
        strpbrk(version, "\r\n") == NULL)
        fore_buffer_print(headers, "if-match: %s\n", version);
}

static void send_request(struct fore_web *web)
{
    const struct fore_job *job = web->attempt->job;
    struct fore_exchange *exchange = &web->exchange;

    web->again = false;
    fore_buffer_clear(&web->document);
    fore_buffer_clear(&exchange->url);
    fore_buffer_clear(&exchange->headers);

    exchange->method = wants_description(web) && !web->head_refused ? "HEAD" : "GET";
    fore_buffer_print(&exchange->headers, "accept-encoding: identity\n");

    if (wants_bytes(web))
        ask_for_bytes(web);
    if (web->head_refused && !web->aside)
        fore_buffer_print(&exchange->headers, "range: bytes=0-0\n");

    enum fore_status status = web->dialect->compose(web);

    if (web->attempt->waiting)
        return;

    web->requests++;
    if (status == FORE_OK)
        status = fore_http_send(job->services->http, exchange);
    if (status != FORE_OK)
        finish(web, status);
}

/* Which bytes the reply holds. One that ignored the range holds them all. */
static enum fore_status read_offer(struct fore_web *web, struct fore_content_range *range)
{
    const struct fore_reply *reply = &web->exchange.reply;

    if (reply->code == FORE_HTTP_OK && fore_reply_header(reply, "content-range")[0] == 0) {
        *range = (struct fore_content_range){.total = fore_reply_length(reply)};
        web->offered_end = range->total;
        web->attempt->job->request->range_ignored |= web->asked_start > 0;
        return FORE_OK;
    }

    if (fore_reply_range(reply, range)) {
        bool whole = range->first == 0 && range->last + 1 == range->total;

        web->offered_end = range->last + 1;
        if (whole || (range->first == web->asked_start && range->last < web->asked_end))
            return FORE_OK;
    }

    return fore_fail(&web->attempt->error, FORE_UNAVAILABLE,
                     "the server sent a range other than the one that was asked for");
}

static struct fore_object_info info_of(const struct fore_web *web, uint64_t size_bytes)
{
    const struct fore_reply *reply = &web->exchange.reply;
    const struct fore_dialect *dialect = web->dialect;
    struct fore_object_info info =
        fore_object_info_of_reply(reply, size_bytes, dialect->bare_etags);

    if (dialect->version_header != NULL)
        fore_version_of_text(fore_reply_header(reply, dialect->version_header), info.version);
    return info;
}

static enum fore_status admit(struct fore_web *web)
{
    const struct fore_job *job = web->attempt->job;
    struct fore_content_range range;
    enum fore_status status = read_offer(web, &range);

    if (status != FORE_OK)
        return status;

    /* A reply in chunks states no size. What is already known of the object stands in for it. */
    if (range.total == FORE_SIZE_UNKNOWN)
        range.total = job->pinned ? job->request->info.size_bytes
                                  : fore_version_size(fore_delivery_version(job));

    struct fore_object_info info = info_of(web, range.total);

    status = fore_delivery_admit(web->attempt, &info, range.first);
    web->admitted = status == FORE_OK;
    return status;
}

static bool receive_object(struct fore_web *web, struct fore_view bytes)
{
    struct fore_attempt *attempt = web->attempt;

    if (!web->admitted && !web->streaming)
        web->refusal = admit(web);
    if (web->refusal == FORE_OK && bytes.length > web->offered_end - attempt->position)
        web->refusal = fore_fail(&attempt->error, FORE_UNAVAILABLE,
                                 "the server sent more bytes than it announced");
    if (web->refusal == FORE_OK)
        web->refusal = fore_delivery_write(attempt, bytes);
    if (web->refusal == FORE_OK && web->dialect->see != NULL)
        web->dialect->see(web, bytes);

    /* A reply that ends here anyway is allowed to, which keeps its connection. */
    return web->refusal == FORE_OK &&
           (!has_all_bytes(attempt->job) || attempt->position == web->offered_end);
}

static bool receive_document(struct fore_web *web, struct fore_view bytes)
{
    struct fore_error *error = &web->attempt->error;

    fore_buffer_append(&web->document, bytes.data, bytes.length);

    if (web->document.failed)
        web->refusal = fore_fail_memory(error);
    else if (!fore_reply_is_success(&web->exchange.reply))
        return web->document.length <= ERROR_DOCUMENT_MAX_BYTES;
    else if (web->document.length > web->dialect->document_max_bytes)
        web->refusal = fore_fail(error, FORE_UNSUPPORTED, "the reply is above the limit of %s",
                                 fore_size_format(web->dialect->document_max_bytes).text);

    return web->refusal == FORE_OK;
}

static bool receive(struct fore_exchange *exchange, struct fore_view bytes)
{
    struct fore_web *web = (struct fore_web *)exchange;

    if (web->streaming && exchange->reply.code == FORE_HTTP_OK)
        return receive_object(web, bytes);
    if (holds_object(&exchange->reply) && wants_bytes(web))
        return receive_object(web, bytes);
    if (holds_object(&exchange->reply) && wants_description(web))
        return fore_reply_length(&exchange->reply) == 1;

    return receive_document(web, bytes);
}

static enum fore_status judge_bytes(struct fore_web *web)
{
    const struct fore_job *job = web->attempt->job;
    enum fore_status status = web->admitted ? FORE_OK : admit(web);

    if (status != FORE_OK || has_all_bytes(job))
        return status;

    /* Where no length was stated, the end of the reply is the end of the object. */
    if (job->request->operation == FORE_GET && web->offered_end == FORE_SIZE_UNKNOWN &&
        job->request->info.size_bytes == FORE_SIZE_UNKNOWN)
        return FORE_OK;

    return fore_fail(&web->attempt->error, FORE_UNAVAILABLE,
                     "the server sent fewer bytes than were asked for");
}

static uint64_t described_size(const struct fore_reply *reply)
{
    struct fore_content_range range;

    if (reply->code == FORE_HTTP_RANGE_NOT_SATISFIABLE)
        return 0;
    if (fore_reply_range(reply, &range))
        return range.total;

    return reply->code == FORE_HTTP_OK ? fore_reply_length(reply) : FORE_SIZE_UNKNOWN;
}

static enum fore_status judge_description(struct fore_web *web)
{
    const struct fore_reply *reply = &web->exchange.reply;
    struct fore_attempt *attempt = web->attempt;
    struct fore_object_info *info = &attempt->job->request->info;
    uint64_t size_bytes = described_size(reply);

    if (size_bytes == FORE_SIZE_UNKNOWN) {
        web->again = !web->head_refused;
        web->head_refused = true;
        return fore_fail(&attempt->error, FORE_UNSUPPORTED, "the server does not state its size");
    }

    struct fore_buffer *metadata = attempt->job->request->found_metadata;

    if (metadata != NULL)
        fore_metadata_of_reply(reply, metadata);
    if (metadata != NULL && metadata->failed)
        return fore_fail_memory(&attempt->error);

    *info = info_of(web, size_bytes);
    info->storage_class = fore_storage_class_parse(fore_reply_header(reply, "x-amz-storage-class"));
    return fore_delivery_check(attempt->job, info, &attempt->error);
}

static enum fore_status judge(struct fore_web *web)
{
    const struct fore_reply *reply = &web->exchange.reply;
    bool empty = web->head_refused && reply->code == FORE_HTTP_RANGE_NOT_SATISFIABLE;

    if (wants_bytes(web) && holds_object(reply))
        return judge_bytes(web);
    if (wants_description(web) && (holds_object(reply) || empty))
        return judge_description(web);

    enum fore_status status = web->dialect->judge(web);

    web->attempt->retry_after_ns = fore_reply_retry_after_ns(reply, fore_wall_ns());

    /* Some servers, and URLs signed for GET, refuse HEAD. And only a GET's body says why. */
    if (wants_description(web) && !web->head_refused && !web->again && status != FORE_UNAVAILABLE) {
        web->head_refused = true;
        web->again = true;
    }
    return status;
}

static void end(struct fore_exchange *exchange, enum fore_status status)
{
    struct fore_web *web = (struct fore_web *)exchange;

    if (web->refusal != FORE_OK)
        status = web->refusal;
    else if (status == FORE_OK)
        status = judge(web);
    else if (status == FORE_UNAVAILABLE && web->dialect->judge_loss != NULL)
        status = web->dialect->judge_loss(web);

    if (!web->again)
        finish(web, status);
    else if (web->requests < REQUESTS_MAX && !is_complete(web))
        send_request(web);
    else
        finish(web, fore_fail(&web->attempt->error, FORE_UNSUPPORTED,
                              "the server still redirects after %d requests", REQUESTS_MAX));
}

void fore_web_start(struct fore_attempt *attempt, const struct fore_dialect *dialect)
{
    struct fore_web *web = attempt->state;

    web->attempt = attempt;
    web->dialect = dialect;
    web->aside = dialect->own_reads;
    web->exchange.receive = receive;
    web->exchange.end = end;
    web->exchange.error = &attempt->error;
    web->exchange.heard_at_ns = &attempt->heard_at_ns;
    send_request(web);
}

void fore_web_stop(struct fore_attempt *attempt)
{
    struct fore_web *web = attempt->state;

    if (attempt->waiting)
        fore_errand_leave(&web->waiter);
    else if (web->exchange.transfer != NULL)
        fore_http_stop(attempt->job->services->http, &web->exchange);
    else
        return;

    attempt->waiting = false;
    finish(web, fore_fail(&attempt->error, FORE_INTERRUPTED, "interrupted"));
}

static void resume(void *context, const struct fore_errand_outcome *outcome)
{
    struct fore_web *web = context;

    web->attempt->waiting = false;
    web->attempt->heard_at_ns = fore_now_ns();

    if (outcome->status == FORE_OK) {
        send_request(web);
        return;
    }

    web->attempt->error = outcome->error;
    web->exchange.connected = !outcome->unreachable;
    finish(web, outcome->status);
}

void fore_web_wait(struct fore_web *web, struct fore_errand *errand)
{
    web->attempt->waiting = true;
    web->waiter = (struct fore_waiter){.resume = resume, .context = web};
    fore_errand_join(errand, &web->waiter);
}
