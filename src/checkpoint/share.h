/* The steps of a save that a live one and a resumed one have in common. */

#ifndef FORE_CHECKPOINT_SHARE_H
#define FORE_CHECKPOINT_SHARE_H

#include "cache/shipment.h"
#include "checkpoint/series.h"

/* One rank's share in one attempt. */
struct fore_share {
    struct fore_ticket ticket;
    uint64_t rank;
    uint64_t world_size;
};

/* As a shipment's label. */
json_t *fore_share_write(const struct fore_share *share);
bool fore_share_parse(const json_t *label, struct fore_share *share);

/* Sending the files does this first. */
FORE_MUST_USE enum fore_status fore_share_mark_begun(const struct fore_series *series,
                                                     const struct fore_share *share,
                                                     struct fore_error *error);

FORE_MUST_USE enum fore_status fore_share_send_files(struct fore_series *series,
                                                     const struct fore_share *share,
                                                     struct fore_shipment *shipment,
                                                     struct fore_error *error);

/* Says that the files are there. A rank that is alone has the whole manifest for its part. */
FORE_MUST_USE enum fore_status fore_share_send_part(struct fore_series *series,
                                                    const struct fore_share *share,
                                                    const struct fore_buffer *part,
                                                    struct fore_error *error);

/* Makes the manifest of all ranks' parts, and commits. A resumed save does not wait for parts. */
FORE_MUST_USE enum fore_status fore_share_conclude(struct fore_series *series,
                                                   const struct fore_share *share, bool resumed,
                                                   const struct fore_contents *own,
                                                   struct fore_error *error);

/* After a failure, asks the catalog what became of the attempt. Returns FORE_OK if only the word of
 * its commit was lost, FORE_EXISTS or FORE_CHANGED if it can never commit, and otherwise `status`.
 * Whatever it has left at the origin, a later sweep will find. */
FORE_MUST_USE enum fore_status fore_share_review(struct fore_series *series,
                                                 const struct fore_share *share, bool resumed,
                                                 bool has_sent, enum fore_status status,
                                                 struct fore_error *error);

/* After the commit: keeps the shipment as a local copy, in the place of earlier ones. */
void fore_share_settle(const struct fore_series *series, const struct fore_share *share,
                       struct fore_shipment *shipment);

/* Drops the idle shipments of earlier attempts: all if this one has committed, and otherwise those
 * of this rank that have not. */
void fore_share_drop_earlier(const struct fore_series *series, const struct fore_share *share,
                             bool committed);

#endif
