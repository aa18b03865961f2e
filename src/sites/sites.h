/* Keeps copies of checkpoints at sites. A node runs this for its own sites; a trainer or a command
 * runs it for a site that is only a bucket. Thread-safe, and useless after fork. Calls that wait
 * honour the thread's observer. */

#ifndef FORE_SITES_SITES_H
#define FORE_SITES_SITES_H

#include "cache/cache.h"
#include "sites/messages.h"

#define FORE_SITES_MAX 16
#define FORE_SITE_RUNS_MAX 256
#define FORE_SITE_CONNECTIONS_MAX 64

struct fore_sites;

/* A 0 stands for the default. */
struct fore_site_settings {
    char *name;
    char *url;     /* where its copies lie, in normal form: a writable store */
    char *profile; /* the AWS profile that reaches the URL, or NULL for the usual settings */

    uint64_t size_bytes;       /* no limit */
    uint64_t bytes_per_second; /* no cap */
    uint64_t connections;      /* 32 */
    uint64_t poll_ns;          /* how often it looks at a run unasked; 5 s */
};

struct fore_sites_options {
    struct fore_cache *cache;             /* its scheduler moves the bytes */
    const struct fore_settings *settings; /* copied; the buffer folder keeps orders and journals */
    const struct fore_observer *observer; /* hears the warnings of background threads */

    const struct fore_site_settings *sites; /* copied */
    size_t site_count;

    /* Whether orders outlast the process: notices and what was learned are kept in the buffer, and
     * taken up by the next that opens these sites. Otherwise only copies that had begun are, once
     * their run is named again. */
    bool remembers;

    /* May be NULL. In a cluster: whether this member is the one that copies the run now. */
    bool (*owns)(void *context, const char *run);

    /* May be NULL. Whether a booking and leases may be written to the run. Neither may wait. */
    bool (*may_write)(void *context, const char *run);
    void *context;
};

/* Touches no origin. */
FORE_MUST_USE enum fore_status fore_sites_open(const struct fore_sites_options *options,
                                               struct fore_sites **sites, struct fore_error *error);

/* Stops what is under way, promptly. Its journals stay. No call may be waiting. Takes NULL. */
void fore_sites_close(struct fore_sites *sites);

/* Ends the calls that wait, now and later, with FORE_UNAVAILABLE. Takes NULL. */
void fore_sites_stop(struct fore_sites *sites);

/* A schedule from a config file. It outranks one that comes in a notice. */
struct fore_declaration {
    char *run;
    char *site; /* NULL for the first */
    struct fore_schedule schedule;
};

/* In the place of all earlier declarations. Sites that remember do nothing before the first call,
 * which may have none. */
FORE_MUST_USE enum fore_status fore_sites_declare(struct fore_sites *sites,
                                                  const struct fore_declaration *declarations,
                                                  size_t count, struct fore_error *error);

/* The three requests. Each fills an answer of all zeros, which is to be finished even after a
 * failure. FORE_INVALID for a site that is not known, or past the limit on runs. */

/* Durable when it returns, and waits for no origin. */
FORE_MUST_USE enum fore_status fore_sites_notify(struct fore_sites *sites,
                                                 const struct fore_site_request *request,
                                                 struct fore_site_receipt *receipt,
                                                 struct fore_error *error);

/* Asks the origin, and fails as that does; FORE_UNAVAILABLE if it is silent for the longest wait.
 */
FORE_MUST_USE enum fore_status fore_sites_survey(struct fore_sites *sites,
                                                 const struct fore_site_request *request,
                                                 struct fore_survey *survey,
                                                 struct fore_error *error);

/* Starts the copy or joins it, and waits while it is FORE_OFFER_COMING, up to the request's wait.
 * The offer is never FORE_OFFER_ABSENT, unless the request reports damage or no tensor is chosen.
 */
FORE_MUST_USE enum fore_status fore_sites_fetch(struct fore_sites *sites,
                                                const struct fore_site_request *request,
                                                struct fore_offer *offer, struct fore_error *error);

/* Somebody reads this URL, which lies in no site. If it is the manifest of a run's checkpoint, the
 * first site learns from its step. Never waits, and is cheap for any other URL. Takes NULL sites.
 */
void fore_sites_note_read(struct fore_sites *sites, const char *url);

/* Waits until every run has been looked at once more, and no committed checkpoint is on its way.
 * Returns the first failure of a look or a copy instead, without waiting for its retries. */
FORE_MUST_USE enum fore_status fore_sites_settle(struct fore_sites *sites,
                                                 struct fore_error *error);

/* Whether the run may be shown. */
typedef bool fore_run_filter(const void *context, const char *run);

/* The filter may be NULL. Never waits for a store. Sizes are in bytes, and times in seconds.
 *
 * {"sites": [{"name", "url", "size" or null, "used", "bandwidth" or null, "crossed", "copies",
 *             "failures", "saved", "error" or null}],
 *  "runs": [{"run", "site", "source": "config" | "notice" | "learned" | "none", "schedule" or null,
 *            "interval" (the learned one) or null, "booked", "error" or null}],
 *  "transfers": [{"run", "site", "step", "name", "state": "saving" | "queued" | "copying" |
 *                 "merging" | "failed" | "whole", "reason": "schedule" | "learned" | "request",
 *                 "urgent", "score", "bytes", "done", "seconds", "lag" or null, "waited" or null,
 *                 "saved" or null, "error" or null}]}
 *
 * A site's `crossed`, `copies`, `failures` and `saved` count up since the start. A transfer's
 * `seconds` is the time that it had the link, `lag` the time from its commit at the origin until it
 * was whole or until now, `waited` what its first reader waited, and `saved` its `seconds` less
 * that. Transfers that are not whole come first, in the order in which they cross. */
json_t *fore_sites_report(struct fore_sites *sites, fore_run_filter *filter, const void *context);

/* For a reader of a site that is only a store: the survey, from the two catalogs. A copy is
 * FORE_OFFER_COMING while somebody works on it, and for a short while after a commit that the site
 * has booked. */
FORE_MUST_USE enum fore_status fore_site_survey_store(struct fore_series *origin,
                                                      const struct fore_site_settings *site,
                                                      struct fore_survey *survey,
                                                      struct fore_error *error);

#endif
