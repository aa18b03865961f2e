/* A cell holds the mean of the readings in it, or else the nearest reading, if the gap is short. */

#include "doctor/minder_panel.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "model/robust.h"
#include "model/vae.h"

/* Readings that come faster are averaged, so that a window of eight cells lasts two minutes. */
#define STEP_SECONDS 15.0
#define CONTINUITY_CELLS 16
#define WINDOW_CELLS_MIN 3

/* Three readings in a row may be missing. */
#define GAP_INTERVALS_MAX 4.5

/* These bound the grid by the size of the input, whatever times it names. */
#define CELLS_PER_READING_MAX 16
#define CELLS_ALWAYS_ALLOWED 1024

static const struct fore_reading *readings_of(const struct fore_fleet_series *series, size_t *count)
{
    *count = FORE_ITEM_COUNT(series->source->readings, struct fore_reading);
    return FORE_ITEMS(series->source->readings, struct fore_reading);
}

/* A sum differs between machines by their age, whether or not it is declared as a counter. */
static bool is_cumulative(const struct fore_comparison *comparison)
{
    size_t steps = 0;
    size_t rises = 0;
    size_t falls = 0;

    for (size_t i = 0; i < comparison->series_count; i++) {
        size_t count;
        const struct fore_reading *readings = readings_of(&comparison->series[i], &count);

        if (comparison->series[i].source->is_counter)
            return true;

        for (size_t j = 1; j < count; j++) {
            rises += readings[j].value > readings[j - 1].value;
            falls += readings[j].value < readings[j - 1].value;
            steps++;
        }
    }
    return rises > steps / 4 && falls <= rises / 100;
}

static size_t cells_in(double seconds, double step_seconds)
{
    return (size_t)fmin(round(seconds / step_seconds), UINT32_MAX);
}

static void choose_step(struct fore_panel *panel, const struct fore_comparison *comparison,
                        double continuity_seconds, double *scratch)
{
    for (size_t i = 0; i < comparison->series_count; i++)
        scratch[i] = comparison->series[i].interval_seconds;

    panel->interval_seconds = fore_median(scratch, comparison->series_count);
    panel->step_seconds =
        fmax(panel->interval_seconds, fmin(STEP_SECONDS, continuity_seconds / CONTINUITY_CELLS));

    size_t window = cells_in(FORE_VAE_WINDOW * STEP_SECONDS, panel->step_seconds);

    if (continuity_seconds > 0) {
        panel->lasting_cells =
            fore_max(cells_in(continuity_seconds, panel->step_seconds), FORE_LASTING_READINGS_MIN);
        window = fore_min(window, panel->lasting_cells / 2);
    }

    panel->window_cells = fore_clamp(window, WINDOW_CELLS_MIN, FORE_VAE_WINDOW);
}

/* From the second series to begin to the last but one to end, so one stray time does no harm. */
static void choose_span(struct fore_panel *panel, const struct fore_fleet *fleet,
                        const struct fore_comparison *comparison, double *scratch)
{
    const struct fore_fleet_series *series = comparison->series;
    size_t count = comparison->series_count;
    double second = 1 / (double)(count - 1);

    for (size_t i = 0; i < count; i++)
        scratch[i] = series[i].first_seconds - fleet->machines[series[i].machine].skew_seconds;

    double first = fore_quantile(scratch, count, second);

    for (size_t i = 0; i < count; i++)
        scratch[i] = series[i].last_seconds - fleet->machines[series[i].machine].skew_seconds;

    double last = fore_quantile(scratch, count, 1 - second);

    for (size_t i = 0; i < count; i++) {
        size_t reading_count;

        readings_of(&series[i], &reading_count);
        scratch[i] = (double)reading_count;
    }

    size_t allowed =
        fore_max(CELLS_ALWAYS_ALLOWED, CELLS_PER_READING_MAX * (size_t)fore_median(scratch, count));
    size_t wanted = cells_in(fmax(last - first, 0), panel->step_seconds) + 1;

    panel->is_cut = wanted > allowed;
    panel->cell_count = fore_min(wanted, allowed);
    panel->start_seconds =
        panel->is_cut ? last - (double)(allowed - 1) * panel->step_seconds : first;
}

/* A counter that fell was reset, and nothing is known of that interval. */
static struct fore_reading rate_between(const struct fore_reading *earlier,
                                        const struct fore_reading *later)
{
    if (earlier == NULL || later->value < earlier->value)
        return (struct fore_reading){later->seconds, NAN};

    return (struct fore_reading){later->seconds, (later->value - earlier->value) /
                                                     (later->seconds - earlier->seconds)};
}

static void average_readings(const struct fore_panel *panel, const struct fore_fleet_series *series,
                             double skew_seconds, double *cells)
{
    size_t count;
    const struct fore_reading *readings = readings_of(series, &count);
    const struct fore_reading *earlier = NULL;
    double held = 0;

    for (size_t cell = 0; cell < panel->cell_count; cell++)
        cells[cell] = NAN;

    for (size_t i = 0; i < count; i++) {
        if (!fore_reading_is_usable(&readings[i]))
            continue;

        struct fore_reading reading =
            panel->is_rate ? rate_between(earlier, &readings[i]) : readings[i];
        double place =
            (reading.seconds - skew_seconds - panel->start_seconds) / panel->step_seconds + 0.5;

        earlier = &readings[i];

        if (!fore_reading_is_usable(&reading) || place < 0 || place >= (double)panel->cell_count)
            continue;

        double *cell = &cells[(size_t)place];

        held = isnan(*cell) ? 1 : held + 1;
        *cell = isnan(*cell) ? reading.value : *cell + (reading.value - *cell) / held;
    }
}

static void fill_gaps(const struct fore_panel *panel, double interval_seconds, double *cells)
{
    double longest = GAP_INTERVALS_MAX * fmax(interval_seconds / panel->step_seconds, 1);
    size_t before = SIZE_MAX;

    for (size_t after = 0; after < panel->cell_count; after++) {
        if (isnan(cells[after]))
            continue;

        if (before != SIZE_MAX && (double)(after - before) <= longest) {
            for (size_t cell = before + 1; cell < after; cell++)
                cells[cell] = cells[cell - before <= after - cell ? before : after];
        }

        before = after;
    }
}

/* `parts` counts, for each cell, the values that have been joined in it. */
static void join(enum fore_joining joining, const double *cells, size_t count, double *row,
                 double *parts)
{
    for (size_t cell = 0; cell < count; cell++) {
        if (isnan(cells[cell]))
            continue;

        parts[cell]++;

        if (parts[cell] == 1)
            row[cell] = cells[cell];
        else if (joining == FORE_JOIN_MEAN)
            row[cell] += (cells[cell] - row[cell]) / parts[cell];
        else
            row[cell] = (joining == FORE_JOIN_LEAST ? fmin : fmax)(row[cell], cells[cell]);
    }
}

static void fill_rows(struct fore_panel *panel, const struct fore_fleet *fleet,
                      const struct fore_comparison *comparison, double *cells, double *parts)
{
    for (size_t i = 0; i < panel->cell_count * comparison->machine_count; i++)
        panel->values[i] = NAN;

    for (size_t i = 0; i < comparison->series_count; i++) {
        const struct fore_fleet_series *series = &comparison->series[i];

        if (i == 0 || series->machine != series[-1].machine) {
            panel->rows[panel->row_count++] =
                (struct fore_panel_row){series->machine, series->interval_seconds};
            memset(parts, 0, panel->cell_count * sizeof *parts);
        }

        average_readings(panel, series, fleet->machines[series->machine].skew_seconds, cells);
        fill_gaps(panel, series->interval_seconds, cells);
        join(comparison->joining, cells, panel->cell_count,
             &panel->values[(panel->row_count - 1) * panel->cell_count], parts);
    }
}

enum fore_status fore_panel_init(struct fore_panel *panel, const struct fore_fleet *fleet,
                                 const struct fore_comparison *comparison,
                                 double continuity_seconds, struct fore_error *error)
{
    double *scratch = calloc(comparison->series_count, sizeof *scratch);

    *panel = (struct fore_panel){.is_rate = is_cumulative(comparison)};

    if (scratch == NULL)
        return fore_fail_memory(error);

    choose_step(panel, comparison, continuity_seconds, scratch);
    choose_span(panel, fleet, comparison, scratch);
    free(scratch);

    double *cells = calloc(2 * panel->cell_count, sizeof *cells);

    panel->rows = calloc(comparison->machine_count, sizeof *panel->rows);
    panel->values = calloc(comparison->machine_count * panel->cell_count, sizeof *panel->values);

    bool has_room = cells != NULL && panel->rows != NULL && panel->values != NULL;

    if (has_room)
        fill_rows(panel, fleet, comparison, cells, &cells[panel->cell_count]);

    free(cells);
    return has_room ? FORE_OK : fore_fail_memory(error);
}

void fore_panel_fini(struct fore_panel *panel)
{
    free(panel->rows);
    free(panel->values);
    *panel = (struct fore_panel){0};
}

size_t fore_panel_lasting_cells(const struct fore_panel *panel, size_t row)
{
    double seconds = FORE_LASTING_READINGS_MIN * panel->rows[row].interval_seconds;

    return panel->lasting_cells == 0
               ? 0
               : fore_max(panel->lasting_cells, cells_in(seconds, panel->step_seconds));
}

size_t fore_panel_column(const struct fore_panel *panel, const double *table, size_t cell,
                         double *column)
{
    size_t present = 0;

    for (size_t row = 0; row < panel->row_count; row++) {
        column[row] = table[row * panel->cell_count + cell];
        present += (size_t)!isnan(column[row]);
    }
    return present;
}
