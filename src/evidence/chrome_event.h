/* The events of a trace in Chrome's JSON format, one at a time. */

#ifndef FORE_EVIDENCE_CHROME_EVENT_H
#define FORE_EVIDENCE_CHROME_EVENT_H

#include "format/json_reader.h"

#define FORE_CHROME_NAME_BYTES 128

/* Texts that do not fit are cut. */
struct fore_chrome_event {
    char name[FORE_CHROME_NAME_BYTES];
    char category[32];
    int64_t process; /* or -1 */
    int64_t thread;

    /* Whether it is a complete event, with times that lie within FORE_TIME_MAX_NS. */
    bool is_span;
    int64_t start_ns;
    int64_t end_ns;
};

/* Called with the reader on the event's "args". The event has only what came before those. */
typedef void fore_chrome_arguments(void *context, const struct fore_chrome_event *event,
                                   struct fore_json_reader *reader);

/* Reads the value at hand. False unless it is an object, and whole. */
bool fore_chrome_event_read(struct fore_json_reader *reader, struct fore_chrome_event *event,
                            fore_chrome_arguments *take_arguments, void *context);

/* Takes the value at hand, as far as it fits. */
void fore_chrome_take_text(struct fore_json_reader *reader, char *text, size_t capacity);

/* What follows the prefix, or NULL. */
static inline const char *fore_text_after(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

/* The number that the text starts with, or -1. It takes NULL. */
int64_t fore_leading_number(const char *text);

#endif
