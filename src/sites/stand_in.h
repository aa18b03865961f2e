/* A copy stands in for the origin's file, for a reader that knows nothing of sites. An attempt's
 * files never change, so the copy's bytes are the origin's wherever it has them. */

#ifndef FORE_SITES_STAND_IN_H
#define FORE_SITES_STAND_IN_H

#include "sites/sites.h"

/* For one thread at a time. */
struct fore_stand_in;

/* NULL unless the URL is a checkpoint's file of that size, of which a site has tensors. A copy that
 * is on its way becomes urgent, and its first readers wait a while for it. Cheap for any other URL.
 */
struct fore_stand_in *fore_stand_in_open(struct fore_sites *sites, const char *url,
                                         uint64_t size_bytes);

/* Takes NULL. */
void fore_stand_in_close(struct fore_stand_in *stand_in);

/* Fills the start of the segment with checked bytes, and shortens the segment to those. Where the
 * copy lacks them or has failed, it shortens the segment to what is to be read from the origin
 * instead, and returns the length of that whole gap up to `promised_end`, which the reader is going
 * on to. */
uint64_t fore_stand_in_read(struct fore_stand_in *stand_in, struct fore_segment *segment,
                            uint64_t promised_end);

/* When the sites close, with no stand-in open. */
void fore_stand_ins_forget(struct fore_sites *sites);

#endif
