/* Reads one JSON value into a tree. */

#ifndef FORE_FORMAT_JSON_TREE_H
#define FORE_FORMAT_JSON_TREE_H

#include "format/tree.h"
#include "format/window.h"

/* After FORE_CORRUPT, the tree has what came before the damage, if anything did. */
FORE_MUST_USE enum fore_status fore_json_tree_parse(struct fore_byte_window *window,
                                                    struct fore_tree *tree,
                                                    struct fore_error *error);

#endif
