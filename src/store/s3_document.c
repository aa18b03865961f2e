/* The XML documents that S3 sends and takes. One that cannot be understood counts as a failure that
 * may pass, and is never taken for an empty answer. */

#include "store/s3_document.h"

#include <stdio.h>

#include "base/numbers.h"
#include "format/percent.h"
#include "format/xml.h"
#include "net/aws_keys.h"
#include "store/version.h"

#define LISTING "ListBucketResult"
#define CRC_LENGTH (FORE_CRC32C_TEXT_BYTES - 1)
#define BASE64 "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="

/* Errors that mean more, or something else, than their HTTP code does. */
static const struct meaning {
    const char *code;
    enum fore_status status;
    const char *text;
} meanings[] = {
    {"NoSuchBucket", FORE_NOT_FOUND, "no such bucket"},
    {"NoSuchKey", FORE_NOT_FOUND, "no such object"},
    {"NoSuchUpload", FORE_NOT_FOUND, "the upload is no longer there"},
    {"AccessDenied", FORE_DENIED, "access denied"},
    {"InvalidAccessKeyId", FORE_DENIED, "access denied: the access key id is not known"},
    {"SignatureDoesNotMatch", FORE_DENIED, "access denied: the secret key is wrong"},
    {"ExpiredToken", FORE_DENIED, "access denied: the session token has expired"},
    {"InvalidToken", FORE_DENIED, "access denied: the session token is not valid"},
    {"RequestTimeTooSkewed", FORE_DENIED, "this machine's clock is too far from the server's"},
    {"InvalidObjectState", FORE_ARCHIVED, "the object is archived, and must be restored first"},
    {"PermanentRedirect", FORE_INVALID, "the bucket is served by another endpoint"},
    {"InvalidPart", FORE_INVALID, "a part of the upload is missing"},
    {"EntityTooSmall", FORE_INVALID, "a part of the upload is too small"},
    {"BadDigest", FORE_UNAVAILABLE, "the bytes were damaged on their way to the server"},
    {"XAmzContentSHA256Mismatch", FORE_UNAVAILABLE,
     "the bytes were damaged on their way to the server"},
    {"XAmzContentChecksumMismatch", FORE_UNAVAILABLE,
     "the bytes were damaged on their way to the server"},
    {"IncompleteBody", FORE_UNAVAILABLE, "the server did not get all of the bytes"},
    {"RequestTimeout", FORE_UNAVAILABLE, "the server timed the request out"},
    {"SlowDown", FORE_UNAVAILABLE, "the server is throttling requests"},
    {"OperationAborted", FORE_UNAVAILABLE, "another write to the object was under way"},
    {"ConditionalRequestConflict", FORE_UNAVAILABLE, "another write to the object was under way"},
};

struct listing {
    const char *prefix;
    struct fore_page *page;

    bool recognised;
    bool escaped;
    bool truncated;
    struct fore_buffer token;

    /* Of the entry being read. */
    struct fore_buffer key;
    struct fore_object_info info;
    bool sized;
};

static bool visit_error(void *context, const char *path, const char *text)
{
    struct fore_s3_error *found = context;

    if (strcmp(path, "Error/Code") == 0)
        fore_reply_quote(found->code, sizeof found->code, text);
    else if (strcmp(path, "Error/Message") == 0)
        fore_reply_quote(found->message, sizeof found->message, text);
    else if (strcmp(path, "Error/Region") == 0)
        fore_reply_quote(found->region, sizeof found->region, text);
    return true;
}

struct fore_s3_error fore_s3_error_parse(struct fore_view document)
{
    struct fore_s3_error found = {0};

    fore_xml_read(document, visit_error, &found);
    return found;
}

enum fore_status fore_s3_error_explain(unsigned code, const struct fore_s3_error *found,
                                       struct fore_error *error)
{
    enum fore_status status;

    for (size_t i = 0; i < FORE_COUNT_OF(meanings); i++) {
        if (strcmp(meanings[i].code, found->code) == 0)
            return fore_fail(error, meanings[i].status, "%s (%u %s)", meanings[i].text, code,
                             found->code);
    }

    if (code == FORE_HTTP_OK)
        status = fore_fail(error, FORE_UNAVAILABLE, "the server failed after it had begun (200)");
    else
        status = fore_reply_fail(code, error);

    if (found->code[0] != 0)
        fore_error_append(error, ": %s: %s", found->code, found->message);
    return status;
}

uint64_t fore_s3_time_parse(const char *text)
{
    int64_t seconds;

    return fore_time_parse(text, &seconds) && seconds > 1 ? fore_time_of_seconds(seconds) : 0;
}

static bool visit_summary(void *context, const char *path, const char *text)
{
    struct listing *listing = context;

    if (strcmp(path, LISTING) == 0)
        listing->recognised = true;
    else if (strcmp(path, LISTING "/EncodingType") == 0)
        listing->escaped = strcmp(text, "url") == 0;
    else if (strcmp(path, LISTING "/IsTruncated") == 0)
        listing->truncated = strcmp(text, "true") == 0;
    else if (strcmp(path, LISTING "/NextContinuationToken") == 0)
        fore_buffer_print(&listing->token, "%s", text);

    return !listing->token.failed;
}

static bool add_entry(struct listing *listing)
{
    const char *key = fore_buffer_text(&listing->key);
    size_t length = listing->key.length;
    size_t prefix_length = strlen(listing->prefix);

    if (listing->key.failed || !listing->sized || length == 0 ||
        strncmp(key, listing->prefix, prefix_length) != 0)
        return false;

    /* Consoles make an empty folder as a key that ends with a slash. */
    if (key[length - 1] != '/' || listing->page->browsing != NULL)
        fore_page_add(listing->page, key + prefix_length, &listing->info);

    fore_buffer_clear(&listing->key);
    listing->info = (struct fore_object_info){0};
    listing->sized = false;
    return true;
}

static bool visit_entry(void *context, const char *path, const char *text)
{
    struct listing *listing = context;
    bool is_common = strcmp(path, LISTING "/CommonPrefixes/Prefix") == 0;
    bool is_key = is_common || strcmp(path, LISTING "/Contents/Key") == 0;

    listing->sized |= is_common;

    if (is_key && listing->escaped)
        fore_percent_decode(&listing->key, fore_view_of_text(text), true);
    else if (is_key)
        fore_buffer_append(&listing->key, text, strlen(text));
    else if (strcmp(path, LISTING "/Contents/Size") == 0)
        listing->sized = fore_decimal_parse(text, &listing->info.size_bytes);
    else if (strcmp(path, LISTING "/Contents/ETag") == 0 && listing->page->node != NULL)
        fore_version_of_text(text, listing->info.version);
    else if (strcmp(path, LISTING "/Contents/ETag") == 0)
        fore_version_of_etag(text, true, listing->info.version);
    else if (strcmp(path, LISTING "/Contents/LastModified") == 0)
        listing->info.modified_ns = fore_s3_time_parse(text);
    else if (strcmp(path, LISTING "/Contents/StorageClass") == 0)
        listing->info.storage_class = fore_storage_class_parse(text);

    return is_common || strcmp(path, LISTING "/Contents") == 0 ? add_entry(listing) : true;
}

/* Two passes, since the word on how the keys are escaped may come after them. */
static enum fore_status read_listing(struct fore_view document, struct listing *listing,
                                     struct fore_error *error)
{
    struct fore_page *page = listing->page;

    if (!fore_xml_read(document, visit_summary, listing) || !listing->recognised ||
        !fore_xml_read(document, visit_entry, listing))
        return fore_fail(error, FORE_UNAVAILABLE, "the server's reply is not an S3 listing");
    if (page->entries.failed)
        return fore_fail_memory(error);

    struct fore_view token = fore_buffer_view(&listing->token);

    if (listing->truncated &&
        (token.length == 0 || fore_view_equal(token, fore_buffer_view(&page->cursor))))
        return fore_fail(error, FORE_UNSUPPORTED,
                         "the server's listing has more pages, but names no next one");

    fore_buffer_clear(&page->cursor);
    if (listing->truncated)
        fore_buffer_append(&page->cursor, token.data, token.length);
    return page->cursor.failed ? fore_fail_memory(error) : FORE_OK;
}

enum fore_status fore_s3_listing_parse(struct fore_view document, const char *prefix,
                                       struct fore_page *page, struct fore_error *error)
{
    struct listing listing = {.prefix = prefix, .page = page};

    fore_buffer_clear(&page->entries);

    enum fore_status status = read_listing(document, &listing, error);

    fore_buffer_fini(&listing.token);
    fore_buffer_fini(&listing.key);
    return status;
}

bool fore_s3_receipt_has_crc(const char *receipt)
{
    return strspn(receipt, BASE64) == CRC_LENGTH && receipt[CRC_LENGTH] == '"';
}

void fore_s3_commit_write(const struct fore_object_info *receipts, size_t count,
                          struct fore_buffer *document)
{
    fore_buffer_print(document, "<CompleteMultipartUpload "
                                "xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">");

    for (size_t i = 0; i < count; i++) {
        const char *rest = receipts[i].version;

        fore_buffer_print(document, "<Part><PartNumber>%zu</PartNumber>", i + 1);

        if (fore_s3_receipt_has_crc(rest)) {
            fore_buffer_print(document, "<ChecksumCRC32C>%.*s</ChecksumCRC32C>", CRC_LENGTH, rest);
            rest += CRC_LENGTH;
        }

        fore_buffer_print(document, "<ETag>");
        fore_xml_escape(document, rest);
        fore_buffer_print(document, "</ETag></Part>");
    }

    fore_buffer_print(document, "</CompleteMultipartUpload>");
}
