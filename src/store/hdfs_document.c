/* The JSON documents that WebHDFS sends. One that cannot be understood counts as a failure that may
 * pass. A listing's cursor is a stack of places still to read, each "FOLDER/AFTER" and a zero. */

#include "store/hdfs_document.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "format/percent.h"
#include "net/reply.h"
#include "store/file.h"
#include "store/metadata.h"

static const struct meaning {
    const char *name;
    enum fore_status status;
    const char *text;
} meanings[] = {
    {"StandbyException", FORE_UNAVAILABLE, "no NameNode is active"},
    {"ObserverRetryOnActiveException", FORE_UNAVAILABLE, "no NameNode is active"},
    {"SafeModeException", FORE_UNAVAILABLE, "the NameNode is in safe mode"},
    {"RetriableException", FORE_UNAVAILABLE, "the NameNode is not ready"},
    {"InvalidToken", FORE_DENIED, "access denied: the delegation token is not valid"},
    {"FileNotFoundException", FORE_NOT_FOUND, "no such file"},
    {"ParentNotDirectoryException", FORE_NOT_FOUND, "a part of the path is not a folder"},
    {"FileAlreadyExistsException", FORE_EXISTS, "it already exists"},
    {"AccessControlException", FORE_DENIED, "access denied"},
    {"AuthorizationException", FORE_DENIED, "access denied"},
    {"SecurityException", FORE_DENIED, "access denied"},
    {"InvalidPathException", FORE_INVALID, "HDFS does not allow this name"},
    {"PathComponentTooLongException", FORE_INVALID, "HDFS does not allow this name"},
    {"DSQuotaExceededException", FORE_IO, "the quota is used up"},
    {"NSQuotaExceededException", FORE_IO, "the quota is used up"},
    {"QuotaByStorageTypeExceededException", FORE_IO, "the quota is used up"},
    {"PathIsNotEmptyDirectoryException", FORE_IO, "it is a folder, not a file"},
};

static json_t *load(struct fore_view document)
{
    return json_loadb((const char *)document.data, document.length, 0, NULL);
}

static const char *text_in(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));

    return text != NULL ? text : "";
}

static enum fore_status fail_unclear(struct fore_error *error, const char *what)
{
    return fore_fail(error, FORE_UNAVAILABLE, "the server's reply is not a WebHDFS %s", what);
}

struct fore_hdfs_exception fore_hdfs_exception_parse(struct fore_view document)
{
    struct fore_hdfs_exception found;
    json_t *root = load(document);
    const json_t *remote = json_object_get(root, "RemoteException");

    fore_reply_quote(found.name, sizeof found.name, text_in(remote, "exception"));
    fore_reply_quote(found.message, sizeof found.message, text_in(remote, "message"));
    json_decref(root);

    /* What follows is a Java stack trace, or a request's token. */
    for (const char *const *end = FORE_NAMES("  at ", "delegation=", "\"delegation\"");
         *end != NULL; end++) {
        char *place = strstr(found.message, *end);

        if (place != NULL)
            *place = 0;
    }
    return found;
}

/* Only these two wrap others. Elsewhere the name in a message might be part of a file's name. */
bool fore_hdfs_exception_is(const struct fore_hdfs_exception *found, const char *name)
{
    bool wrapper =
        strcmp(found->name, "SecurityException") == 0 || strcmp(found->name, "InvalidToken") == 0;

    return strcmp(found->name, name) == 0 || (wrapper && strstr(found->message, name) != NULL);
}

static enum fore_status explain_name(unsigned code, const struct fore_hdfs_exception *found,
                                     struct fore_error *error)
{
    /* Hadoop counts a path that leads through a file as a matter of permission. */
    if (strcmp(found->name, "AccessControlException") == 0 &&
        strstr(found->message, "is not a directory") != NULL)
        return fore_fail(error, FORE_NOT_FOUND, "a part of the path is not a folder");

    for (size_t i = 0; i < FORE_COUNT_OF(meanings); i++) {
        if (fore_hdfs_exception_is(found, meanings[i].name))
            return fore_fail(error, meanings[i].status, "%s", meanings[i].text);
    }

    /* Every other IOException comes as 403, such as one for a DataNode that is down. */
    if (code == FORE_HTTP_FORBIDDEN && found->name[0] != 0)
        return fore_fail(error, FORE_UNAVAILABLE, "HDFS failed");
    if (code == FORE_HTTP_NOT_FOUND && found->name[0] == 0)
        return fore_fail(error, FORE_UNSUPPORTED, "the server does not offer WebHDFS (404)");

    return fore_reply_fail(code, error);
}

enum fore_status fore_hdfs_exception_explain(unsigned code, const struct fore_hdfs_exception *found,
                                             struct fore_error *error)
{
    enum fore_status status = explain_name(code, found, error);

    if (found->name[0] != 0)
        fore_error_append(error, " (%s: %s)", found->name, found->message);
    return status;
}

/* A file that takes another's place has a new id, and one that is appended to has a new size. */
static bool describe(const json_t *entry, struct fore_object_info *info)
{
    const json_t *length = json_object_get(entry, "length");
    json_int_t modified_ms = json_integer_value(json_object_get(entry, "modificationTime"));

    if (!json_is_integer(length) || json_integer_value(length) < 0)
        return false;

    *info = (struct fore_object_info){.size_bytes = (uint64_t)json_integer_value(length)};
    info->modified_ns = modified_ms > 0 ? (uint64_t)modified_ms * FORE_MILLISECOND_NS : 0;
    snprintf(info->version, sizeof info->version, "%" PRIu64 "-%lld-%lld", info->size_bytes,
             modified_ms, json_integer_value(json_object_get(entry, "fileId")));
    return true;
}

enum fore_status fore_hdfs_status_parse(struct fore_view document, struct fore_object_info *info,
                                        struct fore_error *error)
{
    json_t *root = load(document);
    const json_t *entry = json_object_get(root, "FileStatus");
    enum fore_status status = FORE_OK;

    if (strcmp(text_in(entry, "type"), "DIRECTORY") == 0)
        status = fore_fail(error, FORE_NOT_FOUND, "it is a folder, not a file");
    else if (!describe(entry, info))
        status = fail_unclear(error, "file status");

    json_decref(root);
    return status;
}

bool fore_hdfs_is_folder(struct fore_view document)
{
    json_t *root = load(document);
    bool is_folder = strcmp(text_in(json_object_get(root, "FileStatus"), "type"), "DIRECTORY") == 0;

    json_decref(root);
    return is_folder;
}

uint64_t fore_hdfs_factor_of(struct fore_view document)
{
    json_t *root = load(document);
    const json_t *entry = json_object_get(root, "FileStatus");
    json_int_t factor = json_integer_value(json_object_get(entry, "replication"));
    bool is_coded = json_is_true(json_object_get(entry, "ecBit"));

    json_decref(root);
    return factor > 0 && !is_coded ? (uint64_t)factor : 0;
}

static void decode_metadata(const char *value, struct fore_buffer *metadata)
{
    struct fore_buffer escaped = {0};
    struct fore_buffer text = {0};
    size_t length = strnlen(value, strlen("0x") + (size_t)2 * FORE_METADATA_MAX_BYTES);

    for (size_t i = strlen("0x"); i + 2 <= length; i += 2)
        fore_buffer_print(&escaped, "%%%.2s", value + i);

    fore_percent_decode(&text, fore_buffer_view(&escaped), false);
    fore_metadata_of_text(fore_buffer_view(&text), metadata);

    metadata->failed |= escaped.failed || text.failed;
    fore_buffer_fini(&escaped);
    fore_buffer_fini(&text);
}

enum fore_status fore_hdfs_metadata_parse(struct fore_view document, struct fore_buffer *metadata,
                                          struct fore_error *error)
{
    json_t *root = load(document);
    const json_t *attributes = json_object_get(root, "XAttrs");
    bool understood = attributes != NULL;

    for (size_t i = 0; i < json_array_size(attributes); i++) {
        const json_t *attribute = json_array_get(attributes, i);

        if (strcmp(text_in(attribute, "name"), FORE_METADATA_ATTRIBUTE) == 0)
            decode_metadata(text_in(attribute, "value"), metadata);
    }

    json_decref(root);

    if (metadata->failed)
        return fore_fail_memory(error);
    return understood ? FORE_OK : fail_unclear(error, "list of attributes");
}

bool fore_hdfs_is_false(struct fore_view document)
{
    json_t *root = load(document);
    bool is_false = json_is_false(json_object_get(root, "boolean"));

    json_decref(root);
    return is_false;
}

enum fore_status fore_hdfs_token_parse(struct fore_view document, struct fore_buffer *token,
                                       struct fore_error *error)
{
    json_t *root = load(document);
    bool understood = json_is_object(root) || json_is_null(root);

    fore_buffer_print(token, "%s", text_in(json_object_get(root, "Token"), "urlString"));
    json_decref(root);

    if (token->failed)
        return fore_fail_memory(error);
    return understood ? FORE_OK : fail_unclear(error, "token");
}

static size_t start_of_top(const struct fore_buffer *cursor)
{
    size_t start = cursor->length > 0 ? cursor->length - 1 : 0;

    while (start > 0 && cursor->data[start - 1] != 0)
        start--;
    return start;
}

struct fore_hdfs_place fore_hdfs_place_of(const struct fore_page *page)
{
    const char *top = fore_buffer_text(&page->cursor) + start_of_top(&page->cursor);
    const char *slash = strrchr(top, '/');
    size_t length = slash != NULL ? (size_t)(slash - top) + 1 : 0;

    return (struct fore_hdfs_place){{(const uint8_t *)top, length}, top + length};
}

void fore_hdfs_listing_skip(struct fore_page *page)
{
    page->cursor.length = start_of_top(&page->cursor);

    if (page->cursor.data != NULL)
        page->cursor.data[page->cursor.length] = 0;
}

static void add_to_level(const char *type, struct fore_buffer *name, struct fore_object_info info,
                         struct fore_page *page)
{
    if (strcmp(type, "DIRECTORY") == 0) {
        fore_buffer_print(name, "/");
        info = (struct fore_object_info){.modified_ns = info.modified_ns};
    } else if (strcmp(type, "FILE") != 0) {
        return;
    }

    if (!name->failed && fore_browsing_reaches(page->browsing, fore_buffer_text(name)))
        fore_page_add(page, fore_buffer_text(name), &info);
}

/* A file that is listed as if it were a folder has one entry, with no name. */
static bool add_entry(const json_t *entry, struct fore_view folder, struct fore_page *page,
                      struct fore_buffer *places)
{
    const char *name = text_in(entry, "pathSuffix");
    const char *type = text_in(entry, "type");
    struct fore_buffer path = {0};
    struct fore_object_info info;

    if (!describe(entry, &info) || strchr(name, '/') != NULL || strcmp(name, ".") == 0 ||
        strcmp(name, "..") == 0)
        return false;

    bool partial = fore_name_is_partial(name);

    page->level.found &= name[0] != 0;
    if (name[0] == 0 || (partial && !page->leftovers))
        return true;

    fore_buffer_print(&path, "%.*s%s", FORE_VIEW_ARGUMENTS(folder), name);

    if (page->browsing != NULL)
        add_to_level(type, &path, info, page);
    else if (strcmp(type, "DIRECTORY") == 0 && !partial)
        fore_buffer_print(places, "%s/%c", fore_buffer_text(&path), 0);
    else if (page->leftovers ? partial : strcmp(type, "FILE") == 0)
        fore_page_add(page, fore_buffer_text(&path), &info);

    places->failed |= path.failed;
    fore_buffer_fini(&path);
    return true;
}

static bool holds_object(const json_t *entries)
{
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);

        if (strcmp(text_in(entry, "type"), "DIRECTORY") != 0 &&
            !fore_name_is_partial(text_in(entry, "pathSuffix")))
            return true;
    }
    return false;
}

static enum fore_status read_listing(const json_t *root, struct fore_page *page,
                                     struct fore_buffer *places, struct fore_error *error)
{
    struct fore_hdfs_place place = fore_hdfs_place_of(page);
    const json_t *batch = json_object_get(root, "DirectoryListing");
    const json_t *holder = batch != NULL ? json_object_get(batch, "partialListing") : root;
    const json_t *entries = json_object_get(json_object_get(holder, "FileStatuses"), "FileStatus");
    const char *last = "";

    if (!json_is_array(entries))
        return fail_unclear(error, "listing");

    page->level.found = true;

    /* Removing a folder that is really a file, or holds one, would lose it or be refused. */
    if (page->leftovers && place.after[0] == 0 && !holds_object(entries))
        fore_page_add(page, (const char *)place.folder.data, &(struct fore_object_info){0});

    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);

        last = text_in(entry, "pathSuffix");
        if (!add_entry(entry, place.folder, page, places))
            return fail_unclear(error, "listing");
    }

    if (json_integer_value(json_object_get(batch, "remainingEntries")) > 0) {
        if (last[0] == 0 || strcmp(last, place.after) == 0)
            return fore_fail(error, FORE_UNSUPPORTED,
                             "the server's listing has more pages, but does not move on");

        fore_buffer_print(places, "%.*s%s%c", FORE_VIEW_ARGUMENTS(place.folder), last, 0);
    }

    return places->failed || page->entries.failed ? fore_fail_memory(error) : FORE_OK;
}

enum fore_status fore_hdfs_listing_parse(struct fore_view document, struct fore_page *page,
                                         struct fore_error *error)
{
    struct fore_buffer places = {0};
    json_t *root = load(document);

    fore_buffer_clear(&page->entries);

    enum fore_status status = read_listing(root, page, &places, error);

    if (status == FORE_OK) {
        fore_hdfs_listing_skip(page);
        fore_buffer_append(&page->cursor, fore_buffer_text(&places), places.length);
    }

    json_decref(root);
    fore_buffer_fini(&places);
    return page->cursor.failed ? fore_fail_memory(error) : status;
}
