/* Keeps a history across restarts, in a file that may be lost or damaged at no cost but its heat.
 * Both ways take the lock for a short piece at a time. */

#ifndef FORE_CACHE_HISTORY_FILE_H
#define FORE_CACHE_HISTORY_FILE_H

#include "cache/history.h"

#define FORE_HISTORY_FILE_NAME "history"

/* Replaces the file, durably. -1 with errno set. */
int fore_history_save(struct fore_shared_history *shared, const char *path);

struct fore_history_loading {
    int descriptor; /* -1 once there is no more */
    uint64_t offset;
    uint64_t bucket_count;
};

/* Takes over the file's clocks and model. Comes before the history's first use. */
struct fore_history_loading fore_history_load_begin(struct fore_shared_history *shared,
                                                    const char *path);

/* False once it has ended, at the file's end or at damage. */
bool fore_history_load_more(struct fore_shared_history *shared,
                            struct fore_history_loading *loading);
void fore_history_load_end(struct fore_history_loading *loading);

#endif
