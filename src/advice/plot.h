/* Draws the trials of an advice as SVG. The page's style sheet colours it. */

#ifndef FORE_ADVICE_PLOT_H
#define FORE_ADVICE_PLOT_H

#include "advice/advice.h"

#define FORE_PLOT_COLOURS 8

enum fore_quantity {
    FORE_QUANTITY_HOT_BYTES,
    FORE_QUANTITY_COST,
    FORE_QUANTITY_HIT_RATE,
    FORE_QUANTITY_HOT_HIT_RATE,
    FORE_QUANTITY_TRAFFIC,
    FORE_QUANTITY_LATENCY,
    FORE_QUANTITY_GPU_TIME,
};

/* Sizes and costs go across, on a scale of ratios. The others go up, from zero. */
void fore_plot_draw(const struct fore_advice *advice, const char *title, enum fore_quantity across,
                    enum fore_quantity up, struct fore_buffer *page);

/* Says which colour is whose. */
void fore_plot_draw_legend(const struct fore_advice *advice, struct fore_buffer *page);

#endif
