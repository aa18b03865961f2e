/* What the files of the admin API share. Each handler gets a visit that has a key, and answers. */

#ifndef FORE_SERVER_ADMIN_H
#define FORE_SERVER_ADMIN_H

#include "server/visit.h"

#define FORE_HINT_PATH "/-/hints/"

/* After FORE_PEER_PATH. */
#define FORE_PINS_ROUTE "pins"
#define FORE_EVICTIONS_ROUTE "evictions"

void fore_admin_refuse(struct fore_visit *visit, unsigned status, const char *text);

/* The HTTP status of a failure. */
unsigned fore_admin_status_of(enum fore_status status);

void fore_admin_post_hint(struct fore_visit *visit);
void fore_admin_list_hints(struct fore_visit *visit);
void fore_admin_show_hint(struct fore_visit *visit);
void fore_admin_cancel_hint(struct fore_visit *visit);

void fore_admin_list_pins(struct fore_visit *visit);
void fore_admin_pin(struct fore_visit *visit);
void fore_admin_unpin(struct fore_visit *visit);
void fore_admin_evict(struct fore_visit *visit);

/* For a member that was asked one of those. */
void fore_peer_answer_pins(struct fore_visit *visit);
void fore_peer_answer_eviction(struct fore_visit *visit);

void fore_admin_list_sites(struct fore_visit *visit);
void fore_admin_post_notice(struct fore_visit *visit);
void fore_admin_post_survey(struct fore_visit *visit);
void fore_admin_post_copy(struct fore_visit *visit);

/* For a member that asks how far this one is with a hint. */
void fore_admin_tell_hint_progress(struct fore_visit *visit);

#endif
