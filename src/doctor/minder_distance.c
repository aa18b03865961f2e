/* A score is a window's distance from the machines' median, divided by the largest of: their
 * spread now, their usual spread, what noise alone would give, and a floor. So neither a few
 * machines that agree by chance nor many that are identical make a small difference look large. */

#include "doctor/minder_distance.h"

#include <float.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "model/robust.h"

/* To stand out, a machine must differ by this share of the metric's level. */
#define LEAST_SHARE 0.05

/* No deviation is taken to be smaller than the least difference over this. */
#define LEAST_DEVIATIONS 6.0

/* Beyond this a score is a fault, and says nothing of the noise. */
#define TAIL_SCORE_MAX 8.0

/* Its movement must also exceed its peers' by this share of theirs. */
#define LEAST_UNREST_RATIO 0.6

/* Clocks may be off by this much, so what the metric changes in that time is no difference. */
#define SKEW_SECONDS 30.0

/* A normal deviation, over the mean distance between two draws. */
#define DEVIATIONS_PER_MEAN_STEP 0.886

/* The MAD of n values is too small by about (n - this) / n. */
#define SMALL_SAMPLE_BIAS 0.8

#define WINDOW_UNITS_MAX 16.0

/* What is needed only on the way. All but `scratch` have a value for each cell. */
struct workings {
    double *scratch;
    double *spreads;
    double *trend;
    double *denoised;
};

/* A window needs half of its cells. */
static void average_windows(const struct fore_panel *panel, const double *cells, double *means)
{
    size_t before = panel->window_cells / 2;

    for (size_t cell = 0; cell < panel->cell_count; cell++) {
        size_t end = fore_min(cell + panel->window_cells - before, panel->cell_count);
        size_t present = 0;
        double sum = 0;

        for (size_t i = cell < before ? 0 : cell - before; i < end; i++) {
            present += (size_t)!isnan(cells[i]);
            sum += isnan(cells[i]) ? 0 : cells[i];
        }

        means[cell] = 2 * present >= panel->window_cells ? sum / (double)present : NAN;
    }
}

/* Returns the median, which is NaN where there are too few machines. */
static double centre_column(const struct fore_panel *panel, double *table, size_t cell,
                            double *column)
{
    size_t present = fore_panel_column(panel, table, cell, column);
    double centre = present >= FORE_PEERS_MIN ? fore_median(column, panel->row_count) : NAN;

    for (size_t row = 0; row < panel->row_count; row++)
        table[row * panel->cell_count + cell] -= centre;

    return centre;
}

static double spread_of_column(const struct fore_panel *panel, const double *table, size_t cell,
                               double *column)
{
    double present = (double)fore_panel_column(panel, table, cell, column);

    return fore_robust_deviation(column, panel->row_count, 0) * present /
           (present - SMALL_SAMPLE_BIAS);
}

static double median_of_cells(const struct fore_panel *panel, const double *cells, double *scratch)
{
    for (size_t cell = 0; cell < panel->cell_count; cell++)
        scratch[cell] = fabs(cells[cell]);

    return fore_median(scratch, panel->cell_count);
}

static void find_residuals(struct fore_distances *distances, double *scratch)
{
    const struct fore_panel *panel = distances->panel;

    for (size_t row = 0; row < panel->row_count; row++) {
        const double *values = &panel->values[row * panel->cell_count];
        double *residuals = &distances->residuals[row * panel->cell_count];

        for (size_t cell = 0; cell < panel->cell_count; cell++) {
            if (distances->aspect == FORE_ASPECT_LEVEL)
                residuals[cell] = values[cell];
            else
                residuals[cell] = cell > 0 ? fabs(values[cell] - values[cell - 1]) : NAN;
        }
    }

    for (size_t cell = 0; cell < panel->cell_count; cell++)
        distances->centres[cell] = centre_column(panel, distances->residuals, cell, scratch);
}

/* A typical machine's. The mean step sees noise that the MAD does not, such as that of a GPU whose
 * duty is mostly 100 and sometimes 0. */
static double measure_step(const struct fore_distances *distances, double *scratch)
{
    const struct fore_panel *panel = distances->panel;

    for (size_t row = 0; row < panel->row_count; row++) {
        const double *residuals = &distances->residuals[row * panel->cell_count];
        double sum = 0;
        double count = 0;

        for (size_t cell = 1; cell < panel->cell_count; cell++) {
            double step = fabs(residuals[cell] - residuals[cell - 1]);

            sum += isnan(step) ? 0 : step;
            count += !isnan(step);
        }

        scratch[row] = count > 0 ? sum / count : NAN;
    }
    return fore_median(scratch, panel->row_count);
}

static double measure_level(const struct fore_panel *panel, double *scratch)
{
    for (size_t row = 0; row < panel->row_count; row++)
        scratch[row] = fabs(fore_mean(&panel->values[row * panel->cell_count], panel->cell_count));

    return fore_median(scratch, panel->row_count);
}

static void find_leasts(struct fore_distances *distances, double least_difference,
                        const struct workings *workings)
{
    const struct fore_panel *panel = distances->panel;
    const double *trend = workings->trend;
    double least = fmax(least_difference, LEAST_SHARE * measure_level(panel, workings->scratch));
    double share = distances->aspect == FORE_ASPECT_LEVEL ? LEAST_SHARE : LEAST_UNREST_RATIO;
    double skew_cells = fmin(SKEW_SECONDS / panel->step_seconds, 2);

    distances->least = least;
    average_windows(panel, distances->centres, workings->trend);

    for (size_t cell = 0; cell < panel->cell_count; cell++) {
        double change = trend[fore_min(cell + 1, panel->cell_count - 1)] - trend[cell - (cell > 0)];

        distances->leasts[cell] =
            fmax(fmax(least, share * fabs(trend[cell])), skew_cells * fabs(change));
    }
}

static double floor_at(const struct fore_distances *distances, size_t cell)
{
    return fmax(distances->leasts[cell] / LEAST_DEVIATIONS, FLT_MIN);
}

static void choose_unit(struct fore_distances *distances, const struct workings *workings)
{
    const struct fore_panel *panel = distances->panel;

    for (size_t cell = 0; cell < panel->cell_count; cell++) {
        double spread = spread_of_column(panel, distances->residuals, cell, workings->scratch);

        workings->spreads[cell] = fmax(spread, floor_at(distances, cell));
    }

    distances->unit =
        fmax(distances->noise, median_of_cells(panel, workings->spreads, workings->scratch));
}

size_t fore_distances_window(const struct fore_distances *distances, size_t row, size_t first,
                             float window[FORE_VAE_WINDOW])
{
    size_t cell_count = distances->panel->cell_count;
    const double *residuals = &distances->residuals[row * cell_count];
    size_t present = 0;
    float sum = 0;

    for (size_t i = 0; i < FORE_VAE_WINDOW; i++) {
        double units = first + i < cell_count ? residuals[first + i] / distances->unit : NAN;

        window[i] = NAN;

        if (!isnan(units)) {
            window[i] = (float)fmax(fmin(units, WINDOW_UNITS_MAX), -WINDOW_UNITS_MAX);
            sum += window[i];
            present++;
        }
    }

    for (size_t i = 0; i < FORE_VAE_WINDOW; i++) {
        if (isnan(window[i]))
            window[i] = sum / (float)fore_max(present, 1);
    }
    return present;
}

static void denoise_row(const struct fore_distances *distances, size_t row,
                        const struct fore_vae *vae, double *cells)
{
    size_t cell_count = distances->panel->cell_count;
    const double *residuals = &distances->residuals[row * cell_count];

    for (size_t first = 0; first < cell_count; first += FORE_VAE_WINDOW) {
        float window[FORE_VAE_WINDOW];
        float denoised[FORE_VAE_WINDOW];

        fore_distances_window(distances, row, first, window);
        fore_vae_denoise(vae, window, denoised);

        for (size_t cell = first; cell < fore_min(first + FORE_VAE_WINDOW, cell_count); cell++)
            cells[cell] = isnan(residuals[cell]) ? NAN : denoised[cell - first] * distances->unit;
    }
}

/* Taking noise away cannot add to a difference. A VAE would, where it spreads a blip or the dips
 * between spikes over a whole window. */
static void denoise_means(const struct fore_distances *distances, size_t row,
                          const struct fore_vae *vae, const struct workings *workings)
{
    const struct fore_panel *panel = distances->panel;
    double *means = &distances->scores[row * panel->cell_count];

    denoise_row(distances, row, vae, workings->scratch);
    average_windows(panel, workings->scratch, workings->denoised);

    for (size_t cell = 0; cell < panel->cell_count; cell++) {
        double mean = means[cell];

        if (!isnan(mean))
            means[cell] = fmax(fmin(workings->denoised[cell], fmax(mean, 0)), fmin(mean, 0));
    }
}

/* Leaves each window's difference from the median window in the scores. */
static void compare_windows(const struct fore_distances *distances, const struct fore_vae *vae,
                            const struct workings *workings)
{
    const struct fore_panel *panel = distances->panel;

    for (size_t row = 0; row < panel->row_count; row++) {
        average_windows(panel, &distances->residuals[row * panel->cell_count],
                        &distances->scores[row * panel->cell_count]);

        if (vae != NULL)
            denoise_means(distances, row, vae, workings);
    }

    for (size_t cell = 0; cell < panel->cell_count; cell++)
        centre_column(panel, distances->scores, cell, workings->scratch);
}

static void divide_by_spreads(const struct fore_distances *distances,
                              const struct workings *workings)
{
    const struct fore_panel *panel = distances->panel;
    double usual_spread = median_of_cells(panel, workings->spreads, workings->scratch);

    for (size_t row = 0; row < panel->row_count; row++) {
        double *scores = &distances->scores[row * panel->cell_count];
        double interval = fmax(panel->rows[row].interval_seconds, panel->step_seconds);
        double readings = fmax((double)panel->window_cells * panel->step_seconds / interval, 1);
        double least = fmax(usual_spread, distances->noise / sqrt(readings));

        for (size_t cell = 0; cell < panel->cell_count; cell++)
            scores[cell] /= fmax(least, fmax(workings->spreads[cell], floor_at(distances, cell)));
    }
}

/* Real noise comes in bursts, which a MAD does not see. What the others do is no sign of a fault.
 */
static void find_tails(const struct fore_distances *distances, double *scratch)
{
    const struct fore_panel *panel = distances->panel;
    double total = 0;

    for (size_t row = 0; row < panel->row_count; row++) {
        for (size_t cell = 0; cell < panel->cell_count; cell++) {
            double score = fabs(distances->scores[row * panel->cell_count + cell]);

            scratch[cell] = pow(score > TAIL_SCORE_MAX ? TAIL_SCORE_MAX : score, 2);
        }

        distances->tails[row] = fmax(fore_mean(scratch, panel->cell_count), 0);
        total += distances->tails[row];
    }

    for (size_t row = 0; row < panel->row_count; row++)
        distances->tails[row] =
            sqrt(fmax(total - distances->tails[row], 0) / (double)(panel->row_count - 1));
}

static double measure_persistence(const struct fore_distances *distances, double *scratch)
{
    const struct fore_panel *panel = distances->panel;
    size_t lag = fore_min(panel->window_cells, panel->cell_count);

    for (size_t row = 0; row < panel->row_count; row++) {
        const double *scores = &distances->scores[row * panel->cell_count];

        scratch[row] = fore_correlation(scores, &scores[lag], panel->cell_count - lag);
    }
    return fmax(fore_median(scratch, panel->row_count), 0);
}

static void measure(struct fore_distances *distances, double least_difference,
                    const struct fore_vae *vae, const struct workings *workings)
{
    find_residuals(distances, workings->scratch);
    find_leasts(distances, least_difference, workings);

    distances->mean_step = measure_step(distances, workings->scratch);
    distances->noise = DEVIATIONS_PER_MEAN_STEP * distances->mean_step;

    if (distances->aspect == FORE_ASPECT_LEVEL)
        choose_unit(distances, workings);

    compare_windows(distances, NULL, workings);

    for (size_t cell = 0; cell < distances->panel->cell_count; cell++)
        workings->spreads[cell] =
            spread_of_column(distances->panel, distances->scores, cell, workings->scratch);

    divide_by_spreads(distances, workings);
    find_tails(distances, workings->scratch);

    if (distances->aspect != FORE_ASPECT_LEVEL)
        return;

    distances->persistence = measure_persistence(distances, workings->scratch);

    /* What is usual was measured without the VAE. It draws healthy windows together, which would
     * shrink the spread, and makes a whole window alike, which would pass for slow wandering. */
    if (vae != NULL) {
        compare_windows(distances, vae, workings);
        divide_by_spreads(distances, workings);
    }
}

enum fore_status fore_distances_init(struct fore_distances *distances,
                                     const struct fore_panel *panel, enum fore_aspect aspect,
                                     double least_difference, const struct fore_vae *vae,
                                     struct fore_error *error)
{
    size_t cells = panel->cell_count;
    double *room = calloc(3 * cells + fore_max(cells, panel->row_count), sizeof *room);

    *distances = (struct fore_distances){
        .panel = panel,
        .aspect = aspect,
        .centres = calloc(cells, sizeof(double)),
        .leasts = calloc(cells, sizeof(double)),
        .tails = calloc(panel->row_count, sizeof(double)),
        .residuals = calloc(panel->row_count * cells, sizeof(double)),
        .scores = calloc(panel->row_count * cells, sizeof(double)),
    };

    bool has_room = room != NULL && distances->centres != NULL && distances->residuals != NULL &&
                    distances->scores != NULL && distances->leasts != NULL &&
                    distances->tails != NULL;

    if (has_room) {
        struct workings workings = {
            .spreads = room,
            .trend = &room[cells],
            .denoised = &room[2 * cells],
            .scratch = &room[3 * cells],
        };

        measure(distances, least_difference, vae, &workings);
    }

    free(room);
    return has_room ? FORE_OK : fore_fail_memory(error);
}

void fore_distances_fini(struct fore_distances *distances)
{
    free(distances->centres);
    free(distances->residuals);
    free(distances->scores);
    free(distances->leasts);
    free(distances->tails);
    *distances = (struct fore_distances){0};
}
