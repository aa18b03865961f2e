/* Sealed documents in a store. Both calls block, free the URL, and take NULL for a lack of memory.
 */

#ifndef FORE_STORE_DOCUMENT_H
#define FORE_STORE_DOCUMENT_H

#include "base/numbers.h"
#include "format/sealed.h"
#include "store/store.h"

#define FORE_DOCUMENT_SMALL_BYTES (64 * FORE_KIB)

/* `*document` is NULL after a failure. */
FORE_MUST_USE enum fore_status fore_document_get(struct fore_stores *stores, char *url,
                                                 const char *format, uint64_t limit_bytes,
                                                 json_t **document, struct fore_error *error);

/* Frees the members too. */
FORE_MUST_USE enum fore_status fore_document_put(struct fore_stores *stores, char *url,
                                                 const char *format, json_t *members,
                                                 bool exclusive, struct fore_error *error);

#endif
