/* Maps the origin's offsets to the copy's by laying the copy out again, which is kept for the few
 * that were last read. Stretches are read whole, so that each can be checked. */

#include "sites/stand_in.h"

#include <stdlib.h>

#include "checkpoint/bulk.h"
#include "format/checkpoint_manifest.h"
#include "sites/packing.h"
#include "sites/state.h"
#include "store/blocking.h"
#include "store/url.h"

#define LAYOUTS_KEPT 4
#define WINDOW_BYTES (4 * FORE_MIB)

struct fore_layout {
    char *folder;
    uint64_t arrived_ns; /* tells it from an earlier copy in that folder */
    struct fore_contents source;
    struct fore_packing packing;

    size_t users;
    struct fore_layout *next; /* was read before it */
};

struct fore_stand_in {
    struct fore_sites *sites;
    char *run;
    struct fore_save_id id;

    /* What the copy was when it was found. */
    const struct fore_site *site;
    char *folder;
    struct fore_copy_record record;

    struct fore_layout *layout;
    const struct fore_packed_file *file;
    char *url;
    bool has_failed;

    struct fore_buffer window; /* of the copy's file */
    uint64_t window_offset;
};

/* Needs the lock. A whole copy comes before one that is on its way. */
static struct fore_copy *find_copy(const struct fore_stand_in *stand_in)
{
    struct fore_copy *coming = NULL;

    for (const struct fore_follower *follower = stand_in->sites->followers; follower != NULL;
         follower = follower->next) {
        struct fore_copy *copy = strcmp(follower->origin->url, stand_in->run) == 0
                                     ? fore_copy_find(follower, stand_in->id)
                                     : NULL;

        if (copy != NULL && copy->stage == FORE_COPY_WHOLE && !copy->is_doubted)
            return copy;
        if (copy != NULL && copy->stage < FORE_COPY_FAILED && copy->commit.sequence != 0)
            coming = copy;
    }
    return coming;
}

/* Needs the lock. Readers send a request for each piece, so they wait once between them all. */
static struct fore_copy *join_copy(const struct fore_stand_in *stand_in, const char *name)
{
    struct fore_sites *sites = stand_in->sites;
    struct fore_error ignored;

    for (struct fore_copy *copy; !sites->stopping && (copy = find_copy(stand_in)) != NULL;) {
        const struct fore_choice *choice = &copy->record.choice;

        if ((choice->only_weights || choice->patterns.count == 0) &&
            !fore_name_is_of_role(name, FORE_ROLE_WEIGHTS))
            return NULL;

        copy->asked_at_ns = fore_now_ns();
        copy->record.touched_ns = fore_wall_ns();
        fore_copy_note_read(copy);

        if (copy->stage == FORE_COPY_WHOLE)
            return copy;
        if (fore_now_ns() - copy->read_at_ns > FORE_SITE_WAIT_MAX_NS)
            return NULL;

        if (!copy->record.urgency.is_urgent) {
            fore_copy_press(copy, (struct fore_urgency){.is_urgent = true});
            fore_follower_wake(copy->follower, false);
        }

        if (fore_wait(&sites->changed, &sites->lock, &ignored) != FORE_OK)
            return NULL;
    }
    return NULL;
}

static bool take_copy(struct fore_stand_in *stand_in, const char *name)
{
    struct fore_error ignored;

    pthread_mutex_lock(&stand_in->sites->lock);
    const struct fore_copy *copy = join_copy(stand_in, name);

    if (copy != NULL &&
        fore_choice_copy(&stand_in->record.choice, &copy->record.choice, &ignored) == FORE_OK) {
        stand_in->site = copy->follower->site;
        stand_in->folder = fore_series_folder(copy->follower->shelf, stand_in->id);
        stand_in->record.arrived_ns = copy->record.arrived_ns;
    }
    pthread_mutex_unlock(&stand_in->sites->lock);

    return stand_in->folder != NULL;
}

static void give_up(struct fore_stand_in *stand_in, enum fore_status status,
                    const struct fore_error *error)
{
    stand_in->has_failed = true;

    if (status == FORE_INTERRUPTED)
        return;

    pthread_mutex_lock(&stand_in->sites->lock);
    struct fore_copy *copy = find_copy(stand_in);

    if (copy != NULL && copy->stage == FORE_COPY_WHOLE) {
        fore_warn("the copy %s is of no use, so the origin is read instead: %s",
                  fore_url_show(stand_in->folder).text, error->message);

        copy->is_doubted = true;
        fore_follower_wake(copy->follower, false);
    }
    pthread_mutex_unlock(&stand_in->sites->lock);
}

static void free_layout(struct fore_layout *layout)
{
    fore_packing_fini(&layout->packing);
    fore_contents_fini(&layout->source);
    free(layout->folder);
    free(layout);
}

static enum fore_status lay_out(const struct fore_stand_in *stand_in, struct fore_layout *layout,
                                struct fore_error *error)
{
    struct fore_buffer text = {0};
    enum fore_status status =
        fore_get_named(stand_in->site->stores, stand_in->folder, FORE_SOURCE_MANIFEST_NAME,
                       FORE_CHECKPOINT_MANIFEST_BYTES_MAX, &text, error);

    if (status == FORE_OK)
        status = fore_checkpoint_manifest_parse(fore_buffer_view(&text), &layout->source, error);
    if (status == FORE_OK)
        status = fore_contents_finish(&layout->source, true, error);
    if (status == FORE_OK)
        status =
            fore_packing_make(&layout->packing, &layout->source, &stand_in->record.choice, error);

    layout->folder = strdup(stand_in->folder);
    layout->arrived_ns = stand_in->record.arrived_ns;

    fore_buffer_fini(&text);
    return layout->folder != NULL ? status : fore_fail_memory(error);
}

/* Needs the layouts' lock. */
static void trim_layouts(struct fore_sites *sites, size_t kept)
{
    size_t place = 0;

    for (struct fore_layout **link = &sites->layouts, *layout; (layout = *link) != NULL;) {
        if (place++ < kept || layout->users > 0) {
            link = &layout->next;
        } else {
            *link = layout->next;
            free_layout(layout);
        }
    }
}

/* Needs the layouts' lock. */
static enum fore_status take_layout(struct fore_stand_in *stand_in, struct fore_error *error)
{
    struct fore_sites *sites = stand_in->sites;
    struct fore_layout **link = &sites->layouts;

    while (*link != NULL && ((*link)->arrived_ns != stand_in->record.arrived_ns ||
                             strcmp((*link)->folder, stand_in->folder) != 0))
        link = &(*link)->next;

    struct fore_layout *layout = *link;

    if (layout != NULL) {
        *link = layout->next;
    } else if ((layout = calloc(1, sizeof *layout)) == NULL) {
        return fore_fail_memory(error);
    } else {
        enum fore_status status = lay_out(stand_in, layout, error);

        if (status != FORE_OK) {
            free_layout(layout);
            return status;
        }
    }

    layout->users++;
    layout->next = sites->layouts;
    sites->layouts = stand_in->layout = layout;
    return FORE_OK;
}

static bool take_file(struct fore_stand_in *stand_in, const char *name, uint64_t size_bytes)
{
    struct fore_error error;

    pthread_mutex_lock(&stand_in->sites->layouts_lock);
    enum fore_status status = take_layout(stand_in, &error);
    pthread_mutex_unlock(&stand_in->sites->layouts_lock);

    if (status != FORE_OK) {
        give_up(stand_in, status, &error);
        return false;
    }

    for (size_t i = 0; i < fore_packing_count(&stand_in->layout->packing); i++) {
        const struct fore_packed_file *file = fore_packing_file(&stand_in->layout->packing, i);

        if (strcmp(file->source->name, name) == 0 && file->source->size_bytes == size_bytes)
            stand_in->file = file;
    }

    stand_in->url = fore_url_join(stand_in->folder, name);
    return stand_in->file != NULL && stand_in->url != NULL;
}

struct fore_stand_in *fore_stand_in_open(struct fore_sites *sites, const char *url,
                                         uint64_t size_bytes)
{
    struct fore_save_id id;
    const char *name;
    char *run = fore_run_of_file(url, &id, &name);
    bool is_data =
        run != NULL && fore_name_is_ours(name) && strcmp(name, FORE_CHECKPOINT_MANIFEST_NAME) != 0;
    struct fore_stand_in *stand_in = is_data ? malloc(sizeof *stand_in) : NULL;

    if (stand_in == NULL) {
        free(run);
        return NULL;
    }

    *stand_in = (struct fore_stand_in){.sites = sites, .run = run, .id = id};

    if (take_copy(stand_in, name) && take_file(stand_in, name, size_bytes))
        return stand_in;

    fore_stand_in_close(stand_in);
    return NULL;
}

void fore_stand_in_close(struct fore_stand_in *stand_in)
{
    if (stand_in == NULL)
        return;

    if (stand_in->layout != NULL) {
        pthread_mutex_lock(&stand_in->sites->layouts_lock);
        stand_in->layout->users--;
        trim_layouts(stand_in->sites, LAYOUTS_KEPT);
        pthread_mutex_unlock(&stand_in->sites->layouts_lock);
    }

    fore_choice_fini(&stand_in->record.choice);
    fore_buffer_fini(&stand_in->window);
    free(stand_in->run);
    free(stand_in->folder);
    free(stand_in->url);
    free(stand_in);
}

void fore_stand_ins_forget(struct fore_sites *sites)
{
    trim_layouts(sites, 0);
}

/* Reads from that stretch on, as far as the reader is going. */
static enum fore_status fill_window(struct fore_stand_in *stand_in, size_t first,
                                    uint64_t promised_end, struct fore_error *error)
{
    const struct fore_stretch *all = FORE_ITEMS(stand_in->file->stretches, struct fore_stretch);
    size_t count = FORE_ITEM_COUNT(stand_in->file->stretches, struct fore_stretch);
    size_t end = first + 1;

    while (end < count && all[end].source_offset < promised_end &&
           all[end].offset - all[first].offset < WINDOW_BYTES)
        end++;

    struct iovec part = {.iov_len = all[end - 1].offset + all[end - 1].length - all[first].offset};
    struct fore_request request = {.operation = FORE_READ,
                                   .url = stand_in->url,
                                   .offset = all[first].offset,
                                   .parts = &part,
                                   .part_count = 1};

    fore_buffer_clear(&stand_in->window);
    part.iov_base = fore_buffer_extend(&stand_in->window, part.iov_len);
    stand_in->window_offset = request.offset;

    enum fore_status status = part.iov_base != NULL
                                  ? fore_store_run(stand_in->site->stores, &request, 1, NULL, error)
                                  : fore_fail_memory(error);

    return status == FORE_OK ? fore_stretches_check(all + first, end - first, part.iov_base,
                                                    request.offset, error)
                             : status;
}

static uint64_t leave_gap(struct fore_segment *segment, uint64_t end)
{
    segment->length = fore_min(segment->length, end - segment->offset);
    return end - segment->offset;
}

/* Where all of a file was chosen, the copy's header is as a rule the origin's. */
static bool has_same_header(const struct fore_packed_file *file)
{
    return file->header.length == file->source->header_bytes &&
           fore_hash(file->header.data, file->header.length) == file->source->header_checksum;
}

uint64_t fore_stand_in_read(struct fore_stand_in *stand_in, struct fore_segment *segment,
                            uint64_t promised_end)
{
    const struct fore_packed_file *file = stand_in->file;
    size_t number = fore_packed_file_find_source(file, segment->offset);
    struct fore_error error;

    if (segment->offset < file->header.length && has_same_header(file)) {
        segment->length = fore_min(segment->length, file->header.length - segment->offset);
        memcpy(segment->data, file->header.data + segment->offset, segment->length);
        return 0;
    }

    if (stand_in->has_failed || number == FORE_ITEM_COUNT(file->stretches, struct fore_stretch))
        return leave_gap(segment, promised_end);

    const struct fore_stretch *stretch = FORE_ITEMS(file->stretches, struct fore_stretch) + number;

    if (segment->offset < stretch->source_offset)
        return leave_gap(segment, fore_min(stretch->source_offset, promised_end));

    bool is_at_hand = stretch->offset >= stand_in->window_offset &&
                      stretch->offset < stand_in->window_offset + stand_in->window.length;
    enum fore_status status =
        is_at_hand ? FORE_OK : fill_window(stand_in, number, promised_end, &error);

    if (status != FORE_OK) {
        give_up(stand_in, status, &error);
        return leave_gap(segment, promised_end);
    }

    uint64_t within = segment->offset - stretch->source_offset;

    segment->length = fore_min(segment->length, stretch->length - within);
    memcpy(segment->data,
           stand_in->window.data + (stretch->offset - stand_in->window_offset) + within,
           segment->length);
    return 0;
}
