/* The events of a watch. In words, each has a line that starts with its time. */

#include "cli/doctor_events.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "cli/report.h"
#include "cli/terminal.h"
#include "doctor/phrases.h"

#define INDENT "    "

static void print_time(const json_t *event)
{
    time_t seconds = (time_t)report_count(event, "time");
    struct fore_short_text moment = {""};
    struct tm date;

    if (gmtime_r(&seconds, &date) != NULL)
        strftime(moment.text, sizeof moment.text, "%Y-%m-%dT%H:%M:%SZ", &date);
    printf("%s ", moment.text);
}

static void print_started(const json_t *event)
{
    const char *url = report_text(event, "metrics_url");

    printf("Watching%s%s\n", url[0] != 0 ? ", with findings as metrics at " : ".", url);
}

static void print_state(const json_t *event)
{
    const json_t *caveats = json_object_get(event, "caveats");

    if (report_flag(event, "judged"))
        printf("Comparing %" PRIu64 " machines.\n", report_count(event, "machine_count"));
    else
        printf("Too little is known yet to compare machines.\n");

    for (size_t i = 0; i < json_array_size(caveats); i++)
        report_print_line(INDENT, json_string_value(json_array_get(caveats, i)));
}

static void print_began(const json_t *event)
{
    report_print_line("Began: ", report_text(event, "verdict"));
    report_print_line(INDENT, report_text(event, "evidence"));
    report_print_line(INDENT, report_text(event, "advice"));
}

static void print_ended(const json_t *event)
{
    const char *machine = json_string_value(json_array_get(json_object_get(event, "machines"), 0));
    double seconds = report_number(event, "time") - report_number(event, "began");

    printf("Ended: Machine ");
    terminal_print_text(stdout, machine != NULL ? machine : "");
    printf(" no longer stands apart, %s after it was named.\n", fore_phrase_seconds(seconds).text);
}

static void print_in_words(const json_t *event)
{
    const char *name = report_text(event, "event");

    print_time(event);

    if (strcmp(name, "started") == 0)
        print_started(event);
    else if (strcmp(name, "state") == 0)
        print_state(event);
    else if (strcmp(name, "began") == 0)
        print_began(event);
    else
        print_ended(event);
}

enum fore_status doctor_print_event(const json_t *event, bool json, struct fore_error *error)
{
    terminal_clear();

    if (json) {
        json_dumpf(event, stdout, 0);
        putchar('\n');
    } else {
        print_in_words(event);
    }
    return fflush(stdout) == 0 ? FORE_OK : fore_fail_errno(error, "writing the events");
}
