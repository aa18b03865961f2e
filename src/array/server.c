/* The host's side of the ring. A server takes all the requests that are waiting, answers at once
 * those that the host's table has, and reads the rest together, while another watches the ring. */

#include "array/misses.h"
#include "array/order.h"
#include "array/service.h"
#include "array/write.h"
#include "base/clock.h"
#include "base/thread.h"

/* Few enough to leave the other server some of the ring, so that the disk is never idle. */
#define REQUESTS_AT_ONCE 4096

/* Nothing can wake a server for a GPU, so it looks: without a pause while requests are coming, and
 * then less and less often. */
#define EAGER_NS (200 * FORE_MICROSECOND_NS)
#define PAUSE_SHARE 8
#define PAUSE_MAX_NS FORE_MILLISECOND_NS

static const struct fore_ring_request *request_of(const struct fore_ring *ring, uint64_t ticket)
{
    return &ring->requests[fore_ring_slot(ring, ticket)];
}

static void answer(const struct fore_ring *ring, uint64_t ticket, fore_word changes)
{
    struct fore_ring_answer *slot = &ring->answers[fore_ring_slot(ring, ticket)];

    fore_store(&slot->changes, changes);
    fore_store(&slot->answered, ticket + 1);
}

/* Returns how many tickets it has taken, which is 0 only when the view closes. */
static size_t collect(struct fore_server *server)
{
    struct fore_service *service = server->service;
    size_t most = fore_min(REQUESTS_AT_ONCE, server->workspace.size.miss_count / 2);
    size_t count = 0;

    pthread_mutex_lock(&service->collecting);
    uint64_t first = server->first_ticket = service->next_ticket;

    for (uint64_t start_ns = fore_now_ns(); count == 0 && !service->is_stopping;) {
        while (count < most &&
               fore_load(&request_of(&service->ring, first + count)->posted) == first + count + 1)
            count++;

        uint64_t idle_ns = fore_now_ns() - start_ns;

        if (count == 0 && idle_ns > EAGER_NS)
            fore_sleep(fore_min(idle_ns / PAUSE_SHARE, PAUSE_MAX_NS));
    }

    service->next_ticket += count;
    pthread_mutex_unlock(&service->collecting);
    return count;
}

/* Reads are listed in the first half of the workspace's misses, and writes in the second. */
static struct fore_miss *writes_of(const struct fore_server *server)
{
    return server->workspace.misses + server->workspace.size.miss_count / 2;
}

static bool answer_from_table(struct fore_server *server, uint64_t ticket, uint64_t line)
{
    const struct fore_ring *ring = &server->service->ring;
    const struct fore_table *table = &server->service->array->host;
    struct fore_place place = fore_table_find(table, line);

    if (place.tag == 0 ||
        !fore_table_read(table, place, 0, fore_ring_parcel(ring, ticket), table->stride_bytes))
        return false;

    fore_table_warm(table, place);
    answer(ring, ticket, server->seen);
    return true;
}

static void refuse(struct fore_service *service, uint64_t ticket, enum fore_status status,
                   const struct fore_error *error)
{
    pthread_mutex_lock(&service->failure.lock);
    if (service->failure.status == FORE_OK) {
        service->failure.status = status;
        service->failure.error = *error;
    }
    pthread_mutex_unlock(&service->failure.lock);

    answer(&service->ring, ticket, FORE_RING_NO_ANSWER);
}

/* A kernel with a stray pointer can have written anything. */
static bool is_sound(const struct fore_array *array, uint64_t subject, uint64_t written_bytes)
{
    if (written_bytes == 0)
        return subject < array->budget.line_count;

    return written_bytes <= array->info.row_bytes && subject < array->files.size_bytes &&
           written_bytes <= array->files.size_bytes - subject;
}

static void sort_out(struct fore_server *server, size_t count)
{
    struct fore_service *service = server->service;
    struct fore_array *array = service->array;
    struct fore_error error;

    server->read_count = 0;
    server->write_count = 0;

    for (unsigned i = 0; i < count; i++) {
        uint64_t ticket = server->first_ticket + i;
        struct fore_ring_request request = *request_of(&service->ring, ticket);

        if (!is_sound(array, request.subject, request.written_bytes))
            refuse(service, ticket, fore_fail(&error, FORE_CORRUPT, "a request is damaged"),
                   &error);
        else if (request.written_bytes > 0)
            writes_of(server)[server->write_count++] =
                (struct fore_miss){request.subject, i, (unsigned)request.written_bytes};
        else if (!answer_from_table(server, ticket, request.subject))
            server->workspace.misses[server->read_count++] =
                (struct fore_miss){request.subject << array->budget.line_shift, i, 0};
    }

    fore_array_count(array, FORE_ARRAY_KERNEL_REQUESTS, count);
}

/* A write's landing is its length. */
static void serve_writes(struct fore_server *server)
{
    struct fore_service *service = server->service;
    struct fore_workspace *workspace = &server->workspace;
    struct fore_miss *writes = writes_of(server);
    struct fore_error error;

    fore_misses_sort(writes, workspace->spare, server->write_count);

    for (size_t first = 0; first < server->write_count; first += workspace->piece_capacity) {
        size_t count = fore_min(workspace->piece_capacity, server->write_count - first);

        for (size_t i = 0; i < count; i++) {
            const struct fore_miss *write = &writes[first + i];
            fore_byte *parcel =
                fore_ring_parcel(&service->ring, server->first_ticket + write->position);

            workspace->pieces[i] = (struct fore_segment){write->row, write->landing, parcel};
        }

        enum fore_status status = fore_writer_put(service->array, workspace->pieces, count, &error);
        uint64_t changes = fore_changes_count(&service->array->changes);

        for (size_t i = first; i < first + count; i++) {
            if (status == FORE_OK)
                answer(&service->ring, server->first_ticket + writes[i].position, changes);
            else
                refuse(service, server->first_ticket + writes[i].position, status, &error);
        }
    }
}

/* The misses come in order, so those that are left unanswered are the last. */
static enum fore_status answer_landed(void *context, struct fore_miss *misses, size_t count,
                                      struct fore_error *error)
{
    struct fore_server *server = context;
    const struct fore_ring *ring = &server->service->ring;

    (void)error;

    for (const struct fore_miss *miss = misses; miss < misses + count; miss++) {
        uint64_t ticket = server->first_ticket + miss->position;

        memcpy(fore_ring_parcel(ring, ticket),
               fore_miss_line(server->service->array, &server->workspace, miss),
               ring->stride_bytes);
        answer(ring, ticket, server->seen);
    }

    server->read_count -= count;
    return FORE_OK;
}

static void serve_reads(struct fore_server *server)
{
    struct fore_misses_spec spec = {&server->workspace, server->read_count, server->seen,
                                    answer_landed, server};
    struct fore_error error;
    enum fore_status status = fore_misses_resolve(server->service->array, &spec, &error);

    for (size_t i = spec.count - server->read_count; i < spec.count; i++)
        refuse(server->service, server->first_ticket + server->workspace.misses[i].position, status,
               &error);
}

static bool is_stopping(void *service)
{
    return ((struct fore_service *)service)->is_stopping;
}

void *fore_server_run(void *argument)
{
    struct fore_server *server = argument;
    struct fore_observer observer = {sizeof observer, server->service, .interrupted = is_stopping};

    fore_observer_set(&observer);

    for (size_t count; (count = collect(server)) > 0;) {
        server->seen = fore_array_follow_on_host(server->service->array);

        sort_out(server, count);
        serve_writes(server);
        serve_reads(server);
    }
    return NULL;
}
