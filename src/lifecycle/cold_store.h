/* A mount's cold store, and the copies in it. Every call blocks. */

#ifndef FORE_LIFECYCLE_COLD_STORE_H
#define FORE_LIFECYCLE_COLD_STORE_H

#include "lifecycle/state.h"

/* Makes sure that the cold store belongs to this origin and to no other. One that is empty is
 * claimed, unless the pass is not to change anything. */
FORE_MUST_USE enum fore_status fore_cold_store_check(struct fore_pass *pass,
                                                     struct fore_error *error);

/* Copies the version of the item that was examined, or finds it copied, and compares the two.
 * Fills all of the record but its times. Thread-safe. */
FORE_MUST_USE enum fore_status fore_cold_store_copy(struct fore_pass *pass,
                                                    const struct fore_item *item,
                                                    struct fore_moved *moved,
                                                    struct fore_error *error);

#endif
