/* Sealed documents: JSON objects whose first member is a checksum of all the bytes after it, and
 * whose next two name their format and its version. */

#ifndef FORE_FORMAT_SEALED_H
#define FORE_FORMAT_SEALED_H

#include <jansson.h>

#include "base/buffer.h"

/* Of every sealed format. */
#define FORE_SEALED_VERSION 1

/* Begin empties the buffer. The caller then appends members, each with a comma before it. */
void fore_sealed_begin(struct fore_buffer *text, const char *format);
void fore_sealed_end(struct fore_buffer *text);

/* A document of one line. Frees the object, and takes NULL for a lack of memory. */
void fore_sealed_write(struct fore_buffer *text, const char *format, json_t *members);

/* FORE_UNSUPPORTED for a later version, and FORE_CORRUPT for anything else that is wrong. */
FORE_MUST_USE enum fore_status fore_sealed_parse(struct fore_view text, const char *format,
                                                 json_t **document, struct fore_error *error);

void fore_json_append(struct fore_buffer *text, const json_t *value);
void fore_json_append_text(struct fore_buffer *text, const char *string);
void fore_json_append_counts(struct fore_buffer *text, const uint64_t *counts, size_t length);

/* False unless the value is a whole number that is not negative. */
bool fore_json_count(const json_t *value, uint64_t *count);

/* The same for an array of exactly that length. */
bool fore_json_counts(const json_t *array, uint64_t *counts, size_t length);

/* An array of them, of any length, to and from a buffer of uint64_t. A missing one is empty. */
bool fore_json_count_list(const json_t *array, struct fore_buffer *counts);
json_t *fore_json_of_counts(const struct fore_buffer *counts);

/* A string for people to read, from any bytes. NULL gives JSON's null. */
json_t *fore_json_text(const char *text);

/* Text that need not be UTF-8, as a percent-encoded string, and back as a new one. Or NULL. */
json_t *fore_json_of_bytes(const char *text);
char *fore_json_bytes(const json_t *string);

/* Reads 16 lower-case hexadecimal digits. */
bool fore_checksum_parse(const char *text, uint64_t *checksum);

#endif
