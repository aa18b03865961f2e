/* What the files of the pins share. A pin is an entry, and the objects that it was last found to
 * name. Pins that overlap share those objects, each of which is let go with the last of its pins.
 * No origin is asked under `lock`, and `reports_lock` is held only for moments. */

#ifndef FORE_NAMESPACE_PINS_STATE_H
#define FORE_NAMESPACE_PINS_STATE_H

#include "base/thread.h"
#include "namespace/pins.h"
#include "namespace/walk.h"

#define FORE_PIN_NOT_TAKEN "no tier takes its blocks; see forefeed status"

/* Of the blocks that this node keeps. */
struct fore_pin_tally {
    uint64_t bytes;
    uint64_t held_bytes;
    uint64_t hot_bytes;
    uint64_t missing_bytes; /* neither in a folder nor on their way to one */
    uint64_t excess_bytes;  /* for which the pins have no room */
};

/* One version of one object. */
struct fore_holding {
    struct fore_find *find;
    size_t references;
    uint64_t charge_bytes; /* what its blocks take in a folder */

    /* As of that round of leasing. */
    uint64_t round;
    uint64_t granted_end; /* the blocks before it have room */
    struct fore_pin_tally tally;
};

/* What a walk of a pin has found. All zeros is nothing. */
struct fore_survey {
    struct fore_find *finds; /* in order; those that need the cache */
    struct fore_find *last;
    uint64_t objects;
    uint64_t local_bytes;
};

struct fore_pin {
    json_t *entry;               /* never changes; a rule's has "rule" */
    struct fore_buffer holdings; /* pointers, each with a reference */
    struct fore_pin_tally tally;
    uint64_t objects;
    uint64_t local_bytes;
    bool is_surveyed;

    /* Each is empty for none. */
    struct fore_error survey_trouble;
    struct fore_error fetch_trouble;

    uint64_t survey_due_ns;
    uint64_t fetch_due_ns;
    uint64_t fetch_pause_ns; /* 0 while fetching gets on */
    uint64_t stalls_at_ns;   /* 0 unless all that it lacks is waiting to be written */

    struct fore_pin_report report; /* needs `reports_lock` too, to be changed */
    struct fore_pin *next;         /* likewise */
};

struct fore_pins {
    struct fore_namespace *space;
    struct fore_warmer *warmer;
    const struct fore_observer *observer;
    struct fore_pin_book book;
    void *own_book;
    atomic_bool closing;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_t keeper;
    bool has_keeper;

    json_t *entries; /* of the users, as last read */
    uint64_t revision;
    struct fore_error book_trouble; /* empty for none */

    const struct fore_mount *mounts;
    size_t mount_count;
    struct fore_region mount_memory;

    void *holdings; /* a tree of tsearch's */
    uint64_t holding_count;
    uint64_t charged_bytes;
    uint64_t releases; /* of holdings, so far */

    uint64_t round;
    uint64_t round_due_ns;
    uint64_t renewal_due_ns;

    /* Either lock serves to read these, and changing them takes both. */
    pthread_mutex_t reports_lock;
    struct fore_pin *first; /* the oldest */
    uint64_t reported_bytes;
};

/* Empty if it has no such member. */
static inline const char *fore_entry_text(const json_t *entry, const char *name)
{
    const char *text = json_string_value(json_object_get(entry, name));

    return text != NULL ? text : "";
}

/* A list of places, each of which has `members` too. Frees those. NULL without memory. */
json_t *fore_entries_make(const struct fore_location *locations, size_t count, json_t *members);

/* The number of the first entry at that place, or else the size of the list. */
size_t fore_entries_find(const json_t *entries, const json_t *place);

/* A thread's function. It takes the pins. */
void *fore_pins_keep(void *argument);

/* Adds to the survey, which must be finished either way. Fails as fore_walk_locations does. */
FORE_MUST_USE enum fore_status fore_survey_take(struct fore_namespace *space,
                                                const struct fore_location *locations, size_t count,
                                                struct fore_survey *survey,
                                                struct fore_error *error);

/* Of the hot tier's capacity. 0 without a folder. */
uint64_t fore_pins_limit_bytes(const struct fore_pins *pins);

/* The rest need `lock`. This one fails for as long as the book cannot be read. */
FORE_MUST_USE enum fore_status fore_pins_read_book(struct fore_pins *pins,
                                                   struct fore_error *error);

/* The pin with an equal entry, or NULL. */
struct fore_pin *fore_pins_find(const struct fore_pins *pins, const json_t *entry);

/* Takes the survey's finds, and appends a holding for each. */
void fore_holdings_take(struct fore_pins *pins, struct fore_survey *survey,
                        struct fore_buffer *holdings);

/* Unpins those that lose their last reference, and finishes the buffer. */
void fore_holdings_release(struct fore_pins *pins, struct fore_buffer *holdings);

/* Gives the pin those holdings of that survey, in the place of its own. */
void fore_pin_adopt(struct fore_pins *pins, struct fore_pin *pin, const struct fore_survey *survey,
                    struct fore_buffer *holdings);

/* A round: pins every block that has room, unpins the others, and brings the reports up to date. */
void fore_pins_lease(struct fore_pins *pins);

/* False if the block is neither in a folder nor on its way to one. */
bool fore_pins_lease_block(struct fore_object *object, uint64_t offset);

/* A list of the first of the pin's missing blocks. */
struct fore_find *fore_pin_list_missing(struct fore_pins *pins, const struct fore_pin *pin);

/* Brings one report up to date, and warns of new trouble. */
void fore_pin_publish(struct fore_pins *pins, struct fore_pin *pin);

#endif
