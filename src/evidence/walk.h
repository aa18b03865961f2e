/* Lists the regular files under some paths, each once however many links lead to it. */

#ifndef FORE_EVIDENCE_WALK_H
#define FORE_EVIDENCE_WALK_H

#include "base/texts.h"
#include "evidence/words.h"

#define FORE_WALKED_FILES_MAX 2000000
#define FORE_WALK_DEPTH_MAX 32

/* All zeros is empty. */
struct fore_file_walk {
    struct fore_texts paths;    /* rank-2 before rank-10, and a folder's files before its folders */
    struct fore_texts unlisted; /* folders that could not be listed, each with the cause */
    struct fore_words seen;
};

/* Passes over hidden files and folders. Fails if the path itself cannot be used. */
FORE_MUST_USE enum fore_status fore_file_walk_add(struct fore_file_walk *walk, const char *path,
                                                  struct fore_error *error);

void fore_file_walk_fini(struct fore_file_walk *walk);

#endif
