/* Makes the S3 request for an operation. It is signed afresh each time that it is sent, and each
 * query is written in canonical form, so the bytes that are signed are the bytes that go out. */

#include "store/s3.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "format/percent.h"
#include "net/address.h"
#include "net/headers.h"
#include "store/s3_document.h"
#include "store/s3_uploads.h"
#include "store/tree.h"

/* So much fits in a socket's buffers, so an early refusal is still heard. */
#define UNASKED_BYTES_MAX FORE_MIB

static void append_parameter(struct fore_buffer *url, const char *name, const char *value)
{
    fore_buffer_print(url, "%c%s=", strchr(fore_buffer_text(url), '?') == NULL ? '?' : '&', name);
    fore_percent_encode(url, fore_view_of_text(value), "");
}

static void ask_for_page(const struct fore_job *job, struct fore_buffer *url)
{
    static const struct fore_browsing everything = {.prefix = "", .after = ""};
    const struct fore_page *page = job->request->page;
    const struct fore_browsing *browsing = page->browsing != NULL ? page->browsing : &everything;
    const struct fore_buffer *cursor = &page->cursor;
    char prefix[FORE_S3_KEY_MAX + 2];

    fore_s3_prefix_of(job, prefix);

    if (cursor->length > 0)
        append_parameter(url, "continuation-token", fore_buffer_text(cursor));
    if (browsing->shallow)
        append_parameter(url, "delimiter", "/");
    append_parameter(url, "encoding-type", "url");
    append_parameter(url, "list-type", "2");
    if (browsing->limit > 0)
        fore_buffer_print(url, "&max-keys=%zu", browsing->limit);

    append_parameter(url, "prefix", prefix);
    fore_percent_encode(url, fore_view_of_text(browsing->prefix), "");

    if (browsing->after[0] != 0 && cursor->length == 0) {
        append_parameter(url, "start-after", prefix);
        fore_percent_encode(url, fore_view_of_text(browsing->after), "");
    }
}

static void ask_for_uploads(const struct fore_job *job, struct fore_buffer *url)
{
    struct fore_s3_uploads_place place = fore_s3_uploads_place_of(job->request->page);
    char prefix[FORE_S3_KEY_MAX + 2];

    fore_s3_prefix_of(job, prefix);

    append_parameter(url, "encoding-type", "url");
    if (place.key_marker[0] != 0)
        append_parameter(url, "key-marker", place.key_marker);
    if (!place.whole_bucket)
        append_parameter(url, "prefix", prefix);
    if (place.id_marker[0] != 0)
        append_parameter(url, "upload-id-marker", place.id_marker);
    append_parameter(url, "uploads", "");
}

static void set_operation(struct fore_web *web)
{
    const struct fore_request *request = web->attempt->job->request;
    struct fore_exchange *exchange = &web->exchange;

    switch (request->operation) {
    case FORE_STAT:
    case FORE_READ:
    case FORE_GET:
    case FORE_DISCARD:
    case FORE_MAKE_FOLDER:
    case FORE_REMOVE_FOLDER:
    case FORE_RENAME:
    case FORE_FACTOR:
        break;
    case FORE_COPY:
        exchange->method = "PUT";
        break;
    case FORE_LIST:
        if (request->page->leftovers)
            ask_for_uploads(web->attempt->job, &exchange->url);
        else
            ask_for_page(web->attempt->job, &exchange->url);
        break;
    case FORE_PUT:
        exchange->method = "PUT";
        exchange->content = request->content;
        break;
    case FORE_REMOVE:
    case FORE_UPLOAD_ABORT:
        exchange->method = "DELETE";
        break;
    case FORE_UPLOAD_BEGIN:
        exchange->method = "POST";
        append_parameter(&exchange->url, "uploads", "");
        break;
    case FORE_UPLOAD_PART:
        exchange->method = "PUT";
        exchange->content = request->content;
        fore_buffer_print(&exchange->url, "?partNumber=%" PRIu32, request->part_number);
        break;
    case FORE_UPLOAD_COMMIT:
        fore_buffer_clear(&web->made_content);
        fore_s3_commit_write(request->receipts, request->receipt_count, &web->made_content);
        exchange->method = "POST";
        exchange->content = fore_buffer_view(&web->made_content);
        break;
    }

    /* Waiting for leave to send costs a round trip. Beginning an upload showed that we have it. */
    if (request->operation != FORE_PUT || request->content.length <= UNASKED_BYTES_MAX)
        fore_buffer_print(&exchange->headers, "expect:\n");

    if (request->operation > FORE_UPLOAD_BEGIN)
        append_parameter(&exchange->url, "uploadId", request->upload_id + FORE_S3_SERVER_ID_AT);
    if (request->exclusive &&
        (request->operation == FORE_PUT || request->operation == FORE_UPLOAD_COMMIT))
        fore_buffer_print(&exchange->headers, "if-none-match: *\n");
    if (fore_s3_is_guarded((struct fore_s3_attempt *)web))
        fore_buffer_print(&exchange->headers, "if-match: %s\n", request->version);
}

static void name_source(const struct fore_request *request, struct fore_buffer *own)
{
    fore_buffer_print(own, "x-amz-copy-source:/");
    fore_percent_encode(own, fore_view_of_text(request->source + strlen(fore_s3_backend.prefix)),
                        "/");
    fore_buffer_print(own, "\nx-amz-copy-source-if-match:%s\n", request->version);

    if (request->storage_class == FORE_CLASS_STANDARD)
        fore_buffer_print(own, "x-amz-metadata-directive:REPLACE\n");
    else
        fore_buffer_print(own, "x-amz-storage-class:%s\n",
                          fore_storage_class_names[request->storage_class]);
}

/* The lines beyond those of every request that a signature must cover. */
static void gather_own_headers(const struct fore_s3_attempt *state, struct fore_buffer *own)
{
    const struct fore_job *job = state->web.attempt->job;
    const struct fore_request *request = job->request;
    enum fore_operation operation = request->operation;
    const char *crc = job->note + FORE_S3_NOTE_CRC_AT;

    if (request->metadata != NULL &&
        (operation == FORE_PUT || operation == FORE_COPY || operation == FORE_UPLOAD_BEGIN))
        fore_metadata_of_text(fore_view_of_text(request->metadata), own);

    if (operation == FORE_UPLOAD_BEGIN && !state->crc_refused)
        fore_buffer_print(own, FORE_S3_ALGORITHM_HEADER ":" FORE_S3_ALGORITHM "\n");
    else if (crc[0] != 0)
        fore_buffer_print(own, FORE_S3_CRC_HEADER ":%s\n", crc);

    if (operation == FORE_UPLOAD_BEGIN || (operation == FORE_PUT && request->exclusive))
        fore_buffer_print(own, FORE_S3_MARK_HEADER ":%s\n", fore_s3_mark_of(job).text);
    if (operation == FORE_COPY)
        name_source(request, own);
}

static bool sends_content(const struct fore_web *web)
{
    return strcmp(web->exchange.method, "PUT") == 0 &&
           web->attempt->job->request->operation != FORE_COPY;
}

static enum fore_status sign(struct fore_s3_attempt *state, const char *own)
{
    struct fore_exchange *exchange = &state->web.exchange;
    const struct fore_job *job = state->web.attempt->job;
    struct fore_s3 *s3 = job->services->s3;
    char hash[FORE_SHA256_TEXT_BYTES] = FORE_SHA256_OF_NOTHING;
    const char *noted_hash = job->note[0] != 0 ? job->note : FORE_UNSIGNED_PAYLOAD;
    struct fore_address address;

    if (strcmp(exchange->method, "POST") == 0 && !fore_sha256_text(exchange->content, hash))
        return fore_fail(exchange->error, FORE_IO, "OpenSSL could not hash the content");

    fore_address_split(fore_buffer_text(&exchange->url), &address);

    size_t question_mark = address.query.length > 0;
    struct fore_signed_request request = {
        .service = "s3",
        .method = exchange->method,
        .host = address.host,
        .path = address.path,
        .query = {address.query.data + question_mark, address.query.length - question_mark},
        .content_sha256 = sends_content(&state->web) ? noted_hash : hash,
        .metadata = own,
        .region = state->region,
        .time_seconds = (int64_t)(fore_wall_ns() / FORE_SECOND_NS) + state->clock_offset_seconds,
    };

    return fore_sigv4_sign(&s3->keyring.signer, &s3->keyring.keys, &request, &exchange->headers,
                           exchange->error);
}

enum fore_status fore_s3_compose(struct fore_web *web)
{
    struct fore_s3_attempt *state = (struct fore_s3_attempt *)web;
    struct fore_exchange *exchange = &web->exchange;
    const struct fore_job *job = web->attempt->job;
    struct fore_s3 *s3 = job->services->s3;
    enum fore_operation operation = job->request->operation;
    struct fore_s3_name name = fore_s3_name_of(job);
    struct fore_buffer own = {0};
    enum fore_status status = FORE_OK;

    if (!state->waited && !fore_keyring_is_ready(&s3->keyring)) {
        state->waited = true;
        fore_web_wait(web, &s3->keyring.errand);
        return FORE_OK;
    }

    state->waited = false;
    state->keys_generation = s3->keyring.generation;
    state->was_signed = s3->keyring.keys.id.length > 0;
    snprintf(state->region, sizeof state->region, "%s", fore_s3_region_of(s3, name.bucket));
    state->clock_offset_seconds = s3->clock_offset_seconds;

    exchange->literal_path = true;
    fore_aws_locate(fore_buffer_text(&s3->aws.endpoint), state->region, name.bucket,
                    operation == FORE_LIST || web->aside ? "" : name.key, &exchange->url);

    if (state->doubted != FORE_OK || web->aside) {
        exchange->method = "HEAD";
    } else {
        set_operation(web);
        gather_own_headers(state, &own);
    }

    if (exchange->url.failed || web->made_content.failed || own.failed)
        status = fore_fail_memory(exchange->error);
    else if (state->was_signed)
        status = sign(state, fore_buffer_text(&own));
    else
        fore_headers_send(fore_buffer_view(&own), &exchange->headers);

    if (!state->was_signed && sends_content(web) && fore_s3_is_hashed(job))
        fore_buffer_print(&exchange->headers, "content-md5: %s\n", job->note + FORE_S3_NOTE_MD5_AT);

    fore_buffer_fini(&own);
    return status;
}
