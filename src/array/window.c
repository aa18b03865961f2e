/* Window buffering. A thread plans the coming batches: it holds those of their lines that a cache
 * has, and fetches the rest into the host's, held too. It takes all the batches that are waiting in
 * one round, so that the further storage falls behind, the more of its reads merge.
 *
 * Taking a batch is then an ordinary gather. Nothing depends on the plan but speed, so its errors
 * are dropped, and met again by the batch that they belong to. */

#include <stdlib.h>

#include "array/gpu.h"
#include "array/misses.h"
#include "array/order.h"
#include "array/seats.h"
#include "base/clock.h"
#include "base/thread.h"

/* Windows hold at most this share of the host's table, so that its hottest lines stay. */
#define HELD_SHARE 2

#define WARMING_DISTANCE 16

_Static_assert(2 * FORE_ARRAY_WINDOW_MAX < FORE_HOLD_SPAN, "a window's ticks must all count");

struct batch {
    int64_t *indices;
    size_t count;
};

struct fore_array_window {
    struct fore_array *array;
    unsigned seat;
    unsigned first_tick;
    pthread_t planner;
    atomic_bool is_closing;

    /* Batches are counted from the first. One may be freed only once it is planned. */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    uint64_t pushed;
    uint64_t planned;
    uint64_t taken;
    struct batch batches[FORE_ARRAY_WINDOW_MAX];
};

struct round {
    struct fore_array_window *window;
    uint64_t taken;
    uint64_t first;
    uint64_t end;
    uint64_t room; /* in rows, which only a batch that is alone can pass */

    uint64_t seen;
    bool only_holds;
    size_t sifted; /* the workspace's misses up to here are in no cache */
    size_t listed;
};

static struct batch *batch_at(struct fore_array_window *window, uint64_t number)
{
    return &window->batches[number % FORE_ARRAY_WINDOW_MAX];
}

static uint64_t room_in_rows(struct fore_array *array)
{
    uint64_t slots = array->host.set_count * FORE_WAYS;
    unsigned windows = fore_seats_count(array);

    return slots >= array->budget.line_count ? UINT64_MAX : slots / HELD_SHARE / windows;
}

/* Needs the lock. False if no batch waits, or if the earlier ones leave it no room. */
static bool choose_batches(struct fore_array_window *window, struct round *round)
{
    uint64_t rows = 0;

    round->taken = window->taken;
    round->first = window->planned;

    for (round->end = window->taken; round->end < window->pushed; round->end++) {
        rows += batch_at(window, round->end)->count;

        if (rows > round->room && round->end > window->taken && round->end >= window->planned)
            break;
    }
    return round->end > round->first;
}

static enum fore_status sift(struct round *round, struct fore_error *error)
{
    struct fore_array *array = round->window->array;
    const struct fore_table *table = &array->host;
    struct fore_miss *misses = array->for_windows.misses;
    unsigned shift = array->budget.line_shift;
    enum fore_status status =
        array->gpu != NULL ? fore_gpu_hold(array, round->sifted, round->listed, error) : FORE_OK;

    for (size_t i = round->sifted; i < round->listed; i++) {
        struct fore_miss miss = misses[i];

        if (i + WARMING_DISTANCE < round->listed)
            fore_table_prefetch(table, misses[i + WARMING_DISTANCE].row >> shift);
        if (miss.row == FORE_NO_ROW)
            continue;

        struct fore_place place = fore_table_find(table, miss.row >> shift);

        if (place.tag != 0)
            fore_store_half(&table->holds[place.slot], miss.position);
        if (round->only_holds)
            continue;

        /* A GPU's gather will tell the table of only a few of its hits. */
        if (place.tag == 0)
            misses[round->sifted++] = miss;
        else if (array->gpu != NULL)
            fore_table_warm(table, place);
    }

    round->listed = round->sifted;
    return status;
}

/* Lets go of what only delivered batches held. That waits until now, when those of their lines that
 * the round wants are held anew. */
static enum fore_status fetch(struct round *round, struct fore_error *error)
{
    struct fore_array_window *window = round->window;
    struct fore_array *array = window->array;
    struct fore_misses_spec spec = {&array->for_windows, round->sifted, .seen = round->seen};

    if (window->seat != 0)
        fore_store_half(&array->host.clocks[window->seat],
                        window->first_tick + (unsigned)round->taken);

    round->sifted = 0;
    round->listed = 0;
    return fore_misses_resolve(array, &spec, error);
}

static enum fore_status list_batch(struct round *round, uint64_t number, struct fore_error *error)
{
    struct fore_array_window *window = round->window;
    struct fore_array *array = window->array;
    struct fore_workspace *workspace = &array->for_windows;
    const struct batch *batch = batch_at(window, number);
    unsigned hold = fore_hold_of(window->seat, window->first_tick + (unsigned)number);
    uint64_t line_mask = ~((UINT64_C(1) << array->budget.line_shift) - 1);
    enum fore_status status = FORE_OK;

    for (size_t i = 0; status == FORE_OK && i < fore_min(batch->count, round->room); i++) {
        uint64_t row;

        if (fore_row_of_index(batch->indices[i], array->info.shape[0], &row))
            workspace->misses[round->listed++] = (struct fore_miss){row & line_mask, hold, 0};
        if (round->listed < workspace->size.miss_count)
            continue;

        status = sift(round, error);
        if (status == FORE_OK && round->sifted > workspace->size.miss_count / 2)
            status = fetch(round, error);
    }
    return status;
}

static enum fore_status list_batches(struct round *round, struct fore_error *error)
{
    enum fore_status status = FORE_OK;

    for (uint64_t number = round->first; status == FORE_OK && number < round->end; number++)
        status = list_batch(round, number, error);

    return status == FORE_OK ? sift(round, error) : status;
}

static bool fits_workspace(struct round *round)
{
    uint64_t rows = 0;

    for (uint64_t number = round->first; number < round->end; number++)
        rows += batch_at(round->window, number)->count;
    return rows < round->window->array->for_windows.size.miss_count;
}

static void plan(struct round *round)
{
    struct fore_array *array = round->window->array;
    struct fore_error error;

    if (array->host.set_count == 0 ||
        fore_workspace_enter(array, &array->for_windows, &error) != FORE_OK)
        return;

    enum fore_status status = fore_gpu_follow(array, &round->seen, &error);

    /* A round that fetches in parts must hold all that it has before the first of them. */
    if (status == FORE_OK && !fits_workspace(round)) {
        round->only_holds = true;
        status = list_batches(round, &error);
        round->only_holds = false;
    }

    if (status == FORE_OK && list_batches(round, &error) == FORE_OK)
        fetch(round, &error);

    fore_workspace_leave(&array->for_windows);
}

static bool is_closing(void *window)
{
    return ((struct fore_array_window *)window)->is_closing;
}

static void *run_planner(void *argument)
{
    struct fore_array_window *window = argument;
    struct fore_observer observer = {sizeof observer, window, .interrupted = is_closing};

    if (window->array->cuda != NULL)
        fore_cuda_ignore_captures(window->array->cuda);

    fore_observer_set(&observer);
    pthread_mutex_lock(&window->lock);

    while (!window->is_closing) {
        struct round round = {.window = window, .room = room_in_rows(window->array)};

        if (!choose_batches(window, &round)) {
            pthread_cond_wait(&window->changed, &window->lock);
            continue;
        }

        pthread_mutex_unlock(&window->lock);
        plan(&round);
        pthread_mutex_lock(&window->lock);

        window->planned = round.end;
        pthread_cond_broadcast(&window->changed);
    }

    pthread_mutex_unlock(&window->lock);
    return NULL;
}

static void free_window(struct fore_array_window *window)
{
    for (uint64_t number = window->taken; number < window->pushed; number++)
        free(batch_at(window, number)->indices);

    fore_seat_leave(window->array, window->seat);
    pthread_cond_destroy(&window->changed);
    pthread_mutex_destroy(&window->lock);
    free(window);
}

enum fore_status fore_array_window_open(struct fore_array *array, struct fore_array_window **window,
                                        struct fore_error *error)
{
    struct fore_array_window *opened = calloc(1, sizeof *opened);

    *window = NULL;
    if (opened == NULL)
        return fore_fail_memory(error);

    opened->array = array;
    opened->seat = fore_seat_take(array);
    opened->first_tick = fore_load_half(&array->host.clocks[opened->seat]);
    pthread_mutex_init(&opened->lock, NULL);
    pthread_cond_init(&opened->changed, NULL);

    enum fore_status status =
        fore_thread_start(&opened->planner, "fore-window", run_planner, opened, error);

    if (status == FORE_OK)
        *window = opened;
    else
        free_window(opened);
    return status;
}

void fore_array_window_close(struct fore_array_window *window)
{
    if (window == NULL)
        return;

    pthread_mutex_lock(&window->lock);
    window->is_closing = true;
    pthread_cond_broadcast(&window->changed);
    pthread_mutex_unlock(&window->lock);

    pthread_join(window->planner, NULL);
    free_window(window);
}

enum fore_status fore_array_window_push(struct fore_array_window *window, const int64_t *indices,
                                        size_t count, struct fore_error *error)
{
    if (window->pushed - window->taken == FORE_ARRAY_WINDOW_MAX)
        return fore_fail(error, FORE_INVALID, "a window holds at most %d batches",
                         FORE_ARRAY_WINDOW_MAX);

    struct batch batch = {reallocarray(NULL, fore_max(count, 1), sizeof *indices), count};

    if (batch.indices == NULL)
        return fore_fail_memory(error);
    if (count > 0)
        memcpy(batch.indices, indices, count * sizeof *indices);

    pthread_mutex_lock(&window->lock);
    *batch_at(window, window->pushed++) = batch;
    pthread_cond_broadcast(&window->changed);
    pthread_mutex_unlock(&window->lock);
    return FORE_OK;
}

enum fore_status fore_array_window_take(struct fore_array_window *window,
                                        struct fore_array_target target, struct fore_error *error)
{
    uint64_t start_ns = fore_now_ns();
    enum fore_status status = FORE_OK;

    if (window->taken == window->pushed)
        return fore_fail(error, FORE_INVALID, "the window is empty");

    pthread_mutex_lock(&window->lock);
    while (status == FORE_OK && window->planned == window->taken)
        status = fore_wait(&window->changed, &window->lock, error);
    pthread_mutex_unlock(&window->lock);

    if (status != FORE_OK)
        return status;

    struct batch batch = *batch_at(window, window->taken);
    struct fore_gather_job job = {batch.indices, batch.count, false, target};

    status = fore_array_run_gather(window->array, job, error);

    pthread_mutex_lock(&window->lock);
    window->taken++;
    pthread_cond_broadcast(&window->changed);
    pthread_mutex_unlock(&window->lock);

    free(batch.indices);
    fore_array_count(window->array, FORE_ARRAY_WAIT_NS, fore_now_ns() - start_ns);
    return status;
}
