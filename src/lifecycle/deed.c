/* Deeds, as the log and the command give them. */

#include "base/clock.h"
#include "format/sealed.h"
#include "lifecycle/pass.h"

const char *const fore_deed_outcome_names[FORE_DEED_OUTCOMES] = {"done",    "due",     "proposed",
                                                                 "waiting", "skipped", "failed"};

json_t *fore_deed_describe(const struct fore_deed *deed)
{
    return json_pack("{s:s, s:s, s:s, s:o, s:s, s:I, s:I, s:I, s:o, s:o}", "action",
                     fore_action_names[deed->action], "outcome",
                     fore_deed_outcome_names[deed->outcome], "mount", deed->mount, "name",
                     fore_json_text(deed->name), "kind", deed->kind, "objects",
                     (json_int_t)deed->objects, "bytes", (json_int_t)deed->bytes, "idle_seconds",
                     (json_int_t)(deed->idle_ns / FORE_SECOND_NS), "target",
                     fore_json_text(deed->target), "message", fore_json_text(deed->message));
}
