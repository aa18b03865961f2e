/* What the `forefeed checkpoint` commands share. */

#ifndef FORE_CLI_CHECKPOINT_H
#define FORE_CLI_CHECKPOINT_H

#include "cli/command.h"
#include "sites/visitor.h"

/* Opens the run that the first operand names. Commands read the origin, and never the buffer. */
FORE_MUST_USE enum fore_status run_open(const struct arguments *arguments,
                                        struct fore_series **series, struct fore_error *error);

/* The same, with these nodes unless they are NULL. Without FOREFEED_KEY, a site's node is asked
 * with the key that `forefeed serve` made. */
FORE_MUST_USE enum fore_status run_open_for_site(const struct arguments *arguments,
                                                 const char *nodes, struct fore_series **series,
                                                 struct fore_error *error);

/* JSON's null for NULL. */
json_t *run_json_of_url(const char *url);

/* Reads an option that names a step. Without it, the step is FORE_STEP_NEWEST. */
FORE_MUST_USE enum fore_status run_read_step(const struct command *command,
                                             const struct arguments *arguments, size_t option,
                                             uint64_t *step, struct fore_error *error);

/* As fore_series_find, but a run with no checkpoint is an error. */
FORE_MUST_USE enum fore_status run_find(struct fore_series *series, uint64_t step,
                                        struct fore_checkpoint **checkpoint,
                                        struct fore_error *error);

/* The same, for fore_series_visit. */
FORE_MUST_USE enum fore_status run_visit(struct fore_series *series,
                                         const struct fore_visit_spec *spec,
                                         struct fore_checkpoint **checkpoint,
                                         struct fore_error *error);

/* Closes the run, and puts its URL before any error. */
enum fore_status run_close(struct fore_series *series, enum fore_status status,
                           struct fore_error *error);

#endif
