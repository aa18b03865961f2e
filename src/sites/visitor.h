/* Opens a run's checkpoint for a reader that may have a site. Whatever goes wrong at the site costs
 * one warning, and the checkpoint is then opened at its origin. */

#ifndef FORE_SITES_VISITOR_H
#define FORE_SITES_VISITOR_H

#include "checkpoint/checkpoint.h"
#include "sites/schedule.h"

struct fore_visit_spec {
    const char *site; /* as for fore_contact_choose */
    uint64_t step;

    /* The keys of the state whose weights are wanted. None stands for all weights. */
    const char *const *keys;
    size_t key_count;

    struct fore_urgency urgency;
};

/* As fore_series_find. Adds the time that it waited for a copy to `*waited_ns`. */
FORE_MUST_USE enum fore_status fore_series_visit(struct fore_series *series,
                                                 const struct fore_visit_spec *spec,
                                                 struct fore_checkpoint **checkpoint,
                                                 uint64_t *waited_ns, struct fore_error *error);

/* What one rank tells the others of the copy that it has found. */
struct fore_near_spec {
    const char *site;
    const char *folder;
    struct fore_view manifest;
    bool is_retired;
    bool takes_lease; /* at the origin, once that is read */
};

/* Gives that copy to an open checkpoint that has none. Sends nothing. */
FORE_MUST_USE enum fore_status fore_checkpoint_join_near(struct fore_checkpoint *checkpoint,
                                                         const struct fore_near_spec *spec,
                                                         struct fore_error *error);

/* Has the site check the checkpoint's near copy, if it can. Only an interruption fails. */
FORE_MUST_USE enum fore_status fore_checkpoint_report_near(const struct fore_checkpoint *checkpoint,
                                                           struct fore_error *error);

#endif
