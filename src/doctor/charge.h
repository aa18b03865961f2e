/* What all findings on a slow job have in common: their weight, their curve and some words. */

#ifndef FORE_DOCTOR_CHARGE_H
#define FORE_DOCTOR_CHARGE_H

#include "doctor/inquiry.h"

/* Each for each step. All but the suspect's may be NULL. */
struct fore_curves {
    const char *title;
    const double *suspect;
    const double *low;
    const double *middle;
    const double *high;
};

/* Adds a finding with the spell's figures, or returns NULL. */
struct fore_finding *fore_charge_open(const struct fore_inquiry *inquiry,
                                      enum fore_finding_kind kind, const struct fore_spell *spell,
                                      const struct fore_curves *curves);

/* Adds the rank, and its machine. */
void fore_charge_name_rank(const struct fore_inquiry *inquiry, struct fore_finding *finding,
                           uint32_t rank);

/* "Rank 3 on node7", from the ranks that were named. */
void fore_charge_print_ranks(const struct fore_finding *finding, struct fore_buffer *text,
                             bool has_capital);

/* "in every step", "from step 20 on", "every 8 steps", "in 4 of 39 steps". */
void fore_charge_print_when(const struct fore_inquiry *inquiry, const struct fore_spell *spell,
                            struct fore_buffer *text);

/* Says how often the search ended at the finding's ranks, and how their delays follow the steps'
 * lengths. Each of the two also moves its weight. */
void fore_charge_corroborate(const struct fore_inquiry *inquiry, struct fore_finding *finding,
                             const struct fore_spell *spell, const double *delays);

/* The median of the values in the spell's hits. */
double fore_charge_usual(const struct fore_inquiry *inquiry, const struct fore_spell *spell,
                         const double *delays, const double *values);

#endif
