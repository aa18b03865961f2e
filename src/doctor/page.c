/* A diagnosis as one HTML page. All of its texts may hold anything, and go through fore_html_text.
 */

#include "base/numbers.h"
#include "doctor/page_chart.h"
#include "doctor/report.h"
#include "format/html.h"

/* These bound the page's size. */
#define CURVES_MAX 12
#define MAPS_MAX 4
#define NAMES_MAX 16

/* page.css, which the build turns into an array. */
extern const unsigned char fore_doctor_style[];

/* An empty text leaves no trace. */
static void render_text(struct fore_buffer *page, const char *before, const char *text,
                        const char *after)
{
    if (text[0] == 0)
        return;

    fore_buffer_print(page, "%s", before);
    fore_html_text(page, text);
    fore_buffer_print(page, "%s\n", after);
}

/* Frees the text. */
static void render_told(struct fore_buffer *page, const char *before, struct fore_buffer *text,
                        const char *after)
{
    render_text(page, before, fore_buffer_text(text), after);
    page->failed |= text->failed;
    fore_buffer_fini(text);
}

static void render_names(struct fore_buffer *page, const char *title,
                         const struct fore_texts *names)
{
    size_t shown = fore_min(names->count, NAMES_MAX);

    if (shown == 0)
        return;

    fore_buffer_print(page, "<dt>%s</dt><dd>", title);

    for (size_t i = 0; i < shown; i++) {
        fore_buffer_print(page, "%s", i > 0 ? ", " : "");
        fore_html_text(page, names->items[i]);
    }

    if (shown < names->count)
        fore_buffer_print(page, " and %zu more", names->count - shown);
    fore_buffer_print(page, "</dd>\n");
}

static void render_finding(const struct fore_diagnosis *diagnosis, size_t place,
                           struct fore_buffer *page)
{
    const struct fore_finding *finding =
        &FORE_ITEMS(diagnosis->findings, struct fore_finding)[place];
    const char *pattern = fore_pattern_name(finding->pattern);
    struct fore_buffer loss = {0};

    fore_buffer_print(page, "<section class=\"card finding\">\n<p class=\"hint\">%s: %s%s%s</p>\n",
                      place == 0 ? "Most likely" : "Also", fore_finding_kind_name(finding->kind),
                      pattern != NULL ? ", " : "", pattern != NULL ? pattern : "");
    render_text(page, "<p class=\"verdict\">", fore_buffer_text(&finding->verdict), "</p>");

    fore_finding_tell_loss(finding, &loss);
    fore_buffer_print(page, "<dl>\n");
    render_text(page, "<dt>Evidence</dt><dd>", fore_buffer_text(&finding->evidence), "</dd>");
    render_told(page, "<dt>Time lost</dt><dd>", &loss, "</dd>");
    render_text(page, "<dt>Next</dt><dd>", fore_buffer_text(&finding->advice), "</dd>");
    render_names(page, finding->machines.count == 1 ? "Machine" : "Machines", &finding->machines);
    render_names(page, finding->switches.count == 1 ? "Switch" : "Switches", &finding->switches);

    if (FORE_ITEM_COUNT(diagnosis->examinations, struct fore_examination) > 1)
        render_text(page, "<dt>Job</dt><dd>", fore_buffer_text(&finding->job), "</dd>");
    fore_buffer_print(page, "</dl>\n");

    if (place < CURVES_MAX)
        fore_curve_draw(finding, page);
    fore_buffer_print(page, "</section>\n");
}

static bool has_finding(const struct fore_diagnosis *diagnosis,
                        const struct fore_examination *examination)
{
    for (size_t i = 0; i < FORE_ITEM_COUNT(diagnosis->findings, struct fore_finding); i++) {
        if (fore_finding_is_of(&FORE_ITEMS(diagnosis->findings, struct fore_finding)[i],
                               examination))
            return true;
    }
    return false;
}

/* Jobs with a finding come first. */
static void render_maps(const struct fore_diagnosis *diagnosis, struct fore_buffer *page)
{
    const struct fore_examination *jobs =
        FORE_ITEMS(diagnosis->examinations, struct fore_examination);
    size_t count = 0;

    for (int is_suspect = 1; is_suspect >= 0; is_suspect--) {
        for (size_t i = 0; i < FORE_ITEM_COUNT(diagnosis->examinations, struct fore_examination);
             i++) {
            if (jobs[i].steps.length > 0 && has_finding(diagnosis, &jobs[i]) == is_suspect &&
                count++ < MAPS_MAX)
                fore_heat_map_draw(diagnosis, &jobs[i], page);
        }
    }

    if (count > MAPS_MAX)
        fore_buffer_print(page,
                          "<p class=\"hint\">%d of %zu jobs are drawn. Give the doctor one job's "
                          "path to see its steps.</p>\n",
                          MAPS_MAX, count);
}

static void render_caveats(const struct fore_texts *caveats, struct fore_buffer *page)
{
    if (caveats->count == 0)
        return;

    fore_buffer_print(page, "<section class=\"card caveats\">\n<h2>Caveats</h2>\n<ul>\n");

    for (size_t i = 0; i < caveats->count; i++)
        render_text(page, "<li>", caveats->items[i], "</li>");
    fore_buffer_print(page, "</ul>\n</section>\n");
}

static void render_sources(const struct fore_diagnosis *diagnosis, struct fore_buffer *page)
{
    struct fore_buffer text = {0};

    if (diagnosis->examinations.length == 0 && diagnosis->machine_count == 0)
        return;

    fore_buffer_print(page, "<section class=\"card sources\">\n<h2>What was read</h2>\n<ul>\n");

    for (size_t i = 0; i < FORE_ITEM_COUNT(diagnosis->examinations, struct fore_examination); i++) {
        fore_examination_tell(&FORE_ITEMS(diagnosis->examinations, struct fore_examination)[i],
                              &text);
        render_told(page, "<li>", &text, "</li>");
    }

    fore_diagnosis_tell_metrics(diagnosis, &text);
    render_told(page, "<li>", &text, "</li>");
    fore_buffer_print(page, "</ul>\n</section>\n");
}

void fore_diagnosis_render_page(const struct fore_diagnosis *diagnosis, struct fore_buffer *page)
{
    fore_html_begin(page, "Forefeed doctor", "", (const char *)fore_doctor_style);

    if (diagnosis->findings.length > 0)
        render_finding(diagnosis, 0, page);
    else
        render_text(page, "<p class=\"card verdict\">", fore_diagnosis_verdict(diagnosis), "</p>");

    render_maps(diagnosis, page);

    for (size_t i = 1; i < FORE_ITEM_COUNT(diagnosis->findings, struct fore_finding); i++)
        render_finding(diagnosis, i, page);

    render_caveats(&diagnosis->caveats, page);
    render_sources(diagnosis, page);
    fore_html_end(page);
}
