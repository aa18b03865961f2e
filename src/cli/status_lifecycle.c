/* Prints what lifecycle rules have done. */

#include "cli/status_lifecycle.h"

#include <inttypes.h>

#include "cli/report.h"
#include "lifecycle/rule.h"

void status_print_lifecycle(const json_t *lifecycle)
{
    const json_t *last = json_object_get(lifecycle, "last_pass");

    printf("\nlifecycle rules: %" PRIu64 "; passes: %" PRIu64 "; in the last, %" PRIu64
           " waiting, %" PRIu64 " skipped, %" PRIu64 " failed, %" PRIu64 " only proposed\n",
           report_count(lifecycle, "rules"), report_count(lifecycle, "passes"),
           report_count(last, "waiting"), report_count(last, "skipped"),
           report_count(last, "failed"), report_count(last, "proposed"));

    for (size_t i = 0; i < FORE_ACTION_COUNT; i++) {
        const json_t *action =
            json_object_get(json_object_get(lifecycle, "actions"), fore_action_names[i]);

        if (report_count(action, "objects") > 0)
            printf("  %-8s%" PRIu64 " objects, %s\n", fore_action_names[i],
                   report_count(action, "objects"), report_size(action, "bytes").text);
    }

    if (report_text(lifecycle, "trouble")[0] != 0)
        report_print_line("  trouble: ", report_text(lifecycle, "trouble"));
}
