/* Finds out whether a cache folder's disk works, and how fast. One thread at a time calls these. */

#ifndef FORE_CACHE_DISK_HEALTH_H
#define FORE_CACHE_DISK_HEALTH_H

#include "cache/disk.h"

/* Says that something went wrong that may be the disk's fault. Any thread may call this. */
void fore_disk_suspect(struct fore_disk *disk);

/* Whether that has happened since it was last examined, or it is out of service. */
bool fore_disk_needs_examining(struct fore_disk *disk);

struct fore_disk_verdict {
    enum fore_tier_state state;
    struct fore_error trouble; /* unless it is serving */
    uint64_t latency_ns;       /* of a small read that passes by the kernel's cache, or 0 */
};

/* Writes and reads a file, and takes the folder out of service, or back, accordingly. */
void fore_disk_examine(struct fore_disk *disk, struct fore_disk_verdict *verdict);

#endif
