/* Joins the engine of a node's sites to the node: its config, its readers and its cluster. */

#ifndef FORE_SERVER_NODE_SITES_H
#define FORE_SERVER_NODE_SITES_H

#include "server/node.h"
#include "sites/stand_in.h"
#include "store/placement.h"

/* After the cluster has been opened. Leaves a node without sites as it is. */
FORE_MUST_USE enum fore_status fore_node_open_sites(struct fore_node *node,
                                                    const struct fore_node_config *config,
                                                    struct fore_error *error);

/* Hands the config's evaluations to the engine, if there is one. */
FORE_MUST_USE enum fore_status fore_node_declare(struct fore_node *node,
                                                 const struct fore_node_config *config,
                                                 struct fore_error *error);

/* A client reads this object. Cheap unless it is a manifest. */
void fore_node_note_read(struct fore_node *node, const struct fore_node_config *config,
                         struct fore_location location);

/* The copy that can serve this object, or NULL. It may wait for one that is on its way. */
struct fore_stand_in *fore_node_find_stand_in(struct fore_node *node, struct fore_location location,
                                              uint64_t size_bytes);

/* Fills `owner` with the member that copies the run. False if that is this node, as it is outside a
 * cluster, and where no member takes work. */
bool fore_node_find_owner(struct fore_node *node, const char *run, struct fore_member *owner);

#endif
