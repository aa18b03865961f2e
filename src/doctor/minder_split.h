/* Machines that fall into two groups, of which neither stands out from a median. Pure. */

#ifndef FORE_DOCTOR_MINDER_SPLIT_H
#define FORE_DOCTOR_MINDER_SPLIT_H

#include "doctor/minder_finding.h"

struct fore_split {
    size_t low_count; /* 0 if there is no split */
    size_t high_count;
    double low_value; /* each group's mean */
    double high_value;
};

/* The latest that lasts, with at least two machines on each side. `means` has room for two values
 * for each row, and the first are left as the rows' means then. */
struct fore_split fore_split_find(const struct fore_distances *distances, bool is_live,
                                  double *means);

static inline double fore_split_middle(const struct fore_split *split)
{
    return (split->low_value + split->high_value) / 2;
}

/* A caveat. `names` points to those of the group in doubt, which is the low one or the high. */
void fore_split_tell(const struct fore_split *split, bool is_low, const struct fore_charge *charge,
                     const struct fore_buffer *names, struct fore_diagnosis *diagnosis);

#endif
