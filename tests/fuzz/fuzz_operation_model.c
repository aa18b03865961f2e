/* A forest's file. Whatever is accepted can be walked, and answers with a probability. */

#include "fuzz/fuzz.h"

#include <math.h>

#include "doctor/operation_model.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const names[] = {"a", "b"};
    static const float examples[][2] = {{0, 0}, {-1e30F, 1e30F}, {1e30F, -1e30F}, {NAN, NAN}};
    struct fore_forest forest;
    struct fore_error error;

    if (fore_operation_model_parse((struct fore_view){data, size}, names, FORE_COUNT_OF(names),
                                   &forest, &error) != FORE_OK)
        return 0;

    for (size_t i = 0; i < FORE_COUNT_OF(examples); i++) {
        double answer = fore_forest_answer(&forest, examples[i], forest.centres);

        require(answer >= 0 && answer <= 1);
    }

    fore_forest_fini(&forest);
    return 0;
}
