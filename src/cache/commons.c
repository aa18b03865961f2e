/* Shared memory with no name of its own. An entry is called NAME.PID.DESCRIPTOR, and whoever finds
 * one whose holder has gone removes it. PIDs mean nothing in another container or on another
 * machine, so each has a folder of its own. */

#include "cache/commons.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/fork.h"
#include "base/numbers.h"
#include "base/observer.h"
#include "cache/folder.h"
#include "cache/locks.h"

#define MEMORY_PREFIX "forefeed-"
#define NAME_BYTES (FORE_DIGEST_TEXT_BYTES - 1)
#define PATH_BYTES 128
#define PATIENCE_NS (5 * FORE_SECOND_NS)
#define HUGE_PAGE_BYTES (2 * FORE_MIB)

/* Since Linux 5.14 and 6.1. */
#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#endif
#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

static uint64_t name_of_pid_space(void)
{
    struct {
        char host[PATH_BYTES];
        char space[PATH_BYTES];
    } names = {0};

    if (gethostname(names.host, sizeof names.host) != 0 ||
        readlink("/proc/self/ns/pid", names.space, sizeof names.space) < 0)
        return 0;
    return fore_hash(&names, sizeof names);
}

static enum fore_status enter(struct fore_commons_hall *hall, const struct fore_settings *settings,
                              struct fore_error *error)
{
    char *cache_folder;
    enum fore_status status = fore_cache_folder_find(settings, &cache_folder, error);

    if (status != FORE_OK)
        return status;

    char *locks = fore_string_format("%s/commons/locks", cache_folder);

    hall->folder = fore_string_format("%s/commons/%016" PRIx64, cache_folder, name_of_pid_space());

    if (locks == NULL || hall->folder == NULL)
        status = fore_fail_memory(error);
    else if (fore_folder_make(hall->folder, 0700) != 0 ||
             (hall->locks = fore_lock_file_open(locks)) < 0)
        status = fore_fail_errno(error, "%s", hall->folder);

    free(locks);
    free(cache_folder);
    return status;
}

void fore_commons_hall_init(struct fore_commons_hall *hall, const struct fore_settings *settings)
{
    struct fore_error error;

    *hall = (struct fore_commons_hall){.locks = -1};

    if (enter(hall, settings, &error) != FORE_OK) {
        fore_warn("cannot use the cache folder, so processes will not share memory: %s",
                  error.message);
        fore_commons_hall_fini(hall);
    }
}

void fore_commons_hall_fini(struct fore_commons_hall *hall)
{
    fore_lock_file_close(hall->locks);
    free(hall->folder);
    *hall = (struct fore_commons_hall){.locks = -1};
}

/* Whether the path in /proc leads to memory of the name that the entry begins with. */
static bool leads_to(const char *path, const char *entry)
{
    char expected[PATH_BYTES];
    char found[PATH_BYTES] = {0};

    snprintf(expected, sizeof expected, "/memfd:" MEMORY_PREFIX "%.*s (deleted)", NAME_BYTES,
             entry);
    return readlink(path, found, sizeof found - 1) > 0 && strcmp(found, expected) == 0;
}

/* False for what is no entry. */
static bool path_of_entry(const char *entry, char path[PATH_BYTES])
{
    struct fore_digest name;
    char *end;

    if (strlen(entry) <= NAME_BYTES || !fore_digest_parse(entry, &name))
        return false;

    long process = strtol(entry + NAME_BYTES + 1, &end, 10);
    long descriptor = *end == '.' ? strtol(end + 1, &end, 10) : -1;

    snprintf(path, PATH_BYTES, "/proc/%ld/fd/%ld", process, descriptor);
    return descriptor >= 0;
}

/* At a multiple of the size of a huge page. */
static void *map_aligned(int descriptor, size_t size_bytes)
{
    size_t length = fore_round_up(size_bytes, (uint64_t)getpagesize());
    uint8_t *room =
        mmap(NULL, length + HUGE_PAGE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (room == MAP_FAILED)
        return MAP_FAILED;

    size_t before = HUGE_PAGE_BYTES - (uintptr_t)room % HUGE_PAGE_BYTES;
    void *memory =
        mmap(room + before, length, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, descriptor, 0);

    munmap(room, memory == MAP_FAILED ? before + length : before);

    if (before < HUGE_PAGE_BYTES)
        munmap(room + before + length, HUGE_PAGE_BYTES - before);
    return memory;
}

/* Takes the descriptor over. */
static bool map(int descriptor, size_t size_bytes, struct fore_commons *commons)
{
    void *memory = map_aligned(descriptor, size_bytes);

    if (memory == MAP_FAILED) {
        close(descriptor);
        return false;
    }

    madvise(memory, size_bytes, MADV_HUGEPAGE);
    madvise(memory, size_bytes, MADV_DONTDUMP);
    *commons = (struct fore_commons){memory, size_bytes, descriptor, NULL};
    return true;
}

static void unmap(struct fore_commons *commons)
{
    if (commons->memory != NULL) {
        munmap(commons->memory, commons->size_bytes);
        close(commons->descriptor);
    }
    commons->memory = NULL;
}

static void try_entry(const char *path, const char *entry, const struct fore_commons_spec *spec,
                      struct fore_commons *commons)
{
    int descriptor = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    char own_path[PATH_BYTES];
    struct stat status;

    if (descriptor < 0)
        return;

    /* The holder may have put something else there since it was looked at. */
    snprintf(own_path, sizeof own_path, "/proc/self/fd/%d", descriptor);

    if (!leads_to(own_path, entry) || fstat(descriptor, &status) != 0 ||
        status.st_uid != geteuid() || (size_t)status.st_size != spec->size_bytes)
        close(descriptor);
    else if (map(descriptor, spec->size_bytes, commons) && spec->accepts != NULL &&
             !spec->accepts(spec->context, commons->memory))
        unmap(commons);
}

static void search(const char *folder, const char *name, const struct fore_commons_spec *spec,
                   struct fore_commons *commons)
{
    DIR *listing = opendir(folder);
    char path[PATH_BYTES];

    if (listing == NULL)
        return;

    for (struct dirent *entry; (entry = readdir(listing)) != NULL;) {
        if (!path_of_entry(entry->d_name, path))
            continue;

        if (!leads_to(path, entry->d_name))
            unlinkat(dirfd(listing), entry->d_name, 0);
        else if (commons->memory == NULL && strncmp(entry->d_name, name, NAME_BYTES) == 0)
            try_entry(path, entry->d_name, spec, commons);
    }
    closedir(listing);
}

static enum fore_status create(const char *name, const struct fore_commons_spec *spec,
                               struct fore_commons *commons, struct fore_error *error)
{
    char label[PATH_BYTES];

    snprintf(label, sizeof label, MEMORY_PREFIX "%s", name);
    int descriptor = memfd_create(label, MFD_CLOEXEC);

    if (descriptor < 0 || !map(descriptor, spec->size_bytes, commons) ||
        ftruncate(descriptor, (off_t)spec->size_bytes) != 0) {
        enum fore_status status =
            fore_fail_errno(error, "making %zu bytes of shared memory", spec->size_bytes);

        unmap(commons);
        return status;
    }

    spec->prepare(spec->context, commons->memory);
    return FORE_OK;
}

static void announce(const char *folder, const char *name, struct fore_commons *commons)
{
    commons->entry =
        fore_string_format("%s/%s.%ld.%d", folder, name, (long)getpid(), commons->descriptor);

    int descriptor =
        commons->entry != NULL ? open(commons->entry, O_WRONLY | O_CREAT | O_CLOEXEC, 0600) : -1;

    if (descriptor >= 0)
        close(descriptor);
}

enum fore_status fore_commons_join(const struct fore_commons_hall *hall,
                                   const struct fore_commons_spec *spec,
                                   struct fore_commons *commons, struct fore_error *error)
{
    char name[FORE_DIGEST_TEXT_BYTES];

    *commons = (struct fore_commons){0};
    fore_digest_format(spec->name, name);

    if (hall->folder == NULL)
        return create(name, spec, commons, error);

    /* Without the lock, the worst is that two make the same memory. */
    fore_lock_take(hall->locks, FORE_LOCK_LEDGER, spec->name.low, PATIENCE_NS);
    search(hall->folder, name, spec, commons);

    enum fore_status status =
        commons->memory != NULL ? FORE_OK : create(name, spec, commons, error);

    if (status == FORE_OK)
        announce(hall->folder, name, commons);

    fore_lock_drop(hall->locks, FORE_LOCK_LEDGER, spec->name.low);
    return status;
}

void fore_commons_consolidate(const struct fore_commons *commons, size_t size_bytes)
{
    for (size_t at = 0; at + HUGE_PAGE_BYTES <= size_bytes; at += HUGE_PAGE_BYTES) {
        uint8_t *page = (uint8_t *)commons->memory + at;

        /* The kernel leaves a stretch alone that has no page at all. */
        if (madvise(page, 1, MADV_POPULATE_READ) != 0 ||
            madvise(page, HUGE_PAGE_BYTES, MADV_COLLAPSE) != 0)
            return;
    }
}

void fore_commons_leave(struct fore_commons *commons)
{
    if (commons->entry != NULL)
        unlink(commons->entry);

    unmap(commons);
    free(commons->entry);
    commons->entry = NULL;
}
