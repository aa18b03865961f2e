/* A server of metrics, as a user names it. */

#ifndef FORE_EVIDENCE_ENDPOINT_H
#define FORE_EVIDENCE_ENDPOINT_H

#include "net/http.h"

struct fore_endpoint {
    struct fore_buffer url;   /* with no slash at its end, and without its query */
    struct fore_buffer query; /* with its "?"; may be empty */
    struct fore_buffer headers;

    struct fore_buffer name; /* for messages: the URL without its secrets */
    const char *token_variable;
};

/* The scheme is http unless it is given, and the path is `usual_path` unless it is. Without a user
 * in the URL, the variable may hold a bearer token. Even after a failure it must be finished. */
FORE_MUST_USE enum fore_status fore_endpoint_init(struct fore_endpoint *endpoint, const char *text,
                                                  const char *usual_path,
                                                  const char *token_variable,
                                                  struct fore_error *error);
void fore_endpoint_fini(struct fore_endpoint *endpoint);

/* Makes the exchange a GET of the path under it. The caller may add to the query after "&". */
void fore_endpoint_address(const struct fore_endpoint *endpoint, const char *path,
                           struct fore_exchange *exchange);

/* States what a reply other than success means, and what to do. */
FORE_MUST_USE enum fore_status fore_endpoint_explain(const struct fore_endpoint *endpoint,
                                                     const struct fore_exchange *exchange,
                                                     struct fore_error *error);

#endif
