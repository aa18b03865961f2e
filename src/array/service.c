/* Opens and closes an array's view, and puts a kernel's failure into words. */

#include "array/service.h"

#include <inttypes.h>
#include <stdlib.h>

#include "array/gpu.h"
#include "base/clock.h"
#include "base/pages.h"
#include "base/thread.h"

#define DEFAULT_TIMEOUT_NS (30 * FORE_SECOND_NS)

/* Every asker adds to the tickets, so they get a cache line to themselves. */
#define TICKETS_OFFSET 512
#define TURNS_OFFSET 1024

_Static_assert(sizeof(struct fore_array_view) <= TICKETS_OFFSET, "the view comes first");

static size_t view_bytes(const struct fore_array *array)
{
    return TURNS_OFFSET + array->budget.ring_slots * sizeof(fore_word);
}

static void free_service(struct fore_service *service)
{
    struct fore_array *array = service->array;

    if (service->is_pinned)
        fore_cuda_unpin(array->cuda, service->slots);

    if (array->cuda != NULL)
        fore_cuda_free(array->cuda, service->view);
    else
        fore_pages_unmap(service->view, view_bytes(array));

    for (size_t i = 0; i < FORE_ARRAY_SERVERS; i++)
        fore_workspace_fini(array, &service->servers[i].workspace);

    fore_pages_unmap(service->slots, service->slot_bytes);
    free(service);
}

static enum fore_status take_memory(struct fore_service *service, struct fore_error *error)
{
    struct fore_array *array = service->array;
    struct fore_ring *ring = &service->ring;

    ring->slot_count = array->budget.ring_slots;
    ring->stride_bytes = array->budget.stride_bytes;
    service->slot_bytes =
        ring->slot_count * (sizeof *ring->requests + sizeof *ring->answers + ring->stride_bytes);

    if ((service->slots = fore_pages_map(service->slot_bytes)) == NULL)
        return fore_fail_memory(error);

    ring->requests = service->slots;
    ring->answers = (struct fore_ring_answer *)(ring->requests + ring->slot_count);
    ring->parcels = (fore_byte *)(ring->answers + ring->slot_count);

    if (array->cuda == NULL) {
        service->view = fore_pages_map(view_bytes(array));
        return service->view != NULL ? FORE_OK : fore_fail_memory(error);
    }

    enum fore_status status =
        fore_cuda_pin(array->cuda, service->slots, service->slot_bytes, error);

    service->is_pinned = status == FORE_OK;
    if (status != FORE_OK)
        return status;
    return fore_cuda_allocate(array->cuda, view_bytes(array), (void **)&service->view, error);
}

/* Between the host and where kernels run. */
static enum fore_status copy(struct fore_array *array, void *target, const void *source,
                             size_t size_bytes, struct fore_error *error)
{
    if (array->cuda == NULL) {
        memcpy(target, source, size_bytes);
        return FORE_OK;
    }
    return fore_gpu_copy(array, target, source, size_bytes, error);
}

static enum fore_status reset(struct fore_service *service, uint64_t timeout_ns,
                              struct fore_error *error)
{
    struct fore_array *array = service->array;
    struct fore_ring *ring = &service->ring;
    struct fore_array_view *view = calloc(1, view_bytes(array));

    if (view == NULL)
        return fore_fail_memory(error);

    memset(service->slots, 0, (size_t)(ring->parcels - (fore_byte *)service->slots));
    ring->timeout_ns = timeout_ns != 0 ? timeout_ns : DEFAULT_TIMEOUT_NS;
    ring->tickets = (fore_word *)((uint8_t *)service->view + TICKETS_OFFSET);
    ring->turns = (fore_word *)((uint8_t *)service->view + TURNS_OFFSET);

    service->next_ticket = 0;
    service->failure.status = FORE_OK;
    service->is_stopping = false;

    *view = (struct fore_array_view){
        .layout = FORE_VIEW_LAYOUT,
        .ring = *ring,
        .table = array->front,
        .row_count = array->info.shape[0],
        .row_bytes = array->info.row_bytes,
        .item_bytes = array->info.item_bytes,
        .line_shift = array->budget.line_shift,
    };

    enum fore_status status = copy(array, service->view, view, view_bytes(array), error);

    free(view);
    return status;
}

static enum fore_status make_service(struct fore_array *array, struct fore_error *error)
{
    struct fore_service *service = calloc(1, sizeof *service);

    if (service == NULL)
        return fore_fail_memory(error);

    service->array = array;
    pthread_mutex_init(&service->collecting, NULL);
    pthread_mutex_init(&service->failure.lock, NULL);

    for (size_t i = 0; i < FORE_ARRAY_SERVERS; i++) {
        service->servers[i].service = service;
        fore_workspace_init(&service->servers[i].workspace, array->budget.server, false);
    }

    enum fore_status status = take_memory(service, error);

    for (size_t i = 0; status == FORE_OK && i < FORE_ARRAY_SERVERS; i++) {
        status = fore_workspace_enter(array, &service->servers[i].workspace, error);
        if (status == FORE_OK)
            fore_workspace_leave(&service->servers[i].workspace);
    }

    if (status == FORE_OK)
        status = reset(service, 0, error);

    if (status == FORE_OK)
        array->service = service;
    else
        free_service(service);
    return status;
}

static void stop_servers(struct fore_service *service)
{
    service->is_stopping = true;

    for (; service->server_count > 0; service->server_count--)
        pthread_join(service->servers[service->server_count - 1].thread, NULL);

    service->is_open = false;
}

static enum fore_status start(struct fore_service *service, uint64_t timeout_ns,
                              struct fore_error *error)
{
    uint64_t seen;

    /* First, so that a write that this does not follow sees that it has to. */
    service->is_open = true;
    enum fore_status status = fore_gpu_follow(service->array, &seen, error);

    if (status == FORE_OK)
        status = reset(service, timeout_ns, error);

    while (status == FORE_OK && service->server_count < FORE_ARRAY_SERVERS) {
        struct fore_server *server = &service->servers[service->server_count];

        status =
            fore_thread_start(&server->thread, "fore-serve-gpu", fore_server_run, server, error);
        service->server_count += status == FORE_OK;
    }

    if (status != FORE_OK)
        stop_servers(service);
    return status;
}

bool fore_service_is_open(struct fore_array *array)
{
    struct fore_service *service = array->service;

    return service != NULL && service->is_open;
}

size_t fore_array_view_outstanding(struct fore_array *array)
{
    size_t count = 0;

    for (size_t slot = 0; fore_service_is_open(array) && slot < array->budget.ring_slots; slot++) {
        const struct fore_ring *ring = &array->service->ring;

        count += fore_load(&ring->requests[slot].posted) > fore_load(&ring->answers[slot].answered);
    }
    return count;
}

static enum fore_status explain(const struct fore_service *service, const struct fore_ring *ring,
                                struct fore_error *error)
{
    const struct fore_array *array = service->array;
    const char *url = array->info.url;

    switch ((enum fore_ring_failure)ring->failure) {
    case FORE_RING_OTHER_LAYOUT:
        return fore_fail(error, FORE_UNSUPPORTED,
                         "a kernel was compiled against another release's array.cuh");
    case FORE_RING_BAD_ROW:
        fore_array_refuse_index(array, (int64_t)ring->culprit, error);
        return fore_error_wrap(error, FORE_OUT_OF_RANGE, "in a kernel");
    case FORE_RING_BAD_COLUMN:
        return fore_fail(error, FORE_OUT_OF_RANGE,
                         "in a kernel: an access at byte %lld passes the end of a row of %s, which "
                         "has %" PRIu64,
                         (long long)ring->culprit, url, array->info.row_bytes);
    case FORE_RING_BAD_TYPE:
        return fore_fail(error, FORE_INVALID,
                         "in a kernel: a type of %llu bytes does not fit %s, which has items of "
                         "%" PRIu64 " and rows of %" PRIu64,
                         ring->culprit, url, array->info.item_bytes, array->info.row_bytes);
    case FORE_RING_REFUSED:
        *error = service->failure.error;
        return fore_error_wrap(error, service->failure.status, "serving a kernel");
    case FORE_RING_TIMED_OUT:
        return fore_fail(error, FORE_UNAVAILABLE,
                         "a kernel timed out: %s gave it no answer for %.3g seconds", url,
                         fore_seconds(ring->timeout_ns));
    case FORE_RING_CLOSED:
        return fore_fail(error, FORE_INVALID,
                         "a kernel used a view of %s after it had closed, and got zeros", url);
    default:
        return FORE_OK;
    }
}

/* Needs the lock. Reports what kernels have met, once, and leaves the view closed. */
static enum fore_status settle(struct fore_service *service, struct fore_error *error)
{
    struct fore_array_view found;
    struct fore_array_view closed;
    enum fore_status status = copy(service->array, &found, service->view, sizeof found, error);

    if (status != FORE_OK)
        return status;

    closed = found;
    closed.layout = FORE_VIEW_CLOSED;
    closed.ring.failure = FORE_RING_SOUND;

    status = copy(service->array, service->view, &closed, sizeof closed, error);
    return status == FORE_OK ? explain(service, &found.ring, error) : status;
}

/* Needs the lock. */
static enum fore_status finish(struct fore_service *service, struct fore_error *error)
{
    struct fore_cuda *cuda = service->array->cuda;
    enum fore_status status = cuda != NULL ? fore_cuda_wait_all(cuda, error) : FORE_OK;

    stop_servers(service);
    return status == FORE_OK ? settle(service, error) : status;
}

enum fore_status fore_array_view_open(struct fore_array *array, uint64_t timeout_ns,
                                      struct fore_array_view **view, struct fore_error *error)
{
    if (array->budget.ring_slots == 0)
        return fore_fail(error, FORE_UNSUPPORTED,
                         "%s has rows of %" PRIu64 " bytes, and a view takes 1 to 65,536",
                         array->info.url, array->info.row_bytes);

    enum fore_status status = fore_changes_patrol(&array->changes, error);

    pthread_mutex_lock(&array->service_lock);

    if (status == FORE_OK && fore_service_is_open(array))
        status = fore_fail(error, FORE_INVALID,
                           "%s has an open view already, which any number of kernels may share",
                           array->info.url);
    if (status == FORE_OK)
        status =
            array->service == NULL ? make_service(array, error) : settle(array->service, error);
    if (status == FORE_OK)
        status = start(array->service, timeout_ns, error);

    *view = status == FORE_OK ? array->service->view : NULL;
    pthread_mutex_unlock(&array->service_lock);
    return status;
}

enum fore_status fore_array_view_close(struct fore_array *array, struct fore_error *error)
{
    pthread_mutex_lock(&array->service_lock);
    enum fore_status status = array->service != NULL ? finish(array->service, error) : FORE_OK;

    pthread_mutex_unlock(&array->service_lock);
    return status;
}

void fore_service_fini(struct fore_array *array)
{
    struct fore_error ignored;

    if (fore_service_is_open(array))
        finish(array->service, &ignored);
    if (array->service != NULL)
        free_service(array->service);
}
