/* A shelf: the run in which a site keeps its copies of another. A copy has the name and the commit
 * record that it has at the origin, and a record of its own, which comes before its files and goes
 * after them. docs/checkpoint-format.md has the layout. */

#ifndef FORE_SITES_SHELF_H
#define FORE_SITES_SHELF_H

#include "sites/sites.h"

enum fore_copy_reason {
    FORE_REASON_SCHEDULE,
    FORE_REASON_LEARNED,
    FORE_REASON_REQUEST,
    FORE_REASON_COUNT
};

extern const char *const fore_reason_names[FORE_REASON_COUNT];

/* All zeros is empty. Times are since 1970. */
struct fore_copy_record {
    struct fore_choice choice;
    bool merges;
    enum fore_copy_reason reason;
    struct fore_urgency urgency;
    uint64_t touched_ns;
    uint64_t ttl_ns; /* for a process that does not know the schedule */

    /* Known once all files are there. */
    uint64_t size_bytes;
    uint64_t model_bytes; /* 0 without a merged model */
    uint64_t busy_ns;
    uint64_t arrived_ns;
};

/* Of a run's shelf within its site, as a new string: the URL's last part, and a hash of it all. */
char *fore_shelf_name(const char *run);

/* The settings that reach the site's store. */
void fore_site_adapt_settings(const struct fore_site_settings *site,
                              struct fore_settings *settings);

/* NULL without memory. */
struct fore_series *fore_shelf_open(const struct fore_settings *settings,
                                    struct fore_stores *stores, const char *site_url,
                                    const char *run);

/* FORE_CORRUPT for one that is damaged. The record is to be finished even after a failure. */
FORE_MUST_USE enum fore_status fore_copy_record_get(const struct fore_series *shelf,
                                                    struct fore_save_id id,
                                                    struct fore_copy_record *record,
                                                    struct fore_error *error);

FORE_MUST_USE enum fore_status fore_copy_record_put(const struct fore_series *shelf,
                                                    struct fore_save_id id,
                                                    const struct fore_copy_record *record,
                                                    bool exclusive, struct fore_error *error);

/* Makes the offer whole, with the URLs of the copy. False without memory. */
bool fore_shelf_offer(const struct fore_series *shelf, const struct fore_copy_record *record,
                      struct fore_offer *offer);

#endif
