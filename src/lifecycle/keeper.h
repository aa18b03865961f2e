/* Keeps a node's lifecycle rules: notes reads, pins the newest checkpoints, and makes a pass over
 * each mount in every period. Thread-safe. */

#ifndef FORE_LIFECYCLE_KEEPER_H
#define FORE_LIFECYCLE_KEEPER_H

#include "lifecycle/pass.h"
#include "namespace/pins.h"

struct fore_keeper;

/* All but the settings are borrowed. */
struct fore_keeper_options {
    const struct fore_settings *settings;
    struct fore_namespace *space;
    struct fore_pins *pins;
    const struct fore_observer *observer;

    /* Hears what is done or fails, on any thread. */
    void (*report)(const struct fore_deed *deed);
};

struct fore_keeper_report {
    uint64_t rules;
    uint64_t passes;       /* over all mounts */
    uint64_t last_pass_ns; /* its end, since 1970; or 0 */
    uint64_t failures;
    struct fore_error trouble; /* the last pass's last failure, or empty */

    /* So far. */
    uint64_t objects[FORE_ACTION_COUNT];
    uint64_t bytes[FORE_ACTION_COUNT];

    /* How many objects, datasets and checkpoints the last pass left in each way. */
    uint64_t outcomes[FORE_DEED_OUTCOMES];
};

/* NULL without memory. It does nothing until it has rules. */
struct fore_keeper *fore_keeper_open(const struct fore_keeper_options *options);

/* Stops a pass that is under way, and stores the last reads. Takes NULL. */
void fore_keeper_close(struct fore_keeper *keeper);

/* Takes a reference, and the cap on what moves read. A pass under the old rules is stopped, and one
 * under these begins. */
FORE_MUST_USE enum fore_status fore_keeper_follow(struct fore_keeper *keeper,
                                                  struct fore_rulebook *book,
                                                  uint64_t bytes_per_second,
                                                  struct fore_error *error);

/* Touches no store. */
void fore_keeper_note_read(struct fore_keeper *keeper, struct fore_location location);

void fore_keeper_report(struct fore_keeper *keeper, struct fore_keeper_report *report);

#endif
