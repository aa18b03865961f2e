/* Sealed documents in a store. */

#include "store/document.h"

#include <stdlib.h>

#include "store/blocking.h"

enum fore_status fore_document_get(struct fore_stores *stores, char *url, const char *format,
                                   uint64_t limit_bytes, json_t **document,
                                   struct fore_error *error)
{
    struct fore_buffer text = {0};
    enum fore_status status = url != NULL
                                  ? fore_store_get(stores, url, limit_bytes, false, &text, error)
                                  : fore_fail_memory(error);

    *document = NULL;
    if (status == FORE_OK)
        status = fore_sealed_parse(fore_buffer_view(&text), format, document, error);

    fore_buffer_fini(&text);
    free(url);
    return status;
}

enum fore_status fore_document_put(struct fore_stores *stores, char *url, const char *format,
                                   json_t *members, bool exclusive, struct fore_error *error)
{
    struct fore_buffer text = {0};

    fore_sealed_write(&text, format, members);

    enum fore_status status =
        url != NULL && !text.failed
            ? fore_store_put(stores, url, fore_buffer_view(&text), exclusive, error)
            : fore_fail_memory(error);

    fore_buffer_fini(&text);
    free(url);
    return status;
}
