/* The names of S3's storage classes. */

#include "store/storage_class.h"

#include <string.h>

const char *const fore_storage_class_names[FORE_CLASS_OTHER + 1] = {
    [FORE_CLASS_STANDARD] = "STANDARD",
    [FORE_CLASS_REDUCED_REDUNDANCY] = "REDUCED_REDUNDANCY",
    [FORE_CLASS_INTELLIGENT_TIERING] = "INTELLIGENT_TIERING",
    [FORE_CLASS_STANDARD_IA] = "STANDARD_IA",
    [FORE_CLASS_ONEZONE_IA] = "ONEZONE_IA",
    [FORE_CLASS_GLACIER_IR] = "GLACIER_IR",
    [FORE_CLASS_GLACIER] = "GLACIER",
    [FORE_CLASS_DEEP_ARCHIVE] = "DEEP_ARCHIVE",
};

enum fore_storage_class fore_storage_class_parse(const char *name)
{
    enum fore_storage_class found = FORE_CLASS_STANDARD;

    while (name[0] != 0 && found < FORE_CLASS_OTHER &&
           strcmp(name, fore_storage_class_names[found]) != 0)
        found++;
    return found;
}
