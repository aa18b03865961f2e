/* The log: one JSON object a line, on standard error. Thread-safe. Never hand it a secret, a query
 * or a header's value. */

#ifndef FORE_SERVER_LOG_H
#define FORE_SERVER_LOG_H

#include "format/sealed.h"

enum fore_log_level {
    FORE_LOG_INFO,
    FORE_LOG_WARNING,
    FORE_LOG_ERROR,
};

void fore_log_set_level(enum fore_log_level least);

/* Adds the time, the level and the event to the members, and frees them. Takes NULL. Warnings and
 * errors beyond a stated rate are counted rather than written. */
void fore_log(enum fore_log_level level, const char *event, json_t *members);

/* Logs each warning, and never interrupts. */
extern const struct fore_observer fore_log_observer;

#endif
