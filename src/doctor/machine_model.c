/* Reads the model's JSON. Every weight is checked, so that no answer of a VAE can be NaN. */

#include "doctor/machine_model.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/texts.h"

#define FORMAT "forefeed-machines-model"
#define VERSION 1
#define WEIGHT_MAX 1e4

struct fore_machine_model {
    struct fore_texts order;
    struct fore_texts metrics;
    struct fore_vae *vaes; /* one for each of the metrics */
};

#define WEIGHTS(field) \
#field, offsetof(struct fore_vae, field), sizeof((struct fore_vae *)NULL)->field

static const struct weights {
    const char *name;
    size_t offset;
    size_t bytes;
} all_weights[] = {
    {WEIGHTS(encoder_input)},  {WEIGHTS(encoder_hidden)}, {WEIGHTS(encoder_bias)},
    {WEIGHTS(latent_weight)},  {WEIGHTS(latent_bias)},    {WEIGHTS(decoder_input)},
    {WEIGHTS(decoder_hidden)}, {WEIGHTS(decoder_bias)},   {WEIGHTS(output_weight)},
    {WEIGHTS(output_bias)},
};

static enum fore_status read_weights(const json_t *object, const struct weights *weights,
                                     struct fore_vae *vae, struct fore_error *error)
{
    const json_t *array = json_object_get(object, weights->name);
    size_t count = weights->bytes / sizeof(float);
    float *values = (float *)((char *)vae + weights->offset);

    if (json_array_size(array) != count)
        return fore_fail(error, FORE_CORRUPT, "\"%s\" is not a list of %zu numbers", weights->name,
                         count);

    for (size_t i = 0; i < count; i++) {
        const json_t *number = json_array_get(array, i);

        if (!json_is_number(number) || fabs(json_number_value(number)) > WEIGHT_MAX)
            return fore_fail(error, FORE_CORRUPT,
                             "\"%s\" holds what is not a number within %g of 0", weights->name,
                             WEIGHT_MAX);

        values[i] = (float)json_number_value(number);
    }
    return FORE_OK;
}

static enum fore_status read_vaes(json_t *vaes, struct fore_machine_model *model,
                                  struct fore_error *error)
{
    const char *metric;
    json_t *object;

    if (!json_is_object(vaes))
        return fore_fail(error, FORE_CORRUPT, "its \"metrics\" is not an object");

    model->vaes = calloc(json_object_size(vaes) + 1, sizeof *model->vaes);

    if (model->vaes == NULL)
        return fore_fail_memory(error);

    json_object_foreach (vaes, metric, object) {
        struct fore_vae *vae = &model->vaes[model->metrics.count];
        enum fore_status status = fore_texts_add(&model->metrics, metric, error);

        for (size_t i = 0; status == FORE_OK && i < FORE_COUNT_OF(all_weights); i++)
            status = read_weights(object, &all_weights[i], vae, error);

        if (status != FORE_OK)
            return fore_error_wrap(error, status, "the VAE of %s", metric);
    }
    return FORE_OK;
}

static enum fore_status read_order(const json_t *order, struct fore_machine_model *model,
                                   struct fore_error *error)
{
    bool is_list = json_is_array(order);
    enum fore_status status = FORE_OK;

    for (size_t i = 0; is_list && status == FORE_OK && i < json_array_size(order); i++) {
        const char *metric = json_string_value(json_array_get(order, i));

        is_list = metric != NULL;

        if (is_list)
            status = fore_texts_add(&model->order, metric, error);
    }

    return is_list ? status
                   : fore_fail(error, FORE_CORRUPT, "its \"order\" is not a list of names");
}

static enum fore_status read_model(const json_t *root, struct fore_machine_model *model,
                                   struct fore_error *error)
{
    const char *format = json_string_value(json_object_get(root, "format"));

    if (format == NULL || strcmp(format, FORMAT) != 0)
        return fore_fail(error, FORE_CORRUPT, "its \"format\" is not " FORMAT);

    if (json_integer_value(json_object_get(root, "version")) != VERSION)
        return fore_fail(error, FORE_UNSUPPORTED,
                         "its \"version\" is not %d, which this Forefeed reads", VERSION);

    enum fore_status status = read_order(json_object_get(root, "order"), model, error);

    return status == FORE_OK ? read_vaes(json_object_get(root, "metrics"), model, error) : status;
}

enum fore_status fore_machine_model_parse(struct fore_view text, struct fore_machine_model **model,
                                          struct fore_error *error)
{
    json_error_t problem;
    json_t *root = json_loadb((const char *)text.data, text.length, 0, &problem);

    *model = NULL;

    if (root == NULL)
        return fore_fail(error, FORE_CORRUPT, "it is not JSON: line %d: %s", problem.line,
                         problem.text);

    struct fore_machine_model *made = calloc(1, sizeof *made);
    enum fore_status status =
        made != NULL ? read_model(root, made, error) : fore_fail_memory(error);

    json_decref(root);

    if (status == FORE_OK)
        *model = made;
    else
        fore_machine_model_close(made);

    return status;
}

void fore_machine_model_close(struct fore_machine_model *model)
{
    if (model == NULL)
        return;

    fore_texts_fini(&model->order);
    fore_texts_fini(&model->metrics);
    free(model->vaes);
    free(model);
}

const struct fore_vae *fore_machine_model_vae(const struct fore_machine_model *model,
                                              const char *metric)
{
    if (model == NULL)
        return NULL;

    size_t place = fore_texts_find(&model->metrics, metric);

    return place < model->metrics.count ? &model->vaes[place] : NULL;
}

size_t fore_machine_model_place(const struct fore_machine_model *model, const char *metric,
                                size_t otherwise)
{
    if (model == NULL)
        return otherwise;

    size_t place = fore_texts_find(&model->order, metric);

    return place < model->order.count ? place : place + otherwise;
}
