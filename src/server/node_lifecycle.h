/* A node's lifecycle rules, in its log and in its status. */

#ifndef FORE_SERVER_NODE_LIFECYCLE_H
#define FORE_SERVER_NODE_LIFECYCLE_H

#include "server/node.h"

/* After the pins have been opened. */
FORE_MUST_USE enum fore_status fore_node_open_keeper(struct fore_node *node,
                                                     const struct fore_node_config *config,
                                                     struct fore_error *error);

/* Hands the config's rules to the keeper. */
FORE_MUST_USE enum fore_status fore_node_follow_rules(struct fore_node *node,
                                                      const struct fore_node_config *config,
                                                      struct fore_error *error);

/* NULL without memory. */
json_t *fore_status_describe_lifecycle(const struct fore_keeper_report *report);

#endif
