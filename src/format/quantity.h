/* Measured values as tools and spreadsheets write them: -1,5, 87 %, 1.2 kW, 40960 MiB, #N/A. */

#ifndef FORE_FORMAT_QUANTITY_H
#define FORE_FORMAT_QUANTITY_H

#include "base/buffer.h"

#define FORE_GROUP_FACTOR 1000

struct fore_quantity {
    double number;
    double scale; /* of its unit, such as 1000 for kW; 0 if it has none */

    /* As in a numeral. If the doubtful mark groups, the number is FORE_GROUP_FACTOR times more. */
    char decimal_mark;
    char doubtful_mark;
};

/* False for text. What stands for no value, such as nothing or [N/A], is NaN. */
bool fore_quantity_parse(struct fore_view text, struct fore_quantity *quantity);

/* 1 for a unit that is not known. */
double fore_unit_scale(struct fore_view unit);

/* All of the text as programs write a number, NaN and +Inf among them. */
bool fore_real_parse(struct fore_view text, double *number);

#endif
