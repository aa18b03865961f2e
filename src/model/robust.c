/* Quantiles by selection, and what is built on them. */

#include "model/robust.h"

#include <math.h>

#include "base/random.h"

#define DEVIATIONS_PER_MEDIAN_DISTANCE 1.4826

static void swap(double *first, double *second)
{
    double kept = *first;

    *first = *second;
    *second = kept;
}

static size_t move_missing_last(double *values, size_t count)
{
    size_t present = 0;

    for (size_t i = 0; i < count; i++) {
        if (!isnan(values[i]))
            swap(&values[present++], &values[i]);
    }
    return present;
}

/* Afterwards none before the place is larger than its value, and none after it smaller. */
static void select_place(double *values, size_t count, size_t place)
{
    struct fore_random random = {count};
    size_t low = 0;
    size_t high = count;

    while (high - low > 1) {
        double pivot = values[low + fore_random_below(&random, high - low)];
        size_t smaller_end = low;
        size_t larger_start = high;

        for (size_t i = low; i < larger_start;) {
            if (values[i] < pivot)
                swap(&values[smaller_end++], &values[i++]);
            else if (values[i] > pivot)
                swap(&values[--larger_start], &values[i]);
            else
                i++;
        }

        if (place < smaller_end)
            high = smaller_end;
        else if (place >= larger_start)
            low = larger_start;
        else
            return;
    }
}

double fore_mean(const double *values, size_t count)
{
    double sum = 0;
    size_t present = 0;

    for (size_t i = 0; i < count; i++) {
        sum += isnan(values[i]) ? 0 : values[i];
        present += (size_t)!isnan(values[i]);
    }
    return present > 0 ? sum / (double)present : NAN;
}

double fore_quantile(double *values, size_t count, double share)
{
    size_t present = move_missing_last(values, count);

    if (present == 0)
        return NAN;

    double position = share * (double)(present - 1);
    size_t place = (size_t)position;

    select_place(values, present, place);

    if (position == (double)place)
        return values[place];

    double next = INFINITY;

    for (size_t i = place + 1; i < present; i++)
        next = fmin(next, values[i]);

    return values[place] + (position - (double)place) * (next - values[place]);
}

double fore_lower_median(double *values, size_t count)
{
    size_t present = move_missing_last(values, count);

    if (present == 0)
        return NAN;

    select_place(values, present, (present - 1) / 2);
    return values[(present - 1) / 2];
}

double fore_robust_deviation(double *values, size_t count, double centre)
{
    for (size_t i = 0; i < count; i++)
        values[i] = fabs(values[i] - centre);

    return DEVIATIONS_PER_MEDIAN_DISTANCE * fore_median(values, count);
}

double fore_correlation(const double *first, const double *second, size_t count)
{
    double pairs = 0;
    double first_mean = 0;
    double second_mean = 0;
    double first_squares = 0;
    double second_squares = 0;
    double products = 0;

    for (size_t i = 0; i < count; i++) {
        if (isnan(first[i]) || isnan(second[i]))
            continue;

        double first_distance = first[i] - first_mean;
        double second_distance = second[i] - second_mean;

        pairs++;
        first_mean += first_distance / pairs;
        second_mean += second_distance / pairs;
        first_squares += first_distance * (first[i] - first_mean);
        second_squares += second_distance * (second[i] - second_mean);
        products += first_distance * (second[i] - second_mean);
    }

    if (first_squares <= 0 || second_squares <= 0)
        return NAN;

    return products / sqrt(first_squares * second_squares);
}
