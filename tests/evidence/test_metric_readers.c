/* Metrics from tables, scrapes and Prometheus's answers. Each case spells out all that was read. */

#include "support/check.h"

#include "evidence/metric_range.h"
#include "evidence/metric_scrape.h"
#include "evidence/metric_table.h"
#include "evidence/metric_tidy.h"
#include "evidence/prometheus_query.h"
#include "format/exposition.h"

/* 2027-01-02 00:00:00, from which dated times are shown. */
#define MIDNIGHT 1798848000

typedef enum fore_status reader(const char *text, struct fore_metrics *metrics,
                                struct fore_texts *notes, struct fore_error *error);

static const char *path = "run/node7.csv";

static enum fore_status table(const char *text, struct fore_metrics *metrics,
                              struct fore_texts *notes, struct fore_error *error)
{
    return fore_metric_table_read(fore_view_of_text(text), path, metrics, notes, error);
}

static enum fore_status scrape(const char *text, struct fore_metrics *metrics,
                               struct fore_texts *notes, struct fore_error *error)
{
    struct fore_scrape whole = {fore_view_of_text(text), "here:9100", .seconds = 99};

    return fore_scrape_read(&whole, metrics, notes, error);
}

static enum fore_status range(const char *text, struct fore_metrics *metrics,
                              struct fore_texts *notes, struct fore_error *error)
{
    struct fore_byte_window window = fore_byte_window_of(fore_view_of_text(text));
    struct fore_range_answer answer = {"asked", "here", .notes = notes};

    return fore_range_read(&window, &answer, metrics, error);
}

static void show(const struct fore_metrics *metrics, struct fore_buffer *shown)
{
    for (size_t i = 0; i < fore_metrics_count(metrics); i++) {
        const struct fore_metric_series *series = fore_metrics_at(metrics, i);
        const struct fore_reading *readings = FORE_ITEMS(series->readings, struct fore_reading);

        fore_buffer_print(shown, "%s|%s|%s%s", series->metric, series->machine, series->part,
                          series->is_counter ? " counts" : "");

        for (size_t j = 0; j < FORE_ITEM_COUNT(series->readings, struct fore_reading); j++)
            fore_buffer_print(shown, " %g:%.9g",
                              readings[j].seconds - (readings[j].seconds < MIDNIGHT ? 0 : MIDNIGHT),
                              readings[j].value);
        fore_buffer_print(shown, "\n");
    }
}

static void check(reader *read, const char *text, const char *expected)
{
    struct fore_metrics raw = {0};
    struct fore_metrics tidy = {0};
    struct fore_texts notes = {0};
    struct fore_buffer shown = {0};
    struct fore_error error;

    assert_ok(read(text, &raw, &notes, &error));
    fore_metrics_settle(&raw);
    assert_ok(fore_metrics_tidy(&raw, &tidy, &error));

    show(&tidy, &shown);
    for (size_t i = 0; i < notes.count; i++)
        fore_buffer_print(&shown, "%s\n", notes.items[i]);
    assert_string_equal(fore_buffer_text(&shown), expected);

    fore_buffer_fini(&shown);
    fore_texts_fini(&notes);
    fore_metrics_fini(&tidy);
    fore_metrics_fini(&raw);
}

static void check_refusal(reader *read, const char *text, enum fore_status status,
                          const char *cause)
{
    struct fore_metrics metrics = {0};
    struct fore_texts notes = {0};
    struct fore_error error;

    assert_fails(read(text, &metrics, &notes, &error), status, cause);

    fore_texts_fini(&notes);
    fore_metrics_fini(&metrics);
}

static void test_order_and_forgetting(void **state)
{
    struct fore_metrics metrics = {0};
    struct fore_metric_series *series;
    struct fore_buffer shown = {0};
    struct fore_error error;

    (void)state;

    for (int i = 0; i < 1000; i++) {
        fore_buffer_clear(&shown);
        fore_buffer_print(&shown, "%d", i % 200);
        assert_ok(
            fore_metrics_series(&metrics, "m", fore_buffer_text(&shown), "", &series, &error));
        assert_ok(fore_series_add(series, i % 200 == 150 ? 13 - i / 200 % 3 : 1, i, &error));
    }

    assert_int_equal(fore_metrics_count(&metrics), 200);
    fore_metrics_settle(&metrics);
    fore_metrics_forget_before(&metrics, 12);
    assert_ok(fore_metrics_series(&metrics, "m", "150", "", &series, &error));

    fore_buffer_clear(&shown);
    show(&metrics, &shown);
    assert_string_equal(fore_buffer_text(&shown), "m|150| 12:950 13:750\n");

    fore_buffer_fini(&shown);
    fore_metrics_fini(&metrics);
}

static void test_a_row_for_each_value(void **state)
{
    (void)state;
    check(table,
          "Exported,2027-01-03\n\n"
          "Timestamp,Instance,GPU,Metric,Value,Note\n"
          "1798848015000,a:9400,0,power,\"1,250.5\",x\n"
          "1798848000000,a:9400,0,power,-3e-12,y\n"
          "1798848030000,a:9400,0,power,#N/A,z\n"
          "1798848000000,b:9100,,\"cpu_total{mode=\"\"idle\"\"}\",7,\n",
          "power|a|GPU=0 0:-3e-12 15:1250.5\ncpu_total{mode=idle}|b| counts 0:7\n");
}

static void test_a_column_for_each_metric(void **state)
{
    (void)state;
    check(table,
          "Date;Time;Host;gpu;cpu;Model;Power\n"
          "02.01.2027;00:00:15;a;1;35;H100;1.250\n"
          "02.01.2027;00:00:30;a;1;37;H100;990,5\n",
          "cpu|a|gpu=1 15:35 30:37\nPower|a|gpu=1 15:1250 30:990.5\n");
    check(table, ",node,gpu\n2027-01-02T01:00:05+01:00,a,97\n", "gpu|a| 5:97\n");
}

static void test_a_column_for_each_machine(void **state)
{
    (void)state;
    path = "GPU Power-data-2027-01-02 13_04_05.csv";
    check(table,
          "sep=,\n\"Time\",\"alpha\",\"beta:9400\"\n"
          "2027-01-02 00:00:00,900 W,1.10 kW\n2027-01-02 00:00:15,,950 W\n",
          "GPU Power|alpha| 0:900\nGPU Power|beta| 0:1100 15:950\n");
    check(table, "Time,\"up{instance=\"\"a:1\"\"}\",{node=b}\n0,1,2\n",
          "up|a| 0:1\nGPU Power|b| 0:2\n");

    path = "export.csv";
    check(table, "time,alpha,beta\n0,1,2\n",
          "export|alpha| 0:1\nexport|beta| 0:2\nit has no column named machine, so each column is "
          "taken as a machine, and the file as one metric\n");
}

static void test_a_file_for_each_machine(void **state)
{
    static const char smi[] = "timestamp, index, uuid, name, memory.used [MiB], power.draw [W]\n"
                              "2027/01/02 00:00:01.500, 0, GPU-1f, NVIDIA H100, 2048 MiB, [N/A]\n"
                              "timestamp, index, uuid, name, memory.used [MiB], power.draw [W]\n"
                              "2027/01/02 00:00:02.500, 0, GPU-1f, NVIDIA H100, 3 GiB, 70.25 W\n";

    (void)state;
    path = "run/n1.example.org.csv.gz";
    check(table, smi,
          "memory.used [MiB]|n1.example.org|index=0 1.5:2048 2.5:3072\n"
          "power.draw [W]|n1.example.org|index=0 2.5:70.25\n");

    path = "run/n2/nvidia-smi.csv";
    check(table, "time,load1,load5\n0,1,2\n", "load1|n2| 0:1\nload5|n2| 0:2\n");
}

static void test_faults_in_tables(void **state)
{
    (void)state;
    check(
        table, "time,machine,x\n0,a,1\n0,a,2\n15,a,oops\n30,a,3\n45,a,4,5\n60,a",
        "x|a| 0:2 30:3\n"
        "2 rows are left out (line 6: it has 4 cells, but the header has 3; a cell that holds the "
        "separator needs quotes)\n"
        "1 cell is left out (line 4: \"oops\" is not a number)\n"
        "1 value is left out (line 3: it has the time, machine and metric of an earlier row; keep "
        "the seconds in the times, and name a machine's parts in a column such as gpu)\n");

    check_refusal(table, "time;machine;x\n0;a;1.250\n15;a;990\n", FORE_CORRUPT,
                  "line 2: the \".\" in column 3 may mark decimals or thousands");
    check_refusal(table, "time,machine,x\n1/2/2027 23:59:45,a,1\n1/3/2027 0:00:00,a,2\n",
                  FORE_CORRUPT, "no row says which; write the times as 2027-01-02 13:04:05");
    check_refusal(table, "time,machine,x\n", FORE_CORRUPT, "no column holds numbers");
    check_refusal(table, "time,machine,x\n0,a,up\n", FORE_CORRUPT, "no column holds numbers");
    check_refusal(table, "time,machine,x\n0,a,1\ntime,machine,y\n0,a,1\n", FORE_UNSUPPORTED,
                  "line 3: a table with other columns");
}

static void test_other_files_are_left_alone(void **state)
{
    static const char *const others[] = {
        "epoch,loss\n0,2.5\n1,2.25\n",
        "rank,kind,name,start,end,machine\n0,step,,1798848000.5,1798848001,a\n",
        "machine,switch\na,s1\n",
        "steps 100\nrate 0.1\nseed 7\n",
        "2027-01-02 00:00:00 INFO time to start\n2027-01-02 00:00:01 INFO started\n",
    };

    (void)state;

    for (size_t i = 0; i < sizeof others / sizeof *others; i++) {
        assert_false(fore_metric_table_recognise(fore_view_of_text(others[i])));
        assert_false(fore_exposition_recognise(fore_view_of_text(others[i])));
    }
}

static void test_scrapes(void **state)
{
    (void)state;
    check(scrape,
          "# HELP energy Joules.\n# TYPE energy counter\n"
          "energy{gpu=\"3\",UUID=\"GPU-1f\",modelName=\"H100\",Hostname=\"n\\\"1\",} 5 "
          "1798848015000\r\n"
          "# TYPE jobs_total gauge\njobs_total +Inf\n"
          "# TYPE wait histogram\nwait_bucket{le=\"1\"} 1\nwait_sum 2.5e-1\n"
          "go_goroutines 7\nnode_scrape_collector_success 1\nnode_load1 2\n"
          "node_cpu_seconds_total{mode=\"idle\",rack=\"r\",pod=\"p\",cpu=\"0\"} 4\n"
          "broken{a=\"b 1\n",
          "energy|n\"1|gpu=3 counts 15:5\njobs_total|n\"1| 99:inf\nwait_sum|n\"1| counts 99:0.25\n"
          "node_cpu_seconds_total{mode=idle}|n\"1|cpu=0 counts 99:4\n"
          "1 line is left out (line 13: the labels are not {name=\"value\",...})\n");

    check(scrape,
          "# TYPE sent counter\nsent_total{node=\"1\"} 1 15 # {trace=\"a\"} 1\nsent_created 3 15\n"
          "{\"a.b\", host=\"h\"} NaN 16.5\n# EOF\n",
          "sent_total|here| counts 15:1\na.b|h| 16.5:nan\n");

    check(scrape, "x 1 1798848000000\nx 2 179884",
          "x|here| 0:1\n1 line is left out (line 2: it has no line end, and may be cut short)\n");
    check_refusal(scrape, "<html>\n<p>Hello</p>\n", FORE_CORRUPT,
                  "not in Prometheus's text format");
}

static void test_ports(void **state)
{
    (void)state;
    check(
        table,
        "time,instance,metric,value\n0,a:9100,cpu,1\n0,a:9400,gpu,2\n0,a:9100,up,1\n0,a:9400,up,1\n"
        "0,b:1,cpu,3\n0,b:2,cpu,4\n0,[::1]:9100,cpu,5\n0,fe80::1,cpu,6\n",
        "cpu|a| 0:1\ngpu|a| 0:2\nup|a| 0:1\ncpu|b:1| 0:3\ncpu|b:2| 0:4\ncpu|[::1]| 0:5\n"
        "cpu|fe80::1| 0:6\n");
}

static void test_labels_that_tell_nothing(void **state)
{
    (void)state;
    check(scrape,
          "x{node=\"a\",team=\"1\",device=\"d0\"} 1\nx{node=\"a\",team=\"1\",device=\"d1\"} 2\n"
          "x{node=\"b\",team=\"2\",device=\"d0\"} 3\ny{node=\"b\",device=\"d0\"} 4\n",
          "x|a|device=d0 99:1\nx|a|device=d1 99:2\nx|b|device=d0 99:3\ny|b| 99:4\n");
}

static void test_counters(void **state)
{
    (void)state;

    /* It is updated at every second reading, and stands still from 7 to 13. */
    check(
        table,
        "time,host,x_total\n0,a,0\n1,a,1\n2,a,1\n3,a,2\n4,a,2\n5,a,3\n6,a,3\n7,a,4\n8,a,4\n9,a,4\n"
        "10,a,4\n11,a,4\n12,a,4\n13,a,5\n",
        "x_total|a| counts 1:1 3:2 5:3 7:4 9:4 11:4 13:5\n");
    check(table, "time,host,x_total\n0,a,9\n1,a,8\n2,a,7\n3,a,6\n4,a,5\n",
          "x_total|a| 0:9 1:8 2:7 3:6 4:5\n");
}

static void test_answers(void **state)
{
    (void)state;
    check(
        range,
        "{\"status\":\"success\",\"warnings\":[\"partial\"],\"data\":{\"result\":["
        "{\"values\":[[1798848000.5,\"1\"],[1798848015,\"2\"]],"
        "\"metric\":{\"__name__\":\"x\",\"instance\":\"10.0.0.1:9400\",\"Hostname\":\"a\"}},"
        "{\"metric\":{\"instance\":\"10.0.0.1:9100\",\"job\":\"node\"},\"value\":[3,\"-Inf\"]}]}}",
        "x|a| 0.5:1 15:2\nasked|a| 3:-inf\nthe server warns: partial\n");
    check(range, "[{\"metric\":{},\"values\":[[1,\"2\"]]}]", "asked|here| 1:2\n");

    check_refusal(range, "{\"status\":\"error\",\"error\":\"bad step\"}", FORE_INVALID,
                  "says: bad step");
    check_refusal(range, "{\"data\":{\"result\":[{\"values\":[[1,", FORE_CORRUPT, "");
    check_refusal(range, "{}", FORE_CORRUPT, "no answer to a query");
}

static void test_queries(void **state)
{
    struct fore_buffer selectors = {0};
    struct fore_buffer query = {0};
    struct fore_error error;

    (void)state;
    assert_ok(fore_query_add_selectors(&selectors, "{a=\"x,\\\"}\", b !~ 'y'}", &error));
    assert_ok(fore_query_add_selectors(&selectors, "c=~n\\d+,d=", &error));
    fore_query_write(&query, "my_*", fore_buffer_text(&selectors));
    assert_string_equal(fore_buffer_text(&query),
                        "{__name__=~\"my_.*\",a=\"x,\\\"}\",b !~'y',c=~\"n\\\\d+\",d=\"\"}");

    assert_fails(fore_query_add_selectors(&selectors, "a=\"open", &error), FORE_INVALID,
                 "selector");
    assert_fails(fore_query_add_selectors(&selectors, "a=1} or up{", &error), FORE_INVALID,
                 "selector");

    fore_buffer_fini(&query);
    fore_buffer_fini(&selectors);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_order_and_forgetting),
        cmocka_unit_test(test_a_row_for_each_value),
        cmocka_unit_test(test_a_column_for_each_metric),
        cmocka_unit_test(test_a_column_for_each_machine),
        cmocka_unit_test(test_a_file_for_each_machine),
        cmocka_unit_test(test_faults_in_tables),
        cmocka_unit_test(test_other_files_are_left_alone),
        cmocka_unit_test(test_scrapes),
        cmocka_unit_test(test_ports),
        cmocka_unit_test(test_labels_that_tell_nothing),
        cmocka_unit_test(test_counters),
        cmocka_unit_test(test_answers),
        cmocka_unit_test(test_queries),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
