/* Looks up ranks and machines in what a topology file says. Machines are in order of their names
 * without domains, so that all spellings of one lie together. */

#include "evidence/topology.h"

#include <fcntl.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/file.h"
#include "base/numbers.h"
#include "evidence/wiring.h"
#include "format/text.h"
#include "format/unicode.h"

#define FILE_BYTES_MAX (64 * FORE_MIB)

struct fore_topology {
    struct fore_wiring wiring; /* with one socket for each machine */
    struct fore_buffer ranks;  /* of sockets */
};

/* An address has no domain. */
static size_t host_bytes(const char *name)
{
    size_t numeric = strspn(name, "0123456789.");

    return name[numeric] == 0 ? numeric : strcspn(name, ".");
}

static int compare_hosts(const char *a, const char *b)
{
    int order = strncasecmp(a, b, fore_min(host_bytes(a), host_bytes(b)));

    return order != 0 ? order : fore_compare(host_bytes(a), host_bytes(b));
}

static int compare_names(const char *a, const char *b)
{
    int order = compare_hosts(a, b);

    return order != 0 ? order : strcasecmp(a, b);
}

static int compare_ranks(const void *a, const void *b)
{
    return fore_compare(((const struct fore_socket *)a)->rank,
                        ((const struct fore_socket *)b)->rank);
}

/* A machine's own row comes before those of its ranks. */
static int compare_machines(const void *a, const void *b)
{
    int order = compare_names(((const struct fore_socket *)a)->machine,
                              ((const struct fore_socket *)b)->machine);

    return order != 0 ? order : compare_ranks(b, a);
}

static bool is_same(const char *a, const char *b)
{
    return a == b || (a != NULL && b != NULL && strcmp(a, b) == 0);
}

static enum fore_status check_agreement(const struct fore_socket *a, const struct fore_socket *b,
                                        struct fore_error *error)
{
    bool agree = compare_names(a->machine, b->machine) == 0;
    size_t first = fore_min(a->line, b->line);
    size_t second = fore_max(a->line, b->line);

    for (size_t level = 0; level < FORE_SWITCH_LEVELS_MAX; level++)
        agree &= is_same(a->switches[level], b->switches[level]);

    if (agree)
        return FORE_OK;
    if (a->rank != FORE_NO_RANK)
        return fore_fail(error, FORE_CORRUPT, "rows %zu and %zu differ about rank %u", first,
                         second, a->rank);

    return fore_fail(error, FORE_CORRUPT,
                     "rows %zu and %zu give %s different switches; if it has several, say in a "
                     "column named rank which rank uses each",
                     first, second, a->machine);
}

static enum fore_status settle_ranks(struct fore_topology *topology, struct fore_error *error)
{
    struct fore_socket *sockets = FORE_ITEMS(topology->wiring.sockets, struct fore_socket);
    size_t count = FORE_ITEM_COUNT(topology->wiring.sockets, struct fore_socket);
    enum fore_status status = FORE_OK;

    qsort(sockets, count, sizeof *sockets, compare_ranks);

    for (size_t i = 0; status == FORE_OK && i < count && sockets[i].rank != FORE_NO_RANK; i++) {
        if (i > 0 && sockets[i].rank == sockets[i - 1].rank)
            status = check_agreement(&sockets[i - 1], &sockets[i], error);
        else
            fore_buffer_append(&topology->ranks, &sockets[i], sizeof *sockets);
    }
    return topology->ranks.failed ? fore_fail_memory(error) : status;
}

/* A machine with no row of its own has those switches that all its ranks share. */
static enum fore_status settle_machines(struct fore_buffer *list, struct fore_error *error)
{
    struct fore_socket *sockets = FORE_ITEMS(*list, struct fore_socket);
    size_t count = FORE_ITEM_COUNT(*list, struct fore_socket);
    enum fore_status status = FORE_OK;
    size_t last = 0;

    qsort(sockets, count, sizeof *sockets, compare_machines);

    for (size_t i = 1; status == FORE_OK && i < count; i++) {
        struct fore_socket *kept = &sockets[last];

        if (compare_names(kept->machine, sockets[i].machine) != 0) {
            sockets[++last] = sockets[i];
        } else if (sockets[i].rank == FORE_NO_RANK) {
            status = check_agreement(kept, &sockets[i], error);
        } else if (kept->rank != FORE_NO_RANK) {
            for (size_t level = 0; level < FORE_SWITCH_LEVELS_MAX; level++) {
                if (!is_same(kept->switches[level], sockets[i].switches[level]))
                    kept->switches[level] = NULL;
            }
        }
    }

    list->length = (last + 1) * sizeof *sockets;
    return status;
}

static enum fore_status fill(struct fore_topology *topology, struct fore_view text,
                             struct fore_error *error)
{
    struct fore_wiring *wiring = &topology->wiring;
    size_t mark = fore_text_mark_bytes(text);

    text = (struct fore_view){text.data + mark, text.length - mark};

    enum fore_status status = fore_wiring_is_slurm(text)
                                  ? fore_wiring_parse_slurm(text, wiring, error)
                                  : fore_wiring_parse_csv(text, wiring, error);

    if (status != FORE_OK)
        return status;
    if (wiring->sockets.failed)
        return fore_fail_memory(error);
    if (wiring->sockets.length == 0)
        return fore_fail(error, FORE_CORRUPT, "it names no machine");

    status = settle_ranks(topology, error);
    return status == FORE_OK ? settle_machines(&wiring->sockets, error) : status;
}

enum fore_status fore_topology_parse(struct fore_view text, struct fore_topology **topology,
                                     struct fore_error *error)
{
    enum fore_encoding encoding = fore_encoding_detect(text);
    struct fore_buffer narrow = {0};

    if (encoding != FORE_UTF8) {
        fore_utf16_convert(text, encoding, &narrow);
        text = fore_buffer_view(&narrow);
    }

    *topology = calloc(1, sizeof **topology);

    enum fore_status status =
        *topology == NULL || narrow.failed ? fore_fail_memory(error) : fill(*topology, text, error);

    if (status != FORE_OK) {
        fore_topology_close(*topology);
        *topology = NULL;
    }

    fore_buffer_fini(&narrow);
    return status;
}

enum fore_status fore_topology_load(const char *path, struct fore_topology **topology,
                                    struct fore_error *error)
{
    struct fore_buffer text = {0};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    enum fore_status status = FORE_OK;

    *topology = NULL;

    if (descriptor < 0 || fore_file_read_whole(descriptor, FILE_BYTES_MAX, &text) < 0)
        status = fore_fail_errno(error, "reading the topology %s", path);
    else if ((status = fore_topology_parse(fore_buffer_view(&text), topology, error)) != FORE_OK)
        fore_error_prefix(error, "reading the topology %s", path);

    if (descriptor >= 0)
        close(descriptor);

    fore_buffer_fini(&text);
    return status;
}

void fore_topology_close(struct fore_topology *topology)
{
    if (topology == NULL)
        return;

    fore_texts_fini(&topology->wiring.names);
    fore_buffer_fini(&topology->wiring.sockets);
    fore_buffer_fini(&topology->ranks);
    free(topology);
}

static const struct fore_socket *find_rank(const struct fore_topology *topology, uint32_t rank)
{
    struct fore_socket wanted = {.rank = rank};

    if (topology == NULL || topology->ranks.length == 0)
        return NULL;

    return bsearch(&wanted, topology->ranks.data, FORE_ITEM_COUNT(topology->ranks, wanted),
                   sizeof wanted, compare_ranks);
}

/* The place of the first that does not come before the name. */
static size_t seek(const struct fore_socket *sockets, size_t count, const char *name,
                   int (*compare)(const char *, const char *))
{
    size_t low = 0;

    while (low < count) {
        size_t middle = (low + count) / 2;

        if (compare(sockets[middle].machine, name) < 0)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

/* Two names with different domains are two machines. */
static const struct fore_socket *find_machine(const struct fore_topology *topology,
                                              const char *name)
{
    const struct fore_socket *sockets = FORE_ITEMS(topology->wiring.sockets, struct fore_socket);
    size_t count = FORE_ITEM_COUNT(topology->wiring.sockets, struct fore_socket);
    size_t place = seek(sockets, count, name, compare_names);

    if (place < count && compare_names(sockets[place].machine, name) == 0)
        return &sockets[place];

    place = seek(sockets, count, name, compare_hosts);
    if (place == count || compare_hosts(sockets[place].machine, name) != 0)
        return NULL;

    bool is_bare = sockets[place].machine[host_bytes(name)] == 0;
    bool is_alone = place + 1 == count || compare_hosts(sockets[place + 1].machine, name) != 0;

    return is_bare || (name[host_bytes(name)] == 0 && is_alone) ? &sockets[place] : NULL;
}

const char *fore_topology_machine(const struct fore_topology *topology, uint32_t rank)
{
    const struct fore_socket *socket = find_rank(topology, rank);

    return socket != NULL ? socket->machine : NULL;
}

const char *fore_topology_switch(const struct fore_topology *topology, uint32_t rank,
                                 const char *machine, size_t level)
{
    const struct fore_socket *socket = find_rank(topology, rank);

    if (topology == NULL || level >= FORE_SWITCH_LEVELS_MAX)
        return NULL;
    if (socket != NULL && socket->switches[level] != NULL)
        return socket->switches[level];

    if (socket != NULL && (machine == NULL || *machine == 0))
        machine = socket->machine;

    socket = machine != NULL ? find_machine(topology, machine) : NULL;
    return socket != NULL ? socket->switches[level] : NULL;
}
