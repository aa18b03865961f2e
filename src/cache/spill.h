/* Moves whole blocks between RAM and the cache folder, on threads of its own. */

#ifndef FORE_CACHE_SPILL_H
#define FORE_CACHE_SPILL_H

#include "cache/state.h"

/* Needs the lock. A block that is `leaving` may evict for its place, and then gives up its RAM. */
void fore_spill_start(struct fore_block *block, bool leaving);

/* Needs the lock. For a block that no folder turns out to have: offers it, if it is in RAM. */
void fore_spill_again(struct fore_block *block);

/* Has a block that is on disk brought into RAM, if there is some to spare. Takes the lock. */
void fore_load_start(struct fore_block *block);

/* The same on this thread. Needs the lock, and lets go of it in between. */
void fore_load_now(struct fore_block *block);

/* A thread's body. It ends once the cache is stopping and nothing is left to write. */
void *fore_spill_run(void *argument);

#endif
