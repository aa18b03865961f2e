/* Lays cargoes out, and recycles them: pinning is slow, and freeing on a GPU stalls all its work.
 */

#include "loader/cargo.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/fork.h"

#define ALIGNMENT_BYTES 256

struct fore_dock {
    struct fore_stowage stowage;
    uint64_t generation;

    pthread_mutex_t lock;
    size_t references;
    struct fore_cargo *idle;
    size_t idle_count;
    size_t idle_max;

    struct fore_column_bays columns[];
};

static struct fore_bay add_bay(struct fore_stowage *stowage, uint64_t rows, uint64_t row_bytes)
{
    struct fore_bay bay = {stowage->size_bytes, row_bytes};

    stowage->size_bytes += fore_round_up(rows * row_bytes, ALIGNMENT_BYTES);
    return bay;
}

static void lay_out(struct fore_stowage *stowage, const struct fore_config *config)
{
    uint64_t rows = fore_min(config->stepping.batch_size, config->stepping.sample_count);

    stowage->valid = add_bay(stowage, rows, sizeof(bool));
    stowage->sources = add_bay(stowage, rows, sizeof(int64_t));

    for (size_t i = 0; i < config->column_count; i++) {
        const struct fore_column_config *column = &config->columns[i];
        struct fore_column_bays *bays = &stowage->columns[i];

        bays->data = add_bay(stowage, rows, column->row_bytes);
        bays->boxes = add_bay(stowage, rows, column->has_boxes ? sizeof(struct fore_image_box) : 0);
        bays->positions = add_bay(stowage, rows, column->has_positions ? column->row_bytes : 0);
        bays->floats = column->floats;
    }
}

struct fore_dock *fore_dock_open(const struct fore_config *config, size_t idle_max)
{
    struct fore_dock *dock =
        calloc(1, sizeof *dock + config->column_count * sizeof dock->columns[0]);

    if (dock == NULL)
        return NULL;

    dock->stowage = (struct fore_stowage){config->kernels, .columns = dock->columns};
    dock->generation = fore_fork_generation();
    dock->references = 1;
    dock->idle_max = idle_max;

    pthread_mutex_init(&dock->lock, NULL);
    lay_out(&dock->stowage, config);
    return dock;
}

static void destroy(struct fore_cuda *cuda, struct fore_cargo *cargo)
{
    struct fore_error ignored;

    if (cargo == NULL)
        return;

    /* A GPU that has failed reads nothing more. */
    if (cargo->unloaded != NULL && fore_cuda_event_wait(cuda, cargo->unloaded, &ignored) != FORE_OK)
        cargo->unloaded = NULL;

    fore_cuda_event_close(cuda, cargo->unloaded);
    fore_cuda_free(cuda, cargo->device);
    fore_cuda_free_pinned(cuda, cargo->host);
    free(cargo);
}

/* Gives up one reference, with the cargo that went with it, if any. */
static void leave(struct fore_dock *dock, struct fore_cargo *cargo)
{
    struct fore_cuda *cuda = dock->stowage.kernels.cuda;

    pthread_mutex_lock(&dock->lock);

    if (cargo != NULL && dock->idle_count < dock->idle_max) {
        cargo->next_idle = dock->idle;
        dock->idle = cargo;
        dock->idle_count++;
        cargo = NULL;
    }

    bool is_last = --dock->references == 0;
    pthread_mutex_unlock(&dock->lock);

    destroy(cuda, cargo);

    if (is_last) {
        pthread_mutex_destroy(&dock->lock);
        free(dock);
    }
}

void fore_dock_close(struct fore_dock *dock)
{
    if (dock == NULL)
        return;

    pthread_mutex_lock(&dock->lock);
    struct fore_cargo *idle = dock->idle;

    dock->idle = NULL;
    dock->idle_max = 0;
    pthread_mutex_unlock(&dock->lock);

    while (idle != NULL) {
        struct fore_cargo *next = idle->next_idle;

        destroy(dock->stowage.kernels.cuda, idle);
        idle = next;
    }
    leave(dock, NULL);
}

static struct fore_cargo *make(struct fore_dock *dock)
{
    struct fore_cuda *cuda = dock->stowage.kernels.cuda;
    struct fore_cargo *cargo = calloc(1, sizeof *cargo);
    struct fore_error ignored;
    void *host;

    fore_cuda_ignore_captures(cuda);

    if (cargo == NULL ||
        fore_cuda_allocate_pinned(cuda, dock->stowage.size_bytes, &host, &ignored) != FORE_OK) {
        free(cargo);
        return NULL;
    }

    *cargo = (struct fore_cargo){.stowage = &dock->stowage, .host = host, .dock = dock};
    return cargo;
}

struct fore_cargo *fore_cargo_take(struct fore_dock *dock)
{
    pthread_mutex_lock(&dock->lock);
    struct fore_cargo *cargo = dock->idle;

    dock->references++;
    if (cargo != NULL) {
        dock->idle = cargo->next_idle;
        dock->idle_count--;
    }
    pthread_mutex_unlock(&dock->lock);

    if (cargo == NULL && (cargo = make(dock)) == NULL)
        leave(dock, NULL);
    return cargo;
}

void fore_cargo_give_back(struct fore_cargo *cargo)
{
    if (cargo != NULL && fore_cargo_is_ours(cargo))
        leave(cargo->dock, cargo);
}

enum fore_status fore_cargo_ready(struct fore_cargo *cargo, struct fore_error *error)
{
    struct fore_cuda *cuda = cargo->stowage->kernels.cuda;
    void *device = NULL;

    if (cargo->device != NULL)
        return fore_cuda_event_wait(cuda, cargo->unloaded, error);

    enum fore_status status =
        cargo->unloaded == NULL ? fore_cuda_event_open(cuda, &cargo->unloaded, error) : FORE_OK;

    if (status == FORE_OK)
        status = fore_cuda_allocate(cuda, cargo->stowage->size_bytes, &device, error);

    cargo->device = device;
    return status;
}

bool fore_cargo_is_ours(const struct fore_cargo *cargo)
{
    return cargo->dock->generation == fore_fork_generation();
}
