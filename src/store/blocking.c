/* Store operations for a thread that can wait. None returns while a request of its own is left. */

#include "store/blocking.h"

#include <inttypes.h>

#include "base/observer.h"
#include "store/group.h"
#include "store/page.h"

enum fore_status fore_store_run(struct fore_stores *stores, struct fore_request *requests,
                                size_t count, size_t *failed, struct fore_error *error)
{
    struct fore_group group;
    struct fore_request *latest = requests;
    enum fore_status status = FORE_OK;
    size_t submitted = 0;

    fore_group_init(&group, stores);

    while (status == FORE_OK && (submitted < count || group.count > 0)) {
        if (submitted < count && group.count < FORE_GROUP_MAX) {
            latest = &requests[submitted++];
            status = fore_group_submit(&group, latest, error);
        } else {
            status = fore_group_take(&group, &latest, error);
        }
    }

    fore_group_fini(&group);

    if (status != FORE_OK && failed != NULL)
        *failed = (size_t)(latest - requests);
    return status;
}

enum fore_status fore_store_stat(struct fore_stores *stores, const char *url,
                                 struct fore_object_info *info, struct fore_error *error)
{
    struct fore_request request = {.operation = FORE_STAT, .url = url};
    enum fore_status status = fore_store_run(stores, &request, 1, NULL, error);

    *info = request.info;
    return status;
}

enum fore_status fore_store_get(struct fore_stores *stores, const char *url, uint64_t limit_bytes,
                                bool impatient, struct fore_buffer *content,
                                struct fore_error *error)
{
    struct fore_request request = {.operation = FORE_GET,
                                   .url = url,
                                   .result = content,
                                   .limit_bytes = limit_bytes,
                                   .impatient = impatient};
    enum fore_status status = fore_store_run(stores, &request, 1, NULL, error);

    if (status != FORE_OK)
        fore_buffer_clear(content);
    return status;
}

enum fore_status fore_store_read_up_to(struct fore_stores *stores, const char *url,
                                       const struct fore_object_info *info,
                                       struct fore_buffer *head, uint64_t end,
                                       struct fore_error *error)
{
    uint64_t offset = head->length;

    if (end <= offset)
        return FORE_OK;

    struct iovec part = {fore_buffer_extend(head, end - offset), end - offset};
    struct fore_request request = {
        .operation = FORE_READ,
        .url = url,
        .offset = offset,
        .parts = &part,
        .part_count = 1,
        .version = info->version[0] != 0 ? info->version : NULL,
    };

    return part.iov_base != NULL ? fore_store_run(stores, &request, 1, NULL, error)
                                 : fore_fail_memory(error);
}

enum fore_status fore_store_put(struct fore_stores *stores, const char *url,
                                struct fore_view content, bool exclusive, struct fore_error *error)
{
    struct fore_request request = {
        .operation = FORE_PUT, .url = url, .content = content, .exclusive = exclusive};

    return fore_store_run(stores, &request, 1, NULL, error);
}

enum fore_status fore_store_remove(struct fore_stores *stores, const char *url,
                                   struct fore_error *error)
{
    struct fore_request request = {.operation = FORE_REMOVE, .url = url};

    return fore_store_run(stores, &request, 1, NULL, error);
}

static enum fore_status visit_page(const struct fore_page *page, fore_list_visit *visit,
                                   void *context, struct fore_error *error)
{
    struct fore_object_info info;
    enum fore_status status = FORE_OK;
    size_t place = 0;

    while (status == FORE_OK) {
        const char *name = fore_page_next(page, &place, &info);

        if (name == NULL)
            break;
        status = visit(context, name, &info, error);
    }
    return status;
}

enum fore_status fore_store_list(struct fore_stores *stores, const char *folder,
                                 fore_list_visit *visit, void *context, struct fore_error *error)
{
    struct fore_page page = {0};
    struct fore_request request = {.operation = FORE_LIST, .url = folder, .page = &page};
    enum fore_status status;

    do {
        status = fore_store_run(stores, &request, 1, NULL, error);
        if (status == FORE_OK)
            status = visit_page(&page, visit, context, error);
    } while (status == FORE_OK && page.cursor.length > 0);

    if (status == FORE_OK && page.broken_link_count > 0)
        fore_warn("%" PRIu64 " links lead nowhere and are left out, such as %s",
                  page.broken_link_count, fore_buffer_text(&page.first_broken_link));

    fore_page_fini(&page);
    return status;
}
