/* What the files of the sites share. One mutex guards it all, and no store is waited for under it.
 * Each run has a follower, whose thread alone starts, ends and frees the run's copies. */

#ifndef FORE_SITES_STATE_H
#define FORE_SITES_STATE_H

#include "base/observer.h"
#include "base/thread.h"
#include "cache/haul.h"
#include "checkpoint/beacon.h"
#include "checkpoint/catalog.h"
#include "sites/order.h"
#include "sites/shelf.h"

/* A copy's lease on the shelf, which shows readers that somebody is at work, lasts at most so long.
 */
#define FORE_SIGN_OF_LIFE_NS (15 * FORE_SECOND_NS)

/* In the order in which a copy passes them. */
enum fore_copy_stage {
    FORE_COPY_QUEUED,
    FORE_COPY_COPYING,
    FORE_COPY_MERGING,
    FORE_COPY_FAILED,
    FORE_COPY_WHOLE,
    FORE_COPY_LEAVING, /* it is offered no more, and its files go when readers have had their time
                        */
};

struct fore_copy {
    struct fore_follower *follower;
    struct fore_commit commit; /* only its id, until the origin has committed it */
    struct fore_copy_record record;
    enum fore_copy_stage stage;
    bool is_recorded; /* on the shelf */
    bool is_fresh;    /* by us, and it has not been tried since */
    bool is_listed;   /* the shelf has its commit */
    bool is_still;    /* nothing here changed it on the shelf while that was last read */
    bool is_in_hand;  /* the follower is changing it on the shelf */
    uint64_t room_bytes;
    uint64_t erase_at_ns;

    bool is_doubted; /* a reader found it damaged, so its thread checks it */
    bool is_spoilt;  /* its files must go before it is copied again */

    struct fore_haul *haul;
    pthread_t thread;
    bool is_running;
    bool has_ended;
    atomic_bool stopping;
    _Atomic uint64_t done_bytes;

    /* The latest failure, until it is whole; or why it is whole without its merged model. */
    enum fore_status status;
    struct fore_error error;
    uint64_t failures;
    uint64_t failed_at_ns;
    bool lacks_room;

    uint64_t asked_at_ns; /* by the last request */
    uint64_t read_at_ns;  /* by the first reader */
    uint64_t waited_ns;   /* by that one, once it is whole */

    struct fore_copy *next;
};

struct fore_follower {
    struct fore_sites *sites;
    struct fore_site *site;
    char *folder; /* in the buffer, or NULL */

    /* Their catalogs are the thread's own. */
    struct fore_series *origin;
    struct fore_series *shelf;

    struct fore_order order;
    bool is_unsaved;
    pthread_mutex_t saving; /* taken before the other lock */

    /* The last look at both catalogs. Those that began are counted, and those that ended. */
    uint64_t looks_begun;
    uint64_t looks_ended;
    uint64_t looked_at_ns;
    enum fore_status status;
    struct fore_error error;
    uint64_t round_trip_ns;      /* the least that one has taken at the origin */
    bool misses_shelf;           /* which may have copies to finish, or to let expire */
    bool knows_origin;           /* one has succeeded */
    struct fore_buffer commits;  /* the origin's */
    struct fore_save_id attempt; /* the one that is being saved; all zeros for none */

    struct fore_copy *copies;

    /* What a kill has left half written in the shelf's catalog, unless it is gone by that time. */
    struct fore_texts strays;
    uint64_t strays_due_ns;

    bool is_booked;
    uint64_t booking_hash;
    uint64_t booking_due_ns;

    /* On the foremost copy's checkpoint, once the origin has retired that. */
    struct fore_beacon *lease;
    struct fore_save_id leased;

    pthread_t thread;
    pthread_cond_t wake;
    bool wants_look;
    bool wants_round;
    bool is_resting;
    atomic_bool stopping;

    size_t users;
    size_t hearers; /* those of the users that bring hearsay */
    uint64_t asked_at_ns;
    uint64_t expects_since_ns; /* a save, which makes it look more often; 0 if not */
    struct fore_follower *next;
};

struct fore_site {
    struct fore_site_settings spec;
    struct fore_settings settings;
    struct fore_counters counters;
    struct fore_stores *stores;
    struct fore_channel *channel;
    char *folder; /* in the buffer, or NULL */

    uint64_t copies;
    uint64_t failures;
    uint64_t saved_ns;
};

struct fore_sites {
    struct fore_sites_options options;
    struct fore_settings settings;
    struct fore_site *sites;
    size_t site_count;

    pthread_mutex_t lock;
    pthread_cond_t changed; /* wakes requests and transfers */
    struct fore_follower *followers;
    size_t follower_count;
    bool is_briefed; /* the config's schedules are in, without which copies would seem unwanted */
    bool stopping;

    /* Those of stand_in.c. A store is waited for under this lock, but the other is not taken. */
    pthread_mutex_t layouts_lock;
    struct fore_layout *layouts;
};

static inline bool fore_copy_is_pending(const struct fore_copy *copy)
{
    return copy->stage < FORE_COPY_WHOLE;
}

static inline const struct fore_commit *fore_follower_commits(const struct fore_follower *follower)
{
    return FORE_ITEMS(follower->commits, struct fore_commit);
}

static inline size_t fore_follower_commit_count(const struct fore_follower *follower)
{
    return FORE_ITEM_COUNT(follower->commits, struct fore_commit);
}

/* All from here on need the lock, unless they say otherwise. */

/* In sites.c. The site's name may be NULL. The follower is made if need be, and stays until it is
 * given back. It may let go of the lock in between. */
FORE_MUST_USE enum fore_status fore_follower_take(struct fore_sites *sites, const char *site,
                                                  const char *run, struct fore_follower **follower,
                                                  struct fore_error *error);
void fore_follower_give_back(struct fore_follower *follower);

/* Without the lock: makes the order durable. */
FORE_MUST_USE enum fore_status fore_follower_save(struct fore_follower *follower,
                                                  struct fore_error *error);

/* In follower.c. The first is its thread. */
void *fore_follower_run(void *argument);
void fore_follower_wake(struct fore_follower *follower, bool looks);

/* Lets go of the lock in between. */
void fore_follower_save_or_warn(struct fore_follower *follower);

/* Whether this process may write to the run's origin. */
bool fore_follower_may_write(const struct fore_follower *follower);

/* Whether it has anything to watch for. */
bool fore_follower_is_active(const struct fore_follower *follower);

/* In plan.c: brings the copies in line with the order and with the last look. */
void fore_follower_plan(struct fore_follower *follower);

/* The commit of that attempt if the origin offers it, or NULL. */
const struct fore_commit *fore_follower_offered(const struct fore_follower *follower,
                                                struct fore_save_id id);

/* A copy that is on its way, made or called back; NULL if that cannot be for now. The request may
 * be NULL. */
struct fore_copy *fore_follower_want(struct fore_follower *follower,
                                     const struct fore_commit *commit,
                                     const struct fore_site_request *request);

/* Whether a schedule that this process does not know has made the copy, which is then not its to
 * count or to finish. */
bool fore_copy_is_anothers(const struct fore_follower *follower,
                           const struct fore_copy_record *record);

/* Gives a copy that has no record yet the tensors that are wanted now. The request may be NULL. */
void fore_copy_choose(struct fore_copy *copy, const struct fore_site_request *request);

/* In copy.c. */
struct fore_copy *fore_copy_find(const struct fore_follower *follower, struct fore_save_id id);
struct fore_copy *fore_copy_add(struct fore_follower *follower, struct fore_save_id id);
void fore_copy_free(struct fore_copy *copy);
void fore_copy_press(struct fore_copy *copy, struct fore_urgency urgency);
void fore_copy_dismiss(struct fore_copy *copy);
void fore_copy_note_read(struct fore_copy *copy);
void fore_copy_note_whole(struct fore_copy *copy);
void fore_copy_note_failure(struct fore_copy *copy, enum fore_status status,
                            const struct fore_error *error);
uint64_t fore_copy_saved_ns(const struct fore_copy *copy);
uint64_t fore_site_used_bytes(const struct fore_sites *sites, const struct fore_site *site);
bool fore_site_is_crowded(const struct fore_sites *sites, const struct fore_site *site);

/* The oldest scheduled copy that is under way, or NULL. */
const struct fore_copy *fore_copy_foremost(const struct fore_follower *follower);

/* A new string, or NULL where there is no buffer. Needs no lock. */
char *fore_copy_journals(const struct fore_copy *copy);

/* In shelving.c. These let go of the lock in between. The first reads the shelf, and believes it
 * about the copies that are not running. */
FORE_MUST_USE enum fore_status fore_shelving_read(struct fore_follower *follower,
                                                  struct fore_error *error);
void fore_shelving_record(struct fore_follower *follower);
void fore_shelving_withdraw(struct fore_follower *follower);
void fore_shelving_erase(struct fore_follower *follower, bool is_crowded);

/* In reserving.c. The first two let go of the lock in between. */
void fore_follower_book(struct fore_follower *follower);
void fore_follower_lease(struct fore_follower *follower);
void fore_follower_list_arrived(const struct fore_follower *follower, struct fore_buffer *arrived);

/* In transfer.c: a copy's thread. */
void *fore_transfer_run(void *argument);

#endif
