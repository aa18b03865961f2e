/* A beacon: a small object that a thread rewrites for as long as some work goes on. It says until
 * when it is to be believed. Readers' leases and ranks' signs of life are beacons. */

#ifndef FORE_CHECKPOINT_BEACON_H
#define FORE_CHECKPOINT_BEACON_H

#include "checkpoint/names.h"
#include "store/store.h"

struct fore_beacon;

struct fore_beacon_spec {
    char *url; /* taken over; NULL for a lack of memory */
    uint64_t life_ns;

    /* A lease is written at once and removed at the end. Any other waits for its first turn. */
    bool is_lease;

    bool lingers; /* a lease that is not removed, but runs out */
};

/* A store that refuses the writes is no error: the beacon then does nothing. */
FORE_MUST_USE enum fore_status fore_beacon_open(struct fore_stores *stores,
                                                struct fore_beacon_spec spec,
                                                struct fore_beacon **beacon,
                                                struct fore_error *error);

/* A reader's lease on an attempt of a run. */
FORE_MUST_USE enum fore_status fore_lease_open(struct fore_stores *stores, const char *series_url,
                                               struct fore_save_id id, uint64_t life_ns,
                                               bool lingers, struct fore_beacon **beacon,
                                               struct fore_error *error);

/* Ending only begins what closing waits for. Both take NULL. */
void fore_beacon_end(struct fore_beacon *beacon);
void fore_beacon_close(struct fore_beacon *beacon);

/* The document that beacons and other marks hold. */
void fore_deadline_write(struct fore_buffer *text, uint64_t until_ns);
bool fore_deadline_parse(struct fore_view text, uint64_t *until_ns);

#endif
