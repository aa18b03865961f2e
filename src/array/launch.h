/* What the host and the array's own kernels tell each other. Compiles as C and under NVRTC. */

#ifndef FORE_ARRAY_LAUNCH_H
#define FORE_ARRAY_LAUNCH_H

#include <forefeed/array/table.h>

#define FORE_WARP_LANES 32
#define FORE_BLOCK_THREADS 256

/* In the place of a row that needs nothing more. */
#define FORE_NO_ROW (~0ULL)

/* A row that a cache lacked. */
struct fore_miss {
    fore_word row;
    unsigned position; /* for the asker: its place in the result, or its hold */
    unsigned landing;  /* which line of the workspace has it */
};

struct fore_tally {
    fore_word host_hits;
    fore_word misses;     /* may be more than were listed */
    fore_word bad_number; /* the complement of the first position that is out of range, or 0 */
};

/* Each kernel takes one of these, and uses what it needs. */
struct fore_launch {
    struct fore_table gpu;
    struct fore_table host;
    fore_word *host_tags; /* as last seen, in GPU memory: they save a trip over the bus */
    fore_word seen;       /* the changes that both tables have followed */

    fore_word row_count;
    fore_word row_bytes;
    fore_word line_shift;

    fore_word count;
    const long long *indices;
    fore_byte *rows;
    fore_word rows_a_warp;
    fore_word unit_bytes; /* divides the size and the address of every row */
    fore_word salt;

    struct fore_miss *misses;
    fore_word miss_capacity;
    const fore_byte *landings;
    struct fore_tally *tally;
};

#endif
