/* The continuity rule: the stretches of time in which a machine stays apart, or silent. Pure. */

#ifndef FORE_DOCTOR_MINDER_EPISODE_H
#define FORE_DOCTOR_MINDER_EPISODE_H

#include "doctor/minder_distance.h"

enum fore_departure {
    FORE_DEPARTURE_NONE,
    FORE_DEPARTURE_LOW,
    FORE_DEPARTURE_HIGH,
    FORE_DEPARTURE_UNSTEADY,
    FORE_DEPARTURE_SILENT,
};

struct fore_episode {
    enum fore_departure departure;
    double start_seconds;
    double seconds;
    bool is_going_on;
    bool is_throughout;    /* the machine was never much nearer to its peers */
    bool have_peers_moved; /* away from it, while it kept its level */
    double strength;       /* 1 is just enough */

    /* Over the episode, if the machine is low or high. */
    double value;
    double peers_value;
};

struct fore_episode_rule {
    size_t comparison_count; /* of the whole record */
    bool is_live;            /* only what is still going on counts */
};

/* At least 1: the factor by which a record with so many cells asks for more. */
double fore_episode_caution(double cell_count);

/* The row's weightiest. `scratch` has room for a value for each cell. */
struct fore_episode fore_episode_find(const struct fore_distances *distances, size_t row,
                                      const struct fore_episode_rule *rule, double *scratch);

/* The row's latest long gap in which most of its peers went on. `present` counts, for each cell,
 * the rows that have it. */
struct fore_episode fore_episode_find_silence(const struct fore_panel *panel, size_t row,
                                              const size_t *present);

static inline double fore_episode_weight(const struct fore_episode *episode)
{
    return episode->strength * episode->seconds;
}

#endif
