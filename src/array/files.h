/* The files of an array, and what their headers say. An array's own offsets run through their rows
 * from the first file to the last. */

#ifndef FORE_ARRAY_FILES_H
#define FORE_ARRAY_FILES_H

#include <forefeed/array.h>

#include "cache/cache.h"

#define FORE_ARRAY_TYPE_BYTES 32

/* What is the same in all of them, but for the first dimension. */
struct fore_array_form {
    char type[FORE_ARRAY_TYPE_BYTES];
    size_t dimension_count;
    uint64_t shape[FORE_ARRAY_DIMENSIONS_MAX];
    uint64_t item_bytes;
    uint64_t row_bytes;
};

struct fore_array_file {
    char *url;
    struct fore_object_info info;
    uint64_t offset; /* of its rows, in the file */
    uint64_t start;  /* of its rows, in the array */
    uint64_t length;
    bool holds_more; /* than those rows and their header */

    bool is_local;
    uint64_t device;
    uint64_t inode;
    uint64_t version; /* when its header was read */
    atomic_int descriptor;
    _Atomic uint32_t alignment;
    int writer; /* a descriptor, or -1 */

    struct fore_object *object; /* if it is not local */
};

/* All zeros is none. */
struct fore_array_files {
    struct fore_array_file *items;
    size_t count;
    size_t remote_count;
    struct fore_array_form form;
    uint64_t size_bytes;
};

/* Expands and normalises the names, and tells the local ones. Touches no store. */
FORE_MUST_USE enum fore_status fore_array_files_name(struct fore_array_files *files,
                                                     const char *const *urls, size_t url_count,
                                                     const struct fore_settings *settings,
                                                     struct fore_error *error);

/* Reads their headers, and checks that they agree. Only remote files need the stores. */
FORE_MUST_USE enum fore_status fore_array_files_survey(struct fore_array_files *files,
                                                       const struct fore_array_options *options,
                                                       struct fore_stores *stores,
                                                       struct fore_error *error);
void fore_array_files_fini(struct fore_array_files *files);

/* The file that holds this byte of the array. */
struct fore_array_file *fore_array_file_at(const struct fore_array_files *files, uint64_t offset);

/* Differs whenever a local file has been written to or replaced. */
uint64_t fore_array_file_version(const struct stat *status);

/* Puts the file's name before the error. */
enum fore_status fore_array_file_blame(const struct fore_array_file *file, enum fore_status status,
                                       struct fore_error *error);

#endif
