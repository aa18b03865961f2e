/* Reads a local file from front to back. Gzip is undone, UTF-16 becomes UTF-8, and a byte order
 * mark is dropped. */

#ifndef FORE_EVIDENCE_FILE_WINDOW_H
#define FORE_EVIDENCE_FILE_WINDOW_H

#include "base/numbers.h"
#include "format/window.h"

#define FORE_HEAD_BYTES (8 * FORE_KIB)

/* Widening is FORE_UNSUPPORTED once it holds so much that has not been taken. */
#define FORE_WINDOW_BYTES_MAX (64 * FORE_MIB)

/* It opens on the file's head: at least FORE_HEAD_BYTES, or all that there is. Damaged gzip gives
 * the bytes before the damage, and then FORE_CORRUPT. Refuses all but regular files. Its errors do
 * not name the file. */
FORE_MUST_USE enum fore_status
fore_file_window_open(const char *path, struct fore_byte_window **window, struct fore_error *error);

/* Takes NULL. */
void fore_file_window_close(struct fore_byte_window *window);

/* Appends all that is left. After a failure, `content` has what came before it. */
FORE_MUST_USE enum fore_status fore_byte_window_take_all(struct fore_byte_window *window,
                                                         uint64_t limit_bytes,
                                                         struct fore_buffer *content,
                                                         struct fore_error *error);

#endif
