/* Numbers as programs write them, read exactly: a double cannot hold today's date in nanoseconds.
 */

#ifndef FORE_FORMAT_DECIMAL_H
#define FORE_FORMAT_DECIMAL_H

#include "base/buffer.h"

/* The number times 10^shift, to the nearest whole one. False unless all the text is a number such
 * as -12, 0.5 or 1.5e-3, and the result fits. */
bool fore_decimal_read(struct fore_view text, int shift, int64_t *value);

#endif
