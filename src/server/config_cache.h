/* The `cache` section of a node's config: its folders, their prices, and how blocks move. */

#ifndef FORE_SERVER_CONFIG_CACHE_H
#define FORE_SERVER_CONFIG_CACHE_H

#include "server/config_reader.h"

void fore_config_read_cache(struct fore_config_reader *reader, const struct fore_yaml *root,
                            struct fore_node_config *config);

/* Whether a name, a place or a size differs, which only a restart changes. */
bool fore_config_folders_differ(const struct fore_tiering_settings *a,
                                const struct fore_tiering_settings *b);

#endif
