/* forefeed mount. */

#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "mount/filesystem.h"
#include "store/url.h"

#define WATCH_PERIOD_NS (100 * FORE_MILLISECOND_NS)

enum {
    READ_ONLY,
    WRITE_BACK,
    FRESH_FOR,
    CACHE_DIR,
    CACHE_SIZE,
    MEMORY,
    ALLOW_OTHER,
    DIRECT_IO,
    COLD_STORE,
};

struct plan {
    struct fore_settings settings;
    struct fore_counters counters;
    struct fore_mount mount;
    struct fore_filesystem_options options;
};

static volatile sig_atomic_t asked_to_end;

static void on_signal(int number)
{
    (void)number;
    asked_to_end = true;
}

/* From here on a signal is the usual way to end, and no failure. The same one again kills. */
static void take_signals(void)
{
    struct sigaction once = {.sa_handler = on_signal, .sa_flags = (int)SA_RESETHAND | SA_RESTART};
    struct sigaction hangup;

    sigaction(SIGINT, &once, NULL);
    sigaction(SIGTERM, &once, NULL);

    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaction(SIGHUP, &once, NULL);
}

static bool was_interrupted_while_starting(void)
{
    const struct fore_observer *terminal = fore_observer_set(NULL);

    fore_observer_set(terminal);
    return terminal->interrupted(terminal->context);
}

static void warn_from_any_thread(void *context, const char *message)
{
    (void)context;

    flockfile(stderr);
    fputs("warning: ", stderr);
    terminal_print_text(stderr, message);
    fputc('\n', stderr);
    funlockfile(stderr);
}

/* Each file that is being written takes one. */
static void allow_many_descriptors(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static enum fore_status choose_writes(const struct arguments *arguments, struct fore_mount *mount,
                                      struct fore_error *error)
{
    bool read_only = arguments_text(arguments, READ_ONLY) != NULL;
    enum fore_status status = fore_store_check_writable(mount->url, error);

    if (arguments_text(arguments, WRITE_BACK) == NULL) {
        mount->writes = read_only || status != FORE_OK ? FORE_WRITES_NONE : FORE_WRITES_THROUGH;
        return FORE_OK;
    }

    if (read_only)
        return fore_fail(error, FORE_INVALID, "--read-only and --write-back exclude each other");

    mount->writes = FORE_WRITES_BACK;
    return status == FORE_OK ? FORE_OK : fore_error_wrap(error, status, "--write-back");
}

static enum fore_status parse(const struct arguments *arguments, struct plan *plan,
                              struct fore_error *error)
{
    static const struct fore_observer observer = {.size = sizeof observer,
                                                  .warn = warn_from_any_thread};
    struct fore_mount *mount = &plan->mount;

    plan->options = (struct fore_filesystem_options){
        .mount = mount,
        .folder = arguments->operands.items[1],
        .allow_other = arguments_text(arguments, ALLOW_OTHER) != NULL,
        .direct_io = arguments_text(arguments, DIRECT_IO) != NULL,
        .space = {&plan->settings, FORE_SIZE_DEFAULT, &plan->counters, &observer, NULL},
    };

    enum fore_status status = fore_url_normalize(arguments->operands.items[0], &mount->url, error);
    if (status != FORE_OK)
        return status;

    mount->name = "mount";
    mount->fresh_for_ns = fore_mount_default_freshness_ns(mount->url);
    status = choose_writes(arguments, mount, error);

    if (status == FORE_OK && arguments_text(arguments, COLD_STORE) != NULL)
        status = fore_mount_set_cold_store(mount, arguments_text(arguments, COLD_STORE), error);
    if (status == FORE_OK)
        status = arguments_number(&mount_command, arguments, FRESH_FOR, fore_duration_parse, 0,
                                  &mount->fresh_for_ns, error);
    if (status == FORE_OK)
        status = arguments_number(&mount_command, arguments, CACHE_SIZE, fore_size_parse, 0,
                                  &plan->settings.cache_size_bytes, error);
    if (status == FORE_OK)
        status = arguments_number(&mount_command, arguments, MEMORY, fore_size_parse, 1,
                                  &plan->options.space.memory_bytes, error);
    if (status == FORE_OK)
        status = fore_settings_set_cache_dir(&plan->settings, arguments_text(arguments, CACHE_DIR),
                                             error);
    return status;
}

static void announce(const struct fore_mount *mount, const struct fore_filesystem_info *info,
                     bool json)
{
    static const char *const names[] = {[FORE_WRITES_THROUGH] = "write-through",
                                        [FORE_WRITES_BACK] = "write-back",
                                        [FORE_WRITES_NONE] = "read-only"};
    struct fore_url_text url = fore_url_show(mount->url);

    if (json) {
        json_t *report =
            json_pack("{s:o, s:o, s:s, s:f, s:I, s:i}", "url", fore_json_text(url.text), "dir",
                      fore_json_text(info->point), "mode", names[mount->writes],
                      "fresh_for_seconds", fore_seconds(mount->fresh_for_ns), "read_ahead_bytes",
                      (json_int_t)info->read_ahead_bytes, "pid", getpid());

        json_dumpf(report, stdout, JSON_REAL_PRECISION(9));
        json_decref(report);
        putchar('\n');
    } else {
        fputs("mounted ", stdout);
        terminal_print_text(stdout, url.text);
        fputs(" at ", stdout);
        terminal_print_text(stdout, info->point);
        printf(", %s; Ctrl-C unmounts it\n", names[mount->writes]);
    }
    fflush(stdout);
}

static enum fore_status serve(const struct plan *plan, bool json, struct fore_error *error)
{
    struct fore_filesystem *filesystem;

    signal(SIGPIPE, SIG_IGN);
    allow_many_descriptors();

    enum fore_status status = fore_filesystem_open(&plan->options, &filesystem, error);
    if (status != FORE_OK)
        return status;

    take_signals();

    if (!was_interrupted_while_starting()) {
        announce(&plan->mount, fore_filesystem_describe(filesystem), json);

        while (!asked_to_end && fore_filesystem_is_mounted(filesystem))
            fore_sleep(WATCH_PERIOD_NS);
    }

    terminal_restart_clock();
    return fore_filesystem_close(filesystem, error);
}

static enum fore_status run(const struct arguments *arguments, bool *misused,
                            struct fore_error *error)
{
    struct plan *plan = calloc(1, sizeof *plan);

    if (plan == NULL)
        return fore_fail_memory(error);

    enum fore_status status = fore_settings_load(&plan->settings, error);

    if (status == FORE_OK) {
        status = parse(arguments, plan, error);
        *misused = status != FORE_OK;
    }
    if (status == FORE_OK)
        status = serve(plan, arguments->json, error);

    free(plan->mount.url);
    free(plan);
    return status;
}

const struct command mount_command = {
    .name = "mount",
    .operands = "URL DIR",
    .summary = "Show a bucket or a folder as a cached file system, until Ctrl-C.",
    .least_operands = 2,
    .most_operands = 2,
    .options =
        {
            [READ_ONLY] = {"read-only", NULL, "refuse every change"},
            [WRITE_BACK] = {"write-back", NULL,
                            "close and fsync wait for the local buffer, not for the origin"},
            [FRESH_FOR] = {"fresh-for", "DURATION",
                           "how long a change at the origin may go unseen (60s; 1s for a folder)"},
            [CACHE_DIR] = {"cache-dir", "DIR", "the cache folder"},
            [CACHE_SIZE] = {"cache-size", "SIZE", "the most that it holds; 0 turns it off"},
            [MEMORY] = {"memory", "SIZE", "the cache in RAM, beside the kernel's own"},
            [ALLOW_OTHER] = {"allow-other", NULL, "let other users in, as permissions allow"},
            [DIRECT_IO] = {"direct-io", NULL, "read past the kernel's page cache, for large reads"},
            [COLD_STORE] = {"cold-store", "URL", "where lifecycle rules have moved objects to"},
        },
    .run = run,
};
