/* Follows who waits for whom to the ranks that wait for nobody. */

#ifndef FORE_DOCTOR_CULPRITS_H
#define FORE_DOCTOR_CULPRITS_H

#include "doctor/patience.h"
#include "doctor/standstill.h"

/* A rank has the first that fits. */
enum fore_cause {
    FORE_CAUSE_NONE,
    FORE_CAUSE_MISMATCH, /* it called another collective than the rest */
    FORE_CAUSE_SILENT,   /* its records end before the others' do */
    FORE_CAUSE_BEHIND,   /* it never finishes what the others did */
    FORE_CAUSE_ABSENT,   /* it never came, and waits for nobody */
    FORE_CAUSE_UNBEGUN,  /* it asked for the operation, but its GPU never came to it */
    FORE_CAUSE_STALLED,  /* all came, and nobody finishes */
    FORE_CAUSE_CYCLE,    /* it waits for ranks that wait for it */
    FORE_CAUSE_MISSING,  /* it left no records, and all others came */
    FORE_CAUSE_OWN_WAIT, /* for data or a checkpoint, while nobody waits for it */
    FORE_CAUSE_COUNT
};

struct fore_charge {
    enum fore_cause cause;

    /* Another rank's operation that shows it, and the culprit's own. Either may be NULL. */
    const struct fore_channel *channel;
    const struct fore_operation *theirs;
    const struct fore_operation *own;
};

struct fore_inquest {
    const struct fore_standstill *standstill;
    struct fore_charge *charges; /* by rank; the caller gives them blank */

    struct fore_wait wait; /* the longest */
    uint32_t waiting_count;
    uint32_t known_count;
    uint32_t culprit_count;

    /* Otherwise a job that is still running could have left the same records. */
    bool is_hang;
};

/* False if memory runs out. */
bool fore_inquest_hold(struct fore_inquest *inquest);

void fore_inquest_charge(struct fore_inquest *inquest, uint32_t rank, struct fore_charge charge);

/* Whether the members differ about the first collective in which any waits. */
bool fore_inquest_find_mismatch(struct fore_inquest *inquest, const struct fore_channel *channel,
                                struct fore_buffer *scratch);

/* False if memory runs out. */
bool fore_inquest_find_cycle(struct fore_inquest *inquest);

#endif
