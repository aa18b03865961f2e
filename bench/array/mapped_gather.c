/* Gathers rows from a mapped file with many threads, which is the fastest way to use mmap: each
 * waits for one page fault at a time. They never wait for each other at the end of a batch. */

#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum {
    ROWS_PER_CLAIM = 4,
    THREADS_MAX = 512,
    STACK_BYTES = 256 * 1024,
};

/* Word number n of the table must be (n + 1) * multiplier. */
struct work {
    const uint64_t *table;
    uint64_t multiplier;
    size_t width;
    const uint64_t *indices;
    size_t count;

    _Atomic size_t claimed;
    _Atomic size_t right;
};

struct worker {
    pthread_t thread;
    struct work *work;
    uint64_t *row;
};

static size_t copy_and_check(const struct work *work, uint64_t index, uint64_t *row)
{
    const uint64_t first = index * work->width;

    memcpy(row, work->table + first, work->width * sizeof *row);

    return row[0] == (first + 1) * work->multiplier &&
           row[work->width - 1] == (first + work->width) * work->multiplier;
}

static void *gather(void *argument)
{
    const struct worker *worker = argument;
    struct work *work = worker->work;
    size_t right = 0;

    for (;;) {
        const size_t first = atomic_fetch_add(&work->claimed, ROWS_PER_CLAIM);

        if (first >= work->count)
            break;

        for (size_t i = first; i < first + ROWS_PER_CLAIM && i < work->count; i++)
            right += copy_and_check(work, work->indices[i], worker->row);
    }

    atomic_fetch_add(&work->right, right);
    return NULL;
}

/* Returns how many rows were right, or 0 if the threads cannot all start. `buffers` has room for
 * one row a thread. */
size_t gather_rows(const uint64_t *table, uint64_t multiplier, size_t width,
                   const uint64_t *indices, size_t count, uint64_t *buffers, size_t threads);

size_t gather_rows(const uint64_t *table, uint64_t multiplier, size_t width,
                   const uint64_t *indices, size_t count, uint64_t *buffers, size_t threads)
{
    struct work work = {table, multiplier, width, indices, count, 0, 0};
    struct worker workers[THREADS_MAX];
    pthread_attr_t attributes;
    size_t started = 0;

    if (threads > THREADS_MAX || pthread_attr_init(&attributes) != 0)
        return 0;

    pthread_attr_setstacksize(&attributes, STACK_BYTES);

    for (; started < threads; started++) {
        struct worker *worker = &workers[started];

        worker->work = &work;
        worker->row = buffers + started * width;

        if (pthread_create(&worker->thread, &attributes, gather, worker) != 0)
            break;
    }

    for (size_t i = 0; i < started; i++)
        pthread_join(workers[i].thread, NULL);

    pthread_attr_destroy(&attributes);
    return started == threads ? work.right : 0;
}
