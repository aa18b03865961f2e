/* One comparison's series on one grid of time: a row for each machine, and a cell for each step.
 * Counters have become rates, short gaps are filled, and what is still missing is NaN. Pure. */

#ifndef FORE_DOCTOR_MINDER_PANEL_H
#define FORE_DOCTOR_MINDER_PANEL_H

#include "doctor/minder_fleet.h"

/* However far apart readings are, fewer than these do not show that something lasts. */
#define FORE_LASTING_READINGS_MIN 4

struct fore_panel_row {
    size_t machine;
    double interval_seconds;
};

struct fore_panel {
    double start_seconds; /* the middle of the first cell */
    double step_seconds;
    double interval_seconds; /* between a typical machine's readings */
    size_t window_cells;
    size_t lasting_cells; /* that the continuity rule asks for; 0 without the rule */
    bool is_rate;
    bool is_cut; /* the record is mostly gaps, so only its end is here */

    struct fore_panel_row *rows;
    size_t row_count;
    size_t cell_count;
    double *values; /* row by row */
};

/* The panel needs fini even after a failure. */
FORE_MUST_USE enum fore_status fore_panel_init(struct fore_panel *panel,
                                               const struct fore_fleet *fleet,
                                               const struct fore_comparison *comparison,
                                               double continuity_seconds, struct fore_error *error);
void fore_panel_fini(struct fore_panel *panel);

/* The cells for which the row must stay apart, which are more if it is read less often. */
size_t fore_panel_lasting_cells(const struct fore_panel *panel, size_t row);

static inline double fore_panel_seconds(const struct fore_panel *panel, size_t cell)
{
    return panel->start_seconds + (double)cell * panel->step_seconds;
}

/* Movement between readings depends on how far apart they are. */
static inline bool fore_panel_is_read_alike(const struct fore_panel *panel, size_t row)
{
    return fabs(log2(panel->rows[row].interval_seconds / panel->interval_seconds)) < 0.5;
}

/* Copies one cell of every row from a table that has the panel's shape. Returns how many are not
 * missing. */
size_t fore_panel_column(const struct fore_panel *panel, const double *table, size_t cell,
                         double *column);

#endif
