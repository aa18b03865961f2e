/* Each stretch of the continuity's length is tried by the gaps between its machines' means. */

#include "doctor/minder_split.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "model/robust.h"

#define GROUP_MIN 2
#define NAMED_MAX 4

/* The gap is this many times the least difference, and each group's width. */
#define GAP_FACTOR 3.0

static int compare_values(const void *first, const void *second)
{
    double a = *(const double *)first;
    double b = *(const double *)second;

    return (a > b) - (a < b);
}

static void average_rows(const struct fore_panel *panel, size_t first, size_t length, double *means)
{
    for (size_t row = 0; row < panel->row_count; row++)
        means[row] = fore_mean(&panel->values[row * panel->cell_count + first], length);
}

static struct fore_split divide(const double *means, size_t row_count, double least, double *sorted)
{
    size_t count = 0;

    for (size_t row = 0; row < row_count; row++) {
        if (!isnan(means[row]))
            sorted[count++] = means[row];
    }

    qsort(sorted, count, sizeof *sorted, compare_values);

    for (size_t low = GROUP_MIN; low + GROUP_MIN <= count; low++) {
        double width = fmax(sorted[low - 1] - sorted[0], sorted[count - 1] - sorted[low]);

        if (sorted[low] - sorted[low - 1] > GAP_FACTOR * fmax(least, width))
            return (struct fore_split){low, count - low, fore_mean(sorted, low),
                                       fore_mean(&sorted[low], count - low)};
    }
    return (struct fore_split){0};
}

/* Whether every machine is on its own side in every cell. */
static bool lasts(const struct fore_panel *panel, size_t first, const double *means, double middle)
{
    for (size_t row = 0; row < panel->row_count; row++) {
        const double *values = &panel->values[row * panel->cell_count + first];

        for (size_t cell = 0; cell < panel->lasting_cells; cell++) {
            if ((values[cell] - middle) * (means[row] - middle) < 0)
                return false;
        }
    }
    return true;
}

struct fore_split fore_split_find(const struct fore_distances *distances, bool is_live,
                                  double *means)
{
    const struct fore_panel *panel = distances->panel;
    size_t length = panel->lasting_cells;
    size_t stride = is_live ? SIZE_MAX : fore_max(length / 4, 1);

    if (length == 0 || length > panel->cell_count)
        return (struct fore_split){0};

    for (size_t first = panel->cell_count - length;; first -= stride) {
        average_rows(panel, first, length, means);

        struct fore_split split =
            divide(means, panel->row_count, distances->least, &means[panel->row_count]);

        if (split.low_count > 0 && lasts(panel, first, means, fore_split_middle(&split)))
            return split;

        if (first < stride)
            return (struct fore_split){0};
    }
}

void fore_split_tell(const struct fore_split *split, bool is_low, const struct fore_charge *charge,
                     const struct fore_buffer *names, struct fore_diagnosis *diagnosis)
{
    size_t count = FORE_ITEM_COUNT(*names, const char *);
    struct fore_buffer text = {0};

    fore_charge_print_subject(charge, &text);
    fore_buffer_print(&text, ": it averaged %s on",
                      fore_phrase_reading(is_low ? split->low_value : split->high_value).text);

    for (size_t i = 0; i < fore_min(count, NAMED_MAX); i++)
        fore_buffer_print(&text, "%s %s",
                          i == 0           ? ""
                          : i + 1 == count ? " and"
                                           : ",",
                          FORE_ITEMS(*names, const char *)[i]);

    if (count > NAMED_MAX)
        fore_buffer_print(&text, " and %zu more", count - NAMED_MAX);

    fore_diagnosis_caveat(
        diagnosis,
        "The machines fall into two groups by %s, and %s on the other %zu. Unless "
        "they have different roles, the first group shares a fault.",
        fore_buffer_text(&text),
        fore_phrase_reading(is_low ? split->high_value : split->low_value).text,
        is_low ? split->high_count : split->low_count);

    diagnosis->are_machines_divided = true;
    diagnosis->failed |= text.failed || names->failed;
    fore_buffer_fini(&text);
}
