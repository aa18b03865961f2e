/* Follows a config's lifecycle rules on a clock that is set ahead.
 *
 *   drive_rules CONFIG pass DAY                      prints each deed as a line of JSON
 *   drive_rules CONFIG watch FROM UNTIL [DAY KEY]..  is a node that saw these reads of the first
 * mount
 */

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "lifecycle/pass.h"
#include "lifecycle/tracker.h"
#include "server/config_file.h"

static uint64_t time_of(const char *day)
{
    return fore_wall_ns() + strtoull(day, NULL, 10) * 24 * 3600 * FORE_SECOND_NS;
}

static void print_deed(void *context, const struct fore_deed *deed)
{
    json_t *line = fore_deed_describe(deed);

    (void)context;
    json_dumpf(line, stdout, 0);
    putchar('\n');
    json_decref(line);
}

static enum fore_status pass(const struct fore_node_config *config, const char *day,
                             struct fore_error *error)
{
    struct fore_pass_spec spec = {&config->settings, config->rulebook->chapters,
                                  .now_ns = time_of(day), .report = print_deed};

    return fore_pass_make(&spec, error);
}

static enum fore_status watch(const struct fore_node_config *config, char **words,
                              struct fore_error *error)
{
    struct fore_counters counters = {0};
    struct fore_stores *stores;
    enum fore_status status = fore_stores_open(&config->settings, &counters, &stores, error);

    if (status != FORE_OK)
        return status;

    struct fore_tracker *tracker = fore_tracker_open(&config->settings, stores);

    status = fore_tracker_follow(tracker, config->rulebook, time_of(words[0]), error);

    for (char **read = words + 2; read[0] != NULL; read += 2) {
        fore_tracker_note(tracker, (struct fore_location){config->mounts, read[1]},
                          time_of(read[0]));
        fore_tracker_store(tracker, time_of(read[0]), false);
    }

    fore_tracker_store(tracker, time_of(words[1]), true);
    fore_tracker_compact(tracker);
    fore_tracker_close(tracker);
    fore_stores_close(stores);
    return status;
}

int main(int count, char **words)
{
    struct fore_node_config *config = NULL;
    struct fore_error error = {"too few arguments"};
    enum fore_status status =
        count >= 4 ? fore_node_config_load(words[1], &config, &error) : FORE_INVALID;

    if (status == FORE_OK)
        status = strcmp(words[2], "pass") == 0 ? pass(config, words[3], &error)
                                               : watch(config, words + 3, &error);

    if (status != FORE_OK)
        fprintf(stderr, "%s\n", error.message);

    fore_node_config_unref(config);
    return status != FORE_OK;
}
