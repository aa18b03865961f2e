/* The frame of a page that is one file: it runs no script, and may load nothing. */

#ifndef FORE_FORMAT_HTML_H
#define FORE_FORMAT_HTML_H

#include "base/buffer.h"

/* The heading is our own words, and then anybody's. The style follows that of html.css. */
void fore_html_begin(struct fore_buffer *page, const char *title, const char *subject,
                     const char *style);
void fore_html_end(struct fore_buffer *page);

/* Any bytes, as text between tags. Not for an attribute. */
void fore_html_text(struct fore_buffer *page, const char *text);

#endif
