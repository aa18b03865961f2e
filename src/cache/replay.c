/* Stands in for the disks, the threads and the clock. Fetches and moves take no time here, so there
 * are no bursts, and RAM takes in every block that is read. */

#include "cache/replay.h"

#include <stdlib.h>

#include "base/clock.h"
#include "cache/agenda.h"
#include "cache/ledger.h"
#include "cache/replay_shelf.h"

struct fore_replay {
    struct fore_layout layout;
    struct fore_replay_totals totals;
    struct fore_history *history;
    struct fore_random random;
    bool failed;

    struct fore_plan_clock clocks[FORE_LEDGER_PLANS];
    struct fore_judge judge;

    struct fore_replay_shelf memory;
    struct fore_replay_shelf folders[FORE_FOLDERS_MAX];
    struct fore_replay_shelf unread; /* fetched for an intent */
    struct fore_shelves shelves;

    struct fore_agenda agenda;
    uint64_t moving_ns; /* how far the agenda has been worked through */
};

static void add(struct fore_replay *replay, struct fore_replay_shelf *shelf,
                const struct fore_holding *holding)
{
    replay->failed |= !fore_replay_shelf_add(shelf, holding);
}

static const struct fore_shelves *describe(struct fore_replay *replay)
{
    for (size_t place = 0; place < replay->shelves.count; place++)
        replay->shelves.each[place].used_bytes = replay->folders[place].used_bytes;
    return &replay->shelves;
}

static struct fore_resident resident_of(const struct fore_replay *replay,
                                        const struct fore_holding *holding, size_t place)
{
    return (struct fore_resident){*holding, place, holding->name.length,
                                  fore_standing_of(&replay->judge, holding),
                                  fore_history_past(replay->history, holding->name.key)};
}

static struct fore_holding *locate(const struct fore_replay *replay, struct fore_digest key,
                                   size_t *place)
{
    for (*place = 0; *place < replay->layout.folder_count; ++*place) {
        struct fore_holding *holding = fore_replay_shelf_find(&replay->folders[*place], key);

        if (holding != NULL)
            return holding;
    }
    return NULL;
}

static bool find(void *context, struct fore_block_name name, struct fore_resident *resident)
{
    size_t place;
    const struct fore_holding *holding = locate(context, name.key, &place);

    if (holding != NULL)
        *resident = resident_of(context, holding, place);
    return holding != NULL;
}

static bool pick(void *context, size_t place, enum fore_extreme extreme,
                 struct fore_resident *resident)
{
    struct fore_replay *replay = context;
    struct fore_holding sample[FORE_EVICT_SAMPLE];
    size_t count = fore_replay_shelf_sample(&replay->folders[place], &replay->random, sample);

    if (count > 0)
        *resident = resident_of(
            replay, &sample[fore_standing_choose(&replay->judge, sample, count, extreme)], place);
    return count > 0;
}

static void drop(void *context, const struct fore_resident *resident)
{
    struct fore_replay *replay = context;

    fore_replay_shelf_remove(&replay->folders[resident->place], resident->holding.name.key);
    fore_history_mark_cached(replay->history, resident->holding.name.key, false);
}

static bool admit(struct fore_replay *replay, const struct fore_holding *holding, size_t place)
{
    uint64_t capacity_bytes = replay->layout.folder_bytes[place];
    struct fore_holding sample[FORE_EVICT_SAMPLE];

    if (holding->name.length > capacity_bytes)
        return false;

    while (replay->folders[place].used_bytes + holding->name.length > capacity_bytes) {
        size_t count = fore_replay_shelf_sample(&replay->folders[place], &replay->random, sample);
        size_t victim = fore_standing_choose_victim(&replay->judge, holding, sample, count);

        if (victim == count)
            return false;
        drop(replay, &(struct fore_resident){sample[victim], .place = place});
    }

    add(replay, &replay->folders[place], holding);
    return true;
}

static bool move(void *context, const struct fore_resident *resident, size_t to)
{
    struct fore_replay *replay = context;
    struct fore_block_name name = resident->holding.name;

    if (!admit(replay, &resident->holding, to))
        return false;

    fore_replay_shelf_remove(&replay->folders[resident->place], name.key);
    *(to < resident->place ? &replay->totals.promoted_bytes : &replay->totals.demoted_bytes) +=
        name.length;
    return true;
}

static uint64_t moved_bytes(const struct fore_replay *replay)
{
    return replay->totals.promoted_bytes + replay->totals.demoted_bytes;
}

/* A review that finds nothing ends the work until the next access, however far off that is. */
static void move_until(struct fore_replay *replay, uint64_t end_ns)
{
    static const struct fore_mover_calls calls = {find, pick, move, drop};
    uint64_t rate = replay->layout.migration_bytes_per_second;
    struct fore_errand errand;
    uint64_t again_at_ns;

    while (replay->moving_ns <= end_ns && !replay->failed) {
        if (!fore_agenda_next(&replay->agenda, replay->moving_ns, true, &errand, &again_at_ns)) {
            replay->moving_ns = again_at_ns;
            continue;
        }

        uint64_t before_bytes = moved_bytes(replay);
        struct fore_moving moving = {describe(replay), &calls, replay};
        enum fore_move_outcome outcome = fore_errand_run(errand, &moving, true);
        uint64_t bytes = moved_bytes(replay) - before_bytes;

        fore_agenda_finish(&replay->agenda, errand, outcome,
                           rate != 0 ? fore_scale(bytes, FORE_SECOND_NS, rate) : 0,
                           replay->moving_ns);

        if (outcome == FORE_MOVE_NONE &&
            (errand.kind == FORE_ERRAND_REVIEW || errand.kind == FORE_ERRAND_DRAIN) &&
            fore_agenda_count(&replay->agenda) == 0 &&
            replay->agenda.review_at_ns > replay->moving_ns)
            break;
    }
    replay->moving_ns = end_ns;
}

static void consider_rising(struct fore_replay *replay, const struct fore_holding *holding)
{
    if (fore_evict_is_planned(&replay->judge.forecast, holding->use))
        fore_agenda_add(&replay->agenda, (struct fore_errand){FORE_ERRAND_DECLARED, holding->name});
    else if (fore_moves_may_rise(&replay->layout.policy,
                                 fore_history_past(replay->history, holding->name.key)))
        fore_agenda_add(&replay->agenda, (struct fore_errand){FORE_ERRAND_HOT, holding->name});
}

static void store(struct fore_replay *replay, const struct fore_holding *holding)
{
    enum fore_rank rank = fore_standing_of(&replay->judge, holding).rank;
    size_t place = fore_moves_place(describe(replay), rank, holding->name.length, false);
    uint64_t block_count = 0;

    if (place == replay->layout.folder_count)
        return;

    while (!admit(replay, holding, place)) {
        if (rank < FORE_RANK_DECLARED || place-- == 0)
            return;
    }

    for (size_t each = 0; each < replay->layout.folder_count; each++)
        block_count += replay->folders[each].count;

    fore_history_mark_cached(replay->history, holding->name.key, true);
    fore_history_expect(replay->history, block_count);

    if (place > 0)
        consider_rising(replay, holding);
}

/* What leaves RAM is offered to the folders once more. */
static void keep_in_memory(struct fore_replay *replay, const struct fore_holding *holding)
{
    struct fore_holding sample[FORE_EVICT_SAMPLE];
    size_t place;

    if (holding->name.length > replay->layout.memory_bytes)
        return;

    while (replay->memory.used_bytes + holding->name.length > replay->layout.memory_bytes) {
        size_t count = fore_replay_shelf_sample(&replay->memory, &replay->random, sample);
        const struct fore_holding *victim =
            &sample[fore_standing_choose_in_memory(&replay->judge, sample, count)];

        fore_replay_shelf_remove(&replay->memory, victim->name.key);
        if (locate(replay, victim->name.key, &place) == NULL)
            store(replay, victim);
    }
    add(replay, &replay->memory, holding);
}

static void follow_plan(struct fore_replay *replay, const struct fore_access *access)
{
    struct fore_forecast *forecast = &replay->judge.forecast;
    size_t place = 0;

    if (access->plan <= FORE_PLAN_PINNED)
        return;

    while (place < forecast->clock_count && replay->clocks[place].plan != access->plan)
        place++;

    if (access->kind == FORE_ACCESS_END) {
        if (place < forecast->clock_count)
            replay->clocks[place] = replay->clocks[--forecast->clock_count];
        return;
    }

    if (place == FORE_LEDGER_PLANS)
        place = fore_evict_stalest_clock(replay->clocks, FORE_LEDGER_PLANS);

    struct fore_plan_clock *clock = &replay->clocks[place];

    if (place == forecast->clock_count || clock->plan != access->plan)
        *clock = (struct fore_plan_clock){.plan = access->plan};

    forecast->clock_count = fore_max(forecast->clock_count, place + 1);
    *clock =
        fore_plan_clock_advance(*clock, access->tick, access->ticks_per_second, forecast->now_ns);
}

static void count_read(struct fore_replay *replay, const struct fore_access *access,
                       struct fore_replay_tier *source)
{
    if (fore_replay_shelf_find(&replay->unread, access->name.key) != NULL) {
        fore_replay_shelf_remove(&replay->unread, access->name.key);
        source = &replay->totals.origin;
    }

    source->reads++;
    source->read_bytes += access->read_bytes;
}

static void use_block(struct fore_replay *replay, const struct fore_access *access)
{
    const struct fore_forecast *forecast = &replay->judge.forecast;
    struct fore_holding named = {access->name, {access->plan, access->next_tick, forecast->now_ns}};
    struct fore_replay_tier *source = &replay->totals.origin;
    size_t place;
    struct fore_holding *in_memory = fore_replay_shelf_find(&replay->memory, access->name.key);
    struct fore_holding *in_folder = locate(replay, access->name.key, &place);

    if (in_folder != NULL) {
        in_folder->use = named.use = fore_evict_merge(forecast, in_folder->use, named.use);
        source = &replay->totals.folders[place];
        if (place > 0)
            consider_rising(replay, in_folder);
    }

    if (in_memory != NULL) {
        in_memory->use = fore_evict_merge(forecast, in_memory->use, named.use);
        source = &replay->totals.memory;
    }

    if (in_folder == NULL && in_memory == NULL) {
        replay->totals.fetched_bytes += access->name.length;
        store(replay, &named);

        if (access->kind == FORE_ACCESS_INTENT &&
            fore_replay_shelf_find(&replay->unread, access->name.key) == NULL)
            add(replay, &replay->unread, &named);
    }

    if (access->kind == FORE_ACCESS_READ)
        count_read(replay, access, source);
    if (access->kind == FORE_ACCESS_READ && in_memory == NULL)
        keep_in_memory(replay, &named);
}

bool fore_replay_feed(struct fore_replay *replay, const struct fore_access *access)
{
    /* Accesses of one instant still have an order. */
    uint64_t now_ns = fore_max(access->time_ns, replay->judge.forecast.now_ns + 1);

    if (replay->layout.folder_count > 1)
        move_until(replay, now_ns);

    replay->judge.forecast.now_ns = now_ns;
    follow_plan(replay, access);

    if (access->kind == FORE_ACCESS_READ) {
        fore_history_visit(replay->history, access->name, access->read_bytes, now_ns);
        fore_agenda_note_read(&replay->agenda, now_ns);
    } else if (access->kind == FORE_ACCESS_INTENT) {
        fore_history_meet(replay->history, access->name.key);
    }

    if (access->kind != FORE_ACCESS_END)
        use_block(replay, access);
    return !replay->failed;
}

struct fore_replay *fore_replay_open(const struct fore_layout *layout)
{
    struct fore_replay *replay = calloc(1, sizeof *replay);
    uint64_t hot_bytes = layout->folder_count > 0 ? layout->folder_bytes[0] : layout->memory_bytes;

    if (replay == NULL ||
        (replay->history = fore_history_open(&layout->policy, hot_bytes)) == NULL) {
        free(replay);
        return NULL;
    }

    replay->layout = *layout;
    replay->judge = (struct fore_judge){{.clocks = replay->clocks}, replay->history};
    replay->shelves =
        (struct fore_shelves){.count = layout->folder_count, .policy = layout->policy};

    for (size_t place = 0; place < layout->folder_count; place++)
        replay->shelves.each[place] = (struct fore_shelf){layout->folder_bytes[place], 0,
                                                          layout->folder_latency_ns[place], true};
    return replay;
}

void fore_replay_close(struct fore_replay *replay)
{
    if (replay == NULL)
        return;

    for (size_t place = 0; place < replay->layout.folder_count; place++)
        fore_replay_shelf_fini(&replay->folders[place]);

    fore_replay_shelf_fini(&replay->memory);
    fore_replay_shelf_fini(&replay->unread);
    fore_history_close(replay->history);
    free(replay);
}

struct fore_replay_totals fore_replay_totals(const struct fore_replay *replay)
{
    struct fore_replay_totals totals = replay->totals;

    totals.memory.used_bytes = replay->memory.used_bytes;
    for (size_t place = 0; place < replay->layout.folder_count; place++)
        totals.folders[place].used_bytes = replay->folders[place].used_bytes;
    return totals;
}
