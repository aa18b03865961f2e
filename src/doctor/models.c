/* Reads a model's file, and gives it to the parser of the format that it names. */

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/numbers.h"
#include "doctor/doctor.h"
#include "doctor/operation_model.h"

#define MODEL_BYTES_MAX (64 * FORE_MIB)

static enum fore_status parse(struct fore_doctor_models *models, const struct fore_buffer *text,
                              struct fore_error *error)
{
    bool is_of_machines = strstr(fore_buffer_text(text), "\"forefeed-machines-model\"") != NULL;

    if (!is_of_machines && strstr(fore_buffer_text(text), "\"forefeed-operations-model\"") == NULL)
        return fore_fail(error, FORE_CORRUPT, "it is not a model from `forefeed learn`");

    if (is_of_machines ? models->machines != NULL : models->operations.tree_count > 0)
        return fore_fail(error, FORE_INVALID, "a model of %s was given already",
                         is_of_machines ? "machines" : "operations");

    if (is_of_machines)
        return fore_machine_model_parse(fore_buffer_view(text), &models->machines, error);

    return fore_operation_model_parse(fore_buffer_view(text), fore_feature_names,
                                      fore_feature_count, &models->operations, error);
}

enum fore_status fore_doctor_models_load(struct fore_doctor_models *models, const char *path,
                                         struct fore_error *error)
{
    struct fore_buffer text = {0};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);

    if (descriptor < 0)
        return fore_fail_errno(error, "opening the model %s", path);

    enum fore_status status = fore_file_read_whole(descriptor, MODEL_BYTES_MAX, &text) == 0
                                  ? parse(models, &text, error)
                                  : fore_fail_errno(error, "reading it");

    close(descriptor);
    fore_buffer_fini(&text);
    return status == FORE_OK ? status : fore_error_wrap(error, status, "the model %s", path);
}

void fore_doctor_models_fini(struct fore_doctor_models *models)
{
    fore_forest_fini(&models->operations);
    fore_machine_model_close(models->machines);
}
