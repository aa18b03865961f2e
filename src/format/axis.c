/* The grid of a plot. html.css colours it. */

#include "format/axis.h"

#include <math.h>

#include "base/numbers.h"

double fore_axis_round(double value)
{
    double power = pow(10, floor(log10(value)));
    double leading = value / power / (1 + 1e-9);

    return power * (leading <= 1 ? 1 : leading <= 2 ? 2 : leading <= 5 ? 5 : 10);
}

double fore_axis_round_seconds(double seconds)
{
    static const double units[] = {86400, 3600, 60};

    for (size_t i = 0; i < FORE_COUNT_OF(units); i++) {
        if (seconds > units[i] / 3)
            return units[i] * fore_axis_round(seconds / units[i]);
    }
    return fore_axis_round(seconds);
}

void fore_axis_draw_level(struct fore_buffer *page, const struct fore_axis_frame *frame, double y,
                          const char *label)
{
    fore_buffer_print(page,
                      "<path class=\"grid\" d=\"M%g %.1fH%g\"/>"
                      "<text x=\"%g\" y=\"%.1f\" text-anchor=\"end\">%s</text>\n",
                      frame->left, y, frame->right, frame->left - 8, y + 4, label);
}

void fore_axis_draw_upright(struct fore_buffer *page, const struct fore_axis_frame *frame, double x,
                            const char *label)
{
    fore_buffer_print(page,
                      "<path class=\"grid\" d=\"M%.1f %gV%g\"/>"
                      "<text x=\"%.1f\" y=\"%g\" text-anchor=\"middle\">%s</text>\n",
                      x, frame->top, frame->bottom, x, frame->bottom + 18, label);
}
