/* drive_move FROM TO put | move STEP | look: one block, and two cache folders. A move is halted
 * before the system call with that number, among those that change a disk, and killed once standard
 * input ends. */

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cache/tiers_state.h"
#include "support/check.h"

#define BLOCK_BYTES 100000

static const struct fore_holding holding = {{{1, 2}, BLOCK_BYTES}, {.tick = FORE_TICK_NEVER}};

static uint8_t memory[2 * FORE_BLOCK_BYTES];
static uint8_t *pages[2 * FORE_BLOCK_PAGES];

static struct fore_tiers *open_tiers(char **folders)
{
    static struct fore_settings settings;
    static struct fore_tiering_settings tiering;
    static struct fore_counters counters;

    fore_tiering_settings_init(&tiering);

    for (; tiering.folder_count < 2; tiering.folder_count++) {
        struct fore_folder_settings *folder = &tiering.folders[tiering.folder_count];

        snprintf(folder->dir, sizeof folder->dir, "%s", folders[tiering.folder_count]);
        folder->size_bytes = FORE_MIB;
    }

    return fore_tiers_open(
        &(struct fore_cache_options){&settings, FORE_MIB, &counters, NULL, &tiering});
}

static bool changes_a_disk(uint64_t call)
{
    static const uint64_t calls[] = {
        SYS_pwrite64, SYS_pwritev, SYS_fdatasync, SYS_fsync, SYS_unlinkat, SYS_renameat, SYS_close,
#ifdef SYS_rename
        SYS_rename,   SYS_unlink,
#endif
    };

    for (size_t i = 0; i < FORE_COUNT_OF(calls); i++) {
        if (calls[i] == call)
            return true;
    }
    return false;
}

/* False if the child ends first. */
static bool run_until(pid_t child, long step)
{
    int status;

    waitpid(child, &status, 0);
    ptrace(PTRACE_SETOPTIONS, child, 0, PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL);

    while (ptrace(PTRACE_SYSCALL, child, 0, 0) == 0 && waitpid(child, &status, 0) == child &&
           WIFSTOPPED(status)) {
        struct __ptrace_syscall_info call = {0};

        ptrace(PTRACE_GET_SYSCALL_INFO, child, sizeof call, &call);

        if (call.op == PTRACE_SYSCALL_INFO_ENTRY && changes_a_disk(call.entry.nr) && step-- == 0)
            return true;
    }
    return false;
}

static void move(char **folders, long step)
{
    pid_t child = fork();

    if (child == 0) {
        struct fore_tiers *tiers = open_tiers(folders);

        ptrace(PTRACE_TRACEME, 0, 0, 0);
        raise(SIGSTOP);
        _exit(!fore_mover_move(tiers, &holding, 0, 1, pages));
    }

    bool is_halted = run_until(child, step);

    puts(is_halted ? "halted" : "ended");
    fflush(stdout);

    while (getchar() != EOF)
        continue;

    if (is_halted && kill(child, SIGKILL) == 0)
        waitpid(child, NULL, 0);
}

static const char *describe(struct fore_disk *disk)
{
    uint8_t found[BLOCK_BYTES];
    int descriptor = fore_disk_open_block(disk, holding.name);

    if (descriptor < 0)
        return "absent";

    bool is_right = fore_block_file_read_range(descriptor, holding.name, 0, BLOCK_BYTES, found) &&
                    memcmp(found, memory, BLOCK_BYTES) == 0;

    close(descriptor);
    if (!is_right)
        return "damaged";
    return fore_disk_state(disk).block_count == 1 ? "whole" : "uncounted";
}

int main(int count, char **words)
{
    if (count < 4)
        return 2;

    for (size_t page = 0; page < FORE_COUNT_OF(pages); page++)
        pages[page] = memory + page * FORE_PAGE_BYTES;

    if (strcmp(words[3], "move") == 0) {
        move(words + 1, strtol(words[4], NULL, 10));
        return 0;
    }

    struct fore_tiers *tiers = open_tiers(words + 1);

    fill_with_noise(memory, BLOCK_BYTES, 1);

    if (strcmp(words[3], "put") == 0) {
        fore_tiers_remove(tiers, holding.name);
        fore_disk_store(tiers->each[0].disk, &(struct fore_offer){holding, .pages = pages});
    }

    printf("%s %s\n", describe(tiers->each[0].disk), describe(tiers->each[1].disk));
    fore_tiers_close(tiers);
    return 0;
}
