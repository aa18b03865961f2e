/* The file that `forefeed learn machines` writes: a VAE for each metric, and the metrics' order. */

#ifndef FORE_DOCTOR_MACHINE_MODEL_H
#define FORE_DOCTOR_MACHINE_MODEL_H

#include "base/buffer.h"
#include "model/vae.h"

struct fore_machine_model;

FORE_MUST_USE enum fore_status fore_machine_model_parse(struct fore_view text,
                                                        struct fore_machine_model **model,
                                                        struct fore_error *error);
void fore_machine_model_close(struct fore_machine_model *model);

/* These take NULL as a model that knows no metric. */

/* Or NULL. */
const struct fore_vae *fore_machine_model_vae(const struct fore_machine_model *model,
                                              const char *metric);

/* The metric's place in the order, or else the order's length plus `otherwise`. */
size_t fore_machine_model_place(const struct fore_machine_model *model, const char *metric,
                                size_t otherwise);

#endif
