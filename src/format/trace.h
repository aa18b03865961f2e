/* A trace of accesses: the access log, or any CSV of time, key and size, as people save them. */

#ifndef FORE_FORMAT_TRACE_H
#define FORE_FORMAT_TRACE_H

#include "base/numbers.h"
#include "format/access_log.h"
#include "format/date.h"

#define FORE_TRACE_BYTES_MAX UINT64_C(4000000000)
#define FORE_TRACE_LINE_BYTES_MAX (64 * FORE_KIB)

/* What a trace may leave open about its own spelling. */
struct fore_trace_dialect {
    uint64_t time_unit_ns; /* of times that are plain numbers, or 0; days are a spreadsheet's */
    enum fore_date_order date_order;
    char decimal_mark; /* or 0 */
};

struct fore_trace_options {
    struct fore_trace_dialect dialect;
    uint64_t block_bytes;

    uint32_t rows_max;
    uint32_t blocks_max;       /* that differ */
    uint64_t block_events_max; /* a row is one for each block that it touches */
};

/* Nothing is said of the dialect, and the limits are the product's. */
struct fore_trace_options fore_trace_options_default(uint64_t block_bytes);

/* The same key with another size or offset is another object. */
struct fore_trace_object {
    struct fore_digest key;
    uint64_t size_bytes;
};

struct fore_trace_row {
    uint64_t time_ns;
    uint64_t next_tick;       /* or FORE_LOGGED_NEVER */
    uint64_t read_bytes : 62; /* from the object's start; all of it for an intent */
    uint64_t event : 2;       /* an enum fore_event */
    uint32_t object;          /* an end has none */
    uint32_t plan;
};

struct fore_trace {
    struct fore_buffer rows;    /* of fore_trace_row, by time; at least one is a read */
    struct fore_buffer objects; /* of fore_trace_object */
    struct fore_buffer plans;   /* of fore_logged_plan */

    uint64_t reads; /* of blocks */
    uint64_t read_bytes;
    uint64_t block_events;
    uint64_t blocks;
    uint64_t distinct_bytes;
    uint64_t declared_rows; /* that name a next use */
    uint64_t duration_ns;

    uint64_t skipped_rows; /* that read nothing: writes, deletions, objects of no size */
    uint64_t cut_rows;
    uint64_t lost_accesses; /* as the log owns up to */
};

/* Refuses what cannot be a trace, given the first bytes of a file or all of them. */
FORE_MUST_USE enum fore_status fore_trace_check_start(struct fore_view start,
                                                      struct fore_error *error);

/* An error names the line. What is left out or guessed is a warning. Honours the observer. */
FORE_MUST_USE enum fore_status fore_trace_parse(struct fore_view text,
                                                const struct fore_trace_options *options,
                                                struct fore_trace *trace, struct fore_error *error);

/* Takes a trace of all zeros, or one that failed to parse. */
void fore_trace_fini(struct fore_trace *trace);

#endif
