/* The cache folder and its ledger. Two handles on one folder stand for two processes. */

#include "support/check.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/thread.h"
#include "cache/disk.h"
#include "cache/ledger.h"

#define BLOCK_BYTES 40000
#define PLAN 7

static struct fore_counters counters;

static struct fore_disk *open_disk(const char *folder, uint64_t block_count)
{
    struct fore_settings settings = {.cache_size_bytes =
                                         FORE_LEDGER_FIXED_BYTES +
                                         block_count * fore_ledger_cost_bytes(BLOCK_BYTES)};
    struct fore_error error;
    struct fore_disk *disk;

    assert_ok(fore_settings_set_cache_dir(&settings, folder, &error));
    disk = fore_disk_new(&settings, &counters, NULL);
    assert_ok(fore_disk_attach(disk, &error));

    fore_disk_join_plan(disk, PLAN, 0);
    fore_disk_advance_plan(disk, (struct fore_plan_clock){PLAN, 0, 1, fore_wall_ns(), 0});
    return disk;
}

static struct fore_block_name name_of(uint64_t number)
{
    return (struct fore_block_name){fore_digest_of(&number, sizeof number), BLOCK_BYTES};
}

static enum fore_disk_outcome store(struct fore_disk *disk, uint64_t number, uint64_t tick,
                                    enum fore_admission admission)
{
    uint8_t bytes[BLOCK_BYTES];
    uint8_t *pages[] = {bytes, bytes + FORE_PAGE_BYTES, bytes + 2 * FORE_PAGE_BYTES};

    fill_with_noise(bytes, sizeof bytes, number);

    struct fore_offer offer = {
        {name_of(number), {0, tick, fore_wall_ns()}}, pages, admission, NULL};

    return fore_disk_store(disk, &offer);
}

static void store_range(struct fore_disk *disk, uint64_t first, uint64_t end)
{
    for (uint64_t number = first; number < end; number++)
        assert_int_equal(store(disk, number, FORE_TICK_NEVER, FORE_ADMIT_IF_SOONER),
                         FORE_DISK_STORED);
}

static bool holds(struct fore_disk *disk, uint64_t number)
{
    uint8_t expected[BLOCK_BYTES];
    uint8_t found[BLOCK_BYTES];
    int descriptor = fore_disk_open_block(disk, name_of(number));

    if (descriptor < 0)
        return false;

    fill_with_noise(expected, sizeof expected, number);
    assert_true(fore_block_file_read_range(descriptor, name_of(number), 100, 39000, found));
    assert_memory_equal(found, expected + 100, 39000);
    close(descriptor);
    return true;
}

static glob_t find_files(const char *folder, const char *pattern)
{
    char path[PATH_MAX];
    glob_t found = {0};

    snprintf(path, sizeof path, "%s/*/%s", folder, pattern);
    glob(path, 0, NULL, &found);
    return found;
}

static size_t count_blocks(const char *folder)
{
    glob_t found = find_files(folder, "blocks/*/*");
    size_t count = found.gl_pathc;

    globfree(&found);
    return count;
}

static int open_only_file(const char *folder, const char *pattern)
{
    glob_t found = find_files(folder, pattern);

    assert_int_equal(found.gl_pathc, 1);
    int descriptor = open(found.gl_pathv[0], O_RDWR);

    globfree(&found);
    return descriptor;
}

static void the_block_needed_last_makes_room(void **state)
{
    struct fore_disk *disk = open_disk(*state, 3);

    store(disk, 1, 100, FORE_ADMIT_IF_ROOM);
    store(disk, 2, 300, FORE_ADMIT_IF_ROOM);
    store(disk, 3, 200, FORE_ADMIT_IF_ROOM);
    fore_disk_set_next_use(disk, name_of(1), 0, 400);

    assert_int_equal(store(disk, 4, 50, FORE_ADMIT_IF_ROOM), FORE_DISK_NO_ROOM);
    assert_int_equal(store(disk, 5, 500, FORE_ADMIT_IF_SOONER), FORE_DISK_REFUSED);
    assert_int_equal(store(disk, 4, 50, FORE_ADMIT_IF_SOONER), FORE_DISK_STORED);

    assert_true(!holds(disk, 1) && holds(disk, 2) && holds(disk, 3) && holds(disk, 4));
    fore_disk_close(disk);
}

static void processes_share_claims_and_the_size(void **state)
{
    struct fore_disk *one = open_disk(*state, 2);
    struct fore_disk *other = open_disk(*state, 2);

    assert_true(fore_disk_claim(one, name_of(1)));
    assert_false(fore_disk_claim(other, name_of(1)));

    store(one, 1, 100, FORE_ADMIT_IF_ROOM);
    store(one, 2, 300, FORE_ADMIT_IF_ROOM);
    assert_int_equal(store(other, 3, 200, FORE_ADMIT_IF_ROOM), FORE_DISK_STORED);
    assert_true(holds(other, 1) && !holds(one, 2) && holds(one, 3));

    fore_disk_close(one);
    assert_true(fore_disk_claim(other, name_of(1)));
    fore_disk_close(other);
}

static void a_forked_child_keeps_no_claim_alive(void **state)
{
    struct fore_disk *disk = open_disk(*state, 2);
    int started[2] = {-1, -1};
    int done[2] = {-1, -1};
    char byte;

    assert_true(fore_disk_claim(disk, name_of(1)));
    assert_true(pipe(started) == 0 && pipe(done) == 0);

    pid_t child = fork();
    if (child == 0)
        _exit(write(started[1], "", 1) == 1 && read(done[0], &byte, 1) == 1 ? 0 : 1);

    assert_int_equal(read(started[0], &byte, 1), 1);
    fore_disk_close(disk);
    disk = open_disk(*state, 2);

    bool claimed = fore_disk_claim(disk, name_of(1));

    assert_int_equal(write(done[1], "", 1), 1);
    assert_int_equal(waitpid(child, NULL, 0), child);
    assert_true(claimed);
    fore_disk_close(disk);
}

static void the_ledger_grows_without_losing_count(void **state)
{
    struct fore_disk *disk = open_disk(*state, 500);

    store_range(disk, 0, 900);
    assert_int_equal(count_blocks(*state), 500);
    fore_disk_close(disk);

    fore_disk_close(open_disk(*state, 20));
    assert_int_equal(count_blocks(*state), 20);
}

static void damage_anywhere_in_the_ledger_is_mended(void **state)
{
    struct fore_disk *disk = open_disk(*state, 60);

    store_range(disk, 0, 60);

    for (uint64_t round = 1; round <= 40; round++) {
        int ledger = open_only_file(*state, "ledger");
        uint8_t noise[8];

        fill_with_noise(noise, sizeof noise, round);
        fore_file_write(ledger, noise, sizeof noise,
                        fore_mix(round) % (uint64_t)lseek(ledger, 0, SEEK_END));
        if (round % 10 == 0)
            assert_int_equal(ftruncate(ledger, (off_t)round * 100), 0);
        close(ledger);

        for (uint64_t number = round * 100; number < round * 100 + 10; number++)
            store(disk, number, FORE_TICK_NEVER, FORE_ADMIT_IF_SOONER);
        assert_int_equal(count_blocks(*state), 60);
    }
    fore_disk_close(disk);
}

static void a_change_cut_short_is_noticed_by_the_next_user(void **state)
{
    struct fore_disk *disk = open_disk(*state, 3);

    store_range(disk, 0, 3);

    struct fore_ledger ledger = {.descriptor = open_only_file(*state, "ledger")};

    fore_ledger_begin(&ledger);
    ledger.boot = ledger.header.boot;
    assert_true(fore_ledger_begin(&ledger));
    fore_ledger_remove(&ledger, name_of(0).key);
    close(ledger.descriptor);

    store_range(disk, 3, 4);
    assert_int_equal(count_blocks(*state), 3);
    fore_disk_close(disk);
}

static void a_wiped_folder_is_moved_into_again(void **state)
{
    struct fore_disk *disk = open_disk(*state, 3);
    void *same_folder = strdup(*state);

    store_range(disk, 0, 3);
    assert_int_equal(scratch_remove(&same_folder), 0);
    assert_false(holds(disk, 0));
    assert_int_equal(store(disk, 3, 0, FORE_ADMIT_IF_SOONER), FORE_DISK_REFUSED);
    assert_int_equal(access(*state, F_OK), -1);

    fore_sleep(FORE_DISK_WIPE_GRACE_NS);
    store_range(disk, 10, 20);
    assert_true(holds(disk, 19));
    assert_int_equal(count_blocks(*state), 3);
    fore_disk_close(disk);
}

static void a_block_does_not_pass_for_another_or_with_a_flipped_bit(void **state)
{
    struct fore_disk *disk = open_disk(*state, 1);
    uint8_t byte;

    store_range(disk, 1, 2);
    int file = open_only_file(*state, "blocks/*/*");

    assert_true(fore_block_file_read_range(file, name_of(1), 20000, 1, &byte));
    assert_false(fore_block_file_read_range(file, name_of(2), 20000, 1, &byte));

    byte ^= 1;
    fore_file_write(file, &byte, 1, 20000);
    assert_false(fore_block_file_read_range(file, name_of(1), 20001, 1, &byte));

    close(file);
    fore_disk_close(disk);
}

static void a_large_folder_is_counted_a_little_at_a_time_and_does_not_grow_meanwhile(void **state)
{
    const uint64_t count = 4500;
    struct fore_disk *disk = open_disk(*state, 2 * count);
    char path[PATH_MAX];

    store_range(disk, 0, 1);
    snprintf(path, sizeof path, "%s/blocks/0", fore_disk_folder(disk));
    assert_int_equal(fore_folder_make(path, 0700), 0);

    for (uint64_t number = 0; number < count; number++) {
        snprintf(path, sizeof path, "%s/blocks/0/%016" PRIx64 "%016" PRIx64 "-%d",
                 fore_disk_folder(disk), number, fore_mix(number), BLOCK_BYTES);
        close(open(path, O_WRONLY | O_CREAT, 0600));
    }

    int ledger = open_only_file(*state, "ledger");

    assert_int_equal(ftruncate(ledger, 0), 0);
    close(ledger);

    store_range(disk, count, count + 1);
    assert_false(fore_disk_state(disk).is_surveyed);
    assert_true(holds(disk, count));
    assert_int_equal(count_blocks(*state), count + 1);

    /* A move must not take a block that is not counted yet for one that was removed. */
    assert_true(fore_disk_remove(disk, name_of(0), NULL));

    while (!fore_disk_state(disk).is_surveyed)
        fore_disk_refresh(disk);

    assert_int_equal(fore_disk_state(disk).block_count, count);
    fore_disk_close(disk);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(the_block_needed_last_makes_room),
        scratch_test(processes_share_claims_and_the_size),
        scratch_test(a_forked_child_keeps_no_claim_alive),
        scratch_test(the_ledger_grows_without_losing_count),
        scratch_test(damage_anywhere_in_the_ledger_is_mended),
        scratch_test(a_change_cut_short_is_noticed_by_the_next_user),
        scratch_test(a_large_folder_is_counted_a_little_at_a_time_and_does_not_grow_meanwhile),
        scratch_test(a_wiped_folder_is_moved_into_again),
        scratch_test(a_block_does_not_pass_for_another_or_with_a_flipped_bit),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
