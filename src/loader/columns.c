/* Checks a field's options, and works out the shape of its column. */

#include "loader/columns.h"

#include "base/options.h"
#include "loader/costs.h"
#include "transform/image.h"
#include "transform/media.h"

static enum fore_status configure_image(struct fore_column_config *column,
                                        const struct fore_field *field, struct fore_error *error)
{
    if (field->image == NULL)
        return fore_fail(error, FORE_INVALID, "its image options are missing");

    enum fore_status status =
        fore_options_copy(&column->image, sizeof column->image, field->image, error);

    if (status == FORE_OK)
        status = fore_image_options_check(&column->image, error);
    if (status != FORE_OK)
        return status;

    column->type = column->image.type;
    column->row_bytes = fore_image_output_bytes(&column->image);
    column->has_boxes = true;
    return FORE_OK;
}

static enum fore_status configure_video(struct fore_column_config *column,
                                        const struct fore_field *field, struct fore_error *error)
{
    enum fore_status status = configure_image(column, field, error);

    if (status == FORE_OK)
        status = fore_options_copy(&column->video, sizeof column->video, field->video, error);
    if (status == FORE_OK)
        status = fore_video_options_check(&column->video, error);

    column->row_bytes *= column->video.frames;
    return status;
}

static enum fore_status configure_audio(struct fore_column_config *column,
                                        const struct fore_field *field, struct fore_error *error)
{
    enum fore_status status =
        fore_options_copy(&column->audio, sizeof column->audio, field->audio, error);

    if (status == FORE_OK)
        status = fore_audio_options_check(&column->audio, error);

    column->type = FORE_FLOAT32;
    column->row_bytes = sizeof(float) * column->audio.channels * column->audio.length;
    return status;
}

static enum fore_status configure_kind(struct fore_column_config *column,
                                       const struct fore_field *field,
                                       const struct fore_token_set *tokens,
                                       struct fore_error *error)
{
    switch (field->kind) {
    case FORE_FIELD_RAW:
    case FORE_FIELD_TEXT:
    case FORE_FIELD_JSON:
    case FORE_FIELD_NPY:
        return FORE_OK;
    case FORE_FIELD_INTEGER:
        column->type = FORE_INT64;
        column->row_bytes = sizeof(int64_t);
        return FORE_OK;
    case FORE_FIELD_IMAGE:
        return configure_image(column, field, error);
    case FORE_FIELD_VIDEO:
        return configure_video(column, field, error);
    case FORE_FIELD_AUDIO:
        return configure_audio(column, field, error);
    case FORE_FIELD_TOKENS:
        if (tokens == NULL)
            return fore_fail(error, FORE_INVALID, "the dataset is not one of token sequences");

        column->type = FORE_INT64;
        column->row_bytes = tokens->length * sizeof(int64_t);
        column->has_positions = tokens->has_positions;
        return FORE_OK;
    default:
        return fore_fail(error, FORE_INVALID, "its kind is unknown");
    }
}

enum fore_status fore_column_configure(struct fore_column_config *column,
                                       const struct fore_field *field,
                                       const struct fore_token_set *tokens,
                                       struct fore_error *error)
{
    *column = (struct fore_column_config){.kind = field->kind, .type = FORE_UINT8};

    enum fore_status status = configure_kind(column, field, tokens, error);

    column->cost = field->cost != NULL ? *field->cost : fore_cost_model_default(column);

    for (size_t i = 0; status == FORE_OK && i < FORE_COST_TERMS; i++) {
        if (column->cost.picoseconds[i] > FORE_COST_WEIGHT_MAX)
            return fore_fail(error, FORE_INVALID, "a weight of its cost model is out of range");
    }
    return status;
}

void fore_column_defer_floats(struct fore_column_config *column)
{
    if (!fore_kind_has_recipe(column->kind))
        return;

    column->floats = column->image;
    column->image.type = FORE_UINT8;

    for (size_t channel = 0; channel < FORE_COUNT_OF(column->image.mean); channel++) {
        column->image.mean[channel] = 0;
        column->image.std[channel] = 1;
    }

    column->type = FORE_UINT8;
    column->row_bytes = fore_image_output_bytes(&column->image) * fore_max(column->video.frames, 1);
}
