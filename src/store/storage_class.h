/* S3's storage classes. No I/O. */

#ifndef FORE_STORE_STORAGE_CLASS_H
#define FORE_STORE_STORAGE_CLASS_H

#include <stdbool.h>

/* From warm to cold. Stores without classes have only the first. */
enum fore_storage_class {
    FORE_CLASS_STANDARD,
    FORE_CLASS_REDUCED_REDUNDANCY,
    FORE_CLASS_INTELLIGENT_TIERING,
    FORE_CLASS_STANDARD_IA,
    FORE_CLASS_ONEZONE_IA,
    FORE_CLASS_GLACIER_IR,
    FORE_CLASS_GLACIER,
    FORE_CLASS_DEEP_ARCHIVE,
    FORE_CLASS_OTHER,
};

/* As S3 spells them. The last class has NULL, which ends the list. */
extern const char *const fore_storage_class_names[FORE_CLASS_OTHER + 1];

/* An empty name is the standard class. */
enum fore_storage_class fore_storage_class_parse(const char *name);

/* Whether its objects must be restored before they can be read. */
static inline bool fore_storage_class_is_archive(enum fore_storage_class storage_class)
{
    return storage_class == FORE_CLASS_GLACIER || storage_class == FORE_CLASS_DEEP_ARCHIVE;
}

#endif
