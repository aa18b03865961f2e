/* Mounts and keys. A key is refused rather than tidied, so that it names one object or none. */

#include "namespace/mount.h"

#include <stdlib.h>

#include "base/clock.h"
#include "store/file.h"
#include "store/moved.h"
#include "store/tree.h"
#include "store/url.h"

#define S3_PREFIX "s3://"

struct fore_mount *fore_mounts_copy(struct fore_region *memory, const struct fore_mount *mounts,
                                    size_t count)
{
    struct fore_mount *copies = fore_region_copy(memory, mounts, count * sizeof *mounts);

    for (size_t i = 0; copies != NULL && i < count; i++) {
        copies[i].name = fore_region_text(memory, mounts[i].name);
        copies[i].url = fore_region_text(memory, mounts[i].url);
        if (copies[i].name == NULL || copies[i].url == NULL)
            return NULL;
    }
    return copies;
}

uint64_t fore_mount_default_freshness_ns(const char *url)
{
    return (fore_url_is_path(url) ? 1 : 60) * FORE_SECOND_NS;
}

static enum fore_status check_cold_store(const struct fore_mount *mount, const char *url,
                                         struct fore_error *error)
{
    if (strlen(url) >= sizeof mount->cold_store)
        return fore_fail(error, FORE_INVALID, "its URL must be shorter than %d bytes",
                         FORE_COLD_STORE_BYTES);
    if (fore_url_has_secrets(url))
        return fore_fail(error, FORE_INVALID,
                         "its URL is written to the origin, so it may have no password or query");
    if (fore_folder_holds(mount->url, url) || fore_folder_holds(url, mount->url))
        return fore_fail(error, FORE_INVALID, "it must lie apart from the mount's own URL");

    return fore_store_check_writable(url, error);
}

enum fore_status fore_mount_set_cold_store(struct fore_mount *mount, const char *text,
                                           struct fore_error *error)
{
    char *url = NULL;
    enum fore_status status = fore_url_normalize(text, &url, error);

    if (status == FORE_OK)
        status = check_cold_store(mount, url, error);
    if (status == FORE_OK)
        memcpy(mount->cold_store, url, strlen(url) + 1);

    free(url);
    return status == FORE_OK ? FORE_OK : fore_error_wrap(error, status, "the cold store");
}

static bool is_dots(const char *part, size_t length)
{
    return (length == 1 || length == 2) && strspn(part, ".") >= length;
}

/* Some servers take a backslash for a slash, and trim spaces, before they resolve a name. */
static bool could_climb(const char *key)
{
    for (const char *part = key;; part++) {
        size_t length = strcspn(part, "/\\");
        const char *start = part + strspn(part, " \t");
        const char *end = part + length;

        while (end > start && (end[-1] == ' ' || end[-1] == '\t'))
            end--;
        if (is_dots(start, (size_t)(end - start)))
            return true;

        part += length;
        if (*part == 0)
            return false;
    }
}

enum fore_status fore_location_check(struct fore_location location, struct fore_error *error)
{
    const char *key = location.key;
    bool is_s3 = strncmp(location.mount->url, S3_PREFIX, strlen(S3_PREFIX)) == 0;

    if (key[0] == 0)
        return fore_fail(error, FORE_INVALID, "the key is empty");
    if (strlen(key) > FORE_KEY_BYTES_MAX)
        return fore_fail(error, FORE_INVALID, "the key is longer than %d bytes",
                         FORE_KEY_BYTES_MAX);
    if (could_climb(key))
        return fore_fail(error, FORE_INVALID, "no part of a key may be . or ..");
    if (fore_key_find_reserved(key) != NULL)
        return fore_fail(error, FORE_INVALID,
                         "the name " FORE_LIFECYCLE_FOLDER
                         " is for the records of lifecycle rules");
    if (is_s3)
        return FORE_OK;

    if (key[0] == '/' || strstr(key, "//") != NULL)
        return fore_fail(error, FORE_INVALID, "on this store, no part of a key may be empty");
    if (fore_name_is_partial(key) || strstr(key, "/" FORE_PARTIAL_PREFIX) != NULL)
        return fore_fail(error, FORE_INVALID,
                         "names that start with " FORE_PARTIAL_PREFIX " are for unfinished files");
    return FORE_OK;
}

bool fore_location_is_folder(struct fore_location location)
{
    const char *slash = strrchr(location.key, '/');

    return slash != NULL && slash[1] == 0 && fore_store_has_folders(location.mount->url);
}

char *fore_confined_root(const char *url)
{
    if (!fore_url_is_path(url))
        return strdup(url);

    return fore_string_format("%s/.", strcmp(url, "/") == 0 ? "" : url);
}

char *fore_mount_root(const struct fore_mount *mount)
{
    return fore_confined_root(mount->url);
}

enum fore_status fore_location_locate(struct fore_location location, char **url,
                                      struct fore_error *error)
{
    enum fore_status status = fore_location_check(location, error);
    char *root = status == FORE_OK ? fore_mount_root(location.mount) : NULL;

    *url = root != NULL ? fore_url_join(root, location.key) : NULL;
    free(root);
    return status == FORE_OK && *url == NULL ? fore_fail_memory(error) : status;
}

char *fore_mount_key_of(const struct fore_mount *mount, const char *url)
{
    return strcmp(mount->url, url) == 0 ? strdup("") : fore_url_relative(mount->url, url);
}
