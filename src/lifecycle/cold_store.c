/* Pairs an origin with its cold store. Both have a document with the same random number, so a disk
 * that is not mounted, or a store that has other data, is never taken for it. The number
 * has another name in each, so neither is the origin itself under a second URL. */

#include "lifecycle/cold_store.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/random.h"
#include "store/blocking.h"
#include "store/document.h"
#include "store/url.h"

#define FORMAT_NAME "forefeed-pairing"
#define AT_ORIGIN "number"
#define IN_COLD_STORE "origin"

/* 0 if there is none. */
static enum fore_status read_number(struct fore_stores *stores, const char *root,
                                    const char *member, uint64_t *number, struct fore_error *error)
{
    json_t *document;
    enum fore_status status =
        fore_document_get(stores, fore_url_join(root, FORE_PAIRING_NAME), FORMAT_NAME,
                          FORE_DOCUMENT_SMALL_BYTES, &document, error);

    *number = 0;
    fore_json_count(json_object_get(document, member), number);
    json_decref(document);

    if (status == FORE_OK || status == FORE_NOT_FOUND)
        return FORE_OK;
    return fore_error_wrap(error, status, FORE_PAIRING_NAME);
}

static enum fore_status write_number(struct fore_stores *stores, const char *root,
                                     const char *member, uint64_t number, struct fore_error *error)
{
    return fore_document_put(stores, fore_url_join(root, FORE_PAIRING_NAME), FORMAT_NAME,
                             json_pack("{s:I}", member, (json_int_t)number), true, error);
}

static enum fore_status refuse(void *message, const char *name, const struct fore_object_info *info,
                               struct fore_error *error)
{
    (void)name;
    (void)info;
    return fore_fail(error, FORE_INVALID, "%s", (const char *)message);
}

static enum fore_status check_unused(struct fore_pass *pass, struct fore_error *error)
{
    char *records = fore_moved_url(pass->root, NULL);
    enum fore_status status =
        records != NULL
            ? fore_store_list(pass->stores, records, refuse,
                              "it is not the one that objects were moved to; is it mounted?", error)
            : fore_fail_memory(error);

    free(records);
    return status == FORE_OK
               ? fore_store_list(pass->stores, pass->cold, refuse,
                                 "it holds other data; name a folder that is new or empty", error)
               : status;
}

static enum fore_status pair(struct fore_pass *pass, uint64_t number, struct fore_error *error)
{
    enum fore_status status = check_unused(pass, error);

    if (status != FORE_OK || pass->tenure == NULL)
        return status;

    if (number == 0) {
        number = fore_seed_derive(fore_wall_ns(), fore_now_ns() ^ (uint64_t)gettid()) >> 1 | 1;
        status = write_number(pass->stores, pass->root, AT_ORIGIN, number, error);
    }

    if (status == FORE_OK)
        status = write_number(pass->stores, pass->cold, IN_COLD_STORE, number, error);
    return status == FORE_EXISTS ? FORE_INVALID : status;
}

enum fore_status fore_cold_store_check(struct fore_pass *pass, struct fore_error *error)
{
    uint64_t at_origin;
    uint64_t in_cold_store = 0;
    enum fore_status status = read_number(pass->stores, pass->root, AT_ORIGIN, &at_origin, error);

    if (status != FORE_OK)
        return status;

    status = read_number(pass->stores, pass->cold, IN_COLD_STORE, &in_cold_store, error);

    if (status == FORE_OK && in_cold_store == 0)
        status = pair(pass, at_origin, error);
    else if (status == FORE_OK && in_cold_store != at_origin)
        status = fore_fail(error, FORE_INVALID, "it belongs to another origin");

    return status == FORE_OK
               ? FORE_OK
               : fore_error_wrap(error, status, "its cold store %s", pass->mount->cold_store);
}
