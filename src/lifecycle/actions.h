/* What is done to a unit at its origin. Each acts only on the versions that were examined, and is
 * FORE_CHANGED or FORE_NOT_FOUND if they are no longer there. Where a part has to wait for a later
 * pass, `*waits` says for what. Units without a catalog may be worked on side by side. */

#ifndef FORE_LIFECYCLE_ACTIONS_H
#define FORE_LIFECYCLE_ACTIONS_H

#include "lifecycle/state.h"

/* Why the rule cannot be followed for this unit, or NULL. No I/O. */
const char *fore_unit_obstacle(const struct fore_unit *unit, const struct fore_rule *rule);

FORE_MUST_USE enum fore_status fore_unit_change_class(struct fore_pass *pass,
                                                      const struct fore_unit *unit,
                                                      enum fore_storage_class storage_class,
                                                      const char **waits, struct fore_error *error);

FORE_MUST_USE enum fore_status fore_unit_move(struct fore_pass *pass, const struct fore_unit *unit,
                                              const char **waits, struct fore_error *error);

FORE_MUST_USE enum fore_status fore_unit_expire(struct fore_pass *pass,
                                                const struct fore_unit *unit, const char **waits,
                                                struct fore_error *error);

/* Whether the cold store has copies for it that stand for nothing any more. No I/O. */
bool fore_unit_is_untidy(const struct fore_pass *pass, const struct fore_unit *unit);

FORE_MUST_USE enum fore_status fore_unit_tidy(struct fore_pass *pass, const struct fore_unit *unit,
                                              struct fore_error *error);

#endif
