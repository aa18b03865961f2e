/* Plans a loader's reads. A lease lasts for as long as any planned row needs it, and ends by
 * telling the cache when the order comes back to it. */

#include "loader/planner.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/random.h"

/* Scouting this far ahead of resolving lets index pages arrive side by side. */
#define SCOUTED_LEASES_MAX 256
#define SCOUTED_STEPS_MAX 16

#define EPOCHS_SEARCHED 4
#define PATIENCE_BYTES (8 * FORE_MIB)
#define GUESSED_TICKS_PER_SECOND 1000

static uint64_t member_of(const struct fore_config *config, uint64_t rank)
{
    return fore_seed_derive(config->stepping.world_size, rank);
}

/* The same for all ranks of a job, and again after a restart. */
static uint64_t identify_plan(const struct fore_config *config)
{
    struct fore_digest plan = {0};

    for (size_t i = 0; i < config->mixture.count; i++) {
        const struct fore_strand *strand = &config->mixture.strands[i];
        const struct fore_order *order = &strand->order;
        uint64_t numbers[] = {config->sources[i].dataset->manifest.identity.low,
                              strand->share,
                              order->shuffle,
                              order->seed,
                              order->chunk_samples,
                              order->lane_count,
                              order->window_samples};

        plan = fore_digest_extend(plan, numbers, sizeof numbers);
    }
    return plan.low | 1;
}

static void tell_time(struct fore_planner *planner, uint64_t tick)
{
    uint64_t open = fore_mixture_open_samples(&planner->config->mixture);
    double seconds = fore_seconds(fore_now_ns() - planner->started_ns);
    double rate = tick > planner->first_tick && seconds > 0
                      ? (double)(tick - planner->first_tick) / seconds
                      : GUESSED_TICKS_PER_SECOND;

    /* Chunks that opened up to a window ago are still being read. */
    fore_cache_advance_plan(planner->cache, tick - fore_min(tick, open), rate);
}

void fore_planner_init(struct fore_planner *planner, const struct fore_planner_inputs *inputs)
{
    const struct fore_config *config = inputs->config;

    *planner = (struct fore_planner){
        .config = config,
        .cache = inputs->cache,
        .budget = inputs->budget,
        .ahead = inputs->ahead,
        .leases = {.config = config,
                   .readers = inputs->readers,
                   .by_chunk = inputs->ahead.by_chunk,
                   .is_offloaded = inputs->ahead.is_offloaded},
        .chooser = {.config = config,
                    .readers = inputs->readers,
                    .picker = {.mixture = &config->mixture}},
        .first_tick = inputs->first_tick,
        .end_tick = inputs->end_tick,
        .frontier_tick = inputs->first_tick,
        .started_ns = fore_now_ns(),
    };

    fore_cache_join_plan(planner->cache, identify_plan(config),
                         member_of(config, config->stepping.rank),
                         fore_mixture_open_samples(&config->mixture));
    tell_time(planner, planner->first_tick);
}

static uint64_t step_bytes(const struct fore_planner *planner, uint64_t rows)
{
    return sizeof(struct fore_step) + rows * sizeof(struct fore_row) +
           (planner->config->column_count + 1) * sizeof(uint64_t);
}

static bool may_scout(const struct fore_planner *planner)
{
    const struct fore_leases *leases = &planner->leases;
    uint64_t plan_bytes = leases->memory_bytes + planner->step_count * step_bytes(planner, 0) +
                          planner->row_count * sizeof(struct fore_row);

    if (planner->frontier_tick >= planner->end_tick)
        return false;

    return planner->step_count <= planner->budget.depth ||
           (planner->row_count < planner->ahead.rows &&
            leases->stored_bytes < planner->ahead.bytes && plan_bytes < planner->budget.plan_bytes);
}

static void append_step(struct fore_planner *planner, struct fore_step *step)
{
    if (planner->oldest == NULL)
        planner->oldest = step;
    else
        planner->newest->next = step;

    if (planner->first_unresolved == NULL)
        planner->first_unresolved = step;

    planner->newest = step;
    planner->step_count++;
    planner->row_count += step->share.rows;
    planner->frontier_tick = step->share.next_tick;
}

static enum fore_status scout(struct fore_planner *planner, struct fore_error *error)
{
    struct fore_share share = fore_share_at(&planner->config->stepping, planner->frontier_tick);
    const struct fore_chosen *choices;
    enum fore_status status =
        fore_chooser_choose(&planner->chooser, planner->cache, &share, &choices, error);

    if (status != FORE_OK)
        return status;

    struct fore_step *step = calloc(1, step_bytes(planner, share.rows));
    if (step == NULL)
        return fore_fail_memory(error);

    step->share = share;
    step->varying_bytes = (uint64_t *)(step->rows + share.rows);
    append_step(planner, step);

    for (uint64_t row = 0; row < share.rows; row++) {
        struct fore_chosen choice = choices[row];
        struct fore_lease *lease;

        if ((status = fore_leases_take(&planner->leases, choice, share.tick, &lease, error)) !=
            FORE_OK)
            return status;

        step->rows[row] =
            (struct fore_row){lease, choice.pick.sample, choice.pick.seed, choice.is_moved};
    }
    return FORE_OK;
}

static bool shares_span(struct fore_row row, uint64_t other_sample)
{
    struct fore_row other = {.lease = row.lease, .sample = other_sample};

    return other_sample - row.lease->first_sample < row.lease->sample_count &&
           fore_row_span(other) == fore_row_span(row);
}

static void hurry(const struct fore_config *config, struct fore_row row)
{
    const struct fore_entry *entry = fore_row_entry(row);
    const struct fore_span *span = fore_row_span(row);

    for (size_t column = 0; column < config->column_count; column++) {
        if (entry->columns[column].offset != FORE_FIELD_MISSING)
            fore_intent_hurry(span->intent, entry->columns[column].offset,
                              entry->columns[column].length);
    }

    /* An end of the span that no later row asks for would never arrive, nor the block be kept. */
    if (!shares_span(row, row.sample - 1))
        fore_intent_hurry(span->intent, span->offset, 1);
    if (!shares_span(row, row.sample + 1))
        fore_intent_hurry(span->intent, span->end - 1, 1);
}

static void add_traits(const struct fore_config *config, struct fore_row row,
                       struct fore_step_traits *traits)
{
    uint64_t cost_ns = *fore_row_cost_ns(config, row);

    traits->rows++;
    traits->cost_ns += cost_ns;
    traits->heaviest_row_ns = fore_max(traits->heaviest_row_ns, cost_ns);

    for (size_t column = 0; column < config->column_count; column++)
        traits->stored_bytes += fore_row_entry(row)->columns[column].length;
}

static enum fore_status resolve(struct fore_planner *planner, struct fore_step *step,
                                struct fore_error *error)
{
    const struct fore_config *config = planner->config;

    for (uint64_t i = 0; i < step->share.rows; i++) {
        struct fore_row row = step->rows[i];
        enum fore_status status =
            row.lease->resolved
                ? FORE_OK
                : fore_leases_resolve(&planner->leases, row.lease, step->share.tick, error);
        if (status != FORE_OK)
            return status;

        const struct fore_entry *entry = fore_row_entry(row);

        for (size_t column = 0; column < config->column_count; column++)
            step->varying_bytes[column] += entry->columns[column].length;
        step->varying_bytes[config->column_count] += entry->key_length;

        if (row.is_moved && i < step->share.valid_rows)
            step->moved_bytes += row.lease->stored_bytes;

        if (fore_config_is_timed(config))
            add_traits(config, row, &step->traits);

        /* The first batch does not wait for the rest of each of its chunks. */
        if (step->share.tick == planner->first_tick && !planner->ahead.is_offloaded)
            hurry(config, row);
    }

    fore_cache_submit(planner->cache);
    return FORE_OK;
}

enum fore_status fore_planner_advance(struct fore_planner *planner, struct fore_step **step,
                                      struct fore_error *error)
{
    /* The very first step is scouted alone: the caller is waiting for it. */
    uint64_t allowed = planner->frontier_tick == planner->first_tick ? 1 : SCOUTED_STEPS_MAX;
    enum fore_status status = FORE_OK;

    for (; status == FORE_OK && allowed > 0 && may_scout(planner); allowed--) {
        if (planner->first_unresolved != NULL &&
            (planner->leases.unresolved_count >= SCOUTED_LEASES_MAX ||
             planner->leases.unresolved_count == 0))
            break;
        status = scout(planner, error);
    }

    *step = planner->first_unresolved;
    if (status != FORE_OK || *step == NULL)
        return status;

    if (planner->leases.unresolved_count > 0)
        fore_cache_submit(planner->cache);

    planner->first_unresolved = (*step)->next;
    return resolve(planner, *step, error);
}

/* Whether the lane's samples will be read through this cache, by us or by a rank beside us. */
static bool is_read_here(const struct fore_planner *planner, uint64_t lane, uint64_t lanes)
{
    const struct fore_config *config = planner->config;
    uint64_t world_size = config->stepping.world_size;

    return world_size == 1 || world_size > lanes ||
           fore_cache_has_member(planner->cache, member_of(config, lane * world_size / lanes));
}

/* No planned row needs the lease, so its next use lies beyond the frontier. It is looked for in the
 * source's own ticks. */
static uint64_t next_use(const struct fore_planner *planner, const struct fore_lease *lease)
{
    const struct fore_mixture *mixture = &planner->config->mixture;
    const struct fore_order *order = &mixture->strands[lease->source].order;
    uint64_t from = fore_mixture_place_near(mixture, lease->source, planner->frontier_tick);

    if (lease->sample_count == 1)
        from = fore_max(from, (lease->latest_epoch + 1) * order->sample_count);

    for (uint64_t tried = 0; tried < EPOCHS_SEARCHED; tried++) {
        uint64_t position = from % order->sample_count;
        struct fore_epoch epoch = fore_epoch_of(order, from / order->sample_count);
        struct fore_use use =
            fore_epoch_next_use(&epoch, lease->first_sample, lease->sample_count, position);

        if (use.position != FORE_POSITION_NONE &&
            is_read_here(planner, use.lane, order->lane_count)) {
            from += use.position - position;
            break;
        }
        from += order->sample_count - position;
    }

    uint64_t tick = fore_mixture_tick_near(mixture, lease->source, from);

    return tick < planner->end_tick ? tick : FORE_TICK_NEVER;
}

static void retire(struct fore_planner *planner, bool was_read)
{
    struct fore_step *step = planner->oldest;

    for (uint64_t row = 0; row < step->share.rows; row++) {
        struct fore_lease *lease = step->rows[row].lease;

        if (lease != NULL && --lease->planned_rows == 0)
            fore_leases_end(&planner->leases, lease,
                            was_read ? next_use(planner, lease) : step->share.tick);
    }

    planner->oldest = step->next;
    planner->step_count--;
    planner->row_count -= step->share.rows;
    free(step);
}

void fore_planner_retire_oldest(struct fore_planner *planner)
{
    tell_time(planner, planner->oldest->share.next_tick);
    retire(planner, !planner->ahead.is_offloaded);
}

void fore_planner_fini(struct fore_planner *planner)
{
    while (planner->oldest != NULL)
        retire(planner, planner->oldest->filled);

    fore_leases_fini(&planner->leases);
    fore_chooser_fini(&planner->chooser);
}

uint64_t fore_planner_patience(const struct fore_planner *planner)
{
    uint64_t rows = fore_min(PATIENCE_BYTES, planner->ahead.bytes / 32) /
                    fore_budget_sample_bytes(planner->config);

    return fore_max(fore_min(rows / planner->config->stepping.batch_size, planner->step_count / 4),
                    1);
}
