/* An order: all that a site has been told, or has learned, about one run. */

#ifndef FORE_SITES_ORDER_H
#define FORE_SITES_ORDER_H

#include "sites/keeping.h"
#include "sites/messages.h"

#define FORE_ALARMS_MAX 16

/* A step that is to be copied urgently, once it is there. */
struct fore_alarm {
    uint64_t step;
    struct fore_urgency urgency;
    uint64_t raised_ns;
};

/* In the order of their rank. */
enum fore_order_source {
    FORE_SOURCE_CONFIG,
    FORE_SOURCE_NOTICE,
    FORE_SOURCE_LEARNED,
    FORE_SOURCE_NONE,
};

/* Times are since 1970. */
struct fore_order {
    /* One with no steps is not there. The last always has the defaults. */
    struct fore_schedule schedules[FORE_SOURCE_NONE + 1];

    bool was_declared; /* now, or ever */

    struct fore_alarm alarms[FORE_ALARMS_MAX];
    size_t alarm_count;
    struct fore_reads reads;
    uint64_t heard_ns; /* of the last notice or read */
};

void fore_order_init(struct fore_order *order);
void fore_order_fini(struct fore_order *order);

enum fore_order_source fore_order_source(const struct fore_order *order);

static inline bool fore_order_is_declared(const struct fore_order *order)
{
    return fore_order_source(order) < FORE_SOURCE_LEARNED;
}

static inline const struct fore_schedule *fore_order_schedule(const struct fore_order *order)
{
    return &order->schedules[fore_order_source(order)];
}

/* NULL takes that source's schedule away. */
FORE_MUST_USE enum fore_status fore_order_set(struct fore_order *order,
                                              enum fore_order_source source,
                                              const struct fore_schedule *schedule,
                                              struct fore_error *error);

void fore_order_raise(struct fore_order *order, struct fore_alarm alarm);

/* NULL if the step has none. */
const struct fore_alarm *fore_order_alarm(const struct fore_order *order, uint64_t step);

/* Whether the step is scheduled, or has an alarm. */
bool fore_order_names(const struct fore_order *order, uint64_t step);

/* The choice may be NULL. Returns whether anything has changed. */
bool fore_order_note_read(struct fore_order *order, uint64_t step, const struct fore_choice *choice,
                          uint64_t now_ns);

/* Drops old alarms, and all but the config if the run has been silent for long. `alive_ns` is the
 * time of its last commit. Returns whether anything has changed. */
bool fore_order_age(struct fore_order *order, uint64_t alive_ns, uint64_t now_ns);

/* Whether there is nothing in it that a restart would lose. */
bool fore_order_is_blank(const struct fore_order *order);

/* A sealed document, which leaves the config out. */
void fore_order_write(const struct fore_order *order, const char *run, struct fore_buffer *text);

/* Into an order that has been initialised. Gives the run's URL as a new string. */
FORE_MUST_USE enum fore_status fore_order_parse(struct fore_view text, struct fore_order *order,
                                                char **run, struct fore_error *error);

#endif
