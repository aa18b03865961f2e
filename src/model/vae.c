/* The encoder reads the window, and the decoder is given the latent vector at every step. */

#include "model/vae.h"

#include <math.h>
#include <stddef.h>

struct memory {
    float hidden[FORE_VAE_HIDDEN];
    float cells[FORE_VAE_HIDDEN];
};

static float logistic(float value)
{
    return 1 / (1 + expf(-value));
}

/* tanhf takes several times as long. */
static float squash(float value)
{
    return 2 * logistic(2 * value) - 1;
}

static void transform(const float *weights, const float *biases, const float *inputs,
                      size_t input_count, float *outputs, size_t output_count)
{
    for (size_t row = 0; row < output_count; row++) {
        float sum = biases[row];

        for (size_t i = 0; i < input_count; i++)
            sum += weights[row * input_count + i] * inputs[i];

        outputs[row] = sum;
    }
}

/* `drive` is what the input and the biases give to each gate. */
static void advance(struct memory *memory, const float *weights, const float *drive)
{
    float gates[FORE_VAE_GATES];

    transform(weights, drive, memory->hidden, FORE_VAE_HIDDEN, gates, FORE_VAE_GATES);

    for (size_t i = 0; i < FORE_VAE_HIDDEN; i++) {
        float admitted = logistic(gates[i]);
        float kept = logistic(gates[FORE_VAE_HIDDEN + i]);
        float offered = squash(gates[2 * FORE_VAE_HIDDEN + i]);
        float shown = logistic(gates[3 * FORE_VAE_HIDDEN + i]);

        memory->cells[i] = kept * memory->cells[i] + admitted * offered;
        memory->hidden[i] = shown * squash(memory->cells[i]);
    }
}

void fore_vae_denoise(const struct fore_vae *vae, const float window[FORE_VAE_WINDOW],
                      float denoised[FORE_VAE_WINDOW])
{
    struct memory encoder = {0};
    struct memory decoder = {0};
    float drive[FORE_VAE_GATES];
    float latent[FORE_VAE_LATENT];

    for (size_t i = 0; i < FORE_VAE_WINDOW; i++) {
        float input = window[i] / FORE_VAE_SCALE;

        transform(vae->encoder_input, vae->encoder_bias, &input, 1, drive, FORE_VAE_GATES);
        advance(&encoder, vae->encoder_hidden, drive);
    }

    transform(vae->latent_weight, vae->latent_bias, encoder.hidden, FORE_VAE_HIDDEN, latent,
              FORE_VAE_LATENT);
    transform(vae->decoder_input, vae->decoder_bias, latent, FORE_VAE_LATENT, drive,
              FORE_VAE_GATES);

    for (size_t i = 0; i < FORE_VAE_WINDOW; i++) {
        advance(&decoder, vae->decoder_hidden, drive);
        transform(vae->output_weight, vae->output_bias, decoder.hidden, FORE_VAE_HIDDEN,
                  &denoised[i], 1);
        denoised[i] *= FORE_VAE_SCALE;
    }
}
