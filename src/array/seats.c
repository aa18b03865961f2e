/* Seats. The array's threads share one holder of locks, so `own_seats` keeps them apart. */

#include "array/seats.h"

#include "base/random.h"
#include "cache/locks.h"

static uint64_t lock_name(const struct fore_array *array, unsigned seat)
{
    return fore_seed_derive(fore_changes_name(&array->changes).high + array->host.set_count, seat);
}

static bool lock_seat(struct fore_array *array, unsigned seat)
{
    uint64_t bit = UINT64_C(1) << seat;

    if ((atomic_fetch_or(&array->own_seats, bit) & bit) != 0)
        return false;
    if (fore_lock_try(array->hall.locks, FORE_LOCK_CLAIM, lock_name(array, seat)))
        return true;

    array->own_seats &= ~bit;
    return false;
}

static void end_holds(struct fore_array *array, unsigned seat)
{
    unsigned *clock = &array->host.clocks[seat];

    fore_store_half(clock, fore_load_half(clock) + FORE_HOLD_SPAN);
}

unsigned fore_seat_take(struct fore_array *array)
{
    for (unsigned seat = 1; seat < FORE_SEATS; seat++) {
        if (lock_seat(array, seat)) {
            end_holds(array, seat);
            array->host_head->seats |= UINT64_C(1) << seat;
            return seat;
        }
    }
    return 0;
}

void fore_seat_leave(struct fore_array *array, unsigned seat)
{
    uint64_t bit = UINT64_C(1) << seat;

    if (seat == 0)
        return;

    end_holds(array, seat);
    array->host_head->seats &= ~bit;
    fore_lock_drop(array->hall.locks, FORE_LOCK_CLAIM, lock_name(array, seat));
    array->own_seats &= ~bit;
}

unsigned fore_seats_count(struct fore_array *array)
{
    unsigned count = 0;

    for (uint64_t left = array->host_head->seats; left != 0; left &= left - 1) {
        unsigned seat = (unsigned)__builtin_ctzll(left);

        if (lock_seat(array, seat))
            fore_seat_leave(array, seat);
        else
            count++;
    }
    return count > 0 ? count : 1;
}
