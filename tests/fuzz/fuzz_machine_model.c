/* Reads any bytes as a model of machines. A VAE that is taken gives only finite answers. */

#include "fuzz/fuzz.h"

#include <math.h>

#include "doctor/machine_model.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const float window[FORE_VAE_WINDOW] = {0, 16, -16, 1, 1, 1, -3, 16};
    struct fore_machine_model *model;
    struct fore_error error;

    if (fore_machine_model_parse((struct fore_view){data, size}, &model, &error) != FORE_OK)
        return 0;

    const struct fore_vae *vae = fore_machine_model_vae(model, "load");
    float denoised[FORE_VAE_WINDOW] = {0};

    if (vae != NULL)
        fore_vae_denoise(vae, window, denoised);

    for (size_t i = 0; i < FORE_VAE_WINDOW; i++)
        require(isfinite(denoised[i]));

    fore_machine_model_close(model);
    return 0;
}
