/* A file that an option asks for. What can be refused is refused before the work begins. */

#ifndef FORE_CLI_OUTPUT_FILE_H
#define FORE_CLI_OUTPUT_FILE_H

#include "base/buffer.h"
#include "base/texts.h"

/* It can be written, and is none of the inputs, where "-" is standard input. Messages begin with
 * the option, and call an input by the noun. */
FORE_MUST_USE enum fore_status output_file_check(const char *option, const char *path,
                                                 const struct fore_texts *inputs, const char *noun,
                                                 struct fore_error *error);

/* Also frees the content, whatever the outcome. */
FORE_MUST_USE enum fore_status output_file_write(const char *path, struct fore_buffer *content,
                                                 struct fore_error *error);

#endif
