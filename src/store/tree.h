/* A store as a tree of names: listing in order, folders, renaming and copying. Every call blocks,
 * and honours the thread's observer. */

#ifndef FORE_STORE_TREE_H
#define FORE_STORE_TREE_H

#include "base/numbers.h"
#include "store/page.h"

#define FORE_COPY_BYTES_MAX (5 * FORE_GIB)

/* Whether folders exist by themselves there, as on a disk or on HDFS. */
bool fore_store_has_folders(const char *url);

struct fore_browsing {
    const char *prefix; /* only names that start with this; it may end within a name */
    const char *after;  /* and only those that sort after this; empty for all */

    /* Names with a slash after the prefix are given once, cut after that slash, unless what is left
     * of them does not sort after `after`. */
    bool shallow;

    size_t limit; /* from 1 to 1,000 */
};

/* Replaces the page's entries with the next names under the folder, relative to it and in the order
 * of their bytes, as S3 lists. There are fewer than the limit only if `*more` is false. An empty
 * folder counts as an empty object whose name ends with a slash, which is how S3 marks one. */
FORE_MUST_USE enum fore_status fore_store_browse(struct fore_stores *stores, const char *folder,
                                                 const struct fore_browsing *browsing,
                                                 struct fore_page *page, bool *more,
                                                 struct fore_error *error);

/* With its parents. On S3 it writes the mark. One that is there already is no error. The URL has no
 * slash at its end. */
FORE_MUST_USE enum fore_status fore_store_make_folder(struct fore_stores *stores, const char *url,
                                                      struct fore_error *error);

/* FORE_EXISTS if it is not empty, and no error if it is not there or is a file, which stays. On S3
 * it removes the mark, whatever lies under it. */
FORE_MUST_USE enum fore_status fore_store_remove_folder(struct fore_stores *stores, const char *url,
                                                        struct fore_error *error);

/* Moves a file or a folder at once and durably, in the place of a file or an empty folder, and
 * makes missing parents. Only for a store that has folders. */
FORE_MUST_USE enum fore_status fore_store_rename(struct fore_stores *stores, const char *from,
                                                 const char *to, struct fore_error *error);

/* Has the server copy one version of an object, with this metadata in the place of its own.
 * FORE_UNSUPPORTED, with nothing done, unless both are on S3 and the object has at most 5 GiB. */
FORE_MUST_USE enum fore_status fore_store_copy(struct fore_stores *stores, const char *from,
                                               const struct fore_object_info *version,
                                               const char *to, const char *metadata,
                                               struct fore_object_info *copy,
                                               struct fore_error *error);

#endif
