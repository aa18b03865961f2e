/* The sites' books as JSON. sites.h has its form. */

#include "sites/state.h"

#include <stdlib.h>

#include "format/sealed.h"
#include "store/url.h"

static const char *const source_names[] = {"config", "notice", "learned", "none"};
static const char *const stage_names[] = {"queued", "copying", "merging", "failed", "whole"};

struct row {
    const struct fore_copy *copy;
    struct fore_haul_report haul;
};

static json_t *count_or_null(uint64_t count)
{
    return count > 0 ? json_integer((json_int_t)count) : json_null();
}

static json_t *seconds_if(bool is_known, uint64_t duration_ns)
{
    return is_known ? json_real(fore_seconds(duration_ns)) : json_null();
}

static json_t *describe_site(const struct fore_sites *sites, const struct fore_site *site)
{
    bool is_full = false;

    for (const struct fore_follower *follower = sites->followers; follower != NULL;
         follower = follower->next) {
        for (const struct fore_copy *copy = follower->copies;
             follower->site == site && copy != NULL; copy = copy->next)
            is_full |= fore_copy_is_pending(copy) && copy->status == FORE_IO;
    }

    return json_pack(
        "{s:o, s:o, s:o, s:I, s:o, s:I, s:I, s:I, s:f, s:s?}", "name",
        fore_json_text(site->spec.name), "url", fore_json_text(fore_url_show(site->spec.url).text),
        "size", count_or_null(site->spec.size_bytes), "used",
        (json_int_t)fore_site_used_bytes(sites, site), "bandwidth",
        count_or_null(site->spec.bytes_per_second), "crossed",
        (json_int_t)fore_channel_crossed_bytes(site->channel), "copies", (json_int_t)site->copies,
        "failures", (json_int_t)site->failures, "saved", fore_seconds(site->saved_ns), "error",
        is_full ? "it is full, or cannot be written to" : NULL);
}

static json_t *describe_run(const struct fore_follower *follower)
{
    const struct fore_order *order = &follower->order;
    enum fore_order_source source = fore_order_source(order);

    return json_pack(
        "{s:o, s:o, s:s, s:o, s:o, s:b, s:o}", "run",
        fore_json_text(fore_url_show(follower->origin->url).text), "site",
        fore_json_text(follower->site->spec.name), "source", source_names[source], "schedule",
        source != FORE_SOURCE_NONE ? fore_schedule_write(fore_order_schedule(order)) : json_null(),
        "interval", count_or_null(fore_reads_interval(&order->reads)), "booked",
        follower->is_booked, "error",
        fore_json_text(follower->status != FORE_OK ? follower->error.message : NULL));
}

static json_t *describe_transfer(const struct row *row)
{
    const struct fore_copy *copy = row->copy;
    const struct fore_copy_record *record = &copy->record;
    bool is_whole = copy->stage == FORE_COPY_WHOLE;
    bool is_committed = copy->commit.sequence != 0;
    bool was_read = copy->read_at_ns != 0;
    uint64_t end_ns = is_whole ? record->arrived_ns : fore_wall_ns();

    return json_pack(
        "{s:o, s:o, s:I, s:s, s:s, s:s, s:b, s:f, s:I, s:I, s:f, s:o, s:o, s:o, s:o}", "run",
        fore_json_text(fore_url_show(copy->follower->origin->url).text), "site",
        fore_json_text(copy->follower->site->spec.name), "step", (json_int_t)copy->commit.id.step,
        "name", fore_save_name(copy->commit.id, "").text, "state",
        is_committed || copy->stage == FORE_COPY_FAILED ? stage_names[copy->stage] : "saving",
        "reason", fore_reason_names[record->reason], "urgent", record->urgency.is_urgent, "score",
        row->haul.score, "bytes", (json_int_t)record->size_bytes, "done",
        (json_int_t)copy->done_bytes, "seconds", fore_seconds(row->haul.busy_ns), "lag",
        seconds_if(is_committed, end_ns - fore_min(copy->commit.committed_ns, end_ns)), "waited",
        seconds_if(was_read, is_whole ? copy->waited_ns : fore_now_ns() - copy->read_at_ns),
        "saved", seconds_if(was_read && is_whole, fore_copy_saved_ns(copy)), "error",
        fore_json_text(copy->status != FORE_OK ? copy->error.message : NULL));
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left;
    const struct row *b = right;
    const struct fore_copy_record *first = &a->copy->record;
    const struct fore_copy_record *second = &b->copy->record;
    bool is_pending = fore_copy_is_pending(a->copy);

    if (is_pending != fore_copy_is_pending(b->copy))
        return is_pending ? -1 : 1;
    if (!is_pending)
        return fore_compare(second->arrived_ns, first->arrived_ns);
    if (first->urgency.is_urgent != second->urgency.is_urgent)
        return first->urgency.is_urgent ? -1 : 1;
    return (a->haul.score < b->haul.score) - (a->haul.score > b->haul.score);
}

static void add_rows(const struct fore_follower *follower, struct fore_buffer *rows)
{
    for (const struct fore_copy *copy = follower->copies; copy != NULL; copy = copy->next) {
        struct row row = {copy,
                          {copy->record.busy_ns, fore_urgency_score(&copy->record.urgency, 0)}};

        if (copy->haul != NULL && fore_copy_is_pending(copy))
            row.haul = fore_haul_report(copy->haul);
        if (copy->stage != FORE_COPY_LEAVING)
            fore_buffer_append(rows, &row, sizeof row);
    }
}

json_t *fore_sites_report(struct fore_sites *sites, fore_run_filter *filter, const void *context)
{
    json_t *places = json_array();
    json_t *runs = json_array();
    json_t *transfers = json_array();
    struct fore_buffer rows = {0};

    pthread_mutex_lock(&sites->lock);

    for (size_t i = 0; i < sites->site_count; i++)
        json_array_append_new(places, describe_site(sites, &sites->sites[i]));

    for (const struct fore_follower *follower = sites->followers; follower != NULL;
         follower = follower->next) {
        if (fore_follower_is_active(follower) &&
            (filter == NULL || filter(context, follower->origin->url))) {
            json_array_insert_new(runs, 0, describe_run(follower));
            add_rows(follower, &rows);
        }
    }

    size_t count = FORE_ITEM_COUNT(rows, struct row);

    if (count > 0)
        qsort(rows.data, count, sizeof(struct row), compare_rows);
    for (size_t i = 0; i < count; i++)
        json_array_append_new(transfers, describe_transfer(&FORE_ITEMS(rows, struct row)[i]));

    pthread_mutex_unlock(&sites->lock);

    fore_buffer_fini(&rows);
    return json_pack("{s:o, s:o, s:o}", "sites", places, "runs", runs, "transfers", transfers);
}
