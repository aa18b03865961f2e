/* A socket that listens. */

#include "server/listen_socket.h"

#include <unistd.h>

enum fore_status fore_listen_bind(const struct sockaddr_storage *where, int *descriptor,
                                  uint16_t *port, struct fore_error *error)
{
    const int on = 1;
    union {
        struct sockaddr_storage storage;
        struct sockaddr any;
        struct sockaddr_in four;
        struct sockaddr_in6 six;
    } address = {*where};
    socklen_t length = address.any.sa_family == AF_INET ? sizeof address.four : sizeof address.six;

    *descriptor = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (*descriptor >= 0 &&
        setsockopt(*descriptor, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        bind(*descriptor, &address.any, length) == 0 && listen(*descriptor, SOMAXCONN) == 0 &&
        getsockname(*descriptor, &address.any, &length) == 0) {
        *port =
            ntohs(address.any.sa_family == AF_INET ? address.four.sin_port : address.six.sin6_port);
        return FORE_OK;
    }

    enum fore_status status =
        fore_fail_errno(error, "cannot listen on %s", fore_listen_format(where).text);

    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
    return status;
}
