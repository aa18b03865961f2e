/* Prints the events of `forefeed doctor --watch`. */

#ifndef FORE_CLI_DOCTOR_EVENTS_H
#define FORE_CLI_DOCTOR_EVENTS_H

#include <jansson.h>

#include "base/error.h"

/* On standard output, at once: as one line of JSON, or in words. Fails if nobody reads it. */
FORE_MUST_USE enum fore_status doctor_print_event(const json_t *event, bool json,
                                                  struct fore_error *error);

#endif
