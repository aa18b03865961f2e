/* Cuts a checkpoint's state down to what a copy of some of its tensors can give. No I/O. */

#ifndef FORE_SITES_PRUNING_H
#define FORE_SITES_PRUNING_H

#include "format/contents.h"

/* Gives the copy the source's notes, less each value that has tensors and none of them in the copy.
 * False without memory. */
bool fore_notes_prune(struct fore_contents *copy, const struct fore_contents *source);

#endif
