/* What a save has put in its folder so far: the ranks' plans, and the files that are finished. */

#ifndef FORE_SITES_PLANS_H
#define FORE_SITES_PLANS_H

#include "format/contents.h"
#include "store/store.h"

/* All zeros stands before the first look. */
struct fore_plans {
    struct fore_contents contents; /* of the ranks that have been heard */
    json_t *sizes;                 /* of all that is in the folder, by name */
    json_t *ranks;                 /* those ranks, as keys */
    size_t finished_count;         /* of the contents' files */
};

void fore_plans_fini(struct fore_plans *plans);

/* Looks again. `*has_news` says whether more of the planned files are finished. */
FORE_MUST_USE enum fore_status fore_plans_update(struct fore_plans *plans,
                                                 struct fore_stores *stores, const char *folder,
                                                 bool *has_news, struct fore_error *error);

#endif
