/* How long each circuit took to move its bytes. The member that came last waited for nobody, so the
 * shortest of an operation's durations is its transfer. */

#ifndef FORE_DOCTOR_TRANSFERS_H
#define FORE_DOCTOR_TRANSFERS_H

#include "doctor/inquiry.h"

struct fore_transfer_times {
    struct fore_circuit circuit;
    size_t member_count;
    bool stays_in_machine;

    /* Otherwise the last to come may be a member that was not read, and the times are bounds. */
    bool is_exact;

    double pace; /* due seconds for each byte */
    double event_bytes;
    double *seconds; /* for each step, or NaN */

    /* For each step: in the better steps with a like load; or at the pace of like circuits
     * elsewhere in the job, if that is much faster. */
    double *due_seconds;
    bool is_due_by_peers;
};

/* All zeros is empty. In the order of their circuits. */
struct fore_transfers {
    struct fore_transfer_times *items;
    size_t count;
};

/* Of all ranks that have been read. Returns false if memory runs out. Call fore_transfers_fini
 * afterwards, even then. */
FORE_MUST_USE bool fore_transfers_measure(const struct fore_inquiry *inquiry,
                                          struct fore_transfers *transfers);
void fore_transfers_fini(struct fore_transfers *transfers);

const struct fore_transfer_times *fore_transfers_find(const struct fore_transfers *transfers,
                                                      const struct fore_circuit *circuit);

#endif
