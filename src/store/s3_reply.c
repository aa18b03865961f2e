/* Judges S3's replies. Success is believed only when the reply holds what success brings, and a
 * refusal only when it was not caused by our region, clock, old keys or earlier attempt. */

#include "store/s3.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "format/text.h"
#include "format/xml.h"
#include "store/s3_document.h"
#include "store/s3_uploads.h"
#include "store/version.h"

/* Servers allow 15 minutes, so a difference below this cannot be why one refused. */
#define CLOCK_TOLERANCE_SECONDS 60

static enum fore_status fail_unclear(struct fore_web *web, const char *missing)
{
    return fore_fail(&web->attempt->error, FORE_UNAVAILABLE, "the server's reply has no %s",
                     missing);
}

static enum fore_status take_page(struct fore_web *web)
{
    const struct fore_job *job = web->attempt->job;
    char prefix[FORE_S3_KEY_MAX + 2];

    fore_s3_prefix_of(job, prefix);

    if (job->request->page->leftovers) {
        bool is_aws = strcmp(fore_reply_header(&web->exchange.reply, "server"), "AmazonS3") == 0;

        return fore_s3_uploads_parse(fore_buffer_view(&web->document), prefix,
                                     FORE_S3_FOREIGN_ID_START, is_aws, job->request->page,
                                     &web->attempt->error);
    }

    return fore_s3_listing_parse(fore_buffer_view(&web->document), prefix, job->request->page,
                                 &web->attempt->error);
}

static enum fore_status resend_with_hash(struct fore_web *web)
{
    enum fore_status status = fore_s3_hash(web->attempt->job, &web->attempt->error);

    web->again = status == FORE_OK;
    return status;
}

/* A server shows that it has checked a CRC by repeating it. */
static enum fore_status take_receipt(struct fore_web *web)
{
    const struct fore_job *job = web->attempt->job;
    const struct fore_reply *reply = &web->exchange.reply;
    struct fore_object_info *receipt = &job->request->info;
    const char *crc = job->note + FORE_S3_NOTE_CRC_AT;
    const char *echo = fore_reply_header(reply, FORE_S3_CRC_HEADER);
    char etag[FORE_VERSION_BYTES];

    if (!fore_version_of_etag(fore_reply_header(reply, "etag"), true, etag))
        return fail_unclear(web, "ETag");
    if (crc[0] != 0 && echo[0] != 0 && strcmp(echo, crc) != 0)
        return fore_fail(&web->attempt->error, FORE_UNAVAILABLE,
                         "the bytes were damaged on their way to the server");
    if (echo[0] == 0 && !fore_s3_is_hashed(job))
        return resend_with_hash(web);

    if (crc[0] != 0 && fore_s3_is_hashed(job))
        job->services->s3->distrusts_crc = true;

    receipt->size_bytes = job->request->content.length;
    if (snprintf(receipt->version, FORE_VERSION_BYTES, "%s%s", crc, etag) >= FORE_VERSION_BYTES)
        return fore_fail(&web->attempt->error, FORE_UNSUPPORTED, "the server's ETag is too long");
    return FORE_OK;
}

static enum fore_status take_upload_id(struct fore_web *web)
{
    const struct fore_job *job = web->attempt->job;
    const char *echo = fore_reply_header(&web->exchange.reply, FORE_S3_ALGORITHM_HEADER);
    int way = strcmp(echo, FORE_S3_ALGORITHM) == 0 ? FORE_S3_BY_CRC : FORE_S3_BY_HASH;
    struct fore_buffer id = {0};

    fore_xml_find(fore_buffer_view(&web->document), "InitiateMultipartUploadResult/UploadId", &id);
    if (id.length > 0)
        fore_buffer_print(job->request->result, "%s%c%s", fore_s3_mark_of(job).text, way,
                          fore_buffer_text(&id));
    fore_buffer_fini(&id);

    if (job->request->result->failed)
        return fore_fail_memory(&web->attempt->error);
    return job->request->result->length > 0 ? FORE_OK : fail_unclear(web, "upload id");
}

static enum fore_status take_commit(struct fore_web *web)
{
    struct fore_request *request = web->attempt->job->request;
    struct fore_buffer etag = {0};
    bool found = fore_xml_find(fore_buffer_view(&web->document),
                               "CompleteMultipartUploadResult/ETag", &etag);

    request->info.size_bytes = 0;
    for (size_t i = 0; i < request->receipt_count; i++)
        request->info.size_bytes += request->receipts[i].size_bytes;

    fore_version_of_etag(fore_buffer_text(&etag), true, request->info.version);
    fore_buffer_fini(&etag);
    return found ? FORE_OK : fail_unclear(web, "word that the upload is complete");
}

static enum fore_status take_copy(struct fore_web *web)
{
    struct fore_request *request = web->attempt->job->request;
    struct fore_view document = fore_buffer_view(&web->document);
    struct fore_buffer text = {0};
    bool found = fore_xml_find(document, "CopyObjectResult/ETag", &text) &&
                 fore_version_of_etag(fore_buffer_text(&text), true, request->info.version);

    request->info.size_bytes = request->limit_bytes;
    if (fore_xml_find(document, "CopyObjectResult/LastModified", &text))
        request->info.modified_ns = fore_s3_time_parse(fore_buffer_text(&text));

    fore_buffer_fini(&text);
    return found ? FORE_OK : fail_unclear(web, "word that the copy is complete");
}

static enum fore_status judge_success(struct fore_web *web)
{
    switch (web->attempt->job->request->operation) {
    case FORE_LIST:
        return take_page(web);
    case FORE_PUT:
    case FORE_UPLOAD_PART:
        return take_receipt(web);
    case FORE_UPLOAD_BEGIN:
        return take_upload_id(web);
    case FORE_UPLOAD_COMMIT:
        return take_commit(web);
    case FORE_COPY:
        return take_copy(web);
    case FORE_REMOVE:
    case FORE_UPLOAD_ABORT:
        return FORE_OK;
    default:
        return fore_reply_fail(web->exchange.reply.code, &web->attempt->error);
    }
}

static bool learn_region(struct fore_s3_attempt *state, const struct fore_s3_error *found)
{
    const struct fore_job *job = state->web.attempt->job;
    const struct fore_reply *reply = &state->web.exchange.reply;
    const char *region = fore_reply_header(reply, "x-amz-bucket-region");

    if (region[0] == 0)
        region = found->region;

    return reply->code >= FORE_HTTP_MULTIPLE_CHOICES && reply->code <= FORE_HTTP_FORBIDDEN &&
           fore_aws_is_region(region) && strcmp(region, state->region) != 0 &&
           fore_s3_region_remember(job->services->s3, fore_s3_name_of(job).bucket, region);
}

/* Some refusals do not say which region is the right one. A HEAD of the bucket does. */
static bool ask_for_region(struct fore_s3_attempt *state, const struct fore_s3_error *found)
{
    bool misplaced = strcmp(found->code, "PermanentRedirect") == 0 ||
                     strcmp(found->code, "IllegalLocationConstraintException") == 0;

    if (!misplaced || state->region_asked)
        return false;

    state->region_asked = true;
    state->web.aside = true;
    return true;
}

static enum fore_status take_region(struct fore_s3_attempt *state)
{
    const struct fore_job *job = state->web.attempt->job;
    const char *region = fore_reply_header(&state->web.exchange.reply, "x-amz-bucket-region");

    if (fore_aws_is_region(region) &&
        !fore_s3_region_remember(job->services->s3, fore_s3_name_of(job).bucket, region))
        return fore_fail_memory(&state->web.attempt->error);

    state->web.aside = false;
    state->web.again = true;
    return FORE_OK;
}

/* AWS says that a token has expired. MinIO forgets expired keys, and then does not know the id. */
static bool renew_keys(struct fore_s3_attempt *state, const struct fore_s3_error *found)
{
    static const char *const codes[] = {"ExpiredToken", "TokenRefreshRequired", "InvalidToken",
                                        "InvalidTokenId", "InvalidAccessKeyId"};
    struct fore_keyring *keyring = &state->web.attempt->job->services->s3->keyring;
    bool blamed = !state->was_signed && strcmp(found->code, "AccessDenied") == 0;

    for (size_t i = 0; i < FORE_COUNT_OF(codes); i++)
        blamed |= strcmp(found->code, codes[i]) == 0;

    if (!blamed || state->keys_renewed)
        return false;

    state->keys_renewed = true;
    return fore_keyring_reject(keyring, state->keys_generation);
}

static bool learn_time(struct fore_s3_attempt *state, const struct fore_s3_error *found)
{
    int64_t server_seconds = fore_reply_time(&state->web.exchange.reply, "date");
    int64_t offset_seconds = server_seconds - (int64_t)(fore_wall_ns() / FORE_SECOND_NS);

    if (strcmp(found->code, "RequestTimeTooSkewed") != 0 || server_seconds < 0 ||
        llabs(offset_seconds - state->clock_offset_seconds) < CLOCK_TOLERANCE_SECONDS)
        return false;

    state->web.attempt->job->services->s3->clock_offset_seconds = offset_seconds;
    return true;
}

/* The refusal, if it is one that a repeat of a write that went through would get; else FORE_OK. */
static enum fore_status doubt_of(const struct fore_request *request, unsigned code,
                                 const struct fore_s3_error *found)
{
    bool committing = request->operation == FORE_UPLOAD_COMMIT;
    bool unmet =
        code == FORE_HTTP_PRECONDITION_FAILED || strcmp(found->code, "PreconditionFailed") == 0;

    if ((committing || request->operation == FORE_PUT) && request->exclusive && unmet)
        return FORE_EXISTS;

    return committing && strcmp(found->code, "NoSuchUpload") == 0 ? FORE_NOT_FOUND : FORE_OK;
}

static enum fore_status settle_doubt(struct fore_s3_attempt *state)
{
    const struct fore_reply *reply = &state->web.exchange.reply;
    const struct fore_job *job = state->web.attempt->job;
    struct fore_error *error = &state->web.attempt->error;

    if (!fore_reply_is_success(reply) && fore_reply_fail(reply->code, error) == FORE_UNAVAILABLE)
        return FORE_UNAVAILABLE;

    if (strcmp(fore_reply_header(reply, FORE_S3_MARK_HEADER), fore_s3_mark_of(job).text) == 0) {
        job->request->info = fore_object_info_of_reply(reply, fore_reply_length(reply), true);
        return FORE_OK;
    }

    return fore_fail(error, state->doubted, "%s",
                     state->doubted == FORE_EXISTS ? "it already exists"
                                                   : "the upload is no longer there");
}

/* Servers turn down what they do not know in many words, and a bucket's policy may forbid a payload
 * that is not signed. So any refusal that could be one of those is tested by doing without. */
static enum fore_status fall_back(struct fore_s3_attempt *state, enum fore_status status)
{
    struct fore_web *web = &state->web;
    const struct fore_job *job = web->attempt->job;
    unsigned code = web->exchange.reply.code;
    bool rejected = code == FORE_HTTP_NOT_IMPLEMENTED ||
                    (code == FORE_HTTP_BAD_REQUEST && status == FORE_INVALID);

    if (job->request->operation == FORE_UPLOAD_BEGIN && rejected && !state->crc_refused) {
        state->crc_refused = true;
        web->again = true;
    }

    if (code == FORE_HTTP_NOT_IMPLEMENTED && fore_s3_is_guarded(state)) {
        state->guard_refused = true;
        web->again = true;
    }

    if (job->request->operation == FORE_UPLOAD_PART && !fore_s3_is_hashed(job) &&
        (rejected || code == FORE_HTTP_FORBIDDEN))
        return resend_with_hash(web);
    return status;
}

static void advise_restoring(const struct fore_request *request, struct fore_error *error)
{
    const char *url = request->operation == FORE_COPY ? request->source : request->url;
    const char *bucket = url + strlen(fore_s3_backend.prefix);
    const char *slash = strchrnul(bucket, '/');
    char *words[] = {fore_string_format("--bucket=%.*s", (int)(slash - bucket), bucket),
                     fore_string_format("--key=%s", slash + (*slash != 0))};
    struct fore_buffer command = {0};

    for (size_t i = 0; i < FORE_COUNT_OF(words); i++) {
        fore_text_append_quoted(&command, words[i] != NULL ? words[i] : "");
        free(words[i]);
    }

    fore_error_append(error, "; run: aws s3api restore-object%s --restore-request Days=7",
                      fore_buffer_text(&command));
    fore_buffer_fini(&command);
}

static enum fore_status judge_failure(struct fore_s3_attempt *state,
                                      const struct fore_s3_error *found)
{
    struct fore_web *web = &state->web;
    const struct fore_job *job = web->attempt->job;
    const struct fore_aws *aws = &job->services->s3->aws;
    struct fore_error *error = &web->attempt->error;
    unsigned code = web->exchange.reply.code;

    state->doubted = doubt_of(job->request, code, found);
    web->again = state->doubted != FORE_OK || learn_time(state, found) ||
                 learn_region(state, found) || ask_for_region(state, found) ||
                 renew_keys(state, found);

    if (strcmp(web->exchange.method, "DELETE") == 0 && code == FORE_HTTP_NOT_FOUND)
        return FORE_OK;

    enum fore_status status = fore_s3_error_explain(code, found, error);

    if (status == FORE_ARCHIVED)
        advise_restoring(job->request, error);
    if (status == FORE_DENIED)
        fore_keyring_explain(&job->services->s3->keyring, error);
    if (strcmp(found->code, "NoSuchBucket") == 0 && aws->endpoint.length > 0)
        fore_error_append(error, " at %s", fore_buffer_text(&aws->endpoint));
    if (strcmp(found->code, "PermanentRedirect") == 0)
        fore_error_append(error, "; it is in region %s", state->region);
    return web->again ? status : fall_back(state, status);
}

enum fore_status fore_s3_judge(struct fore_web *web)
{
    struct fore_s3_attempt *state = (struct fore_s3_attempt *)web;

    if (web->aside)
        return take_region(state);
    if (state->doubted != FORE_OK)
        return settle_doubt(state);

    struct fore_s3_error found = fore_s3_error_parse(fore_buffer_view(&web->document));

    if (fore_reply_is_success(&web->exchange.reply) && found.code[0] == 0)
        return judge_success(web);

    return judge_failure(state, &found);
}
