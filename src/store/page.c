/* A page holds each entry as its size, time, class, version and name, the last two ended by a zero.
 */

#include "store/page.h"

void fore_page_fini(struct fore_page *page)
{
    fore_buffer_fini(&page->entries);
    fore_buffer_fini(&page->cursor);
    fore_buffer_fini(&page->upload_ids);
    fore_buffer_fini(&page->given_up_to);
    fore_buffer_fini(&page->first_broken_link);
}

void fore_page_add(struct fore_page *page, const char *name, const struct fore_object_info *info)
{
    fore_buffer_append(&page->entries, &info->size_bytes, sizeof info->size_bytes);
    fore_buffer_append(&page->entries, &info->modified_ns, sizeof info->modified_ns);
    fore_buffer_append(&page->entries, &(uint8_t){(uint8_t)info->storage_class}, 1);
    fore_buffer_append(&page->entries, info->version, strlen(info->version) + 1);
    fore_buffer_append(&page->entries, name, strlen(name) + 1);
}

const char *fore_page_next(const struct fore_page *page, size_t *place,
                           struct fore_object_info *info)
{
    if (*place >= page->entries.length)
        return NULL;

    const char *entry = fore_buffer_text(&page->entries) + *place;
    const char *storage_class = entry + sizeof info->size_bytes + sizeof info->modified_ns;
    const char *version = storage_class + 1;
    const char *name = version + strlen(version) + 1;

    memcpy(&info->size_bytes, entry, sizeof info->size_bytes);
    memcpy(&info->modified_ns, entry + sizeof info->size_bytes, sizeof info->modified_ns);
    memcpy(info->version, version, (size_t)(name - version));
    info->storage_class = (enum fore_storage_class)storage_class[0];

    *place += (size_t)(name - entry) + strlen(name) + 1;
    return name;
}
