/* The frame and the labels that the doctor's charts share. */

#include "doctor/page_chart.h"

void fore_chart_begin(struct fore_buffer *page, const char *kind, const char *description,
                      size_t height_pixels)
{
    fore_buffer_print(page,
                      "<svg class=\"chart %s\" height=\"%zu\" role=\"img\" aria-label=\"%s\">\n",
                      kind, height_pixels, description);
}

void fore_chart_begin_marks(struct fore_buffer *page, size_t width, size_t height)
{
    fore_buffer_print(page, "<svg viewBox=\"0 0 %zu %zu\" preserveAspectRatio=\"none\">\n", width,
                      height);
}

void fore_chart_draw_level(struct fore_buffer *page, double down, const char *label)
{
    fore_buffer_print(page,
                      "<line class=\"grid\" x2=\"100%%\" y1=\"%.2f%%\" y2=\"%.2f%%\"/>"
                      "<text class=\"level\" x=\"-8\" y=\"%.2f%%\">%s</text>\n",
                      100 * down, 100 * down, 100 * down, label);
}

void fore_chart_draw_tick(struct fore_buffer *page, double across, const char *label)
{
    fore_buffer_print(page,
                      "<line class=\"tick\" x1=\"%.2f%%\" x2=\"%.2f%%\" y1=\"100%%\" y2=\"102%%\"/>"
                      "<text class=\"tick\" x=\"%.2f%%\" y=\"100%%\" dy=\"19\">%s</text>\n",
                      100 * across, 100 * across, 100 * across, label);
}
