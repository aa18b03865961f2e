/* Signposts that have been carried off, as by renaming their folder at the origin. */

#ifndef FORE_LIFECYCLE_SIGNPOSTS_H
#define FORE_LIFECYCLE_SIGNPOSTS_H

#include "lifecycle/state.h"

/* Holds each moved head that readers reach by a signpost in another folder than its own. */
FORE_MUST_USE enum fore_status fore_signposts_honour(struct fore_pass *pass,
                                                     struct fore_error *error);

#endif
