/* The table of jobs and the history, on a clock that the test turns. */

#include "support/check.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "server/jobs.h"

#define THREADS 8
#define ROUNDS 3000

static uint64_t seconds(uint64_t count)
{
    return count * FORE_SECOND_NS;
}

static int open_jobs(void **state)
{
    *state = fore_jobs_open();
    return *state == NULL;
}

static int close_jobs(void **state)
{
    fore_jobs_close(*state);
    return 0;
}

static void request(struct fore_jobs *jobs, const char *name, uint64_t now_ns)
{
    struct fore_job_watch *job = fore_jobs_hold(jobs, name);

    fore_job_add(job, &(struct fore_traffic){.values[FORE_REQUESTS] = 1});
    fore_job_release(job, now_ns);
}

static struct fore_job_figures look_up(struct fore_jobs *jobs, const char *name, uint64_t now_ns)
{
    struct fore_job_figures found = {0};
    struct fore_buffer list = {0};

    fore_jobs_read(jobs, now_ns, &list);

    for (size_t i = 0; i < FORE_ITEM_COUNT(list, struct fore_job_figures); i++) {
        if (strcmp(FORE_ITEMS(list, struct fore_job_figures)[i].name, name) == 0)
            found = FORE_ITEMS(list, struct fore_job_figures)[i];
    }

    fore_buffer_fini(&list);
    return found;
}

static uint64_t requests_of(struct fore_jobs *jobs, const char *name)
{
    return look_up(jobs, name, 0).traffic.values[FORE_REQUESTS];
}

static void overlapping_waits_count_once_and_while_they_last(void **state)
{
    struct fore_job_watch *job = fore_jobs_hold(*state, "train");

    fore_job_note_wait(job, true, seconds(10));
    fore_job_note_wait(job, true, seconds(12));
    assert_int_equal(look_up(*state, "train", seconds(13)).wait_ns, seconds(3));
    assert_int_equal(look_up(*state, "train", seconds(13)).waiting, 2);

    fore_job_note_wait(job, false, seconds(14));
    fore_job_note_wait(job, false, seconds(15));
    assert_int_equal(look_up(*state, "train", seconds(50)).wait_ns, seconds(5));

    /* The wait's end was timed before a reading, and noted after it. */
    fore_job_note_wait(job, true, seconds(60));
    assert_int_equal(look_up(*state, "train", seconds(63)).wait_ns, seconds(8));
    fore_job_note_wait(job, false, seconds(62));
    assert_int_equal(look_up(*state, "train", seconds(70)).wait_ns, seconds(8));
}

static void a_name_is_cut_between_characters_and_made_text(void **state)
{
    char name[FORE_NAME_BYTES_MAX + 8] = "";

    request(*state, "a\nb\xff\xc2\x9b\xc3\xa9\xe2\x82", 0);
    assert_int_equal(requests_of(*state, "a?b???\xc3\xa9??"), 1);

    memset(name, 'x', FORE_NAME_BYTES_MAX - 1);
    memcpy(name + FORE_NAME_BYTES_MAX - 1, "\xc3\xa9z", sizeof "\xc3\xa9z");
    request(*state, name, 0);

    name[FORE_NAME_BYTES_MAX - 1] = '\0';
    assert_int_equal(requests_of(*state, name), 1);
}

static void a_full_table_sums_new_jobs_until_idle_ones_go(void **state)
{
    struct fore_job_watch *held = fore_jobs_hold(*state, "held");
    char name[32];

    for (unsigned i = 1; i < FORE_JOBS_MAX + 5; i++) {
        snprintf(name, sizeof name, "job-%u", i);
        request(*state, name, i);
    }

    fore_jobs_sample(*state, 1, FORE_JOB_IDLE_MIN_NS / 2);
    request(*state, "late", 0);
    assert_int_equal(requests_of(*state, FORE_OTHERS_NAME), 6);

    fore_jobs_sample(*state, 2, 2 * FORE_JOB_IDLE_MIN_NS);
    request(*state, "late", 0);
    assert_int_equal(requests_of(*state, "late"), 1);
    assert_int_equal(requests_of(*state, "job-1"), 0);
    assert_int_equal(requests_of(*state, "job-100"), 1);

    fore_jobs_sample(*state, 3, 2 * FORE_JOB_IDLE_MAX_NS);
    assert_int_equal(requests_of(*state, "job-100"), 0);
    assert_string_equal(look_up(*state, "held", 0).name, "held");
    fore_job_release(held, 0);
}

static void the_trend_has_the_jobs_that_waited_longest(void **state)
{
    struct fore_trend *trend = test_malloc(sizeof *trend);
    char name[32];

    for (unsigned i = 0; i < 20; i++) {
        unsigned wait_ns = i * 7 % 20;

        snprintf(name, sizeof name, "%u", wait_ns);
        struct fore_job_watch *job = fore_jobs_hold(*state, name);

        fore_job_note_wait(job, true, 0);
        fore_job_note_wait(job, false, wait_ns);
    }

    for (uint64_t tick = 1; tick <= 5; tick++)
        fore_jobs_sample(*state, tick, seconds(tick));

    fore_jobs_read_trend(*state, 5, 60, trend);
    assert_int_equal(trend->job_count, FORE_TREND_JOBS_MAX);
    for (size_t i = 0; i < trend->job_count; i++)
        assert_int_equal(strtoul(trend->jobs[i].name, NULL, 10), 19 - i);

    fore_jobs_read_trend(*state, 5, 3, trend);
    assert_int_equal(trend->job_count, 0);
    test_free(trend);
}

static void check_rows(const struct fore_chronicle *history, uint64_t newest, uint64_t span)
{
    uint64_t rows[FORE_CHRONICLE_ROWS_MAX];
    uint64_t step = fore_chronicle_step(newest, span);
    size_t count = fore_chronicle_read(history, newest, span, rows);
    uint64_t oldest = newest - fore_min(newest, span);

    assert_in_range(count, 2, FORE_CHRONICLE_ROWS_MAX);
    assert_true(rows[0] <= oldest && rows[0] + step > oldest);
    assert_int_equal(rows[count - 1], newest);
    assert_in_range(newest - rows[count - 2], step, 2 * step - 1);

    for (size_t i = 1; i + 1 < count; i++)
        assert_int_equal(rows[i], rows[i - 1] + step);
}

static void history_covers_each_span_over_three_days(void **state)
{
    static const uint64_t spans[] = {1, 60, 600, 601, 7200, 7201, FORE_CHRONICLE_TICKS_MAX};
    struct fore_chronicle *history = fore_chronicle_open(sizeof(uint64_t));

    (void)state;

    for (uint64_t tick = 1; tick < 3 * FORE_CHRONICLE_TICKS_MAX; tick++) {
        fore_chronicle_add(history, tick, &tick);

        for (size_t i = 0; i < FORE_COUNT_OF(spans) && (tick < 700 || tick % 997 == 0); i++)
            check_rows(history, tick, spans[i]);
    }

    fore_chronicle_close(history);
}

static void *work(void *jobs)
{
    char name[32];

    for (unsigned i = 0; i < ROUNDS; i++) {
        snprintf(name, sizeof name, "job-%u", i % (2 * FORE_JOBS_MAX));
        struct fore_job_watch *passing = fore_jobs_hold(jobs, name);

        fore_job_note_wait(passing, true, i);
        fore_job_note_wait(passing, false, i + 1);
        fore_job_release(passing, 0);
        request(jobs, "steady", 0);
    }

    return NULL;
}

static void no_request_is_lost_while_jobs_come_and_go(void **state)
{
    struct fore_job_watch *steady = fore_jobs_hold(*state, "steady");
    pthread_t threads[THREADS];

    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, work, *state), 0);

    for (uint64_t tick = 1; tick < 300; tick++)
        fore_jobs_sample(*state, tick, FORE_JOB_IDLE_MAX_NS);

    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);

    assert_int_equal(requests_of(*state, "steady"), THREADS * ROUNDS);
    fore_job_release(steady, 0);
}

static void the_sum_of_outcomes_outlasts_its_jobs(void **state)
{
    struct fore_job_watch *first = fore_jobs_hold(*state, "first");
    struct fore_job_watch *second = fore_jobs_hold(*state, "second");

    fore_job_note_outcome(first, FORE_VENUE_NODE, 30);
    fore_job_note_outcome(first, FORE_OUTCOME_FATAL_ERROR, 0);
    fore_job_note_outcome(second, FORE_VENUE_NODE, 12);
    fore_job_release(first, 0);
    fore_jobs_sample(*state, 1, FORE_JOB_IDLE_MAX_NS);

    struct fore_outcomes of_first = look_up(*state, "first", 0).outcomes;
    struct fore_outcomes of_second = look_up(*state, "second", 0).outcomes;
    struct fore_outcomes sum = fore_jobs_sum_outcomes(*state);

    assert_true(fore_outcomes_are_empty(&of_first));
    assert_int_equal(of_second.samples[FORE_VENUE_NODE], 1);
    assert_int_equal(of_second.cpu_ns, 12);
    assert_int_equal(sum.samples[FORE_VENUE_NODE], 2);
    assert_int_equal(sum.samples[FORE_OUTCOME_FATAL_ERROR], 1);
    assert_int_equal(sum.cpu_ns, 42);
    fore_job_release(second, 0);
}

#define jobs_test(test) cmocka_unit_test_setup_teardown(test, open_jobs, close_jobs)

int main(void)
{
    const struct CMUnitTest tests[] = {
        jobs_test(overlapping_waits_count_once_and_while_they_last),
        jobs_test(a_name_is_cut_between_characters_and_made_text),
        jobs_test(a_full_table_sums_new_jobs_until_idle_ones_go),
        jobs_test(the_trend_has_the_jobs_that_waited_longest),
        jobs_test(no_request_is_lost_while_jobs_come_and_go),
        jobs_test(the_sum_of_outcomes_outlasts_its_jobs),
        cmocka_unit_test(history_covers_each_span_over_three_days),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
