/* Each step follows from its tick alone, so steps may be asked for in any order, or not at all. */

#include "server/offload_itinerary.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/observer.h"
#include "base/parallel.h"
#include "base/units.h"
#include "loader/budget.h"

#define INDEX_BYTES (4 * FORE_MIB)
#define AHEAD_BYTES (256 * FORE_MIB)
#define AHEAD_SHARE_OF_CACHE 32
#define STEPS_AHEAD_MAX 64
#define STEPS_AT_ONCE 16

/* A chunk of the shuffle lies across fixed blocks of up to three times its size, and the cache
 * keeps those of one window while the next comes in. */
#define CACHE_BYTES_FOR_EACH_OPEN 6

/* For the order of fetches only: what is further ahead is due later. */
#define ASSUMED_STEP_NS (100 * FORE_MILLISECOND_NS)

static void choose_horizon(struct fore_itinerary *itinerary, uint64_t tick)
{
    const struct fore_config *config = &itinerary->config;
    uint64_t step_bytes = config->stepping.batch_size * fore_budget_sample_bytes(config);

    uint64_t ahead_bytes =
        fore_min(fore_cache_capacity_bytes(itinerary->cache) / AHEAD_SHARE_OF_CACHE, AHEAD_BYTES);

    itinerary->steps_ahead = fore_clamp(
        fore_scale(ahead_bytes, itinerary->contract->crew.count, step_bytes), 1, STEPS_AHEAD_MAX);
    itinerary->end_tick = fore_config_end_tick(config, tick);
    itinerary->frontier_tick = tick;
}

enum fore_status fore_itinerary_init(struct fore_itinerary *itinerary, struct fore_stockroom *room,
                                     const struct fore_node_config *config,
                                     const struct fore_key *key, struct fore_error *error)
{
    size_t count = itinerary->contract->source_count;
    struct fore_dataset *datasets[FORE_SOURCES_MAX];
    enum fore_status status = FORE_OK;
    uint64_t tick = 0;

    itinerary->cache = fore_namespace_cache(room->space);
    itinerary->stocks = calloc(count, sizeof(void *));
    itinerary->readers = calloc(count, sizeof(void *));
    if (itinerary->stocks == NULL || itinerary->readers == NULL)
        return fore_fail_memory(error);

    itinerary->chooser = (struct fore_chooser){.config = &itinerary->config,
                                               .readers = itinerary->readers,
                                               .picker = {.mixture = &itinerary->config.mixture}};

    for (size_t i = 0; status == FORE_OK && i < count; i++) {
        status = fore_stock_hold(room, config, key, &itinerary->contract->sources[i],
                                 &itinerary->stocks[i], error);
        if (status != FORE_OK)
            return status;

        datasets[i] = fore_stock_dataset(itinerary->stocks[i]);
        status = fore_reader_open(datasets[i], itinerary->cache, INDEX_BYTES / count,
                                  &itinerary->readers[i], error);
    }

    if (status == FORE_OK)
        status = fore_contract_configure(itinerary->contract, datasets, &itinerary->config, &tick,
                                         error);
    if (status == FORE_OK)
        choose_horizon(itinerary, tick);
    return status;
}

void fore_itinerary_fini(struct fore_itinerary *itinerary)
{
    fore_chooser_fini(&itinerary->chooser);

    for (size_t i = 0; itinerary->readers != NULL && i < itinerary->contract->source_count; i++)
        fore_reader_close(itinerary->readers[i]);
    for (size_t i = 0; itinerary->stocks != NULL && i < itinerary->contract->source_count; i++)
        fore_stock_release(itinerary->stocks[i]);

    fore_config_fini(&itinerary->config);
    fore_buffer_fini(&itinerary->rows);
    fore_buffer_fini(&itinerary->unopened);
    free(itinerary->readers);
    free(itinerary->stocks);
}

static size_t row_bytes(const struct fore_itinerary *itinerary)
{
    return sizeof(struct fore_planned_row) +
           itinerary->config.column_count * sizeof(struct fore_placement);
}

const struct fore_planned_row *fore_itinerary_row(const struct fore_itinerary *itinerary,
                                                  size_t number)
{
    return (const struct fore_planned_row *)(itinerary->rows.data + number * row_bytes(itinerary));
}

static enum fore_status add_if_ours(struct fore_itinerary *itinerary, uint32_t row,
                                    struct fore_pick pick, uint64_t wanted_at,
                                    struct fore_error *error)
{
    struct fore_located located;
    enum fore_status status = fore_reader_locate(itinerary->readers[pick.source], pick.sample,
                                                 fore_tick_after(0), &located, error);

    if (status != FORE_OK || located.extent_count == 0)
        return status;

    const struct fore_extent *last = &located.extents[located.extent_count - 1];
    uint64_t object = fore_stock_object(itinerary->stocks[pick.source], located.shard);
    uint64_t offset = located.extents[0].offset;

    if (fore_crew_owner(&itinerary->contract->crew, object, offset) != itinerary->contract->place)
        return FORE_OK;

    struct fore_planned_row *added = fore_buffer_extend(&itinerary->rows, row_bytes(itinerary));
    if (added == NULL)
        return fore_fail_memory(error);

    *added = (struct fore_planned_row){
        .cost_ns = fore_sample_cost_ns(&itinerary->config, pick.source, &located),
        .wanted_at = wanted_at,
        .row = row,
        .pick = pick,
        .shard = located.shard,
        .offset = offset,
        .length = last->offset + last->length - offset,
    };
    fore_columns_place(&itinerary->config, pick.source, &located, added->columns);

    /* The client knows by itself which rows lack a field. */
    if (fore_columns_are_whole(&itinerary->config, added->columns))
        itinerary->row_count++;
    else
        itinerary->rows.length -= row_bytes(itinerary);
    return FORE_OK;
}

struct shard_name {
    size_t source;
    size_t shard;
};

static int compare_shards(const void *first, const void *second)
{
    return memcmp(first, second, sizeof(struct shard_name));
}

static enum fore_status open_shard(void *context, size_t number, struct fore_error *error)
{
    const struct fore_itinerary *itinerary = context;
    struct shard_name name = FORE_ITEMS(itinerary->unopened, struct shard_name)[number];

    return fore_stock_open_shard(itinerary->stocks[name.source], name.shard, error);
}

/* A failure comes again if the step is asked for. */
static enum fore_status try_shard(void *context, size_t number, struct fore_error *error)
{
    return open_shard(context, number, error) == FORE_OK ? FORE_OK : fore_check_interrupt(error);
}

static enum fore_status open_shards(struct fore_itinerary *itinerary, fore_turn *opener,
                                    struct fore_error *error)
{
    fore_buffer_clear(&itinerary->unopened);

    for (size_t i = 0; i < itinerary->row_count; i++) {
        const struct fore_planned_row *row = fore_itinerary_row(itinerary, i);
        struct shard_name name = {row->pick.source, row->shard};

        if (!fore_stock_has_opened(itinerary->stocks[name.source], name.shard))
            fore_buffer_append(&itinerary->unopened, &name, sizeof name);
    }

    struct shard_name *names = FORE_ITEMS(itinerary->unopened, struct shard_name);
    size_t count = FORE_ITEM_COUNT(itinerary->unopened, struct shard_name);
    size_t distinct = 1;

    if (itinerary->unopened.failed)
        return fore_fail_memory(error);
    if (count == 0)
        return FORE_OK;

    qsort(names, count, sizeof *names, compare_shards);

    for (size_t i = 1; i < count; i++) {
        if (compare_shards(&names[i], &names[distinct - 1]) != 0)
            names[distinct++] = names[i];
    }

    return fore_parallel_for(distinct, fore_min(distinct, FORE_PARALLEL_THREADS_MAX), opener,
                             itinerary, error);
}

static void clear_rows(struct fore_itinerary *itinerary)
{
    fore_buffer_clear(&itinerary->rows);
    itinerary->row_count = 0;
    itinerary->wished_rows = 0;
}

static enum fore_status add_rows(struct fore_itinerary *itinerary, const struct fore_share *share,
                                 uint64_t steps_ahead, struct fore_error *error)
{
    const struct fore_chosen *choices;
    uint64_t wanted_at = fore_tick_after(steps_ahead * ASSUMED_STEP_NS);
    enum fore_status status =
        fore_chooser_choose(&itinerary->chooser, itinerary->cache, share, &choices, error);

    for (uint64_t row = 0; status == FORE_OK && row < share->rows; row++)
        status = fore_reader_expect(itinerary->readers[choices[row].pick.source],
                                    choices[row].pick.sample, 1, fore_tick_after(0), error);
    fore_cache_submit(itinerary->cache);

    for (uint32_t row = 0; status == FORE_OK && row < share->rows; row++)
        status = add_if_ours(itinerary, row, choices[row].pick, wanted_at, error);
    return status;
}

/* True once all of the itinerary's rows are wished for. */
static bool wish(struct fore_itinerary *itinerary)
{
    for (; itinerary->wished_rows < itinerary->row_count; itinerary->wished_rows++) {
        const struct fore_planned_row *row = fore_itinerary_row(itinerary, itinerary->wished_rows);
        struct fore_stock *stock = itinerary->stocks[row->pick.source];

        if (fore_stock_has_opened(stock, row->shard) &&
            !fore_stock_wish(stock, row->shard, row->offset, row->length, row->wanted_at))
            return false;
    }
    return true;
}

static int compare_costs(const void *first, const void *second)
{
    return fore_compare(((const struct fore_planned_row *)second)->cost_ns,
                        ((const struct fore_planned_row *)first)->cost_ns);
}

enum fore_status fore_itinerary_step(struct fore_itinerary *itinerary, uint64_t tick,
                                     struct fore_error *error)
{
    const struct fore_stepping *stepping = &itinerary->config.stepping;

    if (tick < itinerary->config.mixture.origin ||
        fore_tick_epoch(stepping, tick) >= fore_epoch_limit(stepping) ||
        fore_tick_settle(stepping, tick) != tick)
        return fore_fail(error, FORE_INVALID, "no step starts at that tick");

    struct fore_share share = fore_share_at(stepping, tick);

    clear_rows(itinerary);

    if (add_rows(itinerary, &share, 0, error) != FORE_OK ||
        open_shards(itinerary, open_shard, error) != FORE_OK)
        return FORE_UNAVAILABLE;

    if (itinerary->row_count > 1)
        qsort(itinerary->rows.data, itinerary->row_count, row_bytes(itinerary), compare_costs);
    return FORE_OK;
}

enum fore_status fore_itinerary_read(struct fore_itinerary *itinerary, size_t number, uint8_t *data,
                                     struct fore_error *error)
{
    const struct fore_planned_row *row = fore_itinerary_row(itinerary, number);
    enum fore_status status = FORE_OK;

    itinerary->wished_rows = fore_max(itinerary->wished_rows, number);
    wish(itinerary);

    for (size_t column = 0; status == FORE_OK && column < itinerary->config.column_count;
         column++) {
        status = fore_stock_read(itinerary->stocks[row->pick.source], row->shard,
                                 row->columns[column], data, error);
        data += row->columns[column].length;
    }
    return status;
}

bool fore_itinerary_look_ahead(struct fore_itinerary *itinerary, uint64_t reached_tick)
{
    const struct fore_stepping *stepping = &itinerary->config.stepping;
    uint64_t step_length =
        fore_min(stepping->batch_size * stepping->world_size, stepping->sample_count);
    struct fore_error ignored; /* it comes again if the step is asked for */
    size_t added = 0;

    if (itinerary->frontier_tick > reached_tick && !wish(itinerary))
        return false;

    itinerary->frontier_tick = fore_max(itinerary->frontier_tick, reached_tick);
    clear_rows(itinerary);

    for (; added < STEPS_AT_ONCE && itinerary->frontier_tick < itinerary->end_tick; added++) {
        uint64_t steps = (itinerary->frontier_tick - reached_tick) / step_length;
        struct fore_share share = fore_share_at(stepping, itinerary->frontier_tick);

        if (steps > itinerary->steps_ahead ||
            add_rows(itinerary, &share, steps, &ignored) != FORE_OK)
            break;
        itinerary->frontier_tick = share.next_tick;
    }

    return added > 0 && open_shards(itinerary, try_shard, &ignored) == FORE_OK && wish(itinerary);
}

bool fore_itinerary_is_cramped(const struct fore_itinerary *itinerary, struct fore_error *advice)
{
    const struct fore_config *config = &itinerary->config;
    const struct fore_planned_row *row = fore_itinerary_row(itinerary, 0);
    uint64_t capacity_bytes = fore_cache_capacity_bytes(itinerary->cache);
    uint64_t stored_bytes = 0;

    if (config->shuffle == FORE_SHUFFLE_NONE ||
        fore_stock_is_local(itinerary->stocks[row->pick.source], row->shard))
        return false;

    for (size_t i = 0; i < config->mixture.count; i++)
        stored_bytes += config->mixture.strands[i].order.sample_count *
                        fore_dataset_sample_bytes(config->sources[i].dataset);

    uint64_t open_bytes = fore_budget_window_bytes(config) * config->stepping.world_size;
    uint64_t needed_bytes = fore_min(CACHE_BYTES_FOR_EACH_OPEN * open_bytes, stored_bytes) /
                            itinerary->contract->crew.count;

    fore_error_format(advice,
                      "the shuffle window needs about %s of its cache, which has %s, so bytes are "
                      "fetched many times over; give it a larger cache, or lower shuffle_window",
                      fore_size_format(needed_bytes).text, fore_size_format(capacity_bytes).text);
    return needed_bytes > capacity_bytes;
}
