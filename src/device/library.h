/* Loads NVIDIA's libraries at run time. They stay loaded. */

#ifndef FORE_DEVICE_LIBRARY_H
#define FORE_DEVICE_LIBRARY_H

#include "base/error.h"

struct fore_symbol {
    const char *name;
    void *pointer; /* the address of the function pointer to set */
};

struct fore_library {
    const char *title;
    const char *remedy;
    const char *const *files; /* the best first, and NULL at the end */
    const char *renamed;      /* how the names of copies inside wheels begin, or NULL */
    const struct fore_symbol *symbols;
    size_t symbol_count;

    bool loaded;
};

/* Thread-safe, and cheap once it has succeeded. A copy that the process already holds, such as
 * PyTorch's, comes before any other. FORE_UNSUPPORTED if there is none. */
FORE_MUST_USE enum fore_status fore_library_load(struct fore_library *library,
                                                 struct fore_error *error);

#endif
