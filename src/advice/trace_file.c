/* Reads a trace from a local file or a pipe. All its text is held until it has been parsed. */

#include "advice/trace_file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/observer.h"
#include "base/units.h"
#include "cache/cache.h"

#define PIECE_BYTES FORE_MIB

const char *fore_trace_name(const char *path)
{
    return strcmp(path, "-") == 0 ? "standard input" : path;
}

static enum fore_status check_length(uint64_t bytes, struct fore_error *error)
{
    if (bytes <= FORE_TRACE_BYTES_MAX)
        return FORE_OK;

    return fore_fail(error, FORE_UNSUPPORTED, "it passes the limit of %s; keep a part of it",
                     fore_size_format(FORE_TRACE_BYTES_MAX).text);
}

/* A silent pipe is waited for only so long, to let the observer be asked. */
static enum fore_status read_piece(int descriptor, struct fore_buffer *text, bool *has_ended,
                                   struct fore_error *error)
{
    struct pollfd wanted = {descriptor, POLLIN, 0};

    if (poll(&wanted, 1, FORE_INTERRUPT_PERIOD_NS / FORE_MILLISECOND_NS) <= 0)
        return FORE_OK;

    uint8_t *piece = fore_buffer_extend(text, PIECE_BYTES);

    if (piece == NULL)
        return fore_fail_memory(error);

    ssize_t got = read(descriptor, piece, PIECE_BYTES);

    text->length -= PIECE_BYTES - (got > 0 ? (size_t)got : 0);
    text->data[text->length] = 0;
    *has_ended = got == 0;

    return got >= 0 || errno == EINTR || errno == EAGAIN ? FORE_OK
                                                         : fore_fail_errno(error, "reading");
}

static enum fore_status read_text(int descriptor, struct fore_buffer *text,
                                  struct fore_error *error)
{
    struct stat file;
    enum fore_status status = fstat(descriptor, &file) == 0
                                  ? check_length((uint64_t)file.st_size, error)
                                  : fore_fail_errno(error, "examining it");

    for (bool has_ended = false; status == FORE_OK && !has_ended;) {
        status = read_piece(descriptor, text, &has_ended, error);

        if (status == FORE_OK && text->length >= PIECE_BYTES)
            status = fore_trace_check_start(fore_buffer_view(text), error);
        if (status == FORE_OK)
            status = check_length(text->length, error);
        if (status == FORE_OK)
            status = fore_check_interrupt(error);
    }
    return status;
}

enum fore_status fore_trace_load(const char *path, const struct fore_trace_dialect *dialect,
                                 struct fore_trace *trace, struct fore_error *error)
{
    struct fore_trace_options options = fore_trace_options_default(FORE_BLOCK_BYTES);
    struct fore_buffer text = {0};
    bool is_piped = strcmp(path, "-") == 0;
    int descriptor = is_piped ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    *trace = (struct fore_trace){0};
    options.dialect = *dialect;

    if (descriptor < 0 && strstr(path, "://") != NULL)
        return fore_fail(error, FORE_INVALID,
                         "%s: a trace must be on this machine; copy it here, or pipe it into -",
                         path);
    if (descriptor < 0)
        return fore_fail_errno(error, "%s", path);

    enum fore_status status = read_text(descriptor, &text, error);

    if (!is_piped)
        close(descriptor);
    if (status == FORE_OK)
        status = fore_trace_parse(fore_buffer_view(&text), &options, trace, error);

    fore_buffer_fini(&text);
    return status == FORE_OK ? FORE_OK
                             : fore_error_wrap(error, status, "%s", fore_trace_name(path));
}
