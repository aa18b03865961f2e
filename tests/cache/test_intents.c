/* Intents, the scheduler and both tiers together, over a file that is declared to be remote. */

#include "support/check.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/random.h"
#include "base/thread.h"
#include "cache/block_file.h"

#define OBJECT_BYTES (24 * FORE_MIB)
#define READERS 6
#define ROUNDS by_effort(100, 250)
#define HELD 4

struct bench {
    struct fore_counters counters;
    struct fore_cache *cache;
    struct fore_object *object;
};

static uint8_t content[OBJECT_BYTES];

static void write_object(const char *folder)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/new", folder);
    int descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);

    assert_int_equal(fore_file_write(descriptor, content, sizeof content, 0), 0);
    close(descriptor);

    char *final = fore_string_format("%s/object", folder);

    assert_int_equal(rename(path, final), 0);
    free(final);
}

static void bench_open(struct bench *bench, const char *folder, uint64_t memory_bytes,
                       uint64_t disk_bytes)
{
    struct fore_settings settings;
    struct fore_error error;
    char path[PATH_MAX];

    assert_ok(fore_settings_load(&settings, &error));
    assert_ok(fore_settings_set_cache_dir(&settings, folder, &error));
    snprintf(settings.remote_paths, sizeof settings.remote_paths, "%s", folder);
    snprintf(path, sizeof path, "%s/object", folder);
    settings.cache_size_bytes = disk_bytes;

    *bench = (struct bench){0};
    assert_ok(fore_cache_open(
        &(struct fore_cache_options){&settings, memory_bytes, .counters = &bench->counters},
        &bench->cache, &error));

    fore_cache_join_plan(bench->cache, 7, 0, 0);
    fore_cache_advance_plan(bench->cache, 0, 1);
    assert_ok(fore_cache_add_object(
        bench->cache, &(struct fore_object_spec){.url = path, .size_bytes = OBJECT_BYTES},
        &bench->object, &error));
}

static struct fore_intent *declare(struct bench *bench, uint64_t offset, uint64_t length,
                                   uint64_t tick)
{
    struct fore_intent_spec spec = {bench->object, offset, length, tick,
                                    .small_reads = offset % 3 == 0};
    struct fore_intent *intent = NULL;
    struct fore_error error;

    return fore_intent_declare(&spec, &intent, &error) == FORE_OK ? intent : NULL;
}

static enum fore_status read_range(struct fore_intent *intent, uint64_t offset, uint64_t length,
                                   struct fore_error *error)
{
    struct fore_segment segment = {offset, length, malloc(length + 1)};
    enum fore_status status =
        fore_intent_read(intent, &segment, 1, (enum fore_verification)(length % 2), error);

    if (status == FORE_OK && memcmp(segment.data, content + offset, length) != 0)
        status = fore_fail(error, FORE_CORRUPT, "wrong bytes");

    free(segment.data);
    return status;
}

static void use_once(struct bench *bench, uint64_t offset, uint64_t length, uint64_t next_tick)
{
    struct fore_intent *intent = declare(bench, offset, length, 0);
    struct fore_error error;

    assert_ok(read_range(intent, offset, length, &error));
    fore_intent_release(intent, next_tick);
}

static uint64_t counted(const struct bench *bench, enum fore_counter counter)
{
    return bench->counters.values[counter];
}

static void neighbours_are_fetched_in_one_request(void **state)
{
    struct bench bench;
    struct fore_intent *intents[8];
    struct fore_error error;

    write_object(*state);
    bench_open(&bench, *state, 8 * FORE_MIB, 0);

    for (uint64_t i = 0; i < 8; i++)
        intents[i] = declare(&bench, i * 100512, 100000, i);
    fore_cache_submit(bench.cache);

    for (uint64_t i = 0; i < 8; i++) {
        assert_ok(read_range(intents[i], i * 100512, 100000, &error));
        fore_intent_release(intents[i], FORE_TICK_NEVER);
    }

    assert_int_equal(counted(&bench, FORE_COUNTER_ORIGIN_REQUESTS), 1);
    fore_cache_close(bench.cache);
}

static void a_hurried_part_comes_alone_and_is_not_fetched_twice(void **state)
{
    struct bench bench;
    struct fore_error error;

    write_object(*state);
    bench_open(&bench, *state, 8 * FORE_MIB, 0);

    struct fore_intent *intent = declare(&bench, 0, FORE_MIB, 0);

    fore_intent_hurry(intent, 500000, 1000);
    assert_ok(read_range(intent, 500000, 1000, &error));
    assert_ok(read_range(intent, 0, FORE_MIB, &error));

    /* The part, what lies before it, and what lies after it. */
    assert_int_equal(counted(&bench, FORE_COUNTER_ORIGIN_REQUESTS), 3);
    assert_int_equal(counted(&bench, FORE_COUNTER_ORIGIN_BYTES), FORE_MIB);

    fore_intent_release(intent, FORE_TICK_NEVER);
    fore_cache_close(bench.cache);
}

static void ram_keeps_what_is_needed_soonest(void **state)
{
    const uint64_t next_ticks[] = {10, 90, 20, 80, 30, 70};
    struct bench bench;

    write_object(*state);
    bench_open(&bench, *state, 4 * FORE_MIB, 0);

    for (uint64_t i = 0; i < FORE_COUNT_OF(next_ticks); i++)
        use_once(&bench, i * FORE_MIB, FORE_MIB, next_ticks[i]);
    for (uint64_t i = 0; i < FORE_COUNT_OF(next_ticks); i += 2)
        use_once(&bench, i * FORE_MIB, FORE_MIB, FORE_TICK_NEVER);

    assert_int_equal(counted(&bench, FORE_COUNTER_ORIGIN_BYTES), 6 * FORE_MIB);
    fore_cache_close(bench.cache);
}

static void a_range_larger_than_both_tiers_is_read(void **state)
{
    struct bench bench;

    write_object(*state);
    bench_open(&bench, *state, 0, 3 * FORE_MIB);

    use_once(&bench, 1, OBJECT_BYTES - 1, FORE_TICK_NEVER);
    fore_cache_close(bench.cache);
}

static void a_replaced_object_is_never_mixed_with_its_old_self(void **state)
{
    struct bench bench;
    struct fore_error error;

    write_object(*state);
    bench_open(&bench, *state, 0, 0);
    use_once(&bench, 0, 1000, FORE_TICK_NEVER);

    fore_sleep(20000000);
    write_object(*state);

    struct fore_intent *intent = declare(&bench, 5000, 1000, 0);

    assert_fails(read_range(intent, 5000, 1000, &error), FORE_CHANGED, "");
    fore_intent_release(intent, FORE_TICK_NEVER);
    fore_cache_close(bench.cache);
}

struct reader {
    struct bench *bench;
    struct fore_random random;
    enum fore_status status;
    struct fore_error error;
};

/* Ranges come from a small set, so that readers meet on the same blocks. */
static struct fore_segment random_range(struct reader *reader)
{
    uint64_t number = fore_random_below(&reader->random, 40);

    return (struct fore_segment){number * 500001, 1 + fore_mix(number) % 3000000, NULL};
}

static void *read_at_random(void *argument)
{
    struct reader *reader = argument;
    struct fore_random *random = &reader->random;
    struct fore_intent *intents[HELD] = {0};
    struct fore_segment ranges[HELD];

    for (uint64_t round = 0; round < ROUNDS && reader->status == FORE_OK; round++) {
        size_t slot = round % HELD;

        if (intents[slot] != NULL) {
            uint64_t skipped = fore_random_below(random, ranges[slot].length);
            uint64_t offset = ranges[slot].offset + skipped;
            uint64_t length = fore_min(ranges[slot].length - skipped, 60000 + round);

            if (round % 5 == 0)
                fore_intent_hurry(intents[slot], offset, length);
            if (round % 17 == 0)
                fore_intent_distrust(intents[slot], offset, length);

            reader->status = read_range(intents[slot], offset, length, &reader->error);
            fore_intent_release(intents[slot], round + fore_random_below(random, 100));
        }

        ranges[slot] = random_range(reader);
        intents[slot] = declare(reader->bench, ranges[slot].offset, ranges[slot].length, round);
        if (round % 3 != 0)
            fore_cache_submit(reader->bench->cache);
    }

    for (size_t slot = 0; slot < HELD; slot++)
        fore_intent_release(intents[slot], FORE_TICK_NEVER);
    return NULL;
}

static void crowd(const char *folder, uint64_t memory_bytes, uint64_t disk_bytes)
{
    struct bench benches[2];
    struct reader readers[READERS];
    pthread_t threads[READERS];
    struct fore_error error;

    for (size_t i = 0; i < FORE_COUNT_OF(benches); i++)
        bench_open(&benches[i], folder, memory_bytes, disk_bytes);

    for (size_t i = 0; i < READERS; i++) {
        readers[i] = (struct reader){.bench = &benches[i % 2], .random = {i + disk_bytes}};
        assert_ok(fore_thread_start(&threads[i], "reader", read_at_random, &readers[i], &error));
    }

    for (size_t i = 0; i < READERS; i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 0; i < FORE_COUNT_OF(benches); i++)
        fore_cache_close(benches[i].cache);

    for (size_t i = 0; i < READERS; i++) {
        error = readers[i].error;
        assert_ok(readers[i].status);
    }
}

static void crowded_readers_get_the_right_bytes(void **state)
{
    write_object(*state);

    crowd(*state, 0, 0);
    crowd(*state, 0, 9 * FORE_MIB);
    crowd(*state, 16 * FORE_MIB, 100 * FORE_MIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(neighbours_are_fetched_in_one_request),
        scratch_test(a_hurried_part_comes_alone_and_is_not_fetched_twice),
        scratch_test(ram_keeps_what_is_needed_soonest),
        scratch_test(a_range_larger_than_both_tiers_is_read),
        scratch_test(a_replaced_object_is_never_mixed_with_its_old_self),
        scratch_test(crowded_readers_get_the_right_bytes),
    };

    fill_with_noise(content, sizeof content, 1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
