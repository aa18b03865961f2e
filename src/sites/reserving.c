/* Keeps a follower's booking at the origin up to date. It is written only when it has changed, or
 * has to be renewed. A lease takes over for the one copy that goes on after the booking has ended.
 */

#include "sites/state.h"

#include <stdlib.h>

#include "base/hash.h"
#include "store/url.h"

#define RENEWAL_NS (FORE_BOOKING_LIFE_NS / 7)
#define RETRY_NS (10 * FORE_SECOND_NS)

void fore_follower_list_arrived(const struct fore_follower *follower, struct fore_buffer *arrived)
{
    for (const struct fore_copy *copy = follower->copies; copy != NULL; copy = copy->next) {
        if (copy->stage == FORE_COPY_WHOLE)
            fore_buffer_append(arrived, &copy->commit.id.started_ns, sizeof(uint64_t));
    }
}

static void draw_up(const struct fore_follower *follower, struct fore_booking *booking)
{
    const struct fore_order *order = &follower->order;
    const char *site = follower->site->spec.url;

    fore_schedule_book(fore_order_schedule(order), booking);
    fore_follower_list_arrived(follower, &booking->arrived);

    for (size_t i = 0; i < order->alarm_count; i++)
        fore_buffer_append(&booking->cadence.steps, &order->alarms[i].step, sizeof(uint64_t));

    booking->keep += order->alarm_count;
    booking->site = fore_hash(site, strlen(site));
}

static uint64_t hash_of_buffer(const struct fore_buffer *buffer)
{
    return fore_hash(fore_buffer_text(buffer), buffer->length);
}

/* 0 for one that books nothing. */
static uint64_t hash_of(const struct fore_booking *booking)
{
    uint64_t parts[] = {booking->cadence.every, hash_of_buffer(&booking->cadence.steps),
                        booking->keep, booking->hold_ns, hash_of_buffer(&booking->arrived)};

    return booking->cadence.every > 0 || booking->cadence.steps.length > 0
               ? fore_hash(parts, sizeof parts) | 1
               : 0;
}

/* Needs no lock. NULL removes it. */
static enum fore_status put(const struct fore_follower *follower,
                            const struct fore_booking *booking, struct fore_error *error)
{
    const struct fore_site_settings *site = &follower->site->spec;
    char *holder = fore_string_format("%s %s", site->name, site->url);
    enum fore_status status = holder == NULL ? fore_fail_memory(error)
                              : booking != NULL
                                  ? fore_booking_put(follower->origin, holder, booking, error)
                                  : fore_booking_remove(follower->origin, holder, error);

    free(holder);
    return status;
}

void fore_follower_book(struct fore_follower *follower)
{
    struct fore_booking booking = {0};
    struct fore_error error;

    draw_up(follower, &booking);

    uint64_t hash = hash_of(&booking);
    bool has_changed = hash != follower->booking_hash;
    bool is_due = (hash != 0 || follower->is_booked) && fore_now_ns() >= follower->booking_due_ns;

    if ((has_changed || is_due) && fore_follower_may_write(follower)) {
        pthread_mutex_unlock(&follower->sites->lock);
        enum fore_status status = put(follower, hash != 0 ? &booking : NULL, &error);
        pthread_mutex_lock(&follower->sites->lock);

        if (status == FORE_DENIED && follower->booking_hash == 0)
            fore_warn("the site %s cannot write to %s, so retention there will not wait for its "
                      "copies: %s",
                      follower->site->spec.name, fore_url_show(follower->origin->url).text,
                      error.message);

        follower->is_booked = status == FORE_OK ? hash != 0 : follower->is_booked;
        follower->booking_hash = hash;
        follower->booking_due_ns = fore_now_ns() + (status == FORE_OK ? RENEWAL_NS : RETRY_NS);
    }

    fore_booking_fini(&booking);
}

/* All zeros for none. */
static struct fore_save_id choose_leased(const struct fore_follower *follower)
{
    const struct fore_copy *copy = fore_copy_foremost(follower);
    uint64_t hold_ns = fore_order_schedule(&follower->order)->hold_ns;
    bool needs_lease = copy != NULL && fore_follower_offered(follower, copy->commit.id) == NULL &&
                       fore_wall_ns() < copy->commit.committed_ns + hold_ns &&
                       fore_follower_may_write(follower);

    return needs_lease ? copy->commit.id : (struct fore_save_id){0};
}

void fore_follower_lease(struct fore_follower *follower)
{
    const struct fore_series *origin = follower->origin;
    struct fore_save_id id = choose_leased(follower);
    struct fore_error error;

    if (fore_save_id_equal(id, follower->leased))
        return;

    follower->leased = id;

    pthread_mutex_unlock(&follower->sites->lock);
    fore_beacon_close(follower->lease);
    follower->lease = NULL;

    if (id.started_ns != 0 &&
        fore_lease_open(origin->stores, origin->url, id, origin->settings.lease_ns, false,
                        &follower->lease, &error) != FORE_OK)
        fore_warn("retention will not wait for a copy: %s", error.message);
    pthread_mutex_lock(&follower->sites->lock);
}
