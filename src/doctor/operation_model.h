/* The file that `forefeed learn operations` writes. */

#ifndef FORE_DOCTOR_OPERATION_MODEL_H
#define FORE_DOCTOR_OPERATION_MODEL_H

#include "model/forest.h"

/* Refuses a model whose features are not these, in this order. A failure leaves `*forest` empty. */
FORE_MUST_USE enum fore_status fore_operation_model_parse(struct fore_view text,
                                                          const char *const *feature_names,
                                                          size_t feature_count,
                                                          struct fore_forest *forest,
                                                          struct fore_error *error);

#endif
