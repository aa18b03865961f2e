/* Whole pages, straight from the kernel. */

#include "base/pages.h"

#include <sys/mman.h>

void *fore_pages_map(size_t size_bytes)
{
    void *memory =
        mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED)
        return NULL;

    madvise(memory, size_bytes, MADV_DONTFORK);
    madvise(memory, size_bytes, MADV_HUGEPAGE);
    return memory;
}

void fore_pages_unmap(void *memory, size_t size_bytes)
{
    if (memory != NULL)
        munmap(memory, size_bytes);
}
