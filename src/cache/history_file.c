/* The file is a row of pieces, each with its length and a checksum: a head, the model's counts that
 * are not zero, and then records. It never leaves its machine, so numbers are native. */

#include "cache/history_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "cache/history_state.h"

#define FORMAT UINT64_C(0x3174616568657266) /* "freheat1" */
#define BUCKETS_AT_ONCE 128
#define PIECE_BYTES_MAX (256 * FORE_KIB)
#define MODEL_COUNTS (sizeof(struct fore_reuse_counts) / sizeof(float))

struct frame {
    uint64_t length;
    uint64_t check;
};

struct head {
    uint64_t format;
    uint64_t bucket_count;
    uint64_t lessons;
    struct fore_history_clock clock;
};

struct count {
    uint32_t place;
    float value;
};

static float *count_at(struct fore_reuse_counts *counts, size_t place)
{
    if (place < FORE_REUSE_KINDS)
        return &counts->reads[place];

    place -= FORE_REUSE_KINDS;
    return &counts->returns[place / FORE_REUSE_AGES][place % FORE_REUSE_AGES];
}

static bool write_piece(int descriptor, struct fore_buffer *piece, uint64_t *offset)
{
    struct frame frame = {piece->length, fore_hash(fore_buffer_text(piece), piece->length)};
    struct iovec parts[] = {{&frame, sizeof frame}, {piece->data, piece->length}};
    bool written = !piece->failed && fore_file_write_parts(descriptor, parts,
                                                           piece->length > 0 ? 2 : 1, *offset) == 0;

    *offset += sizeof frame + piece->length;
    fore_buffer_clear(piece);
    return written;
}

static void gather_head(struct fore_history *history, struct fore_buffer *piece)
{
    struct head head = {FORMAT, history->bucket_count, history->model.lessons, history->clock};

    fore_buffer_append(piece, &head, sizeof head);

    for (uint32_t place = 0; place < MODEL_COUNTS; place++) {
        struct count count = {place, *count_at(&history->model.counts, place)};

        if (count.value != 0)
            fore_buffer_append(piece, &count, sizeof count);
    }
}

/* False past the last bucket. */
static bool gather_records(const struct fore_history *history, uint64_t first,
                           struct fore_buffer *piece)
{
    uint64_t end = fore_min(first + BUCKETS_AT_ONCE, history->bucket_count);

    for (uint64_t number = first; number < end; number++) {
        for (size_t way = 0; way < FORE_HISTORY_WAYS; way++) {
            struct fore_history_record record =
                fore_history_record_at(fore_history_bucket(history, number), way);

            if (record.mark.tag != 0)
                fore_buffer_append(piece, &record, sizeof record);
        }
    }
    return first < end;
}

static bool write_pieces(struct fore_shared_history *shared, int descriptor)
{
    struct fore_buffer piece = {0};
    uint64_t offset = 0;

    fore_shared_history_lock(shared);
    gather_head(shared->history, &piece);
    fore_shared_history_unlock(shared);

    bool written = write_piece(descriptor, &piece, &offset);

    for (uint64_t first = 0, more = true; written && more; first += BUCKETS_AT_ONCE) {
        fore_shared_history_lock(shared);
        more = gather_records(shared->history, first, &piece);
        fore_shared_history_unlock(shared);

        written = piece.length == 0 || write_piece(descriptor, &piece, &offset);
    }

    fore_buffer_fini(&piece);
    return written;
}

int fore_history_save(struct fore_shared_history *shared, const char *path)
{
    char unfinished[PATH_MAX];

    snprintf(unfinished, sizeof unfinished, "%s.part", path);

    /* Another node on this folder may be writing one too. The later of the two then counts. */
    unlink(unfinished);

    int descriptor = open(unfinished, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (descriptor < 0)
        return -1;

    bool saved = write_pieces(shared, descriptor) && fdatasync(descriptor) == 0 &&
                 rename(unfinished, path) == 0;
    int failure = errno;

    if (!saved)
        unlink(unfinished);

    close(descriptor);
    errno = failure;
    return saved ? 0 : -1;
}

static bool read_piece(struct fore_history_loading *loading, struct fore_buffer *piece)
{
    struct frame frame;

    if (fore_file_read(loading->descriptor, &frame, sizeof frame, loading->offset) !=
            sizeof frame ||
        frame.length == 0 || frame.length > PIECE_BYTES_MAX ||
        fore_buffer_extend(piece, frame.length) == NULL)
        return false;

    ssize_t length = fore_file_read(loading->descriptor, piece->data, frame.length,
                                    loading->offset + sizeof frame);

    loading->offset += sizeof frame + frame.length;
    return length == (ssize_t)frame.length && fore_hash(piece->data, frame.length) == frame.check;
}

static void adopt_head(struct fore_history *history, const struct fore_buffer *piece)
{
    const struct head *head = FORE_ITEMS(*piece, struct head);
    const struct count *counts = (const struct count *)(head + 1);

    history->clock = head->clock;
    history->model.lessons = head->lessons;

    for (size_t i = 0; i < (piece->length - sizeof *head) / sizeof *counts; i++)
        *count_at(&history->model.counts, counts[i].place % MODEL_COUNTS) = counts[i].value;
    fore_reuse_fit(&history->model);
}

struct fore_history_loading fore_history_load_begin(struct fore_shared_history *shared,
                                                    const char *path)
{
    struct fore_history_loading loading = {.descriptor =
                                               open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW)};
    struct fore_buffer piece = {0};

    if (read_piece(&loading, &piece) && piece.length >= sizeof(struct head) &&
        FORE_ITEMS(piece, struct head)->format == FORMAT) {
        loading.bucket_count = FORE_ITEMS(piece, struct head)->bucket_count;

        fore_shared_history_lock(shared);
        adopt_head(shared->history, &piece);
        fore_shared_history_unlock(shared);
    } else {
        fore_history_load_end(&loading);
    }

    fore_buffer_fini(&piece);
    return loading;
}

/* The table gets its old size first, or the records would push each other out. */
static bool grow(struct fore_shared_history *shared, const struct fore_history_loading *loading)
{
    size_t added = 0;

    fore_shared_history_lock(shared);
    while (added < BUCKETS_AT_ONCE && shared->history->bucket_count < loading->bucket_count &&
           fore_history_add_bucket(shared->history))
        added++;
    fore_shared_history_unlock(shared);

    return added > 0;
}

bool fore_history_load_more(struct fore_shared_history *shared,
                            struct fore_history_loading *loading)
{
    struct fore_buffer piece = {0};

    if (loading->descriptor < 0)
        return false;
    if (grow(shared, loading))
        return true;

    if (read_piece(loading, &piece)) {
        fore_shared_history_lock(shared);
        for (size_t i = 0; i < FORE_ITEM_COUNT(piece, struct fore_history_record); i++)
            fore_history_adopt(shared->history, &FORE_ITEMS(piece, struct fore_history_record)[i]);
        fore_shared_history_unlock(shared);
    } else {
        fore_history_load_end(loading);
    }

    fore_buffer_fini(&piece);
    return loading->descriptor >= 0;
}

void fore_history_load_end(struct fore_history_loading *loading)
{
    if (loading->descriptor >= 0)
        close(loading->descriptor);
    loading->descriptor = -1;
}
