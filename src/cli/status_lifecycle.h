/* The part of `forefeed status` that shows what lifecycle rules have done. */

#ifndef FORE_CLI_STATUS_LIFECYCLE_H
#define FORE_CLI_STATUS_LIFECYCLE_H

#include <jansson.h>

/* Takes that member of the answer to GET /-/status. */
void status_print_lifecycle(const json_t *lifecycle);

#endif
