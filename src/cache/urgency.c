/* Urgent transfers have the link to themselves, until the others have aged. Within each of the two
 * classes the highest score gets every connection that it can use. */

#include "cache/urgency.h"

#include <math.h>

#define PRIORITY_POINTS 10.0
#define SEVERITY_POINTS 50.0
#define SIZE_POINTS 5.0
#define POINTS_A_MINUTE 1.0

#define GIGABYTE 1e9
#define MINUTE_SECONDS 60.0

/* How much of its own lateness a capped link may make up for. */
#define CATCH_UP_NS (50 * FORE_MILLISECOND_NS)

/* A piece takes this long, in tenths of a round trip. More would only queue, and once that queue
 * overflows, a copy ends with the slowest of the connections that have lost packets. */
#define PIECE_TENTHS 14
#define SPEED_SMOOTHING 16

/* However short or slow the link, all connections together ask for this much. */
#define FLYING_BYTES_MIN (16 * FORE_MIB)

double fore_urgency_score(const struct fore_urgency *urgency, uint64_t waited_ns)
{
    return PRIORITY_POINTS * (double)urgency->priority + SEVERITY_POINTS * urgency->severity +
           SIZE_POINTS * log2(1 + (double)urgency->model_bytes / GIGABYTE) +
           POINTS_A_MINUTE * fore_seconds(waited_ns) / MINUTE_SECONDS;
}

struct fore_urgency fore_urgency_join(struct fore_urgency a, struct fore_urgency b)
{
    return (struct fore_urgency){a.is_urgent || b.is_urgent, fore_max(a.priority, b.priority),
                                 fmax(a.severity, b.severity),
                                 fore_max(a.model_bytes, b.model_bytes)};
}

/* The contenders of one class. */
struct field {
    size_t best; /* of those that have a piece */
    double score;
    size_t flying;
    uint64_t holds_until_ns;
};

static struct field survey(const struct fore_contender *contenders, size_t count, bool is_urgent,
                           uint64_t now_ns)
{
    struct field field = {.best = count};

    for (size_t i = 0; i < count; i++) {
        const struct fore_contender *contender = &contenders[i];

        if (contender->urgency.is_urgent != is_urgent)
            continue;

        bool is_busy = contender->has_piece || contender->flying > 0 || contender->held > 0;
        double score = fore_urgency_score(&contender->urgency, now_ns - contender->queued_at_ns);

        field.flying += contender->flying;

        if (is_busy || contender->active_at_ns != 0)
            field.holds_until_ns =
                fore_max(field.holds_until_ns,
                         (is_busy ? now_ns : contender->active_at_ns) + FORE_LINGER_NS);

        if (contender->has_piece && (field.best == count || score > field.score)) {
            field.best = i;
            field.score = score;
        }
    }
    return field;
}

static size_t choose_class(struct fore_link_state *link, struct field urgent,
                           struct field background, size_t count, uint64_t now_ns)
{
    bool has_aged = link->shut_out_at_ns != 0 && now_ns - link->shut_out_at_ns >= FORE_SHUT_OUT_NS;
    bool is_its_turn =
        urgent.best == count ? background.flying == 0 : link->urgent_streak + 1 >= FORE_AGED_SHARE;

    if (now_ns >= urgent.holds_until_ns || (has_aged && is_its_turn)) {
        link->urgent_streak = 0;
        return background.best;
    }

    link->urgent_streak += urgent.best < count;
    return urgent.best;
}

size_t fore_link_choose(struct fore_link_state *link, const struct fore_contender *contenders,
                        size_t count, uint64_t now_ns, uint64_t *review_at_ns)
{
    struct field urgent = survey(contenders, count, true, now_ns);
    struct field background = survey(contenders, count, false, now_ns);

    if (background.best == count || now_ns >= urgent.holds_until_ns)
        link->shut_out_at_ns = 0;
    else if (link->shut_out_at_ns == 0)
        link->shut_out_at_ns = now_ns;

    if ((urgent.best == count && background.best == count) ||
        urgent.flying + background.flying >= link->connections)
        return count;

    if (now_ns < link->free_at_ns) {
        *review_at_ns = fore_min(*review_at_ns, link->free_at_ns);
        return count;
    }

    /* What such a one holds is freed only once it has the rest. */
    for (size_t i = 0; i < count; i++) {
        if (contenders[i].has_piece && contenders[i].is_midway)
            return i;
    }

    if (link->held_bytes >= link->held_bytes_max)
        return count;

    size_t chosen = choose_class(link, urgent, background, count, now_ns);

    if (chosen == count)
        *review_at_ns = fore_min(*review_at_ns, urgent.holds_until_ns);
    return chosen;
}

void fore_link_charge(struct fore_link_state *link, uint64_t bytes, uint64_t now_ns)
{
    link->held_bytes += bytes;

    if (link->bytes_per_second > 0)
        link->free_at_ns = fore_max(link->free_at_ns, now_ns - fore_min(now_ns, CATCH_UP_NS)) +
                           fore_scale(bytes, FORE_SECOND_NS, link->bytes_per_second);
}

static uint64_t least_piece_bytes(const struct fore_link_state *link)
{
    return fore_min(FLYING_BYTES_MIN / link->connections, FORE_PIECE_BYTES_MAX);
}

void fore_link_note_piece(struct fore_link_state *link, uint64_t bytes, uint64_t duration_ns)
{
    if (bytes < least_piece_bytes(link) / 2)
        return;

    uint64_t speed = fore_scale(bytes, FORE_SECOND_NS, fore_max(duration_ns, 1));

    link->piece_speed += speed / SPEED_SMOOTHING - link->piece_speed / SPEED_SMOOTHING;
}

uint64_t fore_link_piece_bytes(const struct fore_link_state *link, uint64_t round_trip_ns)
{
    uint64_t bytes =
        fore_scale(link->piece_speed, round_trip_ns / 10 * PIECE_TENTHS, FORE_SECOND_NS);

    return fore_clamp(bytes, least_piece_bytes(link), FORE_PIECE_BYTES_MAX);
}
