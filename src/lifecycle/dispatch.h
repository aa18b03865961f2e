/* Decides on each of a pass's units, has the work done, and reports it. */

#ifndef FORE_LIFECYCLE_DISPATCH_H
#define FORE_LIFECYCLE_DISPATCH_H

#include "lifecycle/state.h"

/* Fails only where the whole pass has to end. Without a tenure, nothing at the origin changes. */
FORE_MUST_USE enum fore_status fore_dispatch(struct fore_pass *pass, struct fore_error *error);

#endif
