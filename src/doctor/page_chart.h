/* The charts of the doctor's page, as SVG that page.css colours. A chart's marks stretch with the
 * page while its labels keep their size, so places in it are shares: from the left, and the top. */

#ifndef FORE_DOCTOR_PAGE_CHART_H
#define FORE_DOCTOR_PAGE_CHART_H

#include "doctor/diagnosis.h"

/* Each column still has a pixel on the narrowest screen. */
#define FORE_CHART_COLUMNS 190

/* The suspect against its peers. Draws nothing for a curve with no values. */
void fore_curve_draw(const struct fore_finding *finding, struct fore_buffer *page);

/* The steps' lengths, and below them the ranks, with those of the findings marked. */
void fore_heat_map_draw(const struct fore_diagnosis *diagnosis,
                        const struct fore_examination *examination, struct fore_buffer *page);

/* None of these escapes its text. A chart and its marks each end with </svg>. */
void fore_chart_begin(struct fore_buffer *page, const char *kind, const char *description,
                      size_t height_pixels);
void fore_chart_begin_marks(struct fore_buffer *page, size_t width, size_t height);
void fore_chart_draw_level(struct fore_buffer *page, double down, const char *label);
void fore_chart_draw_tick(struct fore_buffer *page, double across, const char *label);

static inline bool fore_finding_is_of(const struct fore_finding *finding,
                                      const struct fore_examination *examination)
{
    return fore_view_equal(fore_buffer_view(&finding->job), fore_buffer_view(&examination->job));
}

#endif
