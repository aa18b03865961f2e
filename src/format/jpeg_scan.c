/* Coded data writes a prefix byte as the prefix and a zero, so any other pair is a marker. */

#include "format/jpeg_scan.h"

#include <string.h>

#define MARKER_PREFIX 0xff
#define FIRST_RESTART 0xd0
#define RESTART_KINDS 8
#define END_OF_IMAGE 0xd9

size_t fore_jpeg_scan_bytes(struct fore_view coded, uint64_t restarts)
{
    const uint8_t *at = coded.data;
    const uint8_t *end = at + coded.length;
    uint64_t seen = 0;

    for (; (at = memchr(at, MARKER_PREFIX, (size_t)(end - at))) != NULL && at + 1 < end; at += 2) {
        if (at[1] == END_OF_IMAGE)
            return seen == restarts ? (size_t)(at + 2 - coded.data) : 0;
        if (at[1] != 0 && at[1] != FIRST_RESTART + seen++ % RESTART_KINDS)
            return 0;
    }
    return 0;
}
