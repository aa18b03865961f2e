/* Retries, time-outs and second requests. A job works in rounds of one attempt, or two if it is
 * hedged. Its request is done only when no attempt is left that could touch the caller's memory. */

#include "store/job.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "net/poller.h"
#include "net/retry.h"
#include "store/delivery.h"
#include "store/route.h"

#define IMPATIENT_SILENCE_NS (1500 * FORE_MILLISECOND_NS)

/* A server may say nothing while it copies, which is given time for 20 MB a second. */
#define COPY_NS_PER_BYTE 50

/* A review visits every job, so those that are due at nearly the same time share one. */
#define REVIEW_SPACING_NS (2 * FORE_MILLISECOND_NS)

/* How often, in each span of the time that made it late, a late read is looked at again. */
#define LATE_REVIEWS 4

static void review_by(struct fore_jobs *jobs, uint64_t time_ns)
{
    jobs->review_at_ns = fore_min(jobs->review_at_ns, time_ns);
}

static bool is_idle(const struct fore_job *job)
{
    return job->attempts[0] == NULL && job->attempts[1] == NULL;
}

static bool is_cancelled(const struct fore_job *job)
{
    return job->request->cancelled || job->services->closing;
}

/* A cluster's node that is slow is busy, and a second request would only add to that. */
static bool is_timed_read(const struct fore_job *job)
{
    return job->request->operation == FORE_READ && job->backend->stop != NULL &&
           !job->route.is_placed && !job->request->is_bulk &&
           job->services->settings.hedge_after_ns > 0;
}

static uint64_t late_after_ns(const struct fore_job *job)
{
    return fore_hedge_late_after_ns(&job->jobs->hedging, job->services->settings.hedge_after_ns,
                                    job->length_bytes);
}

static uint64_t silence_limit_ns(const struct fore_job *job)
{
    uint64_t limit_ns = job->services->settings.stall_timeout_ns;

    if (job->request->operation == FORE_COPY)
        limit_ns += job->request->limit_bytes * COPY_NS_PER_BYTE;

    return job->request->impatient ? fore_min(limit_ns, IMPATIENT_SILENCE_NS) : limit_ns;
}

static void stop_attempt(struct fore_attempt *attempt)
{
    if (attempt == NULL || attempt->stopped || attempt->job->backend->stop == NULL)
        return;

    attempt->stopped = true;
    attempt->job->backend->stop(attempt);
}

static void decide(struct fore_job *job, enum fore_status status)
{
    job->decided = true;
    job->request->status = status;

    stop_attempt(job->attempts[0]);
    stop_attempt(job->attempts[1]);
}

static void interrupt(struct fore_job *job)
{
    decide(job, fore_fail(&job->request->error, FORE_INTERRUPTED, "interrupted"));
}

static void finish_if_over(struct fore_jobs *jobs, struct fore_job *job)
{
    struct fore_request *request = job->request;

    if (!job->decided || !is_idle(job))
        return;

    if (jobs->first == job)
        jobs->first = job->next;
    else
        job->previous->next = job->next;
    if (job->next != NULL)
        job->next->previous = job->previous;

    if (request->info.size_bytes == FORE_SIZE_UNKNOWN)
        request->info.size_bytes = fore_delivery_offset(job);

    free(job);
    request->done(request);
}

static bool start_attempt(struct fore_job *job, size_t slot, uint64_t now_ns)
{
    struct fore_attempt *attempt = calloc(1, sizeof *attempt + job->backend->state_bytes);

    if (attempt == NULL)
        return false;

    attempt->job = job;
    attempt->state = attempt + 1;
    attempt->started_at_ns = now_ns;
    attempt->heard_at_ns = now_ns;
    attempt->all_bytes_at_start = job->jobs->all_bytes;
    job->attempts[slot] = attempt;

    if (job->backend->stop != NULL)
        review_by(job->jobs, now_ns + silence_limit_ns(job));

    job->backend->start(attempt);
    return true;
}

static void start_round(struct fore_job *job, uint64_t now_ns)
{
    if (job->rounds++ > 0)
        fore_count(job->services->counters, FORE_COUNTER_RETRIES, 1);

    fore_route_choose(job, now_ns);
    if (job->route.node != NULL)
        review_by(job->jobs, now_ns + FORE_ROUTE_WATCH_NS);

    job->hedged = false;
    if (is_timed_read(job))
        review_by(job->jobs, now_ns + late_after_ns(job));

    if (!start_attempt(job, 0, now_ns))
        decide(job, fore_fail_memory(&job->request->error));
}

void fore_jobs_begin(struct fore_jobs *jobs, struct fore_job *job)
{
    job->jobs = jobs;
    job->token = fore_random_next(&jobs->random);
    job->progress_at_ns = fore_now_ns();

    job->next = jobs->first;
    if (job->next != NULL)
        job->next->previous = job;
    jobs->first = job;

    if (is_cancelled(job))
        interrupt(job);
    else
        start_round(job, job->progress_at_ns);

    finish_if_over(jobs, job);
}

static void keep_what_is_resumable(struct fore_job *job)
{
    if (!job->pinned || job->request->info.version[0] == 0)
        fore_delivery_restart(job);
}

/* The next round goes to another node or to the origin, and is no retry. */
static void pass_on(struct fore_job *job, uint64_t now_ns)
{
    if (!is_idle(job))
        return;

    keep_what_is_resumable(job);
    job->rounds--;
    job->retry_at_ns = now_ns;
    review_by(job->jobs, now_ns);

    if (job->failures == 0)
        job->progress_at_ns = now_ns;
}

/* Only bytes that no earlier round reached renew the attempts, so the rounds are bounded. */
static void count_failure(struct fore_job *job, uint64_t now_ns)
{
    keep_what_is_resumable(job);

    if (job->received_bytes > job->furthest_bytes) {
        job->furthest_bytes = job->received_bytes;
        job->progress_at_ns = now_ns;
        job->failures = 0;
    } else {
        job->failures++;
    }
}

static void retry_or_give_up(struct fore_job *job, const struct fore_attempt *attempt,
                             uint64_t now_ns)
{
    count_failure(job, now_ns);

    if (!attempt->unreachable)
        job->unreachable_since_ns = 0;
    else if (job->unreachable_since_ns == 0)
        job->unreachable_since_ns = attempt->started_at_ns;

    uint64_t delay_ns;
    struct fore_retry_facts facts = {
        .attempts_max = job->services->settings.attempts,
        .impatient = job->request->impatient,
        .failures = job->failures,
        .elapsed_ns = now_ns - job->progress_at_ns,
        .unreachable_ns = attempt->unreachable ? now_ns - job->unreachable_since_ns : 0,
        .retry_after_ns = attempt->retry_after_ns,
        .random = fore_random_next(&job->jobs->random),
    };

    if (fore_retry_choose(&facts, &delay_ns)) {
        job->retry_at_ns = now_ns + delay_ns;
        review_by(job->jobs, job->retry_at_ns);
        return;
    }

    if (job->rounds > 1)
        fore_error_append(&job->request->error, "; gave up after %" PRIu64 " attempts",
                          job->rounds);
    decide(job, FORE_UNAVAILABLE);
}

static void judge_failure(struct fore_job *job, struct fore_attempt *attempt, uint64_t now_ns)
{
    const char *version = job->request->version;
    enum fore_status status = attempt->status;

    if (attempt->stalled)
        status = fore_fail(&attempt->error, FORE_UNAVAILABLE, "the server was silent for %.3g s",
                           fore_seconds(attempt->silent_ns));

    if (fore_route_judge(attempt, &status)) {
        pass_on(job, now_ns);
        return;
    }

    /* A caller that named no version is as well served by the new one, read from its start. */
    bool replaced = status == FORE_CHANGED && job->pinned && (version == NULL || version[0] == 0);

    job->request->error = attempt->error;

    /* Stripes have had their own retries. */
    if ((status != FORE_UNAVAILABLE || job->backend == &fore_stripes_backend) && !replaced) {
        decide(job, status);
    } else if (is_idle(job)) {
        if (replaced)
            fore_delivery_restart(job);
        retry_or_give_up(job, attempt, now_ns);
    }
}

/* An attempt that was called off before its first byte says nothing about the origin. */
static void record_latency(const struct fore_attempt *attempt, uint64_t now_ns)
{
    const struct fore_job *job = attempt->job;
    bool delivered = attempt->first_byte_at_ns != 0;
    bool called_off = (attempt->status == FORE_INTERRUPTED && !attempt->stalled) ||
                      attempt->fault == FORE_FAULT_UNASKED ||
                      attempt->fault == FORE_FAULT_MISROUTED;
    bool is_origins = job->backend != &fore_stripes_backend && !job->route.is_to_peer;

    if (job->request->operation < FORE_PUT && is_origins && (delivered || !called_off))
        fore_histogram_add(&job->services->counters->origin_latency,
                           (delivered ? attempt->first_byte_at_ns : now_ns) -
                               attempt->started_at_ns);
}

void fore_jobs_settle(struct fore_jobs *jobs, struct fore_attempt *attempt)
{
    struct fore_job *job = attempt->job;
    size_t slot = job->attempts[0] == attempt ? 0 : 1;
    uint64_t now_ns = fore_now_ns();

    assert(job->attempts[slot] == attempt);
    job->attempts[slot] = NULL;
    record_latency(attempt, now_ns);

    if (!job->decided && attempt->status == FORE_OK) {
        if (is_timed_read(job) && job->rounds == 1)
            fore_hedge_record(&jobs->hedging, now_ns - attempt->started_at_ns, job->length_bytes);
        decide(job, fore_route_finish(attempt));
    } else if (!job->decided) {
        judge_failure(job, attempt, now_ns);
    }

    free(attempt);
    finish_if_over(jobs, job);
}

static void review_silence(struct fore_attempt *attempt, uint64_t now_ns)
{
    if (attempt == NULL || attempt->stopped || attempt->job->backend->stop == NULL)
        return;

    if (attempt->waiting)
        attempt->heard_at_ns = now_ns;

    uint64_t deadline_ns = attempt->heard_at_ns + silence_limit_ns(attempt->job);
    bool at_node = attempt->job->route.node != NULL;

    if (now_ns < deadline_ns && !(at_node && fore_route_is_lost(attempt, now_ns))) {
        review_by(attempt->job->jobs,
                  at_node ? fore_min(deadline_ns, now_ns + FORE_ROUTE_WATCH_NS) : deadline_ns);
        return;
    }

    attempt->stalled = true;
    attempt->silent_ns = fore_min(now_ns, deadline_ns) - attempt->heard_at_ns;
    stop_attempt(attempt);
}

/* `facts` arrives with the counts of reads filled in. */
static void review_straggling(struct fore_job *job, struct fore_hedge_facts facts, uint64_t now_ns)
{
    struct fore_attempt *attempt = job->attempts[0];
    bool joinable = !job->pinned || job->request->info.version[0] != 0;

    if (attempt == NULL || attempt->stopped || job->hedged || !joinable)
        return;

    facts.late_after_ns = late_after_ns(job);
    facts.age_ns = now_ns - attempt->started_at_ns;
    facts.silent_ns = now_ns - fore_min(attempt->heard_at_ns, now_ns);
    facts.own_bytes = attempt->own_bytes;
    facts.all_bytes = job->jobs->all_bytes - attempt->all_bytes_at_start;

    if (attempt->waiting || !fore_hedge_choose(&job->jobs->hedging, &facts)) {
        review_by(job->jobs, fore_max(attempt->started_at_ns + facts.late_after_ns,
                                      now_ns + facts.late_after_ns / LATE_REVIEWS));
        return;
    }

    job->hedged = true;
    if (start_attempt(job, 1, now_ns))
        fore_count(job->services->counters, FORE_COUNTER_HEDGES, 1);
}

static struct fore_hedge_facts count_reads(const struct fore_jobs *jobs, uint64_t now_ns)
{
    struct fore_hedge_facts facts = {0};

    for (const struct fore_job *job = jobs->first; job != NULL; job = job->next) {
        if (!is_timed_read(job) || job->attempts[0] == NULL)
            continue;

        facts.reads++;
        facts.late_reads += now_ns - job->attempts[0]->started_at_ns >= late_after_ns(job);
    }
    return facts;
}

static void review_job(struct fore_job *job, const struct fore_hedge_facts *reads, uint64_t now_ns)
{
    if (is_cancelled(job)) {
        interrupt(job);
    } else if (!is_idle(job)) {
        review_silence(job->attempts[0], now_ns);
        review_silence(job->attempts[1], now_ns);
        if (is_timed_read(job))
            review_straggling(job, *reads, now_ns);
    } else if (now_ns >= job->retry_at_ns) {
        start_round(job, now_ns);
    } else {
        review_by(job->jobs, job->retry_at_ns);
    }
}

void fore_jobs_review(struct fore_jobs *jobs)
{
    uint64_t now_ns = fore_now_ns();
    struct fore_hedge_facts reads = count_reads(jobs, now_ns);
    struct fore_job *next;

    jobs->review_at_ns = FORE_NEVER;

    for (struct fore_job *job = jobs->first; job != NULL; job = next) {
        next = job->next;

        if (!job->decided)
            review_job(job, &reads, now_ns);
        finish_if_over(jobs, job);
    }

    jobs->review_at_ns = fore_max(jobs->review_at_ns, now_ns + REVIEW_SPACING_NS);
}
