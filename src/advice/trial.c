/* Feeds a trace to the cache's own replay, block by block, and prices what it counted. */

#include "advice/trial.h"

#include <endian.h>

#include "base/clock.h"
#include "base/observer.h"
#include "cache/replay.h"

#define EVENTS_BETWEEN_CHECKS 16384

/* Every trace is moved to start here, so that its zone or its origin of time changes nothing. */
#define START_NS (UINT64_C(1800000000) * FORE_SECOND_NS)

struct run {
    const struct fore_conditions *conditions;
    struct fore_trial_meter *meter;
    struct fore_replay *replay;
    uint64_t first_ns;
    uint64_t unmetered_events;
};

double fore_layout_cost(const struct fore_conditions *conditions, uint64_t hot_bytes,
                        uint64_t warm_bytes)
{
    const double *prices = conditions->prices;

    return (prices[FORE_MEDIUM_HOT] * (double)hot_bytes +
            prices[FORE_MEDIUM_WARM] * (double)warm_bytes +
            prices[FORE_MEDIUM_ORIGIN] * (double)conditions->trace->distinct_bytes) /
           FORE_PRICED_BYTES;
}

double fore_all_hot_cost(const struct fore_conditions *conditions)
{
    return conditions->prices[FORE_MEDIUM_HOT] * (double)conditions->trace->distinct_bytes /
           FORE_PRICED_BYTES;
}

bool fore_trials_are_kin(const struct fore_trial *a, const struct fore_trial *b)
{
    return a->policy.kind == b->policy.kind && a->policy.hot == b->policy.hot &&
           a->policy.cold == b->policy.cold && a->policy.threshold == b->policy.threshold &&
           a->warm_bytes == b->warm_bytes;
}

static uint64_t moved(const struct run *run, uint64_t time_ns)
{
    if (time_ns == FORE_TICK_NEVER)
        return time_ns;

    return time_ns < run->first_ns ? START_NS - fore_min(run->first_ns - time_ns, START_NS)
                                   : START_NS + fore_min(time_ns - run->first_ns, INT64_MAX);
}

static struct fore_access access_of(const struct run *run, const struct fore_trace_row *row)
{
    struct fore_logged_plan plan =
        FORE_ITEMS(run->conditions->trace->plans, struct fore_logged_plan)[row->plan];
    struct fore_access access = {.kind = (enum fore_access_kind)row->event,
                                 .time_ns = moved(run, row->time_ns),
                                 .next_tick = FORE_TICK_NEVER};
    bool ticks_are_times = plan.id == FORE_PLAN_DUE || plan.id == FORE_PLAN_PINNED;

    if (run->conditions->follows_intents) {
        access.next_tick = ticks_are_times ? moved(run, row->next_tick) : row->next_tick;
        access.plan = plan.id;
        access.tick = plan.tick;
        access.ticks_per_second = plan.ticks_per_second;
    }
    return access;
}

static enum fore_status count_event(struct run *run, struct fore_error *error)
{
    const struct fore_trace *trace = run->conditions->trace;

    if (++run->unmetered_events < EVENTS_BETWEEN_CHECKS)
        return FORE_OK;

    uint64_t event_bytes = fore_max(trace->read_bytes / trace->block_events, 1);
    uint64_t done = atomic_fetch_add(&run->meter->done, run->unmetered_events);

    run->unmetered_events = 0;
    fore_report_progress(&(struct fore_progress){"replaying", done * event_bytes,
                                                 run->meter->expected * event_bytes, 0, false});
    return fore_check_interrupt(error);
}

static enum fore_status feed(struct run *run, const struct fore_access *access,
                             struct fore_error *error)
{
    bool counts = access->kind == FORE_ACCESS_READ || run->conditions->follows_intents;

    if (counts && !fore_replay_feed(run->replay, access))
        return fore_fail_memory(error);
    return count_event(run, error);
}

static enum fore_status feed_row(struct run *run, const struct fore_trace_row *row,
                                 struct fore_error *error)
{
    struct fore_access access = access_of(run, row);

    if (access.kind == FORE_ACCESS_END)
        return feed(run, &access, error);

    struct fore_trace_object object =
        FORE_ITEMS(run->conditions->trace->objects, struct fore_trace_object)[row->object];
    uint64_t read_bytes = row->read_bytes;
    enum fore_status status = FORE_OK;

    for (uint64_t offset = 0; status == FORE_OK && (offset == 0 || offset < read_bytes);
         offset += FORE_BLOCK_BYTES) {
        uint64_t stored_offset = htole64(offset);

        access.name.key =
            offset == 0 ? object.key
                        : fore_digest_extend(object.key, &stored_offset, sizeof stored_offset);
        access.name.length = (uint32_t)fore_min(object.size_bytes - offset, FORE_BLOCK_BYTES);

        if (access.kind == FORE_ACCESS_READ)
            access.read_bytes = (uint32_t)fore_min(read_bytes - offset, FORE_BLOCK_BYTES);
        status = feed(run, &access, error);
    }
    return status;
}

static void appraise(const struct fore_conditions *conditions,
                     const struct fore_replay_totals *totals, struct fore_trial *trial)
{
    const struct fore_replay_tier *tiers[] = {&totals->folders[0], &totals->folders[1],
                                              &totals->origin};
    double reads = (double)conditions->trace->reads;
    double read_bytes = (double)fore_max(conditions->trace->read_bytes, 1);
    double waited_seconds = 0;

    for (size_t i = 0; i < FORE_MEDIUM_COUNT; i++)
        waited_seconds += (double)tiers[i]->reads * fore_seconds(conditions->latencies_ns[i]);

    trial->hit_rate = 1 - (double)totals->origin.reads / reads;
    trial->byte_hit_rate = 1 - (double)totals->origin.read_bytes / read_bytes;
    trial->hot_hit_rate = (double)(totals->memory.reads + totals->folders[0].reads) / reads;

    trial->fetched_bytes = totals->fetched_bytes;
    trial->moved_bytes = totals->promoted_bytes + totals->demoted_bytes;

    trial->mean_latency_seconds = waited_seconds / reads;
    trial->gpu_seconds_lost =
        waited_seconds / (double)conditions->reads_in_flight * (double)conditions->gpus;
    trial->monthly_cost = fore_layout_cost(conditions, trial->hot_bytes, trial->warm_bytes);
}

enum fore_status fore_trial_run(const struct fore_conditions *conditions,
                                struct fore_trial_meter *meter, struct fore_trial *trial,
                                struct fore_error *error)
{
    const struct fore_trace *trace = conditions->trace;
    const struct fore_trace_row *rows = FORE_ITEMS(trace->rows, struct fore_trace_row);
    struct fore_layout layout = {
        .memory_bytes = conditions->memory_bytes,
        .folder_bytes = {trial->hot_bytes, trial->warm_bytes},
        .folder_latency_ns = {conditions->latencies_ns[FORE_MEDIUM_HOT],
                              conditions->latencies_ns[FORE_MEDIUM_WARM]},
        .folder_count = trial->warm_bytes > 0 ? 2 : 1,
        .policy = trial->policy,
        .migration_bytes_per_second =
            trace->duration_ns > 0 ? conditions->migration_bytes_per_second : 0,
    };
    struct run run = {conditions, meter, fore_replay_open(&layout), rows[0].time_ns, 0};
    enum fore_status status = run.replay != NULL ? FORE_OK : fore_fail_memory(error);

    for (size_t i = 0; status == FORE_OK && i < FORE_ITEM_COUNT(trace->rows, struct fore_trace_row);
         i++)
        status = feed_row(&run, &rows[i], error);

    if (status == FORE_OK) {
        struct fore_replay_totals totals = fore_replay_totals(run.replay);

        appraise(conditions, &totals, trial);
    }

    meter->done += run.unmetered_events;
    fore_replay_close(run.replay);
    return status;
}
