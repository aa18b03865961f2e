/* Reads and writes of an array from any thread of a kernel, as bytes. forefeed/array.cuh gives them
 * types. For an array on the CPU, host threads call the same two functions. */

#ifndef FOREFEED_ARRAY_VIEW_H
#define FOREFEED_ARRAY_VIEW_H

#include <forefeed/array/ring.h>
#include <forefeed/array/table.h>

/* Changes with the structs or the protocol, so that a kernel that was compiled against another
 * release fails rather than misreads. `layout` and the ring's `failure` never move. */
#define FORE_VIEW_LAYOUT 1
#define FORE_VIEW_CLOSED 0

struct fore_array_view {
    fore_word layout;
    struct fore_ring ring;
    struct fore_table table;

    fore_word row_count;
    fore_word row_bytes;
    fore_word item_bytes;
    fore_word line_shift; /* a line has 2 to this power rows */
};

/* Turns a negative row into its place from the start. False if the access must not go ahead. */
FORE_SHARED bool fore_view_admit(struct fore_array_view *view, long long *row, fore_word offset,
                                 fore_word length)
{
    long long given = *row;

    if (view->layout != FORE_VIEW_LAYOUT)
        return fore_ring_fail(
            &view->ring,
            view->layout == FORE_VIEW_CLOSED ? FORE_RING_CLOSED : FORE_RING_OTHER_LAYOUT, 0);

    *row += given < 0 ? (long long)view->row_count : 0;

    if ((fore_word)*row >= view->row_count)
        return fore_ring_fail(&view->ring, FORE_RING_BAD_ROW, (fore_word)given);
    if (offset > view->row_bytes || length > view->row_bytes - offset)
        return fore_ring_fail(&view->ring, FORE_RING_BAD_COLUMN, offset);
    return true;
}

/* For the whole crowd: copies the lines that were answered into the cache, one after another. */
FORE_SHARED void fore_view_keep(struct fore_array_view *view, unsigned crowd, bool has_line,
                                fore_word line, fore_word ticket, fore_word changes)
{
    struct fore_place place = {0, 0};

    if (has_line)
        place = fore_table_claim(&view->table, line, changes, 0);

    fore_crowd_meet(crowd);

    for (unsigned left = fore_crowd_vote(crowd, place.tag != 0); left != 0; left &= left - 1) {
        unsigned lane = fore_crowd_first(left);
        struct fore_place theirs = {fore_crowd_ask(crowd, place.slot, lane), 0};

        fore_crowd_copy(crowd, fore_table_line(&view->table, theirs),
                        fore_ring_parcel(&view->ring, fore_crowd_ask(crowd, ticket, lane)),
                        view->table.stride_bytes);
    }

    fore_fence();
    fore_crowd_meet(crowd);

    if (place.tag != 0)
        fore_table_publish(&view->table, place, true);
}

/* For the whole crowd. A team is the lanes that want one line, and its first lane asks for all. */
FORE_SHARED bool fore_view_fetch(struct fore_array_view *view, unsigned crowd, unsigned team,
                                 unsigned missing, fore_word line, fore_word offset, void *target,
                                 fore_word length)
{
    struct fore_ring *ring = &view->ring;
    unsigned leader = fore_crowd_first(team);
    bool asks = fore_lane() == leader && (missing & team) != 0;

    fore_word ticket = fore_ring_queue(ring, crowd, fore_crowd_vote(crowd, asks));
    bool has_posted =
        asks && !fore_ring_has_failed(ring) && fore_ring_post(ring, ticket, line, 0, 0);

    fore_crowd_meet(crowd);

    fore_word changes = has_posted ? fore_ring_collect(ring, ticket) : FORE_RING_NO_ANSWER;
    bool has_line = changes != FORE_RING_NO_ANSWER;

    fore_crowd_meet(crowd);

    bool is_missing = (missing >> fore_lane() & 1) != 0;
    bool is_answered = (fore_crowd_vote(crowd, has_line) & team) != 0;
    fore_word team_ticket = fore_crowd_ask(crowd, ticket, leader);

    if (is_missing && is_answered)
        fore_copy_racing(target, fore_ring_parcel(ring, team_ticket) + offset, length);

    fore_view_keep(view, crowd, has_line, line, ticket, changes);

    if (has_line)
        fore_ring_pass_on(ring, ticket);
    return !is_missing || is_answered;
}

/* Copies `length` bytes from `offset` in a row. After false they mean nothing, and closing the view
 * will say why. */
FORE_SHARED bool fore_view_read(struct fore_array_view *view, long long row, fore_word offset,
                                void *target, fore_word length)
{
    if (!fore_view_admit(view, &row, offset, length))
        return false;

    fore_word line = (fore_word)row >> view->line_shift;
    unsigned crowd = fore_crowd_alike(fore_crowd_here(), (fore_word)view);
    unsigned team = fore_crowd_alike(crowd, line);
    unsigned leader = fore_crowd_first(team);
    struct fore_place place = {0, 0};

    offset += ((fore_word)row - (line << view->line_shift)) * view->row_bytes;

    if (fore_lane() == leader && (place = fore_table_find(&view->table, line)).tag != 0)
        fore_table_warm(&view->table, place);

    fore_crowd_meet(crowd);
    place.slot = fore_crowd_ask(crowd, place.slot, leader);
    place.tag = fore_crowd_ask(crowd, place.tag, leader);

    bool is_hit = place.tag != 0 && fore_table_read(&view->table, place, offset, target, length);
    unsigned missing = fore_crowd_vote(crowd, !is_hit);

    return missing == 0 ||
           fore_view_fetch(view, crowd, team, missing, line, offset, target, length);
}

/* Returns once the file has the bytes and no cache has the old ones. */
FORE_SHARED bool fore_view_write(struct fore_array_view *view, long long row, fore_word offset,
                                 const void *source, fore_word length)
{
    struct fore_ring *ring = &view->ring;

    if (!fore_view_admit(view, &row, offset, length) || fore_ring_has_failed(ring))
        return false;
    if (length == 0)
        return true;

    unsigned crowd = fore_crowd_alike(fore_crowd_here(), (fore_word)view);
    fore_word ticket = fore_ring_queue(ring, crowd, crowd);
    bool has_posted =
        fore_ring_post(ring, ticket, (fore_word)row * view->row_bytes + offset, source, length);

    fore_crowd_meet(crowd);

    fore_word changes = has_posted ? fore_ring_collect(ring, ticket) : FORE_RING_NO_ANSWER;

    if (changes == FORE_RING_NO_ANSWER)
        return false;

    fore_ring_pass_on(ring, ticket);
    fore_table_forget(&view->table, (fore_word)row >> view->line_shift, changes);
    return true;
}

#endif
