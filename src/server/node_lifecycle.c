/* Joins the keeper of lifecycle rules to its node. */

#include "server/node_lifecycle.h"

#include "base/clock.h"

static void log_deed(const struct fore_deed *deed)
{
    fore_log(deed->outcome == FORE_DEED_FAILED ? FORE_LOG_WARNING : FORE_LOG_INFO, "lifecycle",
             fore_deed_describe(deed));
}

enum fore_status fore_node_open_keeper(struct fore_node *node,
                                       const struct fore_node_config *config,
                                       struct fore_error *error)
{
    struct fore_keeper_options options = {&config->settings, node->space, node->pins,
                                          &fore_log_observer, log_deed};

    node->keeper = fore_keeper_open(&options);
    return node->keeper != NULL ? FORE_OK : fore_fail_memory(error);
}

enum fore_status fore_node_follow_rules(struct fore_node *node,
                                        const struct fore_node_config *config,
                                        struct fore_error *error)
{
    return fore_keeper_follow(node->keeper, config->rulebook,
                              config->tiering.migration.bytes_per_second, error);
}

json_t *fore_status_describe_lifecycle(const struct fore_keeper_report *report)
{
    json_t *actions = json_object();
    json_t *outcomes = json_object();

    for (size_t i = 0; i < FORE_ACTION_COUNT; i++)
        json_object_set_new(actions, fore_action_names[i],
                            json_pack("{s:I, s:I}", "objects", (json_int_t)report->objects[i],
                                      "bytes", (json_int_t)report->bytes[i]));
    for (size_t i = 0; i < FORE_DEED_OUTCOMES; i++)
        json_object_set_new(outcomes, fore_deed_outcome_names[i],
                            json_integer((json_int_t)report->outcomes[i]));

    return json_pack(
        "{s:I, s:I, s:I, s:f, s:o, s:o, s:o}", "rules", (json_int_t)report->rules, "passes",
        (json_int_t)report->passes, "failures", (json_int_t)report->failures, "last_pass_time",
        fore_seconds(report->last_pass_ns), "trouble",
        fore_json_text(report->trouble.message[0] != 0 ? report->trouble.message : NULL), "actions",
        actions, "last_pass", outcomes);
}
