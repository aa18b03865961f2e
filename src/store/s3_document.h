/* The XML documents that S3 sends and takes. No I/O. */

#ifndef FORE_STORE_S3_DOCUMENT_H
#define FORE_STORE_S3_DOCUMENT_H

#include "net/sigv4.h"
#include "store/page.h"

/* Each is cut to fit, has no control characters, and is empty if the document lacks it. */
struct fore_s3_error {
    char code[64];
    char message[1280]; /* has room for a key */
    char region[FORE_REGION_BYTES];
};

struct fore_s3_error fore_s3_error_parse(struct fore_view document);

/* Says what a reply means that has this HTTP code and this error. */
FORE_MUST_USE enum fore_status
fore_s3_error_explain(unsigned code, const struct fore_s3_error *found, struct fore_error *error);

/* In whole seconds, as a header would have it, but counted in nanoseconds; or 0. */
uint64_t fore_s3_time_parse(const char *text);

/* Fills the page from a ListObjectsV2 reply, with names relative to the prefix. A failure leaves
 * the page's cursor as it was. */
FORE_MUST_USE enum fore_status fore_s3_listing_parse(struct fore_view document, const char *prefix,
                                                     struct fore_page *page,
                                                     struct fore_error *error);

/* A part's receipt is its ETag in quotes, after its CRC if it has one. */
bool fore_s3_receipt_has_crc(const char *receipt);

void fore_s3_commit_write(const struct fore_object_info *receipts, size_t count,
                          struct fore_buffer *document);

#endif
