/* The header of NumPy's .npy format, versions 1 to 3. */

#ifndef FORE_FORMAT_NPY_H
#define FORE_FORMAT_NPY_H

#include "base/buffer.h"

#define FORE_NPY_HEADER_BYTES_MAX 4096
#define FORE_NPY_DIMENSIONS_MAX 32

struct fore_npy {
    size_t header_bytes;
    char kind; /* NumPy's letter: b, i, u, f, c, S or U */
    uint64_t item_bytes;
    bool big_endian;
    bool fortran_order;
    struct fore_view type; /* within the header, such as <f4 */
    size_t dimension_count;
    uint64_t shape[FORE_NPY_DIMENSIONS_MAX];
    uint64_t item_count;
};

bool fore_npy_has_magic(struct fore_view head);

/* Takes the start of a file, and checks that a file of that size holds the whole array. */
FORE_MUST_USE enum fore_status fore_npy_parse(struct fore_view head, uint64_t file_bytes,
                                              struct fore_npy *array, struct fore_error *error);

/* Makes a header of the greatest length, so that the items begin on a page of their own. */
void fore_npy_write(struct fore_buffer *header, const char *type, const uint64_t *shape,
                    size_t dimension_count);

#endif
