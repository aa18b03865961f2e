/* An advice as one HTML page. The trace's name is the only text in it that is not our own. */

#include "advice/page.h"

#include "advice/plot.h"
#include "advice/wording.h"
#include "format/html.h"
#include "format/xml.h"

/* page.css, which the build turns into an array. */
extern const unsigned char fore_advice_style[];

static const struct {
    const char *title;
    enum fore_quantity across;
    enum fore_quantity up;
} plots[] = {
    {"Hit rate", FORE_QUANTITY_HOT_BYTES, FORE_QUANTITY_HIT_RATE},
    {"Hot-tier hit rate", FORE_QUANTITY_HOT_BYTES, FORE_QUANTITY_HOT_HIT_RATE},
    {"Mean latency", FORE_QUANTITY_COST, FORE_QUANTITY_LATENCY},
    {"GPU time lost", FORE_QUANTITY_COST, FORE_QUANTITY_GPU_TIME},
    {"Bytes fetched and moved", FORE_QUANTITY_HOT_BYTES, FORE_QUANTITY_TRAFFIC},
    {"Hot-tier hit rate for the money", FORE_QUANTITY_COST, FORE_QUANTITY_HOT_HIT_RATE},
};

static void render_summary(const struct fore_advice *advice, struct fore_buffer *page)
{
    fore_buffer_print(page, "<section class=\"card\">\n<p>");
    fore_advice_tell_trace(advice, page);

    fore_buffer_print(page, "</p>\n<p class=\"verdict\">");
    fore_advice_tell_verdict(advice, page);
    fore_buffer_print(page, "</p>\n");

    if (advice->best != NULL) {
        fore_buffer_print(page, "<pre>");
        fore_advice_tell_config(advice, page);
        fore_buffer_print(page, "</pre>\n");
    }

    fore_buffer_print(page, "<p class=\"hint\">");
    fore_advice_tell_assumptions(advice, page);
    fore_buffer_print(page, "</p>\n</section>\n");
}

static void render_row(struct fore_advice_row row, const char *tag, bool is_best,
                       struct fore_buffer *page)
{
    fore_buffer_print(page, "<tr%s>", is_best ? " class=\"best\"" : "");

    for (size_t i = 0; i < FORE_ADVICE_COLUMNS; i++)
        fore_xml_element(page, tag, row.cells[i].text);
    fore_buffer_print(page, "</tr>\n");
}

static void render_table(const struct fore_advice *advice, struct fore_buffer *page)
{
    fore_buffer_print(page,
                      "<section class=\"card\">\n<h2>Every layout <small>simulated</small></h2>\n"
                      "<table>\n<thead>");
    render_row(fore_advice_titles(), "th", false, page);
    fore_buffer_print(page, "</thead>\n<tbody>\n");

    for (size_t i = 0; i < advice->trial_count; i++) {
        const struct fore_trial *trial = &advice->trials[i];

        render_row(fore_advice_row_of(advice, trial), "td", trial == advice->best, page);
    }
    fore_buffer_print(page, "</tbody>\n</table>\n</section>\n");
}

void fore_advice_render_page(const struct fore_advice *advice, const char *trace_name,
                             struct fore_buffer *page)
{
    fore_html_begin(page, "Simulated tiers for ", trace_name, (const char *)fore_advice_style);
    render_summary(advice, page);
    fore_plot_draw_legend(advice, page);
    fore_buffer_print(page, "<div class=\"plots\">\n");

    for (size_t i = 0; i < FORE_COUNT_OF(plots); i++)
        fore_plot_draw(advice, plots[i].title, plots[i].across, plots[i].up, page);

    fore_buffer_print(page, "</div>\n");
    render_table(advice, page);
    fore_html_end(page);
}
