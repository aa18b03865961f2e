/* What the doctor found. Each examination adds to it, and the reports only show it. Additions that
 * run out of memory set `failed`, so a run of them needs one check at its end. */

#ifndef FORE_DOCTOR_DIAGNOSIS_H
#define FORE_DOCTOR_DIAGNOSIS_H

#include "base/buffer.h"
#include "base/texts.h"

enum fore_finding_kind {
    FORE_FINDING_HANG,
    FORE_FINDING_COMPUTE,
    FORE_FINDING_NETWORK,
    FORE_FINDING_DATA,
    FORE_FINDING_STAGE,
    FORE_FINDING_IMBALANCE,
    FORE_FINDING_MACHINE,
};

enum fore_pattern {
    FORE_PATTERN_NONE,
    FORE_PATTERN_SPIKES,
    FORE_PATTERN_PERIODIC,
    FORE_PATTERN_LASTING,    /* from some step on */
    FORE_PATTERN_THROUGHOUT, /* from the first step that was recorded */
};

/* The suspect's value beside its peers' least, median and greatest. Any value may be NaN. */
struct fore_curve_point {
    double place; /* a step, or seconds */
    float suspect;
    float low;
    float middle;
    float high;
};

struct fore_curve {
    struct fore_buffer title; /* with the unit, or the metric's name */
    bool is_by_time;
    struct fore_buffer points; /* in order of place */
};

/* Its texts may hold anything that the files did. */
struct fore_finding {
    enum fore_finding_kind kind;
    enum fore_pattern pattern;
    struct fore_buffer ranks; /* uint32_t */
    struct fore_texts machines;
    struct fore_texts switches;
    struct fore_buffer job;

    struct fore_buffer verdict;  /* one plain sentence */
    struct fore_buffer evidence; /* a few, with figures */
    struct fore_buffer advice;   /* what to look at next */

    /* Each is NaN where it is not known. */
    double lost_seconds;
    double lost_share;  /* of the time that was recorded */
    double correlation; /* of the suspect's delays with the steps' lengths */

    /* Higher is more likely the cause. For a slow job it is near the share of time lost; a machine
     * has up to 0.02, and a hang 10 or more. */
    double weight;

    struct fore_curve curve; /* may have no points */
};

/* One job that was examined. */
struct fore_examination {
    struct fore_buffer job;
    const char *source;
    uint32_t world_size;
    uint32_t read_rank_count;

    /* Otherwise there was too little to tell a slow job from a healthy one. */
    bool is_judged;
    size_t irregular_step_count;

    struct fore_buffer steps;        /* int64_t, their numbers */
    struct fore_buffer step_seconds; /* float */

    /* The heat map: for each of these ranks, for each step, the seconds in which it was not waiting
     * for other ranks, or NaN. */
    struct fore_buffer ranks;       /* uint32_t, ascending */
    struct fore_buffer own_seconds; /* float */
};

/* All zeros is empty. */
struct fore_diagnosis {
    struct fore_buffer findings;
    struct fore_buffer examinations;
    struct fore_texts caveats;

    /* Of the metrics, if there were any. */
    size_t machine_count;
    size_t metric_count;
    double metric_seconds;
    bool are_machines_divided; /* into groups, of which a caveat tells */
    bool are_machines_judged;

    bool failed;
};

void fore_diagnosis_fini(struct fore_diagnosis *diagnosis);

/* A blank one, which stays in place until the next is added; or NULL. */
struct fore_finding *fore_diagnosis_add(struct fore_diagnosis *diagnosis,
                                        enum fore_finding_kind kind);
struct fore_examination *fore_diagnosis_add_examination(struct fore_diagnosis *diagnosis);

/* Those after it move up. */
void fore_diagnosis_drop(struct fore_diagnosis *diagnosis, size_t finding);

/* One sentence. None is kept twice. */
void fore_diagnosis_caveat(struct fore_diagnosis *diagnosis, const char *format, ...)
    FORE_PRINTF(2);

/* Adds the name unless it is NULL, empty or there already. */
void fore_diagnosis_name(struct fore_diagnosis *diagnosis, struct fore_texts *names,
                         const char *name);

/* Puts the most likely finding first, and joins those on which two sources agree. */
FORE_MUST_USE enum fore_status fore_diagnosis_settle(struct fore_diagnosis *diagnosis,
                                                     struct fore_error *error);

const char *fore_finding_kind_name(enum fore_finding_kind kind);

/* NULL for none. */
const char *fore_pattern_name(enum fore_pattern pattern);

#endif
