/* Finds the part of the network that slow circuits have in common, and normal ones avoid. */

#ifndef FORE_DOCTOR_TOMOGRAPHY_H
#define FORE_DOCTOR_TOMOGRAPHY_H

#include "doctor/graph.h"

struct fore_witness {
    struct fore_circuit circuit;
    bool is_slow;
    bool stays_in_machine;
};

enum fore_part {
    FORE_PART_LINK, /* one rank's */
    FORE_PART_MACHINE,
    FORE_PART_SWITCH, /* the lowest; those above it follow */
};

/* All zeros is empty. */
struct fore_culprit {
    enum fore_part part;
    const char *name;         /* of a machine or a switch */
    struct fore_buffer ranks; /* behind it, ascending */
    size_t slow_count;        /* of the witnesses that pass through it */
    size_t normal_count;

    /* Other parts explain them as well. Of links, the ranks are then all of those. */
    bool is_tied;
};

/* At least one witness is slow. Returns false if memory runs out. The caller frees the ranks. */
FORE_MUST_USE bool fore_tomography_locate(const struct fore_graph *graph,
                                          const struct fore_witness *witnesses, size_t count,
                                          struct fore_culprit *culprit);

#endif
