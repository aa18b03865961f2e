/* Sorts a pass's items into what belongs together. */

#ifndef FORE_LIFECYCLE_UNITS_H
#define FORE_LIFECYCLE_UNITS_H

#include "lifecycle/state.h"

/* Fills the pass's units. Reads manifests and catalogs. */
FORE_MUST_USE enum fore_status fore_units_find(struct fore_pass *pass, struct fore_error *error);

/* Without the times of its reads. */
struct fore_facts fore_unit_facts(const struct fore_unit *unit);

/* Whether the item's record is of the version that the origin has. */
bool fore_item_is_recorded(const struct fore_item *item);

#endif
