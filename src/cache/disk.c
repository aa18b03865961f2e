/* A cache folder's life: joining it, locking its ledger, and following it when it is wiped. */

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/fork.h"
#include "cache/disk_state.h"
#include "cache/folder.h"
#include "cache/locks.h"

#define LEDGER_PATIENCE_NS (2 * FORE_SECOND_NS)

static void announce(struct fore_disk *disk)
{
    int descriptor = disk->locked.ledger.descriptor;
    uint64_t plan = disk->locked.clock.plan;

    fore_lock_try(descriptor, FORE_LOCK_PRESENCE, FORE_FOLDER_USER);
    fore_lock_try(descriptor, FORE_LOCK_PRESENCE, plan);
    fore_lock_try(descriptor, FORE_LOCK_PRESENCE, fore_seed_derive(plan, disk->locked.member));
}

/* Needs the lock. False with errno set. */
static bool open_ledger(struct fore_disk *disk)
{
    if (fore_folder_make(disk->blocks_path, 0700) != 0)
        return false;

    int fresh = fore_lock_file_open(disk->ledger_path);
    bool opened = fresh >= 0 && dup3(fresh, disk->locked.ledger.descriptor, O_CLOEXEC) >= 0;

    fore_lock_file_close(fresh);

    if (opened) {
        disk->locked.wiped_at_ns = 0;
        announce(disk);
    }
    return opened;
}

/* A user may wipe the folder at any time. We stay out until `rm -r` has had time to finish, and
 * then move into a new one. False in between. */
static bool follow_wipe(struct fore_disk *disk)
{
    struct stat status;

    if (disk->locked.wiped_at_ns == 0 && fstat(disk->locked.ledger.descriptor, &status) == 0 &&
        status.st_nlink > 0)
        return true;
    if (disk->locked.wiped_at_ns == 0)
        disk->locked.wiped_at_ns = fore_now_ns();
    if (fore_now_ns() - disk->locked.wiped_at_ns < FORE_DISK_WIPE_GRACE_NS)
        return false;

    bool followed = fore_mount_point_is_there(disk->mount_point) && open_ledger(disk);

    if (!followed)
        disk->is_suspect = true;
    return followed;
}

void fore_disk_leave(struct fore_disk *disk)
{
    struct fore_ledger *ledger = &disk->locked.ledger;

    if (ledger->failed) {
        disk->is_suspect = true;
    } else {
        disk->used_bytes = ledger->header.used_bytes;
        disk->block_count = ledger->header.entry_count;
        disk->is_surveyed = ledger->header.survey == 0;
    }

    fore_ledger_end(ledger);
    fore_lock_drop(ledger->descriptor, FORE_LOCK_LEDGER, 0);
    pthread_mutex_unlock(&disk->lock);
}

bool fore_disk_enter(struct fore_disk *disk)
{
    struct fore_ledger *ledger = &disk->locked.ledger;

    if (disk->state == FORE_TIER_FAILED)
        return false;

    pthread_mutex_lock(&disk->lock);

    uint64_t patience_ns = disk->locked.ledger_was_stuck ? 0 : LEDGER_PATIENCE_NS;
    bool taken = disk->state != FORE_TIER_FAILED && follow_wipe(disk) &&
                 fore_lock_take(ledger->descriptor, FORE_LOCK_LEDGER, 0, patience_ns);

    disk->locked.ledger_was_stuck = !taken;
    if (!taken) {
        pthread_mutex_unlock(&disk->lock);
        return false;
    }

    if (!fore_ledger_begin(ledger))
        fore_ledger_reset(ledger);

    fore_disk_survey(disk);
    return true;
}

static uint64_t identify_boot(void)
{
    char text[64] = "";
    int descriptor = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);

    if (descriptor >= 0) {
        fore_file_read(descriptor, text, sizeof text, 0);
        close(descriptor);
    }
    return fore_hash(text, sizeof text);
}

struct fore_disk *fore_disk_new(const struct fore_settings *settings,
                                struct fore_counters *counters, struct fore_shared_history *history)
{
    struct fore_disk *disk = calloc(1, sizeof *disk);

    if (disk == NULL)
        return NULL;

    pthread_mutex_init(&disk->lock, NULL);
    disk->settings = *settings;
    disk->counters = counters;
    disk->history = history;
    disk->state = FORE_TIER_FAILED;

    if (settings->cache_size_bytes != FORE_SIZE_DEFAULT)
        disk->capacity_bytes = settings->cache_size_bytes;

    disk->locked.ledger =
        (struct fore_ledger){.descriptor = -1, .boot = identify_boot(), .random = {fore_now_ns()}};
    return disk;
}

static enum fore_status find_paths(struct fore_disk *disk, struct fore_error *error)
{
    char *folder;
    enum fore_status status = fore_cache_folder_find(&disk->settings, &folder, error);

    if (status != FORE_OK)
        return status;

    if (disk->folder == NULL) {
        disk->folder = folder;
        disk->blocks_path = fore_string_format("%s/blocks", folder);
        disk->ledger_path = fore_string_format("%s/ledger", folder);
        disk->mount_point = fore_mount_point_of(folder);
    } else {
        free(folder);
    }

    return disk->blocks_path != NULL && disk->ledger_path != NULL ? FORE_OK
                                                                  : fore_fail_memory(error);
}

/* Needs the lock. A disk that comes back may have lost any write, as after a power cut. */
static enum fore_status join(struct fore_disk *disk, struct fore_error *error)
{
    struct fore_ledger *ledger = &disk->locked.ledger;
    bool comes_back = ledger->descriptor >= 0;

    if (!fore_mount_point_is_there(disk->mount_point))
        return fore_fail(error, FORE_IO, "%s is no longer mounted", disk->mount_point);

    enum fore_status status = find_paths(disk, error);

    if (status != FORE_OK)
        return status;

    if (!comes_back && (ledger->descriptor = fore_lock_file_open(disk->ledger_path)) < 0)
        return fore_fail_errno(error, "%s", disk->ledger_path);
    if (!open_ledger(disk))
        return fore_fail_errno(error, "%s", disk->blocks_path);

    if (comes_back && fore_lock_take(ledger->descriptor, FORE_LOCK_LEDGER, 0, LEDGER_PATIENCE_NS)) {
        fore_ledger_reset(ledger);
        fore_ledger_end(ledger);
        fore_lock_drop(ledger->descriptor, FORE_LOCK_LEDGER, 0);
    }
    return FORE_OK;
}

enum fore_status fore_disk_attach(struct fore_disk *disk, struct fore_error *error)
{
    pthread_mutex_lock(&disk->lock);
    enum fore_status status = join(disk, error);
    pthread_mutex_unlock(&disk->lock);

    if (status != FORE_OK)
        return status;

    disk->state = FORE_TIER_SERVING;

    if (fore_disk_enter(disk)) {
        fore_disk_shrink(disk);
        fore_disk_leave(disk);
    }
    return FORE_OK;
}

void fore_disk_detach(struct fore_disk *disk)
{
    disk->state = FORE_TIER_FAILED;

    pthread_mutex_lock(&disk->lock);
    int stand_in = disk->locked.ledger.descriptor >= 0 ? memfd_create("ledger", MFD_CLOEXEC) : -1;

    if (stand_in >= 0) {
        dup3(stand_in, disk->locked.ledger.descriptor, O_CLOEXEC);
        close(stand_in);
    }

    fore_disk_drop_listing(disk);
    disk->used_bytes = 0;
    disk->block_count = 0;
    pthread_mutex_unlock(&disk->lock);
}

void fore_disk_close(struct fore_disk *disk)
{
    if (disk == NULL)
        return;

    fore_disk_drop_listing(disk);
    fore_lock_file_close(disk->locked.ledger.descriptor);
    pthread_mutex_destroy(&disk->lock);

    free(disk->folder);
    free(disk->blocks_path);
    free(disk->ledger_path);
    free(disk->mount_point);
    free(disk);
}

struct fore_disk_state fore_disk_state(struct fore_disk *disk)
{
    enum fore_tier_state state = disk->state;

    return (struct fore_disk_state){
        .state = state,
        .takes_blocks = state == FORE_TIER_SERVING && fore_now_ns() >= disk->rest_until_ns,
        .is_surveyed = disk->is_surveyed,
        .capacity_bytes = disk->capacity_bytes,
        .used_bytes = disk->used_bytes,
        .block_count = disk->block_count,
    };
}

void fore_disk_refresh(struct fore_disk *disk)
{
    if (fore_disk_enter(disk))
        fore_disk_leave(disk);
}

const char *fore_disk_folder(struct fore_disk *disk)
{
    return disk->state != FORE_TIER_FAILED ? disk->folder : NULL;
}

void fore_disk_join_plan(struct fore_disk *disk, uint64_t plan, uint64_t member)
{
    pthread_mutex_lock(&disk->lock);

    if (disk->locked.clock.plan != plan && disk->locked.clock.plan != 0)
        fore_lock_drop(disk->locked.ledger.descriptor, FORE_LOCK_PRESENCE, disk->locked.clock.plan);

    disk->locked.clock.plan = plan;
    disk->locked.member = member;
    announce(disk);
    pthread_mutex_unlock(&disk->lock);
}

void fore_disk_advance_plan(struct fore_disk *disk, struct fore_plan_clock clock)
{
    if (!fore_disk_enter(disk))
        return;

    disk->locked.clock = clock;
    fore_ledger_put_clock(&disk->locked.ledger, clock);
    fore_disk_leave(disk);
}

/* For locks alone, which need no mutex. A failed disk has none, and all that try them succeed. */
static int lock_file(const struct fore_disk *disk)
{
    return disk->state != FORE_TIER_FAILED ? disk->locked.ledger.descriptor : -1;
}

bool fore_disk_has_member(struct fore_disk *disk, uint64_t plan, uint64_t member)
{
    return fore_lock_is_held_by_another(lock_file(disk), FORE_LOCK_PRESENCE,
                                        fore_seed_derive(plan, member));
}

bool fore_disk_has_company(struct fore_disk *disk, uint64_t plan)
{
    return fore_lock_is_held_by_another(lock_file(disk), FORE_LOCK_PRESENCE, plan);
}

bool fore_disk_claim(struct fore_disk *disk, struct fore_block_name name)
{
    return fore_lock_try(lock_file(disk), FORE_LOCK_CLAIM, name.key.low);
}

void fore_disk_unclaim(struct fore_disk *disk, struct fore_block_name name)
{
    fore_lock_drop(lock_file(disk), FORE_LOCK_CLAIM, name.key.low);
}
