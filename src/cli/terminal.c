/* Progress, warnings and signals for the command. */

#include "cli/terminal.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/numbers.h"
#include "base/units.h"

#define BAR_WIDTH 24
#define BAR_PERIOD_NS (100 * FORE_MILLISECOND_NS)
#define LINE_PERIOD_NS (5 * FORE_SECOND_NS)

static volatile sig_atomic_t stop_signal;

static struct {
    bool draws_bars;
    bool bar_is_showing;
    uint64_t started_ns;
    uint64_t shown_ns;
} display;

static void on_signal(int number)
{
    stop_signal = number;
}

static bool on_interrupted(void *context)
{
    (void)context;
    return stop_signal != 0;
}

void terminal_restart_clock(void)
{
    display.started_ns = fore_now_ns();
    display.shown_ns = display.started_ns;
}

void terminal_clear(void)
{
    if (display.bar_is_showing)
        fputs("\r\033[K", stderr);
    display.bar_is_showing = false;
}

void terminal_print_text(FILE *stream, const char *text)
{
    for (; *text != 0; text++) {
        unsigned char letter = (unsigned char)*text;

        if (letter < ' ' || letter == 0x7f)
            fprintf(stream, "\\x%02x", letter);
        else
            fputc(letter, stream);
    }
}

static void on_warning(void *context, const char *message)
{
    (void)context;
    terminal_clear();
    fputs("warning: ", stderr);
    terminal_print_text(stderr, message);
    fputc('\n', stderr);
}

static void describe_progress(const struct fore_progress *progress, double seconds,
                              struct fore_buffer *line)
{
    fore_buffer_print(line, "%s ", progress->action);

    if (progress->total_bytes > 0) {
        uint64_t done = fore_min(progress->done_bytes, progress->total_bytes);
        int filled = (int)fore_scale(done, BAR_WIDTH, progress->total_bytes);

        if (display.draws_bars)
            fore_buffer_print(line, "[%-*.*s] ", BAR_WIDTH, filled, "########################");
        fore_buffer_print(line, "%" PRIu64 "%%, ", fore_scale(done, 100, progress->total_bytes));
    }

    if (progress->samples > 0)
        fore_buffer_print(line, "%" PRIu64 " samples, ", progress->samples);

    fore_buffer_print(line, "%s, %s/s", fore_size_format(progress->done_bytes).text,
                      fore_size_format((uint64_t)((double)progress->done_bytes / seconds)).text);
}

/* A line that wraps cannot be drawn over. */
static int line_width(void)
{
    struct winsize window;

    return ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 1 ? window.ws_col - 1
                                                                               : 79;
}

static void on_progress(void *context, const struct fore_progress *progress)
{
    uint64_t now_ns = fore_now_ns();
    uint64_t period_ns = display.draws_bars ? BAR_PERIOD_NS : LINE_PERIOD_NS;
    struct fore_buffer line = {0};

    (void)context;
    if (!progress->finished && now_ns - display.shown_ns < period_ns)
        return;

    describe_progress(progress, fore_seconds(now_ns - display.started_ns + 1), &line);
    terminal_clear();

    display.shown_ns = now_ns;
    display.bar_is_showing = display.draws_bars && !progress->finished;

    if (display.bar_is_showing)
        fprintf(stderr, "%.*s", line_width(), fore_buffer_text(&line));
    else
        fprintf(stderr, "%s\n", fore_buffer_text(&line));
    fore_buffer_fini(&line);
}

void terminal_open(void)
{
    static const struct fore_observer observer = {sizeof observer, NULL, on_interrupted, on_warning,
                                                  on_progress};
    struct sigaction once = {.sa_handler = on_signal, .sa_flags = (int)SA_RESETHAND | SA_RESTART};
    const char *kind = getenv("TERM");

    display.draws_bars = isatty(STDERR_FILENO) && (kind == NULL || strcmp(kind, "dumb") != 0);
    terminal_restart_clock();

    sigaction(SIGINT, &once, NULL);
    sigaction(SIGTERM, &once, NULL);
    fore_observer_set(&observer);
}

void terminal_accept_stop(void)
{
    stop_signal = 0;
}

void terminal_close(void)
{
    terminal_clear();

    if (stop_signal != 0) {
        fflush(stdout);
        raise(stop_signal);
    }
}

void terminal_print_json(json_t *report)
{
    json_dumpf(report, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
    json_decref(report);
    putchar('\n');
}
