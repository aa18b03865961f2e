/* What an open view consists of: the ring's memory, and the threads that answer it. */

#ifndef FORE_ARRAY_SERVICE_H
#define FORE_ARRAY_SERVICE_H

#include <forefeed/array/view.h>

#include "array/state.h"

struct fore_server {
    struct fore_service *service;
    pthread_t thread;
    struct fore_workspace workspace;

    /* The tickets in hand. */
    uint64_t first_ticket;
    uint64_t seen;
    size_t read_count;
    size_t write_count;
};

/* Made for the first view, and kept until the array closes: a kernel that comes late then finds
 * the view closed, rather than its memory gone. */
struct fore_service {
    struct fore_array *array;
    struct fore_array_view *view; /* where kernels run, with the tickets and turns behind it */
    struct fore_ring ring;        /* the host's copy */
    void *slots;
    size_t slot_bytes;
    bool is_pinned;

    atomic_bool is_open;
    atomic_bool is_stopping;
    struct fore_server servers[FORE_ARRAY_SERVERS];
    size_t server_count;

    pthread_mutex_t collecting; /* one server at a time watches the ring */
    uint64_t next_ticket;

    struct {
        pthread_mutex_t lock;
        enum fore_status status;
        struct fore_error error;
    } failure;
};

bool fore_service_is_open(struct fore_array *array);

/* Closes the view if it is open, and frees it all. */
void fore_service_fini(struct fore_array *array);

/* The thread of the server in `argument`. It makes no call to CUDA, since those can wait for the
 * kernel that it serves. */
void *fore_server_run(void *argument);

#endif
