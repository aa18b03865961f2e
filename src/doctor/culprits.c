/* Looks for causes from the surest down, and stops at the first kind that explains the standstill.
 * Where the records do not say how long the wait was, any sign of a running job acquits all. */

#include "doctor/culprits.h"

#include <math.h>

/* A recorder writes each second. */
#define SILENCE_NS INT64_C(3000000000)

#define BEHIND_DIVISOR 4

/* What the members of a channel show of the first operation in which any of them waits. */
struct attendance {
    size_t unknown;
    size_t absent;
    size_t finished;
    size_t at_front; /* they wait in it, and in nothing earlier */

    const struct fore_operation *first;
    const struct fore_operation *begun;
    const struct fore_operation *furthest; /* of those with which a member's waits begin */
    int64_t furthest_number;
};

/* That the job may be running. */
struct signs {
    bool is_anyone_held_up;
    size_t stale_count;
};

void fore_inquest_charge(struct fore_inquest *inquest, uint32_t rank, struct fore_charge charge)
{
    struct fore_charge *kept = &inquest->charges[rank];

    inquest->culprit_count += kept->cause == FORE_CAUSE_NONE;

    if (kept->cause == FORE_CAUSE_NONE || charge.cause < kept->cause)
        *kept = charge;
}

static const struct fore_rank *records_of(const struct fore_inquest *inquest, uint32_t rank)
{
    return fore_job_rank(inquest->standstill->job, rank);
}

static size_t count_of(const struct fore_inquest *inquest, enum fore_cause cause)
{
    size_t count = 0;

    for (uint32_t rank = 0; rank < inquest->standstill->world_size; rank++)
        count += inquest->charges[rank].cause == cause;
    return count;
}

static void acquit(struct fore_inquest *inquest, enum fore_cause cause)
{
    for (uint32_t rank = 0; rank < inquest->standstill->world_size; rank++) {
        if (inquest->charges[rank].cause == cause) {
            inquest->charges[rank] = (struct fore_charge){0};
            inquest->culprit_count--;
        }
    }
}

static struct attendance attendance_of(const struct fore_inquest *inquest,
                                       const struct fore_channel *channel)
{
    struct attendance attendance = {.furthest_number = FORE_NEVER};

    for (size_t i = 0; i < fore_trail_count(channel); i++) {
        const struct fore_trail *trail = &fore_trails(channel)[i];
        const struct fore_stance *stance = &inquest->standstill->stances[trail->rank];

        attendance.unknown += !stance->is_known;
        attendance.absent += stance->is_known && trail->came < channel->first_wait;
        attendance.finished += trail->done >= channel->first_wait;

        if (trail->waiting != NULL && trail->waits_in > attendance.furthest_number) {
            attendance.furthest = trail->waiting;
            attendance.furthest_number = trail->waits_in;
        }

        if (trail->waiting != NULL && trail->waits_in == channel->first_wait) {
            attendance.first = trail->waiting;
            attendance.begun = trail->waiting->has_begun ? trail->waiting : attendance.begun;
            attendance.at_front += trail->waiting == stance->first;
        }
    }
    return attendance;
}

static bool is_in_flight(const struct fore_channel *channel, const struct attendance *attendance)
{
    bool has_all_ends = !channel->has_messages || fore_trail_count(channel) == 2;

    return has_all_ends && attendance->at_front == fore_trail_count(channel);
}

/* If a member has died inside a collective, some of the rest may finish it and some not. */
static bool is_behind(const struct fore_inquest *inquest, const struct fore_channel *channel,
                      const struct attendance *attendance, const struct fore_trail *trail)
{
    const struct fore_standstill *standstill = inquest->standstill;

    if (channel->has_messages || trail->waiting == NULL || channel->done < trail->waits_in)
        return false;

    if (fore_collective_needs_all(fore_job_word(standstill->job, trail->waiting->name)))
        return channel->done > trail->waits_in || attendance->absent + attendance->unknown == 0;

    return trail->waiting == standstill->stances[trail->rank].first &&
           trail->waits_in == channel->first_wait &&
           attendance->finished + 1 == fore_trail_count(channel);
}

static bool is_idle(const struct fore_inquest *inquest, uint32_t rank)
{
    return inquest->standstill->stances[rank].first == NULL ||
           fore_own_wait(records_of(inquest, rank)) != NULL;
}

static void examine_member(struct fore_inquest *inquest, const struct fore_channel *channel,
                           const struct attendance *attendance, const struct fore_trail *trail,
                           struct signs *signs)
{
    const struct fore_stance *stance = &inquest->standstill->stances[trail->rank];
    struct fore_charge charge = {.channel = channel, .theirs = attendance->furthest};

    if (trail->came != FORE_NEVER && trail->came < channel->attended) {
        charge.cause = FORE_CAUSE_SILENT;
        signs->stale_count++;
    } else if (is_behind(inquest, channel, attendance, trail)) {
        charge.cause = FORE_CAUSE_BEHIND;
        charge.own = trail->waiting;
        signs->is_anyone_held_up |=
            channel->done > trail->waits_in && attendance->furthest_number > trail->waits_in;
    } else if (trail->came < channel->last_wait && is_idle(inquest, trail->rank)) {
        charge.cause = FORE_CAUSE_ABSENT;
        charge.theirs = trail->came < channel->first_wait ? attendance->first : charge.theirs;
        signs->is_anyone_held_up = true;
    } else if (inquest->wait.length == FORE_WAIT_LONG && attendance->begun != NULL &&
               trail->waits_in == channel->first_wait && trail->waiting == stance->first &&
               !stance->has_begun_any) {
        charge =
            (struct fore_charge){FORE_CAUSE_UNBEGUN, channel, attendance->begun, trail->waiting};
    } else {
        return;
    }

    const struct fore_charge *kept = &inquest->charges[trail->rank];
    const struct fore_operation *instead = charge.own != NULL ? kept->own : kept->theirs;
    const struct fore_operation *shown = charge.own != NULL ? charge.own : charge.theirs;

    /* The earliest example is the nearest to the fault. */
    if (kept->cause == charge.cause && instead != NULL && shown != NULL &&
        shown->start_ns < instead->start_ns)
        inquest->charges[trail->rank] = charge;

    fore_inquest_charge(inquest, trail->rank, charge);
}

static bool find_roots(struct fore_inquest *inquest, struct signs *signs)
{
    const struct fore_standstill *standstill = inquest->standstill;
    struct fore_buffer scratch = {0};
    bool failed = false;

    for (size_t i = 0; i < fore_channel_count(standstill); i++) {
        const struct fore_channel *channel = &fore_channels(standstill)[i];

        if (channel->first_wait == FORE_NO_WAIT)
            continue;

        struct attendance attendance = attendance_of(inquest, channel);
        bool is_mismatched = fore_inquest_find_mismatch(inquest, channel, &scratch);

        failed |= scratch.failed;

        for (size_t j = 0; j < fore_trail_count(channel) && !is_mismatched; j++) {
            if (standstill->stances[fore_trails(channel)[j].rank].is_known)
                examine_member(inquest, channel, &attendance, &fore_trails(channel)[j], signs);
        }
    }

    fore_buffer_fini(&scratch);
    return !failed;
}

/* A rank that froze inside an operation seems to wait in it, but its log stops at once. */
static void find_silent(struct fore_inquest *inquest)
{
    const struct fore_standstill *standstill = inquest->standstill;
    int64_t latest_ns = -FORE_TIME_MAX_NS;

    for (uint32_t rank = 0; rank < standstill->world_size; rank++) {
        int64_t written_ns = records_of(inquest, rank)->ending.written_ns;

        latest_ns = written_ns != 0 && written_ns > latest_ns ? written_ns : latest_ns;
    }

    for (uint32_t rank = 0; rank < standstill->world_size; rank++) {
        const struct fore_rank *records = records_of(inquest, rank);
        const struct fore_operation *first = standstill->stances[rank].first;

        if (first != NULL && records->ending.written_ns != 0 &&
            latest_ns - records->ending.written_ns > SILENCE_NS &&
            fore_wait_judge(records, first).seconds * 1e9 < SILENCE_NS / 2.0 &&
            inquest->wait.seconds * 1e9 > SILENCE_NS)
            fore_inquest_charge(inquest, rank,
                                (struct fore_charge){FORE_CAUSE_SILENT, .own = first});
    }

    if (count_of(inquest, FORE_CAUSE_SILENT) > 0)
        acquit(inquest, FORE_CAUSE_BEHIND);
}

/* One that has only just come would finish it at any moment. */
static void charge_if_stalled(struct fore_inquest *inquest, const struct fore_channel *channel)
{
    const struct fore_trail *trails = fore_trails(channel);

    for (size_t i = 0; i < fore_trail_count(channel); i++) {
        if (fore_wait_judge(records_of(inquest, trails[i].rank), trails[i].waiting).length ==
            FORE_WAIT_SHORT)
            return;
    }

    for (size_t i = 0; i < fore_trail_count(channel); i++)
        fore_inquest_charge(
            inquest, trails[i].rank,
            (struct fore_charge){FORE_CAUSE_STALLED, channel, NULL, trails[i].waiting});
}

static void find_stalled(struct fore_inquest *inquest, bool has_messages)
{
    for (size_t i = 0; i < fore_channel_count(inquest->standstill); i++) {
        const struct fore_channel *channel = &fore_channels(inquest->standstill)[i];

        if (channel->first_wait == FORE_NO_WAIT || channel->has_messages != has_messages)
            continue;

        struct attendance attendance = attendance_of(inquest, channel);

        if (is_in_flight(channel, &attendance))
            charge_if_stalled(inquest, channel);
    }
}

static void find_missing(struct fore_inquest *inquest)
{
    for (size_t i = 0; i < fore_channel_count(inquest->standstill); i++) {
        const struct fore_channel *channel = &fore_channels(inquest->standstill)[i];

        if (channel->first_wait == FORE_NO_WAIT)
            continue;

        struct attendance attendance = attendance_of(inquest, channel);
        struct fore_charge charge = {FORE_CAUSE_MISSING, channel, attendance.first, NULL};

        if (attendance.absent > 0 || attendance.at_front == 0)
            continue;

        for (size_t j = 0; j < fore_trail_count(channel); j++) {
            if (!records_of(inquest, fore_trails(channel)[j].rank)->has_files)
                fore_inquest_charge(inquest, fore_trails(channel)[j].rank, charge);
        }
    }
}

static void keep_longer(struct fore_wait *kept, struct fore_wait wait)
{
    if (wait.length > kept->length)
        *kept = wait;
    else if (wait.length == kept->length)
        kept->seconds = fmax(kept->seconds, wait.seconds);
}

static void find_own_waits(struct fore_inquest *inquest)
{
    for (uint32_t rank = 0; rank < inquest->standstill->world_size; rank++) {
        const struct fore_operation *own = fore_own_wait(records_of(inquest, rank));

        if (own == NULL)
            continue;

        struct fore_wait wait = fore_wait_judge(records_of(inquest, rank), own);

        if (wait.length == FORE_WAIT_LONG) {
            fore_inquest_charge(inquest, rank,
                                (struct fore_charge){FORE_CAUSE_OWN_WAIT, .own = own});
            keep_longer(&inquest->wait, wait);
        }
    }
}

static void measure_waits(struct fore_inquest *inquest)
{
    inquest->wait = (struct fore_wait){FORE_WAIT_SHORT, NAN};

    for (uint32_t rank = 0; rank < inquest->standstill->world_size; rank++) {
        const struct fore_stance *stance = &inquest->standstill->stances[rank];

        inquest->known_count += stance->is_known;
        inquest->waiting_count += stance->first != NULL;

        if (stance->first != NULL)
            keep_longer(&inquest->wait, fore_wait_judge(records_of(inquest, rank), stance->first));
    }
}

/* Whether an operation has all its members, and none of them is known to be stuck. */
static bool can_go_on(const struct fore_inquest *inquest)
{
    for (size_t i = 0; i < fore_channel_count(inquest->standstill); i++) {
        const struct fore_channel *channel = &fore_channels(inquest->standstill)[i];
        struct attendance attendance = attendance_of(inquest, channel);
        bool is_free = is_in_flight(channel, &attendance);

        for (size_t j = 0; j < fore_trail_count(channel) && is_free; j++)
            is_free = inquest->charges[fore_trails(channel)[j].rank].cause == FORE_CAUSE_NONE;

        if (is_free)
            return true;
    }
    return false;
}

static bool is_hang(const struct fore_inquest *inquest, const struct signs *signs)
{
    size_t behind = count_of(inquest, FORE_CAUSE_BEHIND);
    size_t absent = count_of(inquest, FORE_CAUSE_ABSENT);
    bool is_dump = fore_job_source(inquest->standstill->job) == FORE_SOURCE_FLIGHT_RECORDER;

    /* A dump's numbers are the library's own, so there a mismatch is a fault at any moment. */
    if (inquest->wait.length == FORE_WAIT_LONG ||
        (is_dump && count_of(inquest, FORE_CAUSE_MISMATCH) > 0))
        return true;

    if (inquest->wait.length == FORE_WAIT_SHORT || inquest->culprit_count == 0)
        return false;

    /* Records from different moments make the earlier ones look behind. */
    if (signs->stale_count > 0 || (behind > 1 && behind > inquest->known_count / BEHIND_DIVISOR))
        return false;

    return !can_go_on(inquest) && (behind == 0 || signs->is_anyone_held_up) &&
           2 * (behind + absent) <= inquest->known_count;
}

bool fore_inquest_hold(struct fore_inquest *inquest)
{
    bool is_dump = fore_job_source(inquest->standstill->job) == FORE_SOURCE_FLIGHT_RECORDER;
    struct signs signs = {0};

    measure_waits(inquest);
    if (!find_roots(inquest, &signs))
        return false;

    bool is_long = inquest->wait.length == FORE_WAIT_LONG;

    /* A dump that ends early may just be an old one. */
    if (is_dump && count_of(inquest, FORE_CAUSE_SILENT) < inquest->culprit_count)
        acquit(inquest, FORE_CAUSE_SILENT);

    if (is_long && !is_dump && inquest->culprit_count == count_of(inquest, FORE_CAUSE_BEHIND))
        find_silent(inquest);
    if (is_long && inquest->culprit_count == 0)
        find_stalled(inquest, false);
    if (inquest->culprit_count == 0 && !fore_inquest_find_cycle(inquest))
        return false;
    if (inquest->culprit_count == 0 && 2 * inquest->known_count >= inquest->standstill->world_size)
        find_missing(inquest);
    if (is_long && inquest->culprit_count == 0)
        find_stalled(inquest, true);
    if (inquest->culprit_count == 0)
        find_own_waits(inquest);

    inquest->is_hang = is_hang(inquest, &signs);
    return true;
}
