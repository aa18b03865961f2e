/* The `sites` and `evaluations` sections of a node's config. */

#ifndef FORE_SERVER_CONFIG_SITES_H
#define FORE_SERVER_CONFIG_SITES_H

#include "server/config_reader.h"

/* In this order, after the mounts and before the keys, which may be bound to a site's mount. */
void fore_config_read_sites(struct fore_config_reader *reader, const struct fore_yaml *root,
                            struct fore_node_config *config);
void fore_config_read_evaluations(struct fore_config_reader *reader, const struct fore_yaml *root,
                                  struct fore_node_config *config);

/* Copies the settings, and adds a mount for the site if it needs one. Comes after all other mounts.
 */
FORE_MUST_USE enum fore_status fore_config_add_site(struct fore_node_config *config,
                                                    const struct fore_site_settings *site,
                                                    struct fore_error *error);

/* The first for a name of NULL. NULL if there is none. */
const struct fore_site_settings *fore_config_site(const struct fore_node_config *config,
                                                  const char *name);

/* Whether the mount is a site's store, and so holds nothing but copies. */
bool fore_config_mount_is_site(const struct fore_node_config *config,
                               const struct fore_mount *mount);

/* A list of their names, or NULL without any. */
json_t *fore_config_name_sites(const struct fore_node_config *config);

/* FORE_INVALID, with the names that there are, if there is no such site. */
FORE_MUST_USE enum fore_status fore_config_check_site(const struct fore_node_config *config,
                                                      const char *name, struct fore_error *error);

/* Refuses a run that lies within a site, or has one within it. */
FORE_MUST_USE enum fore_status fore_config_check_apart(const struct fore_node_config *config,
                                                       const char *run, struct fore_error *error);

bool fore_config_sites_differ(const struct fore_node_config *a, const struct fore_node_config *b);

/* In the place of the config's own sites. Evaluations that do not suit these are dropped. */
FORE_MUST_USE enum fore_status fore_config_copy_sites(struct fore_node_config *config,
                                                      const struct fore_node_config *other,
                                                      struct fore_error *error);

void fore_config_free_sites(struct fore_node_config *config);

#endif
