/* Splits a JSON object into its members. Jansson would respell numbers, refuse large ones and NaN,
 * and build a tree that is many times the size of the line. */

#ifndef FORE_FORMAT_JSON_ROW_H
#define FORE_FORMAT_JSON_ROW_H

#include "format/row.h"

#define FORE_JSON_ROW_DEPTH_MAX 200

/* Parses the object that the text starts with. `*used` is 0 if the text ends inside it; after a
 * failure it is the place of the fault. Does not check that the text is UTF-8. */
FORE_MUST_USE enum fore_status fore_json_row_parse(struct fore_view text, struct fore_row *row,
                                                   size_t *used, struct fore_error *error);

/* Appends what a string says. It is given from after its opening quote, to its closing one. */
FORE_MUST_USE enum fore_status fore_json_string_decode(struct fore_view string,
                                                       struct fore_buffer *text,
                                                       struct fore_error *error);

#endif
