/* The blocks of a cache folder: admitting, writing, ranking and evicting them. */

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/observer.h"
#include "cache/disk_state.h"
#include "cache/locks.h"

#define REST_AFTER_FAILURE_NS (2 * FORE_SECOND_NS)
#define WRITING_SECONDS_MAX 10

/* A judge, and the clocks that it points to. */
struct court {
    struct fore_judge judge;
    struct fore_plan_clock clocks[FORE_LEDGER_PLANS + 1];
};

struct sample {
    struct fore_holding holdings[FORE_EVICT_SAMPLE];
    size_t count;
};

static unsigned directory_of(struct fore_block_name name)
{
    return (unsigned)(name.key.high / (UINT64_MAX / FORE_BLOCK_DIRECTORIES + 1));
}

void fore_block_directory_of(const struct fore_disk *disk, unsigned number,
                             struct fore_block_path *path)
{
    snprintf(path->text, sizeof path->text, "%s/%x", disk->blocks_path, number);
}

void fore_block_path_of(const struct fore_disk *disk, struct fore_block_name name,
                        const char *suffix, struct fore_block_path *path)
{
    snprintf(path->text, sizeof path->text, "%s/%x/%016" PRIx64 "%016" PRIx64 "-%" PRIu32 "%s",
             disk->blocks_path, directory_of(name), name.key.high, name.key.low, name.length,
             suffix);
}

void fore_disk_unlink(struct fore_disk *disk, struct fore_block_name name)
{
    struct fore_block_path path;

    fore_ledger_mark_changing(&disk->locked.ledger);

    /* In this order, since a writer may rename the one to the other in between. */
    fore_block_path_of(disk, name, FORE_UNFINISHED_SUFFIX, &path);
    unlink(path.text);
    fore_block_path_of(disk, name, "", &path);
    unlink(path.text);

    fore_ledger_remove(&disk->locked.ledger, name.key);
}

static void convene(struct fore_disk *disk, struct court *court)
{
    const struct fore_ledger *ledger = &disk->locked.ledger;
    size_t count = 0;

    court->clocks[count++] = disk->locked.clock;

    for (size_t i = 0; i < FORE_LEDGER_PLANS; i++) {
        struct fore_plan_clock clock = ledger->header.clocks[i];

        if (clock.plan != 0 && clock.plan != disk->locked.clock.plan &&
            fore_lock_is_held_by_another(ledger->descriptor, FORE_LOCK_PRESENCE, clock.plan))
            court->clocks[count++] = clock;
    }

    court->judge = (struct fore_judge){{court->clocks, count, fore_wall_ns()},
                                       disk->history != NULL ? disk->history->history : NULL};
}

static struct fore_holding holding_of(const struct fore_ledger_entry *entry)
{
    return (struct fore_holding){{entry->key, entry->length}, entry->use};
}

static bool take_sample(struct fore_disk *disk, struct sample *sample)
{
    struct fore_ledger_entry entries[FORE_EVICT_SAMPLE];

    sample->count = fore_ledger_sample(&disk->locked.ledger, entries, FORE_EVICT_SAMPLE);

    for (size_t i = 0; i < sample->count; i++)
        sample->holdings[i] = holding_of(&entries[i]);
    return sample->count > 0;
}

/* Removes one block that gives way to the newcomer. Without a newcomer, the weakest. */
static bool evict_one(struct fore_disk *disk, const struct fore_holding *newcomer)
{
    struct sample sample;
    struct court court;

    if (!take_sample(disk, &sample))
        return false;

    convene(disk, &court);
    fore_shared_history_lock(disk->history);

    size_t chosen =
        newcomer != NULL
            ? fore_standing_choose_victim(&court.judge, newcomer, sample.holdings, sample.count)
            : fore_standing_choose(&court.judge, sample.holdings, sample.count, FORE_WEAKEST);

    if (chosen < sample.count && disk->history != NULL)
        fore_history_mark_cached(disk->history->history, sample.holdings[chosen].name.key, false);
    fore_shared_history_unlock(disk->history);

    if (chosen == sample.count)
        return false;

    fore_disk_unlink(disk, sample.holdings[chosen].name);
    fore_count(disk->counters, FORE_COUNTER_CACHE_EVICTIONS, 1);
    return true;
}

static uint64_t taken_bytes(const struct fore_disk *disk)
{
    return disk->locked.ledger.header.used_bytes + FORE_LEDGER_FIXED_BYTES;
}

void fore_disk_shrink(struct fore_disk *disk)
{
    while (taken_bytes(disk) > disk->capacity_bytes && evict_one(disk, NULL))
        continue;
}

int fore_disk_open_block(struct fore_disk *disk, struct fore_block_name name)
{
    struct fore_block_path path;

    if (disk->state == FORE_TIER_FAILED) {
        errno = ENOENT;
        return -1;
    }

    fore_block_path_of(disk, name, "", &path);

    int descriptor = open(path.text, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NOATIME);

    if (descriptor < 0 && errno != ENOENT)
        disk->is_suspect = true;
    return descriptor;
}

/* Alone, a process keeps in RAM what the folder has no room for, and so caches more in all.
 * In company it writes everything through, since the others cannot read its RAM. */
static enum fore_disk_outcome admit(struct fore_disk *disk, const struct fore_offer *offer)
{
    struct fore_ledger *ledger = &disk->locked.ledger;
    struct fore_holding holding = offer->holding;
    struct fore_ledger_entry known;
    uint64_t cost_bytes = fore_ledger_cost_bytes(holding.name.length);
    uint64_t limit_bytes = disk->capacity_bytes;

    if (!fore_disk_state(disk).takes_blocks || FORE_LEDGER_FIXED_BYTES + cost_bytes > limit_bytes)
        return FORE_DISK_REFUSED;

    /* Until all files are counted, a block only takes another's place. */
    if (ledger->header.survey != 0)
        limit_bytes = fore_min(limit_bytes, taken_bytes(disk));

    if (holding.use.plan == 0)
        holding.use.plan = disk->locked.clock.plan;
    if (fore_ledger_find(ledger, holding.name.key, &known))
        fore_disk_unlink(disk, holding.name);

    if (taken_bytes(disk) + cost_bytes > limit_bytes && offer->admission == FORE_ADMIT_IF_ROOM &&
        !fore_lock_is_held_by_another(ledger->descriptor, FORE_LOCK_PRESENCE, FORE_FOLDER_USER))
        return FORE_DISK_NO_ROOM;

    while (taken_bytes(disk) + cost_bytes > limit_bytes) {
        if (!evict_one(disk, &holding))
            return FORE_DISK_REFUSED;
    }

    struct fore_ledger_entry entry = {holding.name.key, holding.use, holding.name.length, 0};

    return fore_ledger_put(ledger, entry) ? FORE_DISK_STORED : FORE_DISK_REFUSED;
}

static void give_up_block(struct fore_disk *disk, struct fore_block_name name)
{
    struct fore_error error;
    int failure =
        fore_error_format_errno(&error, "cannot write to the cache folder %s", disk->blocks_path);

    if (!fore_disk_enter(disk))
        return;

    fore_disk_unlink(disk, name);

    /* A file that vanishes was evicted by another process, or wiped. That is no trouble. */
    bool warn = failure != ENOENT && !disk->locked.warned;

    if (failure == ENOENT && access(disk->blocks_path, F_OK) != 0)
        disk->locked.wiped_at_ns = fore_now_ns();

    if (failure != ENOENT) {
        disk->rest_until_ns = fore_now_ns() + REST_AFTER_FAILURE_NS;
        disk->is_suspect = true;
        disk->locked.warned = true;
    }
    fore_disk_leave(disk);

    if (warn)
        fore_warn("%s; what does not fit will be fetched again", error.message);
}

static int create_unfinished(const struct fore_disk *disk, struct fore_block_name name,
                             const struct fore_block_path *path)
{
    const int flags = O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW;
    struct fore_block_path directory;

    /* A ledger that cannot grow has met the same full disk that the block would. */
    if (disk->locked.ledger.failed) {
        errno = errno == ENOSPC || errno == EDQUOT || errno == EROFS ? errno : ENOENT;
        return -1;
    }

    int descriptor = open(path->text, flags, 0600);

    if (descriptor >= 0 || errno != ENOENT)
        return descriptor;

    fore_block_directory_of(disk, directory_of(name), &directory);
    return mkdir(directory.text, 0700) == 0 ? open(path->text, flags, 0600) : -1;
}

/* Reads back what the disk has, and not the kernel's copy. */
static bool prove(int descriptor, const struct fore_offer *offer)
{
    struct fore_block_name name = offer->holding.name;

    if (fdatasync(descriptor) != 0)
        return false;

    posix_fadvise(descriptor, 0, 0, POSIX_FADV_DONTNEED);
    posix_fadvise(descriptor, 0, 0, POSIX_FADV_WILLNEED);
    errno = EIO;
    return fore_block_file_read_gently(descriptor, name, offer->proof_pages);
}

static bool sync_name(const struct fore_disk *disk, struct fore_block_name name)
{
    struct fore_block_path directory;

    fore_block_directory_of(disk, directory_of(name), &directory);
    return fore_folder_sync(directory.text) == 0 && fore_folder_sync(disk->blocks_path) == 0;
}

/* False with errno set. */
static bool write_file(const struct fore_disk *disk, int descriptor, const struct fore_offer *offer,
                       const struct fore_block_path *unfinished)
{
    struct fore_block_path finished;
    bool is_proven = offer->proof_pages != NULL;

    fore_block_path_of(disk, offer->holding.name, "", &finished);

    return fore_block_file_write(descriptor, offer->holding.name, offer->pages) == 0 &&
           (!is_proven || prove(descriptor, offer)) &&
           rename(unfinished->text, finished.text) == 0 &&
           (!is_proven || sync_name(disk, offer->holding.name));
}

enum fore_disk_outcome fore_disk_store(struct fore_disk *disk, const struct fore_offer *offer)
{
    struct fore_block_name name = offer->holding.name;
    struct fore_block_path unfinished;

    errno = 0;
    if (!fore_disk_enter(disk))
        return FORE_DISK_REFUSED;

    enum fore_disk_outcome outcome = admit(disk, offer);

    if (outcome != FORE_DISK_STORED && !disk->locked.ledger.failed) {
        fore_disk_leave(disk);
        return outcome;
    }

    fore_block_path_of(disk, name, FORE_UNFINISHED_SUFFIX, &unfinished);

    int descriptor = create_unfinished(disk, name, &unfinished);
    int failure = descriptor < 0 ? errno : 0;

    fore_disk_leave(disk);

    if (descriptor >= 0) {
        failure = write_file(disk, descriptor, offer, &unfinished) ? 0 : errno;
        close(descriptor);
    }

    if (failure != 0) {
        errno = failure;
        give_up_block(disk, name);
        return FORE_DISK_REFUSED;
    }

    fore_count(disk->counters, FORE_COUNTER_CACHE_WRITTEN_BYTES, name.length);
    return FORE_DISK_STORED;
}

static bool find_entry(struct fore_disk *disk, struct fore_block_name name,
                       struct fore_ledger_entry *entry)
{
    if (fore_ledger_find(&disk->locked.ledger, name.key, entry))
        return true;

    /* The survey may not have come to it yet. */
    int descriptor = disk->locked.ledger.header.survey != 0 ? fore_disk_open_block(disk, name) : -1;

    if (descriptor < 0)
        return false;

    close(descriptor);
    *entry = (struct fore_ledger_entry){name.key, {.tick = FORE_TICK_NEVER}, name.length, 0};
    return true;
}

/* When true, the ledger is ours until we leave. */
static bool enter_at(struct fore_disk *disk, struct fore_block_name name,
                     struct fore_ledger_entry *entry)
{
    if (!fore_disk_enter(disk))
        return false;
    if (find_entry(disk, name, entry))
        return true;

    fore_disk_leave(disk);
    return false;
}

static void put_and_leave(struct fore_disk *disk, struct fore_ledger_entry entry)
{
    fore_ledger_put(&disk->locked.ledger, entry);
    fore_disk_leave(disk);
}

bool fore_disk_set_next_use(struct fore_disk *disk, struct fore_block_name name, uint64_t plan,
                            uint64_t tick)
{
    struct fore_ledger_entry entry;
    struct court court;

    if (!enter_at(disk, name, &entry))
        return false;

    struct fore_next_use use = {plan != 0 ? plan : disk->locked.clock.plan, tick, fore_wall_ns()};

    if (entry.use.plan != use.plan) {
        convene(disk, &court);
        use = fore_evict_merge(&court.judge.forecast, entry.use, use);
    }

    entry.use = use;
    put_and_leave(disk, entry);
    return true;
}

bool fore_disk_touch(struct fore_disk *disk, struct fore_block_name name, uint64_t touched_ns)
{
    struct fore_ledger_entry entry;

    if (!enter_at(disk, name, &entry))
        return false;

    entry.use.touched_ns = touched_ns;
    put_and_leave(disk, entry);
    return true;
}

bool fore_disk_replace_use(struct fore_disk *disk, const struct fore_holding *holding)
{
    struct fore_ledger_entry entry;

    if (!enter_at(disk, holding->name, &entry))
        return false;

    entry.use = holding->use;
    put_and_leave(disk, entry);
    return true;
}

bool fore_disk_remove(struct fore_disk *disk, struct fore_block_name name,
                      struct fore_next_use *use)
{
    struct fore_ledger_entry entry;

    if (!fore_disk_enter(disk))
        return false;

    bool is_there = find_entry(disk, name, &entry);

    if (is_there && use != NULL)
        *use = entry.use;

    /* Whatever the ledger says, since the file may be a damaged one. */
    fore_disk_unlink(disk, name);
    fore_disk_leave(disk);
    return is_there;
}

void fore_disk_remove_if_abandoned(struct fore_disk *disk, struct fore_block_name name)
{
    struct fore_block_path unfinished;
    struct fore_block_path finished;
    struct stat status;

    if (!fore_disk_enter(disk))
        return;

    fore_block_path_of(disk, name, FORE_UNFINISHED_SUFFIX, &unfinished);
    fore_block_path_of(disk, name, "", &finished);

    if (stat(unfinished.text, &status) == 0 ? time(NULL) - status.st_mtime > WRITING_SECONDS_MAX
                                            : access(finished.text, F_OK) != 0)
        fore_disk_unlink(disk, name);
    fore_disk_leave(disk);
}

static void choose_and_leave(struct fore_disk *disk, const struct sample *sample,
                             enum fore_extreme extreme, struct fore_disk_find *found)
{
    struct court court;

    convene(disk, &court);
    fore_disk_leave(disk);

    fore_shared_history_lock(disk->history);
    found->holding = sample->holdings[fore_standing_choose(&court.judge, sample->holdings,
                                                           sample->count, extreme)];
    found->standing = fore_standing_of(&court.judge, &found->holding);
    fore_shared_history_unlock(disk->history);
}

bool fore_disk_find(struct fore_disk *disk, struct fore_block_name name,
                    struct fore_disk_find *found)
{
    struct fore_ledger_entry entry;

    if (!enter_at(disk, name, &entry))
        return false;

    choose_and_leave(disk, &(struct sample){{holding_of(&entry)}, 1}, FORE_WEAKEST, found);
    return true;
}

bool fore_disk_pick(struct fore_disk *disk, enum fore_extreme extreme, struct fore_disk_find *found)
{
    struct sample sample;

    if (!fore_disk_enter(disk))
        return false;

    if (!take_sample(disk, &sample)) {
        fore_disk_leave(disk);
        return false;
    }

    choose_and_leave(disk, &sample, extreme, found);
    return true;
}
