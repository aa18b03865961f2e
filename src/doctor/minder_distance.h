/* How far each machine is from its peers, in each cell of a panel and in the window around it.
 * Pure. */

#ifndef FORE_DOCTOR_MINDER_DISTANCE_H
#define FORE_DOCTOR_MINDER_DISTANCE_H

#include "doctor/minder_panel.h"
#include "model/vae.h"

enum fore_aspect {
    FORE_ASPECT_LEVEL,
    FORE_ASPECT_UNREST, /* how far the value moves from one cell to the next */
};

/* Tables have the panel's shape, and NaN where a machine or its peers are missing. */
struct fore_distances {
    const struct fore_panel *panel;
    enum fore_aspect aspect;
    double *centres;    /* for each cell, the machines' median */
    double *residuals;  /* a table of differences from that */
    double *scores;     /* a table of windows' differences, in deviations among the machines */
    double *leasts;     /* for each cell, the least difference that matters */
    double *tails;      /* for each row, the root mean square of the other rows' scores */
    double persistence; /* from 0 to 1: how far a typical machine's level carries into the next
                           window */
    double least;       /* difference that matters at the metric's usual level */
    double mean_step;   /* of a typical machine's residuals, from cell to cell */
    double noise;       /* their deviation, by that */
    double unit;        /* of a residual, as a VAE sees it */
};

/* With no VAE, a window's noise is only averaged. Needs fini even after a failure. */
FORE_MUST_USE enum fore_status fore_distances_init(struct fore_distances *distances,
                                                   const struct fore_panel *panel,
                                                   enum fore_aspect aspect, double least_difference,
                                                   const struct fore_vae *vae,
                                                   struct fore_error *error);
void fore_distances_fini(struct fore_distances *distances);

/* The normalised window that begins at that cell, with the mean of the rest in place of what is
 * missing. Returns how many of its cells are not. */
size_t fore_distances_window(const struct fore_distances *distances, size_t row, size_t first,
                             float window[FORE_VAE_WINDOW]);

#endif
