/* Finds, queues and frees blocks. Every function here needs the cache's lock. */

#ifndef FORE_CACHE_BLOCK_H
#define FORE_CACHE_BLOCK_H

#include "cache/state.h"

struct fore_block_name fore_block_name_of(const struct fore_object *object, uint64_t offset,
                                          uint64_t length);

/* NULL if it is not known. */
struct fore_block *fore_block_find(const struct fore_object *object, uint64_t offset,
                                   uint64_t length);

/* The same two for the block that holds the offset, where an object is cut from its start. The
 * name needs no lock. */
struct fore_block_name fore_block_name_at(const struct fore_object *object, uint64_t offset);
struct fore_block *fore_block_find_at(const struct fore_object *object, uint64_t offset);

/* The block, made if it is not known. NULL without memory. */
struct fore_block *fore_block_get(struct fore_object *object, uint64_t offset, uint64_t length);

/* A queued block that starts less than a page after this one's end, or NULL. */
struct fore_block *fore_block_find_successor(const struct fore_block *block);

/* The pages to fetch next: the hurried ones while there are any, then the rest. */
fore_page_set fore_block_wanted_pages(const struct fore_block *block);

/* Keeps a block that has to be fetched out of the queue until the next fore_cache_submit. */
void fore_block_stage(struct fore_block *block);

/* Follows any change: puts the block in its place in the queue, or out of it, or frees it. */
void fore_block_update(struct fore_block *block);

void fore_block_unclaim(struct fore_block *block);
void fore_block_clear_failure(struct fore_block *block);

void fore_blocks_free_all(struct fore_cache *cache);

#endif
