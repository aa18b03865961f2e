/* The jobs that a node's clients say they belong to. Clients choose the names, so the table is
 * bounded: idle jobs make room, and those that find none are summed as one. Thread-safe. */

#ifndef FORE_SERVER_JOBS_H
#define FORE_SERVER_JOBS_H

#include "base/clock.h"
#include "server/figures.h"

#define FORE_JOBS_MAX 128

/* An idle job is forgotten after the first if the table is nearly full, else after the second. */
#define FORE_JOB_IDLE_MIN_NS (60 * FORE_SECOND_NS)
#define FORE_JOB_IDLE_MAX_NS (FORE_CHRONICLE_TICKS_MAX * FORE_SECOND_NS)

struct fore_jobs;
struct fore_job_watch;

/* NULL without memory. */
struct fore_jobs *fore_jobs_open(void);
void fore_jobs_close(struct fore_jobs *jobs);

/* Never fails. Takes any bytes as the name. The job stays until it is released. */
struct fore_job_watch *fore_jobs_hold(struct fore_jobs *jobs, const char *name);
void fore_job_release(struct fore_job_watch *job, uint64_t now_ns);

void fore_job_add(struct fore_job_watch *job, const struct fore_traffic *traffic);
void fore_job_note_wait(struct fore_job_watch *job, bool waiting, uint64_t now_ns);

/* Also adds to a sum that outlasts the job. */
void fore_job_note_outcome(struct fore_job_watch *job, size_t outcome, uint64_t cpu_ns);
struct fore_outcomes fore_jobs_sum_outcomes(const struct fore_jobs *jobs);

/* Appends a fore_job_figures for each. */
void fore_jobs_read(struct fore_jobs *jobs, uint64_t now_ns, struct fore_buffer *figures);

/* These two are for one thread at a time. The first also lets idle jobs go. */
void fore_jobs_sample(struct fore_jobs *jobs, uint64_t tick, uint64_t now_ns);
void fore_jobs_read_trend(struct fore_jobs *jobs, uint64_t newest, uint64_t span,
                          struct fore_trend *trend);

#endif
