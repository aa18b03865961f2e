/* A socket that listens, for an HTTP server to take. */

#ifndef FORE_SERVER_LISTEN_SOCKET_H
#define FORE_SERVER_LISTEN_SOCKET_H

#include "server/config_listen.h"

/* After a failure the descriptor is -1. */
FORE_MUST_USE enum fore_status fore_listen_bind(const struct sockaddr_storage *where,
                                                int *descriptor, uint16_t *port,
                                                struct fore_error *error);

#endif
