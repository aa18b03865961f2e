/* The log. Each kind of warning or error has its own allowance, so that a flood of one hides no
 * other. The next line of a kind says how many were left out. */

#include "server/log.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/clock.h"

#define PERIOD_NS (10 * FORE_SECOND_NS)
#define LINES_PER_PERIOD 100
#define KINDS_MAX 32

struct allowance {
    char event[48];
    uint64_t began_ns;
    uint64_t written;
    uint64_t suppressed;
};

static _Atomic enum fore_log_level least_level = FORE_LOG_INFO;

static struct {
    pthread_mutex_t lock;
    struct allowance allowances[KINDS_MAX];
} shared = {.lock = PTHREAD_MUTEX_INITIALIZER};

void fore_log_set_level(enum fore_log_level least)
{
    least_level = least;
}

/* Kinds beyond the table share its last place. */
static struct allowance *allowance_of(const char *event)
{
    struct allowance *allowance = shared.allowances;

    while (allowance < &shared.allowances[KINDS_MAX - 1] && allowance->event[0] != 0 &&
           strcmp(allowance->event, event) != 0)
        allowance++;

    snprintf(allowance->event, sizeof allowance->event, "%s", event);
    return allowance;
}

static bool admit(const char *event, uint64_t *suppressed)
{
    pthread_mutex_lock(&shared.lock);

    struct allowance *allowance = allowance_of(event);
    uint64_t now_ns = fore_now_ns();

    if (now_ns - allowance->began_ns >= PERIOD_NS) {
        allowance->began_ns = now_ns;
        allowance->written = 0;
    }

    bool admitted = allowance->written < LINES_PER_PERIOD;

    *suppressed = allowance->suppressed;
    allowance->suppressed = admitted ? 0 : allowance->suppressed + 1;
    allowance->written += admitted;

    pthread_mutex_unlock(&shared.lock);
    return admitted;
}

static json_t *present_time(void)
{
    struct timespec now = fore_timespec(fore_wall_ns());
    struct tm parts;
    char text[32];

    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &parts));
    return json_sprintf("%s.%03ldZ", text, now.tv_nsec / (long)FORE_MILLISECOND_NS);
}

static int collect(const char *text, size_t length, void *line)
{
    fore_buffer_append(line, text, length);
    return 0;
}

static void write_line(const json_t *entry)
{
    struct fore_buffer line = {0};
    size_t flags = JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9);
    bool whole = json_dump_callback(entry, collect, &line, flags) == 0;

    fore_buffer_append(&line, "\n", 1);

    /* Standard error has no buffer, and its lock keeps long lines apart. */
    if (whole && !line.failed)
        fwrite(line.data, 1, line.length, stderr);
    fore_buffer_fini(&line);
}

void fore_log(enum fore_log_level level, const char *event, json_t *members)
{
    static const char *const names[] = {"info", "warning", "error"};
    uint64_t suppressed = 0;

    if (level >= least_level && (level == FORE_LOG_INFO || admit(event, &suppressed))) {
        json_t *entry = json_pack("{s:o, s:s, s:s}", "time", present_time(), "level", names[level],
                                  "event", event);

        json_object_update_missing(entry, members);
        if (suppressed > 0)
            json_object_set_new(entry, "suppressed", json_integer((json_int_t)suppressed));

        write_line(entry);
        json_decref(entry);
    }
    json_decref(members);
}

static void log_warning(void *context, const char *message)
{
    (void)context;
    fore_log(FORE_LOG_WARNING, "warning", json_pack("{s:o}", "message", fore_json_text(message)));
}

const struct fore_observer fore_log_observer = {
    .size = sizeof fore_log_observer,
    .warn = log_warning,
};
