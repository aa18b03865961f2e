/* Text and labels as people save them. */

#ifndef FORE_FORMAT_TEXT_H
#define FORE_FORMAT_TEXT_H

#include "base/buffer.h"

bool fore_text_is_utf8(struct fore_view text);

/* Each byte that is not UTF-8 becomes U+FFFD. */
void fore_text_append_mended(struct fore_buffer *out, struct fore_view text);

/* Spells out, as \x1b or \u202e, such bytes and the characters that steer a terminal or turn the
 * direction of writing. */
void fore_text_append_visible(struct fore_buffer *out, struct fore_view text);

/* 3 if the text starts with UTF-8's byte order mark, else 0. */
size_t fore_text_mark_bytes(struct fore_view text);

/* FORE_BAD_SAMPLE, saying what it is instead, unless the text is UTF-8. */
FORE_MUST_USE enum fore_status fore_text_check(struct fore_view text, struct fore_error *error);

/* A decimal 64-bit integer, with any white space around it and any byte order mark before. */
FORE_MUST_USE enum fore_status fore_integer_parse(struct fore_view text, int64_t *value,
                                                  struct fore_error *error);

/* Whether it is one of the words, which end with NULL, in any case of ASCII letters. */
bool fore_text_is_among(struct fore_view text, const char *const *words);

/* The candidate that a mistyped word most likely meant, or NULL. */
const char *fore_text_nearest(const char *word, const char *const *candidates, size_t count);

/* Appends a space and the word, in quotes that a shell takes off again. */
void fore_text_append_quoted(struct fore_buffer *command, const char *word);

#endif
