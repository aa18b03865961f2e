/* Tells how long the network holds a connection's data. The kernel's own tcpi_busy_time will not
 * do: it counts each delayed ACK, so a connection that waits for a late peer looks slow. */

#include "net/connection.h"

#include "base/clock.h"
#include "base/random.h"
#include "base/thread.h"

#include <arpa/inet.h>
#include <linux/tcp.h>
#include <stdio.h>
#include <sys/socket.h>

#define LOOK_EVERY_NS (25 * FORE_MILLISECOND_NS)

enum {
    /* A receiver that is reading puts off the ACK for no more segments than this. One that is not
     * closes its window, which leaves none in flight. */
    DELAYED_SEGMENTS_MAX = 2,
    IPV4_IN_IPV6_OFFSET = 12,
};

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* What an old kernel does not know stays zero. */
static bool read_info(int descriptor, struct tcp_info *info)
{
    socklen_t length = sizeof *info;

    *info = (struct tcp_info){0};
    return getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, info, &length) == 0;
}

static bool write_endpoint(const union address *address, char *endpoint)
{
    const struct in6_addr *v6 = &address->v6.sin6_addr;
    char host[INET6_ADDRSTRLEN];

    if (address->any.sa_family == AF_INET) {
        inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof host);
        snprintf(endpoint, FORE_ENDPOINT_BYTES, "%s:%u", host, ntohs(address->v4.sin_port));
    } else if (address->any.sa_family != AF_INET6) {
        return false;
    } else if (IN6_IS_ADDR_V4MAPPED(v6)) {
        inet_ntop(AF_INET, &v6->s6_addr[IPV4_IN_IPV6_OFFSET], host, sizeof host);
        snprintf(endpoint, FORE_ENDPOINT_BYTES, "%s:%u", host, ntohs(address->v6.sin6_port));
    } else {
        inet_ntop(AF_INET6, v6, host, sizeof host);
        snprintf(endpoint, FORE_ENDPOINT_BYTES, "[%s]:%u", host, ntohs(address->v6.sin6_port));
    }

    return true;
}

bool fore_connection_describe(int descriptor, struct fore_connection *connection)
{
    union address own = {.v6 = {0}};
    union address peer = {.v6 = {0}};
    socklen_t own_length = sizeof own;
    socklen_t peer_length = sizeof peer;
    struct tcp_info info;

    if (!read_info(descriptor, &info) || getsockname(descriptor, &own.any, &own_length) != 0 ||
        getpeername(descriptor, &peer.any, &peer_length) != 0)
        return false;

    connection->acknowledged_bytes = info.tcpi_bytes_acked;
    return write_endpoint(&own, connection->own) && write_endpoint(&peer, connection->peer);
}

void fore_connections_watch(const uint64_t *descriptors, size_t count, uint64_t duration_ns,
                            uint64_t *busy_ns)
{
    uint64_t began_ns = fore_now_ns();
    uint64_t looked_ns = began_ns;
    struct fore_random random = {began_ns};

    while (looked_ns - began_ns < duration_ns) {
        /* A fixed period could keep time with the steps. */
        fore_sleep(LOOK_EVERY_NS / 2 + fore_random_below(&random, LOOK_EVERY_NS));

        /* One look says little about a long time for which this thread did not run. */
        uint64_t passed_ns = fore_now_ns() - looked_ns;
        uint64_t weight_ns = passed_ns < 2 * LOOK_EVERY_NS ? passed_ns : 2 * LOOK_EVERY_NS;

        for (size_t i = 0; i < count; i++) {
            struct tcp_info info;

            if (read_info((int)descriptors[i], &info) && info.tcpi_unacked > DELAYED_SEGMENTS_MAX)
                busy_ns[i] += weight_ns;
        }

        looked_ns += passed_ns;
    }
}
