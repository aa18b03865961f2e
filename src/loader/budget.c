/* Divides a loader's memory: batches first, then the plan and the index, and the rest is cache. */

#include "loader/budget.h"

#include "loader/lease.h"

#define TYPICAL_KEY_BYTES 32
#define COPY_TASK_BYTES FORE_MIB
#define DECODE_TASK_ROWS_MAX 8
#define DECODER_BYTES (2 * FORE_MIB)
#define LEAST_DEPTH 3
#define OFFLOAD_DEPTH 8
#define PACED_DEPTH 16
#define LEAST_QUEUED_BYTES (4 * FORE_MIB)

/* Threads' stacks, connections' buffers, and the libraries' own needs. */
#define OVERHEAD_BYTES (16 * FORE_MIB)
#define INDEX_BYTES_MAX (64 * FORE_MIB)

/* Read ahead beyond the shuffle window, to keep every connection busy through a hiccup. */
#define REMOTE_SLACK_BYTES (256 * FORE_MIB)
#define LOCAL_SLACK_BYTES (64 * FORE_MIB)

/* This rank's part of the shuffle windows of all the sources. */
struct window {
    uint64_t rows;
    uint64_t bytes;
    uint64_t needed_bytes; /* with what the two steps at its end already touch of the next one */
};

uint64_t fore_budget_sample_bytes(const struct fore_config *config)
{
    uint64_t bytes = 0;

    for (size_t i = 0; i < config->mixture.count; i++)
        bytes += fore_scale(fore_dataset_sample_bytes(config->sources[i].dataset),
                            config->mixture.strands[i].share, FORE_SHARES);
    return fore_max(bytes, 1);
}

static uint64_t row_bytes(const struct fore_config *config)
{
    uint64_t fixed_bytes = TYPICAL_KEY_BYTES;

    /* Any offloaded sample may come raw, and then waits beside its row. So does a GPU's parcel. */
    bool varies = config->offload != FORE_OFFLOAD_OFF || config->decodes_on_gpu;

    for (size_t i = 0; i < config->column_count; i++) {
        fixed_bytes += config->columns[i].row_bytes * (config->columns[i].has_positions ? 2 : 1) +
                       sizeof(int64_t);
        varies |= config->columns[i].row_bytes == 0;
    }
    return fixed_bytes + (varies ? fore_budget_sample_bytes(config) : 0);
}

/* What the plan holds for one sample: its row, and its entry in a lease. */
static uint64_t planned_row_bytes(const struct fore_config *config)
{
    return sizeof(struct fore_row) + fore_lease_entry_bytes(config) + TYPICAL_KEY_BYTES;
}

/* The samples that this rank has open. A chunk at a window's edge is open in two windows. */
static uint64_t open_rows(const struct fore_order *order, uint64_t world_size)
{
    uint64_t lanes = order->lane_count;

    if (order->shuffle == FORE_SHUFFLE_GLOBAL)
        return order->sample_count;

    uint64_t open = fore_min(fore_order_open_samples(order) + lanes * order->chunk_samples,
                             order->sample_count);

    return fore_scale(open, fore_divide_up(lanes, world_size), lanes);
}

static struct window window_of(const struct fore_config *config)
{
    struct window window = {0};

    for (size_t i = 0; i < config->mixture.count; i++) {
        const struct fore_strand *strand = &config->mixture.strands[i];
        uint64_t bytes = fore_dataset_sample_bytes(config->sources[i].dataset);
        uint64_t rows =
            strand->share > 0 ? open_rows(&strand->order, config->stepping.world_size) : 0;
        uint64_t touched = fore_scale(2 * config->stepping.batch_size * strand->order.chunk_samples,
                                      strand->share, FORE_SHARES);

        window.rows += rows;
        window.bytes += rows * bytes;
        window.needed_bytes +=
            fore_min(rows + fore_min(rows, touched), strand->order.sample_count) * bytes;
    }
    return window;
}

uint64_t fore_budget_window_bytes(const struct fore_config *config)
{
    return window_of(config).bytes;
}

static uint64_t index_bytes(const struct fore_config *config)
{
    uint64_t bytes = 0;

    for (size_t i = 0; i < config->mixture.count; i++)
        bytes += config->sources[i].dataset->manifest.index_bytes + FORE_INDEX_PAGE_BYTES;
    return bytes;
}

static uint64_t task_rows(const struct fore_config *config)
{
    uint64_t batch_size = config->stepping.batch_size;

    if (config->is_costly)
        return fore_clamp(batch_size / (4 * config->threads), 1, DECODE_TASK_ROWS_MAX);

    uint64_t least_rows =
        fore_clamp(COPY_TASK_BYTES / fore_budget_sample_bytes(config), 1, batch_size);

    return fore_divide_up(batch_size, batch_size / least_rows);
}

static uint64_t wanted_depth(const struct fore_config *config, const struct fore_budget *budget,
                             uint64_t batch_size)
{
    if (config->prefetch != 0)
        return config->prefetch;

    uint64_t least = config->is_paced                      ? PACED_DEPTH
                     : config->offload != FORE_OFFLOAD_OFF ? OFFLOAD_DEPTH
                                                           : LEAST_DEPTH;
    uint64_t to_keep_threads_busy =
        fore_divide_up(2 * config->threads * budget->task_rows, batch_size) + 1;

    /* Beside those on their way to a GPU, one is being filled and one is there. */
    least = fore_max(least, config->ferry_count + 2);

    return fore_max(fore_max(to_keep_threads_busy, least),
                    fore_min(LEAST_QUEUED_BYTES, config->memory_bytes / 32) / budget->batch_bytes);
}

struct fore_budget fore_budget_divide(const struct fore_config *config)
{
    uint64_t memory_bytes = config->memory_bytes;
    uint64_t batch_size = fore_min(config->stepping.batch_size, config->stepping.sample_count);
    struct fore_budget budget = {
        .batch_bytes = batch_size * row_bytes(config),
        .task_rows = task_rows(config),
    };

    budget.depth = fore_clamp(
        fore_min(wanted_depth(config, &budget, batch_size), memory_bytes / 2 / budget.batch_bytes),
        1, FORE_DEPTH_MAX);

    /* Batches vary, and one that the caller has let go of waits to be used again. */
    budget.batches_bytes = budget.depth * (budget.batch_bytes + budget.batch_bytes / 8);
    uint64_t spare_batch_bytes = budget.batch_bytes;

    uint64_t planned_rows =
        3 * window_of(config).rows + REMOTE_SLACK_BYTES / fore_budget_sample_bytes(config);

    budget.plan_bytes = fore_min(memory_bytes / 8, planned_rows * planned_row_bytes(config));
    budget.index_bytes =
        fore_min(fore_min(memory_bytes / 32, INDEX_BYTES_MAX), index_bytes(config));

    uint64_t taken_bytes = budget.batches_bytes + spare_batch_bytes + budget.plan_bytes +
                           budget.index_bytes + fore_min(OVERHEAD_BYTES, memory_bytes / 16) +
                           (config->is_costly ? config->threads * DECODER_BYTES : 0);

    budget.cache_bytes = memory_bytes - fore_min(taken_bytes, memory_bytes);
    return budget;
}

struct fore_lookahead fore_lookahead_choose(const struct fore_config *config,
                                            const struct fore_budget *budget, bool local,
                                            uint64_t capacity_bytes)
{
    struct window window = window_of(config);
    uint64_t slack_bytes = local ? LOCAL_SLACK_BYTES : REMOTE_SLACK_BYTES;
    struct fore_lookahead ahead = {.needed_bytes = window.needed_bytes};

    ahead.window_fits =
        local || config->shuffle == FORE_SHUFFLE_NONE || ahead.needed_bytes <= capacity_bytes;

    /* A chunk that is dropped between two of its samples is fetched once for each of them. */
    bool plan_fits = window.rows * fore_lease_entry_bytes(config) <= budget->plan_bytes;
    bool is_small = fore_budget_sample_bytes(config) < FORE_SMALL_SAMPLE_BYTES;

    ahead.by_chunk =
        ahead.window_fits && (config->shuffle != FORE_SHUFFLE_GLOBAL || (is_small && plan_fits));
    if (!ahead.by_chunk)
        window = (struct window){0};

    /* This window and the next. Looking much further through a small cache would push out what
     * the next epoch is about to need. */
    uint64_t windows_bytes = 2 * window.bytes;

    ahead.bytes =
        local ? windows_bytes + slack_bytes
              : fore_min(fore_clamp(capacity_bytes / 3, windows_bytes, windows_bytes + slack_bytes),
                         capacity_bytes);

    uint64_t epoch_rows = fore_steps_per_epoch(&config->stepping) * config->stepping.batch_size;

    /* A mixture's epoch may be far shorter than its windows. */
    ahead.rows = fore_min(window.rows + slack_bytes / fore_budget_sample_bytes(config),
                          config->is_mix ? fore_max(epoch_rows, window.rows) : epoch_rows);
    return ahead;
}

struct fore_lookahead fore_lookahead_for_offload(const struct fore_config *config,
                                                 const struct fore_budget *budget)
{
    return (struct fore_lookahead){
        .is_offloaded = true,
        .rows = (budget->depth + PACED_DEPTH) * config->stepping.batch_size,
        .bytes = UINT64_MAX,
        .window_fits = true,
    };
}
