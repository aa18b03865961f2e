/* What a topology file says, as its two forms are read into it. */

#ifndef FORE_EVIDENCE_WIRING_H
#define FORE_EVIDENCE_WIRING_H

#include "evidence/job.h"
#include "evidence/topology.h"

/* Where a machine, or one of its ranks, is plugged in. Any name may be NULL. */
struct fore_socket {
    const char *machine;
    const char *switches[FORE_SWITCH_LEVELS_MAX];
    uint32_t rank; /* or FORE_NO_RANK */
    size_t line;
};

struct fore_wiring {
    struct fore_texts names; /* owns those in the sockets */
    struct fore_buffer sockets;
};

FORE_MUST_USE enum fore_status
fore_wiring_parse_csv(struct fore_view text, struct fore_wiring *wiring, struct fore_error *error);

/* Whether a line starts as those of topology.conf do. */
bool fore_wiring_is_slurm(struct fore_view text);

FORE_MUST_USE enum fore_status fore_wiring_parse_slurm(struct fore_view text,
                                                       struct fore_wiring *wiring,
                                                       struct fore_error *error);

#endif
