/* What is worth saying of machines that are not accused. Pure. */

#ifndef FORE_DOCTOR_MINDER_CAVEATS_H
#define FORE_DOCTOR_MINDER_CAVEATS_H

#include "doctor/minder_finding.h"

enum fore_remark {
    FORE_REMARK_GAP,
    FORE_REMARK_NATURE,
    FORE_REMARK_LEFT_ALONE, /* by the two other machines of three */
    FORE_REMARK_SKEW,
    FORE_REMARK_UNJUDGED,
    FORE_REMARK_KINDS
};

/* All zeros says that nothing is known of the machine. */
struct fore_machine_notes {
    bool is_judged;
    bool is_charged;
    struct fore_charge remarks[FORE_REMARK_SKEW]; /* a remark that is made has a comparison */
};

/* Of each kind, the one whose metric comes first stays. */
void fore_notes_remark(struct fore_machine_notes *notes, enum fore_remark kind,
                       const struct fore_charge *charge);

/* `notes` are for each machine. Of each kind of remark, only the first few machines are named. */
void fore_notes_tell(const struct fore_machine_notes *notes, const struct fore_fleet *fleet,
                     struct fore_diagnosis *diagnosis);

#endif
