/* Changes to one version of an object, for a caller that has examined it and must not touch a later
 * one. Each looks at the object again, and then asks S3 to check its ETag too. Where the store does
 * not, a write between those two requests goes unnoticed. Every call blocks. */

#ifndef FORE_STORE_GUARDED_H
#define FORE_STORE_GUARDED_H

#include "store/store.h"

/* The same bytes, written again later, are another version here, although S3 gives them the same
 * ETag. An object without a version is never the same. */
bool fore_object_is_as_examined(const struct fore_object_info *found,
                                const struct fore_object_info *examined);

/* FORE_CHANGED or FORE_NOT_FOUND unless it is still that version. `metadata` may be NULL. */
FORE_MUST_USE enum fore_status fore_store_confirm(struct fore_stores *stores, const char *url,
                                                  const struct fore_object_info *examined,
                                                  struct fore_buffer *metadata,
                                                  struct fore_error *error);

/* FORE_CHANGED if another version is there. Removing what is not there succeeds. */
FORE_MUST_USE enum fore_status fore_store_remove_version(struct fore_stores *stores,
                                                         const char *url,
                                                         const struct fore_object_info *examined,
                                                         struct fore_error *error);

/* Has S3 copy the object onto itself, which gives it a new time, and perhaps a new ETag. */
FORE_MUST_USE enum fore_status fore_store_change_class(struct fore_stores *stores, const char *url,
                                                       const struct fore_object_info *examined,
                                                       enum fore_storage_class storage_class,
                                                       struct fore_object_info *changed,
                                                       struct fore_error *error);

#endif
