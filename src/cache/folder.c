/* Finds this user's private part of the cache folder or the buffer folder. Its name carries the
 * layout's version, so that two releases on one machine never misread each other's files. */

#include "cache/folder.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "store/url.h"

#define PRIVATE_MODE 0700

struct kind {
    const char *name;
    const char *variable;
    const char *under_home;
};

static const struct kind cache_kind = {"forefeed-v1", "XDG_CACHE_HOME", ".cache"};
static const struct kind buffer_kind = {"forefeed-buffer-v1", "XDG_STATE_HOME", ".local/state"};

static enum fore_status check_private(const char *path, struct fore_error *error)
{
    struct stat status;

    if (fore_folder_make(path, PRIVATE_MODE) != 0 || lstat(path, &status) != 0)
        return fore_fail_errno(error, "%s", path);

    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid())
        return fore_fail(error, FORE_DENIED, "%s is a link, or belongs to another user", path);

    if ((status.st_mode & 0777) != PRIVATE_MODE && chmod(path, PRIVATE_MODE) != 0)
        return fore_fail_errno(error, "%s", path);

    return access(path, W_OK) == 0 ? FORE_OK : fore_fail_errno(error, "%s", path);
}

static enum fore_status enter(const struct kind *kind, const char *parent, char **path,
                              struct fore_error *error)
{
    *path = fore_string_format("%s/%s-user-%u", parent, kind->name, (unsigned)geteuid());
    if (*path == NULL)
        return fore_fail_memory(error);

    enum fore_status status = check_private(*path, error);

    if (status != FORE_OK) {
        free(*path);
        *path = NULL;
    }
    return status;
}

static enum fore_status enter_given(const struct kind *kind, const char *given, char **path,
                                    struct fore_error *error)
{
    char *parent;
    enum fore_status status = fore_url_normalize(given, &parent, error);

    if (status != FORE_OK)
        return status;

    status = fore_url_is_path(parent)
                 ? enter(kind, parent, path, error)
                 : fore_fail(error, FORE_INVALID, "%s is not a local folder", given);
    free(parent);
    return status;
}

static char *usual_parent(const struct kind *kind)
{
    const char *chosen = getenv(kind->variable);
    const char *home = getenv("HOME");

    if (chosen != NULL && chosen[0] == '/')
        return fore_string_format("%s/forefeed", chosen);
    if (home != NULL && home[0] == '/')
        return fore_string_format("%s/%s/forefeed", home, kind->under_home);
    return NULL;
}

static enum fore_status enter_temporary(const struct kind *kind, char **path,
                                        struct fore_error *error)
{
    /* Not TMPDIR first: it is often held in RAM, or emptied after each job. */
    if (enter(kind, "/var/tmp", path, error) == FORE_OK)
        return FORE_OK;

    const char *temporary = getenv("TMPDIR");

    return enter(kind, temporary != NULL && temporary[0] == '/' ? temporary : "/tmp", path, error);
}

static enum fore_status find(const struct kind *kind, const char *given,
                             const struct fore_settings *settings, char **path,
                             struct fore_error *error)
{
    if (given[0] != 0)
        return enter_given(kind, given, path, error);

    char *usual = usual_parent(kind);
    bool entered = usual != NULL && fore_url_is_local(usual, settings) &&
                   enter(kind, usual, path, error) == FORE_OK;

    free(usual);
    return entered ? FORE_OK : enter_temporary(kind, path, error);
}

enum fore_status fore_cache_folder_find_temporary(char **path, struct fore_error *error)
{
    return enter_temporary(&cache_kind, path, error);
}

enum fore_status fore_cache_folder_find(const struct fore_settings *settings, char **path,
                                        struct fore_error *error)
{
    return find(&cache_kind, settings->cache_dir, settings, path, error);
}

enum fore_status fore_buffer_folder_find(const struct fore_settings *settings, char **path,
                                         struct fore_error *error)
{
    return find(&buffer_kind, settings->buffer_dir, settings, path, error);
}

bool fore_mount_point_is_there(const char *mount_point)
{
    char above[PATH_MAX];
    struct stat own;
    struct stat parent;

    if (mount_point == NULL)
        return true;

    snprintf(above, sizeof above, "%.*s/", (int)(strrchr(mount_point, '/') - mount_point),
             mount_point);

    /* One that cannot be looked at has other trouble, which its next use will name. */
    if (stat(mount_point, &own) != 0 || stat(above, &parent) != 0)
        return errno != ENOENT;
    return own.st_dev != parent.st_dev;
}

char *fore_mount_point_of(const char *path)
{
    char *point = realpath(path, NULL);

    while (point != NULL && point[0] != 0 && !fore_mount_point_is_there(point))
        *strrchr(point, '/') = 0;

    if (point != NULL && point[0] != 0)
        return point;

    free(point);
    return NULL;
}
