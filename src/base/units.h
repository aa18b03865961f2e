/* Sizes, durations and counts as people write them. */

#ifndef FORE_BASE_UNITS_H
#define FORE_BASE_UNITS_H

#include "base/error.h"

/* "4096", "500MB", "1.5 GiB", "20g". kB, MB, GB, TB and PB, with or without the B, are powers of
 * 1000; KiB and its family are powers of 1024. */
FORE_MUST_USE enum fore_status fore_size_parse(const char *text, uint64_t *bytes,
                                               struct fore_error *error);

/* Bytes a second, from "100MB" or "100MB/s", or from bits: "1Gbit", "1 Gbit/s", "1Gbps". "1Gb" is
 * refused, since people mean either by it. */
FORE_MUST_USE enum fore_status fore_rate_parse(const char *text, uint64_t *bytes_per_second,
                                               struct fore_error *error);

/* "250ms", "30s", "10m", "2h", "30d". */
FORE_MUST_USE enum fore_status fore_duration_parse(const char *text, uint64_t *duration_ns,
                                                   struct fore_error *error);

FORE_MUST_USE enum fore_status fore_count_parse(const char *text, uint64_t *count,
                                                struct fore_error *error);

struct fore_short_text {
    char text[32];
};

/* "1.5 GB". Returned by value, so that it can stand in a printf call. */
struct fore_short_text fore_size_format(uint64_t bytes);

#endif
