/* Schedules: which steps of a run are evaluated at a site, and what they need. No I/O. */

#ifndef FORE_SITES_SCHEDULE_H
#define FORE_SITES_SCHEDULE_H

#include "base/texts.h"
#include "cache/urgency.h"
#include "checkpoint/booking.h"

#define FORE_PATTERNS_MAX 1000
#define FORE_PATTERN_BYTES_MAX 1024
#define FORE_COPIES_KEPT_MAX 1000

/* Which tensors. All zeros is the weights. */
struct fore_choice {
    /* A name, which also takes all under it, or a pattern with * and ?. None takes all weights. */
    struct fore_texts patterns;
    bool only_weights; /* of what the patterns match */
};

struct fore_schedule {
    struct fore_cadence cadence;
    struct fore_choice choice;
    uint64_t keep;    /* copies; 3 by default */
    uint64_t ttl_ns;  /* 7 days */
    uint64_t hold_ns; /* the longest that retention at the source waits for a copy; an hour */
    uint64_t priority;
    bool merges; /* each copy is also exported as whole tensors */
};

bool fore_choice_takes(const struct fore_choice *choice, const char *name, enum fore_role role);
void fore_choice_fini(struct fore_choice *choice);
FORE_MUST_USE enum fore_status
fore_choice_copy(struct fore_choice *to, const struct fore_choice *from, struct fore_error *error);

/* With the defaults, and no steps. */
void fore_schedule_init(struct fore_schedule *schedule);
void fore_schedule_fini(struct fore_schedule *schedule);

/* `to` is overwritten, and is to be finished even after a failure. */
FORE_MUST_USE enum fore_status fore_schedule_copy(struct fore_schedule *to,
                                                  const struct fore_schedule *from,
                                                  struct fore_error *error);

/* FORE_INVALID, naming the member, past a limit or for a schedule without steps. */
FORE_MUST_USE enum fore_status fore_schedule_check(const struct fore_schedule *schedule,
                                                   struct fore_error *error);

/* {"every": 1000, "steps": [1, 50], "tensors": ["model"], "keep": 3, "ttl": "7d", "hold": "1h",
 * "priority": 5, "merge": false}. Any member may be left out, and a duration may be in seconds.
 * Parsing initialises the schedule and checks it. It is to be finished even after a failure. */
FORE_MUST_USE enum fore_status
fore_schedule_parse(const json_t *object, struct fore_schedule *schedule, struct fore_error *error);
json_t *fore_schedule_write(const struct fore_schedule *schedule);

/* {"priority": 5, "severity": 0.5, "model_bytes": 0}. It is urgent, unless "urgent" is false. */
FORE_MUST_USE enum fore_status
fore_urgency_parse(const json_t *object, struct fore_urgency *urgency, struct fore_error *error);
json_t *fore_urgency_write(const struct fore_urgency *urgency);

/* Leaves the duration alone if the object has no such member. */
FORE_MUST_USE enum fore_status fore_duration_take(const json_t *object, const char *name,
                                                  uint64_t *duration_ns, struct fore_error *error);

/* A list of texts, or NULL for none. */
FORE_MUST_USE enum fore_status fore_patterns_parse(const json_t *list, struct fore_texts *patterns,
                                                   struct fore_error *error);
json_t *fore_patterns_write(const struct fore_texts *patterns);

/* Makes a booking of all zeros the one for the schedule, from now on. */
void fore_schedule_book(const struct fore_schedule *schedule, struct fore_booking *booking);

#endif
