/* The table of pending writes. A deposit that a later one has replaced is off the disk before that
 * one is sent, so no restart brings old bytes back. */

#include "namespace/backlog.h"

#include <assert.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fork.h"
#include "base/observer.h"
#include "namespace/backlog_state.h"
#include "store/url.h"

struct fore_backlog *fore_backlog_open(struct fore_namespace *space)
{
    struct fore_backlog *backlog = calloc(1, sizeof *backlog);

    if (backlog != NULL) {
        backlog->space = space;
        pthread_mutex_init(&backlog->attaching, NULL);
        pthread_mutex_init(&backlog->lock, NULL);
        pthread_cond_init(&backlog->changed, NULL);
    }
    return backlog;
}

static void free_deposit(struct fore_deposit *deposit)
{
    if (deposit != NULL)
        fore_deposit_fini(deposit);
    free(deposit);
}

void fore_backlog_close(struct fore_backlog *backlog)
{
    if (backlog == NULL)
        return;

    pthread_mutex_lock(&backlog->lock);
    backlog->stopping = true;
    pthread_cond_broadcast(&backlog->changed);
    pthread_mutex_unlock(&backlog->lock);

    for (size_t i = 0; i < backlog->courier_count; i++)
        pthread_join(backlog->couriers[i], NULL);

    for (size_t i = 0; i < backlog->count; i++) {
        free_deposit(fore_backlog_items(backlog)[i]->deposit);
        free(fore_backlog_items(backlog)[i]);
    }

    for (struct fore_mount_outbox *outbox; (outbox = backlog->outboxes) != NULL;) {
        backlog->outboxes = outbox->next;
        fore_lock_file_close(outbox->lock);
        free(outbox->root);
        free(outbox->folder);
        free(outbox);
    }

    fore_buffer_fini(&backlog->pending);
    pthread_cond_destroy(&backlog->changed);
    pthread_mutex_destroy(&backlog->lock);
    pthread_mutex_destroy(&backlog->attaching);
    free(backlog);
}

/* The place of the first URL that does not sort before this one. */
static size_t place_of(const struct fore_backlog *backlog, const char *url)
{
    size_t low = 0;

    for (size_t high = backlog->count; low < high;) {
        size_t middle = (low + high) / 2;

        if (strcmp(fore_backlog_items(backlog)[middle]->url, url) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* NULL unless there is one at that place, and its URL starts so. */
static struct fore_pending *at_place(const struct fore_backlog *backlog, size_t place,
                                     const char *prefix)
{
    struct fore_pending *pending =
        place < backlog->count ? fore_backlog_items(backlog)[place] : NULL;

    return pending != NULL && strncmp(pending->url, prefix, strlen(prefix)) == 0 ? pending : NULL;
}

static struct fore_pending *find(const struct fore_backlog *backlog, const char *url)
{
    struct fore_pending *pending = at_place(backlog, place_of(backlog, url), url);

    return pending != NULL && strcmp(pending->url, url) == 0 ? pending : NULL;
}

static struct fore_pending *insert(struct fore_backlog *backlog, const char *url)
{
    struct fore_pending *pending = calloc(1, sizeof *pending + strlen(url) + 1);
    size_t place = place_of(backlog, url);

    if (pending == NULL || fore_buffer_extend(&backlog->pending, sizeof(void *)) == NULL) {
        backlog->pending.failed = false;
        free(pending);
        return NULL;
    }

    struct fore_pending **items = fore_backlog_items(backlog);

    memcpy(pending->url, url, strlen(url) + 1);
    memmove(items + place + 1, items + place, (backlog->count++ - place) * sizeof(void *));
    return items[place] = pending;
}

void fore_backlog_update(struct fore_backlog *backlog, struct fore_pending *pending)
{
    if (pending->deposit == NULL && pending->sending == NULL && pending->holds == 0) {
        struct fore_pending **items = fore_backlog_items(backlog);
        size_t place = place_of(backlog, pending->url);

        memmove(items + place, items + place + 1, (--backlog->count - place) * sizeof(void *));
        backlog->pending.length -= sizeof(void *);
        free(pending);
    }
    pthread_cond_broadcast(&backlog->changed);
}

void fore_backlog_discard(struct fore_backlog *backlog, struct fore_pending *pending,
                          struct fore_deposit *deposit)
{
    pending->holds++;
    pthread_mutex_unlock(&backlog->lock);

    fore_deposit_discard(deposit, backlog->space->stores, pending->url);
    free_deposit(deposit);

    pthread_mutex_lock(&backlog->lock);
    pending->holds--;
}

enum fore_status fore_backlog_add(struct fore_backlog *backlog, const char *url,
                                  struct fore_deposit *deposit, bool checked,
                                  struct fore_error *error)
{
    struct fore_pending *pending = find(backlog, url);

    if (pending == NULL && (pending = insert(backlog, url)) == NULL) {
        free_deposit(deposit);
        return fore_fail_memory(error);
    }

    struct fore_deposit *loser = deposit;

    backlog->last_sequence = fore_max(backlog->last_sequence, deposit->sequence);

    if (pending->deposit == NULL || pending->deposit->sequence < deposit->sequence) {
        loser = pending->deposit;
        pending->deposit = deposit;
        pending->checked = checked;
        pending->retry_at_ns = 0;
    }

    if (loser != NULL && loser != pending->sending)
        fore_backlog_discard(backlog, pending, loser);

    fore_backlog_update(backlog, pending);
    return FORE_OK;
}

enum fore_status fore_backlog_begin(struct fore_backlog *backlog, const char *root,
                                    struct fore_draft *draft, struct fore_error *error)
{
    if (backlog->count >= FORE_BACKLOG_OBJECTS_MAX)
        return fore_fail(error, FORE_UNAVAILABLE, "%d writes are already waiting for their origin",
                         FORE_BACKLOG_OBJECTS_MAX);

    pthread_mutex_lock(&backlog->lock);
    const struct fore_mount_outbox *outbox = backlog->outboxes;

    while (outbox != NULL && strcmp(outbox->root, root) != 0)
        outbox = outbox->next;
    pthread_mutex_unlock(&backlog->lock);

    assert(outbox != NULL);

    enum fore_status status = fore_draft_init(draft, outbox->folder, error);

    if (status != FORE_OK)
        fore_draft_fini(draft);
    return status;
}

enum fore_status fore_backlog_commit(struct fore_backlog *backlog, const struct fore_target *target,
                                     struct fore_draft *draft, const char *metadata,
                                     struct fore_object_info *info, struct fore_error *error)
{
    struct fore_deposit *deposit = calloc(1, sizeof *deposit);

    if (deposit == NULL)
        return fore_fail_memory(error);

    pthread_mutex_lock(&backlog->lock);
    uint64_t sequence = backlog->last_sequence =
        fore_max(backlog->last_sequence + 1, fore_wall_ns());
    pthread_mutex_unlock(&backlog->lock);

    enum fore_status status =
        fore_draft_seal(draft, sequence, target->key, metadata, deposit, error);

    if (status != FORE_OK) {
        free_deposit(deposit);
        return status;
    }

    *info = deposit->info;

    pthread_mutex_lock(&backlog->lock);
    status = fore_backlog_add(backlog, target->url, deposit, true, error);
    pthread_mutex_unlock(&backlog->lock);
    return status;
}

static enum fore_status make_edition(struct fore_backlog *backlog, const struct fore_target *target,
                                     const struct fore_deposit *deposit,
                                     struct fore_edition **edition, struct fore_error *error)
{
    struct fore_edition_spec spec = {
        target, &deposit->info, deposit->metadata, "", NULL, fore_deposit_open(deposit), NULL};

    if (spec.descriptor < 0)
        return fore_fail(error, FORE_IO, "its copy in the buffer: %s", strerror(errno));
    return fore_edition_make(backlog->space, &spec, edition, error);
}

/* Of one that an earlier process left. Needs the lock, and lets go of it in between. */
static enum fore_status check(struct fore_backlog *backlog, struct fore_pending *pending,
                              const struct fore_edition *edition, struct fore_error *error)
{
    uint64_t checksum = pending->deposit->checksum;

    pthread_mutex_unlock(&backlog->lock);
    enum fore_status status =
        fore_deposit_check(edition->descriptor, edition->info.size_bytes, checksum, error);
    pthread_mutex_lock(&backlog->lock);

    pending = find(backlog, edition->target.url);
    if (status == FORE_OK && pending != NULL)
        pending->checked = true;
    return status;
}

enum fore_status fore_backlog_look_up(struct fore_backlog *backlog,
                                      const struct fore_target *target,
                                      struct fore_edition **edition, struct fore_error *error)
{
    struct fore_edition *made = NULL;
    enum fore_status status = FORE_OK;

    if (backlog->count == 0)
        return FORE_OK;

    pthread_mutex_lock(&backlog->lock);
    struct fore_pending *pending = find(backlog, target->url);

    if (pending != NULL && pending->deposit != NULL) {
        status = make_edition(backlog, target, pending->deposit, &made, error);
        if (status == FORE_OK && !pending->checked)
            status = check(backlog, pending, made, error);
    }
    pthread_mutex_unlock(&backlog->lock);

    if (status != FORE_OK)
        fore_edition_close(made);
    else if (made != NULL)
        *edition = made;
    return status;
}

bool fore_backlog_has(struct fore_backlog *backlog, const char *url, bool is_prefix)
{
    const struct fore_pending *pending;
    bool found = false;

    pthread_mutex_lock(&backlog->lock);
    for (size_t place = place_of(backlog, url);
         !found && (pending = at_place(backlog, place, url)) != NULL; place++) {
        if (!is_prefix && strcmp(pending->url, url) != 0)
            break;
        found = pending->deposit != NULL;
    }
    pthread_mutex_unlock(&backlog->lock);
    return found;
}

void fore_backlog_browse(struct fore_backlog *backlog, const char *root,
                         const struct fore_browsing *browsing, struct fore_page *page)
{
    char *prefix = backlog->count > 0 ? fore_url_join(root, browsing->prefix) : NULL;
    char last[FORE_KEY_BYTES_MAX + 1] = "";
    const struct fore_pending *pending;
    size_t count = 0;

    if (prefix == NULL)
        return;

    size_t key_start = strlen(prefix) - strlen(browsing->prefix);

    pthread_mutex_lock(&backlog->lock);

    for (size_t place = place_of(backlog, prefix);
         count <= browsing->limit && (pending = at_place(backlog, place, prefix)) != NULL;
         place++) {
        const char *key = pending->url + key_start;
        const char *slash = browsing->shallow ? strchr(pending->url + strlen(prefix), '/') : NULL;
        size_t length = slash != NULL ? (size_t)(slash + 1 - key) : strlen(key);

        if (pending->deposit == NULL || length > FORE_KEY_BYTES_MAX ||
            fore_view_equal(fore_view_of_text(last),
                            (struct fore_view){(const uint8_t *)key, length}))
            continue;

        *(char *)mempcpy(last, key, length) = 0;

        if (strcmp(last, browsing->after) > 0) {
            fore_page_add(page, last,
                          slash != NULL ? &(struct fore_object_info){0} : &pending->deposit->info);
            count++;
        }
    }

    pthread_mutex_unlock(&backlog->lock);
    free(prefix);
}

enum fore_status fore_backlog_hold(struct fore_backlog *backlog, const char *url, uint64_t *held,
                                   struct fore_error *error)
{
    enum fore_status status = FORE_OK;

    *held = 0;
    pthread_mutex_lock(&backlog->lock);
    struct fore_pending *pending = find(backlog, url);

    if (pending != NULL) {
        pending->holds++;

        while (status == FORE_OK && pending->sending != NULL)
            status = fore_wait(&backlog->changed, &backlog->lock, error);

        if (status == FORE_OK && pending->deposit != NULL) {
            *held = pending->deposit->sequence;
        } else {
            pending->holds--;
            fore_backlog_update(backlog, pending);
        }
    }

    pthread_mutex_unlock(&backlog->lock);
    return status;
}

void fore_backlog_release(struct fore_backlog *backlog, const char *url, uint64_t held,
                          bool changed)
{
    /* Whatever came of the change, since even one that failed may have been made. */
    fore_namespace_note_change(backlog->space, url);

    if (held == 0)
        return;

    pthread_mutex_lock(&backlog->lock);
    struct fore_pending *pending = find(backlog, url);

    assert(pending != NULL);
    struct fore_deposit *deposit = pending->deposit;

    if (changed && deposit != NULL && deposit->sequence == held) {
        pending->deposit = NULL;
        fore_backlog_discard(backlog, pending, deposit);
    }

    pending->holds--;
    fore_backlog_update(backlog, pending);
    pthread_mutex_unlock(&backlog->lock);
}

size_t fore_backlog_await(struct fore_backlog *backlog, const char *prefix, uint64_t patience_ns)
{
    uint64_t deadline_ns = fore_now_ns() + patience_ns;
    struct fore_error ignored;
    size_t count = 0;

    pthread_mutex_lock(&backlog->lock);

    while (at_place(backlog, place_of(backlog, prefix), prefix) != NULL &&
           fore_now_ns() < deadline_ns &&
           fore_wait(&backlog->changed, &backlog->lock, &ignored) == FORE_OK)
        continue;

    for (size_t place = place_of(backlog, prefix); at_place(backlog, place, prefix) != NULL;
         place++)
        count++;

    pthread_mutex_unlock(&backlog->lock);
    return count;
}

void fore_backlog_report(struct fore_backlog *backlog, struct fore_namespace_report *report)
{
    uint64_t now_ns = fore_wall_ns();
    uint64_t oldest_ns = now_ns;

    pthread_mutex_lock(&backlog->lock);

    for (size_t i = 0; i < backlog->count; i++) {
        const struct fore_deposit *deposit = fore_backlog_items(backlog)[i]->deposit;

        if (deposit != NULL) {
            report->pending_objects++;
            report->pending_bytes += deposit->info.size_bytes;
            oldest_ns = fore_min(oldest_ns, deposit->info.modified_ns);
        }
    }

    report->oldest_pending_ns = now_ns - oldest_ns;
    report->failed_deliveries = backlog->failed_deliveries;
    pthread_mutex_unlock(&backlog->lock);
}
