/* Changes to one version of an object. */

#include "store/guarded.h"

#include "base/clock.h"
#include "store/blocking.h"
#include "store/version.h"

/* A listing and a header may round one time to different seconds. */
#define ROUNDING_NS FORE_SECOND_NS

bool fore_object_is_as_examined(const struct fore_object_info *found,
                                const struct fore_object_info *examined)
{
    return examined->version[0] != 0 && strcmp(found->version, examined->version) == 0 &&
           found->size_bytes == examined->size_bytes &&
           found->modified_ns <= examined->modified_ns + ROUNDING_NS;
}

enum fore_status fore_store_confirm(struct fore_stores *stores, const char *url,
                                    const struct fore_object_info *examined,
                                    struct fore_buffer *metadata, struct fore_error *error)
{
    struct fore_request request = {.operation = FORE_STAT, .url = url, .found_metadata = metadata};
    enum fore_status status = fore_store_run(stores, &request, 1, NULL, error);

    if (status == FORE_OK && !fore_object_is_as_examined(&request.info, examined))
        return fore_fail(error, FORE_CHANGED, "it has been written since it was examined");
    return status;
}

enum fore_status fore_store_remove_version(struct fore_stores *stores, const char *url,
                                           const struct fore_object_info *examined,
                                           struct fore_error *error)
{
    struct fore_request request = {
        .operation = FORE_REMOVE, .url = url, .version = examined->version};
    enum fore_status status = fore_store_confirm(stores, url, examined, NULL, error);

    if (status != FORE_OK)
        return status == FORE_NOT_FOUND ? FORE_OK : status;
    return fore_store_run(stores, &request, 1, NULL, error);
}

enum fore_status fore_store_change_class(struct fore_stores *stores, const char *url,
                                         const struct fore_object_info *examined,
                                         enum fore_storage_class storage_class,
                                         struct fore_object_info *changed, struct fore_error *error)
{
    struct fore_request request = {.operation = FORE_COPY,
                                   .url = url,
                                   .source = url,
                                   .version = examined->version,
                                   .limit_bytes = examined->size_bytes,
                                   .storage_class = storage_class};

    if (!fore_version_is_etag(examined->version))
        return fore_fail(error, FORE_UNSUPPORTED, "only an S3 object with an ETag has a class");

    enum fore_status status = fore_store_confirm(stores, url, examined, NULL, error);

    if (status == FORE_OK)
        status = fore_store_run(stores, &request, 1, NULL, error);
    if (status == FORE_OK)
        status = fore_store_stat(stores, url, changed, error);

    if (status == FORE_OK && strcmp(changed->version, request.info.version) != 0)
        return fore_fail(error, FORE_CHANGED, "it has been written since its class was changed");
    if (status == FORE_OK && changed->storage_class != storage_class)
        return fore_fail(error, FORE_UNSUPPORTED, "the server has not given it the class %s",
                         fore_storage_class_names[storage_class]);
    return status;
}
