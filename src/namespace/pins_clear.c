/* Evicts or demotes the cached blocks of a location, and leaves those that are pinned. */

#include "base/observer.h"
#include "cache/loan.h"
#include "cache/tiering.h"
#include "namespace/pins_state.h"

struct sweep {
    struct fore_clearance *clearance;
    bool evicts;
};

static enum fore_status clear_block(const struct sweep *sweep, const struct fore_find *find,
                                    uint64_t offset, struct fore_error *error)
{
    struct fore_clearance *clearance = sweep->clearance;
    struct fore_whereabouts where = fore_object_locate(find->object, offset);
    uint64_t length = fore_min(FORE_BLOCK_BYTES, find->size_bytes - offset);
    enum fore_status status = FORE_OK;

    if (where.folder < 0 && !where.in_memory)
        return FORE_OK;

    if (where.is_pinned)
        clearance->pinned_bytes += length;
    else if (sweep->evicts && !fore_object_evict(find->object, offset))
        clearance->busy_bytes += length;
    else if (sweep->evicts || (status = fore_object_demote(find->object, offset, error)) == FORE_OK)
        clearance->bytes += length;

    return status == FORE_OK ? fore_check_interrupt(error) : status;
}

static enum fore_status clear_object(void *context, struct fore_find *find,
                                     struct fore_error *error)
{
    const struct sweep *sweep = context;
    enum fore_status status = FORE_OK;

    sweep->clearance->objects++;

    for (uint64_t offset = 0;
         status == FORE_OK && find->object != NULL && offset < find->size_bytes;
         offset += FORE_BLOCK_BYTES)
        status = clear_block(sweep, find, offset, error);

    fore_find_free(find);
    return status;
}

enum fore_status fore_pins_evict_all(struct fore_pins *pins, const struct fore_location *locations,
                                     size_t count, struct fore_clearance *clearance,
                                     struct fore_error *error)
{
    struct sweep sweep = {clearance, .evicts = true};

    return fore_walk_locations(pins->space, locations, count, clear_object, &sweep, error);
}

enum fore_status fore_pins_evict(struct fore_pins *pins, struct fore_location location,
                                 struct fore_clearance *clearance, struct fore_error *error)
{
    return fore_pins_evict_all(pins, &location, 1, clearance, error);
}

enum fore_status fore_pins_demote(struct fore_pins *pins, struct fore_location location,
                                  struct fore_clearance *clearance, struct fore_error *error)
{
    struct sweep sweep = {clearance, .evicts = false};

    return fore_walk_locations(pins->space, &location, 1, clear_object, &sweep, error);
}
