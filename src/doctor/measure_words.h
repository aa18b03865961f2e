/* What a finding says, for each thing that a rank can spend too long on. */

#ifndef FORE_DOCTOR_MEASURE_WORDS_H
#define FORE_DOCTOR_MEASURE_WORDS_H

#include "doctor/diagnosis.h"
#include "doctor/track.h"

struct fore_measure_words {
    enum fore_finding_kind kind;
    const char *activity; /* "spent 3 s ..." */
    const char *title;

    const char *of_one; /* "Rank 3 ..." */
    const char *of_many;
    const char *advice_for_rank;

    /* Now on one rank, and now on another. */
    enum fore_finding_kind scattered_kind;
    const char *scattered;
    const char *title_of_slowest;
    const char *advice_for_scattered;

    /* On all ranks at once. */
    const char *shared;
    const char *advice_for_shared;
};

/* Of computing, data or checkpoints. */
const struct fore_measure_words *fore_measure_words(enum fore_measure measure);

#endif
