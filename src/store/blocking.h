/* Store operations for a thread that can wait. They honour its observer's wish to stop. */

#ifndef FORE_STORE_BLOCKING_H
#define FORE_STORE_BLOCKING_H

#include "store/store.h"

/* Runs the requests side by side, a bounded number at a time; `done` and `context` are overwritten.
 * The first failure cancels the rest and is returned, with its place in `failed`. */
FORE_MUST_USE enum fore_status fore_store_run(struct fore_stores *stores,
                                              struct fore_request *requests, size_t count,
                                              size_t *failed, struct fore_error *error);

FORE_MUST_USE enum fore_status fore_store_stat(struct fore_stores *stores, const char *url,
                                               struct fore_object_info *info,
                                               struct fore_error *error);

/* Reads a whole object in one request, in the place of what `content` held. One above the limit is
 * FORE_UNSUPPORTED. */
FORE_MUST_USE enum fore_status fore_store_get(struct fore_stores *stores, const char *url,
                                              uint64_t limit_bytes, bool impatient,
                                              struct fore_buffer *content,
                                              struct fore_error *error);

/* Extends `head`, which holds the first bytes of that version of the object, as far as `end`. */
FORE_MUST_USE enum fore_status fore_store_read_up_to(struct fore_stores *stores, const char *url,
                                                     const struct fore_object_info *info,
                                                     struct fore_buffer *head, uint64_t end,
                                                     struct fore_error *error);

/* Writes an object, durably and all at once. With `exclusive`, one that is there is FORE_EXISTS. */
FORE_MUST_USE enum fore_status fore_store_put(struct fore_stores *stores, const char *url,
                                              struct fore_view content, bool exclusive,
                                              struct fore_error *error);

/* Removing what is not there succeeds. */
FORE_MUST_USE enum fore_status fore_store_remove(struct fore_stores *stores, const char *url,
                                                 struct fore_error *error);

/* Gets each object's name relative to the folder. Anything but FORE_OK ends the listing. */
typedef enum fore_status fore_list_visit(void *context, const char *name,
                                         const struct fore_object_info *info,
                                         struct fore_error *error);

/* Visits every object under a folder, at any depth, in no set order, on the calling thread.
 * A folder that is not there is empty, as on S3. */
FORE_MUST_USE enum fore_status fore_store_list(struct fore_stores *stores, const char *folder,
                                               fore_list_visit *visit, void *context,
                                               struct fore_error *error);

/* Removes what unfinished writes left under a folder, at any depth, and then the folder and those
 * in it where they are empty. Nobody may still be writing there. It removes no object and follows
 * no link in the folder. Sweeping what is not there succeeds. */
FORE_MUST_USE enum fore_status fore_store_sweep(struct fore_stores *stores, const char *folder,
                                                struct fore_error *error);

#endif
