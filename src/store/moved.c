/* Records and signposts of moved objects. */

#include "store/moved.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "store/blocking.h"
#include "store/document.h"
#include "store/guarded.h"
#include "store/metadata.h"
#include "store/tree.h"
#include "store/url.h"
#include "store/version.h"

#define RECORD_FORMAT "forefeed-moved"
#define SIGNPOST_FORMAT "forefeed-signpost"
#define RECORDS_FOLDER FORE_LIFECYCLE_FOLDER "/moved"

void fore_moved_fini(struct fore_moved *moved)
{
    fore_buffer_fini(&moved->metadata);
}

const char *fore_key_find_reserved(const char *key)
{
    for (const char *at = key; (at = strstr(at, FORE_LIFECYCLE_FOLDER)) != NULL; at++) {
        const char *end = at + strlen(FORE_LIFECYCLE_FOLDER);

        if ((at == key || at[-1] == '/') && (*end == 0 || *end == '/'))
            return end;
    }
    return NULL;
}

char *fore_moved_url(const char *origin, const char *key)
{
    char *folder = fore_url_join(origin, RECORDS_FOLDER);

    if (folder == NULL || key == NULL)
        return folder;

    char *url = fore_url_join(folder, key);

    free(folder);
    return url;
}

static json_t *describe(const struct fore_object_info *info)
{
    return json_pack("{s:I, s:o, s:I}", "bytes", (json_int_t)info->size_bytes, "version",
                     fore_json_text(info->version), "modified_ns", (json_int_t)info->modified_ns);
}

static bool parse_info(const json_t *object, struct fore_object_info *info)
{
    const char *version = json_string_value(json_object_get(object, "version"));

    *info = (struct fore_object_info){0};
    fore_version_of_text(version != NULL ? version : "", info->version);

    return info->version[0] != 0 &&
           fore_json_count(json_object_get(object, "bytes"), &info->size_bytes) &&
           fore_json_count(json_object_get(object, "modified_ns"), &info->modified_ns);
}

static enum fore_status parse_record(const json_t *document, struct fore_moved *moved,
                                     struct fore_error *error)
{
    const char *checksum = json_string_value(json_object_get(document, "xxh3"));
    char *metadata = fore_json_bytes(json_object_get(document, "metadata"));
    bool is_sound = metadata != NULL && checksum != NULL &&
                    fore_checksum_parse(checksum, &moved->checksum) &&
                    parse_info(json_object_get(document, "original"), &moved->original) &&
                    parse_info(json_object_get(document, "copy"), &moved->copy) &&
                    moved->copy.size_bytes == moved->original.size_bytes &&
                    fore_json_count(json_object_get(document, "written_ns"), &moved->written_ns) &&
                    fore_json_count(json_object_get(document, "moved_ns"), &moved->moved_ns);

    if (is_sound)
        fore_metadata_of_text(fore_view_of_text(metadata), &moved->metadata);
    free(metadata);

    if (!is_sound)
        return fore_fail(error, FORE_CORRUPT, "it is damaged: a member is missing or wrong");
    return moved->metadata.failed ? fore_fail_memory(error) : FORE_OK;
}

enum fore_status fore_moved_read(struct fore_stores *stores, const char *origin, const char *key,
                                 struct fore_moved *moved, struct fore_error *error)
{
    json_t *document;
    enum fore_status status = fore_document_get(stores, fore_moved_url(origin, key), RECORD_FORMAT,
                                                FORE_DOCUMENT_SMALL_BYTES, &document, error);

    if (status == FORE_OK)
        status = parse_record(document, moved, error);
    json_decref(document);

    /* A key may be too long to have a record. */
    if (status == FORE_OK || status == FORE_NOT_FOUND || status == FORE_INVALID)
        return status == FORE_OK ? FORE_OK : FORE_NOT_FOUND;
    return fore_error_wrap(error, status, RECORDS_FOLDER "/%s", key);
}

enum fore_status fore_moved_write(struct fore_stores *stores, struct fore_roots roots,
                                  const char *key, const struct fore_moved *moved,
                                  struct fore_error *error)
{
    char checksum[2 * sizeof moved->checksum + 1];
    char *copy_url = fore_url_join(roots.cold, key);

    if (copy_url == NULL)
        return fore_fail_memory(error);

    snprintf(checksum, sizeof checksum, "%016" PRIx64, moved->checksum);

    json_t *members = json_pack(
        "{s:o, s:o, s:o, s:o, s:s, s:I, s:I}", "url", fore_json_text(fore_url_show(copy_url).text),
        "original", describe(&moved->original), "copy", describe(&moved->copy), "metadata",
        fore_json_of_bytes(fore_buffer_text(&moved->metadata)), "xxh3", checksum, "written_ns",
        (json_int_t)moved->written_ns, "moved_ns", (json_int_t)moved->moved_ns);

    free(copy_url);
    return fore_document_put(stores, fore_moved_url(roots.origin, key), RECORD_FORMAT, members,
                             true, error);
}

/* Removes the folders between the root and the object that are empty. Spoils the URL. */
static void prune(struct fore_stores *stores, char *url, const char *key)
{
    struct fore_error ignored;

    for (const char *slash = key; fore_store_has_folders(url) && (slash = strchr(slash, '/'));
         slash++) {
        *strrchr(url, '/') = 0;
        if (fore_store_remove_folder(stores, url, &ignored) != FORE_OK)
            break;
    }
}

enum fore_status fore_moved_remove(struct fore_stores *stores, struct fore_roots roots,
                                   const char *key, const struct fore_moved *moved,
                                   struct fore_error *error)
{
    char *copy = fore_url_join(roots.cold, key);
    char *record = fore_moved_url(roots.origin, key);
    enum fore_status status = copy != NULL && record != NULL
                                  ? fore_store_remove_version(stores, copy, &moved->copy, error)
                                  : fore_fail_memory(error);

    /* What lies there now is not this record's. */
    if (status == FORE_OK || status == FORE_CHANGED)
        status = fore_store_remove(stores, record, error);

    if (status == FORE_OK) {
        prune(stores, copy, key);
        prune(stores, record, key);
    }

    free(copy);
    free(record);
    return status;
}

enum fore_status fore_signpost_write(struct fore_stores *stores, const char *folder, const char *to,
                                     bool stands_alone, struct fore_error *error)
{
    json_t *members =
        json_pack("{s:o, s:b}", "url", fore_json_of_bytes(to), "stands_alone", stands_alone);

    return fore_document_put(stores, fore_url_join(folder, FORE_SIGNPOST_NAME), SIGNPOST_FORMAT,
                             members, false, error);
}

enum fore_status fore_signpost_read(struct fore_stores *stores, char *url, char **to,
                                    struct fore_error *error)
{
    json_t *document;
    enum fore_status status = fore_document_get(stores, url, SIGNPOST_FORMAT,
                                                FORE_DOCUMENT_SMALL_BYTES, &document, error);

    *to = fore_json_bytes(json_object_get(document, "url"));
    json_decref(document);

    return status == FORE_OK && *to == NULL ? fore_fail(error, FORE_CORRUPT, "it names no place")
                                            : status;
}

static enum fore_status read_signpost(const json_t *document, char **to, struct fore_error *error)
{
    char *url = fore_json_bytes(json_object_get(document, "url"));
    enum fore_status status = FORE_OK;

    if (url == NULL || fore_store_check_writable(url, error) != FORE_OK) {
        status = fore_fail(error, FORE_CORRUPT, FORE_SIGNPOST_NAME " names no place");
    } else if (to != NULL && json_is_true(json_object_get(document, "stands_alone"))) {
        *to = url;
        url = NULL;
    } else {
        status = fore_fail(error, FORE_UNSUPPORTED,
                           "a lifecycle rule has moved it to %s; nodes whose mount has that "
                           "cold_store still serve it under its old name (see FOREFEED_NODES)",
                           fore_url_show(url).text);
    }

    free(url);
    return status;
}

enum fore_status fore_signpost_follow(struct fore_stores *stores, const char *folder, char **to,
                                      struct fore_error *error)
{
    struct fore_error cause;
    json_t *document;

    /* No rule changes a store that cannot be written. */
    if (fore_store_check_writable(folder, &cause) != FORE_OK)
        return FORE_NOT_FOUND;

    enum fore_status status =
        fore_document_get(stores, fore_url_join(folder, FORE_SIGNPOST_NAME), SIGNPOST_FORMAT,
                          FORE_DOCUMENT_SMALL_BYTES, &document, &cause);

    if (status == FORE_OK)
        status = read_signpost(document, to, error);
    else if (status == FORE_DENIED || status == FORE_INVALID)
        status = FORE_NOT_FOUND;
    else if (status != FORE_NOT_FOUND)
        fore_error_format(error, FORE_SIGNPOST_NAME ": %s", cause.message);

    json_decref(document);
    return status;
}
