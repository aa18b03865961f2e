/* What the kernel knows of TCP connections that others in this process own. A descriptor is only
 * asked, never copied or closed, so it may be anything, and may go away meanwhile. */

#ifndef FORE_NET_CONNECTION_H
#define FORE_NET_CONNECTION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FORE_ENDPOINT_BYTES 56

/* An endpoint is "10.0.0.1:80" or "[::1]:80", and reads the same from both sides. */
struct fore_connection {
    char own[FORE_ENDPOINT_BYTES];
    char peer[FORE_ENDPOINT_BYTES];
    uint64_t acknowledged_bytes;
};

/* False unless it is a TCP socket with a peer. */
bool fore_connection_describe(int descriptor, struct fore_connection *connection);

/* Blocks for about the duration, and looks at each connection at random times, 40 a second. Adds
 * to `busy_ns` the time for which each had data in the network. */
void fore_connections_watch(const uint64_t *descriptors, size_t count, uint64_t duration_ns,
                            uint64_t *busy_ns);

#endif
