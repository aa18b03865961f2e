/* Removes, renames, and makes folders. These always go to the origin, whatever the mount's writes
 * do, and a pending write that they concern is held back meanwhile. */

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "namespace/backlog.h"
#include "namespace/detour.h"
#include "namespace/vacancy.h"
#include "namespace/writer.h"
#include "store/blocking.h"

#define DELIVERY_PATIENCE_NS (300 * FORE_SECOND_NS)
#define MOVED_AT_ONCE 1000

typedef enum fore_status folder_operation(struct fore_stores *stores, const char *url,
                                          struct fore_error *error);

static bool names_folder(const char *key)
{
    return key[0] != 0 && key[strlen(key) - 1] == '/';
}

static char *without_slash(const char *url)
{
    return strndup(url, strlen(url) - names_folder(url));
}

static enum fore_status change_folder(struct fore_namespace *space, const char *url,
                                      folder_operation *operation, struct fore_error *error)
{
    char *folder = without_slash(url);
    enum fore_status status =
        folder != NULL ? operation(space->stores, folder, error) : fore_fail_memory(error);

    fore_namespace_note_change(space, url);
    free(folder);
    return status;
}

/* FORE_EXISTS for what is in the folder although its origin does not have it. */
static enum fore_status check_nothing_elsewhere(struct fore_namespace *space,
                                                struct fore_location folder, const char *url,
                                                struct fore_error *error)
{
    bool has_moved;
    enum fore_status status = fore_detour_look_in(space, folder, &has_moved, error);

    if (status == FORE_OK && (has_moved || fore_backlog_await(space->backlog, url, 0) > 0))
        return fore_fail(error, FORE_EXISTS, "the folder is not empty");
    return status;
}

static enum fore_status remove_target(struct fore_namespace *space, struct fore_location location,
                                      const char *url, struct fore_error *error)
{
    uint64_t held;

    if (names_folder(url) && fore_store_has_folders(url)) {
        enum fore_status status = check_nothing_elsewhere(space, location, url, error);

        return status == FORE_OK ? change_folder(space, url, fore_store_remove_folder, error)
                                 : status;
    }

    enum fore_status status = fore_backlog_hold(space->backlog, url, &held, error);

    if (status == FORE_OK && !names_folder(url))
        status = fore_detour_remove_outdated(space, location, url, error);
    if (status == FORE_OK)
        status = fore_store_remove(space->stores, url, error);
    if (status == FORE_OK && !names_folder(url))
        status = fore_detour_remove(space, location, error);

    fore_backlog_release(space->backlog, url, held, status == FORE_OK);
    return status;
}

enum fore_status fore_namespace_remove(struct fore_namespace *space, struct fore_location location,
                                       struct fore_error *error)
{
    struct fore_target target;
    enum fore_status status = fore_target_init_writable(&target, location, error);

    if (status == FORE_OK)
        status = remove_target(space, location, target.url, error);

    fore_target_fini(&target);
    return status;
}

void fore_namespace_prune(struct fore_namespace *space, struct fore_location location)
{
    char key[FORE_KEY_BYTES_MAX + 1];
    struct fore_error ignored;

    if (!fore_store_has_folders(location.mount->url))
        return;

    snprintf(key, sizeof key, "%s", location.key);

    for (char *slash; key[0] != 0 && (slash = memrchr(key, '/', strlen(key) - 1)) != NULL;) {
        slash[1] = 0;
        if (fore_namespace_remove(space, (struct fore_location){location.mount, key}, &ignored) !=
            FORE_OK)
            break;
    }
}

enum fore_status fore_namespace_make_folder(struct fore_namespace *space,
                                            struct fore_location location, struct fore_error *error)
{
    struct fore_target target;
    enum fore_status status = fore_target_init_writable(&target, location, error);

    if (status == FORE_OK)
        status = fore_vacancy_check_pending(space, &target, error);
    if (status == FORE_OK)
        status = change_folder(space, target.url, fore_store_make_folder, error);

    fore_target_fini(&target);
    return status;
}

static enum fore_status copy_and_remove(struct fore_namespace *space, struct fore_location from,
                                        const char *to_key, struct fore_error *error)
{
    struct fore_edition *edition;
    struct fore_object_info info;
    enum fore_status status =
        fore_edition_open(space, from, FORE_LOOKUP_AFRESH | FORE_LOOKUP_METADATA, &edition, error);

    if (status != FORE_OK)
        return status;

    struct fore_writer_spec spec = {{from.mount, to_key},
                                    fore_edition_metadata(edition),
                                    .expected_bytes = edition->info.size_bytes};

    status = fore_edition_copy(edition, &spec, &info, error);
    fore_edition_close(edition);
    return status == FORE_OK ? fore_namespace_remove(space, from, error) : status;
}

static enum fore_status rename_object(struct fore_namespace *space, const struct fore_mount *mount,
                                      const struct fore_target *from, const struct fore_target *to,
                                      struct fore_error *error)
{
    struct fore_location source = {mount, from->key};
    uint64_t held;
    enum fore_status status = fore_backlog_hold(space->backlog, from->url, &held, error);

    fore_backlog_release(space->backlog, from->url, held, false);

    if (status == FORE_OK && (held != 0 || !fore_store_has_folders(from->url)))
        return copy_and_remove(space, source, to->key, error);

    if (status == FORE_OK)
        status = fore_detour_remove_outdated(space, source, from->url, error);
    if (status != FORE_OK)
        return status;

    status = fore_backlog_hold(space->backlog, to->url, &held, error);
    if (status == FORE_OK)
        status = fore_store_rename(space->stores, from->url, to->url, error);

    fore_backlog_release(space->backlog, to->url, held, status == FORE_OK);

    if (status == FORE_NOT_FOUND && mount->cold_store[0] != 0)
        return copy_and_remove(space, source, to->key, error);
    if (status == FORE_OK)
        status = fore_detour_remove(space, source, error);

    fore_namespace_note_change(space, from->url);
    return status;
}

static enum fore_status move_page(struct fore_namespace *space, const struct fore_mount *mount,
                                  const struct fore_page *page, const char *from_key,
                                  const char *to_key, struct fore_error *error)
{
    enum fore_status status = FORE_OK;
    struct fore_object_info info;
    const char *key;

    for (size_t place = 0; status == FORE_OK && (key = fore_page_next(page, &place, &info));) {
        char *moved = fore_string_format("%s%s", to_key, key + strlen(from_key));

        status = moved != NULL
                     ? copy_and_remove(space, (struct fore_location){mount, key}, moved, error)
                     : fore_fail_memory(error);
        free(moved);
    }
    return status;
}

static enum fore_status move_each(struct fore_namespace *space, const struct fore_mount *mount,
                                  const char *from_key, const char *to_key,
                                  struct fore_error *error)
{
    struct fore_browsing browsing = {from_key, "", .limit = MOVED_AT_ONCE};
    struct fore_page page = {0};
    enum fore_status status = FORE_OK;

    for (bool more = true; status == FORE_OK && more;) {
        status = fore_namespace_list(space, mount, &browsing, false, &page, &more, error);
        if (status == FORE_OK)
            status = move_page(space, mount, &page, from_key, to_key, error);
    }

    fore_page_fini(&page);
    return status;
}

static enum fore_status rename_folder(struct fore_namespace *space, const struct fore_mount *mount,
                                      const struct fore_target *from, const struct fore_target *to,
                                      struct fore_error *error)
{
    if (strncmp(to->key, from->key, strlen(from->key)) == 0)
        return fore_fail(error, FORE_INVALID, "a folder cannot be moved into itself");
    if (!fore_store_has_folders(from->url))
        return move_each(space, mount, from->key, to->key, error);

    bool has_moved = false;
    enum fore_status status =
        check_nothing_elsewhere(space, (struct fore_location){mount, to->key}, to->url, error);

    if (status == FORE_OK)
        status =
            fore_detour_look_in(space, (struct fore_location){mount, from->key}, &has_moved, error);
    if (status != FORE_OK)
        return status;

    if (has_moved)
        return fore_fail(error, FORE_UNSUPPORTED,
                         "some of it is in the cold store; rename its files one by one");
    if (fore_backlog_await(space->backlog, from->url, DELIVERY_PATIENCE_NS) > 0)
        return fore_fail(error, FORE_UNAVAILABLE, "writes in it are still waiting for the origin");

    char *source = without_slash(from->url);
    char *destination = without_slash(to->url);

    status = source != NULL && destination != NULL
                 ? fore_store_rename(space->stores, source, destination, error)
                 : fore_fail_memory(error);

    fore_namespace_note_change(space, NULL);
    free(source);
    free(destination);
    return status;
}

enum fore_status fore_namespace_rename(struct fore_namespace *space, struct fore_location from,
                                       const char *to_key, struct fore_error *error)
{
    struct fore_target source;
    struct fore_target destination = {0};
    enum fore_status status = fore_target_init_writable(&source, from, error);

    if (status == FORE_OK)
        status = fore_target_init(&destination, (struct fore_location){from.mount, to_key}, error);

    if (status == FORE_OK && names_folder(from.key) != names_folder(to_key))
        status = fore_fail(error, FORE_INVALID, "only one of the two keys is a folder's");

    if (status == FORE_OK && strcmp(from.key, to_key) != 0)
        status = names_folder(to_key)
                     ? rename_folder(space, from.mount, &source, &destination, error)
                     : rename_object(space, from.mount, &source, &destination, error);

    fore_target_fini(&source);
    fore_target_fini(&destination);
    return status;
}
