/* `forefeed doctor --watch`. */

#ifndef FORE_CLI_DOCTOR_WATCH_H
#define FORE_CLI_DOCTOR_WATCH_H

#include "cli/doctor_sources.h"
#include "doctor/minder.h"

struct doctor_watch_options {
    const struct fore_texts *paths; /* of files with metrics, which are read in each round */
    const char *listen;             /* or NULL */
    struct fore_minder_options minder;
    bool json;
};

/* Runs until it is stopped by a signal, which is FORE_OK. */
FORE_MUST_USE enum fore_status doctor_watch(struct doctor_sources *sources,
                                            const struct doctor_watch_options *options,
                                            bool *misused, struct fore_error *error);

#endif
