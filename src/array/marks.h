/* Tells whether an array that was opened again, in a child or from a pickle, is the same one. */

#ifndef FORE_ARRAY_MARKS_H
#define FORE_ARRAY_MARKS_H

#include <forefeed/array.h>

/* Two arrays hold the same rows if either mark is equal. */
struct fore_array_marks {
    uint64_t log;     /* they hear of each other's writes */
    uint64_t content; /* of the files and their versions */
};

/* Works after fork too. */
struct fore_array_marks fore_array_marks(const struct fore_array *array);

#endif
