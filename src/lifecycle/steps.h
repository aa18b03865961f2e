/* The steps that actions are made of. */

#ifndef FORE_LIFECYCLE_STEPS_H
#define FORE_LIFECYCLE_STEPS_H

#include "lifecycle/state.h"

struct fore_step {
    struct fore_pass *pass;
    const struct fore_unit *unit;
    enum fore_storage_class storage_class;

    struct fore_item *item;
    const char *url; /* at the origin */
};

typedef enum fore_status fore_step_function(const struct fore_step *step, struct fore_error *error);

/* Takes the step for the unit's items from `first` to before `end`, several at a time, and each
 * only while the tenure holds. The error names the item. */
FORE_MUST_USE enum fore_status fore_steps_take(const struct fore_step *common,
                                               fore_step_function *function, size_t first,
                                               size_t end, struct fore_error *error);

/* These do nothing where the item has no original, or no record. */
FORE_MUST_USE enum fore_status fore_step_confirm(const struct fore_step *step,
                                                 struct fore_error *error);
FORE_MUST_USE enum fore_status fore_step_remove_original(const struct fore_step *step,
                                                         struct fore_error *error);
FORE_MUST_USE enum fore_status fore_step_remove_copy(const struct fore_step *step,
                                                     struct fore_error *error);

/* That of a head's folder. */
FORE_MUST_USE enum fore_status fore_step_remove_signpost(const struct fore_step *step,
                                                         struct fore_error *error);

#endif
