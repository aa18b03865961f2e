/* The code that kernels run, on the host's threads, beside gathers, windows and a writer. */

#include "support/check.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "array/service.h"
#include "base/clock.h"
#include "base/random.h"
#include "base/thread.h"

#define ROWS 20000
#define COLUMNS 16
#define ROW_BYTES (COLUMNS * sizeof(uint64_t))

/* More than the smallest ring has slots. */
#define THREADS_MAX 48
#define BATCH_ROWS 100

/* A cache of one set. */
#define TINY_BYTES (11 * FORE_KIB)

struct scene {
    char path[PATH_MAX];
    struct fore_array *array;
    struct fore_array_view *view;

    /* Each item of row r is r + ROWS * the row's edition. This many are known to be written. */
    _Atomic uint64_t editions[ROWS];
    uint64_t row_count; /* that are used */
    atomic_size_t faults;
};

struct actor {
    struct scene *scene;
    uint64_t number;
    struct fore_random random;
    void (*act)(struct actor *actor);
};

static void fill_row(uint64_t *items, uint64_t row, uint64_t edition)
{
    for (size_t column = 0; column < COLUMNS; column++)
        items[column] = row + ROWS * edition;
}

static struct scene *open_scene(void **state, uint64_t cache_bytes, uint64_t front_bytes)
{
    static uint64_t table[ROWS][COLUMNS];
    struct scene *scene = calloc(1, sizeof *scene);
    uint64_t shape[] = {ROWS, COLUMNS};
    const char *path = scene->path;
    struct fore_error error;
    struct fore_array_options options = {
        .size = sizeof options,
        .writable = true,
        .cache_bytes = cache_bytes,
        .gpu_cache_bytes = front_bytes,
        .cache_dir = *state,
    };

    snprintf(scene->path, sizeof scene->path, "%s/table.npy", (char *)*state);
    scene->row_count = ROWS;

    for (uint64_t row = 0; row < ROWS; row++)
        fill_row(table[row], row, 0);

    assert_ok(fore_array_create(path, "<u8", shape, 2, NULL, &error));
    assert_ok(fore_array_open(&path, 1, &options, &scene->array, &error));
    assert_ok(fore_array_write(scene->array, 0, ROWS, table, &error));
    assert_ok(fore_array_view_open(scene->array, 0, &scene->view, &error));
    return scene;
}

static void close_scene(struct scene *scene)
{
    struct fore_error error;

    assert_ok(fore_array_view_close(scene->array, &error));
    assert_int_equal(scene->faults, 0);

    fore_array_close(scene->array);
    free(scene);
}

static void *run_actor(void *argument)
{
    struct actor *actor = argument;

    actor->act(actor);
    return NULL;
}

/* Thread n takes the part n modulo their count. */
static void play(struct scene *scene, size_t thread_count, void (*const *parts)(struct actor *),
                 size_t part_count)
{
    struct actor actors[THREADS_MAX];
    pthread_t threads[THREADS_MAX];
    struct fore_error error;

    for (size_t i = 0; i < thread_count; i++) {
        actors[i] = (struct actor){scene, i, {i}, parts[i % part_count]};
        assert_ok(fore_thread_start(&threads[i], "actor", run_actor, &actors[i], &error));
    }

    for (size_t i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
}

/* A row that is being written may be any mix of its editions, but none from before the read. */
static void check_row(struct scene *scene, const uint64_t *items, uint64_t row, uint64_t least)
{
    for (size_t column = 0; column < COLUMNS; column++)
        scene->faults += items[column] % ROWS != row || items[column] / ROWS < least;
}

static void read_through_view(struct actor *actor)
{
    struct scene *scene = actor->scene;
    uint64_t items[COLUMNS] = {0};

    for (size_t i = 0; i < 400; i++) {
        uint64_t row = fore_random_below(&actor->random, i % 2 == 0 ? 20 : scene->row_count);
        uint64_t least = scene->editions[row];

        scene->faults += !fore_view_read(scene->view, (long long)row, 0, items, sizeof items);
        check_row(scene, items, row, least);
    }
}

static void gather_through_window(struct actor *actor)
{
    struct scene *scene = actor->scene;
    int64_t batches[12][BATCH_ROWS];
    uint64_t rows[BATCH_ROWS][COLUMNS];
    uint64_t least[BATCH_ROWS];
    struct fore_array_window *window;
    struct fore_error error;

    if (fore_array_window_open(scene->array, &window, &error) != FORE_OK)
        abort();

    for (size_t batch = 0; batch < FORE_COUNT_OF(batches); batch++) {
        for (size_t i = 0; i < BATCH_ROWS; i++)
            batches[batch][i] = (int64_t)fore_random_below(&actor->random, scene->row_count);

        scene->faults +=
            fore_array_window_push(window, batches[batch], BATCH_ROWS, &error) != FORE_OK;
    }

    /* The last are left for the closing. */
    for (size_t batch = 0; batch + 2 < FORE_COUNT_OF(batches); batch++) {
        struct fore_array_target target = {.rows = rows};

        for (size_t i = 0; i < BATCH_ROWS; i++)
            least[i] = scene->editions[batches[batch][i]];

        scene->faults += fore_array_window_take(window, target, &error) != FORE_OK;

        for (size_t i = 0; i < BATCH_ROWS; i++)
            check_row(scene, rows[i], (uint64_t)batches[batch][i], least[i]);
    }

    fore_array_window_close(window);
}

/* Each row has one writer, and even ones write as a kernel does. */
static void write_own_rows(struct actor *actor)
{
    struct scene *scene = actor->scene;
    uint64_t items[COLUMNS];
    struct fore_error error;

    for (size_t i = 0; i < 150; i++) {
        uint64_t row = actor->number + THREADS_MAX * fore_random_below(&actor->random, 2);
        uint64_t edition = scene->editions[row] + 1;

        fill_row(items, row, edition);

        if (actor->number % 2 == 0)
            scene->faults += !fore_view_write(scene->view, (long long)row, 0, items, sizeof items);
        else
            scene->faults += fore_array_write(scene->array, row, 1, items, &error) != FORE_OK;

        scene->editions[row] = edition;
        scene->faults += !fore_view_read(scene->view, (long long)row, 0, items, sizeof items);
        check_row(scene, items, row, edition);
    }
}

static void test_more_threads_than_slots_over_a_cache_of_one_set(void **state)
{
    struct scene *scene = open_scene(state, FORE_ARRAY_NO_BYTES, TINY_BYTES);
    void (*const parts[])(struct actor *) = {read_through_view};

    assert_true(scene->array->info.ring_slots < THREADS_MAX);
    assert_int_equal(scene->array->info.gpu_cache_rows, FORE_WAYS);

    play(scene, THREADS_MAX, parts, FORE_COUNT_OF(parts));

    assert_in_range(scene->array->counters[FORE_ARRAY_KERNEL_REQUESTS], THREADS_MAX * 100,
                    THREADS_MAX * 400 - 1);
    close_scene(scene);
}

static void test_readers_of_every_kind_share_small_caches(void **state)
{
    struct scene *scene = open_scene(state, 2500 * FORE_KIB, 64 * FORE_KIB);
    void (*const parts[])(struct actor *) = {read_through_view, gather_through_window};

    assert_in_range(scene->array->info.host_cache_rows, 100, ROWS / 10);

    play(scene, 12, parts, FORE_COUNT_OF(parts));
    close_scene(scene);
}

static void test_no_reader_sees_what_a_finished_write_replaced(void **state)
{
    struct scene *scene = open_scene(state, 2500 * FORE_KIB, 64 * FORE_KIB);
    void (*const parts[])(struct actor *) = {write_own_rows, read_through_view,
                                             gather_through_window};

    scene->row_count = 2 * THREADS_MAX;

    play(scene, 18, parts, FORE_COUNT_OF(parts));
    close_scene(scene);
}

static void test_the_whole_ring_can_be_outstanding(void **state)
{
    struct scene *scene = open_scene(state, 64 * FORE_MIB, 0);
    struct fore_ring *ring = &scene->view->ring;
    uint64_t first = fore_ring_queue(ring, 1, 1);

    /* The host takes tickets in order, so nothing is answered until the first is posted. */
    for (uint64_t row = 1; row < FORE_RING_SLOTS_MAX; row++)
        assert_true(fore_ring_post(ring, fore_ring_queue(ring, 1, 1), row, NULL, 0));

    assert_int_equal(fore_array_view_outstanding(scene->array), FORE_RING_SLOTS_MAX - 1);
    assert_true(fore_ring_post(ring, first, 0, NULL, 0));

    for (uint64_t ticket = 0; ticket < FORE_RING_SLOTS_MAX; ticket++) {
        assert_true(fore_ring_collect(ring, ticket) != FORE_RING_NO_ANSWER);
        check_row(scene, (uint64_t *)fore_ring_parcel(ring, ticket), ticket, 0);
    }

    assert_true(scene->array->counters[FORE_ARRAY_READS] < FORE_RING_SLOTS_MAX / 10);
    close_scene(scene);
}

static void read_until_failure(struct actor *actor)
{
    uint64_t item;

    while (fore_view_read(actor->scene->view, (long long)fore_random_below(&actor->random, ROWS), 0,
                          &item, sizeof item))
        continue;
}

static void test_a_failure_ends_every_wait_and_is_reported(void **state)
{
    struct scene *scene = open_scene(state, FORE_ARRAY_NO_BYTES, 0);
    void (*const parts[])(struct actor *) = {read_until_failure};
    struct fore_error error;
    uint64_t item;

    assert_false(fore_view_read(scene->view, -ROWS - 1, 0, &item, sizeof item));
    assert_fails(fore_array_view_close(scene->array, &error), FORE_OUT_OF_RANGE, "index -20001");

    assert_false(fore_view_read(scene->view, 0, 0, &item, sizeof item));
    assert_fails(fore_array_view_close(scene->array, &error), FORE_INVALID, "after it had closed");

    assert_ok(fore_array_view_open(scene->array, 0, &scene->view, &error));
    assert_false(fore_view_read(scene->view, 0, ROW_BYTES - 1, &item, sizeof item));
    assert_fails(fore_array_view_close(scene->array, &error), FORE_OUT_OF_RANGE, "end of a row");

    /* A ticket that is never posted stands for a host that does not answer. */
    assert_ok(fore_array_view_open(scene->array, 50 * FORE_MILLISECOND_NS, &scene->view, &error));
    fore_ring_queue(&scene->view->ring, 1, 1);
    play(scene, THREADS_MAX, parts, FORE_COUNT_OF(parts));
    assert_fails(fore_array_view_close(scene->array, &error), FORE_UNAVAILABLE, "timed out");

    assert_ok(fore_array_view_open(scene->array, 0, &scene->view, &error));
    assert_int_equal(truncate(scene->path, 5000), 0);
    play(scene, THREADS_MAX, parts, FORE_COUNT_OF(parts));
    assert_fails(fore_array_view_close(scene->array, &error), FORE_CHANGED, "table.npy");

    close_scene(scene);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(test_more_threads_than_slots_over_a_cache_of_one_set),
        scratch_test(test_readers_of_every_kind_share_small_caches),
        scratch_test(test_no_reader_sees_what_a_finished_write_replaced),
        scratch_test(test_the_whole_ring_can_be_outstanding),
        scratch_test(test_a_failure_ends_every_wait_and_is_reported),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
