/* Names of objects. Every other store function takes the normal form: an absolute path,
 * s3://bucket/key or (s)webhdfs://host:port,.../path with the name as it is stored, or an http(s)
 * URL as it is sent.
 *
 * A path may also have one "/./". What follows that is confined: it is FORE_DENIED, and missing
 * from listings, if a link leads it out of the folder before. */

#ifndef FORE_STORE_URL_H
#define FORE_STORE_URL_H

#include "base/buffer.h"
#include "base/settings.h"

/* Takes what a user typed: a path (relative, or starting with ~/), or a URL of those kinds or of
 * file://. Gives a new string with no slash at its end. Touches no store. */
FORE_MUST_USE enum fore_status fore_url_normalize(const char *text, char **url,
                                                  struct fore_error *error);

/* The URL of a relative name under a folder, escaped as the scheme needs. NULL without memory. */
char *fore_url_join(const char *folder, const char *name);

/* The folder that holds the object. NULL without memory. */
char *fore_url_parent(const char *url);

/* The opposite of joining: a new relative name, or NULL if the URL is not under the folder. */
char *fore_url_relative(const char *folder, const char *url);

/* Whether the URL is the folder's, or lies under it. Both are in normal form. */
bool fore_folder_holds(const char *folder, const char *url);

/* The URL without its password and query, for messages. Returned by value. */
struct fore_url_text {
    char text[1024];
};
struct fore_url_text fore_url_show(const char *url);

/* Whether it has a password or a query. */
bool fore_url_has_secrets(const char *url);

static inline bool fore_url_is_path(const char *url)
{
    return url[0] == '/';
}

/* Whether the URL is a path on one of this machine's own disks. NFS, Lustre and other network and
 * FUSE file systems are not, nor is anything under FOREFEED_REMOTE_PATHS. The path need not exist:
 * its nearest existing ancestor decides. */
bool fore_url_is_local(const char *url, const struct fore_settings *settings);

/* Whether it is read straight from such a disk. With nodes it must also exist, since it may
 * otherwise be in a folder that only a node has. */
bool fore_url_is_in_place(const char *url, const struct fore_settings *settings);

#endif
