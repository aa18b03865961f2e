/* A long link between two TUN devices. Each way, packets wait in a queue that drops at its tail,
 * leave it at a fixed rate, and arrive a fixed time later, in order.
 *
 * The kernel hands over up to 64 KiB of a TCP stream at once, which keeps this cheap. Such a packet
 * is charged and counted as the segments that it stands for, each with its own headers. */

#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): the C library's switch for ppoll */
#endif

#include <errno.h>
#include <linux/virtio_net.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum {
    DIRECTIONS = 2,
    FRAME_BYTES_MAX = sizeof(struct virtio_net_hdr) + IP_MAXPACKET,
    HEADER_WORD_BYTES = 4,
    NS_PER_SECOND = 1000 * 1000 * 1000,
    /* So that a flood one way cannot hold up what is due. */
    READS_IN_A_TURN = 32,
};

enum argument {
    NEAR = 1,
    FAR,
    COUNTERS,
    DELAY_NS,
    BYTES_PER_SECOND,
    QUEUE_BYTES,
    ARGUMENTS
};

/* One for each direction, in a file that the benchmark reads while we run. */
struct counters {
    _Atomic uint64_t wire_bytes;    /* that have arrived, from each segment's IP header on */
    _Atomic uint64_t payload_bytes; /* the same, less the headers of IP and TCP */
    _Atomic uint64_t dropped_bytes; /* that found the queue full, and so never crossed */
};

struct shape {
    uint64_t delay_ns; /* one way */
    uint64_t bytes_per_second;
    uint64_t queue_ns; /* how long a full queue takes to drain */
};

struct size {
    uint64_t wire_bytes;
    uint64_t payload_bytes;
};

struct packet {
    struct packet *next;
    uint64_t arrival_ns;
    struct size size;
    size_t frame_bytes;
    unsigned char frame[]; /* as the device gave it: a virtio header, then IP's */
};

struct direction {
    int entrance;
    int exit;
    struct counters *counters;

    uint64_t busy_until_ns;
    struct packet *first;
    struct packet *last;
};

static _Noreturn void fail(const char *doing)
{
    perror(doing);
    exit(EXIT_FAILURE);
}

static uint64_t now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

/* 0 for anything but TCP over IPv4, which thus counts wholly as payload. */
static size_t header_bytes_of(const unsigned char *datagram, size_t datagram_bytes)
{
    struct iphdr internet;
    struct tcphdr transport;

    if (datagram_bytes < sizeof internet)
        return 0;

    memcpy(&internet, datagram, sizeof internet);
    size_t internet_bytes = (size_t)internet.ihl * HEADER_WORD_BYTES;

    if (internet.version != IPVERSION || internet.protocol != IPPROTO_TCP)
        return 0;
    if (datagram_bytes < internet_bytes + sizeof transport)
        return 0;

    memcpy(&transport, datagram + internet_bytes, sizeof transport);
    size_t header_bytes = internet_bytes + (size_t)transport.doff * HEADER_WORD_BYTES;

    return header_bytes <= datagram_bytes ? header_bytes : 0;
}

static struct size size_of(const unsigned char *frame, size_t frame_bytes)
{
    struct virtio_net_hdr offload;

    memcpy(&offload, frame, sizeof offload);

    size_t datagram_bytes = frame_bytes - sizeof offload;
    size_t header_bytes = header_bytes_of(frame + sizeof offload, datagram_bytes);
    size_t payload_bytes = datagram_bytes - header_bytes;
    size_t segments = 1;

    if (offload.gso_type != VIRTIO_NET_HDR_GSO_NONE && offload.gso_size > 0)
        segments = (payload_bytes + offload.gso_size - 1) / offload.gso_size;

    return (struct size){payload_bytes + segments * header_bytes, payload_bytes};
}

static void admit(struct direction *direction, const struct shape *shape,
                  const unsigned char *frame, size_t frame_bytes)
{
    struct size size = size_of(frame, frame_bytes);
    uint64_t now = now_ns();
    uint64_t start_ns = direction->busy_until_ns > now ? direction->busy_until_ns : now;

    if (start_ns - now > shape->queue_ns) {
        direction->counters->dropped_bytes += size.wire_bytes;
        return;
    }

    struct packet *packet = malloc(sizeof *packet + frame_bytes);

    if (packet == NULL)
        fail("allocating a packet");

    direction->busy_until_ns = start_ns + size.wire_bytes * NS_PER_SECOND / shape->bytes_per_second;

    *packet = (struct packet){NULL, direction->busy_until_ns + shape->delay_ns, size, frame_bytes};
    memcpy(packet->frame, frame, frame_bytes);

    if (direction->first == NULL)
        direction->first = packet;
    else
        direction->last->next = packet;

    direction->last = packet;
}

static void take_in(struct direction *direction, const struct shape *shape)
{
    static unsigned char frame[FRAME_BYTES_MAX];

    for (int turn = 0; turn < READS_IN_A_TURN; turn++) {
        ssize_t frame_bytes = read(direction->entrance, frame, sizeof frame);

        if (frame_bytes < 0 && errno == EAGAIN)
            return;
        if (frame_bytes < (ssize_t)sizeof(struct virtio_net_hdr))
            fail("reading a packet");

        admit(direction, shape, frame, (size_t)frame_bytes);
    }
}

/* Returns when the next packet is due, or UINT64_MAX if none is on its way. */
static uint64_t deliver(struct direction *direction)
{
    uint64_t now = now_ns();

    while (direction->first != NULL && direction->first->arrival_ns <= now) {
        struct packet *packet = direction->first;

        /* Counted first, so that the count is complete by the time that a reader has the bytes. */
        direction->counters->wire_bytes += packet->size.wire_bytes;
        direction->counters->payload_bytes += packet->size.payload_bytes;

        if (write(direction->exit, packet->frame, packet->frame_bytes) < 0)
            fail("writing a packet");

        direction->first = packet->next;
        free(packet);
    }

    return direction->first == NULL ? UINT64_MAX : direction->first->arrival_ns;
}

static void wait_until(struct pollfd *entrances, uint64_t due_ns)
{
    uint64_t now = now_ns();
    uint64_t left_ns = due_ns > now ? due_ns - now : 0;
    struct timespec left = {(time_t)(left_ns / NS_PER_SECOND), (long)(left_ns % NS_PER_SECOND)};

    if (ppoll(entrances, DIRECTIONS, due_ns == UINT64_MAX ? NULL : &left, NULL) < 0)
        fail("waiting");
}

static _Noreturn void carry(struct direction *directions, const struct shape *shape)
{
    struct pollfd entrances[DIRECTIONS] = {
        {.fd = directions[0].entrance, .events = POLLIN},
        {.fd = directions[1].entrance, .events = POLLIN},
    };

    for (;;) {
        uint64_t due_ns = UINT64_MAX;

        for (size_t way = 0; way < DIRECTIONS; way++) {
            if (entrances[way].revents != 0)
                take_in(&directions[way], shape);

            uint64_t next_ns = deliver(&directions[way]);

            if (next_ns < due_ns)
                due_ns = next_ns;
        }

        wait_until(entrances, due_ns);
    }
}

static uint64_t number(const char *text)
{
    return strtoull(text, NULL, 10);
}

int main(int count, char **arguments)
{
    if (count != ARGUMENTS || number(arguments[BYTES_PER_SECOND]) == 0) {
        fprintf(stderr,
                "usage: delay_line NEAR FAR COUNTERS DELAY_NS BYTES_PER_SECOND QUEUE_BYTES\n"
                "The first three are open descriptors: two TUN devices and a file.\n");
        return 2;
    }

    struct shape shape = {
        .delay_ns = number(arguments[DELAY_NS]),
        .bytes_per_second = number(arguments[BYTES_PER_SECOND]),
    };

    shape.queue_ns = number(arguments[QUEUE_BYTES]) * NS_PER_SECOND / shape.bytes_per_second;

    struct counters *counters = mmap(NULL, DIRECTIONS * sizeof *counters, PROT_READ | PROT_WRITE,
                                     MAP_SHARED, (int)number(arguments[COUNTERS]), 0);

    if (counters == MAP_FAILED)
        fail("mapping the counters");

    int near = (int)number(arguments[NEAR]);
    int far = (int)number(arguments[FAR]);

    struct direction directions[DIRECTIONS] = {
        {.entrance = near, .exit = far, .counters = &counters[0]},
        {.entrance = far, .exit = near, .counters = &counters[1]},
    };

    carry(directions, &shape);
}
