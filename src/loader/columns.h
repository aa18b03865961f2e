/* How one field of every sample becomes a column of a batch. */

#ifndef FORE_LOADER_COLUMNS_H
#define FORE_LOADER_COLUMNS_H

#include <forefeed/loader.h>

#include "dataset/token_set.h"
#include "transform/recipe.h"

struct fore_column_config {
    const char *name; /* the first dataset's own string */
    enum fore_field_kind kind;
    struct fore_image_options image;
    struct fore_video_options video;
    struct fore_audio_options audio;
    struct fore_cost_model cost;

    enum fore_type type;
    size_t row_bytes; /* 0 where rows vary in length */
    bool has_boxes;
    bool has_positions;

    /* For a picture or a clip that goes to a GPU: its options as they were given. The members above
     * then describe uint8. */
    struct fore_image_options floats;

    /* For a picture or a clip that is offloaded. Otherwise the bytes are 0. */
    struct fore_recipe recipe;
    size_t recipe_bytes;
};

/* Fills in all but the name. `tokens` is that of the dataset, or NULL. It loads no decoder. */
FORE_MUST_USE enum fore_status fore_column_configure(struct fore_column_config *column,
                                                     const struct fore_field *field,
                                                     const struct fore_token_set *tokens,
                                                     struct fore_error *error);

/* Makes the host stop at uint8 pixels, which a GPU will turn into floats. */
void fore_column_defer_floats(struct fore_column_config *column);

/* Whether decoding it costs so much that copying is nothing beside it. */
static inline bool fore_kind_is_costly(enum fore_field_kind kind)
{
    return kind == FORE_FIELD_IMAGE || kind == FORE_FIELD_VIDEO || kind == FORE_FIELD_AUDIO;
}

/* A sound is decoded to floats, whose last bits depend on the processor. */
static inline bool fore_kind_has_recipe(enum fore_field_kind kind)
{
    return kind == FORE_FIELD_IMAGE || kind == FORE_FIELD_VIDEO;
}

/* Whether a byte order mark at the start of a row is dropped. */
static inline bool fore_kind_is_text(enum fore_field_kind kind)
{
    return kind == FORE_FIELD_TEXT || kind == FORE_FIELD_JSON;
}

#endif
