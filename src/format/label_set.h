/* The labels of a series of metrics, and their spelling in Prometheus: name{label="value",...}. */

#ifndef FORE_FORMAT_LABEL_SET_H
#define FORE_FORMAT_LABEL_SET_H

#include "base/buffer.h"

#define FORE_LABELS_MAX 128
#define FORE_NAME_LABEL "__name__"

/* All zeros is none. The metric's name is a label too. */
struct fore_label_set {
    struct fore_buffer bytes;
    struct {
        size_t name;
        size_t value;
    } starts[FORE_LABELS_MAX];
    size_t count;
};

void fore_label_set_fini(struct fore_label_set *labels);
void fore_label_set_clear(struct fore_label_set *labels);

/* An empty value is the same as no label. */
FORE_MUST_USE enum fore_status fore_label_set_add(struct fore_label_set *labels,
                                                  struct fore_view name, struct fore_view value,
                                                  struct fore_error *error);

/* Adds those that the text starts with, and takes them off it. The name or the braces may be
 * missing, and so may the quotes around a plain value. */
FORE_MUST_USE enum fore_status fore_label_set_parse(struct fore_label_set *labels,
                                                    struct fore_view *text,
                                                    struct fore_error *error);

/* The first value, or NULL. */
const char *fore_label_set_find(const struct fore_label_set *labels, const char *name);

/* Appends name="value". The value must be UTF-8. */
void fore_label_write(struct fore_buffer *text, const char *name, const char *value);

static inline const char *fore_label_name(const struct fore_label_set *labels, size_t place)
{
    return fore_buffer_text(&labels->bytes) + labels->starts[place].name;
}

static inline const char *fore_label_value(const struct fore_label_set *labels, size_t place)
{
    return fore_buffer_text(&labels->bytes) + labels->starts[place].value;
}

#endif
