/* Round numbers for the axes of a plot, and its grid as SVG. */

#ifndef FORE_FORMAT_AXIS_H
#define FORE_FORMAT_AXIS_H

#include "base/buffer.h"

struct fore_axis_frame {
    double left;
    double right;
    double top;
    double bottom;
};

/* The least of 1, 2 or 5 times a power of ten that is not below the value. */
double fore_axis_round(double value);

/* The same, but long times are round in minutes, hours or days. */
double fore_axis_round_seconds(double seconds);

/* A line of the grid, with its label at the left or below. Labels are not escaped. */
void fore_axis_draw_level(struct fore_buffer *page, const struct fore_axis_frame *frame, double y,
                          const char *label);
void fore_axis_draw_upright(struct fore_buffer *page, const struct fore_axis_frame *frame, double x,
                            const char *label);

#endif
