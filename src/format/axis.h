/* Round numbers for the axes of a plot. */

#ifndef FORE_FORMAT_AXIS_H
#define FORE_FORMAT_AXIS_H

/* The least of 1, 2 or 5 times a power of ten that is not below the value. */
double fore_axis_round(double value);

/* The same, but long times are round in minutes, hours or days. */
double fore_axis_round_seconds(double seconds);

#endif
