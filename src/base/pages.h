/* Memory for a disk or a GPU to write to. A child does not inherit it: after fork, a page that a
 * device is filling could otherwise end up as the child's copy. */

#ifndef FORE_BASE_PAGES_H
#define FORE_BASE_PAGES_H

#include <stddef.h>

/* Zeros, or NULL with errno set. Unmapping takes NULL. */
void *fore_pages_map(size_t size_bytes);
void fore_pages_unmap(void *memory, size_t size_bytes);

#endif
