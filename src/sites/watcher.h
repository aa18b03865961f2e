/* Hands an evaluator each new checkpoint of a run once, in the order of their commits. Calls block
 * and honour the thread's observer. One thread at a time may use a watcher. */

#ifndef FORE_SITES_WATCHER_H
#define FORE_SITES_WATCHER_H

#include "checkpoint/checkpoint.h"
#include "sites/patience.h"
#include "sites/schedule.h"

struct fore_watcher;

struct fore_watch_spec {
    const char *site; /* as for fore_contact_choose */

    /* Without this it starts with the newest that there is. */
    bool has_after;
    uint64_t after;

    uint64_t every; /* only the multiples of this; 0 for all */

    /* Only this step, whatever the site's schedule says. */
    bool has_step;
    uint64_t step;

    struct fore_urgency urgency;
};

/* All zeros is none. */
struct fore_arrival {
    uint64_t step;
    char *url;    /* of its folder at the origin, by which it is loaded */
    char *folder; /* of its copy, or NULL */
    char *model;  /* of the merged safetensors, or NULL */
};

void fore_arrival_fini(struct fore_arrival *arrival);

/* Borrows the series. Sends nothing. */
FORE_MUST_USE enum fore_status fore_watcher_open(struct fore_series *series,
                                                 const struct fore_watch_spec *spec,
                                                 struct fore_watcher **watcher,
                                                 struct fore_error *error);

/* Takes NULL. */
void fore_watcher_close(struct fore_watcher *watcher);

/* Waits for the next, and rides out what may pass, with a warning. If the time runs out, which
 * FORE_NO_DEADLINE never does, it succeeds with no arrival, and `error` says what it waited for. */
FORE_MUST_USE enum fore_status fore_watcher_next(struct fore_watcher *watcher, uint64_t timeout_ns,
                                                 struct fore_arrival *arrival,
                                                 struct fore_error *error);

#endif
