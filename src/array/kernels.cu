/* The array's own kernels. None waits for the host: a gather lists its misses and ends, so the GPU
 * is free to train while storage is read. In the two that copy, each lane of a warp looks after one
 * row, and the whole warp moves the bytes. */

#include "array/launch.h"

constexpr unsigned WHOLE_WARP = ~0U;
constexpr unsigned LOADS_IN_FLIGHT = 4;

/* One hit on the host's table in so many warms it, since that costs a trip over the bus. */
constexpr unsigned WARMING_PERIOD = 16;

static_assert(2 * FORE_WAYS == FORE_WARP_LANES, "a warp reads two sets at once");

FORE_SHARED fore_word thread_number()
{
    return (fore_word)blockIdx.x * blockDim.x + threadIdx.x;
}

FORE_SHARED bool take_position(const fore_launch &launch, fore_word *position)
{
    *position = thread_number() / FORE_WARP_LANES * launch.rows_a_warp + fore_lane();
    return fore_lane() < launch.rows_a_warp && *position < launch.count;
}

/* Finds the line of each lane that `wants` it. Half a warp reads a set's tags in one access. */
template <bool REMEMBERS>
FORE_SHARED fore_place find_together(const fore_word *tags, bool wants, fore_word set,
                                     fore_word line, fore_word *memory)
{
    unsigned wanting = fore_crowd_vote(WHOLE_WARP, wants);
    unsigned half = fore_lane() / FORE_WAYS;
    unsigned way = fore_lane() % FORE_WAYS;
    fore_place place = {0, 0};

    for (unsigned first = 0; first < FORE_WARP_LANES && wanting >> first != 0;
         first += 2 * LOADS_IN_FLIGHT) {
        fore_word slots[LOADS_IN_FLIGHT];
        fore_word found[LOADS_IN_FLIGHT];

#pragma unroll
        for (unsigned i = 0; i < LOADS_IN_FLIGHT; i++) {
            unsigned owner = first + 2 * i + half;

            slots[i] = fore_crowd_ask(WHOLE_WARP, set, owner) + way;
            found[i] = (wanting >> owner & 1) != 0 ? fore_load(&tags[slots[i]]) : 0;
        }

#pragma unroll
        for (unsigned i = 0; i < LOADS_IN_FLIGHT; i++) {
            unsigned owner = first + 2 * i + half;
            fore_word theirs = fore_crowd_ask(WHOLE_WARP, line, owner);
            unsigned matches =
                fore_crowd_vote(WHOLE_WARP, fore_tag_is(found[i], theirs, FORE_TAG_READY));

            unsigned mine = matches & 0xffffU << fore_lane() % 2 * FORE_WAYS;
            unsigned finder = mine != 0 ? fore_crowd_first(mine) : 0;
            fore_word tag = fore_crowd_ask(WHOLE_WARP, found[i], finder);

            if (mine != 0 && fore_lane() / 2 == first / 2 + i)
                place = {set + finder % FORE_WAYS, tag};
            if (REMEMBERS && (wanting >> owner & 1) != 0)
                fore_store(&memory[slots[i]], found[i]);
        }
    }
    return place;
}

template <class Unit>
FORE_SHARED void copy_in_units(fore_byte *target, const fore_byte *source, unsigned lanes,
                               unsigned length)
{
    unsigned units = length / sizeof(Unit);

    for (unsigned first = 0; first < lanes * units; first += LOADS_IN_FLIGHT * FORE_WARP_LANES) {
        Unit *targets[LOADS_IN_FLIGHT];
        Unit values[LOADS_IN_FLIGHT];

#pragma unroll
        for (unsigned i = 0; i < LOADS_IN_FLIGHT; i++) {
            unsigned number = first + i * FORE_WARP_LANES + fore_lane();
            unsigned owner = number / units;
            unsigned unit = number - owner * units;

            Unit *to = (Unit *)fore_crowd_ask(WHOLE_WARP, (fore_word)target, owner);
            const Unit *from = (Unit *)fore_crowd_ask(WHOLE_WARP, (fore_word)source, owner);

            targets[i] = owner < lanes && from != nullptr ? to + unit : nullptr;
            if (targets[i] != nullptr)
                values[i] = fore_load_fresh(from + unit);
        }

#pragma unroll
        for (unsigned i = 0; i < LOADS_IN_FLIGHT; i++) {
            if (targets[i] != nullptr)
                *targets[i] = values[i];
        }
    }
}

/* Copies `length` bytes for each lane that has a source. */
FORE_SHARED void copy_together(fore_byte *target, const fore_byte *source, fore_word length,
                               fore_word unit_bytes)
{
    unsigned lanes = FORE_WARP_LANES - __clz(fore_crowd_vote(WHOLE_WARP, source != nullptr));

    if (unit_bytes == sizeof(uint4))
        copy_in_units<uint4>(target, source, lanes, length);
    else if (unit_bytes >= sizeof(unsigned))
        copy_in_units<unsigned>(target, source, lanes, length);
    else
        copy_in_units<fore_byte>(target, source, lanes, length);

    fore_crowd_meet(WHOLE_WARP);
}

/* Copies a row from each lane's line to the result. Lanes with a `claim` also fill that slot: from
 * the result if the row is the whole line, so that it crosses the bus once. */
FORE_SHARED void hand_over(const fore_launch &launch, const fore_byte *line, fore_word row,
                           fore_word position, fore_place claim)
{
    fore_word offset = (row & ((1ULL << launch.line_shift) - 1)) * launch.row_bytes;
    fore_byte *result = launch.rows + position * launch.row_bytes;

    copy_together(result, line != nullptr ? line + offset : nullptr, launch.row_bytes,
                  launch.unit_bytes);

    const fore_byte *whole = launch.line_shift == 0 ? result : line;

    copy_together(fore_table_line(&launch.gpu, claim), claim.tag != 0 ? whole : nullptr,
                  launch.line_shift == 0 ? launch.row_bytes : launch.gpu.stride_bytes,
                  launch.line_shift == 0 ? launch.unit_bytes : FORE_CHUNK_BYTES);
}

FORE_SHARED fore_place find_on_gpu(const fore_launch &launch, bool wants, fore_word line)
{
    if (launch.gpu.set_count == 0)
        return {0, 0};

    return find_together<false>(launch.gpu.tags, wants, fore_table_set(&launch.gpu, line), line,
                                nullptr);
}

/* A remembered tag may be stale, which the check after the copy finds like any other change. */
FORE_SHARED fore_place find_on_host(const fore_launch &launch, bool wants, fore_word line)
{
    if (launch.host.set_count == 0 || fore_crowd_vote(WHOLE_WARP, wants) == 0)
        return {0, 0};

    fore_word set = fore_table_set(&launch.host, line);
    fore_place known = find_together<false>(launch.host_tags, wants, set, line, nullptr);
    fore_place fresh =
        find_together<true>(launch.host.tags, wants && known.tag == 0, set, line, launch.host_tags);

    return known.tag != 0 ? known : fresh;
}

FORE_SHARED void fence_together(bool with_host)
{
    if (with_host)
        fore_fence_with_host();
    else
        fore_fence();

    fore_crowd_meet(WHOLE_WARP);
}

FORE_SHARED void count_together(const fore_launch &launch, bool is_host_hit, bool is_miss,
                                fore_word row, fore_word position)
{
    unsigned hitting = fore_crowd_vote(WHOLE_WARP, is_host_hit);
    unsigned missing = fore_crowd_vote(WHOLE_WARP, is_miss);
    fore_word number = 0;

    if (fore_lane() == 0 && hitting != 0)
        fore_add(&launch.tally->host_hits, fore_crowd_size(hitting));
    if (fore_lane() == 0 && missing != 0)
        number = fore_add(&launch.tally->misses, fore_crowd_size(missing));

    number = fore_crowd_ask(WHOLE_WARP, number, 0) +
             fore_crowd_size(missing & ((1U << fore_lane()) - 1));

    if (is_miss && number < launch.miss_capacity)
        launch.misses[number] = {row, (unsigned)position, 0};
}

/* Copies what either table has, and lists the rest. */
extern "C" __global__ void fore_gather(const fore_launch launch)
{
    fore_word position;
    bool wants = take_position(launch, &position);
    long long index = wants ? launch.indices[position] : 0;
    fore_word row = index + (index < 0 ? launch.row_count : 0);
    fore_word line = row >> launch.line_shift;

    if (wants && row >= launch.row_count) {
        fore_raise(&launch.tally->bad_number, ~position);
        wants = false;
    }

    fore_place near = find_on_gpu(launch, wants, line);
    fore_place far = find_on_host(launch, wants && near.tag == 0, line);
    bool uses_host = fore_crowd_vote(WHOLE_WARP, far.tag != 0) != 0;

    fore_place claim = {0, 0};
    const fore_byte *source = nullptr;

    if (near.tag != 0) {
        source = fore_table_line(&launch.gpu, near);
        fore_table_warm(&launch.gpu, near);
    } else if (far.tag != 0) {
        source = fore_table_line(&launch.host, far);
        claim = fore_table_claim(&launch.gpu, line, launch.seen, 0);
    }

    fence_together(uses_host);
    hand_over(launch, source, row, position, claim);
    fence_together(uses_host);

    bool is_gpu_hit = near.tag != 0 && fore_load(&launch.gpu.tags[near.slot]) == near.tag;
    bool is_host_hit = far.tag != 0 && fore_load(&launch.host.tags[far.slot]) == far.tag;

    if (claim.tag != 0)
        fore_table_publish(&launch.gpu, claim, is_host_hit);
    if (far.tag != 0 && !is_host_hit)
        fore_store(&launch.host_tags[far.slot], 0);
    if (is_host_hit && fore_table_scramble(position + launch.salt) % WARMING_PERIOD == 0)
        fore_table_warm(&launch.host, far);

    count_together(launch, is_host_hit, wants && !is_gpu_hit && !is_host_hit, row, position);
}

/* Copies misses from where the host has put them. */
extern "C" __global__ void fore_deliver(const fore_launch launch)
{
    fore_word number;
    fore_miss miss = {0, 0, 0};
    fore_place claim = {0, 0};
    const fore_byte *source = nullptr;

    if (take_position(launch, &number)) {
        miss = launch.misses[number];
        source = launch.landings + miss.landing * launch.gpu.stride_bytes;
        claim = fore_table_claim(&launch.gpu, miss.row >> launch.line_shift, launch.seen, 0);
    }

    fore_crowd_meet(WHOLE_WARP);
    hand_over(launch, source, miss.row, miss.position, claim);
    fence_together(false);

    if (claim.tag != 0)
        fore_table_publish(&launch.gpu, claim, true);
}

/* Holds the listed rows that the GPU has, and strikes them off the list. */
extern "C" __global__ void fore_hold(const fore_launch launch)
{
    if (thread_number() >= launch.count)
        return;

    fore_miss miss = launch.misses[thread_number()];
    fore_place place = fore_table_find(&launch.gpu, miss.row >> launch.line_shift);

    if (place.tag != 0) {
        fore_store_half(&launch.gpu.holds[place.slot], miss.position);
        launch.misses[thread_number()].row = FORE_NO_ROW;
    }
}

/* Drops the lines in `indices`, or without them empties every set. */
extern "C" __global__ void fore_forget(const fore_launch launch)
{
    fore_word number = thread_number();

    if (number >= launch.count)
        return;

    if (launch.indices != nullptr)
        fore_table_forget(&launch.gpu, launch.indices[number], launch.seen);
    else
        fore_table_forget_in(&launch.gpu, number * FORE_WAYS, FORE_LINES_MAX, launch.seen);
}
