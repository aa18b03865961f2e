/* Sends GETs at a fixed rate over one connection to loopback, and prints each one's latency in
 * nanoseconds. A GET that a slow reply has held up is timed from when it was due, so a stall counts
 * for every read that it delays. Each body is compared with the source, off the clock.
 *
 * Arguments: the port, GETs a second, and the source file. Standard input has, for each GET, a line
 * with its offset, its length and the length of its text, and then that text. */

#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): the C library's switch for memmem */
#endif

#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"

enum {
    HEAD_BYTES_MAX = 4096,
    BODY_BYTES_MAX = 2 * 1024 * 1024,
    SILENCE_SECONDS_MAX = 30,
};

struct get {
    size_t offset;
    size_t body_bytes;
    size_t text_bytes;
    char text[HEAD_BYTES_MAX];
};

static void require(bool condition, const char *complaint)
{
    if (condition)
        return;

    fprintf(stderr, "%s\n", complaint);
    exit(EXIT_FAILURE);
}

static int connect_to(uint16_t port)
{
    const struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons(port),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    const struct timeval silence = {.tv_sec = SILENCE_SECONDS_MAX};
    const int on = 1;
    const int server = socket(AF_INET, SOCK_STREAM, 0);

    require(server >= 0 && connect(server, (const void *)&address, sizeof address) == 0,
            "cannot connect to the node");

    setsockopt(server, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(server, SOL_SOCKET, SO_RCVTIMEO, &silence, sizeof silence);
    return server;
}

static bool read_get(struct get *get)
{
    char line[HEAD_BYTES_MAX];
    char *rest = line;

    if (fgets(line, sizeof line, stdin) == NULL)
        return false;

    get->offset = strtoul(rest, &rest, 10);
    get->body_bytes = strtoul(rest, &rest, 10);
    get->text_bytes = strtoul(rest, &rest, 10);

    require(get->body_bytes <= BODY_BYTES_MAX && get->text_bytes <= sizeof get->text &&
                fread(get->text, 1, get->text_bytes, stdin) == get->text_bytes,
            "a request is too large, or cut short");
    return true;
}

/* Returns the body, which lasts until the next call. */
static const char *exchange(int server, const struct get *get)
{
    static const char partial_content[] = "HTTP/1.1 206";
    static const char blank_line[] = "\r\n\r\n";
    static char reply[HEAD_BYTES_MAX + BODY_BYTES_MAX];
    size_t head_bytes = 0;
    size_t length = 0;

    require(send(server, get->text, get->text_bytes, MSG_NOSIGNAL) == (ssize_t)get->text_bytes,
            "cannot send a request");

    while (head_bytes == 0 || length < head_bytes + get->body_bytes) {
        const ssize_t received = recv(server, reply + length, sizeof reply - length, 0);

        require(received > 0, "a reply was cut short");
        length += (size_t)received;

        const char *end = memmem(reply, length, blank_line, strlen(blank_line));

        if (end != NULL) {
            require(memcmp(reply, partial_content, strlen(partial_content)) == 0,
                    "a request was refused");
            head_bytes = (size_t)(end - reply) + strlen(blank_line);
        }
    }
    return reply + head_bytes;
}

static void compare(int source, const struct get *get, const char *body)
{
    static char expected[BODY_BYTES_MAX];
    const ssize_t length = pread(source, expected, get->body_bytes, (off_t)get->offset);

    require(length == (ssize_t)get->body_bytes, "cannot read the source");
    require(memcmp(body, expected, get->body_bytes) == 0, "a reply had the wrong bytes");
}

int main(int count, char **arguments)
{
    require(count == 4, "usage: paced_reads PORT RATE SOURCE <REQUESTS");

    const int server = connect_to((uint16_t)strtoul(arguments[1], NULL, 10));
    const uint64_t gap_ns = FORE_SECOND_NS / strtoul(arguments[2], NULL, 10);
    const int source = open(arguments[3], O_RDONLY);
    struct get get;

    for (uint64_t due_ns = fore_now_ns() + gap_ns; read_get(&get); due_ns += gap_ns) {
        const struct timespec due = fore_timespec(due_ns);
        uint64_t start_ns = due_ns;

        /* How late the client wakes is not the node's doing. */
        if (fore_now_ns() < due_ns) {
            clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
            start_ns = fore_now_ns();
        }

        const char *body = exchange(server, &get);

        printf("%llu\n", (unsigned long long)(fore_now_ns() - start_ns));
        compare(source, &get, body);
    }
    return EXIT_SUCCESS;
}
