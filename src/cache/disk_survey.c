/* Fills a ledger again from the folder's files, a few with each use, so that nobody waits long
 * however many there are. Each process goes through all of them, and the first to finish ends it.
 */

#include <stdlib.h>
#include <sys/statvfs.h>

#include "cache/disk_state.h"

/* A folder of up to this many is done at once. */
#define FIRST_FILES 4096
#define FURTHER_FILES 64

/* False for a file that is not ours. */
static bool name_parse(const char *text, struct fore_block_name *name)
{
    const size_t digits = FORE_DIGEST_TEXT_BYTES - 1;
    char *suffix;

    if (!fore_digest_parse(text, &name->key) || text[digits] != '-')
        return false;

    unsigned long length = strtoul(text + digits + 1, &suffix, 10);

    name->length = (uint32_t)length;
    return length > 0 && length <= FORE_BLOCK_BYTES &&
           (suffix[0] == 0 || strcmp(suffix, FORE_UNFINISHED_SUFFIX) == 0);
}

static void enter_file(struct fore_disk *disk, const char *file_name)
{
    struct fore_ledger *ledger = &disk->locked.ledger;
    struct fore_block_name name;
    struct fore_ledger_entry entry;

    if (!name_parse(file_name, &name) || fore_ledger_find(ledger, name.key, &entry))
        return;

    entry = (struct fore_ledger_entry){name.key, {.tick = FORE_TICK_NEVER}, name.length, 0};

    if (!fore_ledger_put(ledger, entry) && !ledger->failed)
        fore_disk_unlink(disk, name);
}

static void close_listing(struct fore_disk *disk)
{
    if (disk->locked.listing != NULL)
        closedir(disk->locked.listing);
    disk->locked.listing = NULL;
}

void fore_disk_drop_listing(struct fore_disk *disk)
{
    close_listing(disk);
    disk->locked.listed_directory = 0;
    disk->locked.survey = 0;
}

/* NULL at the end, or at a directory that cannot be opened just now. */
static const struct dirent *next_file(struct fore_disk *disk)
{
    for (; disk->locked.listed_directory < FORE_BLOCK_DIRECTORIES;
         disk->locked.listed_directory++) {
        struct fore_block_path path;

        if (disk->locked.listing == NULL) {
            fore_block_directory_of(disk, disk->locked.listed_directory, &path);
            disk->locked.listing = opendir(path.text);
        }

        if (disk->locked.listing == NULL && (errno == EMFILE || errno == ENFILE))
            return NULL;

        const struct dirent *file =
            disk->locked.listing != NULL ? readdir(disk->locked.listing) : NULL;

        if (file != NULL)
            return file;
        close_listing(disk);
    }
    return NULL;
}

/* False once there are no more. */
static bool enter_files(struct fore_disk *disk)
{
    struct fore_ledger *ledger = &disk->locked.ledger;
    size_t count = disk->locked.survey == 0 ? FIRST_FILES : FURTHER_FILES;

    disk->locked.survey = ledger->header.survey;

    for (const struct dirent *file;
         count-- > 0 && !ledger->failed && (file = next_file(disk)) != NULL;)
        enter_file(disk, file->d_name);

    return disk->locked.listed_directory < FORE_BLOCK_DIRECTORIES;
}

/* Half of the space that is free or ours, which grows as the survey finds more. */
static void settle_default_capacity(struct fore_disk *disk)
{
    struct statvfs space;

    if (disk->settings.cache_size_bytes == FORE_SIZE_DEFAULT &&
        statvfs(disk->blocks_path, &space) == 0)
        disk->capacity_bytes =
            (disk->locked.ledger.header.used_bytes + (uint64_t)space.f_bavail * space.f_frsize) / 2;
}

void fore_disk_survey(struct fore_disk *disk)
{
    struct fore_ledger *ledger = &disk->locked.ledger;

    if (disk->locked.survey != ledger->header.survey)
        fore_disk_drop_listing(disk);

    if (ledger->header.survey != 0 && !enter_files(disk)) {
        fore_disk_drop_listing(disk);
        fore_ledger_end_survey(ledger);
    }

    if (!disk->is_surveyed)
        settle_default_capacity(disk);
}
