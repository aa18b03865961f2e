/* Advice names what to look at next, and claims no cause that the files do not show. */

#include "doctor/measure_words.h"

static const struct fore_measure_words words[] = {
    [FORE_MEASURE_COMPUTE] =
        {
            .kind = FORE_FINDING_COMPUTE,
            .activity = "on its own work",
            .title = "Seconds of own work in each step",
            .of_one = "computes slowly",
            .of_many = "compute slowly",
            .advice_for_rank = "Check its GPU's clock, temperature and errors, other processes on "
                               "its machine, and work that only this rank does.",
            .scattered_kind = FORE_FINDING_IMBALANCE,
            .scattered = "Ranks have uneven work",
            .title_of_slowest = "Seconds of own work on the slowest rank of each step",
            .advice_for_scattered = "Even out the batches, for example by sequence length, and run "
                                    "garbage collection on all ranks in the same step.",
        },
    [FORE_MEASURE_DATA] =
        {
            .kind = FORE_FINDING_DATA,
            .activity = "waiting for data",
            .title = "Seconds of waiting for data in each step",
            .of_one = "gets its data late",
            .of_many = "get their data late",
            .advice_for_rank = "Check its way to the storage, its cache disk and its free "
                               "processors.",
            .scattered_kind = FORE_FINDING_DATA,
            .scattered = "Now one rank and now another gets its data late",
            .title_of_slowest = "Seconds of waiting for data on the slowest rank of each step",
            .advice_for_scattered = "Read further ahead, so that a slow request or a costly sample "
                                    "is hidden.",
            .shared = "The job waits for data",
            .advice_for_shared = "The storage or the decoding is too slow for all ranks. Give the "
                                 "loader a cache or more threads, or offload its transforms.",
        },
    [FORE_MEASURE_CHECKPOINT] =
        {
            .kind = FORE_FINDING_DATA,
            .activity = "on checkpoints",
            .title = "Seconds on checkpoints in each step",
            .of_one = "is held up by checkpoints",
            .of_many = "are held up by checkpoints",
            .advice_for_rank = "Check its way to the storage, and whether it writes more of the "
                               "state than the others.",
            .scattered_kind = FORE_FINDING_DATA,
            .scattered = "Now one rank and now another is held up by checkpoints",
            .title_of_slowest = "Seconds on checkpoints on the slowest rank of each step",
            .advice_for_scattered = "Save to a local buffer, so that the storage's slow requests "
                                    "are not waited for.",
            .shared = "The job waits for checkpoints",
            .advice_for_shared = "Save in the background, or less often, or to a local buffer.",
        },
};

const struct fore_measure_words *fore_measure_words(enum fore_measure measure)
{
    return &words[measure];
}
