/* Statistics that a few wild values do not move. Pure. NaN stands for a missing value, and is also
 * the answer where there are too few. */

#ifndef FORE_MODEL_ROBUST_H
#define FORE_MODEL_ROBUST_H

#include <stddef.h>

double fore_mean(const double *values, size_t count);

/* Interpolated, in linear time. Reorders the values. */
double fore_quantile(double *values, size_t count, double share);

static inline double fore_median(double *values, size_t count)
{
    return fore_quantile(values, count, 0.5);
}

/* Of an even number, the smaller of the middle two. */
double fore_lower_median(double *values, size_t count);

/* The median distance from the centre, scaled to a normal deviation. Overwrites the values. */
double fore_robust_deviation(double *values, size_t count, double centre);

/* Pearson's, over the places that both have. */
double fore_correlation(const double *first, const double *second, size_t count);

#endif
