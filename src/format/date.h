/* Dates and times as logs and spreadsheets write them: 2027-01-02T13:04:05.5+01:00,
 * [02/Jan/2027:13:04:05 +0000], 2.1.2027 13:04, 1/2/27 1:04:05 PM, Sat, 02 Jan 2027 13:04:05 GMT.
 */

#ifndef FORE_FORMAT_DATE_H
#define FORE_FORMAT_DATE_H

#include "base/buffer.h"

#define FORE_DATE_IMPOSSIBLE UINT64_MAX

enum fore_date_order {
    FORE_DAY_FIRST,
    FORE_MONTH_FIRST,
    FORE_DATE_ORDER_UNKNOWN
};

/* Nanoseconds since 1970, for each order. They differ only where the spelling leaves the order
 * open, and then one may be impossible. */
struct fore_date {
    uint64_t readings[FORE_DATE_ORDER_UNKNOWN];
};

/* A time without a zone is taken as UTC. False unless some reading lies from 1970 to 2199. */
bool fore_date_parse(struct fore_view text, struct fore_date *date);

#endif
