/* Reads `lifecycle` and `lifecycle_period` in a node's YAML file, and what mounts say for them. */

#ifndef FORE_SERVER_CONFIG_LIFECYCLE_H
#define FORE_SERVER_CONFIG_LIFECYCLE_H

#include "server/config_reader.h"

void fore_config_read_cold_store(struct fore_config_reader *reader, const struct fore_yaml *entry,
                                 struct fore_mount *mount);

/* Comes after the mounts and the sites. */
void fore_config_read_lifecycle(struct fore_config_reader *reader, const struct fore_yaml *root,
                                struct fore_node_config *config);

#endif
