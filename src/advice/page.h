/* An advice as one HTML page, which has no script and loads nothing. */

#ifndef FORE_ADVICE_PAGE_H
#define FORE_ADVICE_PAGE_H

#include "advice/advice.h"

/* The name may be any text. */
void fore_advice_render_page(const struct fore_advice *advice, const char *trace_name,
                             struct fore_buffer *page);

#endif
