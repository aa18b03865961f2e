/* A folder's state changes only here, after a test of our own, so one stray error takes none out.
 */

#include "cache/disk_health.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/pages.h"
#include "cache/disk_state.h"
#include "cache/folder.h"

#define TIMED_BYTES (64 * FORE_KIB)
#define TIMINGS 3

/* A full disk is taken back once it has this much room, or a twentieth of the folder's size. */
#define ROOM_TO_RETURN_BYTES (64 * FORE_MIB)
#define ROOM_TO_RETURN_SHARE 20

void fore_disk_suspect(struct fore_disk *disk)
{
    disk->is_suspect = true;
}

bool fore_disk_needs_examining(struct fore_disk *disk)
{
    return disk->is_suspect || disk->state != FORE_TIER_SERVING;
}

/* 0 if it cannot be read. */
static uint64_t time_read(int descriptor, uint8_t *memory)
{
    if (fcntl(descriptor, F_SETFL, O_DIRECT) != 0)
        posix_fadvise(descriptor, 0, TIMED_BYTES, POSIX_FADV_DONTNEED);

    uint64_t start_ns = fore_now_ns();

    return pread(descriptor, memory, TIMED_BYTES, 0) > 0 ? fore_now_ns() - start_ns : 0;
}

/* A drive may still hold what was just written, so a block that has lain there says more. */
static uint64_t time_a_block(struct fore_disk *disk, uint8_t *memory)
{
    struct fore_ledger_entry entry;

    if (!fore_disk_enter(disk))
        return 0;

    size_t count = fore_ledger_sample(&disk->locked.ledger, &entry, 1);

    fore_disk_leave(disk);

    int descriptor =
        count > 0 ? fore_disk_open_block(disk, (struct fore_block_name){entry.key, entry.length})
                  : -1;

    if (descriptor < 0)
        return 0;

    uint64_t duration_ns = fdatasync(descriptor) == 0 ? time_read(descriptor, memory) : 0;

    close(descriptor);
    return duration_ns;
}

static uint64_t measure(struct fore_disk *disk, int probe, uint8_t *memory)
{
    uint64_t least_ns = UINT64_MAX;
    uint64_t most_ns = 0;
    uint64_t sum_ns = 0;

    for (size_t i = 0; i < TIMINGS; i++) {
        uint64_t duration_ns = time_a_block(disk, memory);

        if (duration_ns == 0 && (duration_ns = time_read(probe, memory)) == 0)
            return 0;

        least_ns = fore_min(least_ns, duration_ns);
        most_ns = fore_max(most_ns, duration_ns);
        sum_ns += duration_ns;
    }
    return sum_ns - least_ns - most_ns;
}

/* False with errno set. */
static bool try_disk(struct fore_disk *disk, size_t length, uint8_t *memory, uint64_t *latency_ns)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/probe", disk->folder);

    int descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (descriptor < 0)
        return false;

    unlink(path);

    bool works = fore_file_write(descriptor, memory, length, 0) == 0 &&
                 fdatasync(descriptor) == 0 &&
                 fore_file_read(descriptor, memory, length, 0) == (ssize_t)length;
    int failure = errno;

    if (works)
        *latency_ns = measure(disk, descriptor, memory);

    close(descriptor);
    errno = failure;
    return works;
}

static bool has_room_to_return(const struct fore_disk *disk)
{
    struct statvfs space;

    return statvfs(disk->folder, &space) != 0 ||
           (uint64_t)space.f_bavail * space.f_frsize >=
               fore_min(ROOM_TO_RETURN_BYTES, disk->capacity_bytes / ROOM_TO_RETURN_SHARE);
}

static enum fore_tier_state judge(struct fore_disk *disk, uint8_t *memory,
                                  struct fore_disk_verdict *verdict)
{
    size_t length = fore_disk_needs_examining(disk) ? FORE_BLOCK_BYTES : TIMED_BYTES;

    disk->is_suspect = false;

    if (disk->state == FORE_TIER_FAILED && fore_disk_attach(disk, &verdict->trouble) != FORE_OK)
        return FORE_TIER_FAILED;

    if (!fore_mount_point_is_there(disk->mount_point)) {
        fore_error_format(&verdict->trouble, "%s is no longer mounted", disk->mount_point);
        return FORE_TIER_FAILED;
    }

    if (disk->state == FORE_TIER_FULL && !has_room_to_return(disk))
        errno = ENOSPC;
    else if (try_disk(disk, length, memory, &verdict->latency_ns))
        return FORE_TIER_SERVING;

    int failure = fore_error_format_errno(&verdict->trouble, "%s", disk->folder);

    /* The folder is being wiped, or the trouble is this process's own. */
    if (failure == ENOENT || failure == EMFILE || failure == ENFILE || failure == ENOMEM)
        return disk->state;
    return failure == ENOSPC || failure == EDQUOT ? FORE_TIER_FULL : FORE_TIER_FAILED;
}

void fore_disk_examine(struct fore_disk *disk, struct fore_disk_verdict *verdict)
{
    uint8_t *memory = fore_pages_map(FORE_BLOCK_BYTES);
    bool was_serving = disk->state == FORE_TIER_SERVING;

    *verdict = (struct fore_disk_verdict){.state = disk->state};
    if (memory == NULL)
        return;

    verdict->state = judge(disk, memory, verdict);
    fore_pages_unmap(memory, FORE_BLOCK_BYTES);

    /* One that comes back has nothing more to rest from. */
    if (verdict->state == FORE_TIER_SERVING && !was_serving)
        disk->rest_until_ns = 0;

    if (verdict->state == FORE_TIER_FAILED)
        fore_disk_detach(disk);
    else
        disk->state = verdict->state;
}
