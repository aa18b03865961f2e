/* Expands Slurm's lists of names, such as gpu[001-016,020],rack[1-2]-node[1-8]. */

#ifndef FORE_FORMAT_HOST_LIST_H
#define FORE_FORMAT_HOST_LIST_H

#include "base/buffer.h"
#include "base/texts.h"

#define FORE_HOST_LIST_NAMES_MAX (1U << 20)
#define FORE_HOST_NAME_BYTES_MAX 255

/* Adds the names, as long as the list has no more than FORE_HOST_LIST_NAMES_MAX. */
FORE_MUST_USE enum fore_status
fore_host_list_expand(struct fore_view list, struct fore_texts *names, struct fore_error *error);

#endif
