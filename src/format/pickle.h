/* Reads the plain data in a pickle of protocol 2 to 5. Nothing in it is ever imported or called. */

#ifndef FORE_FORMAT_PICKLE_H
#define FORE_FORMAT_PICKLE_H

#include "format/tree.h"

bool fore_pickle_starts(struct fore_view bytes);

/* Tuples and sets become lists, bytes become texts, and an integer of over 64 bits becomes null.
 * FORE_UNSUPPORTED, naming the opcode, if it holds anything else. After FORE_CORRUPT, the tree has
 * what came before the damage, if anything did. */
FORE_MUST_USE enum fore_status fore_pickle_parse(struct fore_view bytes, struct fore_tree *tree,
                                                 struct fore_error *error);

#endif
