/* Threads take the parts of all files in order. A part begins and ends with a stretch, so it is
 * checked by itself, and whoever writes a file's last part gives the file its name. */

#include "sites/crossing.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/pages.h"
#include "base/parallel.h"
#include "cache/outbox.h"
#include "cache/shipment.h"
#include "sites/pieces.h"
#include "store/blocking.h"
#include "store/url.h"

/* Bytes that fail their checksum are asked for so often. */
#define READS_MAX 3

/* One file on its way. The lock guards its opening. */
struct passage {
    const struct fore_packed_file *file;
    struct fore_shipment shipment;
    char *url;

    pthread_mutex_t lock;
    struct fore_object *object; /* NULL until it is open */
    atomic_size_t parts_left;
    atomic_bool is_lost; /* the site has dropped its upload */
};

struct turn {
    struct passage *passage;
    size_t part;
};

struct run {
    const struct fore_crossing *crossing;
    struct passage *passages;
    size_t passage_count;
    struct fore_buffer turns;
    pthread_mutex_t order;
};

struct part {
    uint64_t offset;
    uint64_t end;
    const struct fore_stretch *stretches;
    size_t stretch_count;
    uint8_t *bytes;
    struct fore_pieces pieces;
};

static struct fore_cargo *cargo_of(const struct passage *passage)
{
    return fore_shipment_cargo(&passage->shipment, 0);
}

/* The file crosses without a journal where none can be kept. */
static void open_journal(const struct fore_crossing *crossing, struct passage *passage)
{
    struct fore_shipment *shipment = &passage->shipment;
    const struct fore_cargo *cargo = cargo_of(passage);
    char *folder = fore_url_join(crossing->journals, cargo->name);
    struct fore_shipment found;
    struct fore_error ignored;

    if (folder == NULL)
        return;

    fore_shipment_init(&found);

    if (fore_shipment_adopt(&found, folder, &ignored) == FORE_OK &&
        fore_shipment_count(&found) == 1 &&
        fore_shipment_cargo(&found, 0)->size_bytes == cargo->size_bytes &&
        fore_shipment_cargo(&found, 0)->part_bytes == cargo->part_bytes) {
        fore_shipment_fini(shipment);
        *shipment = found;
    } else {
        fore_shipment_discard(&found);
        fore_shipment_fini(&found);

        shipment->label = json_object();
        if (fore_shipment_attach(shipment, folder, &ignored) != FORE_OK)
            fore_shipment_discard(shipment);
    }
    free(folder);
}

static enum fore_status ask_site(const struct fore_crossing *crossing, struct passage *passage,
                                 struct fore_request *request, struct fore_error *error)
{
    request->url = passage->url;
    request->upload_id = cargo_of(passage)->upload_id;
    request->is_bulk = true;

    enum fore_status status = fore_store_run(crossing->stores, request, 1, NULL, error);

    if (request->upload_id != NULL && (status == FORE_NOT_FOUND || status == FORE_INVALID))
        passage->is_lost = true;

    return status == FORE_OK
               ? FORE_OK
               : fore_error_wrap(error, status, "writing %s", fore_url_show(passage->url).text);
}

static enum fore_status begin_upload(const struct fore_crossing *crossing, struct passage *passage,
                                     struct fore_error *error)
{
    struct fore_buffer id = {0};
    struct fore_request request = {.operation = FORE_UPLOAD_BEGIN, .result = &id};
    enum fore_status status = ask_site(crossing, passage, &request, error);

    if (status == FORE_OK &&
        !fore_shipment_note_begun(&passage->shipment, 0, fore_buffer_text(&id)))
        status = fore_fail_memory(error);

    fore_buffer_fini(&id);
    return status;
}

static enum fore_status open_passage(const struct fore_crossing *crossing, struct passage *passage,
                                     struct fore_error *error)
{
    const struct fore_tensor_file *source = passage->file->source;
    enum fore_status status = FORE_OK;

    pthread_mutex_lock(&passage->lock);

    if (passage->object == NULL) {
        bool has_parts = fore_cargo_part_count(cargo_of(passage)) > 1;

        if (has_parts && crossing->journals != NULL && passage->shipment.label == NULL)
            open_journal(crossing, passage);
        if (has_parts && cargo_of(passage)->upload_id == NULL)
            status = begin_upload(crossing, passage, error);
        if (status == FORE_OK)
            status = fore_source_add_object(&crossing->source, source->name, source->size_bytes,
                                            &passage->object, error);
    }

    pthread_mutex_unlock(&passage->lock);
    return status;
}

/* Moves an offset back to the start of the stretch that it lies in. */
static uint64_t find_border(const struct fore_packed_file *file, uint64_t offset)
{
    if (offset <= file->header.length || offset >= file->size_bytes)
        return fore_min(offset, file->size_bytes);

    size_t number = fore_packed_file_find(file, offset);

    return FORE_ITEMS(file->stretches, struct fore_stretch)[number].offset;
}

static struct part find_part(const struct passage *passage, size_t number)
{
    const struct fore_packed_file *file = passage->file;
    uint64_t part_bytes = cargo_of(passage)->part_bytes;
    struct part part = {.offset = find_border(file, number * part_bytes),
                        .end = find_border(file, (number + 1) * part_bytes)};
    size_t first = fore_packed_file_find(file, part.offset);

    part.stretch_count = fore_packed_file_find(file, part.end) - first;
    if (part.stretch_count > 0)
        part.stretches = FORE_ITEMS(file->stretches, struct fore_stretch) + first;
    return part;
}

/* Those of the stretches from `first` on. */
static void list_segments(const struct part *part, size_t first, struct fore_buffer *segments)
{
    struct fore_segment open = {0};

    fore_buffer_clear(segments);

    for (size_t i = first; i < part->stretch_count; i++) {
        const struct fore_stretch *stretch = &part->stretches[i];

        if (open.length > 0 && open.offset + open.length != stretch->source_offset) {
            fore_buffer_append(segments, &open, sizeof open);
            open.length = 0;
        }

        if (open.length == 0)
            open = (struct fore_segment){stretch->source_offset, 0,
                                         part->bytes + (stretch->offset - part->offset)};
        open.length += stretch->length;
    }

    fore_buffer_append(segments, &open, sizeof open);
}

/* Returns how many of the part's first stretches the head start has filled. */
static size_t use_head_start(const struct fore_crossing *crossing, const struct passage *passage,
                             const struct part *part)
{
    size_t count = 0;

    for (; count < part->stretch_count; count++) {
        const struct fore_stretch *stretch = &part->stretches[count];
        struct fore_segment wanted = {stretch->source_offset, stretch->length,
                                      part->bytes + (stretch->offset - part->offset)};

        if (!fore_opening_give(crossing->head_start, passage->file->source->name, wanted))
            break;
    }
    return count;
}

static enum fore_status read_part(struct run *run, const struct passage *passage, struct part *part,
                                  struct fore_error *error)
{
    const struct fore_source_link *source = &run->crossing->source;
    const struct fore_buffer *header = &passage->file->header;
    struct fore_buffer segments = {0};
    struct fore_pieces_spec spec = {source->cache,
                                    source->haul,
                                    passage->object,
                                    &segments,
                                    fore_haul_piece_bytes(source->haul, source->round_trip_ns),
                                    &run->order};
    enum fore_status status = FORE_CORRUPT;

    if (part->offset < header->length)
        memcpy(part->bytes, header->data + part->offset,
               fore_min(part->end, header->length) - part->offset);

    for (size_t reads = 0; status == FORE_CORRUPT && reads < READS_MAX; reads++) {
        fore_pieces_fini(&part->pieces);
        list_segments(part, reads == 0 ? use_head_start(run->crossing, passage, part) : 0,
                      &segments);

        status = fore_pieces_declare(&part->pieces, &spec, error);
        if (status == FORE_OK)
            status = fore_pieces_await(&part->pieces, error);
        if (status == FORE_OK)
            status = fore_stretches_check(part->stretches, part->stretch_count, part->bytes,
                                          part->offset, error);
    }

    fore_buffer_fini(&segments);
    return fore_source_blame(passage->file->source->name, status, error);
}

static enum fore_status move_part(struct run *run, const struct turn *turn, struct part *part,
                                  struct fore_error *error)
{
    struct passage *passage = turn->passage;
    bool is_alone = fore_cargo_part_count(cargo_of(passage)) == 1;
    size_t length = part->end - part->offset;

    part->bytes = fore_pages_map(length);

    struct fore_request request = {.operation = is_alone ? FORE_PUT : FORE_UPLOAD_PART,
                                   .content = {part->bytes, length},
                                   .offset = part->offset,
                                   .part_number = (uint32_t)turn->part + 1};
    enum fore_status status =
        part->bytes != NULL ? read_part(run, passage, part, error) : fore_fail_memory(error);

    if (status == FORE_OK)
        status = ask_site(run->crossing, passage, &request, error);
    if (status == FORE_OK && !is_alone)
        fore_shipment_note_part(&passage->shipment, 0, turn->part, &request.info);

    fore_pieces_fini(&part->pieces);
    fore_pages_unmap(part->bytes, length);
    return status;
}

static enum fore_status conclude(const struct fore_crossing *crossing, struct passage *passage,
                                 struct fore_error *error)
{
    const struct fore_cargo *cargo = cargo_of(passage);
    struct fore_request request = {.operation = FORE_UPLOAD_COMMIT,
                                   .receipts = cargo->receipts,
                                   .receipt_count = fore_cargo_part_count(cargo)};
    enum fore_status status =
        request.receipt_count > 1 ? ask_site(crossing, passage, &request, error) : FORE_OK;

    if (status == FORE_OK)
        fore_shipment_discard(&passage->shipment);
    return status;
}

static enum fore_status take_turn(void *context, size_t number, struct fore_error *error)
{
    struct run *run = context;
    const struct turn *turn = &FORE_ITEMS(run->turns, struct turn)[number];
    struct passage *passage = turn->passage;
    enum fore_status status = open_passage(run->crossing, passage, error);

    if (status != FORE_OK)
        return status;

    /* It holds memory of the channel's until then, even if no part needs it. */
    if (number == 0)
        fore_opening_settle(run->crossing->head_start);

    struct part part = find_part(passage, turn->part);

    if (cargo_of(passage)->receipts[turn->part].size_bytes != part.end - part.offset)
        status = move_part(run, turn, &part, error);
    if (status != FORE_OK)
        return status;

    *run->crossing->done_bytes += part.end - part.offset;
    return --passage->parts_left == 0 ? conclude(run->crossing, passage, error) : FORE_OK;
}

static enum fore_status add_passage(struct run *run, const struct fore_packed_file *file,
                                    struct fore_error *error)
{
    struct passage *passage = &run->passages[run->passage_count++];

    passage->file = file;
    passage->url = fore_url_join(run->crossing->to, file->source->name);
    pthread_mutex_init(&passage->lock, NULL);
    fore_shipment_init(&passage->shipment);

    enum fore_status status =
        fore_shipment_add(&passage->shipment, file->source->name, NULL, file->size_bytes, error);

    if (status != FORE_OK)
        return status;

    passage->parts_left = fore_cargo_part_count(cargo_of(passage));

    for (struct turn turn = {passage, 0}; turn.part < passage->parts_left; turn.part++)
        fore_buffer_append(&run->turns, &turn, sizeof turn);
    return passage->url == NULL || run->turns.failed ? fore_fail_memory(error) : FORE_OK;
}

static void close_passage(struct passage *passage)
{
    if (passage->is_lost)
        fore_shipment_discard(&passage->shipment);

    fore_shipment_fini(&passage->shipment);
    fore_object_unref(passage->object);
    pthread_mutex_destroy(&passage->lock);
    free(passage->url);
}

/* The file that has a head start holds memory of the channel's until that is used. */
static size_t find_first(const struct fore_crossing *crossing, const struct fore_packing *packing)
{
    const char *name = crossing->head_start->name;

    for (size_t i = 0; name != NULL && i < fore_packing_count(packing); i++) {
        if (strcmp(fore_packing_file(packing, i)->source->name, name) == 0)
            return i;
    }
    return 0;
}

/* A file has its name at the site only once it is whole and checked. */
static enum fore_status add_passages(struct run *run, const struct fore_packing *packing,
                                     const json_t *finished, struct fore_error *error)
{
    json_t *arrived = json_object();
    enum fore_status status =
        fore_sizes_list(run->crossing->stores, run->crossing->to, arrived, error);
    uint64_t arrived_bytes = 0;

    size_t count = fore_packing_count(packing);
    size_t first = find_first(run->crossing, packing);

    for (size_t i = 0; status == FORE_OK && i < count; i++) {
        const struct fore_packed_file *file = fore_packing_file(packing, (first + i) % count);
        const char *name = file->source->name;

        if (fore_sizes_get(arrived, name) == file->size_bytes)
            arrived_bytes += file->size_bytes;
        else if (finished == NULL || fore_sizes_get(finished, name) == file->source->size_bytes)
            status = add_passage(run, file, error);
    }

    *run->crossing->done_bytes = arrived_bytes;
    json_decref(arrived);
    return status;
}

enum fore_status fore_crossing_run(const struct fore_crossing *crossing,
                                   const struct fore_packing *packing, const json_t *finished,
                                   struct fore_error *error)
{
    struct run run = {crossing, calloc(fore_packing_count(packing) + 1, sizeof *run.passages),
                      .order = PTHREAD_MUTEX_INITIALIZER};
    enum fore_status status = run.passages != NULL ? add_passages(&run, packing, finished, error)
                                                   : fore_fail_memory(error);

    if (status == FORE_OK)
        status = fore_parallel_for(FORE_ITEM_COUNT(run.turns, struct turn),
                                   FORE_PARALLEL_THREADS_MAX, take_turn, &run, error);

    for (size_t i = 0; i < run.passage_count; i++)
        close_passage(&run.passages[i]);

    fore_buffer_fini(&run.turns);
    free(run.passages);
    return status;
}

void fore_journals_remove(const char *journals)
{
    struct fore_texts folders = {0};

    fore_outbox_list(journals, &folders);
    for (size_t i = 0; i < folders.count; i++)
        fore_folder_remove_flat(folders.items[i]);

    fore_folder_remove_flat(journals);
    fore_texts_fini(&folders);
}
