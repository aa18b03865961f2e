/* Folders, renaming and copying, each as one request. */

#include "store/tree.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "store/backend.h"
#include "store/blocking.h"
#include "store/url.h"
#include "store/version.h"

static bool is_on(const struct fore_backend *backend, const char *url)
{
    return fore_backend_of(url) == backend;
}

bool fore_store_has_folders(const char *url)
{
    return is_on(&fore_file_backend, url) || is_on(&fore_hdfs_backend, url);
}

/* The length of the scheme and the bucket or hosts; 0 for a path. */
static size_t root_length(const char *url)
{
    const char *scheme_end = fore_url_is_path(url) ? NULL : strstr(url, "://");

    return scheme_end != NULL ? (size_t)(strchrnul(scheme_end + strlen("://"), '/') - url) : 0;
}

static enum fore_status change_folder(struct fore_stores *stores, const char *url, bool making,
                                      struct fore_error *error)
{
    struct fore_request request = {.operation = making ? FORE_MAKE_FOLDER : FORE_REMOVE_FOLDER,
                                   .url = url};

    if (!is_on(&fore_s3_backend, url))
        return fore_store_run(stores, &request, 1, NULL, error);

    /* A bucket has no mark. */
    if (url[root_length(url)] == 0)
        return FORE_OK;

    char *mark = fore_string_format("%s/", url);
    if (mark == NULL)
        return fore_fail_memory(error);

    enum fore_status status =
        making ? fore_store_put(stores, mark, fore_view_of_text(""), false, error)
               : fore_store_remove(stores, mark, error);

    free(mark);
    return status;
}

enum fore_status fore_store_make_folder(struct fore_stores *stores, const char *url,
                                        struct fore_error *error)
{
    return change_folder(stores, url, true, error);
}

enum fore_status fore_store_remove_folder(struct fore_stores *stores, const char *url,
                                          struct fore_error *error)
{
    return change_folder(stores, url, false, error);
}

enum fore_status fore_store_rename(struct fore_stores *stores, const char *from, const char *to,
                                   struct fore_error *error)
{
    struct fore_request request = {.operation = FORE_RENAME, .url = to, .source = from};

    if (!fore_store_has_folders(from))
        return fore_fail(error, FORE_UNSUPPORTED, "only files and HDFS can rename");
    if (strncmp(from, to, root_length(from) + strlen("/")) != 0)
        return fore_fail(error, FORE_UNSUPPORTED, "the new name is in another store");

    return fore_store_run(stores, &request, 1, NULL, error);
}

enum fore_status fore_store_copy(struct fore_stores *stores, const char *from,
                                 const struct fore_object_info *version, const char *to,
                                 const char *metadata, struct fore_object_info *copy,
                                 struct fore_error *error)
{
    struct fore_request request = {.operation = FORE_COPY,
                                   .url = to,
                                   .source = from,
                                   .version = version->version,
                                   .limit_bytes = version->size_bytes,
                                   .metadata = metadata};
    char etag[FORE_VERSION_BYTES];

    if (!is_on(&fore_s3_backend, from) || !is_on(&fore_s3_backend, to))
        return fore_fail(error, FORE_UNSUPPORTED, "only S3 can copy by itself");
    if (version->size_bytes > FORE_COPY_BYTES_MAX)
        return fore_fail(error, FORE_UNSUPPORTED, "S3 copies at most 5 GiB at once");
    if (!fore_version_of_etag(version->version, false, etag))
        return fore_fail(error, FORE_UNSUPPORTED, "S3 can name a version only by its ETag");

    enum fore_status status = fore_store_run(stores, &request, 1, NULL, error);

    *copy = request.info;
    return status;
}
