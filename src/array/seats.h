/* Each window has a seat in the host's table, whose clock tells which of its holds still count.
 * A lock marks the seat as taken, so that the holds of a window that was killed are ended. */

#ifndef FORE_ARRAY_SEATS_H
#define FORE_ARRAY_SEATS_H

#include "array/state.h"

/* 0 if all are taken: the window then works with holds that never count. */
unsigned fore_seat_take(struct fore_array *array);

/* Ends its holds. Takes 0. */
void fore_seat_leave(struct fore_array *array, unsigned seat);

/* The windows that are alive, in all processes: at least 1. Clears up after the others. */
unsigned fore_seats_count(struct fore_array *array);

#endif
