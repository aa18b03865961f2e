/* Finds the rows in one file: .npy, safetensors or raw. */

#ifndef FORE_ARRAY_HEADER_H
#define FORE_ARRAY_HEADER_H

#include "array/files.h"

/* Fills in the file's version, and the offset and length of its rows. */
FORE_MUST_USE enum fore_status fore_array_header_read(struct fore_array_file *file,
                                                      const struct fore_array_options *options,
                                                      struct fore_stores *stores,
                                                      struct fore_array_form *form,
                                                      struct fore_error *error);

#endif
