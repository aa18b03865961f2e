/* The access log: its format, and how its writers share the file and live with trouble. */

#include "support/check.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/thread.h"
#include "cache/recorder.h"
#include "cache/recorder_file.h"
#include "format/trace.h"

#define PLAN (UINT64_MAX - 1)
#define START_NS (UINT64_C(1798895045) * FORE_SECOND_NS)
#define HEADER_BYTES (sizeof FORE_ACCESS_LOG_HEADER - 1)

static struct fore_settings settings;
static struct fore_error warning;
static atomic_int warning_count;

static void on_warning(void *context, const char *message)
{
    (void)context;
    fore_error_format(&warning, "%s", message);
    warning_count++;
}

static const char *name_log(void **state, const char *name)
{
    snprintf(settings.access_log, sizeof settings.access_log, "%s/%s", (char *)*state, name);
    settings.access_log_bytes = FORE_GIB;
    warning_count = 0;
    return settings.access_log;
}

static struct fore_recorder *open_recorder(void)
{
    static const struct fore_observer observer = {sizeof observer, .warn = on_warning};
    struct fore_recorder *recorder;
    struct fore_error error;

    assert_ok(fore_recorder_open(&settings, &observer, &recorder, &error));
    return recorder;
}

static void note_reads(struct fore_recorder *recorder, uint64_t writer, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        fore_recorder_note(recorder, &(struct fore_access){FORE_ACCESS_READ,
                                                           START_NS + i,
                                                           {{writer, i}, 100},
                                                           10,
                                                           .next_tick = FORE_TICK_NEVER});
}

static void record_reads(uint64_t writer, uint64_t count)
{
    struct fore_recorder *recorder = open_recorder();

    note_reads(recorder, writer, count);
    fore_recorder_close(recorder);
}

static struct fore_buffer content_of(const char *path)
{
    struct fore_buffer content = {0};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);

    assert_int_equal(fore_file_read_whole(descriptor, FORE_GIB, &content), 0);
    close(descriptor);
    return content;
}

/* Only its totals can be used. */
static struct fore_trace totals_of(const char *path)
{
    struct fore_trace_options options = fore_trace_options_default(FORE_BLOCK_BYTES);
    struct fore_buffer content = content_of(path);
    struct fore_trace trace;
    struct fore_error error;

    assert_memory_equal(content.data, FORE_ACCESS_LOG_HEADER, HEADER_BYTES);
    assert_null(strstr(fore_buffer_text(&content) + 1, "time"));
    assert_ok(fore_trace_parse(fore_buffer_view(&content), &options, &trace, &error));

    fore_trace_fini(&trace);
    fore_buffer_fini(&content);
    return trace;
}

static void await_lines(const char *path)
{
    struct stat file;

    while (stat(path, &file) != 0 || (size_t)file.st_size <= HEADER_BYTES)
        fore_sleep(FORE_MILLISECOND_NS);
}

static void the_golden_log_is_written_again_from_what_is_read_of_it(void **state)
{
    struct fore_trace_options options = fore_trace_options_default(FORE_BLOCK_BYTES);
    struct fore_buffer golden = content_of(GOLDEN "/access-log-v1.csv");
    struct fore_buffer again = {0};
    struct fore_trace trace;
    struct fore_error error;

    (void)state;
    assert_ok(fore_trace_parse(fore_buffer_view(&golden), &options, &trace, &error));
    fore_buffer_print(&again, FORE_ACCESS_LOG_HEADER);

    for (size_t i = 0; i < FORE_ITEM_COUNT(trace.rows, struct fore_trace_row); i++) {
        struct fore_trace_row row = FORE_ITEMS(trace.rows, struct fore_trace_row)[i];
        struct fore_trace_object object =
            FORE_ITEMS(trace.objects, struct fore_trace_object)[row.object];
        struct fore_logged_access access = {
            row.event,
            row.time_ns,
            object.key,
            object.size_bytes,
            row.event == FORE_EVENT_READ ? row.read_bytes : 0,
            row.next_tick,
            FORE_ITEMS(trace.plans, struct fore_logged_plan)[row.plan],
            i == 2 ? trace.lost_accesses : 0};

        fore_access_log_append(&again, &access);
    }
    assert_string_equal(fore_buffer_text(&again), fore_buffer_text(&golden));

    fore_trace_fini(&trace);
    fore_buffer_fini(&again);
    fore_buffer_fini(&golden);
}

static void an_access_is_a_line_in_a_private_file(void **state)
{
    const char *path = name_log(state, "new/folder/log.csv");
    struct fore_recorder *recorder = open_recorder();
    struct stat file;

    fore_recorder_note(
        recorder, &(struct fore_access){
                      FORE_ACCESS_READ, START_NS + 7, {{1, 255}, 900}, 40, 1280, PLAN, 640, 2.5});
    fore_recorder_close(recorder);

    struct fore_buffer content = content_of(path);

    assert_string_equal(fore_buffer_text(&content), FORE_ACCESS_LOG_HEADER
                        "1798895045.000000007,000000000000000100000000000000ff,"
                        "900,read,40,1280,18446744073709551614,640,2.500000,,1\n");
    assert_int_equal(stat(path, &file), 0);
    assert_int_equal(file.st_mode & 0777, 0600);
    fore_buffer_fini(&content);
}

static void writers_share_one_header_and_keep_their_lines_whole(void **state)
{
    const char *path = name_log(state, "log.csv");
    struct fore_recorder *recorders[6];

    for (size_t i = 0; i < FORE_COUNT_OF(recorders); i++)
        recorders[i] = open_recorder();
    for (size_t i = 0; i < FORE_COUNT_OF(recorders); i++)
        note_reads(recorders[i], i, 9000);
    for (size_t i = 0; i < FORE_COUNT_OF(recorders); i++)
        fore_recorder_close(recorders[i]);

    struct fore_trace trace = totals_of(path);

    assert_int_equal(trace.reads, 54000);
    assert_int_equal(trace.blocks, 54000);
    assert_int_equal(trace.cut_rows + (uint64_t)warning_count, 0);
}

static void a_full_log_is_renamed(void **state)
{
    const char *path = name_log(state, "log.csv");
    char older[PATH_MAX + 2];
    struct stat file;

    settings.access_log_bytes = FORE_MIB;
    snprintf(older, sizeof older, "%s.1", path);
    record_reads(1, 20000);

    assert_int_equal(totals_of(older).reads + totals_of(path).reads, 20000);
    assert_int_equal(stat(older, &file), 0);
    assert_in_range(file.st_size, FORE_MIB / 2, FORE_MIB);
}

static void a_log_that_is_moved_or_emptied_starts_again(void **state)
{
    const char *path = name_log(state, "log.csv");
    struct fore_recorder *recorder = open_recorder();
    char moved[PATH_MAX + 2];

    snprintf(moved, sizeof moved, "%s.0", path);
    note_reads(recorder, 1, 1);
    await_lines(path);
    assert_int_equal(rename(path, moved), 0);

    note_reads(recorder, 2, 1);
    await_lines(path);
    assert_int_equal(truncate(path, 0), 0);

    note_reads(recorder, 3, 5);
    fore_recorder_close(recorder);

    assert_int_equal(totals_of(moved).reads, 1);
    assert_int_equal(totals_of(path).reads, 5);
}

static void a_line_or_header_that_was_cut_spoils_no_other(void **state)
{
    const char *path = name_log(state, "log.csv");

    record_reads(1, 1);
    assert_int_equal(truncate(path, 10), 0);
    record_reads(2, 1);
    assert_int_equal(truncate(path, HEADER_BYTES + 55), 0);
    record_reads(3, 4);

    assert_int_equal(totals_of(path).reads, 4);
    assert_int_equal(totals_of(path).cut_rows, 1);
}

static void what_finds_no_room_is_dropped_and_counted(void **state)
{
    const char *path = name_log(state, "log.csv");
    int held = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

    assert_int_equal(flock(held, LOCK_EX), 0);

    struct fore_recorder *recorder = open_recorder();

    note_reads(recorder, 1, 100000);
    close(held);
    fore_recorder_close(recorder);

    struct fore_trace trace = totals_of(path);

    assert_true(trace.lost_accesses > 0);
    assert_int_equal(trace.reads + trace.lost_accesses, 100000);
    assert_int_equal(warning_count, 1);
    assert_non_null(strstr(warning.message, "some are left out"));
}

static void another_file_is_left_alone_with_one_warning(void **state)
{
    const char *path = name_log(state, "labels.csv");
    int descriptor = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

    assert_int_equal(fore_file_write(descriptor, "name,label\n", 11, 0), 0);
    close(descriptor);
    record_reads(1, 10000);

    struct fore_buffer content = content_of(path);

    assert_string_equal(fore_buffer_text(&content), "name,label\n");
    assert_int_equal(warning_count, 1);
    assert_non_null(strstr(warning.message, "labels.csv: it holds something other than"));
    fore_buffer_fini(&content);
}

static void pipes_and_links_are_refused(void **state)
{
    struct fore_view line = fore_view_of_text("\n");
    struct fore_error error;

    assert_int_equal(mkfifo(name_log(state, "pipe"), 0600), 0);
    assert_fails(fore_recorder_file_append(settings.access_log, FORE_MIB, line, &error),
                 FORE_INVALID, "not a plain file");

    assert_int_equal(symlink("elsewhere", name_log(state, "link")), 0);
    assert_fails(fore_recorder_file_append(settings.access_log, FORE_MIB, line, &error),
                 FORE_INVALID, "it is a link");
}

static void a_child_of_fork_repeats_nothing_and_does_not_hang(void **state)
{
    const char *path = name_log(state, "log.csv");
    struct fore_recorder *recorder = open_recorder();
    int outcome = -1;

    note_reads(recorder, 1, 7);

    pid_t child = fork();

    if (child == 0) {
        note_reads(recorder, 2, 7);
        fore_recorder_close(recorder);
        _exit(0);
    }

    waitpid(child, &outcome, 0);
    fore_recorder_close(recorder);

    assert_int_equal(outcome, 0);
    assert_int_equal(totals_of(path).reads, 7);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_golden_log_is_written_again_from_what_is_read_of_it),
        scratch_test(an_access_is_a_line_in_a_private_file),
        scratch_test(writers_share_one_header_and_keep_their_lines_whole),
        scratch_test(a_full_log_is_renamed),
        scratch_test(a_log_that_is_moved_or_emptied_starts_again),
        scratch_test(a_line_or_header_that_was_cut_spoils_no_other),
        scratch_test(what_finds_no_room_is_dropped_and_counted),
        scratch_test(another_file_is_left_alone_with_one_warning),
        scratch_test(pipes_and_links_are_refused),
        scratch_test(a_child_of_fork_repeats_nothing_and_does_not_hang),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
