/* A server of one page of metrics, for a command that is not a node. It asks for no key. */

#ifndef FORE_SERVER_BULLETIN_H
#define FORE_SERVER_BULLETIN_H

#include "base/buffer.h"
#include "server/config_listen.h"

struct fore_bulletin;

/* Serves /metrics from a thread of its own. The caller must block SIGPIPE. */
FORE_MUST_USE enum fore_status fore_bulletin_open(const struct sockaddr_storage *address,
                                                  struct fore_bulletin **bulletin,
                                                  struct fore_error *error);

/* Takes NULL. */
void fore_bulletin_close(struct fore_bulletin *bulletin);

uint16_t fore_bulletin_port(const struct fore_bulletin *bulletin);

/* Takes the text, and leaves the buffer empty. */
void fore_bulletin_post(struct fore_bulletin *bulletin, struct fore_buffer *text);

#endif
