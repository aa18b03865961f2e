/* Puts what is known against a machine into words, and draws its curve. */

#ifndef FORE_DOCTOR_MINDER_FINDING_H
#define FORE_DOCTOR_MINDER_FINDING_H

#include "doctor/diagnosis.h"
#include "doctor/minder_episode.h"
#include "doctor/minder_meaning.h"
#include "doctor/phrases.h"

/* An episode of one machine in one comparison. */
struct fore_charge {
    size_t machine;
    const struct fore_comparison *comparison;
    size_t place; /* of the metric, in the order in which they are tried */
    struct fore_episode episode;
};

/* A metric's value, to about three digits. */
struct fore_short_text fore_phrase_reading(double value);

/* What the charge's metric and direction point to. */
const struct fore_symptom *fore_charge_symptom(const struct fore_charge *charge);

/* The metric's name, with the part if there is one. */
void fore_charge_print_subject(const struct fore_charge *charge, struct fore_buffer *text);

/* The charges are against one machine. The first leads, and the panel is its comparison's. */
void fore_charges_report(const struct fore_charge *charges, size_t count, const char *machine,
                         const struct fore_panel *panel, double weight,
                         struct fore_diagnosis *diagnosis);

#endif
