/* One copy's books: its place among its run's, its rank on the link, and what became of it. */

#include "sites/state.h"

#include <inttypes.h>
#include <stdlib.h>

#include "store/url.h"

struct fore_copy *fore_copy_find(const struct fore_follower *follower, struct fore_save_id id)
{
    struct fore_copy *copy = follower->copies;

    while (copy != NULL && !fore_save_id_equal(copy->commit.id, id))
        copy = copy->next;
    return copy;
}

const struct fore_copy *fore_copy_foremost(const struct fore_follower *follower)
{
    for (const struct fore_copy *copy = follower->copies; copy != NULL; copy = copy->next) {
        if (copy->is_running && fore_copy_is_pending(copy) && copy->commit.sequence != 0 &&
            copy->record.reason != FORE_REASON_REQUEST)
            return copy;
    }
    return NULL;
}

/* A run's copies are in the order of their saves. */
struct fore_copy *fore_copy_add(struct fore_follower *follower, struct fore_save_id id)
{
    struct fore_copy *copy = calloc(1, sizeof *copy);
    struct fore_copy **link = &follower->copies;

    if (copy == NULL)
        return NULL;

    while (*link != NULL && (*link)->commit.id.started_ns < id.started_ns)
        link = &(*link)->next;

    copy->follower = follower;
    copy->commit.id = id;
    copy->next = *link;
    *link = copy;
    return copy;
}

void fore_copy_free(struct fore_copy *copy)
{
    struct fore_copy **link = &copy->follower->copies;

    while (*link != copy)
        link = &(*link)->next;
    *link = copy->next;

    fore_haul_close(copy->haul);
    fore_choice_fini(&copy->record.choice);
    free(copy);
}

void fore_copy_press(struct fore_copy *copy, struct fore_urgency urgency)
{
    copy->record.urgency = fore_urgency_join(copy->record.urgency, urgency);
    urgency = copy->record.urgency;

    if (urgency.model_bytes == 0)
        urgency.model_bytes = copy->record.size_bytes;

    if (copy->haul == NULL)
        copy->haul = fore_haul_open(copy->follower->site->channel);
    if (copy->haul != NULL)
        fore_haul_set_urgency(copy->haul, urgency);
}

void fore_copy_dismiss(struct fore_copy *copy)
{
    const struct fore_settings *settings = &copy->follower->sites->settings;
    bool was_offered = copy->is_listed && !copy->is_spoilt;

    copy->stage = FORE_COPY_LEAVING;
    copy->stopping = true;
    copy->lacks_room = false;
    copy->erase_at_ns = was_offered ? fore_now_ns() + settings->grace_ns : 0;

    /* One who reads through a node can take no lease, so its request stands for one. */
    if (was_offered && copy->read_at_ns != 0)
        copy->erase_at_ns = fore_max(copy->erase_at_ns, copy->asked_at_ns + settings->lease_ns);

    pthread_cond_broadcast(&copy->follower->sites->changed);
}

uint64_t fore_copy_saved_ns(const struct fore_copy *copy)
{
    return copy->record.busy_ns - fore_min(copy->waited_ns, copy->record.busy_ns);
}

void fore_copy_note_read(struct fore_copy *copy)
{
    if (copy->read_at_ns != 0)
        return;

    copy->read_at_ns = fore_now_ns();
    if (copy->stage == FORE_COPY_WHOLE)
        copy->follower->site->saved_ns += fore_copy_saved_ns(copy);
}

void fore_copy_note_whole(struct fore_copy *copy)
{
    copy->stage = FORE_COPY_WHOLE;
    copy->is_listed = true;
    copy->lacks_room = false;
    copy->failures = 0;
    copy->done_bytes = copy->record.size_bytes;
    copy->room_bytes = copy->record.size_bytes + copy->record.model_bytes;

    if (copy->read_at_ns != 0) {
        copy->waited_ns = fore_now_ns() - copy->read_at_ns;
        copy->follower->site->saved_ns += fore_copy_saved_ns(copy);
    }
    pthread_cond_broadcast(&copy->follower->sites->changed);
}

void fore_copy_note_failure(struct fore_copy *copy, enum fore_status status,
                            const struct fore_error *error)
{
    struct fore_follower *follower = copy->follower;
    bool is_news = copy->status != status;

    if (copy->stage == FORE_COPY_LEAVING || status == FORE_INTERRUPTED)
        return;

    copy->stage = FORE_COPY_FAILED;
    copy->status = status;
    copy->error = *error;
    copy->lacks_room = status == FORE_IO;
    copy->failures++;
    copy->failed_at_ns = fore_now_ns();
    follower->site->failures++;

    fore_error_prefix(&copy->error, "step %" PRIu64 " of %s cannot be copied to the site %s",
                      copy->commit.id.step, fore_url_show(follower->origin->url).text,
                      follower->site->spec.name);
    if (is_news)
        fore_warn("%s", copy->error.message);

    pthread_cond_broadcast(&follower->sites->changed);
}

uint64_t fore_site_used_bytes(const struct fore_sites *sites, const struct fore_site *site)
{
    uint64_t bytes = 0;

    for (const struct fore_follower *follower = sites->followers; follower != NULL;
         follower = follower->next) {
        for (const struct fore_copy *copy = follower->copies;
             follower->site == site && copy != NULL; copy = copy->next)
            bytes += copy->room_bytes;
    }
    return bytes;
}

bool fore_site_is_crowded(const struct fore_sites *sites, const struct fore_site *site)
{
    for (const struct fore_follower *follower = sites->followers; follower != NULL;
         follower = follower->next) {
        for (const struct fore_copy *copy = follower->copies;
             follower->site == site && copy != NULL; copy = copy->next) {
            if (copy->lacks_room)
                return true;
        }
    }
    return false;
}

char *fore_copy_journals(const struct fore_copy *copy)
{
    const char *folder = copy->follower->folder;

    return folder != NULL ? fore_url_join(folder, fore_save_name(copy->commit.id, "").text) : NULL;
}
