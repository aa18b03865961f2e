/* A pass: one look at all that a mount's rules cover, and the work that is then due. Any number of
 * processes may make passes at once. One that is killed leaves work that the next one finds. */

#ifndef FORE_LIFECYCLE_PASS_H
#define FORE_LIFECYCLE_PASS_H

#include <jansson.h>

#include "base/settings.h"
#include "lifecycle/rulebook.h"

/* For each mount, moved objects included. */
#define FORE_PASS_OBJECTS_MAX 2000000

enum fore_deed_outcome {
    FORE_DEED_DONE,
    FORE_DEED_DUE,      /* in a dry run */
    FORE_DEED_PROPOSED, /* by a rule that does not apply */
    FORE_DEED_WAITING,  /* a later pass goes on */
    FORE_DEED_SKIPPED,
    FORE_DEED_FAILED,
    FORE_DEED_OUTCOMES
};

extern const char *const fore_deed_outcome_names[FORE_DEED_OUTCOMES];

/* What became of one object, dataset or checkpoint. */
struct fore_deed {
    const char *mount;
    const char *name;
    const char *kind;
    enum fore_action action;
    enum fore_deed_outcome outcome;

    uint64_t objects;
    uint64_t bytes;
    uint64_t idle_ns;
    const char *target;  /* the class or the cold store, or NULL */
    const char *message; /* why it is not done, or NULL */
};

/* NULL without memory. */
json_t *fore_deed_describe(const struct fore_deed *deed);

struct fore_pass_spec {
    const struct fore_settings *settings;
    const struct fore_chapter *chapter;
    uint64_t bytes_per_second; /* 0 for no cap */
    uint64_t now_ns;           /* at its start, since 1970 */
    uint64_t ahead_ns;         /* for a dry run: so much later, with no read in between */
    bool is_dry;               /* nothing at all is written to the origin */

    /* These are called one at a time, on any thread. */
    void *context;
    void (*report)(void *context, const struct fore_deed *deed);

    /* Only a node has them. `used_ns` changes when the object has been read or written again. */
    enum fore_status (*demote)(void *context, struct fore_location location, uint64_t used_ns,
                               uint64_t *bytes, struct fore_error *error);
    void (*found_run)(void *context, struct fore_location run);
};

/* A failure with one object is only reported. FORE_EXISTS if another runner has the origin, which
 * is then left to it. Blocks, and honours the thread's observer. */
FORE_MUST_USE enum fore_status fore_pass_make(const struct fore_pass_spec *spec,
                                              struct fore_error *error);

#endif
