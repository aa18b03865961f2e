/* A small LSTM-VAE that was fitted offline, used to take the noise out of a window. Pure.
 * Weights lie as PyTorch keeps them: a row for each gate, in the order input, forget, cell, output.
 */

#ifndef FORE_MODEL_VAE_H
#define FORE_MODEL_VAE_H

#define FORE_VAE_WINDOW 8
#define FORE_VAE_HIDDEN 4
#define FORE_VAE_LATENT 8
#define FORE_VAE_GATES (4 * FORE_VAE_HIDDEN)

/* The network sees values divided by this, and its answers are multiplied by it. */
#define FORE_VAE_SCALE 8.0F

struct fore_vae {
    float encoder_input[FORE_VAE_GATES];
    float encoder_hidden[FORE_VAE_GATES * FORE_VAE_HIDDEN];
    float encoder_bias[FORE_VAE_GATES];
    float latent_weight[FORE_VAE_LATENT * FORE_VAE_HIDDEN];
    float latent_bias[FORE_VAE_LATENT];
    float decoder_input[FORE_VAE_GATES * FORE_VAE_LATENT];
    float decoder_hidden[FORE_VAE_GATES * FORE_VAE_HIDDEN];
    float decoder_bias[FORE_VAE_GATES];
    float output_weight[FORE_VAE_HIDDEN];
    float output_bias[1];
};

/* Decodes the mean of the window's latent distribution. */
void fore_vae_denoise(const struct fore_vae *vae, const float window[FORE_VAE_WINDOW],
                      float denoised[FORE_VAE_WINDOW]);

#endif
