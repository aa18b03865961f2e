/* Pins the newest checkpoints of runs, as rules say. */

#ifndef FORE_LIFECYCLE_NEWEST_H
#define FORE_LIFECYCLE_NEWEST_H

#include "base/texts.h"
#include "lifecycle/rulebook.h"
#include "namespace/pins.h"

struct fore_newest_spec {
    const struct fore_settings *settings;
    struct fore_stores *stores;
    struct fore_pins *pins;
    const struct fore_rulebook *book;

    /* The runs that are known besides the rules' own prefixes, each as MOUNT/KEY/. */
    const struct fore_texts *runs;
};

/* Reads the runs' catalogs. After a failure, the pins are as they were. */
FORE_MUST_USE enum fore_status fore_newest_pin(const struct fore_newest_spec *spec,
                                               struct fore_error *error);

#endif
