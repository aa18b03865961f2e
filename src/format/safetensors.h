/* The header of a safetensors file: its length in eight bytes, and then JSON. */

#ifndef FORE_FORMAT_SAFETENSORS_H
#define FORE_FORMAT_SAFETENSORS_H

#include "format/contents.h"

#define FORE_SAFETENSORS_SUFFIX ".safetensors"

/* Hugging Face's names for a model in one file, and for the index of one in several. */
#define FORE_SAFETENSORS_SINGLE_NAME "model.safetensors"
#define FORE_SAFETENSORS_INDEX_NAME "model.safetensors.index.json"

/* The format's own limit on the JSON. */
#define FORE_SAFETENSORS_HEADER_BYTES_MAX UINT64_C(100000000)

/* From a file's first bytes, the length of all that comes before its data. */
FORE_MUST_USE enum fore_status fore_safetensors_measure(struct fore_view start, uint64_t file_bytes,
                                                        uint64_t *header_bytes,
                                                        struct fore_error *error);

/* Adds the file and its tensors to the contents. `start` holds at least the whole header. */
FORE_MUST_USE enum fore_status fore_safetensors_parse(struct fore_view start, const char *name,
                                                      uint64_t file_bytes,
                                                      struct fore_contents *contents,
                                                      struct fore_error *error);

/* All zeros stands before the first tensor. */
struct fore_safetensors_header {
    struct fore_buffer text;
    uint64_t data_bytes;
};

/* The box's bytes follow those of the one added before. */
void fore_safetensors_add(struct fore_safetensors_header *header, const char *key,
                          const struct fore_tensor *tensor, struct fore_box box);

/* The same under the tensor's name. A shard's says which part it is, as in weight[0:64,0:768]. */
void fore_safetensors_add_piece(struct fore_safetensors_header *header,
                                const struct fore_tensor *tensor, struct fore_box box);

FORE_MUST_USE enum fore_status fore_safetensors_finish(struct fore_safetensors_header *header,
                                                       struct fore_error *error);

#endif
