/* Lists a mount. The pending writes are looked at before the origin is, so one that is delivered in
 * between shows in both rather than in neither. For the same reason, moved objects come last. */

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "namespace/backlog.h"
#include "namespace/detour.h"
#include "namespace/register.h"
#include "store/url.h"

/* In UTF-8. */
#define LAST_CHARACTER "\xf4\x8f\xbf\xbd"

struct cursor {
    const struct fore_page *page;
    size_t place;
    const char *name;
    struct fore_object_info info;
};

static void advance(struct cursor *cursor)
{
    cursor->name = fore_page_next(cursor->page, &cursor->place, &cursor->info);
}

/* A folder is empty for a moment while a pending write is delivered to it. */
static bool is_being_filled(const char *stored, const char *pending)
{
    size_t length = strlen(stored);

    return stored[length - 1] == '/' && strncmp(stored, pending, length) == 0;
}

static int compare(const struct cursor *own, const struct cursor *other, bool has_folders)
{
    if (own->name == NULL || other->name == NULL)
        return own->name == NULL ? 1 : -1;

    return has_folders && is_being_filled(other->name, own->name) ? 0
                                                                  : strcmp(own->name, other->name);
}

/* Returns whether any are left over. If the origin has more, its page is full, and so is this.
 * `origin_wins` says who describes a name that both have. */
static bool merge(const struct fore_page *pending, const struct fore_page *stored, size_t limit,
                  bool has_folders, bool origin_wins, struct fore_page *page)
{
    struct cursor own = {.page = pending};
    struct cursor other = {.page = stored};

    advance(&own);
    advance(&other);

    for (size_t count = 0; count < limit && (own.name != NULL || other.name != NULL); count++) {
        int order = compare(&own, &other, has_folders);
        struct cursor *first = order <= 0 ? &own : &other;
        bool is_outdated = origin_wins && order == 0 && strcmp(own.name, other.name) == 0;

        fore_page_add(page, first->name, is_outdated ? &other.info : &first->info);
        advance(first);
        if (order == 0)
            advance(&other);
    }
    return own.name != NULL || other.name != NULL;
}

static void learn(struct fore_namespace *space, const struct fore_mount *mount,
                  const struct fore_page *page, uint64_t asked_ns)
{
    struct cursor cursor = {.page = page};
    struct fore_error ignored;

    for (advance(&cursor); cursor.name != NULL; advance(&cursor)) {
        struct fore_target target;
        enum fore_status status =
            fore_target_init(&target, (struct fore_location){mount, cursor.name}, &ignored);

        fore_target_add_cold_store(&target, mount);
        if (status == FORE_OK && cursor.name[strlen(cursor.name) - 1] != '/')
            fore_register_learn(space->known, &target, &cursor.info, asked_ns);
        fore_target_fini(&target);
    }
}

/* No key starts with a prefix whose folders could not be part of one. */
static bool could_have_keys(const struct fore_mount *mount, const char *prefix)
{
    const char *slash = strrchr(prefix, '/');
    char folders[FORE_KEY_BYTES_MAX + 1];
    struct fore_error ignored;

    if (strlen(prefix) > FORE_KEY_BYTES_MAX)
        return false;
    if (slash == NULL)
        return true;

    snprintf(folders, sizeof folders, "%.*s", (int)(slash + 1 - prefix), prefix);
    return fore_location_check((struct fore_location){mount, folders}, &ignored) == FORE_OK;
}

/* Adds what is not the lifecycle rules' own. Leaves in `after` where the next page starts, which is
 * past the rest of a folder of theirs. */
static void add_visible(const struct fore_page *found, struct fore_page *page, size_t *room,
                        struct fore_buffer *after)
{
    struct cursor cursor = {.page = found};

    for (advance(&cursor); cursor.name != NULL; advance(&cursor)) {
        const char *reserved_end = fore_key_find_reserved(cursor.name);

        fore_buffer_clear(after);

        if (reserved_end != NULL && *reserved_end == '/') {
            fore_buffer_print(after, "%.*s/" LAST_CHARACTER, (int)(reserved_end - cursor.name),
                              cursor.name);
            if (strcmp(cursor.name, fore_buffer_text(after)) < 0)
                continue;
            fore_buffer_clear(after);
        }

        fore_buffer_print(after, "%s", cursor.name);
        if (reserved_end == NULL) {
            fore_page_add(page, cursor.name, &cursor.info);
            --*room;
        }
    }
}

static enum fore_status browse_origin(struct fore_namespace *space, const char *root,
                                      const struct fore_browsing *browsing, struct fore_page *page,
                                      bool *more, struct fore_error *error)
{
    struct fore_browsing rest = *browsing;
    struct fore_page found = {0};
    struct fore_buffer after = {0};
    enum fore_status status;

    do {
        status = fore_store_browse(space->stores, root, &rest, &found, more, error);
        if (status == FORE_OK)
            add_visible(&found, page, &rest.limit, &after);
        if (page->entries.failed || after.failed)
            status = fore_fail_memory(error);
        rest.after = fore_buffer_text(&after);
    } while (status == FORE_OK && *more && rest.limit > 0);

    fore_buffer_fini(&after);
    fore_page_fini(&found);
    return status;
}

/* Replaces the page of the origin's objects with one that has the moved ones too. */
static enum fore_status add_moved(struct fore_namespace *space, const struct fore_mount *mount,
                                  const struct fore_browsing *browsing, struct fore_page *stored,
                                  bool *more, struct fore_error *error)
{
    struct fore_page moved = {0};
    struct fore_page both = {0};
    bool more_moved;
    enum fore_status status =
        fore_detour_browse(space, mount, browsing, &moved, &more_moved, error);

    if (status == FORE_OK && moved.entries.length > 0) {
        *more |= merge(&moved, stored, browsing->limit, fore_store_has_folders(mount->url), true,
                       &both) ||
                 more_moved;
        fore_page_fini(stored);
        *stored = both;
    }

    fore_page_fini(&moved);
    return stored->entries.failed ? fore_fail_memory(error) : status;
}

enum fore_status fore_namespace_list(struct fore_namespace *space, const struct fore_mount *mount,
                                     const struct fore_browsing *browsing, bool remember,
                                     struct fore_page *page, bool *more, struct fore_error *error)
{
    struct fore_page pending = {0};
    struct fore_page stored = {0};
    uint64_t asked_ns = fore_now_ns();

    *more = false;
    fore_buffer_clear(&page->entries);

    if (!could_have_keys(mount, browsing->prefix))
        return FORE_OK;

    char *root = fore_mount_root(mount);
    if (root == NULL)
        return fore_fail_memory(error);

    fore_backlog_browse(space->backlog, root, browsing, &pending);

    fore_note_waiting(true);
    enum fore_status status = browse_origin(space, root, browsing, &stored, more, error);

    if (status == FORE_OK && remember)
        learn(space, mount, &stored, asked_ns);
    if (status == FORE_OK)
        status = add_moved(space, mount, browsing, &stored, more, error);
    fore_note_waiting(false);

    if (status == FORE_OK &&
        merge(&pending, &stored, browsing->limit, fore_store_has_folders(root), false, page))
        *more = true;
    if (status == FORE_OK && (page->entries.failed || pending.entries.failed))
        status = fore_fail_memory(error);

    fore_page_fini(&pending);
    fore_page_fini(&stored);
    free(root);
    return status;
}
