/* Writes what all of our pages start and end with. */

#include "format/html.h"

#include "format/text.h"
#include "format/xml.h"

/* html.css, which the build turns into an array. */
extern const unsigned char fore_format_style[];

void fore_html_text(struct fore_buffer *page, const char *text)
{
    struct fore_buffer visible = {0};

    fore_text_append_visible(&visible, fore_view_of_text(text));
    fore_xml_escape(page, fore_buffer_text(&visible));

    page->failed |= visible.failed;
    fore_buffer_fini(&visible);
}

void fore_html_begin(struct fore_buffer *page, const char *title, const char *subject,
                     const char *style)
{
    fore_buffer_print(page,
                      "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                      "<meta http-equiv=\"Content-Security-Policy\" "
                      "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n<title>%s",
                      title);
    fore_html_text(page, subject);

    fore_buffer_print(page, "</title>\n<style>\n%s\n%s</style>\n<main>\n<h1>%s",
                      (const char *)fore_format_style, style, title);
    fore_html_text(page, subject);
    fore_buffer_print(page, "</h1>\n");
}

void fore_html_end(struct fore_buffer *page)
{
    fore_buffer_print(page, "</main>\n</html>\n");
}
