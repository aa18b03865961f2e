/* Finds this user's private part of the cache folder. Nothing outside that part is ever touched. */

#ifndef FORE_CACHE_FOLDER_H
#define FORE_CACHE_FOLDER_H

#include "base/settings.h"

/* Makes the folder if need be, and gives its path as a new string. */
FORE_MUST_USE enum fore_status fore_cache_folder_find(const struct fore_settings *settings,
                                                      char **path, struct fore_error *error);

/* The same under the machine's folder for temporary files, for when the usual one is unusable. */
FORE_MUST_USE enum fore_status fore_cache_folder_find_temporary(char **path,
                                                                struct fore_error *error);

/* The folder for bytes that are not yet safe at their origin. It is not in the cache folder, which
 * a user may wipe. */
FORE_MUST_USE enum fore_status fore_buffer_folder_find(const struct fore_settings *settings,
                                                       char **path, struct fore_error *error);

/* Where the file system that has the path is mounted, as a new string. NULL for the root's. */
char *fore_mount_point_of(const char *path);

/* False if it is only an empty place on the file system above it, which a cache must not fill.
 * Takes NULL. */
bool fore_mount_point_is_there(const char *mount_point);

#endif
