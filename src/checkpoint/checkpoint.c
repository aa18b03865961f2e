/* Opens one checkpoint from its manifest. */

#include "checkpoint/checkpoint.h"

#include <stdlib.h>

#include "cache/outbox.h"
#include "checkpoint/beacon.h"
#include "checkpoint/bulk.h"
#include "format/checkpoint_manifest.h"
#include "store/moved.h"
#include "store/url.h"

/* Only bytes that are shared with other processes pass through it. */
#define CACHE_MEMORY_BYTES (256 * FORE_MIB)

enum fore_status fore_checkpoint_create(const struct fore_settings *settings, char *folder,
                                        struct fore_checkpoint **checkpoint,
                                        struct fore_error *error)
{
    struct fore_checkpoint *made = folder != NULL ? calloc(1, sizeof *made) : NULL;

    *checkpoint = made;
    if (made == NULL) {
        free(folder);
        return fore_fail_memory(error);
    }

    struct fore_cache_options options = {settings, CACHE_MEMORY_BYTES, .counters = &made->counters};

    made->folder = folder;
    made->settings = *settings;
    return fore_cache_open(&options, &made->cache, error);
}

static void release(struct fore_checkpoint *checkpoint)
{
    if (checkpoint == NULL)
        return;

    fore_beacon_close(checkpoint->lease);
    fore_cache_close(checkpoint->cache);

    for (size_t i = 0; checkpoint->sources && i < fore_contents_file_count(&checkpoint->contents);
         i++)
        free(checkpoint->sources[i].copy);

    fore_contents_fini(&checkpoint->contents);
    fore_buffer_fini(&checkpoint->manifest);
    free(checkpoint->sources);
    free(checkpoint->nearness.site);
    free(checkpoint->nearness.home);
    free(checkpoint->folder);
    free(checkpoint);
}

void fore_checkpoint_close(struct fore_checkpoint *checkpoint)
{
    if (checkpoint != NULL)
        release(checkpoint->near);
    release(checkpoint);
}

enum fore_status fore_checkpoint_take_lease(struct fore_checkpoint *checkpoint,
                                            const char *series_url, bool lingers,
                                            struct fore_error *error)
{
    struct fore_save_id id;

    if (checkpoint->lease != NULL ||
        fore_save_name_parse(strrchr(checkpoint->folder, '/') + 1, &id) == NULL)
        return FORE_OK;

    return fore_lease_open(fore_cache_stores(checkpoint->cache), series_url, id,
                           checkpoint->settings.lease_ns, lingers, &checkpoint->lease, error);
}

enum fore_status fore_checkpoint_lease_near(struct fore_checkpoint *checkpoint, bool lingers,
                                            struct fore_error *error)
{
    char *run = fore_url_parent(checkpoint->near->folder);
    enum fore_status status =
        run != NULL ? fore_checkpoint_take_lease(checkpoint->near, run, lingers, error)
                    : fore_fail_memory(error);

    free(run);
    return status;
}

static void find_copies(struct fore_checkpoint *checkpoint, const char *outbox,
                        struct fore_save_id id)
{
    struct fore_texts folders = {0};

    fore_outbox_list(outbox, &folders);

    for (size_t i = 0; i < folders.count; i++) {
        struct fore_save_id found;

        if (fore_save_name_parse(strrchr(folders.items[i], '/') + 1, &found) == NULL ||
            !fore_save_id_equal(found, id))
            continue;

        for (size_t number = 0; number < fore_contents_file_count(&checkpoint->contents);
             number++) {
            const struct fore_tensor_file *file = fore_contents_file(&checkpoint->contents, number);
            struct fore_source *source = &checkpoint->sources[number];
            char *path = source->copy == NULL ? fore_url_join(folders.items[i], file->name) : NULL;
            struct stat status;

            if (path != NULL && stat(path, &status) == 0 &&
                (uint64_t)status.st_size == file->size_bytes)
                source->copy = path;
            else
                free(path);
        }
    }

    fore_texts_fini(&folders);
}

enum fore_status fore_checkpoint_read_manifest(struct fore_checkpoint *checkpoint,
                                               const struct fore_checkpoint_spec *spec,
                                               struct fore_error *error)
{
    struct fore_buffer *manifest = &checkpoint->manifest;
    enum fore_status status = FORE_OK;

    if (spec->manifest.length > 0)
        fore_buffer_append(manifest, spec->manifest.data, spec->manifest.length);
    else
        status = fore_get_named(fore_cache_stores(checkpoint->cache), checkpoint->folder,
                                FORE_CHECKPOINT_MANIFEST_NAME, FORE_CHECKPOINT_MANIFEST_BYTES_MAX,
                                manifest, error);

    if (status != FORE_OK || manifest->failed)
        return manifest->failed ? fore_fail_memory(error) : status;

    status =
        fore_checkpoint_manifest_parse(fore_buffer_view(manifest), &checkpoint->contents, error);
    if (status == FORE_OK)
        status = fore_contents_finish(&checkpoint->contents, !spec->partial, error);
    if (status != FORE_OK)
        return fore_error_wrap(error, status, FORE_CHECKPOINT_MANIFEST_NAME);

    checkpoint->sources =
        calloc(fore_contents_file_count(&checkpoint->contents) + 1, sizeof *checkpoint->sources);
    return checkpoint->sources != NULL ? FORE_OK : fore_fail_memory(error);
}

/* For one whose manifest is missing. Its lease stays in the run that it came from. */
static enum fore_status read_moved_manifest(struct fore_checkpoint *checkpoint,
                                            const struct fore_checkpoint_spec *spec,
                                            struct fore_error *error)
{
    char *to = NULL;
    enum fore_status status =
        fore_signpost_follow(fore_cache_stores(checkpoint->cache), checkpoint->folder,
                             spec->follows_signpost ? &to : NULL, error);

    if (status != FORE_OK)
        return status;

    free(checkpoint->folder);
    checkpoint->folder = to;
    status = fore_checkpoint_read_manifest(checkpoint, spec, error);

    /* It has not been deleted, so no older one may silently take its place. */
    if (status != FORE_OK)
        return fore_error_wrap(error, status == FORE_NOT_FOUND ? FORE_UNAVAILABLE : status,
                               "a lifecycle rule has moved it to %s", fore_url_show(to).text);
    return FORE_OK;
}

enum fore_status fore_checkpoint_open(const struct fore_checkpoint_spec *spec,
                                      struct fore_checkpoint **checkpoint, struct fore_error *error)
{
    struct fore_checkpoint *opened;
    struct fore_save_id id;
    bool named = fore_save_name_parse(strrchr(spec->folder, '/') + 1, &id) != NULL;
    enum fore_status status =
        fore_checkpoint_create(spec->settings, strdup(spec->folder), &opened, error);

    if (status == FORE_OK && spec->series_url != NULL)
        status = fore_checkpoint_take_lease(opened, spec->series_url, false, error);
    if (status == FORE_OK)
        status = fore_checkpoint_read_manifest(opened, spec, error);
    if (status == FORE_NOT_FOUND && named)
        status = read_moved_manifest(opened, spec, error);
    if (status == FORE_OK && named && spec->outbox != NULL)
        find_copies(opened, spec->outbox, id);

    if (status != FORE_OK)
        fore_checkpoint_close(opened);

    *checkpoint = status == FORE_OK ? opened : NULL;
    return status;
}
