/* Reads a local file from front to back. A failure is held back until the bytes that came before
 * it have been shown. */

#include "evidence/file_window.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/file.h"
#include "base/observer.h"
#include "base/units.h"
#include "format/text.h"
#include "format/unicode.h"

#define PIECE_BYTES (64 * FORE_KIB)
#define PACKED_BYTES (16 * FORE_KIB)
#define GZIP_WINDOW_BITS (16 + MAX_WBITS)

struct file {
    struct fore_byte_window window;
    int descriptor;
    uint64_t offset;
    bool has_ended;

    enum fore_status status;
    struct fore_error error;

    bool is_gzip;
    bool is_between_members;
    z_stream inflater;
    uint8_t *packed;

    enum fore_encoding encoding;
    struct fore_buffer wide; /* UTF-16 that is not converted yet */
    struct fore_buffer text;
};

static size_t read_stored(struct file *file, uint8_t *bytes, size_t length)
{
    ssize_t got = fore_file_read(file->descriptor, bytes, length, file->offset);

    if (got < 0) {
        file->status = fore_fail_errno(&file->error, "reading it");
        return 0;
    }
    file->offset += (uint64_t)got;
    return (size_t)got;
}

static size_t read_inflated(struct file *file, uint8_t *bytes, size_t length)
{
    z_stream *inflater = &file->inflater;

    inflater->next_out = bytes;
    inflater->avail_out = (uInt)length;

    while (inflater->avail_out > 0 && file->status == FORE_OK) {
        if (inflater->avail_in == 0) {
            inflater->next_in = file->packed;
            inflater->avail_in = (uInt)read_stored(file, file->packed, PACKED_BYTES);
        }

        /* Zeros may pad the file. */
        if (file->is_between_members && (inflater->avail_in == 0 || *inflater->next_in == 0))
            break;

        int result = inflate(inflater, Z_NO_FLUSH);

        file->is_between_members = result == Z_STREAM_END;

        if (result == Z_STREAM_END)
            inflateReset(inflater);
        else if (result != Z_OK && file->status == FORE_OK)
            file->status = fore_fail(&file->error, FORE_CORRUPT, "its gzip stream is %s",
                                     result == Z_BUF_ERROR ? "cut short" : "damaged");
    }
    return length - inflater->avail_out;
}

static void convert(struct file *file)
{
    struct fore_buffer *wide = &file->wide;
    size_t used = fore_utf16_convert(fore_buffer_view(wide), file->encoding, &file->text);

    if (used > 0)
        memmove(wide->data, wide->data + used, wide->length - used);
    wide->length -= used;
}

static void add_piece(struct file *file, size_t length)
{
    struct fore_buffer *target = file->encoding == FORE_UTF8 ? &file->text : &file->wide;
    uint8_t *piece = fore_buffer_extend(target, length);

    if (piece != NULL) {
        size_t got = (file->is_gzip ? read_inflated : read_stored)(file, piece, length);

        target->length -= length - got;
        file->has_ended = got < length && file->status == FORE_OK;
        convert(file);
    }

    if (piece == NULL || file->text.failed)
        file->status = fore_fail_memory(&file->error);
}

static void show(struct file *file, size_t start)
{
    struct fore_view text = fore_buffer_view(&file->text);

    file->window.at = text.data + start;
    file->window.end = text.data + text.length;

    if (file->has_ended && file->status == FORE_OK)
        file->window.widen = NULL;
}

static enum fore_status widen(struct fore_byte_window *window, struct fore_error *error)
{
    struct file *file = (struct file *)window;
    size_t kept = fore_byte_window_view(window).length;

    if (file->status == FORE_OK)
        file->status = fore_check_interrupt(&file->error);
    if (file->status == FORE_OK && kept >= FORE_WINDOW_BYTES_MAX)
        file->status = fore_fail(&file->error, FORE_UNSUPPORTED, "a line or value in it passes %s",
                                 fore_size_format(FORE_WINDOW_BYTES_MAX).text);
    if (file->status != FORE_OK) {
        *error = file->error;
        return file->status;
    }

    memmove(file->text.data, window->at, kept);
    file->text.length = kept;

    /* Doubling keeps the cost down where a parser starts its value again each time. */
    add_piece(file, fore_max(PIECE_BYTES, kept));
    show(file, 0);
    return FORE_OK;
}

static enum fore_status start_gzip(struct file *file, struct fore_error *error)
{
    file->packed = malloc(PACKED_BYTES);
    if (file->packed == NULL || inflateInit2(&file->inflater, GZIP_WINDOW_BITS) != Z_OK)
        return fore_fail_memory(error);

    file->is_gzip = true;
    file->offset = 0;
    fore_buffer_clear(&file->text);
    add_piece(file, FORE_HEAD_BYTES);
    return FORE_OK;
}

static enum fore_status read_head(struct file *file, struct fore_error *error)
{
    struct stat facts;

    if (file->descriptor < 0 || fstat(file->descriptor, &facts) != 0)
        return fore_fail_errno(error, "opening it");
    if (!S_ISREG(facts.st_mode))
        return fore_fail(error, FORE_INVALID, "it is not a regular file");

    add_piece(file, FORE_HEAD_BYTES);

    if (file->text.length >= 2 && memcmp(file->text.data, "\x1f\x8b", 2) == 0 &&
        start_gzip(file, error) != FORE_OK)
        return FORE_NO_MEMORY;

    file->encoding = fore_encoding_detect(fore_buffer_view(&file->text));

    if (file->encoding != FORE_UTF8) {
        file->wide = file->text;
        file->text = (struct fore_buffer){0};
        fore_buffer_append(&file->text, "", 0);
        convert(file);

        if (!file->has_ended && file->status == FORE_OK)
            add_piece(file, 2 * FORE_HEAD_BYTES);
    }

    show(file, fore_text_mark_bytes(fore_buffer_view(&file->text)));

    if (file->text.length > 0 || file->status == FORE_OK)
        return FORE_OK;

    *error = file->error;
    return file->status;
}

enum fore_status fore_file_window_open(const char *path, struct fore_byte_window **window,
                                       struct fore_error *error)
{
    struct file *file = calloc(1, sizeof *file);

    *window = NULL;
    if (file == NULL)
        return fore_fail_memory(error);

    file->window.widen = widen;
    file->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

    enum fore_status status = read_head(file, error);

    if (status == FORE_OK)
        *window = &file->window;
    else
        fore_file_window_close(&file->window);
    return status;
}

void fore_file_window_close(struct fore_byte_window *window)
{
    struct file *file = (struct file *)window;

    if (file == NULL)
        return;

    if (file->is_gzip)
        inflateEnd(&file->inflater);
    if (file->descriptor >= 0)
        close(file->descriptor);

    fore_buffer_fini(&file->wide);
    fore_buffer_fini(&file->text);
    free(file->packed);
    free(file);
}

enum fore_status fore_byte_window_take_all(struct fore_byte_window *window, uint64_t limit_bytes,
                                           struct fore_buffer *content, struct fore_error *error)
{
    enum fore_status status = FORE_OK;

    while (status == FORE_OK) {
        struct fore_view piece = fore_byte_window_view(window);

        if (content->length + piece.length > limit_bytes)
            return fore_fail(error, FORE_UNSUPPORTED, "it passes the limit of %s",
                             fore_size_format(limit_bytes).text);

        fore_buffer_append(content, piece.data, piece.length);
        window->at = window->end;

        if (content->failed)
            return fore_fail_memory(error);
        if (fore_byte_window_is_last(window))
            break;
        status = window->widen(window, error);
    }
    return status;
}
