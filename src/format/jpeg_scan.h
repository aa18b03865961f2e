/* Follows the markers in a JPEG's coded data, without decoding it. */

#ifndef FORE_FORMAT_JPEG_SCAN_H
#define FORE_FORMAT_JPEG_SCAN_H

#include <forefeed/base.h>

/* The bytes up to and with the end marker, if just so many restart markers come before it, in
 * their order, and no other marker does. Otherwise 0. */
size_t fore_jpeg_scan_bytes(struct fore_view coded, uint64_t restarts);

#endif
