/* Finds out whether a name is a file, a folder or nothing. A file costs one request. Where S3 has
 * both, the object wins unless it is empty: some tools mark a folder with such an object. */

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/observer.h"
#include "mount/volume.h"
#include "store/blocking.h"
#include "store/path.h"
#include "store/url.h"

int fore_volume_complain(const char *action, const struct fore_key *key, enum fore_status status,
                         const struct fore_error *error)
{
    if (status != FORE_INTERRUPTED)
        fore_warn("%s %s: %s", action, key->text[0] != 0 ? key->text : "the top folder",
                  error->message);

    switch (status) {
    case FORE_INVALID:
        return EINVAL;
    case FORE_NOT_FOUND:
        return ENOENT;
    case FORE_DENIED:
        return EACCES;
    case FORE_EXISTS:
        return EEXIST;
    case FORE_CHANGED:
        return ESTALE;
    case FORE_UNSUPPORTED:
        return ENOTSUP;
    case FORE_ARCHIVED:
        return ENODATA;
    case FORE_NO_MEMORY:
        return ENOMEM;
    default:
        return EIO;
    }
}

enum fore_status fore_volume_peek(struct fore_volume *volume, const char *key, bool *exists,
                                  bool *has_entries, struct fore_error *error)
{
    const struct fore_browsing browsing = {.prefix = key, .after = "", .shallow = true, .limit = 2};
    struct fore_page page = {0};
    struct fore_object_info info;
    size_t position = 0;
    bool more;
    enum fore_status status =
        fore_namespace_list(volume->space, volume->mount, &browsing, false, &page, &more, error);

    *exists = false;
    *has_entries = false;

    for (const char *name; status == FORE_OK && (name = fore_page_next(&page, &position, &info));) {
        *exists = true;
        *has_entries |= strcmp(name, key) != 0;
    }

    fore_page_fini(&page);
    return status;
}

static enum fore_status sight_object(struct fore_volume *volume, const struct fore_key *key,
                                     struct fore_sighting *sighting, struct fore_error *error)
{
    struct fore_edition *edition;
    enum fore_status status = fore_edition_open(volume->space, fore_volume_at(volume, key),
                                                FORE_LOOKUP_AFRESH, &edition, error);
    if (status != FORE_OK)
        return status;

    sighting->kind = FORE_SAW_FILE;
    sighting->info = *fore_edition_info(edition);
    snprintf(sighting->former_version, sizeof sighting->former_version, "%s",
             fore_edition_former_version(edition));

    fore_edition_close(edition);
    return FORE_OK;
}

/* Spares a listing, which would read all of a folder's names to give the first. */
static bool is_folder_on_disk(struct fore_volume *volume, const struct fore_key *key)
{
    struct fore_error error;
    struct stat status;
    char *path = NULL;
    bool found = fore_url_is_path(volume->mount->url) &&
                 fore_location_locate(fore_volume_at(volume, key), &path, &error) == FORE_OK &&
                 fore_path_stat(path, &status) == 0 && S_ISDIR(status.st_mode);

    free(path);
    return found;
}

static enum fore_status sight_folder(struct fore_volume *volume, const struct fore_key *key,
                                     struct fore_sighting *sighting, struct fore_error *error)
{
    char prefix[sizeof key->text + 1];
    bool exists = is_folder_on_disk(volume, key);
    bool has_entries;

    snprintf(prefix, sizeof prefix, "%s/", key->text);

    enum fore_status status =
        exists ? FORE_OK : fore_volume_peek(volume, prefix, &exists, &has_entries, error);

    if (status == FORE_OK && exists)
        sighting->kind = FORE_SAW_FOLDER;
    return status;
}

/* As in model.bin, and not as in v1.0. */
static bool has_extension(const char *key)
{
    const char *dot = strrchr(key, '.');

    return dot != NULL && strchr(dot, '/') == NULL && isalpha((unsigned char)dot[1]);
}

static bool has_index_page(struct fore_volume *volume, const struct fore_key *key)
{
    struct fore_object_info info;
    struct fore_error error;
    char *url = NULL;
    char *page = NULL;

    if (fore_location_locate(fore_volume_at(volume, key), &url, &error) == FORE_OK) {
        int path_length = (int)strcspn(url, "?");

        page = fore_string_format("%.*s/%s", path_length, url, url + path_length);
    }

    bool found = page != NULL && fore_store_stat(fore_namespace_stores(volume->space), page, &info,
                                                 &error) == FORE_OK;
    free(page);
    free(url);
    return found;
}

/* A web server does not say what its folders are, and may answer for one with a page or a refusal.
 * `status` is how asking for the object went. */
static enum fore_status guess_folder(struct fore_volume *volume, const struct fore_key *key,
                                     enum fore_status status, struct fore_sighting *sighting)
{
    bool refused = status == FORE_NOT_FOUND || status == FORE_DENIED || status == FORE_UNSUPPORTED;
    bool like_a_file = has_extension(key->text);

    if (status == FORE_OK ? like_a_file : !refused)
        return status;

    if ((refused && !like_a_file) || has_index_page(volume, key)) {
        sighting->kind = FORE_SAW_FOLDER;
        return FORE_OK;
    }
    return status == FORE_NOT_FOUND ? FORE_OK : status;
}

enum fore_status fore_volume_sight(struct fore_volume *volume, const struct fore_key *key,
                                   struct fore_sighting *sighting, struct fore_error *error)
{
    *sighting = (struct fore_sighting){.asked_ns = fore_now_ns()};

    if (fore_location_check(fore_volume_at(volume, key), error) != FORE_OK)
        return FORE_OK;

    enum fore_status status = sight_object(volume, key, sighting, error);
    bool may_be_a_mark = status == FORE_OK && sighting->info.size_bytes == 0;

    if (!volume->can_list)
        return guess_folder(volume, key, status, sighting);
    if (status == FORE_NOT_FOUND || (may_be_a_mark && !volume->has_folders))
        return sight_folder(volume, key, sighting, error);
    return status;
}

int fore_volume_look_up(struct fore_volume *volume, struct fore_place place,
                        struct fore_entry *entry)
{
    struct fore_sighting sighting;
    struct fore_error error;
    struct fore_key key;

    if (fore_inodes_recall(&volume->inodes, place, entry))
        return 0;

    int result = fore_place_key(&volume->inodes, place, false, &key);
    if (result != 0)
        return result;

    enum fore_status status = fore_volume_sight(volume, &key, &sighting, &error);
    if (status != FORE_OK)
        return fore_volume_complain("looking for", &key, status, &error);

    return fore_inodes_meet(&volume->inodes, place, &sighting, entry);
}
