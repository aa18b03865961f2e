/* The book in the buffer folder: one sealed document, which is replaced whole under a lock. */

#include "namespace/pins_book.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/fork.h"
#include "cache/locks.h"
#include "format/sealed.h"
#include "store/blocking.h"

/* With a dot, so that checkpointers, which tidy the other folders there, pass it by. */
#define FOLDER_NAME ".pins"

#define FORMAT "forefeed-pins"
#define FILE_BYTES_MAX (64 * FORE_MIB)
#define LOCK_PATIENCE_NS (5 * FORE_SECOND_NS)

struct book {
    struct fore_stores *stores;

    /* They are empty if there is no buffer folder, and then `lack` says why. */
    char folder[PATH_MAX];
    char path[PATH_MAX + sizeof "/pins.json"];
    char lock_path[PATH_MAX + sizeof "/lock"];
    struct fore_error lack;
};

json_t *fore_place_describe(struct fore_location location)
{
    return json_pack("{s:s, s:o}", "mount", location.mount->name, "key",
                     fore_json_of_bytes(location.key));
}

bool fore_place_parse(const json_t *place, const char **mount_name, char **key)
{
    *mount_name = json_string_value(json_object_get(place, "mount"));
    *key = *mount_name != NULL ? fore_json_bytes(json_object_get(place, "key")) : NULL;
    return *key != NULL;
}

static uint64_t revision_of(const struct book *book)
{
    struct stat about;

    if (stat(book->path, &about) != 0)
        return errno == ENOENT ? 0 : (uint64_t)errno;

    uint64_t marks[] = {about.st_ino, (uint64_t)about.st_size, (uint64_t)about.st_ctim.tv_sec,
                        (uint64_t)about.st_ctim.tv_nsec};

    return fore_hash(marks, sizeof marks);
}

static enum fore_status read_file(const struct book *book, json_t **entries,
                                  struct fore_error *error)
{
    struct fore_buffer text = {0};
    json_t *document = NULL;
    enum fore_status status =
        fore_store_get(book->stores, book->path, FILE_BYTES_MAX, false, &text, error);

    if (status == FORE_OK)
        status = fore_sealed_parse(fore_buffer_view(&text), FORMAT, &document, error);
    if (status == FORE_OK && !json_is_array(json_object_get(document, "pins")))
        status = fore_fail(error, FORE_CORRUPT, "it has no list");

    if (status == FORE_OK)
        *entries = json_incref(json_object_get(document, "pins"));
    else
        fore_error_prefix(error, "the list of pins in %s cannot be read", book->path);

    json_decref(document);
    fore_buffer_fini(&text);
    return status == FORE_OK ? FORE_OK : FORE_CORRUPT;
}

static enum fore_status read_book(void *context, uint64_t *revision, json_t **entries,
                                  struct fore_error *error)
{
    uint64_t known = *revision;

    *entries = NULL;
    *revision = revision_of(context);

    if (*revision == known)
        return FORE_OK;
    if (*revision != 0)
        return read_file(context, entries, error);

    *entries = json_array();
    return *entries != NULL ? FORE_OK : fore_fail_memory(error);
}

static enum fore_status write_file(const struct book *book, json_t *entries,
                                   struct fore_error *error)
{
    struct fore_buffer text = {0};
    enum fore_status status;

    fore_sealed_write(&text, FORMAT, json_pack("{s:O}", "pins", entries));

    if (text.failed)
        status = fore_fail_memory(error);
    else if (text.length > FILE_BYTES_MAX)
        status = fore_fail(error, FORE_UNSUPPORTED, "it would be larger than 64 MiB");
    else
        status = fore_store_put(book->stores, book->path, fore_buffer_view(&text), false, error);

    fore_buffer_fini(&text);
    return status;
}

static enum fore_status write_book(void *context, json_t *entries, uint64_t revision,
                                   struct fore_error *error)
{
    const struct book *book = context;
    enum fore_status status;
    int lock = -1;

    if (book->folder[0] == 0)
        status = fore_fail(error, FORE_IO, "%s", book->lack.message);
    else if (fore_folder_make(book->folder, 0700) != 0 || fore_folder_sync_up(book->folder) != 0 ||
             (lock = fore_lock_file_open(book->lock_path)) < 0)
        status = fore_fail_errno(error, "%s", book->folder);
    else if (!fore_lock_take(lock, FORE_LOCK_LEDGER, 0, LOCK_PATIENCE_NS))
        status = fore_fail(error, FORE_UNAVAILABLE, "another process holds %s", book->lock_path);
    else if (revision_of(book) != revision)
        status = fore_fail(error, FORE_CHANGED, "another process keeps changing it");
    else
        status = write_file(book, entries, error);

    fore_lock_file_close(lock);
    return status;
}

struct fore_pin_book fore_pin_book_in_buffer(struct fore_namespace *space)
{
    struct book *book = calloc(1, sizeof *book);
    char *buffer = NULL;

    if (book != NULL && fore_namespace_buffer(space, &buffer, &book->lack) == FORE_OK) {
        book->stores = fore_namespace_stores(space);
        snprintf(book->folder, sizeof book->folder, "%s/" FOLDER_NAME, buffer);
        snprintf(book->path, sizeof book->path, "%s/pins.json", book->folder);
        snprintf(book->lock_path, sizeof book->lock_path, "%s/lock", book->folder);
    }

    free(buffer);
    return (struct fore_pin_book){book, read_book, write_book};
}
