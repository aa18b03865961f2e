/* The access log: a CSV in ASCII with one header, no quotes and LF line ends. Lines of different
 * processes may be slightly out of order. A cell that does not apply is empty.
 *
 *   time              seconds since 1970, with nine decimals
 *   key               the block's, as 32 hexadecimal digits; empty for an end
 *   size              the block's length in bytes; empty for an end
 *   event             read, intent (a use is declared, but nothing is read) or end (of the plan)
 *   bytes             that were read of the block
 *   next_tick         when the block is needed again, as a tick of the plan
 *   plan              in decimal; the ticks of 1 (due) and 2 (pinned) are nanoseconds since 1970
 *   tick              where the plan stands
 *   ticks_per_second  and how fast it goes
 *   lost              accesses after this one that could not be recorded
 *   version           of the format: 1. It comes last, so a line that has it is whole */

#ifndef FORE_FORMAT_ACCESS_LOG_H
#define FORE_FORMAT_ACCESS_LOG_H

#include "base/buffer.h"
#include "base/hash.h"

#define FORE_ACCESS_LOG_VERSION "1"
#define FORE_ACCESS_LOG_HEADER \
    "time,key,size,event,bytes,next_tick,plan,tick,ticks_per_second,lost,version\n"

#define FORE_LOGGED_NEVER UINT64_MAX
#define FORE_LOGGED_DUE 1

enum fore_event {
    FORE_EVENT_READ,
    FORE_EVENT_INTENT,
    FORE_EVENT_END,
    FORE_EVENT_COUNT
};

struct fore_logged_plan {
    uint64_t id; /* 0 for none */
    uint64_t tick;
    double ticks_per_second;
};

struct fore_logged_access {
    enum fore_event event;
    uint64_t time_ns;
    struct fore_digest key;
    uint64_t size_bytes;
    uint64_t read_bytes;
    uint64_t next_tick; /* or FORE_LOGGED_NEVER */
    struct fore_logged_plan plan;
    uint64_t lost;
};

const char *fore_event_name(enum fore_event event);

/* Appends one line, whatever the host's locale. */
void fore_access_log_append(struct fore_buffer *text, const struct fore_logged_access *access);

#endif
