/* Loads NVIDIA's libraries at run time. */

#include "device/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#define TOOLKIT_FOLDER "/usr/local/cuda/lib64/"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *open_first(const char *const *files, const char *folder, int flags)
{
    void *handle = NULL;

    for (const char *const *file = files; handle == NULL && *file != NULL; file++) {
        char path[256];

        snprintf(path, sizeof path, "%s%s", folder, *file);
        handle = dlopen(path, RTLD_NOW | flags);
    }
    return handle;
}

struct search {
    const char *start;
    char path[PATH_MAX];
};

static int match_name(struct dl_phdr_info *object, size_t size, void *context)
{
    struct search *search = context;
    const char *slash = strrchr(object->dlpi_name, '/');

    (void)size;
    if (slash == NULL || strncmp(slash + 1, search->start, strlen(search->start)) != 0)
        return 0;

    snprintf(search->path, sizeof search->path, "%s", object->dlpi_name);
    return 1;
}

/* Among those that the process holds. */
static void *open_renamed(const char *start)
{
    struct search search = {.start = start};

    return dl_iterate_phdr(match_name, &search) != 0 ? dlopen(search.path, RTLD_NOW | RTLD_NOLOAD)
                                                     : NULL;
}

static enum fore_status load(const struct fore_library *library, struct fore_error *error)
{
    void *handle = open_first(library->files, "", RTLD_NOLOAD);

    if (handle == NULL && library->renamed != NULL)
        handle = open_renamed(library->renamed);
    if (handle == NULL)
        handle = open_first(library->files, "", 0);
    if (handle == NULL)
        handle = open_first(library->files, TOOLKIT_FOLDER, 0);
    if (handle == NULL)
        return fore_fail(error, FORE_UNSUPPORTED, "%s (%s) was not found; %s", library->title,
                         library->files[0], library->remedy);

    for (size_t i = 0; i < library->symbol_count; i++) {
        void *address = dlsym(handle, library->symbols[i].name);

        if (address == NULL)
            return fore_fail(error, FORE_UNSUPPORTED, "%s is too old: it lacks %s", library->title,
                             library->symbols[i].name);

        memcpy(library->symbols[i].pointer, &address, sizeof address);
    }
    return FORE_OK;
}

enum fore_status fore_library_load(struct fore_library *library, struct fore_error *error)
{
    pthread_mutex_lock(&lock);
    enum fore_status status = library->loaded ? FORE_OK : load(library, error);

    library->loaded = status == FORE_OK;
    pthread_mutex_unlock(&lock);
    return status;
}
