/* The right to change a mount's origin, which one runner has at a time. Tenures are numbered, and
 * each is created only if its number is free; the highest counts, until the time in it. */

#ifndef FORE_LIFECYCLE_TENURE_H
#define FORE_LIFECYCLE_TENURE_H

#include "store/store.h"

struct fore_tenure;

/* FORE_EXISTS while another has it. `*was_abandoned` says that the last holder never ended it. */
FORE_MUST_USE enum fore_status fore_tenure_open(struct fore_stores *stores, const char *root,
                                                uint64_t life_ns, struct fore_tenure **tenure,
                                                bool *was_abandoned, struct fore_error *error);

/* Comes before each change, and often in long work. Renews it when that is due, and fails for good
 * once it cannot. Thread-safe. Takes NULL. */
FORE_MUST_USE enum fore_status fore_tenure_confirm(struct fore_tenure *tenure,
                                                   struct fore_error *error);

/* Takes NULL. */
void fore_tenure_close(struct fore_tenure *tenure);

#endif
