/* A cache of lines, each of one or more rows: the same code in GPU memory and in the memory that
 * ranks share. Not an interface: use forefeed/array.cuh.
 *
 * Nobody waits and nobody locks a line. A reader copies, and then checks that the line's tag has
 * not changed; a filler that finds no room gives up. So a cache that is full of lines in use
 * cannot deadlock, and a process that is killed while filling costs one slot. */

#ifndef FOREFEED_ARRAY_TABLE_H
#define FOREFEED_ARRAY_TABLE_H

#include <forefeed/array/threads.h>

#define FORE_WAYS 16

/* A tag is a line's number, the count of its slot's fills, and a state. */
#define FORE_TAG_LINE_SHIFT 24
#define FORE_TAG_FILL 4ULL
#define FORE_TAG_STATE 3ULL
#define FORE_TAG_FILLS ((1ULL << FORE_TAG_LINE_SHIFT) - FORE_TAG_FILL)
#define FORE_LINES_MAX (1ULL << (64 - FORE_TAG_LINE_SHIFT))

enum fore_tag_state {
    FORE_TAG_EMPTY,
    FORE_TAG_READY,
    FORE_TAG_FILLING,
    FORE_TAG_DOOMED, /* was written to while it was being filled */
};

/* A hold is the seat of a window, from 1, and the tick of the line's last use in it. It counts
 * until the seat's clock has passed that tick. */
#define FORE_SEATS 64
#define FORE_HOLD_SEAT_SHIFT 26
#define FORE_HOLD_TICKS ((1U << FORE_HOLD_SEAT_SHIFT) - 1)
#define FORE_HOLD_SPAN 4096U

/* Heat counts hits. A set's heats are halved once in about so many fills. */
#define FORE_HEAT_MAX 15U
#define FORE_COOLING_FILLS 128

struct fore_table {
    fore_word set_count; /* may be 0 */
    fore_word stride_bytes;

    /* One for each slot. */
    fore_byte *lines;
    fore_word *tags;
    unsigned *heats;
    unsigned *holds;

    fore_word *stamps; /* for each set, the count of changes when it last lost a line to one */
    unsigned *clocks;  /* for each seat */
};

/* A slot, and its tag when it was seen. A tag of 0 means none. */
struct fore_place {
    fore_word slot;
    fore_word tag;
};

FORE_SHARED fore_word fore_table_scramble(fore_word value)
{
    value *= 0x9e3779b97f4a7c15ULL;
    return ((value ^ (value >> 29)) * 0xbf58476d1ce4e5b9ULL) >> 32;
}

/* The first slot of a line's set. Each run of `set_count` lines goes once round the sets, so an
 * array that fits has no conflicts; each starts elsewhere, so no stride keeps hitting one set. */
FORE_SHARED fore_word fore_table_set(const struct fore_table *table, fore_word line)
{
    fore_word lap = line / table->set_count;
    fore_word start = fore_table_scramble(lap) * table->set_count >> 32;
    fore_word set = line - lap * table->set_count + start;

    return (set < table->set_count ? set : set - table->set_count) * FORE_WAYS;
}

/* Lines lie way by way, and the lowest ways fill first, so a table that is half full takes half of
 * its memory. Random reads of the host's memory slow down with the range that they cover. */
FORE_SHARED fore_byte *fore_table_line(const struct fore_table *table, struct fore_place place)
{
    fore_word number = place.slot % FORE_WAYS * table->set_count + place.slot / FORE_WAYS;

    return table->lines + number * table->stride_bytes;
}

FORE_SHARED bool fore_tag_is(fore_word tag, fore_word line, enum fore_tag_state state)
{
    return (tag & ~FORE_TAG_FILLS) == (line << FORE_TAG_LINE_SHIFT | (fore_word)state);
}

FORE_SHARED fore_word fore_tag_with(fore_word tag, enum fore_tag_state state)
{
    return (tag & ~FORE_TAG_STATE) | (fore_word)state;
}

FORE_SHARED struct fore_place fore_table_find_in(const struct fore_table *table, fore_word set,
                                                 fore_word line)
{
    struct fore_place place = {0, 0};

    /* With no early exit, the loads overlap. */
    for (unsigned way = 0; way < FORE_WAYS; way++) {
        fore_word tag = fore_load(&table->tags[set + way]);
        bool matches = fore_tag_is(tag, line, FORE_TAG_READY);

        place.slot = matches ? set + way : place.slot;
        place.tag = matches ? tag : place.tag;
    }
    return place;
}

FORE_SHARED struct fore_place fore_table_find(const struct fore_table *table, fore_word line)
{
    struct fore_place none = {0, 0};

    if (table->set_count == 0)
        return none;
    return fore_table_find_in(table, fore_table_set(table, line), line);
}

/* Copies from a line that was found. False if it went meanwhile, and the bytes mean nothing. */
FORE_SHARED bool fore_table_read(const struct fore_table *table, struct fore_place place,
                                 fore_word offset, void *target, fore_word length)
{
    fore_fence();
    fore_copy_racing(target, fore_table_line(table, place) + offset, length);
    fore_fence();

    return fore_load(&table->tags[place.slot]) == place.tag;
}

/* Heats and holds are hints, so an update that is lost in a race does no harm. */
FORE_SHARED void fore_table_warm(const struct fore_table *table, struct fore_place place)
{
    unsigned heat = fore_load_half(&table->heats[place.slot]);

    if (heat < FORE_HEAT_MAX)
        fore_store_half(&table->heats[place.slot], heat + 1);
}

FORE_SHARED unsigned fore_hold_of(unsigned seat, unsigned tick)
{
    return seat << FORE_HOLD_SEAT_SHIFT | (tick & FORE_HOLD_TICKS);
}

FORE_SHARED bool fore_table_is_held(const struct fore_table *table, fore_word slot)
{
    unsigned hold = fore_load_half(&table->holds[slot]);
    unsigned seat = hold >> FORE_HOLD_SEAT_SHIFT;

    return seat != 0 &&
           ((hold - fore_load_half(&table->clocks[seat])) & FORE_HOLD_TICKS) < FORE_HOLD_SPAN;
}

/* The rule of eviction: a line with a known next use stays, and of the rest the coldest goes.
 * False if all must stay, or if the line is there already. */
FORE_SHARED bool fore_table_choose(const struct fore_table *table, fore_word set, fore_word line,
                                   struct fore_place *victim)
{
    unsigned first_way = (unsigned)fore_table_scramble(line);
    unsigned least_worth = ~0U;

    for (unsigned i = 0; i < FORE_WAYS; i++) {
        fore_word slot = set + (first_way + i) % FORE_WAYS;
        fore_word tag = fore_load(&table->tags[slot]);
        fore_word state = tag & FORE_TAG_STATE;
        unsigned worth = state == FORE_TAG_EMPTY ? (unsigned)(slot - set)
                                                 : FORE_WAYS + fore_load_half(&table->heats[slot]);

        if (fore_tag_is(tag, line, FORE_TAG_READY) || fore_tag_is(tag, line, FORE_TAG_FILLING))
            return false;
        if (worth >= least_worth || state > FORE_TAG_READY ||
            (state == FORE_TAG_READY && fore_table_is_held(table, slot)))
            continue;

        least_worth = worth;
        victim->slot = slot;
        victim->tag = tag;
    }
    return least_worth != ~0U;
}

FORE_SHARED void fore_table_cool(const struct fore_table *table, fore_word set)
{
    for (fore_word slot = set; slot < set + FORE_WAYS; slot++)
        fore_store_half(&table->heats[slot], fore_load_half(&table->heats[slot]) / 2);
}

/* Ends a fill. With `is_sound` the line can be read, unless a write has doomed it. */
FORE_SHARED void fore_table_publish(const struct fore_table *table, struct fore_place place,
                                    bool is_sound)
{
    fore_word *tag = &table->tags[place.slot];

    fore_fence();
    if (!is_sound || !fore_replace(tag, place.tag, fore_tag_with(place.tag, FORE_TAG_READY)))
        fore_store(tag, fore_tag_with(place.tag, FORE_TAG_EMPTY));
}

/* Takes a slot for the caller to fill and publish. Its bytes were read after the array's first
 * `seen` changes, and are refused if a later one may have touched them: either this sees the
 * writer's stamp, or the writer sees this claim. */
FORE_SHARED struct fore_place fore_table_claim(const struct fore_table *table, fore_word line,
                                               fore_word seen, unsigned hold)
{
    struct fore_place none = {0, 0};

    for (unsigned attempt = 0; table->set_count > 0 && attempt < FORE_WAYS; attempt++) {
        fore_word set = fore_table_set(table, line);
        struct fore_place victim = none;

        if (!fore_table_choose(table, set, line, &victim))
            return none;

        fore_word fills = (victim.tag + FORE_TAG_FILL) & FORE_TAG_FILLS;
        struct fore_place place = {victim.slot,
                                   line << FORE_TAG_LINE_SHIFT | fills | FORE_TAG_FILLING};

        if (!fore_replace(&table->tags[place.slot], victim.tag, place.tag))
            continue;

        fore_fence();
        if (fore_load(&table->stamps[set / FORE_WAYS]) > seen) {
            fore_table_publish(table, place, false);
            return none;
        }

        fore_store_half(&table->heats[place.slot], 0);
        fore_store_half(&table->holds[place.slot], hold);

        if ((victim.tag & FORE_TAG_STATE) == FORE_TAG_READY &&
            fore_table_scramble(place.tag) % FORE_COOLING_FILLS == 0)
            fore_table_cool(table, set);
        return place;
    }
    return none;
}

/* Drops one line from a set, or all for FORE_LINES_MAX, because of the changes up to `stamp`. */
FORE_SHARED void fore_table_forget_in(const struct fore_table *table, fore_word set, fore_word line,
                                      fore_word stamp)
{
    fore_raise(&table->stamps[set / FORE_WAYS], stamp);
    fore_fence();

    for (fore_word slot = set; slot < set + FORE_WAYS;) {
        fore_word tag = fore_load(&table->tags[slot]);
        fore_word named = line == FORE_LINES_MAX ? tag >> FORE_TAG_LINE_SHIFT : line;
        bool is_gone = true;

        if (fore_tag_is(tag, named, FORE_TAG_READY))
            is_gone = fore_replace(&table->tags[slot], tag, fore_tag_with(tag, FORE_TAG_EMPTY));
        else if (fore_tag_is(tag, named, FORE_TAG_FILLING))
            is_gone = fore_replace(&table->tags[slot], tag, fore_tag_with(tag, FORE_TAG_DOOMED));

        slot += is_gone;
    }
    fore_fence();
}

FORE_SHARED void fore_table_forget(const struct fore_table *table, fore_word line, fore_word stamp)
{
    if (table->set_count > 0)
        fore_table_forget_in(table, fore_table_set(table, line), line, stamp);
}

#endif
