/* Keeps locations in the hot tier, and takes others out of the cache. A location is an object, or
 * else all that is under the folder of that name; a key that ends with a slash, or is empty, is a
 * folder. In a cluster these calls act on this member's blocks only. Thread-safe. */

#ifndef FORE_NAMESPACE_PINS_H
#define FORE_NAMESPACE_PINS_H

#include "namespace/pins_book.h"
#include "namespace/warm.h"

#define FORE_PINS_MAX 1000 /* of the users together, and of each rule */
#define FORE_PINNED_OBJECTS_MAX 1000000

/* Of the hot tier, what all pins together may take. */
#define FORE_PINS_FILL_PERCENT 80

struct fore_pins;

enum fore_pin_state {
    FORE_PIN_FETCHING,
    FORE_PIN_HELD,
    FORE_PIN_TROUBLED, /* some of it is not held, and it is tried again */
};

struct fore_pin_report {
    char mount[64];
    char key[FORE_KEY_BYTES_MAX + 1];
    char owner[FORE_WARM_OWNER_BYTES];
    bool is_of_rule;

    enum fore_pin_state state;
    struct fore_error trouble;

    uint64_t objects;
    uint64_t bytes;       /* that this node is to keep */
    uint64_t held_bytes;  /* of those, in any folder */
    uint64_t hot_bytes;   /* of those, in the first */
    uint64_t local_bytes; /* besides: on a local disk, and so read where they are */
};

struct fore_pin_totals {
    uint64_t count;
    uint64_t troubled;
    uint64_t bytes; /* that they need in the hot tier, where an object of several counts once */
    uint64_t limit_bytes;
};

/* With parts, such as a dataset's shards, those are what is held, and the location only names it.
 */
struct fore_pin_request {
    struct fore_location location;
    const struct fore_location *parts;
    size_t part_count;
};

/* What an eviction or a demotion came to. */
struct fore_clearance {
    uint64_t objects;      /* that were looked at */
    uint64_t bytes;        /* evicted or demoted */
    uint64_t pinned_bytes; /* left */
    uint64_t busy_bytes;   /* left by an eviction, because they are in use */
};

/* The users' pins are kept in the buffer folder. The warmer must outlive the pins, and so must the
 * calling thread's observer, which hears their warnings. */
FORE_MUST_USE enum fore_status fore_pins_open(struct fore_namespace *space,
                                              struct fore_warmer *warmer, struct fore_pins **pins,
                                              struct fore_error *error);

/* Ends the work in the background, as a member must before it leaves its cluster and so has no
 * blocks to keep. Blocks stay pinned until their leases end. These two take NULL. */
void fore_pins_stop(struct fore_pins *pins);
void fore_pins_close(struct fore_pins *pins);

/* Has the users' pins kept there instead. Comes before all other calls. */
void fore_pins_use_book(struct fore_pins *pins, struct fore_pin_book book);

/* Takes in what others have written to the book, without the second that this may otherwise take.
 */
FORE_MUST_USE enum fore_status fore_pins_refresh(struct fore_pins *pins, struct fore_error *error);

/* Copies them. A pin holds nothing while its mount is not among them. The first call starts the
 * work in the background. */
FORE_MUST_USE enum fore_status fore_pins_set_mounts(struct fore_pins *pins,
                                                    const struct fore_mount *mounts, size_t count,
                                                    struct fore_error *error);

/* Adds a user's pins, all or none, and returns once they are stored. It lists them first, to refuse
 * what is not there (FORE_NOT_FOUND) or would not fit (FORE_UNSUPPORTED); the fetching goes on in
 * the background. */
FORE_MUST_USE enum fore_status fore_pins_add(struct fore_pins *pins, const char *owner,
                                             const struct fore_pin_request *requests, size_t count,
                                             struct fore_error *error);

/* Whether two keys name one pin: a folder is the same with a slash at its end and without. */
bool fore_pin_keys_match(const char *a, const char *b);

/* Removes users' pins, all or none. FORE_NOT_FOUND if a location is not exactly that of one. */
FORE_MUST_USE enum fore_status fore_pins_remove(struct fore_pins *pins,
                                                const struct fore_location *locations, size_t count,
                                                struct fore_error *error);

/* Makes these all the pins of a rule; with none, it has none. They are not stored. Copies what it
 * is given, touches no origin, and is cheap when nothing differs. A pin that does not fit holds
 * what does, is FORE_PIN_TROUBLED, and is warned of. */
FORE_MUST_USE enum fore_status fore_pins_replace(struct fore_pins *pins, const char *rule,
                                                 const struct fore_location *locations,
                                                 size_t count, struct fore_error *error);

/* Appends a `struct fore_pin_report` for each, the oldest first. */
void fore_pins_list(struct fore_pins *pins, struct fore_buffer *reports);

struct fore_pin_totals fore_pins_total(struct fore_pins *pins);

/* These list the location at its origin, leave what is pinned, add to `clearance`, and honour
 * the thread's observer. FORE_NOT_FOUND if there is nothing. */
FORE_MUST_USE enum fore_status fore_pins_evict(struct fore_pins *pins,
                                               struct fore_location location,
                                               struct fore_clearance *clearance,
                                               struct fore_error *error);

/* The same for several, of which it looks many up at a time. It goes on past one that is missing.
 */
FORE_MUST_USE enum fore_status fore_pins_evict_all(struct fore_pins *pins,
                                                   const struct fore_location *locations,
                                                   size_t count, struct fore_clearance *clearance,
                                                   struct fore_error *error);

/* See fore_object_demote. */
FORE_MUST_USE enum fore_status fore_pins_demote(struct fore_pins *pins,
                                                struct fore_location location,
                                                struct fore_clearance *clearance,
                                                struct fore_error *error);

#endif
