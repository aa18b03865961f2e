/* NCCL Inspector logs, whose lines know only their process and their communicator. */

#include "support/check.h"

#include "evidence/inspector.h"
#include "evidence/job_assembly.h"

#define US INT64_C(1000)

#define GATHER "\"coll_perf\":{\"coll\":\"AllGather\",\"coll_sn\":4,\"coll_exec_time_us\":9}"
#define REDUCE                                                                        \
    "\"coll_perf\":{\"coll\":\"AllReduce\",\"coll_sn\":4,\"coll_msg_size_bytes\":64," \
    "\"coll_exec_time_us\":50,\"event_trace_ts\":{\"coll_start_ts\":90,"              \
    "\"kernel_events\":[{\"kernel_start_ts\":120},{\"kernel_start_ts\":100}]}}"
#define SEND "\"p2p_perf\":{\"p2p\":\"Send\",\"p2p_sn\":7,\"p2p_peer\":1,\"p2p_exec_time_us\":5}"
#define RECEIVE "\"p2p_perf\":{\"p2p\":\"Recv\",\"p2p_sn\":2,\"p2p_peer\":0,\"p2p_exec_time_us\":5}"

struct line {
    const char *machine;
    int pid;
    const char *communicator;
    int place;
    int width;
    const char *performance;
};

static struct fore_job *job_of(const struct line *lines)
{
    struct fore_job_builder builder = {0};
    struct fore_buffer text = {0};
    struct fore_buffer inspections = {0};
    struct fore_job *job;
    struct fore_error error;

    for (const struct line *line = lines; line->machine != NULL; line++)
        fore_buffer_print(&text,
                          "{\"header\":{\"id\":\"%s\",\"rank\":%d,\"n_ranks\":%d},\"metadata\":{"
                          "\"inspector_output_format_version\":\"v4.0\",\"dump_timestamp_us\":%d,"
                          "\"hostname\":\"%s\",\"pid\":%d},%s}\n",
                          line->communicator, line->place, line->width, 1000 + (int)(line - lines),
                          line->machine, line->pid, line->performance);
    fore_buffer_print(&text, "{\"header\":{\"id\":\"0x");

    struct fore_byte_window window = fore_byte_window_of(fore_buffer_view(&text));
    struct fore_evidence_file file = {"a-pid1.log", "a-pid1.log", FORE_NO_RANK, 0};

    assert_ptr_equal(fore_evidence_reader_find(&file, fore_buffer_view(&text)),
                     &fore_inspector_reader);
    assert_fails(fore_inspections_parse(&window, &builder, &inspections, &error), FORE_CORRUPT, "");
    assert_ok(fore_inspections_add(&inspections, &builder, &error));

    assert_ok(fore_job_open("logs", FORE_SOURCE_INSPECTOR, &job, &error));
    assert_ok(fore_job_take(job, &builder, &error));
    assert_ok(fore_job_read_all(job, &error));

    fore_buffer_fini(&text);
    fore_buffer_fini(&inspections);
    return job;
}

static const struct fore_operation *operation_of(const struct fore_job *job, uint32_t rank,
                                                 size_t place)
{
    const struct fore_buffer *operations = &fore_job_rank(job, rank)->operations;

    assert_true(place < FORE_ITEM_COUNT(*operations, struct fore_operation));
    return &FORE_ITEMS(*operations, struct fore_operation)[place];
}

static const char *machine_of(const struct fore_job *job, uint32_t rank)
{
    return fore_job_word(job, fore_job_rank(job, rank)->machine);
}

static void the_widest_communicator_gives_the_ranks(void **state)
{
    (void)state;

    struct fore_job *job = job_of((const struct line[]){
        {"a", 7, "pair", 0, 2, SEND},
        {"a", 7, "all", 2, 3, REDUCE},
        {"a", 7, "all", 2, 3, GATHER},
        {"b", 7, "pair", 1, 2, RECEIVE},
        {"b", 7, "all", 0, 3, REDUCE},
        {"b", 8, "all", 1, 3, REDUCE},
        {0},
    });
    const struct fore_operation *reduce = operation_of(job, 2, 0);

    assert_int_equal(fore_job_world_size(job), 3);
    assert_string_equal(machine_of(job, 0), "b");
    assert_string_equal(machine_of(job, 2), "a");

    assert_int_equal(reduce->start_ns, 100 * US);
    assert_int_equal(reduce->end_ns, 150 * US);
    assert_int_equal(reduce->bytes, 64);
    assert_int_equal(reduce->group, operation_of(job, 1, 0)->group);
    assert_int_equal(FORE_ITEM_COUNT(fore_job_group(job, reduce->group)->members, uint32_t), 3);

    /* The gather has the same number, but is another operation. */
    assert_int_equal(operation_of(job, 2, 1)->end_ns, 1002 * US);
    assert_int_not_equal(operation_of(job, 2, 1)->group, reduce->group);

    assert_int_equal(operation_of(job, 2, 2)->peer, 0);
    assert_int_equal(operation_of(job, 0, 1)->peer, 2);
    assert_int_equal(operation_of(job, 0, 1)->sequence, operation_of(job, 2, 2)->sequence);
    fore_job_close(job);
}

static void without_one_they_follow_the_machines(void **state)
{
    (void)state;

    struct fore_job *job = job_of((const struct line[]){
        {"n10", 1, "x", 0, 2, SEND},
        {"n10", 1, "x", 0, 2, SEND},
        {"n9", 1, "x", 1, 2, RECEIVE},
        {"n9", 2, "y", 0, 2, REDUCE},
        {"n10", 2, "y", 1, 2, REDUCE},
        {0},
    });

    assert_string_equal(machine_of(job, 1), "n9");
    assert_non_null(strstr(fore_job_caveats(job)->items[0], "may not be the job's own"));

    /* One receive is lost, so neither send is known to be the other's. */
    assert_int_equal(operation_of(job, 0, 0)->peer, 2);
    assert_int_not_equal(operation_of(job, 0, 0)->sequence, operation_of(job, 2, 0)->sequence);
    fore_job_close(job);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_widest_communicator_gives_the_ranks),
        cmocka_unit_test(without_one_they_follow_the_machines),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
