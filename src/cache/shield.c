/* A shield is a time of last use that lies ahead. It pins nothing, so a full cache never jams. */

#include "cache/shield.h"

#include "cache/block.h"
#include "cache/spill.h"

void fore_object_keep(struct fore_object *object, uint64_t offset)
{
    struct fore_cache *cache = object->cache;

    if (object->local || cache->disk == NULL)
        return;

    pthread_mutex_lock(&cache->lock);
    struct fore_block *block = fore_block_find_at(object, offset);

    if (block != NULL && block->passing) {
        block->passing = false;
        if (block->in_memory && !block->on_disk && !block->shuns_disk && !block->spilling)
            fore_spill_start(block, false);
    }
    pthread_mutex_unlock(&cache->lock);
}

void fore_object_shield(struct fore_object *object, uint64_t offset, uint64_t until_ns)
{
    struct fore_cache *cache = object->cache;

    if (object->local)
        return;

    fore_object_keep(object, offset);
    fore_tiers_mark_guessed(cache->tiers, fore_block_name_at(object, offset), false);

    pthread_mutex_lock(&cache->lock);
    struct fore_block *block = fore_block_find_at(object, offset);

    /* RAM is better spent on what is being read than on what the folder has. */
    if (block != NULL && !block->on_disk)
        block->touched_ns = until_ns;
    pthread_mutex_unlock(&cache->lock);

    if (cache->disk != NULL)
        fore_tiers_touch(cache->tiers, fore_block_name_at(object, offset), until_ns);
}
