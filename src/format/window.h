/* The next bytes of an input that may be too large to hold. */

#ifndef FORE_FORMAT_WINDOW_H
#define FORE_FORMAT_WINDOW_H

#include "base/buffer.h"

/* A parser takes bytes by moving `at`. */
struct fore_byte_window {
    const uint8_t *at;
    const uint8_t *end;

    /* NULL once nothing follows `end`. Otherwise it adds bytes to those that were not taken, which
     * may move, or else it finds the end, or fails. */
    enum fore_status (*widen)(struct fore_byte_window *window, struct fore_error *error);
};

static inline struct fore_byte_window fore_byte_window_of(struct fore_view whole)
{
    return (struct fore_byte_window){whole.data, whole.data + whole.length, NULL};
}

static inline struct fore_view fore_byte_window_view(const struct fore_byte_window *window)
{
    return (struct fore_view){window->at, (size_t)(window->end - window->at)};
}

static inline bool fore_byte_window_is_last(const struct fore_byte_window *window)
{
    return window->widen == NULL;
}

#endif
