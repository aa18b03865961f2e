/* Has a request to a site answered: by this node's engine, or by the member that owns its run. */

#ifndef FORE_SERVER_SITE_REQUESTS_H
#define FORE_SERVER_SITE_REQUESTS_H

#include "server/visit.h"

#define FORE_SITES_ROUTE "sites"

enum fore_site_question {
    FORE_SITE_NOTICE,
    FORE_SITE_SURVEY,
    FORE_SITE_COPY,
};

/* Takes a request that has been allowed, and whose run is its origin's URL. Answers the visit. */
void fore_site_request_answer(struct fore_visit *visit, enum fore_site_question question,
                              struct fore_site_request *request);

/* For a member that passes a request on. It goes no further. */
void fore_peer_answer_site_request(struct fore_visit *visit);

#endif
