/* A diagnosis as one HTML page. All of its texts may hold anything, and go through fore_html_text.
 */

#include "doctor/report.h"
#include "format/html.h"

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

static void render_finding(const struct fore_finding *finding, struct fore_buffer *page)
{
    struct fore_buffer loss = {0};

    fore_finding_tell_loss(finding, &loss);

    fore_buffer_print(page, "<section class=\"card finding\">\n");
    render_text(page, "<p class=\"verdict\">", fore_buffer_text(&finding->verdict), "</p>");

    fore_buffer_print(page, "<dl>\n");
    render_text(page, "<dt>Evidence</dt><dd>", fore_buffer_text(&finding->evidence), "</dd>");
    render_told(page, "<dt>Time lost</dt><dd>", &loss, "</dd>");
    render_text(page, "<dt>Next</dt><dd>", fore_buffer_text(&finding->advice), "</dd>");
    fore_buffer_print(page, "</dl>\n</section>\n");
}

void fore_diagnosis_render_page(const struct fore_diagnosis *diagnosis, struct fore_buffer *page)
{
    fore_html_begin(page, "Forefeed doctor", "", (const char *)fore_doctor_style);

    if (diagnosis->findings.length == 0)
        render_text(page, "<p class=\"card verdict\">", fore_diagnosis_verdict(diagnosis), "</p>");

    for (size_t i = 0; i < FORE_ITEM_COUNT(diagnosis->findings, struct fore_finding); i++)
        render_finding(&FORE_ITEMS(diagnosis->findings, struct fore_finding)[i], page);

    for (size_t i = 0; i < diagnosis->caveats.count; i++)
        render_text(page, "<p class=\"hint\">", diagnosis->caveats.items[i], "</p>");

    fore_html_end(page);
}
