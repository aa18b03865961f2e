/* Lists all that a mount's rules cover. */

#ifndef FORE_LIFECYCLE_INVENTORY_H
#define FORE_LIFECYCLE_INVENTORY_H

#include "lifecycle/state.h"

/* Where the times are from which the age of objects counts whose class has been changed. */
#define FORE_RECLASSED_FOLDER FORE_LIFECYCLE_FOLDER "/written"

/* Fills the pass's items. */
FORE_MUST_USE enum fore_status fore_inventory_take(struct fore_pass *pass,
                                                   struct fore_error *error);

void fore_inventory_fini(struct fore_pass *pass);

/* These give NULL if there is none. */
struct fore_item *fore_inventory_find(const struct fore_pass *pass, const char *key);
struct fore_item *fore_inventory_find_beside(const struct fore_pass *pass, const char *key,
                                             const char *name);

/* The key that a URL in normal form leads to, as a new string; NULL if it is outside the mount. */
char *fore_inventory_key_of(const struct fore_pass *pass, const char *url);

/* What one version of an object is called in FORE_RECLASSED_FOLDER. */
uint64_t fore_inventory_name_version(const char *key, const struct fore_object_info *info);

#endif
