/* A block rises only past one that is weaker by a margin, so no two change places back and forth.
 */

#include "cache/moves.h"

/* With less than one part in so many free, a folder will soon have to evict. */
#define NEARLY_FULL_SHARE 20

static bool is_declared(enum fore_rank rank)
{
    return rank >= FORE_RANK_DECLARED;
}

static bool goes_by_heat(const struct fore_policy *policy)
{
    return policy->kind == FORE_POLICY_HEAT || policy->kind == FORE_POLICY_LEARNED;
}

/* The first folder from there on that takes blocks, or `count`. */
static size_t open_from(const struct fore_shelves *shelves, size_t place)
{
    while (place < shelves->count && !shelves->each[place].takes_blocks)
        place++;
    return place;
}

static size_t last_open(const struct fore_shelves *shelves)
{
    for (size_t place = shelves->count; place-- > 0;) {
        if (shelves->each[place].takes_blocks)
            return place;
    }
    return shelves->count;
}

static bool has_room(const struct fore_shelves *shelves, size_t place, uint64_t cost_bytes,
                     bool may_use_reserve)
{
    const struct fore_shelf *shelf = &shelves->each[place];
    bool keeps_reserve = place == 0 && !may_use_reserve && open_from(shelves, 1) < shelves->count;
    double share = keeps_reserve ? 1 - shelves->policy.reserve : 1;

    return (double)(shelf->used_bytes + cost_bytes) <= share * (double)shelf->capacity_bytes;
}

size_t fore_moves_place(const struct fore_shelves *shelves, enum fore_rank rank,
                        uint64_t cost_bytes, bool is_burst)
{
    for (size_t place = 0; place < shelves->count; place++) {
        if (shelves->each[place].takes_blocks &&
            has_room(shelves, place, cost_bytes, is_burst || is_declared(rank)))
            return place;
    }

    for (size_t place = shelves->count; place-- > 0;) {
        if (shelves->each[place].takes_blocks && cost_bytes <= shelves->each[place].capacity_bytes)
            return place;
    }
    return shelves->count;
}

bool fore_moves_may_rise(const struct fore_policy *policy, struct fore_block_past past)
{
    if (goes_by_heat(policy))
        return past.heat >= policy->hot;
    return past.reads >= (policy->kind == FORE_POLICY_FREQUENCY ? policy->threshold : 1);
}

/* Heat is also the number of reads to expect while it decays. Each move reads one folder and writes
 * another, and a victim has to move too. */
static bool saves_more_than_it_costs(const struct fore_shelves *shelves,
                                     const struct fore_resident *riser, size_t to,
                                     const struct fore_resident *victim)
{
    double cold_ns = (double)shelves->each[riser->place].latency_ns;
    double hot_ns = (double)shelves->each[to].latency_ns;
    double reads = riser->past.heat - (victim != NULL ? victim->past.heat : 0);

    return (cold_ns - hot_ns) * reads > (cold_ns + hot_ns) * (victim != NULL ? 2 : 1);
}

static bool deserves(const struct fore_shelves *shelves, const struct fore_resident *riser,
                     size_t to, const struct fore_resident *victim)
{
    const struct fore_policy *policy = &shelves->policy;

    if (victim != NULL && !fore_standing_exceeds(riser->standing, victim->standing))
        return false;

    /* Among declared blocks the order changes with every read, and chasing it would never end. */
    if (is_declared(riser->standing.rank))
        return victim == NULL || victim->standing.rank < riser->standing.rank;
    if (!goes_by_heat(policy))
        return true;

    return (victim == NULL || riser->past.heat - victim->past.heat >= policy->hot - policy->cold) &&
           saves_more_than_it_costs(shelves, riser, to, victim);
}

/* Where the next folder is full, its weakest block goes down first. */
static enum fore_move_outcome push_down(const struct fore_moving *moving,
                                        struct fore_resident resident)
{
    const struct fore_shelves *shelves = moving->shelves;
    enum fore_move_outcome outcome = FORE_MOVE_DONE;

    for (size_t to = resident.place; (to = open_from(shelves, to + 1)) < shelves->count;) {
        struct fore_resident weakest;

        if (has_room(shelves, to, resident.cost_bytes, true))
            return moving->calls->move(moving->context, &resident, to) ? outcome : FORE_MOVE_NONE;

        bool displaces = resident.cost_bytes <= shelves->each[to].capacity_bytes &&
                         moving->calls->pick(moving->context, to, FORE_DISPENSABLE, &weakest) &&
                         fore_standing_exceeds(resident.standing, weakest.standing);

        if (to == last_open(shelves)) {
            if (!displaces || !moving->calls->move(moving->context, &resident, to))
                moving->calls->drop(moving->context, &resident);
            return outcome;
        }

        if (displaces) {
            resident = weakest;
            outcome = FORE_MOVE_MADE_ROOM;
        }
    }
    return FORE_MOVE_NONE;
}

/* The riser follows at once where that is room enough, or else a scan would get there first. */
static enum fore_move_outcome swap(const struct fore_moving *moving,
                                   const struct fore_resident *riser,
                                   const struct fore_resident *victim)
{
    enum fore_move_outcome outcome = push_down(moving, *victim);

    if (outcome != FORE_MOVE_DONE)
        return outcome;

    if (riser->cost_bytes > victim->cost_bytes &&
        !has_room(moving->shelves, victim->place, riser->cost_bytes - victim->cost_bytes,
                  is_declared(riser->standing.rank)))
        return FORE_MOVE_MADE_ROOM;

    moving->calls->move(moving->context, riser, victim->place);
    return FORE_MOVE_DONE;
}

static enum fore_move_outcome raise_resident(const struct fore_moving *moving,
                                             const struct fore_resident *riser)
{
    const struct fore_shelves *shelves = moving->shelves;
    bool declared = is_declared(riser->standing.rank);

    if (!declared && !fore_moves_may_rise(&shelves->policy, riser->past))
        return FORE_MOVE_NONE;

    for (size_t to = open_from(shelves, 0); to < riser->place; to = open_from(shelves, to + 1)) {
        struct fore_resident victim;

        if (!deserves(shelves, riser, to, NULL) ||
            riser->cost_bytes > shelves->each[to].capacity_bytes)
            continue;

        if (has_room(shelves, to, riser->cost_bytes, declared))
            return moving->calls->move(moving->context, riser, to) ? FORE_MOVE_DONE
                                                                   : FORE_MOVE_NONE;

        if (moving->calls->pick(moving->context, to, FORE_DISPENSABLE, &victim) &&
            deserves(shelves, riser, to, &victim))
            return swap(moving, riser, &victim);
    }
    return FORE_MOVE_NONE;
}

enum fore_move_outcome fore_moves_raise(const struct fore_moving *moving,
                                        struct fore_block_name name)
{
    struct fore_resident riser;

    return moving->calls->find(moving->context, name, &riser) ? raise_resident(moving, &riser)
                                                              : FORE_MOVE_NONE;
}

enum fore_move_outcome fore_moves_sink(const struct fore_moving *moving,
                                       struct fore_block_name name)
{
    size_t last = last_open(moving->shelves);
    struct fore_resident resident;

    if (last == moving->shelves->count || !moving->calls->find(moving->context, name, &resident) ||
        resident.place >= last || is_declared(resident.standing.rank))
        return FORE_MOVE_NONE;

    if (!moving->calls->move(moving->context, &resident, last))
        moving->calls->drop(moving->context, &resident);
    return FORE_MOVE_DONE;
}

enum fore_move_outcome fore_moves_drain(const struct fore_moving *moving)
{
    struct fore_resident weakest;

    if (has_room(moving->shelves, 0, 0, false) ||
        !moving->calls->pick(moving->context, 0, FORE_DISPENSABLE, &weakest) ||
        is_declared(weakest.standing.rank))
        return FORE_MOVE_NONE;

    return push_down(moving, weakest);
}

/* Whether a block should give up its place to new data, since all in the last folder are better.
 * What a scan has left there is no reason for a hot block to go. */
static bool is_outdone(const struct fore_moving *moving, const struct fore_resident *resident)
{
    struct fore_resident weakest;

    return moving->calls->pick(moving->context, last_open(moving->shelves), FORE_WEAKEST,
                               &weakest) &&
           fore_standing_exceeds(weakest.standing, resident->standing) &&
           (resident->past.heat < moving->shelves->policy.hot || weakest.past.reads > 1);
}

/* A cold block moves into free room. It is not worth a move that costs another block its place. */
static enum fore_move_outcome demote_cold(const struct fore_moving *moving, size_t place)
{
    const struct fore_shelves *shelves = moving->shelves;
    size_t last = last_open(shelves);
    struct fore_resident idle;

    if (last == shelves->count || place >= last ||
        !moving->calls->pick(moving->context, place, FORE_WEAKEST, &idle) ||
        is_declared(idle.standing.rank) || idle.past.is_expected)
        return FORE_MOVE_NONE;

    bool is_cold = idle.past.heat < shelves->policy.cold;

    for (size_t to = open_from(shelves, place + 1); to <= last && is_cold;
         to = open_from(shelves, to + 1)) {
        if (has_room(shelves, to, idle.cost_bytes, true))
            return moving->calls->move(moving->context, &idle, to) ? FORE_MOVE_DONE
                                                                   : FORE_MOVE_NONE;
    }

    /* The learned policy knows that a block is done with long before it has cooled. */
    bool is_spent =
        shelves->policy.kind == FORE_POLICY_LEARNED &&
        !has_room(shelves, last, shelves->each[last].capacity_bytes / NEARLY_FULL_SHARE, true);

    if (!(is_cold || is_spent) || !is_outdone(moving, &idle))
        return FORE_MOVE_NONE;

    moving->calls->drop(moving->context, &idle);
    return FORE_MOVE_DONE;
}

enum fore_move_outcome fore_moves_review(const struct fore_moving *moving, bool by_heat)
{
    const struct fore_shelves *shelves = moving->shelves;
    enum fore_move_outcome outcome = FORE_MOVE_NONE;

    by_heat = by_heat && goes_by_heat(&shelves->policy);

    for (size_t place = 1; place < shelves->count && outcome == FORE_MOVE_NONE; place++) {
        struct fore_resident strongest;

        if (moving->calls->pick(moving->context, place, FORE_STRONGEST, &strongest) &&
            (by_heat || is_declared(strongest.standing.rank)))
            outcome = raise_resident(moving, &strongest);

        if (outcome == FORE_MOVE_NONE && by_heat)
            outcome = demote_cold(moving, place - 1);
    }
    return outcome;
}
