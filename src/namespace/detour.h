/* The way to objects that a lifecycle rule has moved to their mount's cold store. The origin is
 * asked first, so an object that is there costs no request. On a mount without a cold store, none
 * of these calls asks for a record. */

#ifndef FORE_NAMESPACE_DETOUR_H
#define FORE_NAMESPACE_DETOUR_H

#include "namespace/state.h"
#include "store/moved.h"

/* For a target that the origin lacks. FORE_NOT_FOUND leaves the error as it was. */
FORE_MUST_USE enum fore_status fore_detour_find(struct fore_namespace *space,
                                                const struct fore_target *target,
                                                struct fore_moved *moved, struct fore_error *error);

/* Comes before the origin's object is removed, which must not uncover an older one. */
FORE_MUST_USE enum fore_status fore_detour_remove_outdated(struct fore_namespace *space,
                                                           struct fore_location location,
                                                           const char *url,
                                                           struct fore_error *error);

/* Comes after the origin's object has been removed. */
FORE_MUST_USE enum fore_status fore_detour_remove(struct fore_namespace *space,
                                                  struct fore_location location,
                                                  struct fore_error *error);

/* Whether any moved object lies in the folder. */
FORE_MUST_USE enum fore_status fore_detour_look_in(struct fore_namespace *space,
                                                   struct fore_location folder, bool *found,
                                                   struct fore_error *error);

/* As fore_store_browse, for the mount's moved objects as they were at the origin. */
FORE_MUST_USE enum fore_status fore_detour_browse(struct fore_namespace *space,
                                                  const struct fore_mount *mount,
                                                  const struct fore_browsing *browsing,
                                                  struct fore_page *page, bool *more,
                                                  struct fore_error *error);

#endif
