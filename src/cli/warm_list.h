/* Turns the operands of `forefeed warm` into the URLs that the node is asked for. A dataset becomes
 * its index and its shards here, so that the node judges each by itself and follows no manifest. */

#ifndef FORE_CLI_WARM_LIST_H
#define FORE_CLI_WARM_LIST_H

#include "base/texts.h"
#include "cli/node_client.h"

/* Appends to a JSON list. */
FORE_MUST_USE enum fore_status warm_list_make(struct node_client *client,
                                              const struct fore_texts *operands, json_t *intents,
                                              struct fore_error *error);

/* The same for pins, where a dataset is one entry: {"url": FOLDER, "parts": [...]}. With
 * `only_names`, it is just its folder, and no manifest is read. */
FORE_MUST_USE enum fore_status warm_list_make_pins(struct node_client *client,
                                                   const struct fore_texts *operands,
                                                   bool only_names, json_t *entries,
                                                   struct fore_error *error);

/* Turns s3://MOUNT/key into the origin's URL, by a node's answer to GET /-/mounts. Any other name
 * keeps its meaning. Gives a new string. */
FORE_MUST_USE enum fore_status warm_list_find_origin(const json_t *mounts, const char *name,
                                                     char **url, struct fore_error *error);

#endif
