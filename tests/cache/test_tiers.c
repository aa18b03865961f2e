/* A cache with three folders and its threads, over files that are declared to be remote. */

#include "support/check.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/thread.h"
#include "cache/block.h"
#include "cache/ledger.h"
#include "cache/loan.h"
#include "cache/tiering.h"

#define OBJECTS 60
#define OBJECT_BYTES 300000
#define READERS 3
#define PATIENCE_NS (60 * FORE_SECOND_NS)

/* The hot tier keeps 8 of its 10 by heat. */
#define HOT_BLOCKS 10
#define KEPT_HOT 8

#define await(condition)                                                 \
    for (uint64_t end_ns = fore_now_ns() + PATIENCE_NS; !(condition);) { \
        assert_true(fore_now_ns() < end_ns);                             \
        fore_sleep(FORE_MILLISECOND_NS);                                 \
    }

struct node {
    const char *folder;
    struct fore_tiering_settings tiering;
    struct fore_counters counters;
    struct fore_cache *cache;
    struct fore_object *objects[OBJECTS];

    atomic_bool stopping;
    atomic_uint wrong_reads;
};

static uint8_t content[OBJECT_BYTES + OBJECTS];

static void start(struct node *node)
{
    struct fore_settings settings;
    struct fore_error error;
    char path[PATH_MAX];

    assert_ok(fore_settings_load(&settings, &error));
    snprintf(settings.remote_paths, sizeof settings.remote_paths, "%s/origin", node->folder);
    assert_ok(fore_cache_open(
        &(struct fore_cache_options){&settings, 0, &node->counters, NULL, &node->tiering},
        &node->cache, &error));

    for (size_t i = 0; i < OBJECTS; i++) {
        struct fore_object_spec spec = {path, .size_bytes = OBJECT_BYTES};

        snprintf(path, sizeof path, "%s/origin/%zu", node->folder, i);
        assert_ok(fore_cache_add_object(node->cache, &spec, &node->objects[i], &error));
    }
}

static void write_origin(const char *folder)
{
    char path[PATH_MAX];

    fill_with_noise(content, sizeof content, 1);
    snprintf(path, sizeof path, "%s/origin", folder);
    fore_folder_make(path, 0700);

    for (size_t i = 0; i < OBJECTS; i++) {
        snprintf(path, sizeof path, "%s/origin/%zu", folder, i);
        int descriptor = open(path, O_WRONLY | O_CREAT, 0600);

        assert_int_equal(fore_file_write(descriptor, content + i, OBJECT_BYTES, 0), 0);
        close(descriptor);
    }
}

static struct node *open_node(const char *folder, enum fore_policy_kind kind, uint64_t last_blocks)
{
    const uint64_t block_counts[] = {HOT_BLOCKS, HOT_BLOCKS, last_blocks};
    struct node *node = calloc(1, sizeof *node);

    write_origin(folder);
    node->folder = folder;
    fore_tiering_settings_init(&node->tiering);
    node->tiering.policy.kind = kind;
    node->tiering.migration.bytes_per_second = 100 * FORE_GIB;
    node->tiering.folder_count = FORE_COUNT_OF(block_counts);

    for (size_t place = 0; place < FORE_COUNT_OF(block_counts); place++) {
        struct fore_folder_settings *tier = &node->tiering.folders[place];

        snprintf(tier->dir, sizeof tier->dir, "%s/tier-%zu", folder, place);
        tier->size_bytes = (2 * block_counts[place] + 1) * fore_ledger_cost_bytes(OBJECT_BYTES) / 2;
        tier->latency_ns = UINT64_C(100000) << (5 * place);
        tier->price = fore_folder_default_price(place);
    }

    start(node);
    return node;
}

static void close_node(struct node *node)
{
    fore_cache_close(node->cache);
    free(node);
}

static void ignore_waiting(bool waiting)
{
    (void)waiting;
}

static bool reads_right(struct node *node, size_t number)
{
    uint8_t *data = malloc(OBJECT_BYTES);
    struct fore_loan loan;
    struct fore_error error;
    bool is_right = fore_object_copy(node->objects[number], 0, OBJECT_BYTES, ignore_waiting, data,
                                     &loan, &error) == FORE_OK &&
                    memcmp(data, content + number, OBJECT_BYTES) == 0;

    free(data);
    return is_right;
}

static int folder_of(struct node *node, size_t number)
{
    return fore_object_locate(node->objects[number], 0).folder;
}

static size_t count_in(struct node *node, int folder, size_t first, size_t end)
{
    size_t count = 0;

    for (size_t number = first; number < end; number++)
        count += folder_of(node, number) == folder;
    return count;
}

static void read_range(struct node *node, size_t first, size_t end, size_t passes)
{
    for (size_t i = 0; i < passes * (end - first); i++)
        assert_true(reads_right(node, first + i % (end - first)));
}

/* One by one, so that no two are written at once. */
static void fill(struct node *node)
{
    for (size_t number = 0; number < OBJECTS; number++) {
        assert_true(reads_right(node, number));
        await(folder_of(node, number) >= 0);
    }
}

static struct fore_tiering_report report_of(struct node *node)
{
    struct fore_tiering_report report;

    fore_cache_report_tiers(node->cache, &report);
    return report;
}

static uint64_t fetched_objects(const struct node *node)
{
    return node->counters.values[FORE_COUNTER_ORIGIN_BYTES] / OBJECT_BYTES;
}

static void *read_at_random(void *argument)
{
    struct node *node = argument;
    struct fore_random random = {fore_now_ns()};

    while (!node->stopping) {
        node->wrong_reads += !reads_right(node, fore_random_below(&random, OBJECTS));
        fore_sleep(FORE_MILLISECOND_NS);
    }
    return NULL;
}

static void readers_get_right_bytes_and_no_miss_while_blocks_move(void **state)
{
    struct node *node = open_node(*state, FORE_POLICY_LRU, OBJECTS);
    pthread_t readers[READERS];

    fill(node);

    for (size_t i = 0; i < READERS; i++)
        pthread_create(&readers[i], NULL, read_at_random, node);

    await(report_of(node).moves >= 150);
    node->stopping = true;

    for (size_t i = 0; i < READERS; i++)
        pthread_join(readers[i], NULL);

    assert_int_equal(node->wrong_reads, 0);
    assert_int_equal(fetched_objects(node), OBJECTS);
    assert_int_equal(report_of(node).failed_moves, 0);
    close_node(node);
}

static void blocks_fill_the_folders_in_order_and_the_bill_adds_up(void **state)
{
    struct node *node = open_node(*state, FORE_POLICY_LEARNED, OBJECTS);
    double block_gigabytes = (double)fore_ledger_cost_bytes(OBJECT_BYTES) / 1e9;

    fill(node);
    assert_int_equal(count_in(node, 0, 0, KEPT_HOT), KEPT_HOT);
    assert_int_equal(count_in(node, 1, KEPT_HOT, OBJECTS), HOT_BLOCKS);

    struct fore_tiering_report report = report_of(node);

    assert_int_equal(report.tier_count, 5);
    assert_int_equal(report.moves, 0);
    assert_int_equal(report.tiers[4].read_bytes, OBJECTS * OBJECT_BYTES);
    assert_float_equal((float)(report.monthly_cost / block_gigabytes),
                       8 * 0.8F + 52 * 0.15F + 60 * 0.02F, 1e-4F);
    assert_float_equal((float)(report.all_hot_cost / block_gigabytes), 60 * 0.8F, 1e-4F);

    read_range(node, 0, 3, 2);
    report = report_of(node);
    assert_int_equal(report.tiers[1].read_bytes, 3 * OBJECT_BYTES);
    assert_int_equal(report.tiers[0].read_bytes, 3 * OBJECT_BYTES);
    close_node(node);
}

static void heat_survives_a_restart_and_then_moves_blocks_up(void **state)
{
    struct node *node = open_node(*state, FORE_POLICY_LEARNED, OBJECTS);
    time_t later = time(NULL) + 7200;
    struct tm local;

    fill(node);
    localtime_r(&later, &local);
    node->tiering.migration.from_minute = (uint32_t)local.tm_hour * 60;
    node->tiering.migration.until_minute = node->tiering.migration.from_minute + 1;
    fore_cache_retune(node->cache, &node->tiering);

    read_range(node, 50, 53, 10);
    assert_int_equal(count_in(node, 2, 50, 53), 3);
    fore_cache_close(node->cache);

    node->tiering.migration.until_minute = node->tiering.migration.from_minute;
    start(node);
    await(count_in(node, 0, 50, 53) == 3);
    assert_int_equal(fetched_objects(node), OBJECTS);
    close_node(node);
}

static void pins_and_intents_rise_past_hot_blocks_and_outlast_them(void **state)
{
    struct node *node = open_node(*state, FORE_POLICY_HEAT, HOT_BLOCKS);
    uint64_t later_ns = fore_wall_ns() + 600 * FORE_SECOND_NS;
    struct fore_error error;

    read_range(node, 0, 20, 5);
    read_range(node, 20, 22, 1);

    assert_true(fore_object_pin(node->objects[20], 0, later_ns));
    assert_false(fore_object_pin(node->objects[59], 0, later_ns));
    fore_object_await(node->objects[21], 0, later_ns);
    await(count_in(node, 0, 20, 22) == 2);

    read_range(node, 20, 21, 1);
    read_range(node, 22, OBJECTS, 5);
    assert_ok(fore_object_demote(node->objects[20], 0, &error));
    await(report_of(node).waiting_moves == 0);

    assert_int_equal(count_in(node, 0, 20, 22), 2);
    assert_true(fore_object_locate(node->objects[20], 0).is_pinned);

    fore_object_unpin(node->objects[20], 0);
    assert_ok(fore_object_demote(node->objects[20], 0, &error));
    await(folder_of(node, 20) != 0);
    close_node(node);
}

static void set_rate(struct node *node, uint64_t bytes_per_second)
{
    node->tiering.migration.bytes_per_second = bytes_per_second;
    fore_cache_retune(node->cache, &node->tiering);
}

static void a_higher_rate_applies_at_once(void **state)
{
    struct node *node = open_node(*state, FORE_POLICY_LEARNED, OBJECTS);
    struct fore_error error;

    fill(node);
    set_rate(node, 1);
    assert_ok(fore_object_demote(node->objects[0], 0, &error));
    assert_ok(fore_object_demote(node->objects[1], 0, &error));
    await(report_of(node).waiting_moves < 2);

    set_rate(node, FORE_GIB);
    await(count_in(node, 2, 0, 2) == 2);
    close_node(node);
}

static bool is_awaited(struct node *node, size_t number)
{
    struct fore_disk_find found;

    return fore_tiers_find(node->cache->tiers, fore_block_name_at(node->objects[number], 0),
                           &found) >= 0 &&
           found.standing.rank == FORE_RANK_DECLARED;
}

static void a_read_ends_an_intent_that_is_still_being_warmed(void **state)
{
    struct node *node = open_node(*state, FORE_POLICY_LEARNED, OBJECTS);
    struct fore_error error;

    for (size_t number = 0; number < 4; number++) {
        struct fore_intent_spec spec = {node->objects[number], 0, OBJECT_BYTES, .tick = 1};
        struct fore_intent *intent;

        assert_ok(fore_intent_declare(&spec, &intent, &error));
        fore_object_await(node->objects[number], 0, fore_wall_ns());

        if (number % 2 == 0) {
            fore_cache_submit(node->cache);
            await(is_awaited(node, number) && !fore_object_locate(spec.object, 0).in_memory);
        }

        assert_true(reads_right(node, number));
        fore_intent_release(intent, spec.tick);
        await(folder_of(node, number) >= 0 && !is_awaited(node, number));
    }
    close_node(node);
}

static void a_read_ends_the_intent_of_a_block_that_is_rising(void **state)
{
    struct node *node = open_node(*state, FORE_POLICY_LEARNED, OBJECTS);
    struct fore_disk_find found;

    fill(node);

    for (size_t number = 50; number < OBJECTS; number++) {
        struct fore_block_name name = fore_block_name_at(node->objects[number], 0);

        fore_object_await(node->objects[number], 0, fore_wall_ns());
        await(fore_disk_find(node->cache->disk, name, &found));

        assert_true(reads_right(node, number));
        await(report_of(node).waiting_moves == 0);
        assert_false(is_awaited(node, number));
    }
    close_node(node);
}

/* As when a loader has written them. */
static void blocks_that_the_history_lacks_are_not_cold_while_they_are_recent(void **state)
{
    struct node *node = open_node(*state, FORE_POLICY_HEAT, OBJECTS);

    fill(node);
    for (size_t number = 0; number < KEPT_HOT; number++)
        fore_tiers_forget(node->cache->tiers, fore_block_name_at(node->objects[number], 0));

    fore_tiers_touch(node->cache->tiers, fore_block_name_at(node->objects[0], 0), 1);
    await(folder_of(node, 0) > 0);
    fore_sleep(100 * FORE_MILLISECOND_NS);

    assert_int_equal(count_in(node, 0, 1, KEPT_HOT), KEPT_HOT - 1);
    close_node(node);
}

/* Makes the hot tier's ledger count anew, among empty files that stand for many small blocks. */
static void crowd_hot_tier(const char *folder, uint64_t count)
{
    char path[PATH_MAX];
    glob_t found;

    snprintf(path, sizeof path, "%s/tier-0/*", folder);
    assert_int_equal(glob(path, 0, NULL, &found), 0);

    snprintf(path, sizeof path, "%s/blocks/0", found.gl_pathv[0]);
    assert_int_equal(fore_folder_make(path, 0700), 0);

    for (uint64_t number = 0; number < count; number++) {
        snprintf(path, sizeof path, "%s/blocks/0/%016" PRIx64 "%016" PRIx64 "-1", found.gl_pathv[0],
                 number, fore_mix(number));
        close(open(path, O_WRONLY | O_CREAT, 0600));
    }

    snprintf(path, sizeof path, "%s/ledger", found.gl_pathv[0]);
    assert_int_equal(unlink(path), 0);
    globfree(&found);
}

static void no_block_leaves_a_folder_because_it_is_being_counted(void **state)
{
    const uint64_t count = 6000;
    struct node *node = open_node(*state, FORE_POLICY_LRU, OBJECTS);

    fore_cache_close(node->cache);
    crowd_hot_tier(*state, count);
    node->tiering.folders[0].size_bytes = FORE_GIB;

    start(node);
    await(fore_disk_state(node->cache->disk).is_surveyed);

    assert_int_equal(report_of(node).tiers[1].block_count, count);
    close_node(node);
}

static void a_pinned_block_whose_file_is_deleted_counts_as_missing(void **state)
{
    struct node *node = open_node(*state, FORE_POLICY_LEARNED, OBJECTS);
    char pattern[PATH_MAX];
    glob_t found = {0};

    read_range(node, 0, 1, 1);
    snprintf(pattern, sizeof pattern, "%s/tier-0/*/blocks/*/*0", node->folder);
    await(glob(pattern, 0, NULL, &found) == 0);

    assert_true(fore_object_pin(node->objects[0], 0, fore_wall_ns() + PATIENCE_NS));

    assert_int_equal(unlink(found.gl_pathv[0]), 0);
    assert_int_equal(folder_of(node, 0), -1);

    globfree(&found);
    close_node(node);
}

static void damage_files(const char *folder, const char *tier)
{
    char pattern[PATH_MAX];
    glob_t found;

    snprintf(pattern, sizeof pattern, "%s/%s/*/blocks/*/*", folder, tier);
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);

    for (size_t i = 0; i < found.gl_pathc; i++) {
        int descriptor = open(found.gl_pathv[i], O_WRONLY);

        assert_int_equal(fore_file_write(descriptor, "damage", 6, 200000), 0);
        close(descriptor);
    }
    globfree(&found);
}

static void a_damaged_block_is_dropped_rather_than_moved(void **state)
{
    struct node *node = open_node(*state, FORE_POLICY_LEARNED, OBJECTS);
    struct fore_error error;

    fill(node);
    damage_files(*state, "tier-0");

    assert_ok(fore_object_demote(node->objects[0], 0, &error));
    await(report_of(node).failed_moves == 1);

    assert_int_equal(folder_of(node, 0), -1);
    assert_int_equal(report_of(node).moves, 0);
    assert_true(reads_right(node, 0));
    close_node(node);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(readers_get_right_bytes_and_no_miss_while_blocks_move),
        scratch_test(blocks_fill_the_folders_in_order_and_the_bill_adds_up),
        scratch_test(heat_survives_a_restart_and_then_moves_blocks_up),
        scratch_test(pins_and_intents_rise_past_hot_blocks_and_outlast_them),
        scratch_test(a_higher_rate_applies_at_once),
        scratch_test(a_read_ends_an_intent_that_is_still_being_warmed),
        scratch_test(a_read_ends_the_intent_of_a_block_that_is_rising),
        scratch_test(blocks_that_the_history_lacks_are_not_cold_while_they_are_recent),
        scratch_test(no_block_leaves_a_folder_because_it_is_being_counted),
        scratch_test(a_pinned_block_whose_file_is_deleted_counts_as_missing),
        scratch_test(a_damaged_block_is_dropped_rather_than_moved),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
