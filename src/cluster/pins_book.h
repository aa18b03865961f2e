/* A cluster's pins are one record on its board, so that a member which joins later has them too. */

#ifndef FORE_CLUSTER_PINS_BOOK_H
#define FORE_CLUSTER_PINS_BOOK_H

#include "cluster/board.h"
#include "namespace/pins_book.h"

struct fore_pin_book fore_pin_book_on_board(struct fore_board *board);

/* Of the record, in this member's copy. Later ones are greater. */
uint64_t fore_board_pins_revision(struct fore_board *board);

#endif
